/* The one tree of operators over batches, to which paths and SQL are lowered.
 *
 * Everything lives in the query's arena. A plan may run more than once, on one thread at a time. */
#pragma once

#include "query/query.h"

#define PLAN_ALL_ROWS UINT64_MAX

typedef struct {
    const char *name;
    Type type;
    bool is_key;  /* it names a group, so a chart puts it on an axis */
    bool is_json; /* its text is a JSON value */
} PlanColumn;

/* Text sorts by bytes. */
typedef struct {
    size_t column;
    bool descending;
    bool nulls_first;
} SortKey;

/* What a kind of operator does. Only `run` is required; the rest let work be skipped. */
typedef struct {
    bool (*run)(Plan *plan, Sink sink, Error *error);
    /* Asked during a run, once the first batch has come: whether rows are known to come in this order. */
    bool (*is_ordered)(const Plan *plan, const SortKey *keys, size_t key_count);
    /* Told before a run: only the first `rows` rows matter, in the plan's own order or, if `key` is not NULL, those
     * that are first by it, with all their ties. More may still be given. With PLAN_ALL_ROWS, all will be sorted by it.
     */
    void (*narrow)(Plan *plan, const SortKey *key, uint64_t rows);
} PlanKind;

/* The first member of each operator's own struct. */
struct Plan {
    const PlanKind *kind;
    Query *query;
    const PlanColumn *columns;
    size_t column_count;
};

static inline bool plan_run(Plan *plan, Sink sink, Error *error)
{
    return plan->kind->run(plan, sink, error);
}

static inline bool plan_is_ordered(const Plan *plan, const SortKey *keys, size_t key_count)
{
    return plan->kind->is_ordered && plan->kind->is_ordered(plan, keys, key_count);
}

static inline void plan_narrow(Plan *plan, const SortKey *key, uint64_t rows)
{
    if (plan->kind->narrow)
        plan->kind->narrow(plan, key, rows);
}

/* Trees over a cube's fields, with time columns as cube_column_expr gives them. */
typedef struct CubeRequest {
    const Cube *cube;
    const Expr *filter; /* or NULL; the cube's row_filter is not the caller's concern */
    const Expr *const *keys;
    size_t key_count;
    const Expr *const *aggregates; /* EXPR_AGGREGATE nodes */
    size_t aggregate_count;
    uint64_t sample_rows; /* if not 0, only about this many stored rows are read */
} CubeRequest;

/* Gives the keys and then the aggregates; with no keys, exactly one row. Chooses the cheapest cuboid that can serve,
 * else the flat table, and adds a CubeRead to the query. Reads no rows until it runs. */
Plan *plan_aggregate(Query *query, const CubeRequest *request, Error *error);

/* Gives these trees for each row that passes. `lookup` is NULL for the cube's rows; otherwise the trees are over
 * the fields of that lookup's own relation. */
Plan *plan_rows(Query *query, const Cube *cube, const CubeLookup *lookup, const Expr *filter,
                const Expr *const *columns, size_t column_count);

/* In the trees given to the operators below, Expr.column is an index into the input's columns. Arrays are not
 * copied. An input belongs to the operator that takes it, which may narrow it. */
Plan *plan_filter(Plan *input, const Expr *condition);
Plan *plan_project(Plan *input, const Expr *const *columns, const char *const *names, size_t column_count);
/* Stable. Under a limit it keeps only the rows that it needs. */
Plan *plan_sort(Plan *input, const SortKey *keys, size_t key_count);
/* `limit` may be PLAN_ALL_ROWS. */
Plan *plan_limit(Plan *input, uint64_t offset, uint64_t limit);
