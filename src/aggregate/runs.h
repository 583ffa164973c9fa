/* The partial results of one plan: runs of groups in order of their keys, in memory or spilled to scratch tables.
 * A key may be in several runs. They are read back in portions: ranges of keys that merge independently. */
#pragma once

#include "aggregate/plan.h"

typedef struct Runs Runs;

/* Runs past `memory_bytes` are spilled. It lives as long as the arena. */
Runs *runs_new(const Plan *plan, size_t memory_bytes, Arena *arena);

/* Takes rows in any order, and the arena that holds their measures' states, or NULL. Thread-safe. */
bool runs_add(Runs *runs, const Word *rows, size_t count, Arena *states, Error *error);

/* Ends the adding, and gives the number of portions. */
size_t runs_divide(Runs *runs);
/* The groups of one portion, whole and in order. Thread-safe. */
bool runs_read(const Runs *runs, size_t portion, Arena *arena, Word **rows, size_t *count, Error *error);

/* Frees the groups early. */
void runs_clear(Runs *runs);
