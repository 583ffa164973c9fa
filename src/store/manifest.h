/* The file that is one generation: its data files and its content, twice over, so that damage to one copy loses
 * nothing. Private to this folder. */
#pragma once

#include "base/file.h"
#include "base/slice.h"

/* A data file, with what it looked like when it was last known to be sound. */
typedef struct {
    char name[48];
    uint64_t bytes;
    int64_t modified_ns;
} ListedFile;

typedef struct {
    const ListedFile *files; /* in order of their names */
    size_t file_count;
    Slice content;    /* followed by a NUL */
    bool is_degraded; /* one of the two copies is damaged */
    void *memory;
} Manifest;

/* Leaves an empty manifest if it fails. */
bool manifest_read(const File *file, Manifest *manifest, Error *error);
void manifest_clear(Manifest *manifest);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Manifest, manifest_clear)

/* Sorts `files`, and writes and syncs a new file. */
bool manifest_write(const char *path, ListedFile *files, size_t file_count, Slice content, Error *error);

const ListedFile *manifest_find(const Manifest *manifest, const char *name);
