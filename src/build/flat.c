#include "build/flat.h"

#include "base/cpu.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    COLUMN_ROOM = BATCH_ROWS + 64,
    DIRECT_ROWS = BATCH_ROWS / 4, /* a batch this large becomes a block without being copied */
};

FlatFormat flat_format(const Build *build, const StoredColumn *columns, size_t count)
{
    const Settings *settings = build->request->settings;
    FlatFormat format = {
        .folder = build->folder,
        .task = build->task,
        .options = {.codec = settings->storage.flat_codec, .shard_bytes = settings->storage.shard_bytes},
        .column_count = count,
    };
    const StoredColumn *time = build_time_column(columns, count);
    if (time) {
        format.time_column = (size_t)(time - columns);
        format.time_unit_us = time->type.kind == TYPE_DATE ? DAY_US : 1;
    }
    return format;
}

FlatBlock *flat_block_new(const FlatFormat *format, size_t blob_count)
{
    Arena *arena = arena_new(format->task);
    size_t code_count = format->column_count + FLAT_ORIGIN_COLUMNS;
    FlatBlock *block = ARENA_NEW(arena, FlatBlock, 1);
    *block = (FlatBlock){
        .code_count = code_count,
        .blob_count = blob_count,
        .cells = ARENA_NEW(arena, Cells, code_count + blob_count),
        .codes = ARENA_ARRAY(arena, int64_t, code_count * COLUMN_ROOM),
        .nulls = ARENA_ARRAY(arena, uint8_t, code_count * COLUMN_ROOM),
        .blobs = ARENA_ARRAY(arena, Slice, blob_count * COLUMN_ROOM),
        .arena = arena,
        .blob_arena = arena_new(format->task),
    };
    for (size_t i = 0; i < code_count; i++)
        block->cells[i].codes = flat_block_codes(block, i);
    for (size_t i = 0; i < blob_count; i++)
        block->cells[code_count + i].blobs = block->blobs + i * COLUMN_ROOM;
    return block;
}

void flat_block_free(FlatBlock *block)
{
    if (!block)
        return;
    arena_free(block->blob_arena);
    arena_free(block->arena);
}

int64_t *flat_block_codes(const FlatBlock *block, size_t column)
{
    return block->codes + column * COLUMN_ROOM;
}

static bool read_column(FlatBlock *block, const Table *table, size_t index, size_t column, Error *error)
{
    uint8_t *nulls = block->nulls + column * COLUMN_ROOM;
    bool has_nulls = false;
    if (!table_read_codes(table, index, column, flat_block_codes(block, column), nulls, &has_nulls, error))
        return false;
    block->cells[column].nulls = has_nulls ? nulls : NULL;
    block->row_count = table_block_rows(table, index);
    return true;
}

bool flat_block_read(FlatBlock *block, const Table *table, size_t index, Error *error)
{
    for (size_t i = 0; i < block->code_count; i++) {
        if (!read_column(block, table, index, i, error))
            return false;
    }
    arena_reset(block->blob_arena);
    for (size_t i = 0; i < block->blob_count; i++) {
        Slice *blobs = block->blobs + i * COLUMN_ROOM;
        size_t column = block->code_count + i;
        if (column >= table_column_count(table))
            memset(blobs, 0, block->row_count * sizeof *blobs);
        else if (!table_read_blobs(table, index, column, NULL, block->row_count, block->blob_arena, blobs, error))
            return false;
    }
    return true;
}

static void append_codes(FlatBlock *block, size_t column, FlatRows rows)
{
    const Cells *from = &rows.cells[column];
    int64_t *codes = flat_block_codes(block, column) + block->row_count;
    uint8_t *nulls = block->nulls + column * COLUMN_ROOM;
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = rows.rows ? rows.rows[i] : i;
        bool is_null = from->nulls && from->nulls[row];
        codes[i] = from->codes[row];
        nulls[block->row_count + i] = is_null;
        if (is_null)
            block->cells[column].nulls = nulls;
    }
}

