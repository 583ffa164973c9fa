/* Aggregates over rows that are not stored: the results of joins and subqueries, and a window's frames. */
#pragma once

#include "aggregate/measure.h"
#include "expr/statement.h"
#include "query/rows.h"

/* How far ahead a loop asks for the memory that it will touch at random. */
enum { PREFETCH_ROWS = 16 };

bool fold_ignores_repeats(const Expr *aggregate);
size_t fold_operand_count(const Expr *aggregate);
/* Appends what an aggregate reads of each row. Its FILTER is in the first, as a NULL. */
bool fold_operands(Arena *arena, const Expr *aggregate, ExprList *operands, Error *error);

/* Counts, sums, minima and maxima keep one running value. */
bool fold_is_running(const Expr *aggregate);
/* The running value of no rows, and of one. */
Value fold_empty(const Expr *aggregate);
Value fold_one(const Expr *aggregate, const Vector *operand, size_t row);
/* Text is not copied. */
bool fold_combine(const Expr *aggregate, Value *into, Value other, Error *error);

/* Any other aggregate, over whole columns of its operands. */
typedef struct Folding Folding;

/* It lives in the arena, as do the texts that it gives. */
Folding *folding_new(Task *task, Arena *arena, const Expr *aggregate, const Vector *operands, size_t row_count,
                     Error *error);
bool folding_value(Folding *folding, const uint32_t *rows, size_t count, Value *value, Error *error);

/* The rows in the order in which `folding_value` likes them, or NULL if any will do. */
const uint32_t *folding_order(const Folding *folding);

/* Whether no measure gives the aggregate. A folding then holds a Ranking. */
bool fold_ranks_rows(const Expr *aggregate);

typedef struct Ranking Ranking;

Ranking *ranking_new(Task *task, Arena *arena, const Expr *aggregate, const Vector *operands, size_t row_count,
                     Error *error);
const uint32_t *ranking_order(const Ranking *ranking);
bool ranking_value(Ranking *ranking, const uint32_t *rows, size_t count, Value *value, Error *error);

/* Room in the arena for `count` values of the column, whose type and width are set. */
bool fold_make_column(Arena *arena, Vector *column, bool has_nulls, size_t count, Error *error);
/* Gives the sink each row of `rows`, followed by the same row of the `extra` columns. */
bool fold_send(const Rows *rows, const Vector *extra, size_t extra_count, size_t row_count, Sink sink, Error *error);
