/* Functions that are written in SQL, in terms of others. */
#include "expr/function.h"

static const Expr *resolve_operand(void *context, const Expr *name, bool in_aggregate G_GNUC_UNUSED,
                                   Error *error G_GNUC_UNUSED)
{
    return ((const Expr **)context)[*name->name - 'a'];
}

const Expr *bind_formula(Binder *binder, const char *formula, const Expr **args)
{
    Scope scope = {resolve_operand, .context = (void *)args, .allows_aggregates = true};
    if (binder->scope) {
        scope.allows_sorting = binder->scope->allows_sorting;
        scope.zone = binder->scope->zone;
    }
    const Expr *parsed = expr_parse(binder->arena, formula, binder->error);
    return parsed ? expr_bind(binder->arena, parsed, &scope, binder->error) : NULL;
}

static const Expr *expand(Binder *binder, Expr *call, const Expr **args)
{
    const Function *function = call->function;
    return bind_formula(binder, function->formulas[call->arg_count - strcspn(function->takes, "?")], args);
}

/* decode(x, value, result, ..., otherwise), where NULL equals NULL. */
static const Expr *bind_decode(Binder *binder, Expr *call, const Expr **args)
{
    for (size_t i = 1; i + 1 < call->arg_count; i += 2)
        args[i] = CALL(binder, "is not distinct from", args[0], args[i]);
    return expr_function(binder->arena, "case", args + 1, call->arg_count - 1, binder->error);
}

/* Each text that is not NULL follows a separator, and the first of those is cut off. */
static const Expr *bind_concat_ws(Binder *binder, Expr *call, const Expr **args)
{
    const Expr *separator = args[0];
    for (size_t i = 1; i < call->arg_count; i++)
        args[i] = CALL(binder, "||", separator, args[i]);
    const Expr *joined = expr_function(binder->arena, "concat", args + 1, call->arg_count - 1, binder->error);
    return joined ? bind_formula(binder, "substring(a, length(b) + 1)", (const Expr *[]){joined, separator}) : NULL;
}

#define MACRO(name, takes, ...) \
    { \
        name, takes, .bind = expand, .formulas = { __VA_ARGS__ } \
    }

const Function macro_functions[] = {
    MACRO("isnull", "a?a", "a is null", "coalesce(a, b)"),
    MACRO("nvl2", "aaa", "case when a is null then c else b end"),
    MACRO("nullifzero", "n", "nullif(a, 0)"),
    MACRO("zeroifnull", "n", "coalesce(a, 0)"),
    MACRO("bit_length", "s", "8 * octet_length(a)"),
    MACRO("insert", "siis", "overlay(a placing d from b for c)"),
    MACRO("space", "i", "repeat(' ', a)"),
    MACRO("date_add", "aa?a", "timestampadd(day, b, a)", "timestampadd(a || '', b, c)"),
    MACRO("date_sub", "ti", "timestampadd(day, -b, a)"),
    MACRO("decade", "t", "div(year(a), 10)"),
    MACRO("century", "t", "div(year(a) + 99, 100)"),
    MACRO("microsecond", "t", "timestampdiff(microsecond, date_trunc('minute', a), a)"),
    MACRO("millisecond", "t", "timestampdiff(millisecond, date_trunc('minute', a), a)"),
    MACRO("make_timestamp", "iiiiin",
          "timestampadd(microsecond, ((d * 60 + e) * 60 + f) * 1000000, make_date(a, b, c))"),
    MACRO("from_unixtime", "n?s", "to_timestamp(a)", "date_format(to_timestamp(a), b)"),
    MACRO("to_date", "a?s", "date(a)", "date(to_timestamp(a, b))"),
    MACRO("overlaps", "tttt",
          "case when a is null or b is null or c is null or d is null then null else least(a, b) = least(c, d) or "
          "least(a, b) < greatest(c, d) and least(c, d) < greatest(a, b) end"),
    {"decode", "aaa*", .bind = bind_decode},
    {"concat_ws", "ss*", .bind = bind_concat_ws},
    {0},
};
