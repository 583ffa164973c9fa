/* CAST, between every two types that it makes sense for. */
#include "base/cpu.h"
#include "base/format.h"
#include "base/number.h"
#include "expr/function.h"

#include <math.h>
#include <stdio.h>

static Slice trimmed(Slice text)
{
    while (text.length && g_ascii_isspace(text.data[0]))
        text = (Slice){text.data + 1, text.length - 1};
    while (text.length && g_ascii_isspace(text.data[text.length - 1]))
        text.length--;
    return text;
}

static bool convert_number(const Batch *batch, Value number, Value *result)
{
    bool is_real = number.type.kind == TYPE_FLOAT;
    int scale = result->type.scale;
    if (result->type.kind == TYPE_BOOL) {
        result->integer = is_real ? number.real != 0 : number.integer != 0;
    } else if (result->type.kind == TYPE_FLOAT) {
        result->real = is_real ? number.real : decimal_to_float(number.integer, number.type.scale);
    } else if (is_real) {
        /* As in PostgreSQL, a half goes to the even int but to the decimal that is further from zero. */
        double units =
            result->type.kind == TYPE_INT ? nearbyint(number.real) : round(number.real * (double)decimal_power(scale));
        if (!(fabs(units) < 1e38))
            return arithmetic_overflow(batch);
        result->integer = (Int128)units;
    } else if (!decimal_rescale(number.integer, number.type.scale, scale, &result->integer)) {
        return arithmetic_overflow(batch);
    }
    return true;
}

static bool parse_bool(Slice text, Value *result)
{
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (strlen(words[i]) == text.length && g_ascii_strncasecmp(words[i], text.data, text.length) == 0) {
            result->integer = i % 2;
            return true;
        }
    }
    return false;
}

/* Also a date such as 2024-3-1. */
static bool parse_period(Arena *scratch, Slice text, Period *period)
{
    if (period_parse(text, period))
        return true;
    char parts[3][5];
    char more = 0;
    return sscanf(arena_string(scratch, text), "%4[0-9]-%2[0-9]-%2[0-9]%c", parts[0], parts[1], parts[2], &more) == 3 &&
           period_parse(slice_of(arena_printf(scratch, "%s-%s%s-%s%s", parts[0], parts[1][1] ? "" : "0", parts[1],
                                              parts[2][1] ? "" : "0", parts[2])),
                        period);
}

static bool parse_time(const Expr *call, const Batch *batch, Slice text, Value *result)
{
    Period period;
    if (!parse_period(batch->scratch, text, &period) || period.grain > GRAIN_DAY) {
        error_set(batch->error, ERROR_INVALID, "\"%.*s\" is not a %s", SLICE_SHOWN(text), type_name(call->type));
        return error_hint(batch->error, "write it as 2024-03-10 or 2024-03-10 12:00:00");
    }
    int64_t time_us = period.start_us;
    if (period.has_offset && !call->zone) {
        error_set(batch->error, ERROR_INVALID, "\"%.*s\" has an offset, but times here have no zone",
                  SLICE_SHOWN(text));
        return error_hint(batch->error, "leave the offset out");
    }
    if (period.has_offset) {
        time_us -= period.offset_s * SECOND_US;
        zone_to_local(call->zone, &time_us, 1, &time_us);
    }
    result->integer = call->type.kind == TYPE_DATE ? floor_divide(time_us, DAY_US) : time_us;
    return true;
}

static bool parse_text(const Expr *call, const Batch *batch, Slice text, Value *result)
{
    Value number;
    if (type_is_time(call->type))
        return parse_time(call, batch, text, result);
    if (call->type.kind == TYPE_BOOL)
        return parse_bool(text, result) ||
               error_set(batch->error, ERROR_INVALID, "\"%.*s\" is not true or false", SLICE_SHOWN(text));
    if (!number_parse(text, &number))
        return error_set(batch->error, ERROR_INVALID, "\"%.*s\" is not a number", SLICE_SHOWN(text));
    return convert_number(batch, number, result);
}

static bool cast_row(const Expr *call, const Batch *batch, const Value *args, Value *result)
{
    if (args[0].type.kind == TYPE_TEXT)
        return parse_text(call, batch, trimmed(args[0].text), result);
    if (call->type.kind != TYPE_TEXT)
        return convert_number(batch, args[0], result);
    char buffer[FORMAT_MAX];
    Slice text = format_value(buffer, args[0]);
    result->text = (Slice){arena_copy(batch->scratch, text.data, text.length), text.length};
    return true;
}

ROW(try_cast_row)
{
    Batch quiet = *batch;
    quiet.error = &(Error){0};
    result->is_null = !cast_row(call, &quiet, args, result);
    return true;
}

/* False if a value has too many bits for the division to round as decimal_to_float does. */
VECTORIZED static bool divide_units(const int64_t *units, double divisor, size_t count, double *restrict results)
{
    uint64_t bits = 0;
    for (size_t row = 0; row < count; row++) {
        bits |= (uint64_t)units[row] ^ (uint64_t)units[row] << 1;
        results[row] = (double)units[row] / divisor;
    }
    return bits >> 53 == 0;
}

