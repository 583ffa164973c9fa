#include "aggregate/emit.h"

#include "aggregate/batches.h"
#include "aggregate/term.h"
#include "aggregate/top.h"

#include <stdatomic.h>

/* Small blocks let a query skip most of a cuboid. Large states need no smaller ones, as each is read by itself. */
enum { ROLLUP_BLOCK_ROWS = 1024 };

typedef struct {
    const Plan *plan;
    const Runs *runs;
    Arena **arenas; /* for each worker, unless there is a sink */
    _Atomic uint64_t group_count;
} Emission;

static Frame *frame_of_groups(const Plan *plan, const Word *rows, size_t count, Arena *arena, Error *error)
{
    Frame *frame = frame_new(plan->operands, arena, count, error);
    keys_unpack(&plan->keys, rows, plan->shape.row_words, frame);
    return frame;
}

static bool write_block(const Plan *plan, uint64_t sequence, const Word *rows, size_t count, Arena *arena, Error *error)
{
    const Grouping *grouping = plan->grouping;
    Cells *cells = ARENA_ARRAY(arena, Cells, aggregate_column_count(grouping)), *next = cells;
    Frame *frame = frame_of_groups(plan, rows, count, arena, error);
    for (size_t i = 0; i < grouping->key_count; i++) {
        const Codes *codes = frame_codes(frame, plan->keys.keys[i].operand);
        if (!codes)
            return false;
        *next++ = (Cells){.codes = codes->values, .nulls = codes->nulls};
    }
    for (size_t i = 0; i < grouping->aggregate_count; next += state_column_count(grouping->aggregates[i++]))
        if (!term_cells(plan, &plan->terms[i], rows, count, arena, next, error))
            return false;
    return table_writer_add(grouping->writer, sequence, cells, count, error);
}

static bool write_portion(void *context, size_t portion, unsigned worker, Error *error)
{
    Emission *emission = context;
    const Plan *plan = emission->plan;
    Word *rows;
    size_t count;
    arena_reset(emission->arenas[worker]);
    if (!runs_read(emission->runs, portion, emission->arenas[worker], &rows, &count, error))
        return false;
    emission->group_count += count;
    Arena *scratch = arena_new_in(emission->arenas[worker]);
    for (uint64_t sequence = (uint64_t)portion << 32; count && plan->grouping->writer; sequence++) {
        size_t taken = MIN(count, ROLLUP_BLOCK_ROWS);
        arena_reset(scratch);
        if (!write_block(plan, sequence, rows, taken, scratch, error))
            return false;
        rows += taken * plan->shape.row_words;
        count -= taken;
    }
    return true;
}

/* With no writer, they are only counted. */
static bool write_portions(Emission *emission, size_t count, Error *error)
{
    Task *task = emission->plan->scan->task;
    g_autoptr(Arena) arena = arena_new(task);
    emission->arenas = ARENA_ARRAY(arena, Arena *, task_threads(task));
    for (unsigned worker = 0; worker < task_threads(task); worker++)
        emission->arenas[worker] = arena_new_in(arena);
    return task_parallel(task, count, write_portion, emission, error);
}

static bool decode_batch(const Plan *plan, const Word *rows, size_t count, Batches *batches, Error *error)
{
    Arena *arena = batches->arena;
    const Grouping *grouping = plan->grouping;
    Vector *columns = ARENA_ARRAY(arena, Vector, grouping->key_count + grouping->aggregate_count);
    Frame *frame = frame_of_groups(plan, rows, count, arena, error);
    for (size_t i = 0; i < grouping->key_count; i++) {
        const Vector *vector = frame_vector(frame, plan->keys.keys[i].operand);
        if (!vector)
            return false;
        columns[i] = *vector;
    }
    for (size_t i = 0; i < grouping->aggregate_count; i++)
        if (!term_values(plan, &plan->terms[i], rows, count, arena, &columns[grouping->key_count + i], error))
            return false;
    return batches_add(batches, (RowBatch){columns, count}, error);
}

static bool decode_portion(void *context, size_t portion, Batches *batches, Error *error)
{
    Emission *emission = context;
    const Plan *plan = emission->plan;
    Word *rows;
    size_t count;
    if (!runs_read(emission->runs, portion, batches->arena, &rows, &count, error))
        return false;
    emission->group_count += count;
    if (!top_narrow_rows(plan, rows, &count, batches->arena, error))
        return false;
    for (size_t first = 0; first < count; first += BATCH_ROWS)
        if (!decode_batch(plan, rows + first * plan->shape.row_words, MIN(BATCH_ROWS, count - first), batches, error))
            return false;
    return true;
}

/* SQL gives one row for an aggregate over no rows. */
static bool decode_empty_total(void *context, size_t step G_GNUC_UNUSED, Batches *batches, Error *error)
{
    Emission *emission = context;
    emission->group_count = 1;
    const Word *row = ARENA_NEW(batches->arena, Word, emission->plan->shape.row_words);
    return decode_batch(emission->plan, row, 1, batches, error);
}

bool emit_groups(const Plan *plan, Runs *runs, Error *error)
{
    Emission emission = {.plan = plan, .runs = runs};
    size_t count = runs_divide(runs);
    Relay relay = {decode_portion, &emission, count, .sink = plan->grouping->sink};
    if (!count && !plan->keys.count)
        relay = (Relay){decode_empty_total, &emission, 1, .sink = relay.sink};
    bool emitted =
        relay.sink.take ? batches_relay(plan->scan->task, &relay, error) : write_portions(&emission, count, error);
    plan->grouping->group_count = emission.group_count;
    return emitted;
}
