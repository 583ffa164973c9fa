/* Three-valued logic, and the functions that choose among their operands. */
#include "base/cpu.h"
#include "base/task.h"
#include "expr/function.h"

/* Past this many operands of AND or OR, each one's scratch is freed before the next. */
enum { FEW_OPERANDS = 8 };

static uint8_t *filled_bytes(const Batch *batch, int byte)
{
    return memset(arena_alloc(batch->scratch, batch->count), byte, batch->count);
}

static Batch guarded(const Batch *batch, const Guard *guard)
{
    Batch inner = *batch;
    inner.guard = guard;
    return inner;
}

/* x = 1 OR x IN (2, 3) is one IN, which is faster and lets scans skip blocks. */
static const Expr *merge_into_in(Binder *binder, Expr *call)
{
    const Expr **list = NULL;
    size_t count = 0;
    for (size_t i = 0; i < call->arg_count; i++) {
        const Expr *term = call->args[i];
        if (term->kind != EXPR_CALL || (term->op != OP_EQUAL && term->op != OP_IN) ||
            !expr_is_constant(term->args[1]) || (count && !expr_equal(list[0], term->args[0])))
            return call;
        for (size_t k = count ? 1 : 0; k < term->arg_count; k++)
            ARENA_PUSH(binder->arena, list, count, term->args[k]);
    }
    return expr_call(binder->arena, OP_IN, list, count, binder->error);
}

static const Expr *bind_junction(Binder *binder, Expr *call, const Expr **args)
{
    const Expr **terms = NULL;
    size_t count = 0;
    bool deciding = call->op == OP_OR;
    for (size_t i = 0; i < call->arg_count; i++) {
        if (expr_is_constant(args[i]) && !expr_is_null(args[i])) {
            if (args[i]->value.integer == deciding)
                return args[i];
        } else if (args[i]->kind == EXPR_CALL && args[i]->op == call->op) {
            for (size_t k = 0; k < args[i]->arg_count; k++)
                ARENA_PUSH(binder->arena, terms, count, args[i]->args[k]);
        } else {
            ARENA_PUSH(binder->arena, terms, count, args[i]);
        }
    }
    if (count < 2)
        return count ? terms[0] : expr_integer(binder->arena, BOOL_TYPE, !deciding);
    call->args = terms;
    call->arg_count = count;
    return call->op == OP_OR ? merge_into_in(binder, call) : call;
}

const Expr *expr_and(Arena *arena, const Expr *left, const Expr *right)
{
    if (!left || !right)
        return left ? left : right;
    const Expr *args[] = {left, right};
    Expr call = {.kind = EXPR_CALL, .type = BOOL_TYPE, .op = OP_AND, .name = "and", .arg_count = 2};
    call.function = function_of(OP_AND);
    const Expr *other = bind_junction(&(Binder){arena, NULL, NULL}, &call, args);
    return other == &call ? expr_new(arena, &call) : other;
}

/* A row stays open until an operand has the deciding value. */
VECTORIZED static void close_rows(const Vector *term, uint8_t deciding, size_t count, uint8_t *restrict is_open,
                                  uint8_t *restrict unknown)
{
    const int64_t *values = term->integers;
    const uint8_t *nulls = term->nulls;
    if (!nulls) {
        for (size_t row = 0; row < count; row++)
            is_open[row] &= (uint8_t)values[row] ^ deciding;
        return;
    }
    for (size_t row = 0; row < count; row++) {
        is_open[row] &= ((uint8_t)values[row] ^ deciding) | nulls[row];
        unknown[row] |= nulls[row];
    }
}

VECTORIZED static void settle_rows(const uint8_t *restrict is_open, uint8_t deciding, size_t count,
                                   uint8_t *restrict unknown, int64_t *restrict values)
{
    for (size_t row = 0; row < count; row++) {
        unknown[row] &= is_open[row];
        values[row] = (uint8_t)((is_open[row] ^ deciding) & ~unknown[row]);
    }
}

static bool evaluate_junction(const Expr *call, const Batch *batch, Vector *result)
{
    uint8_t *is_open = filled_bytes(batch, 1);
    uint8_t *unknown = filled_bytes(batch, 0);
    Guard guard = {batch->guard, is_open};
    Batch inner = guarded(batch, &guard);
    g_autoptr(Arena) own = call->arg_count > FEW_OPERANDS ? arena_new(arena_task(batch->scratch)) : NULL;
    inner.scratch = own ? own : batch->scratch;
    bool has_nulls = false;
    for (size_t i = 0; i < call->arg_count; i++) {
        Vector term;
        if (!batch_evaluate(&inner, call->args[i], &term))
            return false;
        has_nulls = has_nulls || term.nulls;
        close_rows(&term, call->op == OP_OR, batch->count, is_open, unknown);
        if (own)
            arena_reset(own);
    }
    *result = vector_new(batch->scratch, BOOL_TYPE, false, batch->count);
    settle_rows(is_open, call->op == OP_OR, batch->count, unknown, result->integers);
    result->nulls = has_nulls ? unknown : NULL;
    return true;
}

