#include "aggregate/emit.h"

#include "aggregate/batches.h"
#include "aggregate/term.h"
#include "aggregate/top.h"

#include <stdatomic.h>

/* Small blocks let a query skip most of a cuboid. Large states need no smaller ones, as each is read by itself. */
enum { ROLLUP_BLOCK_ROWS = 1024 };

/* What one worker has in hand. */
typedef struct {
    Arena *arena, *scratch;
    Batches batches;
} Desk;

typedef struct {
    const Plan *plan;
    const Runs *runs;
    Desk *desks;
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

static bool write_portion(const Plan *plan, size_t portion, const Word *rows, size_t count, Arena *scratch,
                          Error *error)
{
    for (uint64_t sequence = (uint64_t)portion << 32; count; sequence++) {
        size_t taken = MIN(count, ROLLUP_BLOCK_ROWS);
        arena_reset(scratch);
        if (!write_block(plan, sequence, rows, taken, scratch, error))
            return false;
        rows += taken * plan->shape.row_words;
        count -= taken;
    }
    return true;
}

static bool decode_batch(const Plan *plan, const Word *rows, size_t count, Arena *arena, Batch *batch, Error *error)
{
    const Grouping *grouping = plan->grouping;
    *batch = (Batch){ARENA_ARRAY(arena, Vector, grouping->key_count + grouping->aggregate_count), count};
    Frame *frame = frame_of_groups(plan, rows, count, arena, error);
    for (size_t i = 0; i < grouping->key_count; i++) {
        const Vector *vector = frame_vector(frame, plan->keys.keys[i].operand);
        if (!vector)
            return false;
        batch->columns[i] = *vector;
    }
    for (size_t i = 0; i < grouping->aggregate_count; i++)
        if (!term_values(plan, &plan->terms[i], rows, count, arena, &batch->columns[grouping->key_count + i], error))
            return false;
    return true;
}

static bool decode_portion(const Plan *plan, Word *rows, size_t count, Arena *arena, Batches *batches, Error *error)
{
    if (!top_narrow_rows(plan, rows, &count, arena, error))
        return false;
    for (size_t first = 0; first < count; first += BATCH_ROWS) {
        Batch batch;
        if (!decode_batch(plan, rows + first * plan->shape.row_words, MIN(BATCH_ROWS, count - first), arena, &batch,
                          error))
            return false;
        ARENA_PUSH(arena, batches->batches, batches->count, batch);
    }
    return true;
}

static bool prepare_portion(void *context, size_t portion, unsigned worker, Error *error)
{
    Emission *emission = context;
    const Plan *plan = emission->plan;
    Desk *desk = &emission->desks[worker];
    arena_reset(desk->arena);
    desk->batches = (Batches){0};
    Word *rows;
    size_t count;
    if (!runs_read(emission->runs, portion, desk->arena, &rows, &count, error))
        return false;
    emission->group_count += count;
    if (plan->grouping->writer)
        return write_portion(plan, portion, rows, count, desk->scratch, error);
    return !plan->grouping->sink.take || decode_portion(plan, rows, count, desk->arena, &desk->batches, error);
}

static bool deliver_portion(void *context, size_t portion G_GNUC_UNUSED, unsigned worker, Error *error)
{
    const Emission *emission = context;
    return batches_deliver(emission->desks[worker].batches, emission->plan->grouping->sink, error);
}

/* SQL gives one row for an aggregate over no rows. */
static bool emit_empty_total(const Plan *plan, Arena *arena, Error *error)
{
    Batch batch;
    plan->grouping->group_count = 1;
    return decode_batch(plan, ARENA_NEW(arena, Word, plan->shape.row_words), 1, arena, &batch, error) &&
           batches_deliver((Batches){&batch, 1}, plan->grouping->sink, error);
}

bool emit_groups(const Plan *plan, Runs *runs, Error *error)
{
    Task *task = plan->scan->task;
    size_t count = runs_divide(runs), desk_count = MIN(task_threads(task), count);
    g_autoptr(Arena) arena = arena_new(task);
    if (!count && !plan->keys.count && plan->grouping->sink.take)
        return emit_empty_total(plan, arena, error);
    Emission emission = {.plan = plan, .runs = runs, .desks = ARENA_ARRAY(arena, Desk, desk_count)};
    for (size_t i = 0; i < desk_count; i++)
        emission.desks[i] = (Desk){.arena = arena_new_in(arena), .scratch = arena_new_in(arena)};
    bool emitted = plan->grouping->sink.take
                       ? task_parallel_in_order(task, count, prepare_portion, deliver_portion, &emission, error)
                       : task_parallel(task, count, prepare_portion, &emission, error);
    plan->grouping->group_count = emission.group_count;
    return emitted;
}
