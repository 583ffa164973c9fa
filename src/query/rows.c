#include "query/rows.h"

#include "aggregate/batches.h"

#define HELD_ROWS_MAX UINT32_MAX

enum { RECENT_COPY_BITS = 14, SHARING_ROWS_MIN = 16 * BATCH_ROWS, SENDING_STEP_ROWS = 2 * BATCH_ROWS };

Rows *rows_new(Task *task, const PlanColumn *columns, size_t column_count)
{
    Arena *arena = arena_new(task);
    Rows *rows = ARENA_NEW(arena, Rows, 1);
    *rows = (Rows){ARENA_NEW(arena, Vector, column_count), column_count, .task = task, .arena = arena};
    for (size_t i = 0; i < column_count; i++)
        rows->columns[i].type = columns[i].type;
    return rows;
}

void rows_free(Rows *rows)
{
    if (!rows)
        return;
    for (size_t i = 0; i < rows->column_count; i++) {
        memory_free(rows->columns[i].data);
        memory_free(rows->columns[i].nulls);
    }
    arena_free(rows->arena);
}

static bool resize_column(const Rows *rows, Vector *column, size_t capacity, Error *error)
{
    Budget *budget = task_budget(rows->task);
    void *data = memory_resize(budget, column->data, capacity * vector_item_bytes(column), error);
    if (!data)
        return false;
    column->data = data;
    if (!column->nulls)
        return true;
    uint8_t *nulls = memory_resize(budget, column->nulls, capacity, error);
    if (nulls)
        column->nulls = nulls;
    return nulls;
}

static bool reserve(Rows *rows, size_t count, Error *error)
{
    if (count <= rows->capacity - rows->count)
        return true;
    if (count > HELD_ROWS_MAX - rows->count)
        return error_set(error, ERROR_LIMIT, "a query cannot hold more than %u rows", HELD_ROWS_MAX);
    size_t capacity = MIN(MAX(rows->count + count, 2 * rows->capacity), HELD_ROWS_MAX);
    for (size_t i = 0; i < rows->column_count; i++)
        if (!resize_column(rows, &rows->columns[i], capacity, error))
            return false;
    rows->capacity = capacity;
    return true;
}

static bool widen_column(const Rows *rows, Vector *column, Error *error)
{
    Int128 *wides = memory_alloc(task_budget(rows->task), rows->capacity * sizeof *wides, error);
    if (!wides)
        return false;
    for (size_t row = 0; row < rows->count; row++)
        wides[row] = column->integers[row];
    memory_free(column->data);
    column->wides = wides;
    column->wide = true;
    return true;
}

static bool copy_texts(Arena *arena, const Slice *texts, size_t count, Slice *copies, Error *error)
{
    size_t bytes = 0;
    for (size_t row = 0; row < count; row++)
        bytes += texts[row].length;
    char *out = arena_try_alloc(arena, bytes, error);
    for (size_t row = 0; out && row < count; row++) {
        copies[row] = (Slice){out, texts[row].length};
        if (texts[row].length)
            out = mempcpy(out, texts[row].data, texts[row].length);
    }
    return out;
}

/* Texts mostly come from dictionaries, so one that comes again has the same address. Sharing its copy saves memory,
 * and keeps the texts in the processor's cache when rows are read in another order. */
static Slice *recent_copy(const Rows *rows, Slice text)
{
    return &rows->recent_copies[(uintptr_t)text.data * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_COPY_BITS)];
}

static bool share_texts(const Rows *rows, const Slice *texts, size_t count, Slice *copies, Error *error)
{
    for (size_t row = 0; row < count; row++) {
        Slice text = texts[row], *copy = recent_copy(rows, text);
        if (row > 0 && text.data == texts[row - 1].data && text.length == texts[row - 1].length) {
            copies[row] = copies[row - 1];
            continue;
        }
        if ((!copy->data || !slice_equal(*copy, text)) && !copy_texts(rows->arena, &text, 1, copy, error))
            return false;
        copies[row] = *copy;
    }
    return true;
}

