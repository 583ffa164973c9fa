/* The signatures of aggregates, and those that are written in terms of others. */
#include "expr/function.h"

enum { TOP_N_MAX = 10000, INTERSECT_LABELS_MAX = 64 };

typedef struct {
    Binder *binder;
    Aggregate aggregate;
    const Expr **args;
    size_t count;
    const Expr *filter;
    bool is_distinct;
    const char *formula;
} Request;

static const Expr *make(const Request *request, Aggregate aggregate, size_t count, Type type)
{
    return expr_new(
        request->binder->arena,
        &(Expr){.kind = EXPR_AGGREGATE,
                .type = type,
                .aggregate = aggregate,
                .args = request->args,
                .arg_count = count,
                .filter = request->filter,
                .is_distinct = request->is_distinct && (aggregate == AGGREGATE_SUM || aggregate == AGGREGATE_JOINED)});
}

static const Expr *refuse(const Request *request, const char *message)
{
    error_set(request->binder->error, ERROR_INVALID, "%s", message);
    return NULL;
}

static const Expr *make_int(Request *request)
{
    return make(request, request->aggregate, request->count, INT_TYPE);
}

static const Expr *make_float(Request *request)
{
    return make(request, request->aggregate, request->count, FLOAT_TYPE);
}

static const Expr *make_alike(Request *request)
{
    return make(request, request->aggregate, 1, request->args[0]->type);
}

static const Expr *make_count(Request *request)
{
    bool counts_rows = request->count == 0 || (expr_is_constant(request->args[0]) && !expr_is_null(request->args[0]));
    return make(request, AGGREGATE_COUNT, counts_rows ? 0 : 1, INT_TYPE);
}

/* BI tools count rows with sum(1), which a stored count can answer. */
static const Expr *make_sum(Request *request)
{
    Binder *binder = request->binder;
    const Expr *operand = request->args[0];
    if (!binder->scope || !expr_is_constant(operand) || request->is_distinct)
        return make(request, AGGREGATE_SUM, 1, operand->type);
    const Expr *rows =
        CALL(binder, "nullif", make(request, AGGREGATE_COUNT, 0, INT_TYPE), expr_integer(binder->arena, INT_TYPE, 0));
    return OPERATE(binder, OP_MULTIPLY, rows, operand);
}

static const Expr *make_average(Request *request)
{
    const Expr *count =
        request->is_distinct ? make(request, AGGREGATE_COUNT_DISTINCT, 1, INT_TYPE) : make_count(request);
    return OPERATE(request->binder, OP_DIVIDE, make_sum(request), count);
}

static const Expr *make_deviation(Request *request)
{
    return CALL(request->binder, "sqrt", make_float(request));
}

/* The correlation times both deviations, over the rows that have both values. */
static const Expr *make_covariance(Request *request)
{
    Binder *binder = request->binder;
    const Expr *variances[2];
    for (size_t i = 0; i < 2; i++) {
        const Expr *has_other = OPERATE(binder, OP_NOT, OPERATE(binder, OP_IS_NULL, request->args[!i]));
        Request one = {binder, request->aggregate, &request->args[i], 1,
                       .filter = expr_and(binder->arena, request->filter, has_other)};
        variances[i] = has_other ? make_float(&one) : NULL;
    }
    const Expr *correlation = CALL(binder, "coalesce", make(request, AGGREGATE_CORR, 2, FLOAT_TYPE),
                                   expr_integer(binder->arena, INT_TYPE, 0));
    return OPERATE(binder, OP_MULTIPLY, correlation,
                   CALL(binder, "sqrt", OPERATE(binder, OP_MULTIPLY, variances[0], variances[1])));
}

/* Several columns count as one text, in which each follows its length. */
static const Expr *make_distinct(Request *request)
{
    Binder *binder = request->binder;
    if (request->count > 1) {
        const Expr *key = expr_string(binder->arena, slice_of(""));
        const Expr *colon = expr_string(binder->arena, slice_of(":"));
        for (size_t i = 0; i < request->count; i++) {
            const Expr *prefix = CALL(binder, "||", CALL(binder, "length", request->args[i]), colon);
            key = CALL(binder, "||", key, CALL(binder, "||", prefix, request->args[i]));
        }
        request->args[0] = key;
    }
    return request->args[0] ? make(request, request->aggregate, 1, INT_TYPE) : NULL;
}

