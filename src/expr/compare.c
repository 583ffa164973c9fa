/* Comparisons, IN, and hashing into buckets. */
#include "base/cpu.h"
#include "base/number.h"
#include "expr/function.h"

#include <float.h>
#include <xxhash.h>

/* Up to this many constants, comparing with each beats hashing. */
enum { SHORT_LIST = 8 };

/* What a comparison gives when its left side is less, equal or greater. */
static const struct Outcome {
    int64_t less, equal, greater;
    Operator flipped;
} outcomes[] = {
    [OP_EQUAL] = {0, 1, 0, OP_EQUAL},  [OP_NOT_EQUAL] = {1, 0, 1, OP_NOT_EQUAL},
    [OP_LESS] = {1, 0, 0, OP_GREATER}, [OP_LESS_EQUAL] = {1, 1, 0, OP_GREATER_EQUAL},
    [OP_GREATER] = {0, 0, 1, OP_LESS}, [OP_GREATER_EQUAL] = {0, 1, 1, OP_LESS_EQUAL},
};

/* Rounds a constant down to a coarser type: a decimal to fewer digits, or a timestamp to a date. */
static bool round_down(const Expr *constant, Type type, Int128 *rounded, bool *is_exact)
{
    Int128 unit = DAY_US;
    if (!expr_is_constant(constant) || expr_is_null(constant))
        return false;
    if (type_is_exact(type) && type_is_exact(constant->type) && constant->type.scale >= type.scale)
        unit = decimal_power(constant->type.scale - type.scale);
    else if (type.kind != TYPE_DATE || constant->type.kind != TYPE_TIMESTAMP)
        return false;
    Int128 remainder = constant->value.integer % unit;
    *rounded = constant->value.integer / unit - (remainder < 0);
    *is_exact = remainder == 0;
    return true;
}

/* No other number of as few digits is the same float. */
static bool is_short_number(const Expr *expr)
{
    Int128 limit = decimal_power(DBL_DIG);
    return expr_is_constant(expr) && type_is_exact(expr->type) && expr->value.integer > -limit &&
           expr->value.integer < limit;
}

/* Reads text beside a time or a number as one, and 0 or 1 beside a bool as a bool. */
static const Expr *adapt(Binder *binder, const Expr *operand, const Expr *other)
{
    bool is_text_column = operand->type.kind == TYPE_TEXT && !expr_is_constant(operand);
    if (is_text_column && type_is_time(other->type))
        return bind_cast(binder, operand, TIMESTAMP_TYPE);
    if (is_text_column && (is_short_number(other) || other->type.kind == TYPE_FLOAT))
        return bind_cast(binder, operand, FLOAT_TYPE);
    if (is_text_column && type_is_exact(other->type) && !expr_is_constant(other))
        return bind_cast(binder, operand, (Type){TYPE_DECIMAL, MAX(other->type.scale, DECIMAL_DIGITS_MAX / 2 - 1)});
    if (other->type.kind == TYPE_BOOL && operand->type.kind == TYPE_INT && expr_is_constant(operand) &&
        (operand->value.integer == 0 || operand->value.integer == 1))
        return bind_cast(binder, operand, BOOL_TYPE);
    return operand;
}

static const Expr *bind_comparison(Binder *binder, Expr *call, const Expr **args)
{
    if (expr_is_constant(args[0]) && !expr_is_constant(args[1]))
        return OPERATE(binder, outcomes[call->op].flipped, args[1], args[0]);
    if (type_equal(args[0]->type, args[1]->type))
        return call;
    args[0] = adapt(binder, args[0], args[1]);
    args[1] = adapt(binder, args[1], args[0]);
    Type common;
    if (!bind_common_type(binder, call->name, args, 2, &common))
        return NULL;

    Int128 rounded = 0;
    bool is_exact = false;
    if (round_down(args[1], args[0]->type, &rounded, &is_exact) && (is_exact || call->op >= OP_LESS)) {
        rounded += !is_exact && (call->op == OP_LESS || call->op == OP_GREATER_EQUAL);
        args[1] = expr_integer(binder->arena, args[0]->type, rounded);
        return call;
    }
    return bind_alike(binder, call->name, args, 2) ? call : NULL;
}

VECTORIZED static void compare_integers(const Operand *args, struct Outcome outcome, size_t count,
                                        int64_t *restrict results)
{
    const int64_t on_less = outcome.less ^ outcome.equal;
    const int64_t on_greater = outcome.greater ^ outcome.equal;
    FOR_EACH_PAIR(int64_t, &args[0], &args[1], count,
                  results[row] = outcome.equal ^ (a < b ? on_less : 0) ^ (a > b ? on_greater : 0));
}

VECTORIZED static void compare_reals(const Operand *args, struct Outcome outcome, size_t count,
                                     int64_t *restrict results)
{
    const int64_t on_less = outcome.less ^ outcome.equal;
    const int64_t on_greater = outcome.greater ^ outcome.equal;
    FOR_EACH_PAIR(double, &args[0], &args[1], count,
                  results[row] = outcome.equal ^ (a < b ? on_less : 0) ^ (a > b ? on_greater : 0));
}

