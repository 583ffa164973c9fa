/* A window call's value at each place, which is a row's position once the rows are sorted for that call. */
#include "query/sql/window.h"

#include "base/number.h"
#include "query/sql/fold.h"

/* A thread takes the partitions that start within so many places. */
enum { STEP_PLACES = 1 << 16 };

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
    const Vector *columns; /* the call's own run of them, by place; those of the partition are missing */
    const Vector *operands;
    Sorted sorted;
    Vector *results;                  /* by row */
    uint32_t *valued, *valued_before; /* with IGNORE NULLS: the places that have a value; how many lie before each */

    Span partition;
    uint32_t *peer_starts; /* the first place of each group of peers in the partition, and then its end */
    size_t peer_count, peers;

    Slider slider;
    Folding *folding;
    uint32_t *places; /* 0, 1, 2, ... */
    Value last_value; /* of the folding, over `slider.frame` */
} Pass;

bool window_needs_peers(const WindowCall *call)
{
    if (call->function >= WINDOW_RANK && call->function <= WINDOW_CUME_DIST)
        return true;
    return (call->function == WINDOW_AGGREGATE || call->function >= WINDOW_FIRST_VALUE) && call->unit != FRAME_ROWS;
}

/* The first place whose ordering is not before `bound`, or with `is_end` the first that is after it. */
static size_t search_range(const Pass *pass, const Vector *bound, size_t place, bool is_end)
{
    SortKey key = pass->call->keys[pass->call->partition_count];
    key.column = 0;
    const Vector *ordering = &pass->columns[pass->call->key_count];
    size_t start = pass->partition.start, count = pass->partition.end - start;
    return start + PARTITION_POINT(count, rows_compare(ordering, start + at, bound, place, &key, 1) < is_end);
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
        return search_range(pass, &pass->columns[call->key_count + 1 + is_end], place, is_end);
    return pass->peer_starts[CLAMP((int64_t)pass->peers + offset, 0, (int64_t)pass->peer_count)];
}

static Span frame_at(const Pass *pass, size_t place)
{
    size_t start = frame_end(pass, place, false);
    size_t end = frame_end(pass, place, true);
    return (Span){start, MAX(start, end)};
}

static bool add_place(const Pass *pass, Value *value, size_t place, Error *error)
{
    const Expr *aggregate = pass->call->aggregate;
    return task_check_at(pass->task, place, error) &&
           fold_combine(aggregate, value, fold_one(aggregate, pass->operands, place), error);
}