static bool is_fraction(const Expr *operand)
{
    return expr_is_constant(operand) && !expr_is_null(operand) && operand->value.real >= 0 && operand->value.real <= 1;
}

static const Expr *make_percentile(Request *request)
{
    if (!is_fraction(request->args[1]))
        return refuse(request, "the second argument of approx_percentile must be a constant from 0 to 1");
    return make_float(request);
}

static const Expr *make_sorting(Request *request)
{
    const Expr **args = request->args;
    if (request->count == 1) {
        request->args = ARENA_ARRAY(request->binder->arena, const Expr *, ++request->count);
        request->args[0] = args[0];
        request->args[1] = expr_string(request->binder->arena, slice_of(","));
        args = request->args;
    }
    if (request->aggregate <= AGGREGATE_PICK && !is_fraction(args[1]))
        return refuse(request, "a percentile's fraction must be a constant from 0 to 1");
    if (!expr_is_constant(args[1]))
        return refuse(request, "the separator must be a constant");
    for (size_t i = 2; i < request->count; i += 2) {
        if (i + 1 == request->count || !expr_is_constant(args[i + 1]) || args[i + 1]->type.kind != TYPE_INT)
            return refuse(request, "the aggregate has too many arguments");
        if (request->is_distinct && !expr_equal(args[i], args[0]))
            return refuse(request, "with DISTINCT, an aggregate can be ordered only by its own text");
    }
    return make(request, request->aggregate, request->count, args[0]->type);
}

static const Expr *add_filter(void *context, const Expr *tree)
{
    const Request *request = context;
    if (tree->kind != EXPR_AGGREGATE)
        return NULL;
    Expr filtered = *tree;
    filtered.filter = expr_and(request->binder->arena, request->filter, tree->filter);
    return expr_new(request->binder->arena, &filtered);
}

static const Expr *make_formula(Request *request)
{
    const Expr *bound = bind_formula(request->binder, request->formula, request->args);
    return expr_rewrite(request->binder->arena, bound, add_filter, request);
}

static const Expr *make_top_n(Request *request)
{
    const Expr *size = request->args[2];
    if (!expr_is_constant(size) || size->value.integer < 1 || size->value.integer > TOP_N_MAX)
        return refuse(request, "the third argument of top_n must be a constant from 1 to 10000");
    return make(request, AGGREGATE_TOP_N, 3, TEXT_TYPE);
}

static bool is_listed(const Expr *const *values, size_t count, const Expr *value)
{
    for (size_t i = 0; i < count; i++) {
        if (expr_equal(values[i], value))
            return true;
    }
    return false;
}

/* As in Kylin, the text 'a|b' stands for a and for b too. Each text is noted in `taken`, since a row has one label. */
static const Expr *has_label(const Request *request, const Expr *value, GHashTable *taken)
{
    Binder *binder = request->binder;
    const Expr *column = request->args[1], *condition = OPERATE(binder, OP_EQUAL, column, value);
    if (column->type.kind != TYPE_TEXT || !expr_is_text_literal(value))
        return condition;
    const char *label = value->value.text.data;
    g_auto(GStrv) parts = g_strsplit(label, "|", -1);
    for (char **part = parts; *part; part++) {
        const char *other = g_hash_table_lookup(taken, *part);
        if (other && strcmp(other, label) != 0)
            return refuse(request, "two values of intersect_count share a text");
        g_hash_table_insert(taken, arena_strdup(binder->arena, *part), (void *)label);
        if (parts[1])
            condition = OPERATE(binder, OP_OR, condition,
                                OPERATE(binder, OP_EQUAL, column, expr_string(binder->arena, slice_of(*part))));
    }
    return condition;
}