static int64_t outcome_of(struct Outcome outcome, int order)
{
    if (order == 0)
        return outcome.equal;
    return order < 0 ? outcome.less : outcome.greater;
}

static void compare_texts(const Operand *args, struct Outcome outcome, size_t count, int64_t *results)
{
    if (outcome.less == outcome.greater)
        FOR_EACH_PAIR(Slice, &args[0], &args[1], count, results[row] = slice_equal(a, b) == outcome.equal);
    else
        FOR_EACH_PAIR(Slice, &args[0], &args[1], count, results[row] = outcome_of(outcome, slice_compare(a, b)));
}

static void compare_wides(const Operand *args, struct Outcome outcome, size_t count, int64_t *results)
{
    for (size_t row = 0; row < count; row++) {
        Int128 a = operand_integer(&args[0], row);
        Int128 b = operand_integer(&args[1], row);
        results[row] = outcome_of(outcome, (a > b) - (a < b));
    }
}

static bool compare_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    result->integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
    TypeKind kind = call->args[0]->type.kind;
    if (kind == TYPE_TEXT)
        compare_texts(args, outcomes[call->op], batch->count, result->integers);
    else if (kind == TYPE_FLOAT)
        compare_reals(args, outcomes[call->op], batch->count, result->integers);
    else if (args[0].values.wide || args[1].values.wide)
        compare_wides(args, outcomes[call->op], batch->count, result->integers);
    else
        compare_integers(args, outcomes[call->op], batch->count, result->integers);
    return true;
}

/* Equal values have equal keys. Among 64-bit integers the reverse holds too. */
static uint64_t key_of(const Value *value)
{
    if (value->type.kind == TYPE_TEXT)
        return XXH3_64bits(value->text.data, value->text.length);
    return value->type.kind == TYPE_FLOAT ? (uint64_t)float_to_code(value->real) : (uint64_t)value->integer;
}

static uint64_t mix(uint64_t key)
{
    key = (key ^ key >> 32) * 0x9E3779B97F4A7C15U;
    return (key ^ key >> 29) * 0xBF58476D1CE4E5B9U;
}

/* The constants of an IN, by open addressing. */
typedef struct {
    struct Slot {
        uint64_t key;
        const Value *value; /* NULL if free */
    } * slots;
    size_t mask;
    bool keys_decide; /* the constants are 64-bit integers */
} ValueSet;

static struct Slot *set_probe(const ValueSet *set, uint64_t key, const Value *value)
{
    for (size_t index = mix(key) >> 32;; index++) {
        struct Slot *slot = &set->slots[index & set->mask];
        if (!slot->value || (slot->key == key && (!value || value_compare(*slot->value, *value) == 0)))
            return slot;
    }
}

/* Also drops repeated constants from the call. */
static void prepare_set(Arena *arena, Expr *call, const Expr **args)
{
    ValueSet *set = ARENA_NEW(arena, ValueSet, 1);
    set->mask = ((size_t)4 << g_bit_storage(call->arg_count - 1)) - 1;
    set->slots = ARENA_NEW(arena, struct Slot, set->mask + 1);
    set->keys_decide = args[0]->type.kind != TYPE_TEXT && args[0]->type.kind != TYPE_FLOAT;
    size_t count = 1;
    for (size_t i = 1; i < call->arg_count; i++) {
        const Value *value = &args[i]->value;
        struct Slot *slot = set_probe(set, key_of(value), value);
        if (slot->value)
            continue;
        *slot = (struct Slot){key_of(value), value};
        set->keys_decide = set->keys_decide && value->integer == (int64_t)value->integer;
        args[count++] = args[i];
    }
    call->arg_count = count;
    call->prepared = set;
}

/* The terms that a set cannot hold are compared one by one. */
static const Expr *split_in(Binder *binder, const Expr **args, size_t count)
{
    const Expr **terms = ARENA_ARRAY(binder->arena, const Expr *, count);
    size_t term_count = 0;
    size_t listed = 1;
    for (size_t i = 1; i < count; i++) {
        if (expr_is_constant(args[i]) && !expr_is_null(args[i]))
            args[listed++] = args[i];
        else
            terms[term_count++] = OPERATE(binder, OP_EQUAL, args[0], args[i]);
    }
    if (listed > 1)
        terms[term_count++] =
            bind_call(binder, &(Expr){.function = function_of(OP_IN), .args = args, .arg_count = listed});
    return expr_call(binder->arena, OP_OR, terms, term_count, binder->error);
}

