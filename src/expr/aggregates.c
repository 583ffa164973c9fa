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
} Request;

static const Expr *make(const Request *request, Aggregate aggregate, size_t count, Type type)
{
    return expr_new(request->binder->arena, &(Expr){.kind = EXPR_AGGREGATE,
                                                    .type = type,
                                                    .aggregate = aggregate,
                                                    .args = request->args,
                                                    .arg_count = count,
                                                    .filter = request->filter,
                                                    .is_distinct = request->is_distinct && aggregate == AGGREGATE_SUM});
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
        Request one = {
            binder, request->aggregate, &request->args[i], 1, expr_and(binder->arena, request->filter, has_other),
            false};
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

static const Expr *make_percentile(Request *request)
{
    const Expr *fraction = request->args[1];
    if (!expr_is_constant(fraction) || expr_is_null(fraction) || fraction->value.real < 0 || fraction->value.real > 1)
        return refuse(request, "the second argument of approx_percentile must be a constant from 0 to 1");
    return make_float(request);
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

/* intersect_count(x, column, value, ...): each row is labelled by the value that its column has. */
static const Expr *make_intersect(Request *request)
{
    Binder *binder = request->binder;
    const Expr **args = request->args;
    if (request->count - 2 > INTERSECT_LABELS_MAX)
        return refuse(request, "intersect_count takes at most 64 values");
    const Expr *branches[2 * INTERSECT_LABELS_MAX];
    size_t labels = 0;
    for (size_t i = 2; i < request->count; i++) {
        if (!expr_is_constant(args[i]))
            return refuse(request, "the values of intersect_count must be constants");
        const Expr *condition = OPERATE(binder, OP_EQUAL, args[1], args[i]);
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
} Signature;

/* Each Aggregate's own row is at its index. */
static const Signature signatures[] = {
    {"count", AGGREGATE_COUNT, "?a", make_count},
    {"sum", AGGREGATE_SUM, "n", make_sum},
    {"min", AGGREGATE_MIN, "a", make_alike},
    {"max", AGGREGATE_MAX, "a", make_alike},
    {"count_distinct", AGGREGATE_COUNT_DISTINCT, "a*", make_distinct},
    {"approx_count_distinct", AGGREGATE_APPROX_DISTINCT, "a*", make_distinct},
    {"approx_percentile", AGGREGATE_PERCENTILE, "ff", make_percentile},
    {"top_n", AGGREGATE_TOP_N, "ani", make_top_n},
    {"var_samp", AGGREGATE_VAR_SAMP, "f", make_float},
    {"var_pop", AGGREGATE_VAR_POP, "f", make_float},
    {"corr", AGGREGATE_CORR, "ff", make_float},
    {"intersect_count", AGGREGATE_INTERSECT, "aaa*", make_intersect},
    {"avg", AGGREGATE_SUM, "n", make_average},
    {"bool_and", AGGREGATE_MIN, "b", make_alike},
    {"bool_or", AGGREGATE_MAX, "b", make_alike},
    {"covar_pop", AGGREGATE_VAR_POP, "ff", make_covariance},
    {"covar_samp", AGGREGATE_VAR_SAMP, "ff", make_covariance},
    {"percentile", AGGREGATE_PERCENTILE, "ff", make_percentile},
    {"percentile_approx", AGGREGATE_PERCENTILE, "ff", make_percentile},
    {"stddev", AGGREGATE_VAR_SAMP, "f", make_deviation},
    {"stddev_pop", AGGREGATE_VAR_POP, "f", make_deviation},
    {"stddev_samp", AGGREGATE_VAR_SAMP, "f", make_deviation},
    {"variance", AGGREGATE_VAR_SAMP, "f", make_float},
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
    return signature->make(&request);
}

static bool takes_distinct(const Binder *binder, const Signature *signature)
{
    if (signature->aggregate == AGGREGATE_SUM)
        return binder->scope->allows_distinct_sums;
    return signature->make == make_alike || signature->make == make_distinct;
}

const Expr *bind_aggregate(Binder *binder, const Expr *parsed, const Expr **args, const Expr *filter)
{
    const Signature *signature = find_signature(parsed->name);
    if (parsed->is_distinct && signature->aggregate == AGGREGATE_COUNT)
        signature = &signatures[AGGREGATE_COUNT_DISTINCT];
    if (!parsed->is_distinct || takes_distinct(binder, signature))
        return apply(signature, (Request){binder, 0, args, parsed->arg_count, filter, parsed->is_distinct});
    error_set(binder->error, ERROR_UNSUPPORTED, "%s(DISTINCT ...) is not supported here", parsed->name);
    return NULL;
}

const Expr *expr_aggregate(Arena *arena, Aggregate aggregate, const Expr *const *args, size_t count, const Expr *filter,
                           Error *error)
{
    static const Signature labelled = {"intersect_count", AGGREGATE_INTERSECT, "aii", make_int};
    const Expr **copy = ARENA_ARRAY(arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        copy[i] = args[i];
    return apply(aggregate == AGGREGATE_INTERSECT ? &labelled : &signatures[aggregate],
                 (Request){&(Binder){arena, NULL, error}, 0, copy, count, filter, false});
}
