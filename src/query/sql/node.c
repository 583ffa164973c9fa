#include "query/sql/node.h"

#include "base/number.h"

void list_add(Arena *arena, ExprList *list, const Expr *item)
{
    ARENA_PUSH(arena, list->items, list->count, item);
}

size_t list_find(ExprList list, const Expr *item)
{
    for (size_t i = 0; i < list.count; i++) {
        if (expr_equal(list.items[i], item))
            return i;
    }
    return SIZE_MAX;
}

size_t list_include(Arena *arena, ExprList *list, const Expr *item)
{
    size_t index = list_find(*list, item);
    if (index != SIZE_MAX)
        return index;
    list_add(arena, list, item);
    return list->count - 1;
}

void list_add_terms(Arena *arena, ExprList *list, const Expr *condition)
{
    if (condition && condition->kind == EXPR_CALL && condition->op == OP_AND) {
        for (size_t i = 0; i < condition->arg_count; i++)
            list_add_terms(arena, list, condition->args[i]);
    } else if (condition && !(condition->kind == EXPR_CONSTANT && condition->value.integer)) {
        list_add(arena, list, condition);
    }
}

const Expr *list_conjunction(Arena *arena, ExprList terms)
{
    if (terms.count < 2)
        return terms.count ? terms.items[0] : NULL;
    size_t half = terms.count / 2;
    return expr_and(arena, list_conjunction(arena, (ExprList){terms.items, half}),
                    list_conjunction(arena, (ExprList){terms.items + half, terms.count - half}));
}

ExprList list_rewrite(Arena *arena, ExprList list, Replace *replace, void *context)
{
    ExprList copy = {0};
    for (size_t i = 0; i < list.count; i++)
        list_add(arena, &copy, expr_rewrite(arena, list.items[i], replace, context));
    return copy;
}

const Node *node_rewrite(Arena *arena, const Node *node, Replace *replace, void *context)
{
    if (!node || arena_used_bytes(arena) > SQL_PLAN_BYTES_MAX)
        return node;
    Node *copy = arena_copy(arena, node, sizeof *node);
    copy->input = node_rewrite(arena, node->input, replace, context);
    copy->right = node_rewrite(arena, node->right, replace, context);
    copy->condition = expr_rewrite(arena, node->condition, replace, context);
    copy->trees = list_rewrite(arena, node->trees, replace, context);
    Branch *branches = ARENA_ARRAY(arena, Branch, node->branch_count);
    for (size_t i = 0; i < node->branch_count; i++)
        branches[i] = (Branch){node_rewrite(arena, node->branches[i].node, replace, context),
                               list_rewrite(arena, node->branches[i].trees, replace, context)};
    copy->branches = branches;
    return copy;
}

static bool is_call(const Expr *tree, Operator op, size_t arg_count)
{
    return tree->kind == EXPR_CALL && tree->op == op && tree->arg_count == arg_count;
}

/* Whether the two trees test the two operands of the equality for NULL, in either order. */
static bool test_both(const Expr *a, const Expr *b, const Expr *equality)
{
    if (!is_call(a, OP_IS_NULL, 1) || !is_call(b, OP_IS_NULL, 1))
        return false;
    size_t first = expr_equal(a->args[0], equality->args[1]);
    return expr_equal(a->args[0], equality->args[first]) && expr_equal(b->args[0], equality->args[!first]);
}

/* a = b, maybe with AND a IS NOT NULL AND b IS NOT NULL. */
static const Expr *plain_equality(const Expr *term)
{
    if (!is_call(term, OP_AND, 3))
        return is_call(term, OP_EQUAL, 2) ? term : NULL;
    const Expr *const *parts = term->args;
    return is_call(parts[0], OP_EQUAL, 2) && is_call(parts[1], OP_NOT, 1) && is_call(parts[2], OP_NOT, 1) &&
                   test_both(parts[1]->args[0], parts[2]->args[0], parts[0])
               ? parts[0]
               : NULL;
}

