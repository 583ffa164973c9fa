/* The window operator. It holds its input, and sorts it once for each run of calls that order it alike. */
#include "query/sql/window.h"

#include "query/sql/fold.h"
#include "query/sql/keys.h"

enum { STEP_ROWS = 1 << 16 };

typedef struct {
    Plan plan;
    Plan *input;
    const WindowCall *calls;
    size_t count;
} WindowPlan;

typedef struct {
    Task *task;
    const Vector *from;
    Vector *to;
    Sorted sorted;
} Gathering;

static bool gather_step(void *context, size_t step, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Gathering *gathering = context;
    g_autoptr(Arena) scratch = arena_new(gathering->task);
    size_t end = MIN((step + 1) * STEP_ROWS, gathering->sorted.count);
    for (size_t first = step * STEP_ROWS; first < end; first += BATCH_ROWS) {
        size_t count = MIN(end - first, BATCH_ROWS);
        arena_reset(scratch);
        Vector part = vector_gather(scratch, gathering->from, gathering->sorted.rows + first, count);
        Vector to = vector_from(gathering->to, first);
        memcpy(to.data, part.data, count * vector_item_bytes(&to));
        if (to.nulls)
            memcpy(to.nulls, part.nulls, count);
    }
    return task_check(gathering->task, error);
}

static bool gather_by_place(Arena *arena, const Vector *column, Sorted sorted, Vector *result, Error *error)
{
    Gathering gathering = {arena_task(arena), column, result, sorted};
    *result = *column;
    return fold_make_column(arena, result, column->nulls, sorted.count, error) &&
           task_parallel(gathering.task, (sorted.count + STEP_ROWS - 1) / STEP_ROWS, gather_step, &gathering, error);
}

/* Each input column is gathered once for a sorting, into `by_place`. */
static bool compute_call(const WindowCall *call, const Rows *rows, Sorted sorted, Arena *scratch, Vector *by_place,
                         Vector *results, Error *error)
{
    Vector *columns = ARENA_NEW(scratch, Vector, call->column_count);
    for (size_t i = window_needs_peers(call) ? call->partition_count : call->key_count; i < call->column_count; i++) {
        Vector *gathered = &by_place[call->columns[i]];
        if (call->is_constant[i])
            *gathered = rows->columns[call->columns[i]];
        if (!gathered->data && !gather_by_place(scratch, &rows->columns[call->columns[i]], sorted, gathered, error))
            return false;
        columns[i] = *gathered;
    }
    return window_compute(call, rows, columns, sorted, results, error);
}

static bool sorts_alike(const WindowCall *a, const WindowCall *b)
{
    bool is_alike = a->key_count == b->key_count && a->partition_count == b->partition_count;
    for (size_t i = 0; is_alike && i < a->key_count; i++)
        is_alike = a->columns[i] == b->columns[i] && a->keys[i].descending == b->keys[i].descending &&
                   a->keys[i].nulls_first == b->keys[i].nulls_first;
    return is_alike;
}

/* Numbers sort much faster than the keys that they stand for. A lone column of whole numbers is its own. */
static bool number_partitions(const Rows *keys, Arena *arena, Vector *numbers, Error *error)
{
    *numbers = keys->columns[0];
    if (keys->column_count == 1 && vector_item_bytes(numbers) == 8 && numbers->type.kind != TYPE_FLOAT &&
        !numbers->nulls)
        return true;
    g_autoptr(Arena) scratch = arena_new(keys->task);
    const KeyIndex *index = key_index_new(scratch, keys, error);
    *numbers = (Vector){.type = {TYPE_INT, 0}};
    if (!index || !fold_make_column(arena, numbers, false, keys->count, error))
        return false;
    const uint32_t *firsts = key_index_firsts(index);
    for (size_t row = 0; row < keys->count; row++) {
        numbers->integers[row] = firsts[row];
        if (!task_check_at(keys->task, row, error))
            return false;
    }
    return true;
}

static bool mark_starts(void *context, size_t step, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Gathering *gathering = context;
    const int64_t *numbers = gathering->from->integers;
    const uint32_t *rows = gathering->sorted.rows;
    uint8_t *starts = (uint8_t *)gathering->sorted.starts;
    size_t end = MIN((step + 1) * STEP_ROWS, gathering->sorted.count);
    for (size_t place = MAX(step * STEP_ROWS, 1); place < end; place++)
        starts[place] = numbers[rows[place]] != numbers[rows[place - 1]];
    return task_check(gathering->task, error);
}

static bool sort_for(const WindowCall *call, const Rows *rows, Arena *scratch, Sorted *sorted, Error *error)
{
    Rows view = {ARENA_ARRAY(scratch, Vector, call->key_count), call->partition_count, rows->count, .task = rows->task};
    for (size_t i = 0; i < call->key_count; i++)
        view.columns[i] = rows->columns[call->columns[i]];
    /* The partitions' numbers take the place of their last column. */
    size_t first = MAX(call->partition_count, 1) - 1;
    Vector numbers = {0};
    if (call->partition_count && !number_partitions(&view, scratch, &numbers, error))
        return false;
    if (call->partition_count)
        view.columns[first] = numbers;
    view.column_count = call->key_count;
    uint32_t *order = rows_sort(&view, call->keys + first, call->key_count - first, PLAN_ALL_ROWS, error);
    *sorted = (Sorted){rows->count, arena_own(scratch, order, memory_free), NULL};
    if (!order || !call->partition_count)
        return order;
    sorted->starts = arena_try_alloc(scratch, rows->count, error);
    return sorted->starts && task_parallel(rows->task, (rows->count + STEP_ROWS - 1) / STEP_ROWS, mark_starts,
                                           &(Gathering){rows->task, &numbers, NULL, *sorted}, error);
}

static bool window_run(Plan *base, Sink sink, Error *error)
{
    const WindowPlan *plan = (const WindowPlan *)base;
    g_autoptr(Rows) rows = rows_collect(plan->input, error);
    if (!rows || rows->count == 0)
        return rows;
    Vector *results = ARENA_ARRAY(rows->arena, Vector, plan->count);
    for (size_t first = 0, i = 0; first < plan->count; first = i) {
        g_autoptr(Arena) scratch = arena_new(rows->task);
        Vector *by_place = ARENA_NEW(scratch, Vector, rows->column_count);
        Sorted sorted;
        if (!sort_for(&plan->calls[first], rows, scratch, &sorted, error))
            return false;
        for (; i < plan->count && sorts_alike(&plan->calls[first], &plan->calls[i]); i++) {
            if (!compute_call(&plan->calls[i], rows, sorted, scratch, by_place, &results[i], error))
                return false;
        }
    }
    return fold_send(rows, results, plan->count, rows->count, sink, error);
}

Plan *plan_window(Plan *input, const WindowCall *calls, size_t count)
{
    static const PlanKind kind = {window_run, NULL, NULL};
    PlanColumn *columns = plan_extend_columns(input, count);
    for (size_t i = 0; i < count; i++)
        columns[input->column_count + i] = (PlanColumn){.name = "", .type = calls[i].type};
    WindowPlan plan = {{&kind, input->query, columns, input->column_count + count}, input, calls, count};
    return arena_copy(input->query->arena, &plan, sizeof plan);
}
