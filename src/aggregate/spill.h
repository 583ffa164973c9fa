/* Rows of groups in a scratch table: a column for each word, then one of merged states for each measure. */
#pragma once

#include "aggregate/plan.h"

TableWriter *spill_start(const Plan *plan, Error *error);
bool spill_write(const Plan *plan, TableWriter *writer, size_t block, const Word *rows, size_t count, Error *error);

/* Every row of a block, with empty lists of states. */
Word *spill_read_words(const Plan *plan, const Table *table, size_t block, Arena *arena, Error *error);
/* Fills the lists of `rows`, which are the block's from `first` up to `end`. */
bool spill_read_states(const Plan *plan, const Table *table, size_t block, size_t first, size_t end, Word *rows,
                       Arena *arena, Error *error);