static bool slide(Pass *pass, Span frame, Value *value, Error *error)
{
    const Expr *aggregate = pass->call->aggregate;
    Slider *slider = &pass->slider;
    if (pass->call->start == FRAME_UNBOUNDED && (frame.start != slider->pivot || frame.end < slider->frame.end)) {
        slider->pivot = slider->frame.end = frame.start;
        slider->from_pivot = fold_empty(aggregate);
    } else if (frame.start < slider->frame.start || frame.start > slider->pivot || frame.end < slider->frame.end) {
        slider->pivot = slider->frame.end = frame.end;
        *value = slider->from_pivot = fold_empty(aggregate);
        for (size_t place = frame.end; place-- > frame.start;) {
            if (!add_place(pass, value, place, error))
                return false;
            slider->to_pivot[place] = *value;
        }
    }
    for (size_t place = slider->frame.end; place < frame.end; place++) {
        if (!add_place(pass, &slider->from_pivot, place, error))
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
    bool is_new = place == pass->partition.start || frame.start != pass->slider.frame.start ||
                  frame.end != pass->slider.frame.end;
    if (is_new &&
        !folding_value(pass->folding, pass->places + frame.start, frame.end - frame.start, &pass->last_value, error))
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

/* Reads the nth place from `start` on or, if n is negative, before it; but only inside the span. */
static void read_place(const Pass *pass, Span span, size_t start, int64_t n, Value *value)
{
    const uint32_t *before = pass->valued_before;
    if (before)
        span = (Span){before[span.start], before[span.end]};
    int64_t index = (int64_t)(before ? before[start] : start) + n - (n > 0);
    if (index >= (int64_t)span.start && index < (int64_t)span.end)
        *value = vector_get(pass->operands, before ? pass->valued[index] : (size_t)index);
}

/* The functions that take a count, for which NULL gives NULL. */
static bool counted_value(const Pass *pass, size_t place, Value *value, Error *error)
{
    WindowFunction function = pass->call->function;
    Span partition = pass->partition;
    Value operand = vector_get(&pass->operands[function != WINDOW_NTILE], place);
    int64_t count = (int64_t)CLAMP(operand.integer, -INT64_C(0xFFFFFFFF), INT64_C(0xFFFFFFFF));
    if (operand.is_null)
        return true;
    if (function == WINDOW_LAG || function == WINDOW_LEAD) {
        int64_t ahead = function == WINDOW_LAG ? -count : count;
        *value = vector_get(&pass->operands[ahead ? 2 : 0], place);
        if (ahead)
            read_place(pass, partition, place + (ahead > 0), ahead, value);
    } else if (count < 1) {
        return error_set(error, ERROR_INVALID, "ntile and nth_value need a number above 0");
    } else if (function == WINDOW_NTILE) {
        value->is_null = false;
        value->integer = tile_of((int64_t)(place - partition.start), (int64_t)(partition.end - partition.start), count);
    } else {
        Span frame = frame_at(pass, place);
        read_place(pass, frame, frame.start, count, value);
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
        bool is_first = call->function == WINDOW_FIRST_VALUE;
        read_place(pass, frame, is_first ? frame.start : frame.end, is_first ? 1 : -1, value);
        return true;
    }
    default:
        return counted_value(pass, place, value, error);
    }
}

static bool starts_partition(Sorted sorted, size_t place)
{
    return place == 0 || (sorted.starts && sorted.starts[place]);
}

static bool is_peer(const Pass *pass, size_t place, size_t key_count)
{
    const SortKey *keys = pass->call->keys + pass->call->partition_count;
    const Vector *first = &pass->columns[keys->column];
    if (vector_item_bytes(first) == 8 && first->type.kind != TYPE_FLOAT &&
        first->integers[place - 1] != first->integers[place])
        return false;
    return rows_compare(pass->columns, place - 1, pass->columns, place, keys, key_count) == 0;
}

static bool enter_partition(Pass *pass, Error *error)
{
    const WindowCall *call = pass->call;
    size_t start = pass->partition.end;
    size_t key_count = window_needs_peers(call) ? call->key_count - call->partition_count : 0;
    size_t place = start + 1;
    pass->peer_starts[0] = (uint32_t)start;
    pass->peer_count = 1;
    for (; place < pass->sorted.count && !starts_partition(pass->sorted, place); place++) {
        if (key_count && !is_peer(pass, place, key_count))
            pass->peer_starts[pass->peer_count++] = (uint32_t)place;
        if (!task_check_at(pass->task, place, error))
            return false;
    }
    pass->peer_starts[pass->peer_count] = (uint32_t)place;
    pass->partition = (Span){start, place};
    pass->peers = 0;
    return true;
}

static bool start_aggregate(Pass *pass, const Rows *rows, Arena *scratch, Error *error)
{
    const Expr *aggregate = pass->call->aggregate;
    if (fold_is_running(aggregate)) {
        pass->slider.from_pivot = fold_empty(aggregate);
        if (pass->call->start == FRAME_UNBOUNDED)
            return true;
        pass->slider.to_pivot = arena_try_alloc(scratch, rows->count * sizeof(Value), error);
        return pass->slider.to_pivot;
    }
    pass->places = arena_try_alloc(scratch, rows->count * sizeof *pass->places, error);
    if (!pass->places || !task_fault_in(rows->task, pass->places, rows->count * sizeof *pass->places, error))
        return false;
    for (uint32_t place = 0; place < rows->count; place++)
        pass->places[place] = place;
    pass->folding = folding_new(rows->task, rows->arena, aggregate, pass->operands, rows->count, error);
    return pass->folding;
}

static bool list_valued(Pass *pass, size_t row_count, Arena *scratch, Error *error)
{
    pass->valued = arena_try_alloc(scratch, (2 * row_count + 1) * sizeof(uint32_t), error);
    if (!pass->valued)
        return false;
    pass->valued_before = pass->valued + row_count;
    pass->valued_before[0] = 0;
    for (size_t place = 0; place < row_count; place++) {
        pass->valued[pass->valued_before[place]] = (uint32_t)place;
        pass->valued_before[place + 1] = pass->valued_before[place] + !vector_is_null(pass->operands, place);
        if (!task_check_at(pass->task, place, error))
            return false;
    }
    return true;
}

/* A step's partitions lie before the next step's, so with one more item each they can share `peer_starts`. */
static bool compute_step(void *context, size_t step, unsigned worker G_GNUC_UNUSED, Error *error)
{
    Pass pass = *(const Pass *)context;
    const Sorted sorted = pass.sorted;
    Vector results = *pass.results;
    size_t place = step * STEP_PLACES, end = MIN(place + STEP_PLACES, sorted.count);
    while (place < end && !starts_partition(sorted, place))
        place++;
    pass.partition.end = place;
    pass.peer_starts += place + step;
    for (; place < MAX(end, pass.partition.end); place++) {
        if (place == pass.partition.end && !enter_partition(&pass, error))
            return false;
        pass.peers += place == pass.peer_starts[pass.peers + 1];
        size_t later = sorted.rows[MIN(place + (size_t)2 * PREFETCH_ROWS, sorted.count - 1)];
        __builtin_prefetch((char *)results.data + later * vector_item_bytes(&results), 1);
        if (results.nulls)
            __builtin_prefetch(results.nulls + later, 1);
        Value value;
        if (!task_check_at(pass.task, place, error) || !value_at(&pass, place, &value, error))
            return false;
        vector_set(&results, sorted.rows[place], value);
    }
    return true;
}

static bool make_results(const Pass *pass, const Rows *rows, Error *error)
{
    const WindowCall *call = pass->call;
    bool reads_operand = call->function == WINDOW_AGGREGATE || call->function >= WINDOW_LAG;
    bool is_wide = call->function == WINDOW_AGGREGATE && call->aggregate->aggregate == AGGREGATE_SUM;
    for (size_t i = call->first_operand; reads_operand && i < call->column_count; i++)
        is_wide |= pass->columns[i].wide;
    *pass->results = (Vector){.type = call->type, .wide = is_wide && type_is_exact(call->type)};
    bool has_nulls = reads_operand || call->function == WINDOW_NTILE;
    return fold_make_column(rows->arena, pass->results, has_nulls, rows->count, error) &&
           task_fault_in(rows->task, pass->results->data, rows->count * (vector_item_bytes(pass->results) + has_nulls),
                         error);
}

bool window_compute(const WindowCall *call, const Rows *rows, const Vector *columns, Sorted sorted, Vector *results,
                    Error *error)
{
    g_autoptr(Arena) scratch = arena_new(rows->task);
    size_t steps = (rows->count + STEP_PLACES - 1) / STEP_PLACES;
    Pass pass = {call, rows->task, columns, columns + call->first_operand, sorted, .results = results};
    pass.peer_starts = arena_try_alloc(scratch, (rows->count + steps + 1) * sizeof(uint32_t), error);
    return pass.peer_starts && make_results(&pass, rows, error) &&
           (call->function != WINDOW_AGGREGATE || start_aggregate(&pass, rows, scratch, error)) &&
           (!call->ignores_nulls || call->function < WINDOW_LAG || list_valued(&pass, rows->count, scratch, error)) &&
           task_parallel_on(rows->task, pass.folding ? 1 : task_threads(rows->task), steps, compute_step, &pass, error);
}