/* intersect_count(x, column, value, ...): each row is labelled by the value that its column has. */
static const Expr *make_intersect(Request *request)
{
    Binder *binder = request->binder;
    const Expr **args = request->args;
    if (request->count - 2 > INTERSECT_LABELS_MAX)
        return refuse(request, "intersect_count takes at most 64 values");
    const Expr *branches[2 * INTERSECT_LABELS_MAX];
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    size_t labels = 0;
    for (size_t i = 2; i < request->count; i++) {
        if (!expr_is_constant(args[i]))
            return refuse(request, "the values of intersect_count must be constants");
        const Expr *condition = has_label(request, args[i], taken);
        if (!condition)
            return NULL;
        if (is_listed(branches, 2 * labels, condition))
            continue;
        branches[2 * labels] = condition;
        branches[2 * labels + 1] = expr_integer(binder->arena, INT_TYPE, labels);
        labels++;
    }
    args[1] = expr_function(binder->arena, "case", branches, 2 * labels, binder->error);
    args[2] = expr_integer(binder->arena, INT_TYPE, labels);
    return args[1] ? make(request, AGGREGATE_INTERSECT, 3, INT_TYPE) : NULL;
}

typedef struct {
    const char *name;
    Aggregate aggregate;
    const char *takes;
    const Expr *(*make)(Request *request);
    const char *formula;
} Signature;

#define FORMULA(name, takes, formula) \
    { \
        name, AGGREGATE_COUNT, takes, make_formula, formula \
    }
#define PAIRED " filter (where a is not null and b is not null)"
#define SLOPE "covar_pop(a, b) / var_pop(b)" PAIRED

/* Each Aggregate's own row is at its index. */
static const Signature signatures[] = {
    {"count", AGGREGATE_COUNT, "?a", .make = make_count},
    {"sum", AGGREGATE_SUM, "n", .make = make_sum},
    {"min", AGGREGATE_MIN, "a", .make = make_alike},
    {"max", AGGREGATE_MAX, "a", .make = make_alike},
    {"count_distinct", AGGREGATE_COUNT_DISTINCT, "a*", .make = make_distinct},
    {"approx_count_distinct", AGGREGATE_APPROX_DISTINCT, "a*", .make = make_distinct},
    {"approx_percentile", AGGREGATE_PERCENTILE, "ff", .make = make_percentile},
    {"top_n", AGGREGATE_TOP_N, "ani", .make = make_top_n},
    {"var_samp", AGGREGATE_VAR_SAMP, "f", .make = make_float},
    {"var_pop", AGGREGATE_VAR_POP, "f", .make = make_float},
    {"corr", AGGREGATE_CORR, "ff", .make = make_float},
    {"intersect_count", AGGREGATE_INTERSECT, "aaa*", .make = make_intersect},
    {"percentile_cont", AGGREGATE_QUANTILE, "ffa*", .make = make_sorting},
    {"percentile_disc", AGGREGATE_PICK, "afa*", .make = make_sorting},
    {"mode", AGGREGATE_MODE, "a?aaa", .make = make_sorting},
    {"string_agg", AGGREGATE_JOINED, "s?sa*", .make = make_sorting},
    {"any_value", AGGREGATE_MIN, "a", .make = make_alike},
    {"avg", AGGREGATE_SUM, "n", .make = make_average},
    {"bool_and", AGGREGATE_MIN, "b", .make = make_alike},
    {"bool_or", AGGREGATE_MAX, "b", .make = make_alike},
    {"count_big", AGGREGATE_COUNT, "?a", .make = make_count},
    {"covar_pop", AGGREGATE_VAR_POP, "ff", .make = make_covariance},
    {"covar_samp", AGGREGATE_VAR_SAMP, "ff", .make = make_covariance},
    {"every", AGGREGATE_MIN, "b", .make = make_alike},
    {"group_concat", AGGREGATE_JOINED, "s?sa*", .make = make_sorting},
    {"listagg", AGGREGATE_JOINED, "s?sa*", .make = make_sorting},
    {"percentile", AGGREGATE_PERCENTILE, "ff", .make = make_percentile},
    {"percentile_approx", AGGREGATE_PERCENTILE, "ff", .make = make_percentile},
    {"stddev", AGGREGATE_VAR_SAMP, "f", .make = make_deviation},
    {"stddev_pop", AGGREGATE_VAR_POP, "f", .make = make_deviation},
    {"stddev_samp", AGGREGATE_VAR_SAMP, "f", .make = make_deviation},
    {"variance", AGGREGATE_VAR_SAMP, "f", .make = make_float},
    FORMULA("count_if", "b", "count(*) filter (where a)"),
    FORMULA("median", "f", "percentile_cont(0.5) within group (order by a)"),
    FORMULA("min_by", "aa", "percentile_disc(a, 0, b, 0)" PAIRED),
    FORMULA("max_by", "aa", "percentile_disc(a, 0, b, 1)" PAIRED),
    FORMULA("regr_count", "ff", "count(*)" PAIRED),
    FORMULA("regr_slope", "ff", SLOPE),
    FORMULA("regr_intercept", "ff", "avg(a)" PAIRED " - " SLOPE " * avg(b)" PAIRED),
};