/* False if one does not fit 64 bits. */
VECTORIZED static bool round_to_integers(const double *reals, size_t count, int64_t *restrict results)
{
    int fits = true;
    for (size_t row = 0; row < count; row++) {
        bool is_small = fabs(reals[row]) < 0x1p63;
        results[row] = (int64_t)nearbyint(is_small ? reals[row] : 0);
        fits &= is_small;
    }
    return fits;
}

static bool multiply_by(const Expr *call, const Batch *batch, const Operand *operand, Int128 factor, Vector *result)
{
    if (factor == 1) {
        result->wide = operand->values.wide;
        result->data = operand->values.data;
        return true;
    }
    Operand args[] = {*operand, {vector_repeat(batch->scratch, (Value){.type = INT_TYPE, .integer = factor}, 1), true}};
    return arithmetic_multiply(call, batch, args, result);
}

static bool cast_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    Type from = call->args[0]->type;
    Type to = call->type;
    const Vector *values = &args[0].values;
    if ((type_is_exact(from) || from.kind == TYPE_BOOL) && type_is_exact(to) && to.scale >= from.scale)
        return multiply_by(call, batch, args, decimal_power(to.scale - from.scale), result);
    if (from.kind == TYPE_DATE && to.kind == TYPE_TIMESTAMP)
        return multiply_by(call, batch, args, DAY_US, result);
    if (from.kind == TYPE_TIMESTAMP && to.kind == TYPE_DATE) {
        result->integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
        calendar_count_units(values->integers, batch->count, DAY_US, 1, result->integers);
        return true;
    }
    if (type_is_exact(from) && to.kind == TYPE_FLOAT && !values->wide && from.scale <= 18) {
        result->reals = ARENA_ARRAY(batch->scratch, double, batch->count);
        if (divide_units(values->integers, (double)decimal_power(from.scale), batch->count, result->reals))
            return true;
    }
    if (from.kind == TYPE_FLOAT && to.kind == TYPE_INT) {
        result->integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
        if (round_to_integers(values->reals, batch->count, result->integers))
            return true;
    }
    return batch_rows(call, batch, args, cast_row, result);
}

static const Expr *bind_conversion(Binder *binder, Expr *call, const Expr **args)
{
    Type from = args[0]->type;
    Type to = call->type;
    if (type_equal(from, to))
        return args[0];
    if (from.kind == TYPE_NULL || expr_is_null(args[0]))
        return expr_null(binder->arena, to);
    if (from.kind != TYPE_TEXT && to.kind != TYPE_TEXT && type_is_time(from) != type_is_time(to)) {
        error_set(binder->error, ERROR_INVALID, "%.200s is %s, which cannot be cast to %s",
                  expr_text(binder->arena, args[0]), type_name(from), type_name(to));
        return NULL;
    }
    if (call->op != OP_CAST && type_is_time(from))
        return bind_cast(binder, args[0], to);
    if (from.kind == TYPE_TEXT && type_is_time(to) && binder->scope)
        call->zone = binder->scope->zone;
    return call;
}

const Expr *bind_cast(Binder *binder, const Expr *operand, Type type)
{
    if (!operand || type_equal(operand->type, type))
        return operand;
    return bind_call(binder, &(Expr){.function = function_of(OP_CAST), .type = type, OPERANDS(operand)});
}

const Expr *expr_cast(Arena *arena, const Expr *operand, Type type, Error *error)
{
    return bind_cast(&(Binder){arena, NULL, error}, operand, type);
}

/* A decimal with no stated scale keeps all the digits that it has. */
static const Expr *bind_numeric(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args)
{
    const Expr *operand = bind_literal(binder, args[0], INT_TYPE);
    return operand && type_is_number(operand->type) ? operand : bind_cast(binder, operand, FLOAT_TYPE);
}

static const Expr *bind_date(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args)
{
    return bind_cast(binder, args[0], DATE_TYPE);
}

ROW(whole_number_row)
{
    Value number = args[0];
    if (number.type.kind == TYPE_FLOAT ? number.real == floor(number.real)
                                       : number.integer % decimal_power(number.type.scale) == 0)
        return convert_number(batch, number, result);
    char buffer[FORMAT_MAX];
    Slice shown = format_value(buffer, number);
    error_set(batch->error, ERROR_INVALID, "a function needs a whole number, not %.*s", SLICE_SHOWN(shown));
    return error_hint(batch->error, "use round, floor or ceil");
}

const Function cast_functions[] = {
    {"cast", "a", 0, bind_conversion, .kernel = cast_kernel, .op = OP_CAST},
    {"try_cast", "a", 0, bind_conversion, .row = try_cast_row},
    {"whole number", "n", 'i', .row = whole_number_row},
    {"numeric", "a", .bind = bind_numeric},
    {"date", "a", .bind = bind_date},
    {0},
};
