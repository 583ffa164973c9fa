/* Removing rows and rejects, source by source. */
#pragma once

#include "build/context.h"

typedef enum {
    CUT_ANY_TIME,
    CUT_INSIDE,  /* spares rows with no time, and so all rejects */
    CUT_OUTSIDE, /* the rows that CUT_INSIDE spares */
} CutKind;

/* Zeros remove everything. */
typedef struct {
    CutKind kind;
    TimeSpan times;
    uint64_t from_line;
} Cut;

typedef struct {
    Arena *arena;
    GHashTable *by_source;
    bool spares_old; /* only the rows that this build added are cut */
} Cuts;

/* Freed with the arena. */
Cuts cuts_new(Arena *arena);
/* Replaces an earlier cut of that source. */
void cuts_add(Cuts *cuts, uint32_t source, Cut cut);

/* Rewrites only the tables that lose some of their rows, and does not read those that lose all. */
bool cuts_apply(const Cuts *cuts, Build *build, Error *error);

/* Removes the tables that have no rows from a list. */
void flats_drop_empty(FlatState *flats, size_t *count);
