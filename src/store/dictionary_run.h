/* One immutable file of a dictionary: the texts of a range of codes, an entry for each, and a hash table.
 * Each text and each bucket has its own checksum, which every read verifies. Private to this folder. */
#pragma once

#include "store/datafile.h"

typedef DataFile DictionaryRun;

/* What one run can hold. */
static const uint64_t RUN_TEXT_BYTES_MAX = UINT32_MAX, RUN_COUNT_MAX = 1 << 28;

static inline uint64_t text_hash(Slice text)
{
    return checksum_of(text.data, text.length);
}

DictionaryRun *dictionary_run_open(const Folder *folder, const char *name, uint64_t first_code, Error *error);

/* The second needs the entry, so call it some rows after the first. */
void dictionary_run_prefetch_entry(const DictionaryRun *run, uint64_t code);
void dictionary_run_prefetch_text(const DictionaryRun *run, uint64_t code);
bool dictionary_run_decode(const DictionaryRun *run, uint64_t code, Slice *text, Error *error);
/* Decodes the first code, which is in this run, and those after it if they are many and lie close to it. */
bool dictionary_run_decode_close(const DictionaryRun *run, const int64_t *codes, size_t count, Slice *texts,
                                 size_t *decoded_count, Error *error);

void dictionary_run_prefetch_bucket(const DictionaryRun *run, uint64_t hash);
/* Leaves `code` as it is if the text is absent. */
bool dictionary_run_find(const DictionaryRun *run, Slice text, uint64_t hash, int64_t *code, Error *error);

/* Gives the texts of up to BATCH_ROWS codes in a row. */
typedef bool TextSource(const void *context, uint64_t first_code, size_t count, Slice *texts, Error *error);

/* Writes the texts from `first_code` up to `end_code`, or as many of them as fit. */
DictionaryRun *dictionary_run_write(const Folder *folder, uint64_t first_code, uint64_t end_code, TextSource *source,
                                    const void *context, Task *task, Error *error);
