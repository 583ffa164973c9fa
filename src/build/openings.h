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
    uint64_t key, head_bytes, head_hash;
    SourceState *entry;
} IndexedEntry;

/* Start from zeros, add every entry, and sort. */
typedef struct {
    IndexedEntry *items;
    size_t count;
} OpeningIndex;

void opening_index_add(OpeningIndex *index, Arena *arena, SourceState *entry);
void opening_index_sort(OpeningIndex *index);

typedef struct {
    SourceState **entries;
    SourceMatch *matches; /* one for each, after candidates_match */
    size_t count;
} Candidates;

/* Every entry whose content is the start of the file, which has this opening, and few others. */
bool opening_index_find(const OpeningIndex *index, const Source *source, const SourceFile *file, Opening opening,
                        Arena *arena, Candidates *found, Error *error);

/* Keeps those whose content the file starts with. */
bool candidates_match(const Source *source, const SourceFile *file, Arena *arena, Candidates *found, Error *error);
