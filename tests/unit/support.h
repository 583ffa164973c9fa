/* What every Check program shares: main, registration and a scratch folder. */
#pragma once

#include "base/task.h"

#include <check.h>
#include <errno.h>

void support_register(const char *file, const TTest *(*test)(void));

/* Defines a test and registers it under its file's name, which CK_RUN_CASE selects. */
#define TEST(name) \
    static void name##_body(void); \
    START_TEST(name) \
    { \
        name##_body(); \
    } \
    END_TEST \
    static const TTest *name##_get(void) \
    { \
        return name; \
    } \
    __attribute__((constructor)) static void name##_register(void) \
    { \
        support_register(__FILE__, name##_get); \
    } \
    static void name##_body(void)

/* Fails the test with the error's text unless `call`, which takes `&test_error`, succeeds. */
#define ASSERT_OK(call) ck_assert_msg((call), "%s: %s", #call, test_error_text())

/* Fails the test unless `call` fails with an error whose text contains `part`. */
#define ASSERT_FAILS(call, part) \
    do { \
        ck_assert_msg(!(call), "%s succeeded", #call); \
        ck_assert_msg(strstr(test_error_text(), (part)), "\"%s\" lacks \"%s\"", test_error_text(), (part)); \
    } while (0)

#define ASSERT_CANCELLED(call) \
    do { \
        ASSERT_FAILS(call, "cancelled"); \
        ck_assert_int_eq(cuboidfs_error_errno(&test_error), ECANCELED); \
    } while (0)

/* Each test gets its own task, arena and empty folder; all are freed after it. */
extern Error test_error;
extern Task *test_task;
extern Arena *test_arena;
extern const char *test_folder;

const char *test_error_text(void);

/* Writes a file below the test's folder and returns its whole path. */
const char *test_write_file(const char *name, const char *text);
