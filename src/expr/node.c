/* Making, comparing, walking and rewriting trees. */
#include "expr/function.h"

static void add_child(Expr *node, const Expr *child)
{
    node->weight = MIN(node->weight + child->weight + 1, EXPR_WEIGHT_MAX + 1);
    node->depth = MAX(node->depth, child->depth + 1);
}

Expr *expr_new(Arena *arena, const Expr *model)
{
    Expr *node = arena_copy(arena, model, sizeof *model);
    node->weight = node->depth = 0;
    for (size_t i = 0; i < node->arg_count; i++)
        add_child(node, node->args[i]);
    if (node->filter)
        add_child(node, node->filter);
    return node;
}

bool expr_check_size(const Expr *expr, Error *error)
{
    if (expr->weight > EXPR_WEIGHT_MAX)
        return error_set(error, ERROR_LIMIT, "written out, the expression has more than %d terms", EXPR_WEIGHT_MAX);
    if (expr->depth > EXPR_DEPTH_MAX)
        return error_set(error, ERROR_LIMIT, "written out, the expression nests more than %d deep", EXPR_DEPTH_MAX);
    return true;
}

const Expr *expr_constant(Arena *arena, Value value)
{
    if (value.is_null || value.type.kind == TYPE_NULL)
        value = (Value){.type = value.type, .is_null = true};
    if (value.type.kind == TYPE_TEXT)
        value.text.data = value.text.length ? arena_string(arena, value.text) : arena_strdup(arena, "");
    return expr_new(arena, &(Expr){.kind = EXPR_CONSTANT, .type = value.type, .value = value});
}

const Expr *expr_null(Arena *arena, Type type)
{
    return expr_constant(arena, (Value){.type = type, .is_null = true});
}

const Expr *expr_integer(Arena *arena, Type type, Int128 integer)
{
    return expr_constant(arena, (Value){.type = type, .integer = integer});
}

const Expr *expr_string(Arena *arena, Slice text)
{
    return expr_constant(arena, (Value){.type = TEXT_TYPE, .text = text});
}

const Expr *expr_column(Arena *arena, uint32_t column, const char *name, Type type)
{
    return expr_new(arena, &(Expr){.kind = EXPR_COLUMN, .type = type, .column = column, .name = name});
}

static bool heads_equal(const Expr *a, const Expr *b)
{
    switch (a->kind) {
    case EXPR_CONSTANT:
        return value_compare(a->value, b->value) == 0;
    case EXPR_COLUMN:
        return a->column == b->column;
    case EXPR_AGGREGATE:
        return a->aggregate == b->aggregate && a->is_distinct == b->is_distinct;
    default:
        return a->op == b->op && a->grain == b->grain && a->zone == b->zone &&
               (a->op != OP_FUNCTION || strcmp(a->name, b->name) == 0);
    }
}

bool expr_equal(const Expr *a, const Expr *b)
{
    if (a == b)
        return true;
    if (!a || !b || a->kind != b->kind || !type_equal(a->type, b->type) || a->arg_count != b->arg_count ||
        !heads_equal(a, b))
        return false;
    for (size_t i = 0; i < a->arg_count; i++) {
        if (!expr_equal(a->args[i], b->args[i]))
            return false;
    }
    return expr_equal(a->filter, b->filter);
}

void expr_walk(const Expr *expr, bool (*visit)(void *context, const Expr *node), void *context)
{
    if (!expr || !visit(context, expr))
        return;
    for (size_t i = 0; i < expr->arg_count; i++)
        expr_walk(expr->args[i], visit, context);
    expr_walk(expr->filter, visit, context);
}

const Expr *expr_rewrite(Arena *arena, const Expr *expr, const Expr *(*replace)(void *context, const Expr *node),
                         void *context)
{
    if (!expr || expr_is_constant(expr))
        return expr;
    const Expr *replacement = replace(context, expr);
    if (replacement)
        return replacement;

    const Expr **args = NULL;
    for (size_t i = 0; i < expr->arg_count; i++) {
        const Expr *arg = expr_rewrite(arena, expr->args[i], replace, context);
        if (!args && arg != expr->args[i])
            args = (const Expr **)arena_copy(arena, (const void *)expr->args, expr->arg_count * sizeof(Expr *));
        if (args)
            args[i] = arg;
    }
    const Expr *filter = expr_rewrite(arena, expr->filter, replace, context);
    if (!args && filter == expr->filter)
        return expr;
    Expr copy = *expr;
    copy.args = args ? args : expr->args;
    copy.filter = filter;
    return expr_new(arena, &copy);
}
