/* A grouping's operators. As much as can be is left to plan_aggregate, which can read a cuboid. */
#include "query/sql/fold.h"
#include "query/sql/node.h"

/* Whether the rows stream up from cubes', through unions and joins that keep them on the left, and give the tree. */
static bool comes_from_cube(Arena *arena, const Node *node, const Expr *tree)
{
    Error ignored;
    if (!expr_check_size(tree, &ignored))
        return false;
    bool is_so = true;
    switch (node->kind) {
    case NODE_SCAN:
        return !node->lookup && node_gives(node, tree);
    case NODE_DEFINE:
        return comes_from_cube(arena, node->input, node_substitute(arena, node, node->trees, tree));
    case NODE_FILTER:
    case NODE_JOIN:
        return node->mode != MATCH_FULL && comes_from_cube(arena, node->input, tree);
    case NODE_UNION:
        for (const Branch *branch = node->branches; is_so && branch < node->branches + node->branch_count; branch++)
            is_so = comes_from_cube(arena, branch->node, node_substitute(arena, node, branch->trees, tree));
        return is_so;
    default:
        return false;
    }
}

/* Whether a cube's rows can be added up before they are joined. */
static bool can_merge_early(Arena *arena, const Node *node, ExprList aggregates)
{
    for (size_t i = 0; i < aggregates.count; i++) {
        const Expr *aggregate = aggregates.items[i];
        if (!fold_ignores_repeats(aggregate) &&
            !(fold_is_running(aggregate) && comes_from_cube(arena, node, aggregate)))
            return false;
    }
    return true;
}

/* The aggregate over the partial values of `aggregate`. */
static const Expr *of_partials(Arena *arena, const Expr *aggregate, Error *error)
{
    return expr_aggregate(arena, aggregate->aggregate == AGGREGATE_COUNT ? AGGREGATE_SUM : aggregate->aggregate,
                          &aggregate, 1, NULL, error);
}

const Expr *count_or_zero(Arena *arena, const Expr *aggregate, const Expr *value, Error *error)
{
    bool is_count =
        aggregate->aggregate == AGGREGATE_COUNT ||
        (aggregate->aggregate > AGGREGATE_MAX && !aggregate_sorts(aggregate) && aggregate->type.kind == TYPE_INT);
    const Expr *args[] = {value, expr_constant(arena, (Value){.type = {TYPE_INT, 0}})};
    return is_count ? expr_function(arena, "coalesce", args, 2, error) : value;
}

static Plan *group_in_memory(Query *query, const Node *node, Demand demand, size_t key_count, Error *error)
{
    Arena *arena = query->arena;
    ExprList aggregates = {demand.outputs.items + key_count, demand.outputs.count - key_count};
    Demand below = {demand.filter, .may_merge = can_merge_early(arena, node, aggregates)};
    ExprList folded = {0};
    ExprList layout = {0};
    Demand above = {0};
    for (size_t i = 0; i < demand.outputs.count; i++) {
        const Expr *tree = demand.outputs.items[i];
        bool is_partial =
            i >= key_count && below.may_merge && fold_is_running(tree) && comes_from_cube(arena, node, tree);
        if (i < key_count || is_partial)
            list_add(arena, &below.outputs, tree);
        else if (!fold_operands(arena, tree, &below.outputs, error))
            return NULL;
        if (i >= key_count)
            list_add(arena, &folded, is_partial ? of_partials(arena, tree, error) : tree);
        list_add(arena, &layout, expr_column(arena, (uint32_t)i, NULL, tree->type));
        list_add(arena, &above.outputs,
                 is_partial ? count_or_zero(arena, tree, layout.items[i], error) : layout.items[i]);
    }
    Plan *input = realize(query, node, below, error);
    return input ? demand_meet(plan_group(input, key_count, folded), layout, above, error) : NULL;
}

/* Gives the demand's outputs, which are keys and then aggregates. */
static Plan *group_rows(Query *query, const Node *node, Demand demand, size_t key_count, Error *error)
{
    for (;; node = node->input) {
        if (node->kind == NODE_FILTER)
            demand.filter = expr_and(query->arena, node->condition, demand.filter);
        else if (node->kind != NODE_DEFINE && (node->kind != NODE_ORDER || node_has_limit(node)))
            break;
        if (node->kind == NODE_DEFINE && !demand_substitute(query->arena, node, node->trees, &demand, error))
            return NULL;
    }
    bool suits_cube = node->kind == NODE_SCAN && !node->lookup;
    for (size_t i = 0; i < demand.outputs.count; i++)
        suits_cube = suits_cube && !(i < key_count ? tree_looks_wide : fold_ranks_rows)(demand.outputs.items[i]);
    if (!suits_cube)
        return group_in_memory(query, node, demand, key_count, error);
    if (!scan_translate(query->arena, node, &demand, error))
        return NULL;
    if (key_count)
        return realize_merged_scan(query, node->cube, demand, true, error);
    CubeRequest request = {node->cube, demand.filter, .aggregates = demand.outputs.items,
                           .aggregate_count = demand.outputs.count};
    return plan_aggregate(query, &request, error);
}

/* Moves the terms that read only keys to the rows before they are grouped. */
static bool filter_early(Arena *arena, const Node *node, Demand *demand, Demand *below, Error *error)
{
    Node keys = {.first_variable = node->first_variable, .variable_count = (uint32_t)node->key_count};
    ExprList terms = {0};
    ExprList places[2] = {0};
    list_add_terms(arena, &terms, demand->filter);
    for (size_t i = 0; i < terms.count; i++)
        list_add(arena, &places[node->key_count && node_gives(&keys, terms.items[i])], terms.items[i]);
    demand->filter = list_conjunction(arena, places[0]);
    below->filter = list_conjunction(arena, places[1]);
    return demand_substitute(arena, node, node->trees, below, error);
}

Plan *realize_group(Query *query, const Node *node, Demand demand, Error *error)
{
    Arena *arena = query->arena;
    Demand below = {0};
    if (!filter_early(arena, node, &demand, &below, error))
        return NULL;
    ExprList needed = {0};
    demand_collect(arena, &demand, node, &needed);
    bool *is_needed = ARENA_NEW(arena, bool, node->trees.count);
    for (size_t i = 0; i < needed.count; i++) {
        const Expr *variable = needed.items[i];
        while (variable->kind != EXPR_COLUMN)
            variable = variable->args[0];
        is_needed[variable->column - node->first_variable] = true;
    }
    ExprList layout = {0};
    for (size_t i = 0; i < node->trees.count; i++) {
        if (i < node->key_count || is_needed[i]) {
            list_add(arena, &below.outputs, node->trees.items[i]);
            list_add(arena, &layout, node_variable(arena, node, i, node->trees.items[i]->type));
        }
    }
    if (layout.count == 0)
        return demand_meet(plan_one_row(query), layout, demand, error);
    return demand_meet(group_rows(query, node->input, below, node->key_count, error), layout, demand, error);
}
