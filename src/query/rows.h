/* Rows held in memory, column by column, within the task's budget. */
#pragma once

#include "query/plan.h"

typedef struct {
    Vector *columns; /* each with `count` values; they move when rows are added */
    size_t column_count;
    size_t count; /* fits 32 bits */

    size_t capacity;
    Slice *recent_copies; /* of texts, once there are many rows */
    Task *task;
    Arena *arena; /* holds the text, and this struct */
} Rows;

Rows *rows_new(Task *task, const PlanColumn *columns, size_t column_count);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/* Copies any number of rows, text included. */
bool rows_append(Rows *rows, const Vector *columns, size_t count, Error *error);
Sink rows_sink(Rows *rows);

/* Runs the plan and keeps all that it gives. */
Rows *rows_collect(Plan *plan, Error *error);

/* The numbers of all rows, of which the first `limit` are in stable order by `keys`. Free it with memory_free. */
uint32_t *rows_sort(const Rows *rows, const SortKey *keys, size_t key_count, uint64_t limit, Error *error);

/* Orders row `a` of some columns against row `b` of others with the same types. */
int rows_compare(const Vector *a_columns, size_t a, const Vector *b_columns, size_t b, const SortKey *keys,
                 size_t key_count);

/* Gives the sink the listed rows or, with NULL, the first `count`. It is called in order, but on any thread. */
bool rows_send(const Rows *rows, const uint32_t *order, size_t count, Sink sink, Error *error);

/* An integer that sorts as the float does, with NaN above all. */
static inline int64_t rows_float_order(double real)
{
    return __builtin_isnan(real) ? INT64_MAX : float_to_code(real);
}
