/* Copying flat tables in parallel, which is how rows are removed, converted, merged and split. */
#pragma once

#include "build/flat.h"

enum { ROUTES_MAX = 16, ROUTE_DROP = UINT8_MAX };

/* Where a data column comes from. */
typedef struct {
    size_t from;
    Type from_type, type;      /* equal, or numbers that widen */
    const uint32_t *new_codes; /* for text: the new code of each old one, or NULL */
} ColumnChange;

typedef struct {
    FlatFormat format;
    /* With `changes`, which has an item for each data column, the inputs have this many. */
    const ColumnChange *changes;
    size_t input_column_count;

    /* Gives each row an output or ROUTE_DROP, from several threads at once. With NULL all go to the one output.
     * `first_row` counts through the inputs. */
    void (*route)(const void *context, const FlatBlock *block, uint64_t first_row, uint8_t *routes);
    const void *context;
    size_t output_count; /* 0 stands for 1 */
} Rewrite;

/* An output may have no rows. Each takes the first input's period, and is added if all the inputs are.
 * `outputs` may be `inputs`. */
bool rewrite_flats(const Rewrite *rewrite, Arena *arena, const FlatState *inputs, size_t input_count,
                   FlatState *outputs, Error *error);
