/* Which columns of its sources a definition uses, worked out from their names before any row is read. */
#pragma once

#include "config/definition.h"

typedef struct {
    bool is_used;
    bool must_be_number;   /* it is summed, or multiplied in what is */
    bool must_not_be_text; /* it is added or subtracted in what is summed, as dates may be too */
    bool is_time;          /* it is [time] column */
} ColumnNeed;

typedef struct {
    const ColumnNeed *fact;           /* one for each name of the header */
    const ColumnNeed *const *lookups; /* likewise, for each lookup; a cube holds all their columns, used or not */
} Needs;

/* `lookups` has a header for each lookup of the definition. A name that no header has is an error with its line in
 * cube.ini and the nearest name. `cube` is the cube's name, which may qualify a fact column. */
bool needs_find(Arena *arena, const Definition *definition, const char *cube, Names fact, const Names *lookups,
                Needs *needs, Error *error);
