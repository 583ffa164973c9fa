#include "query/sql/node.h"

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
