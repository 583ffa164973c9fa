/* The course of a scan: plan, read the blocks on every thread, then hand over each grouping's result. */
#include "aggregate/aggregate.h"

#include "aggregate/collector.h"
#include "aggregate/emit.h"
#include "aggregate/top.h"

/* With no limit on memory, a scan still stops growing here and spills. */
#define SCAN_BYTES_MAX ((size_t)16 << 30)

enum { STEP_BLOCKS_MAX = 16, STEPS_A_WORKER = 16 };

typedef struct {
    Scan *scan;
    Arena *arena;
    Pass pass;
    Plan *plans;
    Collector **collectors;
    size_t plan_count, step_blocks;
    unsigned workers;
    Arena **scratches;
} Gathering;

static bool collect_step(void *context, size_t step, unsigned worker, Error *error)
{
    const Gathering *work = context;
    for (size_t i = step * work->step_blocks; i < MIN((step + 1) * work->step_blocks, work->pass.route.count); i++) {
        arena_reset(work->scratches[worker]);
        Frame *frame = pass_read(&work->pass, &work->pass.route.visits[i], work->scratches[worker], error);
        if (!frame)
            return false;
        for (size_t plan = 0; frame->count && plan < work->plan_count; plan++)
            if (!collector_add(work->collectors[plan], worker, frame))
                return false;
    }
    return true;
}

static unsigned count_workers(const Gathering *work)
{
    size_t wanted = work->pass.route.row_count / ROWS_A_WORKER_MIN;
    /* A row of stored bitmaps may be megabytes long. */
    for (size_t i = 0; i < work->plan_count; i++)
        if (work->plans[i].measure_count && work->scan->relation->is_rollup)
            wanted = MAX(wanted, work->pass.route.count / 4);
    return (unsigned)CLAMP(wanted, 1, task_threads(work->scan->task));
}

static void share_key_parts(Gathering *work)
{
    KeyPart **parts = NULL;
    size_t count = 0;
    for (const Plan *plan = work->plans; plan < work->plans + work->plan_count; plan++)
        for (size_t i = 0; i < plan->keys.part_count; i++)
            ARENA_PUSH(work->arena, parts, count, &plan->keys.parts[i]);
    key_parts_share(&work->pass.operands, parts, count);
}

static bool plan_groupings(Gathering *work, Grouping *groupings, size_t count, bool wide, Error *error)
{
    work->plans = ARENA_ARRAY(work->arena, Plan, count);
    for (size_t i = 0; i < count; i++)
        if (!plan_make(&work->pass.operands, work->scan, &work->pass.filter, &groupings[i], wide, &work->plans[i],
                       error))
            return false;
    if (count == 1 && !top_narrow_groups(&work->pass, work->plans, error))
        return false;
    work->plan_count = count;
    if (count > 1)
        share_key_parts(work);
    work->workers = count_workers(work);

    size_t memory_bytes = MIN(budget_free_bytes(task_budget(work->scan->task)) / 4 * 3, SCAN_BYTES_MAX);
    work->collectors = ARENA_ARRAY(work->arena, Collector *, count);
    for (size_t i = 0; i < count; i++)
        work->collectors[i] = collector_new(&work->plans[i], memory_bytes / count, &work->workers, work->arena);
    return true;
}

static bool collect(Gathering *work, Error *error)
{
    g_autoptr(Arena) arena = arena_new(work->scan->task);
    work->scratches = ARENA_ARRAY(work->arena, Arena *, work->workers);
    for (unsigned worker = 0; worker < work->workers; worker++)
        work->scratches[worker] = arena_new_in(arena);
    size_t blocks_max = MAX(STEP_BLOCKS_MAX / MAX(work->plan_count, 1), 1);
    work->step_blocks = CLAMP(work->pass.route.count / MAX(work->workers * STEPS_A_WORKER, 1), 1, blocks_max);
    size_t step_count = (work->pass.route.count + work->step_blocks - 1) / work->step_blocks;
    return task_parallel_on(work->scan->task, work->workers, step_count, collect_step, work, error);
}

/* Sums start one word wide, which is fastest. If one outgrows that, nothing has been handed over yet, and
 * `needs_wide` asks for a second try. */
static bool try_pass(Scan *scan, Grouping *groupings, size_t count, bool *needs_wide, Error *error)
{
    g_autoptr(Arena) arena = arena_new(scan->task);
    Gathering work = {.scan = scan, .arena = arena};
    bool wide = *needs_wide;
    *needs_wide = false;
    if (!pass_start(&work.pass, scan, arena, error) || !plan_groupings(&work, groupings, count, wide, error))
        return false;
    if (!collect(&work, error)) {
        for (size_t i = 0; i < count; i++)
            *needs_wide |= collector_needs_wide(work.collectors[i]);
        return false;
    }
    scan->rows_read += work.pass.route.row_count;
    for (size_t i = 0; i < count; i++) {
        Runs *runs = collector_finish(work.collectors[i], error);
        if (!runs || !emit_groups(&work.plans[i], runs, error))
            return false;
        runs_clear(runs);
    }
    return true;
}

bool aggregate_run(Scan *scan, Grouping *groupings, size_t count, Error *error)
{
    bool needs_wide = false;
    return try_pass(scan, groupings, count, &needs_wide, error) ||
           (needs_wide && try_pass(scan, groupings, count, &needs_wide, error));
}
