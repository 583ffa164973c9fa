/* The aggregates that sort a group's rows. All rows are ranked once, so that a group has only numbers to sort. */
#include "query/sql/fold.h"

#include <math.h>

struct Ranking {
    const Expr *aggregate;
    const Vector *values;
    uint32_t *order; /* the row at each rank */
    uint32_t *ranks; /* of each row */
    uint32_t *group; /* the rows that are being folded, in order */
    Arena *arena;
};

/* The value itself breaks ties, so that no order of the input shows in the result. */
Ranking *ranking_new(Task *task, Arena *arena, const Expr *aggregate, const Vector *operands, size_t row_count,
                     Error *error)
{
    size_t count = fold_operand_count(aggregate);
    SortKey *keys = ARENA_NEW(arena, SortKey, count);
    for (size_t i = 1; i < count; i++) {
        Int128 direction = aggregate->args[2 * i + 1]->value.integer;
        keys[i - 1] = (SortKey){i, direction & 1, direction & 2};
    }
    Rows rows = {(Vector *)operands, count, row_count, .task = task};
    Ranking *ranking = ARENA_NEW(arena, Ranking, 1);
    *ranking = (Ranking){aggregate, operands, .arena = arena};
    ranking->order = arena_own(arena, rows_sort(&rows, keys, count, PLAN_ALL_ROWS, error), memory_free);
    ranking->ranks = ranking->order ? arena_try_alloc(arena, 2 * row_count * sizeof(uint32_t), error) : NULL;
    if (!ranking->ranks)
        return NULL;
    ranking->group = ranking->ranks + row_count;
    bool ok = task_fault_in(task, ranking->ranks, row_count * sizeof(uint32_t), error);
    for (size_t rank = 0; ok && rank < row_count; rank++) {
        ranking->ranks[ranking->order[rank]] = (uint32_t)rank;
        ok = task_check_at(task, rank, error);
    }
    return ok ? ranking : NULL;
}

const uint32_t *ranking_order(const Ranking *ranking)
{
    return ranking->order;
}

static Value value_at(const Ranking *ranking, size_t index)
{
    return vector_get(ranking->values, ranking->order[ranking->group[index]]);
}

static bool repeats(const Ranking *ranking, size_t index)
{
    return index && value_compare(value_at(ranking, index - 1), value_at(ranking, index)) == 0;
}

static bool check_at(const Ranking *ranking, size_t index, Error *error)
{
    return task_check_at(arena_task(ranking->arena), index, error);
}

static bool find_mode(const Ranking *ranking, size_t count, Value *value, Error *error)
{
    size_t best = 0, longest = 0;
    for (size_t index = 0, length = 0; index < count; index++) {
        length = repeats(ranking, index) ? length + 1 : 1;
        best = length > longest ? index : best;
        longest = MAX(longest, length);
        if (!check_at(ranking, index, error))
            return false;
    }
    *value = value_at(ranking, best);
    return true;
}

static bool join_texts(const Ranking *ranking, size_t count, Value *value, Error *error)
{
    Slice separator = ranking->aggregate->args[1]->value.text;
    g_auto(Buffer) joined = {.budget = task_budget(arena_task(ranking->arena))};
    for (size_t index = 0; index < count; index++) {
        Slice text = value_at(ranking, index).text;
        if (!check_at(ranking, index, error))
            return false;
        if (!(ranking->aggregate->is_distinct && repeats(ranking, index)) &&
            !(buffer_append(&joined, separator.data, index ? separator.length : 0, error) &&
              buffer_append(&joined, text.data, text.length, error)))
            return false;
    }
    char *copy = arena_try_alloc(ranking->arena, joined.length, error);
    if (copy && joined.length)
        memcpy(copy, joined.data, joined.length);
    *value = (Value){.type = value->type, .text = {copy, joined.length}};
    return copy;
}

static bool sum_distinct(const Ranking *ranking, size_t count, Value *value, Error *error)
{
    for (size_t index = 0; index < count; index++) {
        if (!check_at(ranking, index, error) ||
            (!repeats(ranking, index) && !fold_combine(ranking->aggregate, value, value_at(ranking, index), error)))
            return false;
    }
    return true;
}

static int compare_ranks(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* Leaves out the rows with no value. */
static bool sort_group(Ranking *ranking, const uint32_t *rows, size_t *count, Error *error)
{
    size_t kept = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < *count; i++) {
        if (!check_at(ranking, i, error))
            return false;
        if (vector_is_null(ranking->values, rows[i]))
            continue;
        ranking->group[kept] = ranking->ranks[rows[i]];
        is_sorted = is_sorted && (kept == 0 || ranking->group[kept - 1] < ranking->group[kept]);
        kept++;
    }
    if (!is_sorted)
        qsort(ranking->group, kept, sizeof *ranking->group, compare_ranks);
    *count = kept;
    return true;
}

bool ranking_value(Ranking *ranking, const uint32_t *rows, size_t count, Value *value, Error *error)
{
    const Expr *aggregate = ranking->aggregate;
    if (!sort_group(ranking, rows, &count, error))
        return false;
    *value = fold_empty(aggregate);
    if (count == 0)
        return true;
    switch (aggregate->aggregate) {
    case AGGREGATE_PICK:
        /* Rounding must not carry 0.07 of 100 rows past the seventh. */
        *value =
            value_at(ranking, (size_t)MAX(ceil(aggregate->args[1]->value.real * (double)count * (1 - 0x1p-50)), 1) - 1);
        return true;
    case AGGREGATE_MODE:
        return find_mode(ranking, count, value, error);
    case AGGREGATE_JOINED:
        return join_texts(ranking, count, value, error);
    default:
        return sum_distinct(ranking, count, value, error);
    }
}
