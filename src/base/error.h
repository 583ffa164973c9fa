/* A function that can fail takes an Error last, and returns false or NULL once it has filled it.
 * The setters return false, so that `return error_set(...)` reads well. An Error needs no initialising. */
#pragma once

#include "cuboidfs/error.h"

#include <glib.h>
#include <stdbool.h>

typedef CuboidfsError Error;
typedef CuboidfsErrorCode ErrorCode;

/* Starts a new error, with no place and no hint. */
bool error_set(Error *error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Starts an ERROR_SYSTEM from errno, whose text is appended to the message. */
bool error_set_errno(Error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool error_hint(Error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Says where, unless a callee already named a file. */
bool error_place(Error *error, const char *file, uint64_t line);

/* Hints at the candidate that is nearest to `name`, if any is near. */
bool error_suggest(Error *error, const char *name, const char *const *candidates, size_t count);

/* Puts stars in the place of the password of any URL or connection string, and returns `text`. */
char *text_hide_passwords(char *text);
