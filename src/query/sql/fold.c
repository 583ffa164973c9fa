#include "query/sql/fold.h"

#include "base/number.h"

#include <math.h>

bool fold_is_running(const Expr *aggregate)
{
    return aggregate->aggregate <= AGGREGATE_MAX && !aggregate->is_distinct;
}

bool fold_ranks_rows(const Expr *aggregate)
{
    return aggregate_sorts(aggregate) && aggregate->aggregate != AGGREGATE_QUANTILE;
}

size_t fold_operand_count(const Expr *aggregate)
{
    if (aggregate->aggregate >= AGGREGATE_QUANTILE)
        return aggregate->aggregate == AGGREGATE_QUANTILE ? 1 : aggregate->arg_count / 2;
    return aggregate->aggregate <= AGGREGATE_MAX ? 1 : measure_find(aggregate)->input_count;
}

bool fold_operands(Arena *arena, const Expr *aggregate, ExprList *operands, Error *error)
{
    const Expr *first =
        aggregate->arg_count ? aggregate->args[0] : expr_constant(arena, (Value){.type = {TYPE_BOOL, 0}, .integer = 1});
    if (aggregate->filter)
        first = expr_function(arena, "case", (const Expr *[]){aggregate->filter, first}, 2, error);
    for (size_t i = 0; i < fold_operand_count(aggregate); i++)
        ARENA_PUSH(arena, operands->items, operands->count,
                   i ? aggregate->args[aggregate_sorts(aggregate) ? 2 * i : i] : first);
    return first;
}

Value fold_empty(const Expr *aggregate)
{
    return (Value){.type = aggregate->type, .is_null = aggregate->aggregate != AGGREGATE_COUNT};
}

Value fold_one(const Expr *aggregate, const Vector *operand, size_t row)
{
    if (aggregate->aggregate == AGGREGATE_COUNT)
        return (Value){.type = aggregate->type, .integer = !vector_is_null(operand, row)};
    return vector_get(operand, row);
}

bool fold_combine(const Expr *aggregate, Value *into, Value other, Error *error)
{
    if (other.is_null)
        return true;
    if (into->is_null) {
        *into = other;
    } else if (aggregate->aggregate >= AGGREGATE_MIN) {
        if ((value_compare(other, *into) < 0) == (aggregate->aggregate == AGGREGATE_MIN))
            *into = other;
    } else if (into->type.kind == TYPE_FLOAT) {
        into->real += other.real;
        return isfinite(into->real) || error_set(error, ERROR_LIMIT, "a sum is too large for a float");
    } else if (__builtin_add_overflow(into->integer, other.integer, &into->integer) || !decimal_fits(into->integer)) {
        return error_set(error, ERROR_LIMIT, "a sum needs more than %d digits", DECIMAL_DIGITS_MAX);
    }
    return true;
}

struct Folding {
    const Measure *measure;
    MeasureCall call;
    const Vector *operands;
    int64_t *codes[MEASURE_INPUTS_MAX];      /* of every row */
    MeasureInput inputs[MEASURE_INPUTS_MAX]; /* of the rows that are being folded */
    Arena *arena;
    Ranking *ranking; /* in place of the measure */
};

bool fold_ignores_repeats(const Expr *aggregate)
{
    if (aggregate_sorts(aggregate))
        return aggregate->is_distinct;
    return fold_is_running(aggregate) ? aggregate->aggregate >= AGGREGATE_MIN
                                      : measure_find(aggregate)->ignores_repeats;
}

static bool encode_numbers(const MeasureCall *call, const Vector *operand, size_t count, int64_t *codes, Error *error)
{
    for (size_t row = 0; row < count; row++) {
        Value value = vector_get(operand, row);
        codes[row] = value.type.kind == TYPE_FLOAT ? float_to_code(value.real) : (int64_t)value.integer;
        if (operand->wide && codes[row] != value.integer)
            return error_set(error, ERROR_LIMIT, "%s is not supported over numbers of more than 18 digits",
                             call->aggregate->aggregate == AGGREGATE_TOP_N ? "top_n" : "DISTINCT in an aggregate");
        if (!task_check_at(call->task, row, error))
            return false;
    }
    return true;
}

