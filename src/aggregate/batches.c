#include "aggregate/batches.h"

RowBatch batch_gather(Arena *arena, const Vector *columns, size_t column_count, const uint32_t *rows, size_t count)
{
    Vector *gathered = ARENA_ARRAY(arena, Vector, column_count);
    for (size_t i = 0; i < column_count; i++) {
        gathered[i] = vector_gather(arena, &columns[i], rows, count);
        /* Whoever reads the texts will wait for each in turn, unless they are on their way. */
        for (size_t row = 0; columns[i].type.kind == TYPE_TEXT && row < count; row++)
            __builtin_prefetch(gathered[i].texts[row].data, 0, 2);
    }
    return (RowBatch){gathered, count};
}

static bool take_staged(void *context, const Vector *columns, size_t count, Error *error)
{
    const SinkStage *stage = context;
    RowBatch batch = {columns, count};
    arena_reset(stage->scratch);
    return (!count || stage->apply(stage->context, &batch, stage->scratch, error)) &&
           (!batch.count || stage->next.take(stage->next.context, batch.columns, batch.count, error));
}

Sink stage_sink(SinkStage *stage)
{
    return (Sink){take_staged, stage};
}

static const SinkStage *stage_of(Sink sink)
{
    return sink.take == take_staged ? sink.context : NULL;
}

bool stages_apply(Sink sink, RowBatch *batch, Arena *arena, Error *error)
{
    for (const SinkStage *stage = stage_of(sink); stage && batch->count; stage = stage_of(stage->next))
        if (!stage->apply(stage->context, batch, arena, error))
            return false;
    return true;
}

Sink stages_end(Sink sink)
{
    return stage_of(sink) ? stages_end(stage_of(sink)->next) : sink;
}

bool batches_add(Batches *batches, RowBatch batch, Error *error)
{
    if (!task_check(arena_task(batches->arena), error) || !stages_apply(batches->sink, &batch, batches->arena, error))
        return false;
    if (batch.count)
        ARENA_PUSH(batches->arena, batches->items, batches->count, batch);
    return true;
}

typedef struct {
    Relay *relay;
    Batches *desks; /* what each worker has in hand */
} Office;

static bool prepare_step(void *context, size_t step, unsigned worker, Error *error)
{
    const Office *office = context;
    Batches *batches = &office->desks[worker];
    arena_reset(batches->arena);
    *batches = (Batches){batches->arena, .sink = office->relay->sink};
    return office->relay->make(office->relay->context, step, batches, error);
}

static bool deliver_step(void *context, size_t step, unsigned worker, Error *error)
{
    const Office *office = context;
    Batches batches = office->desks[worker];
    Sink sink = stages_end(office->relay->sink);
    office->relay->reached_count = step + 1;
    for (const RowBatch *batch = batches.items; batches.count--; batch++)
        if (!sink.take(sink.context, batch->columns, batch->count, error))
            return false;
    return true;
}

bool batches_relay(Task *task, Relay *relay, Error *error)
{
    g_autoptr(Arena) arena = arena_new(task);
    size_t desk_count = MIN(task_threads(task), relay->step_count);
    Office office = {relay, ARENA_ARRAY(arena, Batches, desk_count)};
    for (size_t i = 0; i < desk_count; i++)
        office.desks[i].arena = arena_new_in(arena);
    return task_parallel_in_order(task, relay->step_count, prepare_step, deliver_step, &office, error);
}
