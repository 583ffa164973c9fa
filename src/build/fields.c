#include "build/fields.h"

#include "base/format.h"

const Expr *field_expr(Arena *arena, const Field *fields, uint32_t field)
{
    return expr_column(arena, field, fields[field].name, fields[field].type);
}

const Expr *field_null_test(Arena *arena, const Field *fields, uint32_t field, bool is_null, Error *error)
{
    const Expr *column = field_expr(arena, fields, field);
    const Expr *test = expr_call(arena, OP_IS_NULL, &column, 1, error);
    return test && !is_null ? expr_call(arena, OP_NOT, &test, 1, error) : test;
}

bool code_to_value(Type type, const Dictionary *dictionary, int64_t code, Value *value, Error *error)
{
    *value = (Value){.type = type, .integer = code};
    if (type.kind == TYPE_FLOAT)
        value->real = float_from_code(code);
    return type.kind != TYPE_TEXT || dictionary_decode(dictionary, &code, NULL, 1, &value->text, error);
}

const char *value_shown(Arena *arena, Value value)
{
    char room[FORMAT_MAX];
    Slice text = format_value(room, value);
    return value.is_null ? "NULL" : arena_printf(arena, "\"%.*s\"", SLICE_SHOWN(text));
}
