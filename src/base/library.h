/* Shared libraries that only some users need. Loading them on first use keeps every command's start short.
 *
 *   #define CURL_FUNCTIONS(X) X(curl_easy_init) X(curl_easy_perform)
 *   LIBRARY_DEFINE(curl, "libcurl.so.4", CURL_FUNCTIONS)
 *   ...
 *   if (!library_load(&curl_library, error)) ...
 *   curl.curl_easy_init();
 */
#pragma once

#include "base/error.h"

typedef struct {
    const char *file;         /* for dlopen */
    const char *const *names; /* ended by NULL */
    void *functions;          /* a struct with one pointer for each name */
    bool is_loaded;
} Library;

#define LIBRARY_FIELD(function) __typeof__(function) *function; /* NOLINT(bugprone-macro-parentheses) */
#define LIBRARY_NAME(function) #function,

/* Defines `name`, a struct of the listed functions, and `name_library`, which fills it. */
#define LIBRARY_DEFINE(name, file, FUNCTIONS) \
    static struct { \
        FUNCTIONS(LIBRARY_FIELD) \
    } name; /* NOLINT(bugprone-macro-parentheses) */ \
    static const char *const name##_names[] = {FUNCTIONS(LIBRARY_NAME) NULL}; \
    static Library name##_library = {file, name##_names, &(name), false};

/* From any thread. A loaded library stays for the life of the process. */
bool library_load(Library *library, Error *error);
