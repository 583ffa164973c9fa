/* + - * / and %. Exact numbers are first tried in 64 bits for a whole batch, and again in 128 if any may overflow. */
#include "base/cpu.h"
#include "base/number.h"
#include "expr/function.h"

#include <float.h>
#include <math.h>

bool arithmetic_overflow(const Batch *batch)
{
    error_set(batch->error, ERROR_LIMIT, "a number needs more than %d digits", DECIMAL_DIGITS_MAX);
    return error_hint(batch->error, "use cast(... as float) where an approximate result will do");
}

bool arithmetic_check_real(const Expr *call, const Batch *batch, double real)
{
    return isfinite(real) || error_set(batch->error, ERROR_INVALID, "%.200s is undefined or out of range for some row",
                                       expr_text(batch->scratch, call));
}

void arithmetic_narrow(const Batch *batch, Vector *vector)
{
    if (!vector->wide)
        return;
    int64_t *integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
    for (size_t row = 0; row < batch->count; row++) {
        integers[row] = (int64_t)vector->wides[row];
        if (integers[row] != vector->wides[row])
            return;
    }
    vector->wide = false;
    vector->integers = integers;
}

/* False if a row may have overflowed. */
VECTORIZED static bool combine_narrow(Operator op, const Operand *args, size_t count, uint64_t *restrict results)
{
    uint64_t left_bits = 0;
    uint64_t right_bits = 0;
    if (op == OP_ADD)
        FOR_EACH_PAIR(uint64_t, &args[0], &args[1], count, results[row] = a + b,
                      left_bits |= (a ^ (a + b)) & (b ^ (a + b)));
    else if (op == OP_SUBTRACT)
        FOR_EACH_PAIR(uint64_t, &args[0], &args[1], count, results[row] = a - b, left_bits |= (a ^ b) & (a ^ (a - b)));
    else /* x ^ x << 1 has its top bit where the sign bits of x end. */
        FOR_EACH_PAIR(uint64_t, &args[0], &args[1], count, results[row] = a * b, left_bits |= a ^ a << 1,
                      right_bits |= b ^ b << 1);
    if (op != OP_MULTIPLY)
        return left_bits >> 63 == 0;
    return __builtin_clzll(left_bits | 1) + __builtin_clzll(right_bits | 1) >= 64;
}

static bool combine_wide(Operator op, Int128 a, Int128 b, Int128 *result)
{
    if (op == OP_MULTIPLY && a == (int64_t)a && b == (int64_t)b) {
        *result = (Int128)(int64_t)a * (int64_t)b;
        return true;
    }
    if (op == OP_MULTIPLY)
        return !__builtin_mul_overflow(a, b, result) && decimal_fits(*result);
    return !__builtin_add_overflow(a, op == OP_ADD ? b : -b, result) && decimal_fits(*result);
}

static bool combine_exact(Operator op, const Batch *batch, const Operand *args, Vector *result)
{
    if (!args[0].values.wide && !args[1].values.wide) {
        result->integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
        if (combine_narrow(op, args, batch->count, result->data))
            return true;
    }
    result->wide = true;
    result->wides = ARENA_ARRAY(batch->scratch, Int128, batch->count);
    for (size_t row = 0; row < batch->count; row++) {
        if (combine_wide(op, operand_integer(&args[0], row), operand_integer(&args[1], row), &result->wides[row]))
            continue;
        if (batch_needs(batch, result, row))
            return arithmetic_overflow(batch);
        result->wides[row] = 0;
    }
    arithmetic_narrow(batch, result);
    return true;
}

bool arithmetic_multiply(const Expr *call G_GNUC_UNUSED, const Batch *batch, const Operand *args, Vector *result)
{
    return combine_exact(OP_MULTIPLY, batch, args, result);
}