VECTORIZED static void invert(const int64_t *values, size_t count, int64_t *restrict results)
{
    for (size_t row = 0; row < count; row++)
        results[row] = values[row] ^ 1;
}

static bool not_kernel(const Expr *call G_GNUC_UNUSED, const Batch *batch, const Operand *args, Vector *result)
{
    result->integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
    invert(args[0].values.integers, batch->count, result->integers);
    return true;
}

VECTORIZED static void widen_bytes(const uint8_t *restrict bytes, size_t count, int64_t *restrict results)
{
    for (size_t row = 0; row < count; row++)
        results[row] = bytes[row];
}

static bool evaluate_is_null(const Expr *call, const Batch *batch, Vector *result)
{
    Vector operand;
    if (!batch_evaluate(batch, call->args[0], &operand))
        return false;
    *result = vector_new(batch->scratch, BOOL_TYPE, false, batch->count);
    widen_bytes(operand.nulls ? operand.nulls : filled_bytes(batch, 0), batch->count, result->integers);
    return true;
}

/* Drops the branches that constant conditions rule out, and gives how many are left. */
static size_t prune_branches(const Expr **conditions, const Expr **values, size_t count)
{
    size_t kept = 0;
    size_t branch = 0;
    for (; branch < count && !(expr_is_constant(conditions[branch]) && conditions[branch]->value.integer); branch++) {
        conditions[kept] = conditions[branch];
        values[kept] = values[branch];
        kept += !expr_is_constant(conditions[branch]);
    }
    values[kept] = values[branch];
    return kept;
}

/* A label such as 'all' among numbers or dates makes them text. */
static bool make_branches_alike(Binder *binder, const Expr **values, size_t count)
{
    const Expr **tried = (const Expr **)arena_copy(binder->arena, (const void *)values, count * sizeof(Expr *));
    bool has_label = false;
    for (size_t i = 0; i < count; i++)
        has_label = has_label || expr_is_text_literal(values[i]);
    if (!bind_alike(binder, "case", tried, count))
        return has_label && bind_operands(binder, "case", "s*", values, count);
    memcpy((void *)values, (const void *)tried, count * sizeof(Expr *));
    return true;
}

/* The operands are pairs of condition and value, and then the value for other rows. */
static const Expr *bind_case(Binder *binder, Expr *call, const Expr **args)
{
    size_t count = call->arg_count / 2;
    const Expr **conditions = ARENA_ARRAY(binder->arena, const Expr *, count);
    const Expr **values = ARENA_ARRAY(binder->arena, const Expr *, count + 1);
    for (size_t i = 0; i < count; i++) {
        conditions[i] = args[2 * i];
        values[i] = args[2 * i + 1];
    }
    values[count] = call->arg_count % 2 ? args[2 * count] : expr_null(binder->arena, NULL_TYPE);
    if (!bind_operands(binder, "when", "b*", conditions, count))
        return NULL;
    /* BI tools switch between columns of any types with constant conditions. */
    bool is_alike = make_branches_alike(binder, values, count + 1);
    count = prune_branches(conditions, values, count);
    if (!is_alike && !make_branches_alike(binder, values, count + 1))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        args[2 * i] = conditions[i];
        args[2 * i + 1] = values[i];
    }
    args[2 * count] = values[count];
    call->arg_count = 2 * count + 1;
    call->type = values[0]->type;
    return count ? call : values[0];
}

VECTORIZED static void take_words(const uint8_t *restrict taken, const Operand *operand, size_t count,
                                  int64_t *restrict results)
{
    const int64_t *values = operand->values.data;
    if (operand->is_constant) {
        int64_t value = values[0];
        for (size_t row = 0; row < count; row++)
            results[row] |= value & -(int64_t)taken[row];
    } else {
        for (size_t row = 0; row < count; row++)
            results[row] |= values[row] & -(int64_t)taken[row];
    }
}

/* Copies the taken rows into a result that starts as zeros. */
static void take_rows(const Batch *batch, const uint8_t *taken, Operand operand, Vector *result)
{
    size_t count = batch->count;
    if (operand.values.wide && !result->wide)
        *result = vector_widen(batch->scratch, result, count);
    if (result->wide && !operand.values.wide)
        operand.values = vector_widen(batch->scratch, &operand.values, operand.is_constant ? 1 : count);
    if (vector_item_bytes(result) == 8) {
        take_words(taken, &operand, count, result->data);
        return;
    }
    /* A branch here could not be predicted. */
    typedef uint64_t Half __attribute__((may_alias));
    const Half *words = operand.values.data;
    Half *results = result->data;
    for (size_t row = 0; row < count; row++) {
        uint64_t mask = -(uint64_t)taken[row];
        for (size_t half = 0; half < 2; half++)
            results[2 * row + half] ^=
                (results[2 * row + half] ^ words[2 * operand_index(&operand, row) + half]) & mask;
    }
}

