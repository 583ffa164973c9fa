#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SUGGESTED_NAME_MAX = 128 };

static void start(Error *error, ErrorCode code, const char *format, va_list arguments)
{
    /* Written aside first, because an argument may be the old message. */
    char message[sizeof error->message];
    g_vsnprintf(message, sizeof message, format, arguments);
    g_strlcpy(error->message, message, sizeof message);
    error->code = code;
    error->system_errno = 0;
    error->line = error->column = 0;
    error->file[0] = error->hint[0] = '\0';
}

bool error_set(Error *error, ErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    start(error, code, format, arguments);
    va_end(arguments);
    return false;
}

bool error_set_errno(Error *error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    start(error, ERROR_SYSTEM, format, arguments);
    va_end(arguments);
    error->system_errno = number;
    g_strlcat(error->message, ": ", sizeof error->message);
    g_strlcat(error->message, g_strerror(number), sizeof error->message);
    return false;
}

bool error_hint(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(error->hint, sizeof error->hint, format, arguments);
    va_end(arguments);
    return false;
}

bool error_place(Error *error, const char *file, uint64_t line)
{
    if (!error->file[0]) {
        g_strlcpy(error->file, file, sizeof error->file);
        error->line = line;
    }
    return false;
}

/* Insertions, deletions, changes and swaps of neighbours, in any letter case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][SUGGESTED_NAME_MAX + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            size_t change = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            row[j] = MIN(above[j - 1] + change, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

bool error_suggest(Error *error, const char *name, const char *const *candidates, size_t count)
{
    size_t length = strnlen(name, SUGGESTED_NAME_MAX), least = length / 3 + 2;
    const char *nearest = NULL;
    for (size_t i = 0; i < count; i++) {
        size_t distance = edit_distance(name, length, candidates[i], strnlen(candidates[i], SUGGESTED_NAME_MAX));
        if (distance < least) {
            least = distance;
            nearest = candidates[i];
        }
    }
    return nearest && error_hint(error, "did you mean \"%s\"?", nearest);
}

/* Puts three stars, or fewer, in the place of the bytes from `start` to `end`. */
static void hide(char *start, const char *end)
{
    size_t stars = MIN((size_t)(end - start), 3);
    memset(start, '*', stars);
    memmove(start + stars, end, strlen(end) + 1);
}

char *text_hide_passwords(char *text)
{
    for (char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        char *end = memrchr(at, '@', strcspn(at, " ")), *colon = end ? memchr(at, ':', (size_t)(end - at)) : NULL;
        if (colon)
            hide(colon + 1, end);
    }
    for (char *at = text; (at = strcasestr(at, "password"));) {
        at += strlen("password");
        if (at[strspn(at, " ")] != '=')
            continue;
        at += strspn(at, " =");
        bool is_quoted = *at == '\'' || *at == '"';
        hide(at, is_quoted ? strchrnul(at + 1, *at) : at + strcspn(at, " \"&"));
    }
    return text;
}

const char *cuboidfs_error_text(const CuboidfsError *error, char text[CUBOIDFS_ERROR_TEXT_MAX])
{
    char place[48] = "";
    if (error->line && error->column)
        g_snprintf(place, sizeof place, ":%" PRIu64 ":%" PRIu32, error->line, error->column);
    else if (error->line)
        g_snprintf(place, sizeof place, ":%" PRIu64, error->line);
    const char *file = error->file;
    if (!file[0] && place[0]) {
        file = "line";
        place[0] = ' ';
    }
    g_autofree char *whole =
        g_strconcat(file, place, file[0] ? ": " : "", error->message, error->hint[0] ? "; " : "", error->hint, NULL);
    g_strlcpy(text, text_hide_passwords(whole), CUBOIDFS_ERROR_TEXT_MAX);

    /* Messages quote users' bytes, which must neither break the line nor steer a terminal. */
    for (const char *bad = text; !g_utf8_validate(bad, -1, &bad);)
        text[bad - text] = '?';
    for (char *at = text; *at; at++)
        if (g_ascii_iscntrl(*at))
            *at = ' ';
    return text;
}

int cuboidfs_error_errno(const CuboidfsError *error)
{
    static const int numbers[] = {
        [ERROR_NONE] = EIO,           [ERROR_INVALID] = EINVAL,      [ERROR_UNKNOWN_NAME] = ENOENT,
        [ERROR_UNSUPPORTED] = EINVAL, [ERROR_NOT_BUILT] = ENODATA,   [ERROR_EXISTS] = EEXIST,
        [ERROR_DENIED] = EACCES,      [ERROR_LIMIT] = EFBIG,         [ERROR_MEMORY] = ENOMEM,
        [ERROR_TIMEOUT] = ETIMEDOUT,  [ERROR_CANCELLED] = ECANCELED, [ERROR_SHUTDOWN] = ESHUTDOWN,
        [ERROR_DAMAGED] = EIO,        [ERROR_SYSTEM] = EIO,
    };
    return error->code == ERROR_SYSTEM && error->system_errno ? error->system_errno : numbers[error->code];
}
