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

/* What one worker has in hand. */
typedef struct {
    Arena *arena;
    Batches batches;
} Desk;

typedef struct {
    Relay *relay;
    Desk *desks;
} Office;

static bool prepare_step(void *context, size_t step, unsigned worker, Error *error)
{
    const Office *office = context;
    const Relay *relay = office->relay;
    Desk *desk = &office->desks[worker];
    arena_reset(desk->arena);
    desk->batches = (Batches){0};
    if (!relay->make(relay->context, step, desk->arena, &desk->batches, error))
        return false;
    for (size_t i = 0; i < desk->batches.count; i++)
        if ((i && !task_check(arena_task(desk->arena), error)) ||
            !stages_apply(relay->sink, &desk->batches.items[i], desk->arena, error))
            return false;
    return true;
}

static bool deliver_step(void *context, size_t step, unsigned worker, Error *error)
{
    const Office *office = context;
    Batches batches = office->desks[worker].batches;
    Sink sink = stages_end(office->relay->sink);
    office->relay->reached_count = step + 1;
    for (const RowBatch *batch = batches.items; batches.count--; batch++)
        if (batch->count && !sink.take(sink.context, batch->columns, batch->count, error))
            return false;
    return true;
}

bool batches_relay(Task *task, Relay *relay, Error *error)
{
    g_autoptr(Arena) arena = arena_new(task);
    size_t desk_count = MIN(task_threads(task), relay->step_count);
    Office office = {relay, ARENA_ARRAY(arena, Desk, desk_count)};
    for (size_t i = 0; i < desk_count; i++)
        office.desks[i].arena = arena_new_in(arena);
    return task_parallel_in_order(task, relay->step_count, prepare_step, deliver_step, &office, error);
}