const char *aggregate_function_name(size_t index)
{
    return index < G_N_ELEMENTS(signatures) ? signatures[index].name : NULL;
}

static const Signature *find_signature(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++) {
        if (strcmp(signatures[i].name, name) == 0)
            return &signatures[i];
    }
    return NULL;
}

bool expr_names_aggregate(const Expr *parsed)
{
    return parsed->kind == EXPR_CALL && find_signature(parsed->name);
}

static const Expr *apply(const Signature *signature, Request request)
{
    for (size_t i = 0; i < request.count; i++) {
        if (request.args[i]->type.kind == TYPE_NULL)
            request.args[i] = expr_null(request.binder->arena, INT_TYPE);
    }
    if (!bind_operands(request.binder, signature->name, signature->takes, request.args, request.count) ||
        (request.filter && !bind_operands(request.binder, "filter", "b", &request.filter, 1)))
        return NULL;
    request.aggregate = signature->aggregate;
    request.formula = signature->formula;
    return signature->make(&request);
}

static bool takes_distinct(const Binder *binder, const Signature *signature)
{
    if (signature->aggregate == AGGREGATE_SUM || signature->aggregate == AGGREGATE_JOINED)
        return binder->scope->allows_sorting;
    return signature->make == make_alike || signature->make == make_distinct;
}

const Expr *bind_aggregate(Binder *binder, const Expr *parsed, const Expr **args, const Expr *filter)
{
    const Signature *signature = find_signature(parsed->name);
    if (parsed->is_distinct && signature->make == make_count)
        signature = &signatures[AGGREGATE_COUNT_DISTINCT];
    if (signature->make == make_sorting && !binder->scope->allows_sorting) {
        error_set(binder->error, ERROR_UNSUPPORTED, "no cuboid can hold an aggregate that sorts its rows");
        error_hint(binder->error, "use it in SQL; for a median or a percentile, use approx_percentile(x, 0.5)");
        return NULL;
    }
    if (!parsed->is_distinct || takes_distinct(binder, signature))
        return apply(signature, (Request){binder, 0, args, parsed->arg_count, filter, parsed->is_distinct, NULL});
    error_set(binder->error, ERROR_UNSUPPORTED, "%s(DISTINCT ...) is not supported here", parsed->name);
    return NULL;
}

const Expr *expr_aggregate(Arena *arena, Aggregate aggregate, const Expr *const *args, size_t count, const Expr *filter,
                           Error *error)
{
    static const Signature labelled = {"intersect_count", AGGREGATE_INTERSECT, "aii", .make = make_int};
    const Expr **copy = ARENA_ARRAY(arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        copy[i] = args[i];
    return apply(aggregate == AGGREGATE_INTERSECT ? &labelled : &signatures[aggregate],
                 (Request){&(Binder){arena, NULL, error}, 0, copy, count, .filter = filter});
}
