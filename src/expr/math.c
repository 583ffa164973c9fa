/* Functions of numbers. */
#include "base/number.h"
#include "expr/function.h"

#include <math.h>

static bool set_real(const Expr *call, const Batch *batch, double real, Value *result)
{
    result->real = real + 0.0;
    return arithmetic_check_real(call, batch, real);
}

static bool real_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    result->reals = ARENA_ARRAY(batch->scratch, double, batch->count);
    for (size_t row = 0; row < batch->count; row++) {
        double real = call->function->real(args[0].values.reals[row]) + 0.0;
        if (!isfinite(real) && batch_needs(batch, result, row))
            return arithmetic_check_real(call, batch, real);
        result->reals[row] = isfinite(real) ? real : 0;
    }
    return true;
}

static double to_degrees(double radians)
{
    return radians * (180 / G_PI);
}

static double to_radians(double degrees)
{
    return degrees * (G_PI / 180);
}

static double cotangent(double radians)
{
    return 1 / tan(radians);
}

static bool power_row(const Expr *call, const Batch *batch, const Value *args, Value *result)
{
    return set_real(call, batch, pow(args[0].real, args[1].real), result);
}

static bool atan2_row(const Expr *call, const Batch *batch, const Value *args, Value *result)
{
    return set_real(call, batch, atan2(args[0].real, args[1].real), result);
}

static bool log_row(const Expr *call, const Batch *batch, const Value *args, Value *result)
{
    double real = log10(args[0].real);
    return set_real(call, batch, call->arg_count == 1 ? real : log10(args[1].real) / real, result);
}

static const Expr *bind_pi(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args G_GNUC_UNUSED)
{
    return expr_constant(binder->arena, (Value){.type = FLOAT_TYPE, .real = G_PI});
}

static const Expr *compare_with_zero(Binder *binder, Operator op, const Expr *number)
{
    return OPERATE(binder, op, number, expr_integer(binder->arena, INT_TYPE, 0));
}

static const Expr *bind_abs(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args)
{
    return CALL(binder, "case", compare_with_zero(binder, OP_LESS, args[0]), CALL(binder, "negate", args[0]), args[0]);
}

static const Expr *bind_sign(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args)
{
    return OPERATE(binder, OP_SUBTRACT, bind_cast(binder, compare_with_zero(binder, OP_GREATER, args[0]), INT_TYPE),
                   bind_cast(binder, compare_with_zero(binder, OP_LESS, args[0]), INT_TYPE));
}

/* A decimal keeps only the digits that it is rounded to, if their number is constant. */
static const Expr *bind_rounding(Binder *binder, Expr *call, const Expr **args)
{
    if (call->arg_count == 1)
        args[call->arg_count++] = expr_integer(binder->arena, INT_TYPE, 0);
    if (call->type.kind == TYPE_DECIMAL && expr_is_constant(args[1])) {
        int scale = (int)CLAMP(args[1]->value.integer, 0, call->type.scale);
        call->type = (Type){scale ? TYPE_DECIMAL : TYPE_INT, scale};
    }
    return call;
}

/* Also of a time, as Hive and Oracle have it. */
static const Expr *bind_trunc(Binder *binder, Expr *call, const Expr **args)
{
    if (type_is_time(args[0]->type))
        return CALL(binder, "date_trunc", call->arg_count > 1 ? args[1] : expr_string(binder->arena, slice_of("day")),
                    args[0]);
    if (!bind_operands(binder, call->name, "n?i", args, call->arg_count))
        return NULL;
    call->type = args[0]->type;
    return bind_rounding(binder, call, args);
}

static double round_real(double (*rounding)(double), double real, int digits)
{
    double factor = pow(10, abs(digits));
    double rounded = digits < 0 ? rounding(real / factor) * factor : rounding(real * factor) / factor;
    return isfinite(rounded) ? rounded + 0.0 : real;
}

/* Whichever way a function rounds, it treats what is dropped as it does a quarter or three quarters. */
static int rounding_step(const Function *function, bool is_negative, bool is_half)
{
    return (int)function->real((is_negative ? -1 : 1) * (is_half ? 0.75 : 0.25));
}

