/* The one shape of a failure: what kind, where, why, and what cures it. */
#pragma once

#include <stdint.h>

typedef enum {
    ERROR_NONE,
    ERROR_INVALID,      /* bad input: a definition, a query, a source row */
    ERROR_UNKNOWN_NAME, /* no such column, measure, cube or file */
    ERROR_UNSUPPORTED,
    ERROR_NOT_BUILT,
    ERROR_EXISTS,
    ERROR_DENIED,
    ERROR_LIMIT, /* past a stated limit */
    ERROR_MEMORY,
    ERROR_TIMEOUT,
    ERROR_CANCELLED,
    ERROR_SHUTDOWN,
    ERROR_DAMAGED, /* stored bytes fail their checksum */
    ERROR_SYSTEM,  /* `system_errno` says which */
} CuboidfsErrorCode;

typedef struct {
    CuboidfsErrorCode code;
    int system_errno;
    uint64_t line;   /* from 1; 0 if none */
    uint32_t column; /* from 1; 0 if none */
    char file[512];
    char message[1024];
    char hint[512];
} CuboidfsError;

enum { CUBOIDFS_ERROR_TEXT_MAX = 2176 };

/* Writes `FILE:LINE: message; hint` as one line of valid UTF-8, and returns `text`. */
const char *cuboidfs_error_text(const CuboidfsError *error, char text[CUBOIDFS_ERROR_TEXT_MAX]);

int cuboidfs_error_errno(const CuboidfsError *error);
