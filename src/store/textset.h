/* The texts that a writable dictionary has added, numbered from 0. Private to this folder.
 * It takes no locks: any number of threads may find and get, or one may add. */
#pragma once

#include "store/folder.h"

typedef struct TextSet TextSet;

/* Given a folder, it moves its bytes to a mapped scratch file there once they are many. */
TextSet *textset_new(const Folder *folder, Task *task);
void textset_free(TextSet *set);
size_t textset_count(const TextSet *set);

/* The text never moves, and has 64 readable bytes after it. */
Slice textset_get(const TextSet *set, size_t number);

/* Gives each text its number, or -1. `hashes` come from text_hash. */
void textset_find(const TextSet *set, const Slice *texts, const uint64_t *hashes, size_t count, int64_t *numbers);
/* Gives the text its number, adding it if it is absent. */
bool textset_add(TextSet *set, Slice text, uint64_t hash, int64_t *number, Error *error);
