/* Evaluating SQL text over a small table. */
#pragma once

#include "../support.h"
#include "expr/expr.h"

/* NULL on failure, with test_error set. */
const Expr *table_bind(const char *text);
/* The value for each row, separated by |, with NULL as ~. NULL on failure. */
const char *table_evaluate(const char *text);

#define ASSERT_GIVES(text, expected) \
    do { \
        const char *given = table_evaluate(text); \
        ck_assert_msg(given, "%s: %s", (text), test_error_text()); \
        ck_assert_msg(strcmp(given, (expected)) == 0, "%s gave %s, not %s", (text), given, (expected)); \
    } while (0)

#define ASSERT_BINDS_TO(text, expected) \
    do { \
        const Expr *bound = table_bind(text); \
        ck_assert_msg(bound, "%s: %s", (text), test_error_text()); \
        ck_assert_str_eq(expr_text(test_arena, bound), (expected)); \
    } while (0)

#define ASSERT_REFUSED(text, part) ASSERT_FAILS(table_evaluate(text), part)
