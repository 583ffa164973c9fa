/* From a parsed tree to a typed one. */
#include "expr/function.h"

static const Expr *bind_node(Binder *binder, const Expr *parsed, bool in_aggregate);

bool expr_locate(Error *error, const char *text, int position)
{
    if (!text || position <= 0 || error->line || error->file[0])
        return false;
    error->line = error->column = 1;
    for (int i = 0; i < position - 1 && text[i]; i++) {
        error->line += text[i] == '\n';
        error->column = text[i] == '\n' ? 1 : error->column + !utf8_continues(text[i]);
    }
    return false;
}

static const Expr *bind_name(Binder *binder, const Expr *name, bool in_aggregate)
{
    const Expr *bound = binder->scope->resolve(binder->scope->context, name, in_aggregate, binder->error);
    Period period;
    if (!bound && !name->qualifier && period_parse(slice_of(name->name), &period))
        error_hint(binder->error, "double quotes make a name; write a time in single quotes: '%s'", name->name);
    return bound;
}

static bool check_call(Binder *binder, const Expr *call, bool in_aggregate)
{
    Error *error = binder->error;
    if (call->subquery)
        return error_set(error, ERROR_UNSUPPORTED, "a subquery is not supported here");
    if (call->window)
        return error_set(error, ERROR_INVALID, "the window function \"%s\" is not allowed here", call->name);
    if (expr_names_aggregate(call)) {
        if (in_aggregate)
            return error_set(error, ERROR_INVALID, "the aggregate \"%s\" cannot stand inside another", call->name);
        return binder->scope->allows_aggregates ||
               error_set(error, ERROR_INVALID, "the aggregate \"%s\" is not allowed here", call->name);
    }
    if (!function_find(call->name))
        return function_refuse(call->name, error);
    if (call->is_distinct || call->filter)
        return error_set(error, ERROR_INVALID, "\"%s\" is no aggregate, so it takes no DISTINCT or FILTER", call->name);
    return true;
}

static const Expr *bind_parsed_call(Binder *binder, const Expr *call, bool in_aggregate)
{
    const Scope *scope = binder->scope;
    const Expr *claimed = NULL;
    if (scope->claim && !scope->claim(scope->context, call, &claimed, binder->error))
        return NULL;
    if (claimed || !check_call(binder, call, in_aggregate))
        return claimed;

    bool is_aggregate = expr_names_aggregate(call);
    const Expr **args = ARENA_ARRAY(binder->arena, const Expr *, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++) {
        args[i] = bind_node(binder, call->args[i], in_aggregate || is_aggregate);
        if (!args[i])
            return NULL;
    }
    if (!is_aggregate)
        return bind_call(binder, &(Expr){.function = function_find(call->name),
                                         .type = call->type,
                                         .args = args,
                                         .arg_count = call->arg_count,
                                         .position = call->position});
    const Expr *filter = call->filter ? bind_node(binder, call->filter, true) : NULL;
    return filter || !call->filter ? bind_aggregate(binder, call, args, filter) : NULL;
}

static const Expr *bind_node(Binder *binder, const Expr *parsed, bool in_aggregate)
{
    const Expr *bound = parsed;
    if (parsed->kind == EXPR_NAME)
        bound = bind_name(binder, parsed, in_aggregate);
    else if (parsed->kind == EXPR_CALL)
        bound = bind_parsed_call(binder, parsed, in_aggregate);
    else if (parsed->kind == EXPR_CONSTANT)
        bound = expr_constant(binder->arena, parsed->value); /* so that it can outlive the parsed tree */
    if (!bound)
        expr_locate(binder->error, binder->scope->text, parsed->position);
    return bound;
}

const Expr *expr_bind(Arena *arena, const Expr *parsed, const Scope *scope, Error *error)
{
    return bind_node(&(Binder){arena, scope, error}, parsed, false);
}

const Expr *expr_bind_condition(Arena *arena, const Expr *parsed, const Scope *scope, Error *error)
{
    Binder binder = {arena, scope, error};
    const Expr *bound = bind_node(&binder, parsed, false);
    if (bound && bind_operands(&binder, "where", "b", &bound, 1))
        return bound;
    expr_locate(error, scope->text, parsed->position);
    return NULL;
}
