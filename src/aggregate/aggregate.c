/* The course of a scan: plan, read the blocks on every thread, then hand over each grouping's result. */
#include "aggregate/aggregate.h"

#include "aggregate/collector.h"
#include "aggregate/emit.h"
#include "aggregate/top.h"

/* With no limit on memory, a scan still stops growing here and spills. */
#define SCAN_BYTES_MAX ((size_t)16 << 30)

enum {
    STEP_BLOCKS_MAX = 16,
    STEPS_A_WORKER = 16,
    /* Past this, reading the rows again costs less than more fresh memory: the next round reuses this one's. */
    REREAD_BYTES_A_ROW = 384,
    ROUND_BYTES_MIN = 16 << 20,
};

/* One reading of the route, for as many plans as fit in memory together. */
typedef struct {
    const Pass *pass;
    Plan *plans;
    Collector **collectors;
    size_t plan_count, step_blocks;
    unsigned workers;
    Arena **scratches;
} Round;

static bool collect_step(void *context, size_t step, unsigned worker, Error *error)
{
    const Round *round = context;
    const Route *route = &round->pass->route;
    for (size_t i = step * round->step_blocks; i < MIN((step + 1) * round->step_blocks, route->count); i++) {
        arena_reset(round->scratches[worker]);
        Frame *frame = pass_read(round->pass, &route->visits[i], round->scratches[worker], error);
        if (!frame)
            return false;
        for (size_t plan = 0; frame->count && plan < round->plan_count; plan++)
            if (!collector_add(round->collectors[plan], worker, frame))
                return false;
    }
    return true;
}

static bool collect(Round *round, Error *error)
{
    Task *task = round->pass->operands.task;
    g_autoptr(Arena) arena = arena_new(task);
    round->scratches = ARENA_ARRAY(arena, Arena *, round->workers);
    for (unsigned worker = 0; worker < round->workers; worker++)
        round->scratches[worker] = arena_new_in(arena);
    size_t block_count = round->pass->route.count, blocks_max = MAX(STEP_BLOCKS_MAX / MAX(round->plan_count / 4, 1), 1);
    round->step_blocks = CLAMP(block_count / MAX(round->workers * STEPS_A_WORKER, 1), 1, blocks_max);
    size_t step_count = (block_count + round->step_blocks - 1) / round->step_blocks;
    return task_parallel_on(task, round->workers, step_count, collect_step, round, error);
}

static unsigned count_workers(const Pass *pass, const Plan *plans, size_t count)
{
    size_t wanted = pass->route.row_count / ROWS_A_WORKER_MIN;
    /* A row of stored bitmaps may be megabytes long. */
    for (size_t i = 0; i < count; i++)
        if (plans[i].measure_count && pass->operands.relation->is_rollup)
            wanted = MAX(wanted, pass->route.count / 4);
    return (unsigned)CLAMP(wanted, 1, task_threads(pass->operands.task));
}

/* Takes the first plan, and as many more as fit. Reading the blocks again costs far less than spilling. */
static Round start_round(const Pass *pass, Plan *plans, size_t count, Arena *arena)
{
    Round round = {.pass = pass, .plans = plans, .workers = count_workers(pass, plans, count)};
    size_t memory_bytes = MIN(budget_free_bytes(task_budget(pass->operands.task)) / 4 * 3, SCAN_BYTES_MAX);
    size_t worthwhile_bytes = MIN(memory_bytes, MAX(pass->route.row_count * REREAD_BYTES_A_ROW, ROUND_BYTES_MIN));
    size_t *wanted_bytes = ARENA_ARRAY(arena, size_t, count), taken_bytes = 0;
    for (; round.plan_count < count; round.plan_count++) {
        size_t bytes = MIN(collector_wanted_bytes(&plans[round.plan_count], round.workers), memory_bytes);
        if (round.plan_count && taken_bytes + bytes > worthwhile_bytes)
            break;
        taken_bytes += wanted_bytes[round.plan_count] = bytes;
    }
    round.collectors = ARENA_ARRAY(arena, Collector *, round.plan_count);
    for (size_t i = 0; i < round.plan_count; i++) {
        size_t share_bytes = wanted_bytes[i] + (memory_bytes - taken_bytes) / round.plan_count;
        round.collectors[i] = collector_new(&plans[i], share_bytes, &round.workers, arena);
    }
    return round;
}

/* Sums start one word wide, which is fastest. If one outgrows that, the groupings that are left start again. */
typedef struct {
    size_t done_count;
    bool is_wide, needs_wide;
} Progress;

static bool run_round(const Pass *pass, Plan *plans, size_t count, Progress *progress, Error *error)
{
    g_autoptr(Arena) arena = arena_new(pass->operands.task);
    Round round = start_round(pass, plans, count, arena);
    if (!collect(&round, error)) {
        for (size_t i = 0; i < round.plan_count; i++)
            progress->needs_wide |= collector_needs_wide(round.collectors[i]);
        return false;
    }
    plans->scan->rows_read += pass->route.row_count;
    for (size_t i = 0; i < round.plan_count; i++, progress->done_count++) {
        Runs *runs = collector_finish(round.collectors[i], error);
        if (!runs || !emit_groups(&plans[i], runs, error))
            return false;
        runs_clear(runs);
    }
    return true;
}

static bool share_sources(Operands *operands, const Grouping *groupings, size_t count, Error *error)
{
    const Expr **keys = NULL;
    size_t key_count = 0;
    for (const Grouping *grouping = groupings; grouping < groupings + count; grouping++)
        for (size_t i = 0; i < grouping->key_count; i++)
            ARENA_PUSH(operands->arena, keys, key_count, grouping->keys[i]);
    if (!operands_check(operands, keys, key_count, error))
        return false;
    keys_share_sources(operands, keys, key_count, count);
    return true;
}

static bool run_remaining(Scan *scan, Grouping *groupings, size_t count, Progress *progress, Error *error)
{
    g_autoptr(Arena) arena = arena_new(scan->task);
    Pass pass;
    Plan *plans = ARENA_ARRAY(arena, Plan, count);
    size_t first = progress->done_count;
    if (!pass_start(&pass, scan, arena, error) ||
        (count > 1 && !share_sources(&pass.operands, groupings, count, error)))
        return false;
    for (size_t i = first; i < count; i++)
        if (!plan_make(&pass.operands, scan, &pass.filter, &groupings[i], progress->is_wide, &plans[i], error))
            return false;
    if (count == 1 && !top_narrow_groups(&pass, plans, error))
        return false;
    while (progress->done_count < count)
        if (!run_round(&pass, plans + progress->done_count, count - progress->done_count, progress, error))
            return false;
    return true;
}

bool aggregate_run(Scan *scan, Grouping *groupings, size_t count, Error *error)
{
    Progress progress = {0};
    if (run_remaining(scan, groupings, count, &progress, error))
        return true;
    progress.is_wide = true;
    return progress.needs_wide && run_remaining(scan, groupings, count, &progress, error);
}
