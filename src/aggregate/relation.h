/* What a scan reads: stored tables, and the fields that can be read from them or derived. */
#pragma once

#include "aggregate/join.h"
#include "expr/expr.h"

/* One column of a cube. In a tree given to this folder, Expr.column is an index into the fields.
 * A table that holds a field is read; otherwise the field comes from `expr` or `join`, if it has one. */
struct Field {
    const char *name;
    Type type;
    /* The codes of text. Text from `expr` is added to it if it is writable, as it must be to be stored. */
    Dictionary *dictionary;
    const Expr *expr;
    Join *join;
    size_t join_column; /* of the join's table, or JOIN_MATCHED */
};

typedef struct {
    const Field *fields;
    size_t field_count;
    Table *const *runs; /* each with the same columns */
    size_t run_count;
    const uint32_t *held; /* the field in each of the first columns */
    size_t held_count;
    /* A rollup was written by aggregate_run: `held` are its keys, and the states of these aggregates follow. */
    bool is_rollup;
    const Expr *const *aggregates;
    size_t aggregate_count;
    bool groups_are_whole;  /* no two rows have the same keys */
    bool sets_are_disjoint; /* rows with the same keys share no value of an exact distinct count */
} Relation;

/* Whether the relation can give this scalar tree, or this aggregate over the rows that it stands for. */
bool relation_gives(const Relation *relation, const Expr *expr);

/* The column that holds a field, or SIZE_MAX. */
size_t relation_column(const Relation *relation, uint32_t field);

/* The held aggregate whose states give this one, or SIZE_MAX. If it lacks this one's filter, that is on the keys. */
size_t relation_find_aggregate(const Relation *relation, const Expr *aggregate);

uint64_t relation_row_count(const Relation *relation);

/* The rows in blocks whose bounds do not rule out `filter`: what a scan would cost. */
bool relation_estimate_rows(const Relation *relation, const Expr *filter, Task *task, uint64_t *rows, Error *error);
