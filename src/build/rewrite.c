#include "build/rewrite.h"

#include "base/number.h"

enum { STRETCH_ROWS = 32 * BATCH_ROWS };

typedef struct {
    const Table *table;
    size_t index;
    uint64_t first_row;
} InputBlock;

typedef struct {
    const Rewrite *rewrite;
    size_t output_count, blob_count;
    InputBlock *blocks;
    size_t block_count;
    size_t *stretches; /* the first block of each step of the work, and then the end */
    size_t stretch_count;
    FlatWriter *writers[ROUTES_MAX];
    FlatBlock **buffers; /* for each worker */
} Copying;

static bool widen_codes(const ColumnChange *change, int64_t *codes, size_t count, Error *error)
{
    if (change->type.kind == TYPE_FLOAT) {
        for (size_t i = 0; i < count; i++)
            codes[i] = float_to_code(decimal_to_float(codes[i], change->from_type.scale));
        return true;
    }
    Int128 factor = decimal_power(change->type.scale - change->from_type.scale);
    for (size_t i = 0; i < count; i++) {
        if (__builtin_mul_overflow(codes[i], factor, &codes[i])) {
            error_set(error, ERROR_LIMIT, "a stored value has too many digits for %s", type_name(change->type));
            return error_hint(error, "declare its column as float in [columns]");
        }
    }
    return true;
}

static bool change_column(const ColumnChange *change, FlatBlock *block, Error *error)
{
    int64_t *codes = flat_block_codes(block, change->from);
    const uint8_t *nulls = block->cells[change->from].nulls;
    if (change->new_codes) {
        for (size_t i = 0; i < block->row_count; i++)
            codes[i] = nulls && nulls[i] ? 0 : change->new_codes[codes[i]];
    }
    bool widens = type_is_exact(change->from_type) && !type_equal(change->from_type, change->type);
    return !widens || widen_codes(change, codes, block->row_count, error);
}

/* Fills `cells` with the block's columns as the outputs have them. */
static bool change_columns(const Rewrite *rewrite, FlatBlock *block, Cells *cells, Error *error)
{
    size_t count = rewrite->format.column_count;
    for (size_t i = 0; i < count; i++) {
        if (rewrite->changes && !change_column(&rewrite->changes[i], block, error))
            return false;
        cells[i] = block->cells[rewrite->changes ? rewrite->changes[i].from : i];
    }
    const Cells *rest = block->cells + block->code_count - FLAT_ORIGIN_COLUMNS;
    memcpy(cells + count, rest, (FLAT_ORIGIN_COLUMNS + block->blob_count) * sizeof *cells);
    return true;
}

static bool copy_block(const Copying *copying, size_t index, unsigned worker, Cells *cells, Error *error)
{
    const Rewrite *rewrite = copying->rewrite;
    const InputBlock *input = &copying->blocks[index];
    FlatBlock *block = copying->buffers[worker];
    if (!task_check(rewrite->format.task, error) || !flat_block_read(block, input->table, input->index, error))
        return false;
    uint8_t routes[BATCH_ROWS] = {0};
    if (rewrite->route)
        rewrite->route(rewrite->context, block, input->first_row, routes);
    if (!change_columns(rewrite, block, cells, error))
        return false;

    for (size_t output = 0; output < copying->output_count; output++) {
        uint32_t rows[BATCH_ROWS];
        size_t count = 0;
        for (uint32_t row = 0; row < block->row_count; row++) {
            rows[count] = row;
            count += routes[row] == output;
        }
        FlatRows routed = {cells, count == block->row_count ? NULL : rows, count, index};
        if (count && !flat_writer_add(copying->writers[output], worker, routed, error))
            return false;
    }
    return true;
}

static bool copy_stretch(void *context, size_t stretch, unsigned worker, Error *error)
{
    const Copying *copying = context;
    const Rewrite *rewrite = copying->rewrite;
    if (!copying->buffers[worker]) {
        FlatFormat input = rewrite->format;
        input.column_count = rewrite->changes ? rewrite->input_column_count : input.column_count;
        copying->buffers[worker] = flat_block_new(&input, copying->blob_count);
    }
    g_autofree Cells *cells = g_new(Cells, rewrite->format.column_count + FLAT_ORIGIN_COLUMNS + copying->blob_count);
    for (size_t i = copying->stretches[stretch]; i < copying->stretches[stretch + 1]; i++) {
        if (!copy_block(copying, i, worker, cells, error))
            return false;
    }
    for (size_t i = 0; i < copying->output_count; i++) {
        if (!flat_writer_flush(copying->writers[i], worker, error))
            return false;
    }
    return true;
}

static bool list_blocks(Copying *copying, Arena *arena, const FlatState *inputs, size_t input_count, Error *error)
{
    uint64_t rows = 0, next_stretch = 0;
    for (size_t i = 0; i < input_count; i++) {
        const Table *table = build_open_table(arena, copying->rewrite->format.folder, inputs[i].files, error);
        if (!table)
            return false;
        copying->blob_count = MAX(copying->blob_count, inputs[i].blob_count);
        for (size_t block = 0; block < table_block_count(table); block++) {
            if (rows >= next_stretch) {
                ARENA_PUSH(arena, copying->stretches, copying->stretch_count, copying->block_count);
                next_stretch = rows + STRETCH_ROWS;
            }
            ARENA_PUSH(arena, copying->blocks, copying->block_count, (InputBlock){table, block, rows});
            rows += table_block_rows(table, block);
        }
    }
    ARENA_PUSH(arena, copying->stretches, copying->stretch_count, copying->block_count);
    return true;
}

static bool copy_all(Copying *copying, Arena *arena, FlatState *outputs, Error *error)
{
    const FlatFormat *format = &copying->rewrite->format;
    for (size_t i = 0; i < copying->output_count; i++) {
        copying->writers[i] = flat_writer_new(format, copying->blob_count, error);
        if (!copying->writers[i])
            return false;
    }
    if (!task_parallel(format->task, copying->stretch_count - 1, copy_stretch, copying, error))
        return false;
    for (size_t i = 0; i < copying->output_count; i++) {
        if (!flat_writer_finish(copying->writers[i], arena, &outputs[i], error))
            return false;
    }
    return true;
}

bool rewrite_flats(const Rewrite *rewrite, Arena *arena, const FlatState *inputs, size_t input_count,
                   FlatState *outputs, Error *error)
{
    Grain period = inputs[0].period;
    bool is_open = inputs[0].is_open, is_added = true;
    for (size_t i = 0; i < input_count; i++)
        is_added &= inputs[i].is_added;

    unsigned workers = task_threads(rewrite->format.task);
    g_autoptr(Arena) scratch = arena_new(rewrite->format.task);
    Copying copying = {rewrite, MAX(rewrite->output_count, 1), .buffers = ARENA_NEW(scratch, FlatBlock *, workers)};
    bool is_done =
        list_blocks(&copying, scratch, inputs, input_count, error) && copy_all(&copying, arena, outputs, error);
    for (unsigned i = 0; i < workers; i++)
        flat_block_free(copying.buffers[i]);
    for (size_t i = 0; i < copying.output_count; i++) {
        flat_writer_free(copying.writers[i]);
        outputs[i].period = period;
        outputs[i].is_open = is_open;
        outputs[i].is_added = is_added;
    }
    return is_done;
}