/* False if a result is not finite. Adding zero turns -0 into 0. */
VECTORIZED static bool combine_reals(Operator op, const Operand *args, size_t count, double *restrict results)
{
    if (op == OP_ADD)
        FOR_EACH_PAIR(double, &args[0], &args[1], count, results[row] = a + b);
    else if (op == OP_SUBTRACT)
        FOR_EACH_PAIR(double, &args[0], &args[1], count, results[row] = a - b);
    else if (op == OP_MULTIPLY)
        FOR_EACH_PAIR(double, &args[0], &args[1], count, results[row] = a * b);
    else
        FOR_EACH_PAIR(double, &args[0], &args[1], count, results[row] = a / (b == 0 ? 1 : b));
    int64_t finite = 0;
    for (size_t row = 0; row < count; row++) {
        results[row] += 0.0;
        finite += __builtin_fabs(results[row]) <= DBL_MAX;
    }
    return (size_t)finite == count;
}

static bool combine_floats(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    result->reals = ARENA_ARRAY(batch->scratch, double, batch->count);
    if (combine_reals(call->op, args, batch->count, result->reals))
        return true;
    for (size_t row = 0; row < batch->count; row++) {
        if (!batch_needs(batch, result, row))
            result->reals[row] = 0;
        else if (!arithmetic_check_real(call, batch, result->reals[row]))
            return false;
    }
    return true;
}

static bool combine_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    if (call->type.kind == TYPE_FLOAT)
        return combine_floats(call, batch, args, result);
    return combine_exact(call->op, batch, args, result);
}

/* The units of an exact operand as floats, with `shift` more digits. */
static Operand units_as_reals(const Batch *batch, const Operand *operand, int shift)
{
    size_t count = operand->is_constant ? 1 : batch->count;
    double factor = (double)decimal_power(MAX(shift, 0));
    Operand reals = {vector_new(batch->scratch, FLOAT_TYPE, false, count), operand->is_constant};
    for (size_t row = 0; row < count; row++) {
        double units =
            operand->values.wide ? (double)operand->values.wides[row] : (double)operand->values.integers[row];
        reals.values.reals[row] = units * factor;
    }
    return reals;
}

/* Exact numbers are divided as whole units, so that 0.3 / 0.1 is 3. */
static bool divide_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    Operand reals[] = {args[0], args[1]};
    if (call->args[0]->type.kind != TYPE_FLOAT) {
        int shift = call->args[1]->type.scale - call->args[0]->type.scale;
        reals[0] = units_as_reals(batch, &args[0], shift);
        reals[1] = units_as_reals(batch, &args[1], -shift);
    }
    uint8_t *nulls = arena_alloc(batch->scratch, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        nulls[row] = vector_is_null(result, row) || reals[1].values.reals[operand_index(&reals[1], row)] == 0;
    result->nulls = memchr(nulls, 1, batch->count) ? nulls : NULL;
    return combine_floats(call, batch, reals, result);
}

static bool modulo_row(const Expr *call, const Batch *batch G_GNUC_UNUSED, const Value *args, Value *result)
{
    result->is_null = call->type.kind == TYPE_FLOAT ? args[1].real == 0 : args[1].integer == 0;
    if (!result->is_null && call->type.kind == TYPE_FLOAT)
        result->real = fmod(args[0].real, args[1].real) + 0.0;
    else if (!result->is_null)
        result->integer = args[0].integer % args[1].integer;
    return true;
}

static bool modulo_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    if (call->type.kind == TYPE_FLOAT || args[0].values.wide || args[1].values.wide || !args[1].is_constant ||
        args[1].values.integers[0] <= 0)
        return batch_rows(call, batch, args, modulo_row, result);
    result->integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
    FOR_EACH_PAIR(int64_t, &args[0], &args[1], batch->count, result->integers[row] = a % b);
    return true;
}

ROW(quotient_row)
{
    bool is_float = args[0].type.kind == TYPE_FLOAT;
    result->is_null = is_float ? args[1].real == 0 : args[1].integer == 0;
    if (result->is_null)
        return true;
    if (is_float && !(fabs(args[0].real / args[1].real) < 1e38))
        return arithmetic_overflow(batch);
    result->integer = is_float ? (Int128)(args[0].real / args[1].real) : args[0].integer / args[1].integer;
    return true;
}

