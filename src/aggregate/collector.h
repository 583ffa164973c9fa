/* Where the groups of one plan build up during the scan. Each worker has its own: an array with a slot for every
 * possible key where keys are few, and a hash table where they are not. What is full becomes a run. */
#pragma once

#include "aggregate/runs.h"

typedef struct Collector Collector;

/* About how much memory lets it work at full speed. */
size_t collector_wanted_bytes(const Plan *plan, unsigned workers);

/* It lives as long as the arena. May lower `workers`, if fewer arrays are all that fit in `memory_bytes`. */
Collector *collector_new(Plan *plan, size_t memory_bytes, unsigned *workers, Arena *arena);

/* Takes a block's rows that passed the scan's filter. */
bool collector_add(Collector *collector, unsigned worker, Frame *frame);

/* Whether collector_add failed only because sums need more than one word. */
bool collector_needs_wide(const Collector *collector);

Runs *collector_finish(Collector *collector, Error *error);
