/* The content of a query result or a generated file. Immutable, and counted by reference. */
#pragma once

#include <stdint.h>
#include <time.h>

typedef struct {
    uint64_t id; /* never used again; a result that is served from the cache keeps it */
    uint64_t size_bytes;
    struct timespec mtime; /* changes when the content may have */
    const char *data;      /* NULL if the content is in `fd` */
    int fd;                /* a scratch file with no name, for pread or splice; else -1 */
} CuboidfsResult;

const CuboidfsResult *cuboidfs_result_ref(const CuboidfsResult *result);
/* Accepts NULL. */
void cuboidfs_result_unref(const CuboidfsResult *result);