static void append_rows(FlatBlock *block, FlatRows rows)
{
    for (size_t column = 0; column < block->code_count; column++)
        append_codes(block, column, rows);
    for (size_t column = 0; column < block->blob_count; column++) {
        const Slice *from = rows.cells[block->code_count + column].blobs;
        Slice *blobs = block->blobs + column * COLUMN_ROOM + block->row_count;
        for (size_t i = 0; i < rows.count; i++) {
            Slice blob = from[rows.rows ? rows.rows[i] : i];
            blobs[i] = (Slice){blob.length ? arena_copy(block->blob_arena, blob.data, blob.length) : "", blob.length};
        }
    }
    block->row_count += rows.count;
}

static void clear_rows(FlatBlock *block)
{
    block->row_count = 0;
    for (size_t column = 0; column < block->code_count; column++)
        block->cells[column].nulls = NULL;
    arena_reset(block->blob_arena);
}

typedef struct {
    FlatBlock *block; /* made when first needed */
    uint64_t sequence;
} Gathered;

struct FlatWriter {
    FlatFormat format;
    size_t blob_count;
    TableWriter *table;
    Gathered *gathered; /* for each worker */
    pthread_mutex_t mutex;
    GHashTable *shares; /* by source, under the mutex */
};

FlatWriter *flat_writer_new(const FlatFormat *format, size_t blob_count, Error *error)
{
    size_t column_count = format->column_count + FLAT_ORIGIN_COLUMNS + blob_count;
    TableWriter *table = table_writer_new(format->folder, column_count, &format->options, format->task, error);
    if (!table)
        return NULL;
    FlatWriter *writer = g_new0(FlatWriter, 1);
    writer->format = *format;
    writer->blob_count = blob_count;
    writer->table = table;
    writer->gathered = g_new0(Gathered, task_threads(format->task));
    writer->shares = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    pthread_mutex_init(&writer->mutex, NULL);
    return writer;
}

void flat_writer_free(FlatWriter *writer)
{
    if (!writer)
        return;
    for (unsigned i = 0; i < task_threads(writer->format.task); i++)
        flat_block_free(writer->gathered[i].block);
    g_free(writer->gathered);
    table_writer_free(writer->table);
    g_hash_table_unref(writer->shares);
    pthread_mutex_destroy(&writer->mutex);
    g_free(writer);
}

VECTORIZED static TimeSpan find_extremes(const int64_t *codes, size_t count)
{
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, codes[i]);
        most = MAX(most, codes[i]);
    }
    return (TimeSpan){least, most};
}

/* The rows from `first` up to `end` have one source. */
static Share measure_share(const FlatFormat *format, const Cells *cells, size_t first, size_t end)
{
    const Cells *origin = cells + format->column_count, *times = cells + format->time_column;
    Share share = {
        .source = (uint32_t)origin[FLAT_SOURCE].codes[first],
        .row_count = end - first,
        .last_line = (uint64_t)find_extremes(origin[FLAT_LINE].codes + first, end - first).last_us,
        .times = TIME_SPAN_NONE,
        .has_undated = !format->time_unit_us,
    };
    if (format->time_unit_us && !times->nulls) {
        TimeSpan codes = find_extremes(times->codes + first, end - first);
        share.times = (TimeSpan){codes.first_us * format->time_unit_us, codes.last_us * format->time_unit_us};
    } else if (format->time_unit_us) {
        for (size_t row = first; row < end; row++) {
            int64_t time_us = 0;
            if (flat_row_time(format, cells, row, &time_us))
                share.times = span_unite(share.times, (TimeSpan){time_us, time_us});
            else
                share.has_undated = true;
        }
    }
    return share;
}

