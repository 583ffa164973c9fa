/* Which of many known contents a file may start with, found without a look at each. */
#pragma once

#include "build/context.h"

/* How some content starts: as SourceState.openings, and the hash of its first block. */
typedef struct {
    uint64_t lines[2];
    uint64_t head_hash;
} Opening;

bool opening_read(const Source *source, const SourceFile *file, Opening *opening, Error *error);
Opening opening_of(const SourceState *entry);

typedef struct {
    uint64_t key;
    SourceState *entry;
} IndexedEntry;

/* Start from zeros, add every entry, and sort. */
typedef struct {
    IndexedEntry *items;
    size_t count;
} OpeningIndex;

void opening_index_add(OpeningIndex *index, Arena *arena, SourceState *entry);
void opening_index_sort(OpeningIndex *index);
/* Every entry whose content is the start of content with this opening, and few others. Returns how many. */
size_t opening_index_find(const OpeningIndex *index, Opening opening, Arena *arena, SourceState ***entries);

/* Keeps in `entries` those whose content the file starts with. `*matches` then has an item for each. */
bool entries_match(const Source *source, const SourceFile *file, Arena *arena, SourceState **entries, size_t *count,
                   SourceMatch **matches, Error *error);
