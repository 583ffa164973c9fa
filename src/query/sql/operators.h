/* The operators that only SQL needs. They work on rows in memory, within the task's budget. */
#pragma once

#include "expr/statement.h"
#include "query/rows.h"

/* One row, whose one column means nothing. */
Plan *plan_one_row(Query *query);

/* Whatever rows `*rows` holds when it runs, with the columns of `like`. */
Plan *plan_held(const Plan *like, const Rows *const *rows);

/* Runs `first`, and then `step` until it gives no new row. Before each step, `last_rows` is set to what came last. */
Plan *plan_recursion(Plan *first, Plan *step, const Rows **last_rows, bool is_distinct);

/* The rows of each input in turn. All have the same types. */
Plan *plan_concatenate(Plan **inputs, size_t count);

typedef enum {
    MATCH_INNER,
    MATCH_LEFT,
    MATCH_FULL,
    MATCH_SINGLE, /* as MATCH_LEFT, but a second match is an error */
    MATCH_MARK,   /* each left row once, and in place of the right's columns whether it has a match */
} MatchMode;

typedef struct {
    MatchMode mode;
    size_t key_count;        /* the first columns of each side, which must be equal */
    const bool *nulls_match; /* for each key */
    const Expr *condition;   /* over the left's columns and then the right's, or NULL */
} Match;

/* Gives the left's columns and then the right's. Only the right is held in memory. */
Plan *plan_join(Plan *left, Plan *right, Match match);
bool join_rows(Plan *left, const Rows *right, Match match, Sink sink, Error *error);

/* The input has the keys and then each aggregate's fold_operands. Gives the keys and then the aggregates. */
Plan *plan_group(Plan *input, size_t key_count, ExprList aggregates);

typedef enum {
    WINDOW_AGGREGATE,
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK,
    WINDOW_CUME_DIST,
    WINDOW_NTILE,
    WINDOW_LAG, /* value, distance, default */
    WINDOW_LEAD,
    WINDOW_FIRST_VALUE,
    WINDOW_LAST_VALUE,
    WINDOW_NTH_VALUE,
} WindowFunction;

/* A call reads a run of columns: those of its keys, then three for a RANGE frame's offsets (the ordering and the two
 * ends, with one type) if it has any, and then its operands. */
typedef struct {
    WindowFunction function;
    const Expr *aggregate;
    Type type;
    const SortKey *keys; /* the partition's and then the ordering's, counted from the first of its columns */
    size_t partition_count, key_count;
    FrameUnit unit;
    FrameReach start, end;
    int64_t start_offset, end_offset; /* in rows or groups; negative for preceding */
    size_t first_operand;
    bool ignores_nulls;

    const size_t *columns;   /* of the input */
    const bool *is_constant; /* for each of them */
    size_t column_count;
} WindowCall;

/* Gives the input's columns and then a value for each call, in the input's order. */
Plan *plan_window(Plan *input, const WindowCall *calls, size_t count);

/* A plan's columns and room for `extra` more. */
PlanColumn *plan_extend_columns(const Plan *plan, size_t extra);