static void note_share(FlatWriter *writer, Share share)
{
    pthread_mutex_lock(&writer->mutex);
    Share *known = g_hash_table_lookup(writer->shares, GUINT_TO_POINTER(share.source));
    if (known)
        share_unite(known, &share);
    else
        g_hash_table_insert(writer->shares, GUINT_TO_POINTER(share.source), g_memdup2(&share, sizeof share));
    pthread_mutex_unlock(&writer->mutex);
}

static bool write_block(FlatWriter *writer, uint64_t sequence, const Cells *cells, size_t count, Error *error)
{
    const int64_t *sources = cells[writer->format.column_count + FLAT_SOURCE].codes;
    bool has_one_source = memcmp(sources, sources + 1, (count - 1) * sizeof *sources) == 0;
    for (size_t first = 0, end = has_one_source ? count : 0; first < count; first = end) {
        while (end < count && sources[end] == sources[first])
            end++;
        note_share(writer, measure_share(&writer->format, cells, first, end));
    }
    return table_writer_add(writer->table, sequence, cells, count, error);
}

bool flat_writer_flush(FlatWriter *writer, unsigned worker, Error *error)
{
    FlatBlock *block = writer->gathered[worker].block;
    if (!block || !block->row_count)
        return true;
    bool is_written = write_block(writer, writer->gathered[worker].sequence, block->cells, block->row_count, error);
    clear_rows(block);
    return is_written;
}

bool flat_writer_add(FlatWriter *writer, unsigned worker, FlatRows rows, Error *error)
{
    if (!rows.rows && rows.count >= DIRECT_ROWS)
        return write_block(writer, rows.sequence, rows.cells, rows.count, error);
    Gathered *gathered = &writer->gathered[worker];
    if (!gathered->block)
        gathered->block = flat_block_new(&writer->format, writer->blob_count);
    if (gathered->block->row_count + rows.count > BATCH_ROWS && !flat_writer_flush(writer, worker, error))
        return false;
    if (!gathered->block->row_count)
        gathered->sequence = rows.sequence;
    append_rows(gathered->block, rows);
    return true;
}

static int compare_shares(const void *a, const void *b)
{
    uint32_t left = ((const Share *)a)->source, right = ((const Share *)b)->source;
    return (left > right) - (left < right);
}

bool flat_writer_finish(FlatWriter *writer, Arena *arena, FlatState *flat, Error *error)
{
    *flat = (FlatState){0};
    for (unsigned i = 0; i < task_threads(writer->format.task); i++) {
        if (!flat_writer_flush(writer, i, error))
            return false;
    }
    if (!g_hash_table_size(writer->shares))
        return true;
    g_autoptr(Table) table = table_writer_finish(writer->table, error);
    if (!table)
        return false;
    flat->files = texts_copy(arena, table_files(table));
    flat->row_count = table_row_count(table);
    flat->bytes = table_bytes(table);
    flat->blob_count = writer->blob_count;
    flat->shares = ARENA_ARRAY(arena, Share, g_hash_table_size(writer->shares));

    GHashTableIter shares;
    g_hash_table_iter_init(&shares, writer->shares);
    for (void *share = NULL; g_hash_table_iter_next(&shares, NULL, &share);)
        flat->shares[flat->share_count++] = *(Share *)share;
    qsort(flat->shares, flat->share_count, sizeof(Share), compare_shares);
    return true;
}

bool flats_concatenate(const FlatFormat *format, size_t blob_count, Arena *arena, const FlatState *flats, size_t count,
                       FlatState *whole, Error *error)
{
    g_autoptr(FlatWriter) writer = flat_writer_new(format, blob_count, error);
    for (const FlatState *flat = flats; writer && flat < flats + count; flat++) {
        if (!flat->row_count)
            continue;
        g_autoptr(Table) table = table_open(format->folder, flat->files, error);
        if (!table || !table_writer_adopt(writer->table, table, error))
            return false;
        for (size_t i = 0; i < flat->share_count; i++)
            note_share(writer, flat->shares[i]);
    }
    return writer && flat_writer_finish(writer, arena, whole, error);
}
