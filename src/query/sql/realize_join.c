/* A join's operator: which terms go to one side, which are keys, and which must wait for the joined rows. */
#include "query/sql/node.h"

typedef struct {
    Arena *arena;
    const Node *node;
    ExprList left_terms, right_terms, join_terms, later_terms;
    ExprList left_keys, right_keys;
    bool *nulls_match;
} Split;

static void add_key_pair(Split *split, const Expr *left, const Expr *right, bool nulls_match)
{
    size_t count = split->left_keys.count;
    ARENA_PUSH(split->arena, split->nulls_match, count, nulls_match);
    list_add(split->arena, &split->left_keys, left);
    list_add(split->arena, &split->right_keys, right);
}

static bool add_key(Split *split, const Expr *term)
{
    bool nulls_match = false;
    term = term_equality(term, &nulls_match);
    for (size_t side = 0; term && side < 2; side++) {
        if (node_gives(split->node->input, term->args[side]) && node_gives(split->node->right, term->args[!side])) {
            add_key_pair(split, term->args[side], term->args[!side], nulls_match);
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
    for (size_t i = 0; i < node->parameters.count; i++)
        add_key_pair(&split, node->trees.items[i], node->parameters.items[i], true);
    ExprList terms = {0};
    list_add_terms(arena, &terms, node->condition);
    size_t own_count = terms.count;
    list_add_terms(arena, &terms, filter);
    for (size_t i = 0; i < terms.count; i++)
        (i < own_count ? place_join_term : place_filter_term)(&split, terms.items[i]);
    return split;
}

/* `side` starts with the keys as its outputs, and gains what is needed of the node. Gives what its columns hold, with
 * NULL for computed keys: where an outer join finds no row those are NULL, which the same tree above the join need
 * not be. */
static ExprList complete_side(Arena *arena, const Node *node, Demand *side, const Demand needs[2])
{
    ExprList leaves = {0}, layout = {0};
    for (size_t i = 0; i < 2; i++)
        demand_collect(arena, &needs[i], node, &leaves);
    for (size_t i = 0; i < leaves.count; i++)
        list_include(arena, &side->outputs, leaves.items[i]);
    for (size_t i = 0; i < MAX(side->outputs.count, 1); i++) {
        bool is_leaf = i < side->outputs.count && list_find(leaves, side->outputs.items[i]) != SIZE_MAX;
        list_add(arena, &layout, is_leaf ? side->outputs.items[i] : NULL);
    }
    return layout;
}

/* A rough bound on a node's rows. Also tells whether they are of a kind that is held in memory anyway. */
static double guess_rows(const Node *node, bool *is_held)
{
    double rows = node->input ? guess_rows(node->input, is_held) : 1;
    if (node->branch_count)
        rows = guess_rows(node->branches[0].node, is_held) * (double)node->branch_count;
    if (node->kind == NODE_SCAN)
        rows = (double)relation_row_count(node->lookup ? &node->lookup->relation : &node->cube->flat);
    if (node->kind != NODE_DEFINE && node->kind != NODE_FILTER)
        *is_held = node->kind == NODE_GROUP || node->kind == NODE_ORDER || node->lookup;
    if (node->kind == NODE_GROUP && node->key_count == 0)
        return 1;
    return node->kind == NODE_FILTER ? rows / 4 : MIN(rows, (double)node->limit);
}

/* The right side is held in memory, so it should be the smaller. */
static bool should_swap(const Node *node)
{
    bool is_held = false;
    return node->mode == MATCH_INNER && !node->parameters.count &&
           2 * guess_rows(node->input, &is_held) < guess_rows(node->right, &(bool){false}) && is_held;
}

static Plan *join_to(Plan *left, const Node *node, Demand side, Match match, bool swaps, Error *error)
{
    if (node->parameters.count)
        return plan_apply(left, node, side, match, error);
    Plan *right = realize(left->query, node->right, side, error);
    return right ? plan_join(swaps ? right : left, swaps ? left : right, match) : NULL;
}

Plan *realize_join(Query *query, const Node *node, Demand demand, Error *error)
{
    Arena *arena = query->arena;
    Split split = split_terms(arena, node, demand.filter);
    demand.filter = list_conjunction(arena, split.later_terms);
    Demand needs[] = {demand, {.filter = list_conjunction(arena, split.join_terms)}};

    Demand side = {list_conjunction(arena, split.left_terms), split.left_keys, demand.may_merge};
    ExprList layout = complete_side(arena, node->input, &side, needs);
    Plan *left = realize(query, node->input, side, error);
    if (!left)
        return NULL;
    needs[0] = node->mode == MATCH_MARK ? (Demand){0} : (Demand){demand.filter, demand.outputs, false};
    side = (Demand){list_conjunction(arena, split.right_terms), split.right_keys, node->mode == MATCH_MARK};
    ExprList added = complete_side(arena, node->right, &side, needs);
    bool swaps = should_swap(node);
    layout = list_join(arena, swaps ? added : layout, swaps ? layout : added);

    Match match = {node->mode, split.left_keys.count, split.nulls_match,
                   layout_apply(arena, layout, needs[1].filter, error)};
    if (needs[1].filter && !match.condition)
        return NULL;
    if (node->mode == MATCH_MARK) {
        layout.count = left->column_count + 1;
        layout.items[left->column_count] = node_variable(arena, node, 0, (Type){TYPE_BOOL, 0});
    }
    return demand_meet(join_to(left, node, side, match, swaps, error), layout, demand, error);
}
