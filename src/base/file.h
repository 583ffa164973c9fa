/* All of the engine's own file operations, so that tests can make any of them fail. Errors name the path. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

typedef struct {
    int fd;
    char *path;
} File;

/* `flags` as for open(2); always close-on-exec. A new file is private to the user. */
File *file_open(const char *path, int flags, Error *error);
/* A file in `folder` with no name, which vanishes when it is closed. */
File *file_open_scratch(const char *folder, Error *error);
void file_close(File *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(File, file_close)

bool file_size(const File *file, uint64_t *bytes, Error *error);
/* Reads fewer than `bytes` only at the end of the file. */
bool file_read(const File *file, void *data, size_t bytes, uint64_t offset, size_t *read_bytes, Error *error);
bool file_write(const File *file, const void *data, size_t bytes, uint64_t offset, Error *error);
bool file_truncate(const File *file, uint64_t bytes, Error *error);
/* Starts writing a range to the disk without waiting, which shortens the later file_sync. */
void file_start_write_back(const File *file, uint64_t offset, uint64_t bytes);
bool file_sync(const File *file, Error *error);
bool file_sync_folder(const char *path, Error *error);

/* The whole of a small file, NUL-terminated; g_free it. Longer than `limit_bytes` is an ERROR_LIMIT. */
char *file_load(const char *path, size_t limit_bytes, size_t *length, Error *error);
/* Replaces a small file, durably and all at once. */
bool file_save(const char *path, const void *data, size_t bytes, Error *error);

/* Fails with ERROR_EXISTS if `to` exists. */
bool file_link(const char *from, const char *to, Error *error);
bool file_rename(const char *from, const char *to, Error *error);
/* Removing what is not there succeeds. */
bool file_remove(const char *path, Error *error);
bool file_remove_tree(const char *path, Error *error);
/* Makes `path` and its missing parents, private to the user, and durably. */
bool file_make_folders(const char *path, Error *error);
