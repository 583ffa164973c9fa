/* Trees as SQL text that binds to the same tree. It is stored in manifests, so a new spelling makes cubes stale. */
#include "base/format.h"
#include "expr/function.h"
#include "expr/tokens.h"

static const char *const aggregate_names[] = {
    [AGGREGATE_COUNT] = "count",
    [AGGREGATE_SUM] = "sum",
    [AGGREGATE_MIN] = "min",
    [AGGREGATE_MAX] = "max",
    [AGGREGATE_COUNT_DISTINCT] = "count",
    [AGGREGATE_APPROX_DISTINCT] = "approx_count_distinct",
    [AGGREGATE_PERCENTILE] = "approx_percentile",
    [AGGREGATE_TOP_N] = "top_n",
    [AGGREGATE_VAR_SAMP] = "var_samp",
    [AGGREGATE_VAR_POP] = "var_pop",
    [AGGREGATE_CORR] = "corr",
    [AGGREGATE_INTERSECT] = "intersect_count",
    [AGGREGATE_QUANTILE] = "percentile_cont",
    [AGGREGATE_PICK] = "percentile_disc",
    [AGGREGATE_MODE] = "mode",
    [AGGREGATE_JOINED] = "string_agg",
};

static void print(GString *out, const Expr *expr);

static void print_quoted(GString *out, Slice text, char quote)
{
    g_string_append_c(out, quote);
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == quote)
            g_string_append_c(out, quote);
        g_string_append_c(out, text.data[i]);
    }
    g_string_append_c(out, quote);
}

static void print_name(GString *out, const char *name)
{
    const char *at = name;
    while (g_ascii_isalpha(*at) || *at == '_' || (at > name && (g_ascii_isdigit(*at) || *at == '.')))
        at++;
    if (at > name && !*at && !word_is(name, LIKELY_NAMES))
        g_string_append(out, name);
    else
        print_quoted(out, slice_of(name), '"');
}

static void print_constant(GString *out, Value value)
{
    char buffer[FORMAT_MAX];
    Slice text = value.is_null ? slice_of("null") : format_value(buffer, value);
    TypeKind kind = value.is_null ? TYPE_NULL : value.type.kind;
    if (kind == TYPE_DATE || kind == TYPE_TIMESTAMP)
        g_string_append_printf(out, "%s ", type_name(value.type));
    if (kind == TYPE_DATE || kind == TYPE_TIMESTAMP || kind == TYPE_TEXT)
        print_quoted(out, text, '\'');
    else
        g_string_append_len(out, text.data, (gssize)text.length);
    if (kind == TYPE_FLOAT && !memchr(text.data, 'e', text.length))
        g_string_append(out, "e0");
}

static void print_list(GString *out, const Expr *const *items, size_t count, const char *separator)
{
    for (size_t i = 0; i < count; i++) {
        g_string_append(out, i ? separator : "");
        print(out, items[i]);
    }
}

static void print_aggregate(GString *out, const Expr *expr)
{
    g_string_append_printf(out, "%s(%s%s", aggregate_names[expr->aggregate],
                           expr->aggregate == AGGREGATE_COUNT_DISTINCT || expr->is_distinct ? "distinct " : "",
                           expr->arg_count ? "" : "*");
    print_list(out, expr->args, expr->arg_count, ", ");
    if (expr->filter) {
        g_string_append(out, ") filter (where ");
        print(out, expr->filter);
    }
    g_string_append_c(out, ')');
}

static void print_function(GString *out, const Expr *expr, const char *name)
{
    g_string_append_printf(out, strchr(name, ' ') ? "\"%s\"(" : "%s(", name);
    if (expr->grain != GRAIN_NONE)
        g_string_append_printf(out, "'%s', ", grain_name(expr->grain));
    print_list(out, expr->args, expr->arg_count, ", ");
    if (expr->zone)
        g_string_append_printf(out, ", '%s'", zone_name(expr->zone));
    bool is_cast = expr->op == OP_CAST || strcmp(name, "try_cast") == 0;
    if (is_cast && expr->type.kind == TYPE_DECIMAL)
        g_string_append_printf(out, " as decimal(38, %d)", expr->type.scale);
    else if (is_cast)
        g_string_append_printf(out, " as %s", type_name(expr->type));
    g_string_append_c(out, ')');
}

static void print_case(GString *out, const Expr *expr)
{
    g_string_append(out, "case");
    for (size_t i = 0; i + 1 < expr->arg_count; i += 2) {
        g_string_append(out, " when ");
        print_list(out, expr->args + i, 2, " then ");
    }
    g_string_append(out, " else ");
    print(out, expr->args[expr->arg_count - 1]);
    g_string_append(out, " end");
}

static void print_operator(GString *out, const Expr *expr, const char *name)
{
    bool is_infix = expr->op != OP_IN && expr->arg_count > 1;
    char separator[16];
    g_snprintf(separator, sizeof separator, " %s ", name);
    g_string_append(out, expr->op == OP_NOT ? "(not " : "(");
    print_list(out, expr->args, is_infix ? expr->arg_count : 1, separator);
    if (expr->op == OP_IN) {
        g_string_append(out, " in (");
        print_list(out, expr->args + 1, expr->arg_count - 1, ", ");
        g_string_append_c(out, ')');
    }
    g_string_append(out, expr->op == OP_IS_NULL ? " is null)" : ")");
}

static void print_call(GString *out, const Expr *expr)
{
    const char *name = expr->op == OP_FUNCTION ? expr->name : function_of(expr->op)->name;
    if (!g_ascii_isalpha(*name) || (expr->op >= OP_AND && expr->op <= OP_IS_NULL))
        print_operator(out, expr, name);
    else if (strcmp(name, "case") == 0)
        print_case(out, expr);
    else
        print_function(out, expr, expr->op == OP_TRUNCATE ? "date_trunc" : name);
}

static void print(GString *out, const Expr *expr)
{
    switch (expr->kind) {
    case EXPR_CONSTANT:
        print_constant(out, expr->value);
        break;
    case EXPR_NAME:
    case EXPR_COLUMN:
        if (expr->qualifier)
            g_string_append_printf(out, "%s.", expr->qualifier);
        if (expr->name)
            print_name(out, expr->name);
        else
            g_string_append_printf(out, "#%u", expr->column);
        break;
    case EXPR_CALL:
        print_call(out, expr);
        break;
    case EXPR_AGGREGATE:
        print_aggregate(out, expr);
        break;
    }
}

const char *expr_text(Arena *arena, const Expr *expr)
{
    g_autoptr(GString) out = g_string_new(NULL);
    print(out, expr);
    return arena_strdup(arena, out->str);
}
