/* A join's operator: which terms go to one side, which are keys, and which must wait for the joined rows. */
#include "query/sql/node.h"

typedef struct {
    Arena *arena;
    const Node *node;
    ExprList left_terms, right_terms, join_terms, later_terms;
    ExprList left_keys, right_keys;
    bool *nulls_match;
} Split;

static bool is_call(const Expr *tree, Operator op, size_t arg_count)
{
    return tree->kind == EXPR_CALL && tree->op == op && tree->arg_count == arg_count;
}

/* BI tools write a = b OR (a IS NULL AND b IS NULL). */
static bool is_equal_or_both_null(const Expr *term)
{
    bool is_so = is_call(term, OP_OR, 2) && is_call(term->args[0], OP_EQUAL, 2) && is_call(term->args[1], OP_AND, 2);
    for (size_t i = 0; is_so && i < 2; i++) {
        const Expr *test = term->args[1]->args[i];
        is_so = is_call(test, OP_IS_NULL, 1) && expr_equal(test->args[0], term->args[0]->args[i]);
    }
    return is_so;
}

static bool add_key(Split *split, const Expr *term)
{
    bool nulls_match = is_call(term, OP_FUNCTION, 2) && strcmp(term->name, "is not distinct from") == 0;
    if (is_equal_or_both_null(term)) {
        nulls_match = true;
        term = term->args[0];
    }
    if (!nulls_match && !is_call(term, OP_EQUAL, 2))
        return false;
    for (size_t side = 0; side < 2; side++) {
        if (node_gives(split->node->input, term->args[side]) && node_gives(split->node->right, term->args[!side])) {
            size_t count = split->left_keys.count;
            ARENA_PUSH(split->arena, split->nulls_match, count, nulls_match);
            list_add(split->arena, &split->left_keys, term->args[side]);
            list_add(split->arena, &split->right_keys, term->args[!side]);
            return true;
        }
    }
    return false;
}

static void place_join_term(Split *split, const Expr *term)
{
    const Node *node = split->node;
    if (node->mode == MATCH_INNER && node_gives(node->input, term))
        list_add(split->arena, &split->left_terms, term);
    else if (node->mode != MATCH_FULL && node_gives(node->right, term))
        list_add(split->arena, &split->right_terms, term);
    else if (!add_key(split, term))
        list_add(split->arena, &split->join_terms, term);
}

static void place_filter_term(Split *split, const Expr *term)
{
    const Node *node = split->node;
    if (node->mode == MATCH_INNER)
        place_join_term(split, term);
    else if (node->mode != MATCH_FULL && node_gives(node->input, term))
        list_add(split->arena, &split->left_terms, term);
    else
        list_add(split->arena, &split->later_terms, term);
}

static Split split_terms(Arena *arena, const Node *node, const Expr *filter)
{
    Split split = {.arena = arena, .node = node};
    ExprList terms = {0};
    list_add_terms(arena, &terms, node->condition);
    size_t own_count = terms.count;
    list_add_terms(arena, &terms, filter);
    for (size_t i = 0; i < terms.count; i++)
        (i < own_count ? place_join_term : place_filter_term)(&split, terms.items[i]);
    return split;
}

/* `side` starts with the keys as its outputs. Adds its columns to the layout, but for computed keys: where an outer
 * join finds no row those are NULL, which the same tree above the join need not be. */
static Plan *realize_side(Query *query, const Node *node, Demand side, const Demand needs[2], ExprList *layout,
                          Error *error)
{
    ExprList leaves = {0};
    for (size_t i = 0; i < 2; i++)
        demand_collect(query->arena, &needs[i], node, &leaves);
    for (size_t i = 0; i < leaves.count; i++)
        list_include(query->arena, &side.outputs, leaves.items[i]);
    Plan *plan = realize(query, node, side, error);
    for (size_t i = 0; plan && i < plan->column_count; i++) {
        bool is_leaf = i < side.outputs.count && list_find(leaves, side.outputs.items[i]) != SIZE_MAX;
        list_add(query->arena, layout, is_leaf ? side.outputs.items[i] : NULL);
    }
    return plan;
}

Plan *realize_join(Query *query, const Node *node, Demand demand, Error *error)
{
    Arena *arena = query->arena;
    Split split = split_terms(arena, node, demand.filter);
    demand.filter = list_conjunction(arena, split.later_terms);
    Demand needs[] = {demand, {.filter = list_conjunction(arena, split.join_terms)}};
    ExprList layout = {0};

    Demand side = {list_conjunction(arena, split.left_terms), split.left_keys, demand.may_merge};
    Plan *left = realize_side(query, node->input, side, needs, &layout, error);
    if (!left)
        return NULL;
    needs[0] = node->mode == MATCH_MARK ? (Demand){0} : (Demand){demand.filter, demand.outputs, false};
    side = (Demand){list_conjunction(arena, split.right_terms), split.right_keys, node->mode == MATCH_MARK};
    Plan *right = realize_side(query, node->right, side, needs, &layout, error);
    if (!right)
        return NULL;

    Match match = {node->mode, split.left_keys.count, split.nulls_match,
                   layout_apply(arena, layout, needs[1].filter, error)};
    if (needs[1].filter && !match.condition)
        return NULL;
    if (node->mode == MATCH_MARK) {
        layout.count = left->column_count + 1;
        layout.items[left->column_count] = node_variable(arena, node, 0, (Type){TYPE_BOOL, 0});
    }
    return demand_meet(plan_join(left, right, match), layout, demand, error);
}