ROW(bits_row)
{
    Int128 both = args[0].integer & args[1].integer, either = args[0].integer | args[1].integer;
    result->integer = *call->name == '&' ? both : either ^ (*call->name == '|' ? 0 : both);
    return decimal_fits(result->integer) || arithmetic_overflow(batch);
}

static const Expr *bind_numbers(Binder *binder, Expr *call, const Expr **args)
{
    if (!bind_operands(binder, call->name, "nn", args, 2) || !bind_alike(binder, call->name, args, 2))
        return NULL;
    call->type = args[0]->type;
    return call;
}

static const Expr *bind_quotient(Binder *binder, Expr *call, const Expr **args)
{
    return bind_alike(binder, call->name, args, 2) ? call : NULL;
}

static const Expr *add_days(Binder *binder, const Expr *time, const Expr *days)
{
    return CALL(binder, "timestampadd", expr_string(binder->arena, slice_of("day")), days, time);
}

static const Expr *bind_add(Binder *binder, Expr *call, const Expr **args)
{
    if (args[0]->type.kind == TYPE_DATE)
        return add_days(binder, args[0], args[1]);
    return args[1]->type.kind == TYPE_DATE ? add_days(binder, args[1], args[0]) : bind_numbers(binder, call, args);
}

static const Expr *bind_subtract(Binder *binder, Expr *call, const Expr **args)
{
    if (args[0]->type.kind == TYPE_TIMESTAMP || args[1]->type.kind == TYPE_TIMESTAMP) {
        error_set(binder->error, ERROR_UNSUPPORTED, "subtracting with a timestamp is supported only for an interval");
        error_hint(binder->error, "write t - interval '1' day, or timestampdiff(second, earlier, later)");
        return NULL;
    }
    if (args[1]->type.kind == TYPE_DATE || (args[0]->type.kind == TYPE_DATE && expr_is_text_literal(args[1])))
        return CALL(binder, "datediff", expr_string(binder->arena, slice_of("day")), args[1], args[0]);
    if (args[0]->type.kind == TYPE_DATE)
        return add_days(binder, args[0], CALL(binder, "negate", args[1]));
    return bind_numbers(binder, call, args);
}

static const Expr *bind_multiply(Binder *binder, Expr *call, const Expr **args)
{
    if (!type_is_exact(args[0]->type) || !type_is_exact(args[1]->type))
        return bind_numbers(binder, call, args);
    call->type = (Type){MAX(args[0]->type.kind, args[1]->type.kind), args[0]->type.scale + args[1]->type.scale};
    return call->type.scale <= DECIMAL_DIGITS_MAX || arithmetic_overflow(&(Batch){.error = binder->error}) ? call
                                                                                                           : NULL;
}

static const Expr *bind_divide(Binder *binder, Expr *call, const Expr **args)
{
    return type_is_exact(args[0]->type) && type_is_exact(args[1]->type) ? call : bind_numbers(binder, call, args);
}

static const Expr *bind_negate(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args)
{
    return OPERATE(binder, OP_SUBTRACT, expr_integer(binder->arena, INT_TYPE, 0), args[0]);
}

const Function arithmetic_functions[] = {
    {"+", "aa", 0, bind_add, .kernel = combine_kernel, .op = OP_ADD},
    {"-", "aa", 0, bind_subtract, .kernel = combine_kernel, .op = OP_SUBTRACT},
    {"*", "nn", 0, bind_multiply, .kernel = combine_kernel, .op = OP_MULTIPLY},
    {"/", "nn", 'f', bind_divide, .kernel = divide_kernel, .op = OP_DIVIDE},
    {"%", "nn", 0, bind_numbers, .kernel = modulo_kernel},
    {"div", "nn", 'i', bind_quotient, .row = quotient_row},
    {"&", "ii", 'i', .row = bits_row},
    {"|", "ii", 'i', .row = bits_row},
    {"bitxor", "ii", 'i', .row = bits_row},
    {"negate", "n", .bind = bind_negate},
    {0},
};
