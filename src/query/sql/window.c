/* Window functions. A "place" is a row's position once the rows are sorted for one call. */
#include "query/sql/fold.h"
#include "query/sql/operators.h"

typedef struct {
    Plan plan;
    Plan *input;
    const WindowCall *calls;
    size_t count;
} WindowPlan;

typedef struct {
    size_t start, end; /* the end is excluded */
} Span;

/* A running aggregate of a frame that moves forward, in constant time for each place: it is the stored value from the
 * frame's start to the pivot, combined with the running value from there to its end. */
typedef struct {
    Span frame;
    size_t pivot;
    Value *to_pivot; /* by place */
    Value from_pivot;
} Slider;

typedef struct {
    const WindowCall *call;
    Task *task;
    const Vector *columns; /* the call's own run of them */
    const Vector *operands;
    const uint32_t *order; /* the row at each place */

    Span partition;
    uint32_t *peer_starts; /* the first place of each group of peers in the partition, and then its end */
    size_t peer_count, peers;

    Slider slider;
    Folding *folding;
    Value last_value; /* of the folding, over `slider.frame` */
} Pass;

static bool rows_tie(const Pass *pass, size_t place, size_t first_key, size_t end_key)
{
    return rows_compare(pass->columns, pass->order[place - 1], pass->columns, pass->order[place],
                        pass->call->keys + first_key, end_key - first_key) == 0;
}

/* The first place whose ordering is not before `bound`, or with `is_end` the first that is after it. */
static size_t search_range(const Pass *pass, const Vector *bound, uint32_t row, bool is_end)
{
    SortKey key = pass->call->keys[pass->call->partition_count];
    key.column = 0;
    Span span = pass->partition;
    while (span.start < span.end) {
        size_t middle = (span.start + span.end) / 2;
        if (rows_compare(&pass->columns[pass->call->key_count], pass->order[middle], bound, row, &key, 1) < is_end)
            span.start = middle + 1;
        else
            span.end = middle;
    }
    return span.start;
}

static size_t frame_end(const Pass *pass, size_t place, bool is_end)
{
    const WindowCall *call = pass->call;
    FrameReach reach = is_end ? call->end : call->start;
    int64_t offset = (is_end ? call->end_offset : call->start_offset) + is_end;
    if (reach == FRAME_UNBOUNDED)
        return is_end ? pass->partition.end : pass->partition.start;
    if (call->unit == FRAME_ROWS)
        return (size_t)CLAMP((int64_t)place + offset, (int64_t)pass->partition.start, (int64_t)pass->partition.end);
    if (call->unit == FRAME_RANGE && reach != FRAME_CURRENT)
        return search_range(pass, &pass->columns[call->key_count + 1 + is_end], pass->order[place], is_end);
    return pass->peer_starts[CLAMP((int64_t)pass->peers + offset, 0, (int64_t)pass->peer_count)];
}

static Span frame_at(const Pass *pass, size_t place)
{
    size_t start = frame_end(pass, place, false);
    size_t end = frame_end(pass, place, true);
    return (Span){start, MAX(start, end)};
}

static bool slide(Pass *pass, Span frame, Value *value, Error *error)
{
    const Expr *aggregate = pass->call->aggregate;
    Slider *slider = &pass->slider;
    if (frame.start < slider->frame.start || frame.start > slider->pivot || frame.end < slider->frame.end) {
        slider->pivot = slider->frame.end = frame.end;
        *value = slider->from_pivot = fold_empty(aggregate);
        for (size_t place = frame.end; place-- > frame.start;) {
            if (!fold_combine(aggregate, value, fold_one(aggregate, pass->operands, pass->order[place]), error))
                return false;
            slider->to_pivot[place] = *value;
        }
    }
    for (size_t place = slider->frame.end; place < frame.end; place++) {
        if (!fold_combine(aggregate, &slider->from_pivot, fold_one(aggregate, pass->operands, pass->order[place]),
                          error))
            return false;
    }
    slider->frame = frame;
    *value = slider->from_pivot;
    return frame.start == slider->pivot || fold_combine(aggregate, value, slider->to_pivot[frame.start], error);
}

