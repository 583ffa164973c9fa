/* Evaluating a tree over a batch: what all functions share. */
#include "base/cpu.h"
#include "base/task.h"
#include "expr/function.h"

enum { TEXT_CHECK_BYTES = 1 << 16 };

bool batch_check(const Batch *batch)
{
    Task *task = arena_task(batch->scratch);
    return !task || task_check(task, batch->error);
}

bool batch_count_text(const Batch *batch, size_t length, size_t *unchecked_bytes)
{
    *unchecked_bytes += length;
    if (*unchecked_bytes < TEXT_CHECK_BYTES)
        return true;
    *unchecked_bytes = 0;
    return batch_check(batch);
}

bool batch_needs(const Batch *batch, const Vector *result, size_t row)
{
    for (const Guard *guard = batch->guard; guard; guard = guard->outer) {
        if (!guard->is_open[row])
            return false;
    }
    return !vector_is_null(result, row);
}

bool batch_operand(const Batch *batch, const Expr *expr, Operand *operand)
{
    operand->is_constant = expr_is_constant(expr);
    if (!operand->is_constant)
        return batch_evaluate(batch, expr, &operand->values);
    operand->values = vector_repeat(batch->scratch, expr->value, 1);
    return true;
}

static void store_value(const Batch *batch, Vector *result, size_t row, const Value *value)
{
    if (value->is_null && !result->nulls)
        result->nulls = arena_zalloc(batch->scratch, batch->count);
    if (type_is_exact(value->type) && !result->wide && value->integer != (int64_t)value->integer)
        *result = vector_widen(batch->scratch, result, batch->count);
    vector_store(result, row, value);
}

bool batch_rows(const Expr *call, const Batch *batch, const Operand *args, RowFunction *function, Vector *result)
{
    size_t count = batch->count, arg_count = call->arg_count;
    result->wide = false;
    result->data = arena_zalloc(batch->scratch, count * vector_item_bytes(result));
    /* They may be an operand's own. */
    result->nulls = result->nulls ? arena_copy(batch->scratch, result->nulls, count) : NULL;
    Value values[FUNCTION_ROW_ARGS_MAX] = {0};
    for (size_t i = 0; i < arg_count; i++)
        if (args[i].is_constant)
            values[i] = vector_get(&args[i].values, 0);
    size_t unchecked_bytes = 0;
    for (size_t row = 0; row < count; row++) {
        if (!batch_needs(batch, result, row))
            continue;
        for (size_t i = 0; i < arg_count; i++)
            if (!args[i].is_constant)
                vector_load(&args[i].values, row, &values[i]);
        Value value = {.type = call->type, .integer = 0};
        if (!function(call, batch, values, &value) ||
            (values[0].type.kind == TYPE_TEXT && !batch_count_text(batch, values[0].text.length, &unchecked_bytes)))
            return false;
        store_value(batch, result, row, &value);
    }
    return true;
}

VECTORIZED static void unite_nulls(const uint8_t *a, const uint8_t *b, size_t count, uint8_t *restrict united)
{
    for (size_t row = 0; row < count; row++)
        united[row] = a[row] | b[row];
}

VECTORIZED static void zero_words(const uint8_t *restrict nulls, size_t count, int64_t *restrict words)
{
    for (size_t row = 0; row < count; row++)
        words[row] &= (int64_t)nulls[row] - 1;
}

static void zero_null_rows(const Expr *call, const Operand *args, size_t count, Vector *result)
{
    /* A cast that only renames the type gives its operand's values. */
    if (!result->nulls || (call->op == OP_CAST && result->data == args[0].values.data))
        return;
    if (vector_item_bytes(result) == 8) {
        zero_words(result->nulls, count, result->data);
        return;
    }
    for (size_t row = 0; row < count; row++) {
        if (result->nulls[row])
            result->wides[row] = 0;
    }
}

static void add_nulls(const Batch *batch, uint8_t *nulls, Vector *result)
{
    if (nulls && result->nulls && nulls != result->nulls) {
        uint8_t *united = arena_alloc(batch->scratch, batch->count);
        unite_nulls(nulls, result->nulls, batch->count, united);
        result->nulls = united;
    } else if (nulls) {
        result->nulls = nulls;
    }
}

static bool evaluate_strict(const Expr *call, const Batch *batch, Vector *result)
{
    Operand args[FUNCTION_ROW_ARGS_MAX] = {0};
    size_t count = call->op == OP_IN ? 1 : call->arg_count;
    *result = (Vector){.type = call->type};
    for (size_t i = 0; i < count; i++) {
        /* Kernels rely on a first operand that is spread out unless another is. */
        bool is_spread = i == 0 && (count == 1 || expr_is_constant(call->args[1]));
        bool ok = is_spread || expr_is_null(call->args[i]) ? batch_evaluate(batch, call->args[i], &args[i].values)
                                                           : batch_operand(batch, call->args[i], &args[i]);
        if (!ok)
            return false;
        add_nulls(batch, args[i].values.nulls, result);
    }
    if (call->function->row)
        return batch_rows(call, batch, args, call->function->row, result);
    if (!call->function->kernel(call, batch, args, result))
        return false;
    zero_null_rows(call, args, batch->count, result);
    return true;
}

bool batch_evaluate(const Batch *batch, const Expr *expr, Vector *result)
{
    if (expr->kind == EXPR_COLUMN)
        *result = batch->columns[expr->column];
    else if (expr->kind == EXPR_CONSTANT)
        *result = vector_repeat(batch->scratch, expr->value, batch->count);
    else if (expr->kind != EXPR_CALL || !expr->function)
        return error_set(batch->error, ERROR_INVALID, "%.200s has no value for a single row",
                         expr_text(batch->scratch, expr));
    else if (!batch_check(batch))
        return false;
    else if (expr->function->lazy)
        return expr->function->lazy(expr, batch, result);
    else
        return evaluate_strict(expr, batch, result);
    return true;
}

bool expr_evaluate(const Expr *expr, const Vector *columns, size_t count, Arena *scratch, Vector *result, Error *error)
{
    return batch_evaluate(&(Batch){columns, count, scratch, NULL, error}, expr, result);
}