static void take_nulls(const Batch *batch, const uint8_t *taken, const Operand *operand, Vector *result)
{
    if (!operand->values.nulls)
        return;
    if (!result->nulls)
        result->nulls = filled_bytes(batch, 0);
    for (size_t row = 0; row < batch->count; row++)
        result->nulls[row] |= taken[row] & operand->values.nulls[operand_index(operand, row)];
}

static Vector zeroed_result(const Expr *call, const Batch *batch)
{
    Vector result = {.type = call->type};
    result.data = arena_zalloc(batch->scratch, batch->count * vector_item_bytes(&result));
    return result;
}

static bool take_branch(const Batch *batch, const Expr *value, const uint8_t *taken, Vector *result)
{
    if (!memchr(taken, 1, batch->count))
        return true;
    Guard guard = {batch->guard, taken};
    Batch inner = guarded(batch, &guard);
    Operand operand;
    if (!batch_operand(&inner, value, &operand))
        return false;
    take_rows(batch, taken, operand, result);
    take_nulls(batch, taken, &operand, result);
    return true;
}

VECTORIZED static void split_rows(const int64_t *conditions, size_t count, uint8_t *restrict is_open,
                                  uint8_t *restrict taken)
{
    for (size_t row = 0; row < count; row++) {
        taken[row] = is_open[row] & (uint8_t)conditions[row];
        is_open[row] ^= taken[row];
    }
}

static bool evaluate_case(const Expr *call, const Batch *batch, Vector *result)
{
    uint8_t *is_open = filled_bytes(batch, 1);
    uint8_t *taken = filled_bytes(batch, 0);
    Guard guard = {batch->guard, is_open};
    Batch inner = guarded(batch, &guard);
    *result = zeroed_result(call, batch);
    for (size_t i = 0; i + 1 < call->arg_count; i += 2) {
        Vector condition;
        if (!batch_evaluate(&inner, call->args[i], &condition))
            return false;
        split_rows(condition.integers, batch->count, is_open, taken);
        if (!take_branch(batch, call->args[i + 1], taken, result))
            return false;
    }
    return take_branch(batch, call->args[call->arg_count - 1], is_open, result);
}

static const Expr *bind_coalesce(Binder *binder, Expr *call, const Expr **args)
{
    if (!bind_alike(binder, call->name, args, call->arg_count))
        return NULL;
    call->type = args[0]->type;
    return call->arg_count > 1 ? call : args[0];
}

static bool evaluate_coalesce(const Expr *call, const Batch *batch, Vector *result)
{
    uint8_t *is_open = filled_bytes(batch, 1);
    Guard guard = {batch->guard, is_open};
    Batch inner = guarded(batch, &guard);
    *result = zeroed_result(call, batch);
    for (size_t i = 0; i < call->arg_count; i++) {
        Operand operand;
        if (!batch_operand(&inner, call->args[i], &operand))
            return false;
        /* Taking a NULL row leaves its zero. */
        take_rows(batch, is_open, operand, result);
        if (!operand.values.nulls)
            return true;
        for (size_t row = 0; row < batch->count; row++)
            is_open[row] &= operand.values.nulls[operand_index(&operand, row)];
    }
    result->nulls = is_open;
    return true;
}

static const Expr *bind_nullif(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args)
{
    return CALL(binder, "case", OPERATE(binder, OP_EQUAL, args[0], args[1]), expr_null(binder->arena, args[0]->type),
                args[0]);
}

static const Expr *bind_is_true(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args)
{
    return CALL(binder, "coalesce", args[0], expr_integer(binder->arena, BOOL_TYPE, false));
}

/* It stays a call, so that a join can see its two sides. */
static const Expr *bind_same(Binder *binder, Expr *call, const Expr **args)
{
    return bind_alike(binder, call->name, args, 2) ? call : NULL;
}

static bool evaluate_same(const Expr *call, const Batch *batch, Vector *result)
{
    Vector left;
    Vector right;
    if (!batch_evaluate(batch, call->args[0], &left) || !batch_evaluate(batch, call->args[1], &right))
        return false;
    *result = vector_new(batch->scratch, BOOL_TYPE, false, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        result->integers[row] = value_compare(vector_get(&left, row), vector_get(&right, row)) == 0;
    return true;
}

const Function logic_functions[] = {
    {"and", "b*", 'b', bind_junction, .lazy = evaluate_junction, .op = OP_AND},
    {"or", "b*", 'b', bind_junction, .lazy = evaluate_junction, .op = OP_OR},
    {"not", "b", 'b', .kernel = not_kernel, .op = OP_NOT},
    {"is null", "a", 'b', .lazy = evaluate_is_null, .op = OP_IS_NULL},
    {"is true", "b", .bind = bind_is_true},
    {"is not distinct from", "aa", 'b', bind_same, .lazy = evaluate_same},
    {"case", "aa*", 0, bind_case, .lazy = evaluate_case},
    {"coalesce", "a*", 0, bind_coalesce, .lazy = evaluate_coalesce},
    {"nullif", "aa", .bind = bind_nullif},
    {0},
};
