#include "aggregate/relation.h"

#include "aggregate/filter.h"
#include "aggregate/measure.h"

size_t relation_column(const Relation *relation, uint32_t field)
{
    for (size_t column = 0; column < relation->held_count; column++)
        if (relation->held[column] == field)
            return column;
    return SIZE_MAX;
}

static bool gives_field(const Relation *relation, uint32_t field)
{
    const Field *described = &relation->fields[field];
    if (relation_column(relation, field) != SIZE_MAX)
        return true;
    if (!described->join)
        return described->expr && relation_gives(relation, described->expr);
    const JoinOptions *join = join_options(described->join);
    for (size_t key = 0; key < join->key_count; key++)
        if (!gives_field(relation, join->keys[key].field))
            return false;
    return true;
}

static bool same_but_for_filter(const Expr *a, const Expr *b)
{
    bool same = a->aggregate == b->aggregate && a->arg_count == b->arg_count;
    for (size_t i = 0; same && i < a->arg_count; i++)
        same = expr_equal(a->args[i], b->args[i]);
    return same;
}

size_t relation_find_aggregate(const Relation *relation, const Expr *aggregate)
{
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < relation->aggregate_count; i++) {
        const Expr *held = relation->aggregates[i];
        if (!same_but_for_filter(held, aggregate))
            continue;
        if (expr_equal(held->filter, aggregate->filter))
            return i;
        if (!held->filter && relation_gives(relation, aggregate->filter))
            found = i;
    }
    return found;
}

static bool ignores_repeats(const Expr *aggregate)
{
    const Measure *measure = measure_find(aggregate);
    return measure ? measure->ignores_repeats
                   : aggregate->aggregate == AGGREGATE_MIN || aggregate->aggregate == AGGREGATE_MAX;
}

bool relation_gives(const Relation *relation, const Expr *expr)
{
    if (!expr)
        return true;
    if (expr->kind == EXPR_COLUMN)
        return gives_field(relation, expr->column);
    if (expr->kind == EXPR_AGGREGATE && relation->is_rollup) {
        if (relation_find_aggregate(relation, expr) != SIZE_MAX)
            return true;
        if (!ignores_repeats(expr))
            return false;
    }
    for (size_t i = 0; i < expr->arg_count; i++)
        if (!relation_gives(relation, expr->args[i]))
            return false;
    return relation_gives(relation, expr->filter);
}

uint64_t relation_row_count(const Relation *relation)
{
    uint64_t rows = 0;
    for (size_t run = 0; run < relation->run_count; run++)
        rows += table_row_count(relation->runs[run]);
    return rows;
}

bool relation_estimate_rows(const Relation *relation, const Expr *filter, Task *task, uint64_t *rows, Error *error)
{
    g_autoptr(Arena) arena = arena_new(task);
    Operands operands = operands_new(relation, task, arena);
    Route route;
    if (!filter_estimate(&operands, filter, &route, error))
        return false;
    *rows = route.row_count;
    return true;
}
