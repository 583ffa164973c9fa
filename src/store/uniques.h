/* The different texts of a batch, as far as they can be told cheaply. Private to this folder. */
#pragma once

#include "base/vector.h"

/* In a column with up to this many texts, a repeat is cheaper to spot than to look up. */
enum { UNIQUES_SPOTTED_MAX = 1024 };

/* Lists the texts in order, without NULLs and, with `spots_repeats`, without most repeats; returns how many.
 * Gives each row its place in that list, or BATCH_ROWS if it is NULL. */
size_t uniques_find(const Slice *texts, const uint8_t *nulls, size_t count, bool spots_repeats, Slice *uniques,
                    int64_t *places);
