/* Advisory locks on whole files, which end when the file is closed or its process dies. */
#pragma once

#include "base/file.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

/* `operation` as for flock(2). With LOCK_NB, a lock that someone else holds gives EWOULDBLOCK. */
static inline bool file_lock(const File *file, int operation, Error *error)
{
    return TEMP_FAILURE_RETRY(flock(file->fd, operation)) == 0 ||
           error_set_errno(error, "cannot lock \"%s\"", file->path);
}

static inline File *file_open_locked(const char *path, int flags, int operation, Error *error)
{
    g_autoptr(File) file = file_open(path, flags, error);
    return file && file_lock(file, operation, error) ? g_steal_pointer(&file) : NULL;
}
