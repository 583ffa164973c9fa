/* Between the window operator, which sorts rows, and the functions that it works out over them. */
#pragma once

#include "query/sql/operators.h"

/* The rows by partition, in any order of partitions, and then by a call's ordering. */
typedef struct {
    size_t count;
    const uint32_t *rows;  /* at each place */
    const uint8_t *starts; /* whether a partition starts at each place; NULL if there is only one */
} Sorted;

/* Whether the call tells rows that tie in its ordering from those that do not. */
bool window_needs_peers(const WindowCall *call);

/* `columns` is the call's own run of them, by place. It needs none of the partition's, and the ordering's only for
 * peers. The results are by row, in the rows' arena. */
bool window_compute(const WindowCall *call, const Rows *rows, const Vector *columns, Sorted sorted, Vector *results,
                    Error *error);
