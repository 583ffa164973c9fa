/* The conversions that binding makes unasked. */
#include "base/number.h"
#include "expr/function.h"

static const struct Need {
    char letter;
    const char *noun;
    TypeKind kind; /* what a literal is read as */
    unsigned accepts;
    bool converts;
} needs[] = {
    {'b', "true or false", TYPE_BOOL, 1U << TYPE_BOOL, false},
    {'i', "a whole number", TYPE_INT, 1U << TYPE_INT, false},
    {'f', "a number", TYPE_FLOAT, 1U << TYPE_INT | 1U << TYPE_DECIMAL | 1U << TYPE_FLOAT, true},
    {'n', "a number", TYPE_INT, 1U << TYPE_INT | 1U << TYPE_DECIMAL | 1U << TYPE_FLOAT, false},
    {'s', "text", TYPE_TEXT, ~0U, true},
    {'t', "a date or a timestamp", TYPE_DATE, 1U << TYPE_DATE | 1U << TYPE_TIMESTAMP, false},
};

const Expr *bind_literal(Binder *binder, const Expr *operand, Type like)
{
    if (like.kind == TYPE_NULL)
        return operand;
    if (operand->type.kind == TYPE_NULL || (expr_is_null(operand) && expr_is_text_literal(operand)))
        return expr_null(binder->arena, like);
    if (!expr_is_text_literal(operand))
        return operand;
    Value number;
    Period period;
    if (type_is_number(like) && number_parse(operand->value.text, &number))
        return expr_constant(binder->arena, number);
    if (type_is_time(like) && period_parse(operand->value.text, &period))
        like = period.grain < GRAIN_DAY ? TIMESTAMP_TYPE : DATE_TYPE;
    return bind_cast(binder, operand, like);
}

static const Expr *convert(Binder *binder, const char *name, const Expr *operand, char letter)
{
    const struct Need *need = needs;
    while (need->letter != letter)
        need++;
    Type type = {need->kind, 0};
    operand = bind_literal(binder, operand, type);
    if (!operand)
        return NULL;
    if (letter == 'i' && operand->type.kind != TYPE_INT && type_is_number(operand->type))
        return CALL(binder, "whole number", operand);
    if (need->accepts & 1U << operand->type.kind)
        return need->converts ? bind_cast(binder, operand, type) : operand;
    error_set(binder->error, ERROR_INVALID, "\"%s\" needs %s, but %.200s is %s", name, need->noun,
              expr_text(binder->arena, operand), type_name(operand->type));
    error_hint(binder->error, "convert it with cast(... as %s)", type_name(type));
    return NULL;
}

static bool check_count(Binder *binder, const char *name, const char *takes, size_t count)
{
    size_t least = strcspn(takes, "?*");
    size_t most = strchr(takes, '*') ? SIZE_MAX : strlen(takes) - (takes[least] == '?');
    if (count >= least && count <= most)
        return true;
    size_t bound = count < least ? least : most;
    const char *side = count < least ? "at least " : "at most ";
    return error_set(binder->error, ERROR_INVALID, "\"%s\" takes %s%zu argument%s, not %zu", name,
                     least == most ? "" : side, bound, bound == 1 ? "" : "s", count);
}

bool bind_operands(Binder *binder, const char *name, const char *takes, const Expr **args, size_t count)
{
    if (!check_count(binder, name, takes, count))
        return false;
    char letter = 'a';
    for (size_t i = 0; i < count; i++) {
        takes += *takes == '?';
        if (*takes != '*')
            letter = *takes++;
        if (letter != 'a')
            args[i] = convert(binder, name, args[i], letter);
        if (!args[i])
            return false;
    }
    return true;
}

bool expr_common_type(Type a, Type b, Type *common)
{
    if (a.kind == TYPE_NULL || b.kind == TYPE_NULL) {
        *common = a.kind == TYPE_NULL ? b : a;
        return true;
    }
    /* Among numbers and among times, the later kind holds the earlier. */
    TypeKind kind = MAX(a.kind, b.kind);
    *common = (Type){kind, kind == TYPE_DECIMAL ? MAX(a.scale, b.scale) : 0};
    return a.kind == b.kind || (type_is_number(a) && type_is_number(b)) || (type_is_time(a) && type_is_time(b));
}

static bool include_type(Binder *binder, const char *name, const Expr *operand, Type *common)
{
    Type others = *common;
    if (expr_common_type(others, operand->type, common))
        return true;
    error_set(binder->error, ERROR_INVALID, "\"%s\" cannot mix %s with %.200s, which is %s", name, type_name(others),
              expr_text(binder->arena, operand), type_name(operand->type));
    if (others.kind == TYPE_TEXT && expr_is_constant(operand))
        return error_hint(binder->error, "put the value in single quotes");
    return error_hint(binder->error, "convert one of them with cast(... as TYPE)");
}

bool bind_common_type(Binder *binder, const char *name, const Expr **args, size_t count, Type *common)
{
    *common = NULL_TYPE;
    for (size_t i = 0; i < count; i++) {
        if (!expr_is_text_literal(args[i]) && !include_type(binder, name, args[i], common))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!expr_is_text_literal(args[i]))
            continue;
        args[i] = bind_literal(binder, args[i], *common);
        if (!args[i] || !include_type(binder, name, args[i], common))
            return false;
    }
    return true;
}

bool bind_alike(Binder *binder, const char *name, const Expr **args, size_t count)
{
    Type common;
    if (!bind_common_type(binder, name, args, count, &common))
        return false;
    for (size_t i = 0; i < count; i++) {
        args[i] = bind_cast(binder, args[i], common);
        if (!args[i])
            return false;
    }
    return true;
}
