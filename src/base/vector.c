#include "base/vector.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

const char *type_name(Type type)
{
    static const char *const names[] = {
        [TYPE_NULL] = "null",           [TYPE_BOOL] = "bool", [TYPE_INT] = "int",
        [TYPE_FLOAT] = "float",         [TYPE_TEXT] = "text", [TYPE_DATE] = "date",
        [TYPE_TIMESTAMP] = "timestamp",
    };
    if (type.kind != TYPE_DECIMAL)
        return names[type.kind];
    char name[32];
    g_snprintf(name, sizeof name, "decimal(%d)", type.scale);
    return g_intern_string(name);
}

Vector vector_new(Arena *arena, Type type, bool wide, size_t count)
{
    Vector vector = {.type = type, .wide = wide};
    vector.data = arena_alloc(arena, count * vector_item_bytes(&vector));
    return vector;
}

Vector vector_repeat(Arena *arena, Value value, size_t count)
{
    bool wide = !value.is_null && type_is_exact(value.type) && value.integer != (int64_t)value.integer;
    Vector vector = vector_new(arena, value.type, wide, count);
    if (value.is_null)
        vector.nulls = arena_alloc(arena, count);
    for (size_t row = 0; row < count; row++)
        vector_set(&vector, row, value);
    return vector;
}

Vector vector_gather(Arena *arena, const Vector *vector, const uint32_t *rows, size_t count)
{
    Vector result = vector_new(arena, vector->type, vector->wide, count);
    char *to = result.data;
    const char *from = vector->data;
    if (vector_item_bytes(vector) == 8) {
        for (size_t i = 0; i < count; i++)
            memcpy(to + 8 * i, from + 8 * (size_t)rows[i], 8);
    } else {
        for (size_t i = 0; i < count; i++)
            memcpy(to + 16 * i, from + 16 * (size_t)rows[i], 16);
    }
    if (vector->nulls) {
        result.nulls = arena_alloc(arena, count);
        for (size_t i = 0; i < count; i++)
            result.nulls[i] = vector->nulls[rows[i]];
    }
    return result;
}

Vector vector_from(const Vector *vector, size_t first)
{
    Vector rest = *vector;
    rest.data = (char *)vector->data + first * vector_item_bytes(vector);
    rest.nulls = vector->nulls ? vector->nulls + first : NULL;
    return rest;
}

Vector vector_widen(Arena *arena, const Vector *vector, size_t count)
{
    if (vector->wide)
        return *vector;
    Vector wide = vector_new(arena, vector->type, true, count);
    wide.nulls = vector->nulls;
    for (size_t row = 0; row < count; row++)
        wide.wides[row] = vector->integers[row];
    return wide;
}

int value_compare(Value a, Value b)
{
    if (a.is_null || b.is_null)
        return ORDER(a.is_null, b.is_null);
    if (a.type.kind == TYPE_TEXT)
        return slice_compare(a.text, b.text);
    return a.type.kind == TYPE_FLOAT ? ORDER(a.real, b.real) : ORDER(a.integer, b.integer);
}