static bool aggregate_frame(Pass *pass, size_t place, Value *value, Error *error)
{
    Span frame = frame_at(pass, place);
    if (!pass->folding)
        return slide(pass, frame, value, error);
    bool is_new = place == 0 || frame.start != pass->slider.frame.start || frame.end != pass->slider.frame.end;
    if (is_new &&
        !folding_value(pass->folding, pass->order + frame.start, frame.end - frame.start, &pass->last_value, error))
        return false;
    pass->slider.frame = frame;
    *value = pass->last_value;
    return true;
}

/* The larger tiles come first. */
static int64_t tile_of(int64_t index, int64_t size, int64_t tiles)
{
    int64_t small = size / tiles;
    int64_t in_large = size % tiles * (small + 1);
    return 1 + (index < in_large ? index / (small + 1) : size % tiles + (index - in_large) / small);
}

/* Leaves the value as it is if the place is outside the span. */
static void read_place(const Pass *pass, Span span, int64_t place, Value *value)
{
    if (place >= (int64_t)span.start && place < (int64_t)span.end)
        *value = vector_get(pass->operands, pass->order[place]);
}

/* The functions that take a count, for which NULL gives NULL. */
static bool counted_value(const Pass *pass, size_t place, Value *value, Error *error)
{
    WindowFunction function = pass->call->function;
    Span partition = pass->partition;
    Value operand = vector_get(&pass->operands[function != WINDOW_NTILE], pass->order[place]);
    int64_t count = (int64_t)CLAMP(operand.integer, -INT64_C(0xFFFFFFFF), INT64_C(0xFFFFFFFF));
    if (operand.is_null)
        return true;
    if (function == WINDOW_LAG || function == WINDOW_LEAD) {
        *value = vector_get(&pass->operands[2], pass->order[place]);
        read_place(pass, partition, (int64_t)place + (function == WINDOW_LAG ? -count : count), value);
    } else if (count < 1) {
        return error_set(error, ERROR_INVALID, "ntile and nth_value need a number above 0");
    } else if (function == WINDOW_NTILE) {
        value->is_null = false;
        value->integer = tile_of((int64_t)(place - partition.start), (int64_t)(partition.end - partition.start), count);
    } else {
        Span frame = frame_at(pass, place);
        read_place(pass, frame, (int64_t)frame.start + count - 1, value);
    }
    return true;
}

static bool value_at(Pass *pass, size_t place, Value *value, Error *error)
{
    const WindowCall *call = pass->call;
    size_t size = pass->partition.end - pass->partition.start;
    size_t before = pass->peer_starts[pass->peers] - pass->partition.start;
    *value = (Value){.type = call->type, .is_null = call->function >= WINDOW_NTILE};
    switch (call->function) {
    case WINDOW_AGGREGATE:
        return aggregate_frame(pass, place, value, error);
    case WINDOW_ROW_NUMBER:
        value->integer = place - pass->partition.start + 1;
        return true;
    case WINDOW_RANK:
    case WINDOW_DENSE_RANK:
        value->integer = (call->function == WINDOW_RANK ? before : pass->peers) + 1;
        return true;
    case WINDOW_PERCENT_RANK:
        value->real = before ? (double)before / (double)(size - 1) : 0;
        return true;
    case WINDOW_CUME_DIST:
        value->real = (double)(pass->peer_starts[pass->peers + 1] - pass->partition.start) / (double)size;
        return true;
    case WINDOW_FIRST_VALUE:
    case WINDOW_LAST_VALUE: {
        Span frame = frame_at(pass, place);
        read_place(pass, frame, call->function == WINDOW_FIRST_VALUE ? (int64_t)frame.start : (int64_t)frame.end - 1,
                   value);
        return true;
    }
    default:
        return counted_value(pass, place, value, error);
    }
}

static bool check_now_and_then(const Pass *pass, size_t place, Error *error)
{
    return place % BATCH_ROWS || task_check(pass->task, error);
}

