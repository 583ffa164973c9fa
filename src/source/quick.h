/* Converting the usual spellings, a run of cells at a time. Each function stops at the first cell that is NULL or
 * needs form_fit, and returns how many it converted. It gives no value that form_fit would not. */
#pragma once

#include "source/form.h"

/* Ints, decimals, floats and epochs. `mark` is the decimal mark, or 0 if it is not known. */
size_t quick_numbers(const ColumnForm *form, char mark, const Slice *cells, size_t count, int64_t *values);

size_t quick_bools(const Slice *cells, size_t count, int64_t *values);

/* Dates and timestamps, all of which are instants or all not. */
size_t quick_times(const ColumnForm *form, const Slice *cells, size_t count, int64_t *values);