static const Expr *bind_in(Binder *binder, Expr *call, const Expr **args)
{
    for (size_t i = 1; i < call->arg_count; i++) {
        if (!expr_is_constant(args[i]) || expr_is_null(args[i]))
            return split_in(binder, args, call->arg_count);
    }
    args[0] = adapt(binder, args[0], args[1]);
    for (size_t i = 1; i < call->arg_count; i++) {
        Int128 rounded = 0;
        bool is_exact = false;
        args[i] = bind_literal(binder, adapt(binder, args[i], args[0]), args[0]->type);
        if (!args[i])
            return NULL;
        if (round_down(args[i], args[0]->type, &rounded, &is_exact) && is_exact)
            args[i] = expr_integer(binder->arena, args[0]->type, rounded);
    }
    if (!bind_alike(binder, call->name, args, call->arg_count))
        return NULL;
    prepare_set(binder->arena, call, args);
    return call;
}

VECTORIZED static void mark_equal(const int64_t *values, int64_t wanted, size_t count, int64_t *restrict results)
{
    for (size_t row = 0; row < count; row++)
        results[row] |= values[row] == wanted;
}

static bool in_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    const ValueSet *set = call->prepared;
    const Vector *values = &args[0].values;
    int64_t *results = result->integers = ARENA_NEW(batch->scratch, int64_t, batch->count);
    if (!set->keys_decide || values->wide) {
        for (size_t row = 0; row < batch->count; row++) {
            Value value = vector_get(values, row);
            results[row] = set_probe(set, key_of(&value), &value)->value != NULL;
        }
    } else if (call->arg_count - 1 <= SHORT_LIST) {
        for (size_t i = 1; i < call->arg_count; i++)
            mark_equal(values->integers, (int64_t)call->args[i]->value.integer, batch->count, results);
    } else {
        for (size_t row = 0; row < batch->count; row++)
            results[row] = set_probe(set, (uint64_t)values->integers[row], NULL)->value != NULL;
    }
    return true;
}

/* As in PostgreSQL, NULLs are passed over. */
static const Expr *bind_extreme(Binder *binder, Expr *call, const Expr **args)
{
    if (!bind_alike(binder, call->name, args, call->arg_count))
        return NULL;
    call->type = args[0]->type;
    return call;
}

static bool evaluate_extreme(const Expr *call, const Batch *batch, int sign, Vector *result)
{
    *result = vector_new(batch->scratch, call->type, type_is_exact(call->type), batch->count);
    result->nulls = arena_alloc(batch->scratch, batch->count);
    for (size_t i = 0; i < call->arg_count; i++) {
        Vector operand;
        if (!batch_evaluate(batch, call->args[i], &operand))
            return false;
        for (size_t row = 0; row < batch->count; row++) {
            Value value = vector_get(&operand, row);
            if (i == 0 || result->nulls[row] ||
                (!value.is_null && sign * value_compare(value, vector_get(result, row)) > 0))
                vector_set(result, row, value);
        }
    }
    arithmetic_narrow(batch, result);
    return true;
}

static bool evaluate_greatest(const Expr *call, const Batch *batch, Vector *result)
{
    return evaluate_extreme(call, batch, 1, result);
}

static bool evaluate_least(const Expr *call, const Batch *batch, Vector *result)
{
    return evaluate_extreme(call, batch, -1, result);
}

static const Expr *bind_bucket(Binder *binder, Expr *call, const Expr **args)
{
    if (expr_is_constant(args[1]) && args[1]->value.integer > 0 && args[1]->value.integer <= INT32_MAX)
        return call;
    error_set(binder->error, ERROR_INVALID, "the number of buckets must be a constant above 0");
    return NULL;
}

static bool evaluate_bucket(const Expr *call, const Batch *batch, Vector *result)
{
    Vector operand;
    if (!batch_evaluate(batch, call->args[0], &operand))
        return false;
    uint64_t buckets = (uint64_t)call->args[1]->value.integer;
    *result = vector_new(batch->scratch, INT_TYPE, false, batch->count);
    for (size_t row = 0; row < batch->count; row++) {
        Value value = vector_get(&operand, row);
        result->integers[row] = value.is_null ? 0 : (int64_t)((mix(key_of(&value)) >> 32) * buckets >> 32);
    }
    return true;
}

const Function compare_functions[] = {
    {"=", "aa", 'b', bind_comparison, .kernel = compare_kernel, .op = OP_EQUAL},
    {"<>", "aa", 'b', bind_comparison, .kernel = compare_kernel, .op = OP_NOT_EQUAL},
    {"<", "aa", 'b', bind_comparison, .kernel = compare_kernel, .op = OP_LESS},
    {"<=", "aa", 'b', bind_comparison, .kernel = compare_kernel, .op = OP_LESS_EQUAL},
    {">", "aa", 'b', bind_comparison, .kernel = compare_kernel, .op = OP_GREATER},
    {">=", "aa", 'b', bind_comparison, .kernel = compare_kernel, .op = OP_GREATER_EQUAL},
    {"in", "aa*", 'b', bind_in, .kernel = in_kernel, .op = OP_IN},
    {"greatest", "a*", 0, bind_extreme, .lazy = evaluate_greatest},
    {"least", "a*", 0, bind_extreme, .lazy = evaluate_least},
    {"hash bucket", "ai", 'i', bind_bucket, .lazy = evaluate_bucket, .op = OP_BUCKET},
    {"text code", "s", 'i', .op = OP_CODE},
    {0},
};
