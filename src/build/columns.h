/* From a definition and what earlier builds recorded, to how each source column is read. */
#pragma once

#include "build/context.h"
#include "cube/needs.h"

typedef struct {
    SourceColumn *items;
    const StoredColumn **stored; /* for each: the column whose stored values are still right, or NULL */
    size_t count;
} Columns;

typedef struct {
    const char *lookup; /* NULL for the fact */
    const char *name;
    ColumnNeed need;
    const StoredColumn *recorded; /* by an earlier build that read cells the same way, or NULL */
} ColumnWish;

/* Room for `capacity` columns. */
Columns columns_new(Arena *arena, size_t capacity);
bool columns_add(Columns *columns, const Definition *definition, ColumnWish wish, Error *error);

/* What to record once they were read; dictionaries are left out. */
StoredColumn *columns_record(Arena *arena, const Columns *columns);

/* Whether a line that may have been half written decided how its values are read. */
bool column_is_provisional(const StoredColumn *column);
/* NULL if none has that name. */
const StoredColumn *columns_find(const StoredColumn *columns, size_t count, const char *name);

/* The keys that decide what a cell means, as a text to compare. */
const char *columns_reading(Arena *arena, const SourceSpec *spec);