static bool round_row(const Expr *call, const Batch *batch, const Value *args, Value *result)
{
    int digits = (int)CLAMP(args[1].integer, -300, 300);
    if (call->type.kind == TYPE_FLOAT) {
        result->real = round_real(call->function->real, args[0].real, digits);
        return true;
    }
    int dropped = CLAMP(args[0].type.scale - digits, 0, DECIMAL_DIGITS_MAX);
    Int128 unit = decimal_power(dropped);
    Int128 rest = args[0].integer % unit;
    Int128 size = rest < 0 ? -rest : rest;
    Int128 units = args[0].integer / unit + (rest ? rounding_step(call->function, rest < 0, size >= unit - size) : 0);
    return decimal_rescale(units, args[0].type.scale - dropped, call->type.scale, &result->integer) ||
           arithmetic_overflow(batch);
}

static void drop_digits(const Function *function, const int64_t *units, int64_t unit, size_t count, int64_t *results)
{
    int steps[2][2];
    for (int i = 0; i < 4; i++)
        steps[i / 2][i % 2] = rounding_step(function, i / 2, i % 2);
    for (size_t row = 0; row < count; row++) {
        int64_t rest = units[row] % unit;
        results[row] = units[row] / unit + (rest ? steps[rest < 0][2 * llabs(rest) >= unit] : 0);
    }
}

static bool round_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    int dropped = call->args[0]->type.scale - call->type.scale;
    bool keeps_scale = args[1].is_constant && operand_integer(&args[1], 0) == call->type.scale;
    if (!keeps_scale || args[0].values.wide || dropped > 18)
        return batch_rows(call, batch, args, round_row, result);
    result->data = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
    if (call->type.kind != TYPE_FLOAT)
        drop_digits(call->function, args[0].values.integers, (int64_t)decimal_power(dropped), batch->count,
                    result->integers);
    for (size_t row = 0; call->type.kind == TYPE_FLOAT && row < batch->count; row++)
        result->reals[row] = call->function->real(args[0].values.reals[row]) + 0.0;
    return true;
}

const Function math_functions[] = {
    {"abs", "n", .bind = bind_abs},
    {"sign", "n", .bind = bind_sign},
    {"round", "n?i", '=', bind_rounding, .kernel = round_kernel, .real = round},
    {"trunc", "a?a", 0, bind_trunc, .kernel = round_kernel, .real = trunc},
    {"floor", "n?i", '=', bind_rounding, .kernel = round_kernel, .real = floor},
    {"ceil", "n?i", '=', bind_rounding, .kernel = round_kernel, .real = ceil},
    {"pi", "", .bind = bind_pi},
    {"power", "ff", 'f', .row = power_row},
    {"atan2", "ff", 'f', .row = atan2_row},
    {"log", "f?f", 'f', .row = log_row},
    {"acos", "f", 'f', .kernel = real_kernel, .real = acos},
    {"asin", "f", 'f', .kernel = real_kernel, .real = asin},
    {"atan", "f", 'f', .kernel = real_kernel, .real = atan},
    {"cbrt", "f", 'f', .kernel = real_kernel, .real = cbrt},
    {"cos", "f", 'f', .kernel = real_kernel, .real = cos},
    {"cosh", "f", 'f', .kernel = real_kernel, .real = cosh},
    {"cot", "f", 'f', .kernel = real_kernel, .real = cotangent},
    {"degrees", "f", 'f', .kernel = real_kernel, .real = to_degrees},
    {"exp", "f", 'f', .kernel = real_kernel, .real = exp},
    {"ln", "f", 'f', .kernel = real_kernel, .real = log},
    {"log10", "f", 'f', .kernel = real_kernel, .real = log10},
    {"log2", "f", 'f', .kernel = real_kernel, .real = log2},
    {"radians", "f", 'f', .kernel = real_kernel, .real = to_radians},
    {"sin", "f", 'f', .kernel = real_kernel, .real = sin},
    {"sinh", "f", 'f', .kernel = real_kernel, .real = sinh},
    {"sqrt", "f", 'f', .kernel = real_kernel, .real = sqrt},
    {"tan", "f", 'f', .kernel = real_kernel, .real = tan},
    {"tanh", "f", 'f', .kernel = real_kernel, .real = tanh},
    {0},
};
