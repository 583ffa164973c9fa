/* The course of a scan: plan, read the blocks on every thread, then hand over each grouping's result. */
#include "aggregate/aggregate.h"

#include "aggregate/collector.h"
#include "aggregate/emit.h"
#include "aggregate/top.h"

/* With no limit on memory, a scan still stops growing here and spills. */
#define SCAN_BYTES_MAX ((size_t)16 << 30)

enum {
    ROWS_A_WORKER_MIN = 100000, /* fewer are read before a helper would wake */
    STEP_BLOCKS_MAX = 16,
    STEPS_A_WORKER = 16,
};

typedef struct {
    Scan *scan;
    Arena *arena;
    Operands operands;
    Filter filter;
    Route route;
    Plan *plans;
    Collector **collectors;
    size_t plan_count, step_blocks;
    unsigned workers;
    Arena **scratches;
} Pass;

static bool start_pass(Pass *pass, Scan *scan, Arena *arena, Error *error)
{
    *pass = (Pass){.scan = scan, .arena = arena, .operands = operands_new(scan->relation, scan->task, arena)};
    if (!operands_check(&pass->operands, &scan->filter, 1, error) ||
        !filter_plan(&pass->operands, scan->filter, &pass->filter, &pass->route, error))
        return false;
    if (scan->sample_step > 1) {
        Route all = pass->route;
        pass->route.count = pass->route.row_count = 0;
        for (size_t i = 0; i < all.count; i += scan->sample_step) {
            pass->route.visits[pass->route.count++] = all.visits[i];
            pass->route.row_count += table_block_rows(all.visits[i].table, all.visits[i].block);
        }
        pass->operands.row_count = pass->route.row_count;
    }
    return true;
}

static Frame *passing_rows(const Pass *pass, size_t index, Arena *scratch, Error *error)
{
    const Visit *visit = &pass->route.visits[index];
    arena_reset(scratch);
    Frame *frame = frame_of_block(&pass->operands, scratch, visit->table, visit->block, error);
    return filter_apply(&pass->filter, visit->settled_tests, frame);
}

static bool collect_step(void *context, size_t step, unsigned worker, Error *error)
{
    const Pass *pass = context;
    for (size_t i = step * pass->step_blocks; i < MIN((step + 1) * pass->step_blocks, pass->route.count); i++) {
        Frame *frame = passing_rows(pass, i, pass->scratches[worker], error);
        if (!frame)
            return false;
        for (size_t plan = 0; frame->count && plan < pass->plan_count; plan++)
            if (!collector_add(pass->collectors[plan], worker, frame))
                return false;
    }
    return true;
}

static unsigned count_workers(const Pass *pass)
{
    size_t wanted = pass->route.row_count / ROWS_A_WORKER_MIN;
    /* A row of stored bitmaps may be megabytes long. */
    for (size_t i = 0; i < pass->plan_count; i++)
        if (pass->plans[i].measure_count && pass->scan->relation->is_rollup)
            wanted = MAX(wanted, pass->route.count / 4);
    return (unsigned)CLAMP(wanted, 1, task_threads(pass->scan->task));
}

static void share_key_parts(Pass *pass)
{
    KeyPart **parts = NULL;
    size_t count = 0;
    for (const Plan *plan = pass->plans; plan < pass->plans + pass->plan_count; plan++)
        for (size_t i = 0; i < plan->keys.part_count; i++)
            ARENA_PUSH(pass->arena, parts, count, &plan->keys.parts[i]);
    key_parts_share(&pass->operands, parts, count);
}

