/* One worker's inputs for the measures of a plan. They wait here, with their keys, until there are many; then they
 * are put in order of those, so that a measure gets all of a group's at once. */
#pragma once

#include "aggregate/runs.h"

typedef struct Backlog Backlog;

/* It lives as long as the arena, which is the worker's. */
Backlog *backlog_new(const Plan *plan, Runs *runs, size_t memory_bytes, Arena *arena);
/* `keys` are the frame's, packed, if they are at hand; else NULL. */
bool backlog_add(Backlog *backlog, Frame *frame, const Word *keys);
/* Turns what waits into a run. */
bool backlog_flush(Backlog *backlog, Error *error);