/* BI tools write a = b OR (a IS NULL AND b IS NULL). That is NULL, not false, if only one is. */
const Expr *term_equality(const Expr *term, bool *nulls_match)
{
    *nulls_match = !is_call(term, OP_EQUAL, 2);
    for (size_t side = 0; is_call(term, OP_OR, 2) && side < 2; side++) {
        const Expr *equality = plain_equality(term->args[side]), *nulls = term->args[!side];
        if (equality && is_call(nulls, OP_AND, 2) && test_both(nulls->args[0], nulls->args[1], equality))
            return equality;
    }
    bool is_same = is_call(term, OP_FUNCTION, 2) && strcmp(term->name, "is not distinct from") == 0;
    return is_same || !*nulls_match ? term : NULL;
}

static bool note_long_number(void *context, const Expr *tree)
{
    enum { MANY_DIGITS = 12 };
    if (tree->kind == EXPR_COLUMN || !type_is_exact(tree->type))
        return false;
    *(bool *)context |= tree->type.scale >= MANY_DIGITS ||
                        (tree->kind == EXPR_CONSTANT && tree->value.integer / decimal_power(MANY_DIGITS) != 0);
    return true;
}

bool tree_looks_wide(const Expr *tree)
{
    bool looks_wide = false;
    if (tree->kind == EXPR_CALL)
        expr_walk(tree, note_long_number, &looks_wide);
    return looks_wide;
}

bool tree_is_plain(const Expr *tree)
{
    while (tree->kind == EXPR_CALL &&
           ((tree->op >= OP_TO_LOCAL && tree->op <= OP_DAY_OF_WEEK) ||
            (tree->op == OP_CAST && tree->type.kind == TYPE_DATE && tree->args[0]->type.kind == TYPE_TIMESTAMP)))
        tree = tree->args[0];
    return tree->kind == EXPR_COLUMN;
}

const Node *node_find_owner(const Node *node, uint32_t variable)
{
    for (; node; node = node->kind == NODE_GROUP ? NULL : node->input) {
        if (variable - node->first_variable < node->variable_count)
            return node;
        const Node *owner = node->right && node->mode != MATCH_MARK ? node_find_owner(node->right, variable) : NULL;
        if (owner)
            return owner;
    }
    return NULL;
}

typedef struct {
    const Node *node;
    bool has_given, has_other;
} Census;

static bool count_variable(void *context, const Expr *tree)
{
    Census *census = context;
    if (tree->kind == EXPR_COLUMN)
        *(node_find_owner(census->node, tree->column) ? &census->has_given : &census->has_other) = true;
    return true;
}

bool node_gives(const Node *node, const Expr *tree)
{
    Census census = {.node = node};
    expr_walk(tree, count_variable, &census);
    return !census.has_other;
}

bool node_gives_any(const Node *node, const Expr *tree)
{
    Census census = {.node = node};
    expr_walk(tree, count_variable, &census);
    return census.has_given;
}

const Expr *node_variable(Arena *arena, const Node *node, size_t index, Type type)
{
    return expr_column(arena, node->first_variable + (uint32_t)index, NULL, type);
}

typedef struct {
    Arena *arena;
    const Node *node;
    ExprList definitions;
} Substitution;

static const Expr *substitute(void *context, const Expr *tree)
{
    const Substitution *substitution = context;
    const Node *node = substitution->node;
    uint32_t index = tree->column - node->first_variable;
    if (tree->kind == EXPR_COLUMN && index < substitution->definitions.count)
        return substitution->definitions.items[index];
    if (tree->kind == EXPR_COLUMN && node->lookup && index < node->variable_count)
        return expr_column(substitution->arena, node->first_field + index, tree->name, tree->type);
    return NULL;
}

const Expr *node_substitute(Arena *arena, const Node *node, ExprList definitions, const Expr *tree)
{
    return expr_rewrite(arena, tree, substitute, &(Substitution){arena, node, definitions});
}
