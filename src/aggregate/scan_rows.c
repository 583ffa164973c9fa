/* The plain scan: blocks are filtered and decoded side by side, and reach the sink in their stored order. */
#include "aggregate/batches.h"
#include "aggregate/top.h"

/* A step ends sooner if its columns are many, so that what waits for the sink stays in the cache. */
enum { STEP_BLOCKS_MAX = 16, STEP_COLUMNS = 32 };

typedef struct {
    Pass pass;
    const Selection *selection;
    Operand **operands;
    size_t step_blocks;
    uint64_t rows_left;
} RowScan;

static bool decode_rows(const RowScan *rows, Frame *frame, Batches *batches)
{
    uint64_t limit = rows->selection->limit;
    if (frame->count > limit)
        frame = frame_select(frame, memset(arena_zalloc(frame->scratch, frame->count), 1, limit));
    Vector *columns = ARENA_ARRAY(frame->scratch, Vector, rows->selection->column_count);
    for (size_t i = 0; i < rows->selection->column_count; i++) {
        const Vector *vector = frame_vector(frame, rows->operands[i]);
        if (!vector)
            return false;
        columns[i] = *vector;
    }
    return batches_add(batches, (RowBatch){columns, frame->count}, frame->error);
}

static size_t step_start(const RowScan *rows, size_t step)
{
    return MIN(step * rows->step_blocks, rows->pass.route.count);
}

static bool read_step(void *context, size_t step, Batches *batches, Error *error)
{
    const RowScan *rows = context;
    for (size_t i = step_start(rows, step); i < step_start(rows, step + 1); i++) {
        if (!batches->count)
            arena_reset(batches->arena);
        Frame *frame = pass_read(&rows->pass, &rows->pass.route.visits[i], batches->arena, error);
        if (!frame || (frame->count && !decode_rows(rows, frame, batches)))
            return false;
    }
    return true;
}

/* Fails once the limit is reached, which stops the workers. */
static bool take_until_limit(void *context, const Vector *columns, size_t count, Error *error)
{
    RowScan *rows = context;
    Sink sink = rows->selection->sink;
    count = MIN(count, rows->rows_left);
    if (!sink.take(sink.context, columns, count, error))
        return false;
    rows->rows_left -= count;
    return rows->rows_left || error_set(error, ERROR_NONE, "enough rows");
}

static bool send_rows(RowScan *rows, Scan *scan, Error *error)
{
    const Route *route = &rows->pass.route;
    uint64_t limit = rows->selection->limit;
    rows->step_blocks =
        limit < BATCH_ROWS ? 1 : CLAMP(STEP_COLUMNS / (rows->pass.operands.count + 1), 1, STEP_BLOCKS_MAX);
    Relay relay = {read_step, rows, limit ? (route->count + rows->step_blocks - 1) / rows->step_blocks : 0,
                   .sink = limit < route->row_count ? (Sink){take_until_limit, rows} : rows->selection->sink};
    bool is_sent = batches_relay(scan->task, &relay, error) || (limit && !rows->rows_left);
    for (size_t i = 0; i < step_start(rows, relay.reached_count); i++)
        scan->rows_read += table_block_rows(route->visits[i].table, route->visits[i].block);
    return is_sent;
}

bool scan_rows(Scan *scan, const Selection *selection, Error *error)
{
    g_autoptr(Arena) arena = arena_new(scan->task);
    RowScan rows = {.selection = selection, .rows_left = selection->limit};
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
    return send_rows(&rows, scan, error);
}
