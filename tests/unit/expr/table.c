#include "table.h"

#include "base/format.h"

enum { ROWS = 4 };

static const struct {
    const char *name;
    Type type;
    const char *cells[ROWS];
} columns[] = {
    {"i", {TYPE_INT, 0}, {"1", "-7", "0", NULL}},
    {"big", {TYPE_INT, 0}, {"9000000000000000000", "-9000000000000000000", "3", NULL}},
    {"price", {TYPE_DECIMAL, 2}, {"0.10", "-2.55", NULL, "13.50"}},
    {"f", {TYPE_FLOAT, 0}, {"1.5", "-0.25", "0", NULL}},
    {"s", {TYPE_TEXT, 0}, {"Ärger", "12", "", NULL}},
    {"b", {TYPE_BOOL, 0}, {"true", "false", NULL, "true"}},
    {"d", {TYPE_DATE, 0}, {"2024-01-31", "1969-12-31", "2021-01-03", NULL}},
    {"t", {TYPE_TIMESTAMP, 0}, {"2024-03-10 12:30:45", "1969-12-31 23:59:59", "2024-01-01 00:00:00", NULL}},
    {"Order Date", {TYPE_INT, 0}, {"1", "2", "3", "4"}},
    {"group", {TYPE_INT, 0}, {"1", "2", "3", "4"}},
    {"user", {TYPE_INT, 0}, {"1", "2", "3", "4"}},
};

static const Expr *resolve(void *context G_GNUC_UNUSED, const Expr *name, bool in_aggregate G_GNUC_UNUSED, Error *error)
{
    for (uint32_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        if (g_ascii_strcasecmp(columns[i].name, name->name) == 0)
            return expr_column(test_arena, i, columns[i].name, columns[i].type);
    }
    error_set(error, ERROR_UNKNOWN_NAME, "there is no column \"%s\"", name->name);
    return NULL;
}

const Expr *table_bind(const char *text)
{
    const Expr *parsed = expr_parse(test_arena, text, &test_error);
    Scope scope = {.resolve = resolve, .allows_aggregates = true, .zone = zone_utc(), .text = text};
    return parsed ? expr_bind(test_arena, parsed, &scope, &test_error) : NULL;
}

static Vector column_values(size_t column)
{
    Vector vector = vector_repeat(test_arena, (Value){.type = columns[column].type, .is_null = true}, ROWS);
    for (size_t row = 0; row < ROWS; row++) {
        if (!columns[column].cells[row])
            continue;
        Value text = {.type = {TYPE_TEXT, 0}, .text = slice_of(columns[column].cells[row])};
        const Expr *cell = expr_cast(test_arena, expr_constant(test_arena, text), vector.type, &test_error);
        vector_set(&vector, row, cell->value);
    }
    return vector;
}

const char *table_evaluate(const char *text)
{
    Vector inputs[G_N_ELEMENTS(columns)];
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        inputs[i] = column_values(i);
    const Expr *expr = table_bind(text);
    size_t rows = expr && expr->kind == EXPR_CONSTANT ? 1 : ROWS;
    Vector result;
    if (!expr || !expr_evaluate(expr, inputs, rows, test_arena, &result, &test_error))
        return NULL;
    ck_assert(type_equal(result.type, expr->type));
    const char *printed = expr_text(test_arena, expr);
    ck_assert_msg(rows == 1 || expr_equal(table_bind(printed), expr), "%s does not read back", printed);
    const char *cells = "";
    for (size_t row = 0; row < rows; row++) {
        char buffer[FORMAT_MAX];
        Value value = vector_get(&result, row);
        Slice cell = value.is_null ? slice_of("~") : format_value(buffer, value);
        if (value.is_null && vector_item_bytes(&result) == 8)
            ck_assert_msg(result.integers[row] == 0, "%s leaves a value in a NULL row", text);
        cells = arena_printf(test_arena, "%s%s%s", cells, row ? "|" : "", arena_string(test_arena, cell));
    }
    return cells;
}
