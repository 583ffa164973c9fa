/* One scan's use of a Join. Thread-safe. */
#pragma once

#include "aggregate/codes.h"
#include "aggregate/join.h"

typedef struct Prober Prober;

const JoinOptions *join_options(const Join *join);

/* Lives as long as the arena. */
Prober *prober_new(Join *join, const Field *fields, Task *task, Arena *arena);

/* The table's row for each probe, or NULL. `keys` has the codes of each probing field. */
bool prober_find(Prober *prober, const Codes *keys, size_t count, Arena *scratch, Codes *rows, Error *error);
bool prober_read(Prober *prober, size_t column, Codes rows, size_t count, Arena *scratch, Codes *codes, Error *error);
