#include "aggregate/emit.h"

#include "aggregate/term.h"
#include "aggregate/top.h"
#include "base/lock.h"

#include <stdatomic.h>

typedef struct {
    const Plan *plan;
    const Runs *runs;
    Arena **arenas; /* two for each worker */
    _Atomic uint64_t group_count;

    /* Portions are prepared side by side, and then take turns at the sink. */
    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    size_t turn;
    bool has_failed;
} Emission;

typedef struct {
    Vector *columns;
    size_t count;
} Batch;

typedef struct {
    Batch *batches;
    size_t count;
} Batches;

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
        size_t bytes, taken = rows_in_page(plan, rows, count, &bytes);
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

static bool deliver(Sink sink, Batches batches, Error *error)
{
    for (size_t i = 0; i < batches.count; i++)
        if (!sink.take(sink.context, batches.batches[i].columns, batches.batches[i].count, error))
            return false;
    return true;
}

/* False if an earlier portion failed. */
static bool await_turn(Emission *emission, size_t portion)
{
    LOCK_SCOPE(&emission->lock);
    while (emission->turn != portion)
        pthread_cond_wait(&emission->turn_ended, &emission->lock);
    return !emission->has_failed;
}

static void end_turn(Emission *emission, bool succeeded)
{
    LOCK_SCOPE(&emission->lock);
    emission->turn++;
    emission->has_failed |= !succeeded;
    pthread_cond_broadcast(&emission->turn_ended);
}

static bool emit_portion(void *context, size_t portion, unsigned worker, Error *error)
{
    Emission *emission = context;
    const Plan *plan = emission->plan;
    Arena *arena = emission->arenas[2 * (size_t)worker], *scratch = emission->arenas[2 * (size_t)worker + 1];
    arena_reset(arena);
    Word *rows;
    size_t count = 0;
    bool ok = runs_read(emission->runs, portion, arena, &rows, &count, error);
    emission->group_count += count;
    if (plan->grouping->writer)
        return ok && write_portion(plan, portion, rows, count, scratch, error);
    if (!plan->grouping->sink.take)
        return ok;
    Batches batches = {0};
    ok = ok && decode_portion(plan, rows, count, arena, &batches, error);
    if (await_turn(emission, portion))
        ok = ok && deliver(plan->grouping->sink, batches, error);
    end_turn(emission, ok);
    return ok;
}

/* SQL gives one row for an aggregate over no rows. */
static bool emit_empty_total(const Plan *plan, Arena *arena, Error *error)
{
    Batch batch;
    plan->grouping->group_count = 1;
    return decode_batch(plan, ARENA_NEW(arena, Word, plan->shape.row_words), 1, arena, &batch, error) &&
           deliver(plan->grouping->sink, (Batches){&batch, 1}, error);
}

bool emit_groups(const Plan *plan, Runs *runs, Error *error)
{
    Task *task = plan->scan->task;
    size_t portion_count = runs_divide(runs), arena_count = 2 * MIN(task_threads(task), portion_count);
    g_autoptr(Arena) arena = arena_new(task);
    if (!portion_count && !plan->keys.count && plan->grouping->sink.take)
        return emit_empty_total(plan, arena, error);
    Emission emission = {
        .plan = plan,
        .runs = runs,
        .arenas = ARENA_ARRAY(plan->operands->arena, Arena *, arena_count),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_ended = PTHREAD_COND_INITIALIZER,
    };
    for (size_t i = 0; i < arena_count; i++)
        emission.arenas[i] = arena_new_in(arena);
    bool emitted = task_parallel(task, portion_count, emit_portion, &emission, error);
    plan->grouping->group_count = emission.group_count;
    return emitted;
}