static bool append_column(Rows *rows, Vector *column, const Vector *added, size_t count, Error *error)
{
    if (added->nulls) {
        if (!column->nulls && !(column->nulls = memory_alloc(task_budget(rows->task), rows->capacity, error)))
            return false;
        memcpy(column->nulls + rows->count, added->nulls, count);
    }
    if (added->wide && !column->wide && !widen_column(rows, column, error))
        return false;
    Vector end = vector_from(column, rows->count);
    if (column->type.kind == TYPE_TEXT)
        return rows->recent_copies ? share_texts(rows, added->texts, count, end.texts, error)
                                   : copy_texts(rows->arena, added->texts, count, end.texts, error);
    if (column->wide == added->wide)
        memcpy(end.data, added->data, count * vector_item_bytes(column));
    else
        for (size_t row = 0; row < count; row++)
            end.wides[row] = added->integers[row];
    return true;
}

bool rows_append(Rows *rows, const Vector *columns, size_t count, Error *error)
{
    if (count == 0)
        return true;
    if (!reserve(rows, count, error))
        return false;
    if (rows->count >= SHARING_ROWS_MIN && !rows->recent_copies)
        rows->recent_copies = ARENA_NEW(rows->arena, Slice, 1 << RECENT_COPY_BITS);
    for (size_t i = 0; i < rows->column_count; i++)
        if (!append_column(rows, &rows->columns[i], &columns[i], count, error))
            return false;
    rows->count += count;
    return true;
}

static bool take_rows(void *rows, const Vector *columns, size_t count, Error *error)
{
    return rows_append(rows, columns, count, error);
}

Sink rows_sink(Rows *rows)
{
    return (Sink){take_rows, rows};
}

Rows *rows_collect(Plan *plan, Error *error)
{
    g_autoptr(Rows) rows = rows_new(plan->query->task, plan->columns, plan->column_count);
    return plan_run(plan, rows_sink(rows), error) ? g_steal_pointer(&rows) : NULL;
}

static Int128 integer_at(const Vector *vector, size_t row)
{
    return vector->wide ? vector->wides[row] : vector->integers[row];
}

static int compare_cells(const Vector *left, size_t a, const Vector *right, size_t b)
{
    if (left->type.kind == TYPE_TEXT)
        return slice_compare(left->texts[a], right->texts[b]);
    bool is_float = left->type.kind == TYPE_FLOAT;
    Int128 x = is_float ? rows_float_order(left->reals[a]) : integer_at(left, a);
    Int128 y = is_float ? rows_float_order(right->reals[b]) : integer_at(right, b);
    return (x > y) - (x < y);
}

int rows_compare(const Vector *a_columns, size_t a, const Vector *b_columns, size_t b, const SortKey *keys,
                 size_t key_count)
{
    for (const SortKey *key = keys; key < keys + key_count; key++) {
        const Vector *left = &a_columns[key->column], *right = &b_columns[key->column];
        int order = vector_is_null(left, a) - vector_is_null(right, b);
        if (order)
            return key->nulls_first ? -order : order;
        order = compare_cells(left, a, right, b);
        if (order)
            return key->descending ? -order : order;
    }
    return 0;
}

typedef struct {
    const Rows *rows;
    const uint32_t *order;
    size_t count;
} Sending;

static RowBatch batch_from(const Rows *rows, size_t first, size_t count, Arena *arena)
{
    Vector *columns = ARENA_ARRAY(arena, Vector, rows->column_count);
    for (size_t i = 0; i < rows->column_count; i++)
        columns[i] = vector_from(&rows->columns[i], first);
    return (RowBatch){columns, count};
}

static bool gather_step(void *context, size_t step, Batches *batches, Error *error)
{
    const Sending *sending = context;
    const Rows *rows = sending->rows;
    size_t end = MIN((step + 1) * SENDING_STEP_ROWS, sending->count);
    for (size_t first = step * SENDING_STEP_ROWS; first < end; first += BATCH_ROWS) {
        size_t count = MIN(end - first, BATCH_ROWS);
        RowBatch batch = sending->order ? batch_gather(batches->arena, rows->columns, rows->column_count,
                                                       sending->order + first, count)
                                        : batch_from(rows, first, count, batches->arena);
        if (!batches_add(batches, batch, error))
            return false;
    }
    return true;
}

bool rows_send(const Rows *rows, const uint32_t *order, size_t count, Sink sink, Error *error)
{
    Relay relay = {gather_step, &(Sending){rows, order, count}, (count + SENDING_STEP_ROWS - 1) / SENDING_STEP_ROWS,
                   .sink = sink};
    return batches_relay(rows->task, &relay, error);
}
