/* Values that come typed from their file, as Parquet's do. */
#pragma once

#include "source/source.h"

/* Of one column in one strip. */
typedef struct {
    const int64_t *values; /* as in a Vector, but a NULL row's may be anything. NULL where the strip has cells */
    uint64_t null_rows;    /* one bit each */
    Type type;
    bool is_instant;
} Stated;

/* False if the form has to judge them as text. NULL rows become zero. */
bool stated_copy(const Stated *stated, size_t count, const ColumnForm *form, int64_t *values);
void stated_spell(Arena *arena, const Stated *stated, size_t count, Slice *cells);