static bool encode(Folding *folding, size_t index, size_t count, Error *error)
{
    const Vector *operand = &folding->operands[index];
    int64_t *codes = folding->codes[index] = arena_try_alloc(folding->arena, 2 * count * sizeof *codes, error);
    if (!codes)
        return false;
    folding->inputs[index].codes = codes + count;
    if (operand->type.kind != TYPE_TEXT)
        return encode_numbers(&folding->call, operand, count, codes, error);
    Dictionary *dictionary =
        arena_own(folding->arena, dictionary_new(NULL, NULL, folding->call.task), (GDestroyNotify)dictionary_unref);
    folding->inputs[index].dictionary = dictionary;
    for (size_t first = 0; first < count; first += BATCH_ROWS) {
        Vector part = vector_from(operand, first);
        if (!task_check(folding->call.task, error) ||
            !dictionary_intern(dictionary, part.texts, part.nulls, MIN(BATCH_ROWS, count - first), codes + first,
                               error))
            return false;
    }
    return true;
}

Folding *folding_new(Task *task, Arena *arena, const Expr *aggregate, const Vector *operands, size_t row_count,
                     Error *error)
{
    Folding *folding = ARENA_NEW(arena, Folding, 1);
    if (fold_ranks_rows(aggregate)) {
        folding->ranking = ranking_new(task, arena, aggregate, operands, row_count, error);
        return folding->ranking ? folding : NULL;
    }
    Arena *scratch = arena_new_in(arena);
    *folding = (Folding){measure_find(aggregate), {aggregate, task, scratch, scratch}, operands, .arena = arena};
    for (size_t i = 0; i < folding->measure->input_count; i++) {
        if (!encode(folding, i, row_count, error))
            return NULL;
    }
    return folding;
}

const uint32_t *folding_order(const Folding *folding)
{
    return folding->ranking ? ranking_order(folding->ranking) : NULL;
}

bool folding_value(Folding *folding, const uint32_t *rows, size_t count, Value *value, Error *error)
{
    if (folding->ranking)
        return ranking_value(folding->ranking, rows, count, value, error);
    const Measure *measure = folding->measure;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool has_null = false;
        for (size_t k = 0; k < measure->input_count; k++) {
            folding->inputs[k].codes[kept] = folding->codes[k][rows[i]];
            has_null = has_null || vector_is_null(&folding->operands[k], rows[i]);
        }
        kept += !has_null;
        if (!task_check_at(folding->call.task, i + 1, error))
            return false;
    }
    arena_reset(folding->call.scratch);
    Slice state = {0};
    if (!task_check(folding->call.task, error) ||
        (kept && !measure->reduce(&folding->call, folding->inputs, kept, &state, error)) ||
        !measure->finish(&folding->call, &state, state.length > 0, value, error))
        return false;
    if (value->type.kind == TYPE_TEXT && !value->is_null)
        value->text.data = arena_string(folding->arena, value->text);
    return true;
}

bool fold_make_column(Arena *arena, Vector *column, bool has_nulls, size_t count, Error *error)
{
    size_t value_bytes = count * vector_item_bytes(column);
    column->data = arena_try_alloc(arena, value_bytes + count * has_nulls, error);
    column->nulls = column->data && has_nulls ? (uint8_t *)column->data + value_bytes : NULL;
    return column->data;
}

bool fold_send(const Rows *rows, const Vector *extra, size_t extra_count, size_t row_count, Sink sink, Error *error)
{
    size_t count = rows->column_count + extra_count;
    g_autofree Vector *columns = g_new(Vector, count);
    for (size_t i = 0; i < count; i++)
        columns[i] = i < rows->column_count ? rows->columns[i] : extra[i - rows->column_count];
    return rows_send(&(Rows){columns, count, row_count, .task = rows->task}, NULL, row_count, sink, error);
}