static bool plan_pass(Pass *pass, Grouping *groupings, size_t count, bool wide, Error *error)
{
    pass->plans = ARENA_ARRAY(pass->arena, Plan, count);
    for (size_t i = 0; i < count; i++)
        if (!plan_make(&pass->operands, pass->scan, &pass->filter, &groupings[i], wide, &pass->plans[i], error))
            return false;
    if (count == 1 && !top_narrow_scan(&pass->operands, pass->plans, &pass->filter, &pass->route, error))
        return false;
    pass->plan_count = count;
    if (count > 1)
        share_key_parts(pass);
    pass->operands.row_count = pass->route.row_count;
    pass->workers = count_workers(pass);

    size_t memory_bytes = MIN(budget_free_bytes(task_budget(pass->scan->task)) / 4 * 3, SCAN_BYTES_MAX);
    pass->collectors = ARENA_ARRAY(pass->arena, Collector *, count);
    for (size_t i = 0; i < count; i++)
        pass->collectors[i] = collector_new(&pass->plans[i], memory_bytes / count, &pass->workers, pass->arena);
    return true;
}

static bool collect(Pass *pass, Error *error)
{
    g_autoptr(Arena) arena = arena_new(pass->scan->task);
    pass->scratches = ARENA_ARRAY(pass->arena, Arena *, pass->workers);
    for (unsigned worker = 0; worker < pass->workers; worker++)
        pass->scratches[worker] = arena_new_in(arena);
    size_t blocks_max = MAX(STEP_BLOCKS_MAX / MAX(pass->plan_count, 1), 1);
    pass->step_blocks = CLAMP(pass->route.count / pass->workers / STEPS_A_WORKER, 1, blocks_max);
    size_t step_count = (pass->route.count + pass->step_blocks - 1) / pass->step_blocks;
    return task_parallel_on(pass->scan->task, pass->workers, step_count, collect_step, pass, error);
}

/* Sums start one word wide, which is fastest. If one outgrows that, nothing has been handed over yet, and
 * `needs_wide` asks for a second try. */
static bool try_pass(Scan *scan, Grouping *groupings, size_t count, bool *needs_wide, Error *error)
{
    g_autoptr(Arena) arena = arena_new(scan->task);
    Pass pass;
    bool wide = *needs_wide;
    *needs_wide = false;
    if (!start_pass(&pass, scan, arena, error) || !plan_pass(&pass, groupings, count, wide, error))
        return false;
    if (!collect(&pass, error)) {
        for (size_t i = 0; i < count; i++)
            *needs_wide |= collector_needs_wide(pass.collectors[i]);
        return false;
    }
    scan->rows_read += pass.route.row_count;
    for (size_t i = 0; i < count; i++) {
        Runs *runs = collector_finish(pass.collectors[i], error);
        if (!runs || !emit_groups(&pass.plans[i], runs, error))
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

static bool give_rows(Frame *frame, Operand *const *operands, size_t count, Sink sink)
{
    Vector *vectors = ARENA_ARRAY(frame->scratch, Vector, count);
    for (size_t i = 0; i < count; i++) {
        const Vector *vector = frame_vector(frame, operands[i]);
        if (!vector)
            return false;
        vectors[i] = *vector;
    }
    return sink.take(sink.context, vectors, frame->count, frame->error);
}

bool scan_rows(Scan *scan, const Expr *const *columns, size_t column_count, uint64_t limit, Sink sink, Error *error)
{
    g_autoptr(Arena) arena = arena_new(scan->task);
    Pass pass;
    if (!start_pass(&pass, scan, arena, error) || !operands_check(&pass.operands, columns, column_count, error))
        return false;
    pass.operands.row_count = MIN(pass.operands.row_count, limit);
    Operand **operands = ARENA_ARRAY(arena, Operand *, column_count);
    for (size_t i = 0; i < column_count; i++)
        operands[i] = operand_of(&pass.operands, columns[i]);
    Arena *scratch = arena_new_in(arena);
    for (size_t i = 0; i < pass.route.count && limit; i++) {
        Frame *frame = task_check(scan->task, error) ? passing_rows(&pass, i, scratch, error) : NULL;
        if (!frame)
            return false;
        scan->rows_read += table_block_rows(frame->table, frame->block);
        if (frame->count > limit)
            frame = frame_select(frame, memset(arena_zalloc(scratch, frame->count), 1, limit));
        if (frame->count && !give_rows(frame, operands, column_count, sink))
            return false;
        limit -= frame->count;
    }
    return true;
}
