/* The plain scan: blocks are filtered and decoded side by side, and reach the sink in their stored order. */
#include "aggregate/batches.h"
#include "aggregate/top.h"

/* A step ends sooner if its columns are many, so that what waits for the sink stays in the cache. */
enum { STEP_BLOCKS_MAX = 16, STEP_COLUMNS = 32 };

typedef struct {
    Arena *arena;
    Batches batches;
} Desk;

typedef struct {
    Pass pass;
    Scan *scan;
    const Selection *selection;
    Operand **operands;
    Desk *desks;
    size_t step_blocks;
    uint64_t rows_left;
} RowScan;

static bool decode_rows(const RowScan *rows, Frame *frame, Batches *batches)
{
    uint64_t limit = rows->selection->limit;
    if (frame->count > limit)
        frame = frame_select(frame, memset(arena_zalloc(frame->scratch, frame->count), 1, limit));
    Batch batch = {ARENA_ARRAY(frame->scratch, Vector, rows->selection->column_count), frame->count};
    for (size_t i = 0; i < rows->selection->column_count; i++) {
        const Vector *vector = frame_vector(frame, rows->operands[i]);
        if (!vector)
            return false;
        batch.columns[i] = *vector;
    }
    ARENA_PUSH(frame->scratch, batches->batches, batches->count, batch);
    return true;
}

static size_t step_end(const RowScan *rows, size_t step)
{
    return MIN((step + 1) * rows->step_blocks, rows->pass.route.count);
}

static bool prepare_step(void *context, size_t step, unsigned worker, Error *error)
{
    const RowScan *rows = context;
    Desk *desk = &rows->desks[worker];
    desk->batches = (Batches){0};
    for (size_t i = step * rows->step_blocks; i < step_end(rows, step); i++) {
        if (!desk->batches.count)
            arena_reset(desk->arena);
        Frame *frame = pass_read(&rows->pass, &rows->pass.route.visits[i], desk->arena, error);
        if (!frame || (frame->count && !decode_rows(rows, frame, &desk->batches)))
            return false;
    }
    return true;
}

/* Fails once the limit is reached, which stops the other workers. */
static bool deliver_step(void *context, size_t step, unsigned worker, Error *error)
{
    RowScan *rows = context;
    for (size_t i = step * rows->step_blocks; i < step_end(rows, step); i++)
        rows->scan->rows_read += table_block_rows(rows->pass.route.visits[i].table, rows->pass.route.visits[i].block);
    Batches batches = rows->desks[worker].batches;
    uint64_t left = rows->rows_left;
    size_t count = 0;
    for (; count < batches.count && left; count++) {
        batches.batches[count].count = MIN(batches.batches[count].count, left);
        left -= batches.batches[count].count;
    }
    if (!batches_deliver((Batches){batches.batches, count}, rows->selection->sink, error))
        return false;
    rows->rows_left = left;
    return left || error_set(error, ERROR_NONE, "enough rows");
}

bool scan_rows(Scan *scan, const Selection *selection, Error *error)
{
    g_autoptr(Arena) arena = arena_new(scan->task);
    RowScan rows = {.scan = scan, .selection = selection, .rows_left = selection->limit};
    Operands *operands = &rows.pass.operands;
    if (!pass_start(&rows.pass, scan, arena, error) ||
        !operands_check(operands, selection->columns, selection->column_count, error))
        return false;
    const Top *top = &selection->top;
    if (top->count && !top_narrow_pass(&rows.pass, top, operand_of(operands, selection->columns[top->column]), error))
        return false;
    operands->row_count = MIN(operands->row_count, top->count ? top->count : selection->limit);
    rows.operands = ARENA_ARRAY(arena, Operand *, selection->column_count);
    for (size_t i = 0; i < selection->column_count; i++)
        rows.operands[i] = operand_of(operands, selection->columns[i]);

    rows.desks = ARENA_ARRAY(arena, Desk, task_threads(scan->task));
    for (unsigned worker = 0; worker < task_threads(scan->task); worker++)
        rows.desks[worker].arena = arena_new_in(arena);
    rows.step_blocks =
        selection->limit < BATCH_ROWS ? 1 : CLAMP(STEP_COLUMNS / (operands->count + 1), 1, STEP_BLOCKS_MAX);
    size_t step_count = selection->limit ? (rows.pass.route.count + rows.step_blocks - 1) / rows.step_blocks : 0;
    return task_parallel_in_order(scan->task, step_count, prepare_step, deliver_step, &rows, error) ||
           (step_count && !rows.rows_left);
}
