/* The texts of one column, numbered from 0.
 *
 * 1. A code never changes its text, so tables and bitmaps of any two builds can be united.
 * 2. On disk it is a few immutable runs, mapped and searched without being loaded.
 * 3. Every function may be called from several threads at once, except dictionary_save. */
#pragma once

#include "base/vector.h"
#include "store/folder.h"

typedef struct Dictionary Dictionary;

/* Read-only, and cheap. `files` ends with NULL and may be empty. */
Dictionary *dictionary_open(Folder *folder, const char *const *files, Error *error);
/* A writable dictionary that starts with the codes of `base`, which is read-only or NULL. With no folder it cannot
 * be saved, and keeps all its texts in memory. It must be freed before the task. */
Dictionary *dictionary_new(Dictionary *base, Folder *folder, Task *task);
Dictionary *dictionary_ref(Dictionary *dictionary);
void dictionary_unref(Dictionary *dictionary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dictionary, dictionary_unref)

bool dictionary_is_writable(const Dictionary *dictionary);
size_t dictionary_count(const Dictionary *dictionary);
/* Those that it started with. */
size_t dictionary_stored_count(const Dictionary *dictionary);
/* Ended by NULL. */
const char *const *dictionary_files(const Dictionary *dictionary);

/* Gives each text its code, adding those that are new in order. A NULL row gets 0. `nulls` may be NULL. */
bool dictionary_intern(Dictionary *dictionary, const Slice *texts, const uint8_t *nulls, size_t count, int64_t *codes,
                       Error *error);
/* A text that is absent gets -1. */
bool dictionary_find(const Dictionary *dictionary, const Slice *texts, size_t count, int64_t *codes, Error *error);
/* The texts live as long as the dictionary, and have 64 readable bytes after them. A NULL row gets empty text. */
bool dictionary_decode(const Dictionary *dictionary, const int64_t *codes, const uint8_t *nulls, size_t count,
                       Slice *texts, Error *error);

typedef enum {
    DIGEST_HASH,
    DIGEST_HEAD, /* the first eight bytes: of two texts, the later never has the smaller */
    DIGEST_KIND_COUNT,
} DigestKind;

/* A number made of each text's bytes, for up to BATCH_ROWS codes. Quicker than decoding, since they are kept. */
bool dictionary_digest(const Dictionary *dictionary, DigestKind kind, const int64_t *codes, size_t count,
                       uint64_t *digests, Error *error);

/* For a read-only dictionary: every code, in order of its text's bytes. Sorted when first asked for, then kept. */
const uint32_t *dictionary_sorted_codes(const Dictionary *dictionary, Task *task, Error *error);

/* Writes the new texts as a run, merging small runs, and opens the whole read-only. */
Dictionary *dictionary_save(Dictionary *dictionary, Error *error);