static bool enter_partition(Pass *pass, size_t row_count, Error *error)
{
    const WindowCall *call = pass->call;
    size_t place = pass->partition.start = pass->partition.end;
    pass->peer_count = pass->peers = 0;
    do {
        if (place == pass->partition.start || !rows_tie(pass, place, call->partition_count, call->key_count))
            pass->peer_starts[pass->peer_count++] = (uint32_t)place;
        if (!check_now_and_then(pass, ++place, error))
            return false;
    } while (place < row_count && rows_tie(pass, place, 0, call->partition_count));
    pass->peer_starts[pass->peer_count] = (uint32_t)place;
    pass->partition.end = place;
    return true;
}

static bool start_aggregate(Pass *pass, const Rows *rows, Arena *scratch, Error *error)
{
    const Expr *aggregate = pass->call->aggregate;
    if (!fold_is_running(aggregate)) {
        pass->folding = folding_new(rows->task, rows->arena, aggregate, pass->operands, rows->count, error);
        return pass->folding;
    }
    pass->slider.from_pivot = fold_empty(aggregate);
    pass->slider.to_pivot = arena_try_alloc(scratch, rows->count * sizeof(Value), error);
    return pass->slider.to_pivot;
}

static bool compute_call(const WindowCall *call, const Rows *rows, const uint32_t *order, Vector *results, Error *error)
{
    g_autoptr(Arena) scratch = arena_new(rows->task);
    Vector *columns = ARENA_ARRAY(scratch, Vector, call->column_count);
    for (size_t i = 0; i < call->column_count; i++)
        columns[i] = rows->columns[call->columns[i]];
    Pass pass = {call, rows->task, columns, columns + call->first_operand, .order = order};
    pass.peer_starts = arena_try_alloc(scratch, (rows->count + 1) * sizeof(uint32_t), error);
    if (!pass.peer_starts || !fold_make_column(rows->arena, call->type, rows->count, results, error) ||
        (call->function == WINDOW_AGGREGATE && !start_aggregate(&pass, rows, scratch, error)))
        return false;
    for (size_t place = 0; place < rows->count; place++) {
        if (place == pass.partition.end && !enter_partition(&pass, rows->count, error))
            return false;
        pass.peers += place == pass.peer_starts[pass.peers + 1];
        Value value;
        if (!check_now_and_then(&pass, place, error) || !value_at(&pass, place, &value, error))
            return false;
        vector_set(results, order[place], value);
    }
    return true;
}

static bool sorts_alike(const WindowCall *a, const WindowCall *b)
{
    bool is_alike = a->key_count == b->key_count;
    for (size_t i = 0; is_alike && i < a->key_count; i++)
        is_alike = a->columns[i] == b->columns[i] && a->keys[i].descending == b->keys[i].descending &&
                   a->keys[i].nulls_first == b->keys[i].nulls_first;
    return is_alike;
}

static uint32_t *sort_for(const WindowCall *call, const Rows *rows, Error *error)
{
    SortKey *keys = ARENA_ARRAY(rows->arena, SortKey, call->key_count);
    for (size_t i = 0; i < call->key_count; i++)
        keys[i] = (SortKey){call->columns[i], call->keys[i].descending, call->keys[i].nulls_first};
    return rows_sort(rows, keys, call->key_count, PLAN_ALL_ROWS, error);
}

static bool window_run(Plan *base, Sink sink, Error *error)
{
    const WindowPlan *plan = (const WindowPlan *)base;
    g_autoptr(Rows) rows = rows_collect(plan->input, error);
    if (!rows || rows->count == 0)
        return rows;
    Vector *results = ARENA_ARRAY(rows->arena, Vector, plan->count);
    AUTO_MEMORY uint32_t *order = NULL;
    for (size_t i = 0; i < plan->count; i++) {
        if (i == 0 || !sorts_alike(&plan->calls[i - 1], &plan->calls[i])) {
            memory_free(order);
            order = sort_for(&plan->calls[i], rows, error);
        }
        if (!order || !compute_call(&plan->calls[i], rows, order, &results[i], error))
            return false;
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
