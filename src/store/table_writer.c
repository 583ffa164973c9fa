#include "store/table_layout.h"

#include "base/lock.h"
#include "store/bitpack.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { COMPRESSED_BYTES_MIN = 256, SKIPPED_PIECES_MAX = 256 };

typedef struct {
    Piece piece;
    int64_t min, max;
} WrittenPiece;

typedef struct {
    uint64_t sequence;
    uint32_t arrival, row_count;
} WrittenBlock;

/* Each time compression does not pay on a column, it rests for twice as many pieces. */
typedef struct {
    atomic_int pieces_to_skip, rest;
} Backoff;

struct TableWriter {
    Folder *folder;
    Task *task;
    TableOptions options;
    size_t column_count;
    Backoff *backoffs;

    pthread_mutex_t lock; /* guards the rest */
    GPtrArray *shards;
    DataWriter *output; /* the shard after those */
    GSList *outputs;    /* all of them, as other threads may still be catching up on an earlier one */
    Buffer blocks;      /* of WrittenBlock */
    Buffer pieces;      /* of WrittenPiece: each column of each block, in order of arrival */
};

TableWriter *table_writer_new(Folder *folder, size_t column_count, const TableOptions *options, Task *task,
                              Error *error)
{
    Budget *budget = task_budget(task);
    DataWriter *output = datawriter_new(folder, DATA_TABLE, options->scratch, budget, error);
    if (!output)
        return NULL;
    TableWriter *writer = g_new(TableWriter, 1);
    *writer = (TableWriter){
        .folder = folder_ref(folder),
        .task = task,
        .options = *options,
        .column_count = column_count,
        .backoffs = g_new0(Backoff, column_count),
        .shards = g_ptr_array_new_with_free_func((GDestroyNotify)datafile_close),
        .output = output,
        .outputs = g_slist_prepend(NULL, output),
        .blocks.budget = budget,
        .pieces.budget = budget,
    };
    pthread_mutex_init(&writer->lock, NULL);
    return writer;
}

void table_writer_free(TableWriter *writer)
{
    if (!writer)
        return;
    buffer_clear(&writer->pieces);
    buffer_clear(&writer->blocks);
    g_slist_free_full(writer->outputs, (GDestroyNotify)datawriter_free);
    g_clear_pointer(&writer->shards, g_ptr_array_unref);
    pthread_mutex_destroy(&writer->lock);
    g_free(writer->backoffs);
    folder_unref(writer->folder);
    g_free(writer);
}

static bool end_shard(TableWriter *writer, DataFacts facts, Error *error)
{
    DataFile *shard = datawriter_finish(writer->output, facts, error);
    if (shard)
        g_ptr_array_add(writer->shards, shard);
    return shard;
}

static bool cut_full_shard(TableWriter *writer, Error *error)
{
    if (!writer->options.shard_bytes || datawriter_offset(writer->output) < writer->options.shard_bytes)
        return true;
    g_autoptr(DataWriter) next =
        datawriter_new(writer->folder, DATA_TABLE, writer->options.scratch, task_budget(writer->task), error);
    if (!next || !end_shard(writer, (DataFacts){0}, error))
        return false;
    writer->output = g_steal_pointer(&next);
    writer->outputs = g_slist_prepend(writer->outputs, writer->output);
    return true;
}

static bool is_worth_compressing(TableWriter *writer, size_t column, size_t bytes)
{
    if (writer->options.codec == CODEC_NONE || bytes < COMPRESSED_BYTES_MIN)
        return false;
    atomic_int *pieces_to_skip = &writer->backoffs[column].pieces_to_skip;
    return *pieces_to_skip <= 0 || atomic_fetch_sub(pieces_to_skip, 1) <= 0;
}

/* Points `bytes` to `room` if that saves a quarter. */
static void compress(TableWriter *writer, size_t column, Piece *piece, Slice *bytes, char *room)
{
    Backoff *backoff = &writer->backoffs[column];
    size_t length = codec_compress(writer->options.codec, *bytes, room);
    bool pays = length > 0 && length <= bytes->length / 4 * 3;
    int rest = pays ? 0 : 2 * backoff->rest + 1;
    backoff->pieces_to_skip = backoff->rest = MIN(rest, SKIPPED_PIECES_MAX);
    if (pays) {
        piece->codec = (uint8_t)writer->options.codec;
        *bytes = (Slice){room, length};
    }
}

static bool append_large_blobs(DataWriter *output, const Slice *blobs, size_t count, Piece *piece, Error *error)
{
    piece->large_blobs_offset = blob_padded_bytes(datawriter_offset(output));
    for (size_t row = 0; row < count; row++)
        if (blobs[row].length >= BLOB_LARGE_BYTES &&
            !(datawriter_align(output, BLOB_ALIGNMENT, error) &&
              datawriter_append(output, blobs[row].data, blobs[row].length, error)))
            return false;
    return true;
}

/* Returns the output that took it. */
static DataWriter *append_piece(TableWriter *writer, const Cells *cells, size_t count, Slice bytes, Piece *piece,
                                Error *error)
{
    LOCK_SCOPE(&writer->lock);
    if (!cut_full_shard(writer, error) ||
        (cells->blobs && !append_large_blobs(writer->output, cells->blobs, count, piece, error)))
        return NULL;
    piece->shard = writer->shards->len;
    piece->offset = datawriter_offset(writer->output);
    return datawriter_append(writer->output, bytes.data, bytes.length, error) ? writer->output : NULL;
}

static bool store_piece(TableWriter *writer, size_t column, const Cells *cells, size_t count, const char *plain,
                        Piece *piece, Error *error)
{
    Slice bytes = {plain, piece->plain_bytes};
    AUTO_MEMORY char *room = NULL;
    if (bytes.length == 0)
        return true;
    if (is_worth_compressing(writer, column, bytes.length)) {
        if (!(room = memory_alloc_unzeroed(task_budget(writer->task), codec_bound_bytes(bytes.length), error)))
            return false;
        compress(writer, column, piece, &bytes, room);
    }
    piece->stored_bytes = (uint32_t)bytes.length;
    piece->checksum = checksum_of(bytes.data, bytes.length);
    DataWriter *output = append_piece(writer, cells, count, bytes, piece, error);
    return output && datawriter_catch_up(output, error);
}

static bool add_codes(TableWriter *writer, size_t column, const Cells *cells, size_t count, WrittenPiece *written,
                      Error *error)
{
    char plain[PIECE_CODES_BYTES_MAX];
    Bounds bounds = piece_encode(cells, count, &written->piece, plain);
    written->min = bounds.min;
    written->max = bounds.max;
    return store_piece(writer, column, cells, count, plain, &written->piece, error);
}

/* `checksums` has room for those of the large blobs, and `small` for the others. */
static void encode_blobs(const Slice *blobs, size_t count, char *checksums, char *small)
{
    for (size_t row = 0; row < count; row++) {
        if (blobs[row].length >= BLOB_LARGE_BYTES) {
            uint64_t checksum = checksum_of(blobs[row].data, blobs[row].length);
            checksums = mempcpy(checksums, &checksum, sizeof checksum);
        } else if (blobs[row].length) {
            small = mempcpy(small, blobs[row].data, blobs[row].length);
        }
    }
}

static bool add_blobs(TableWriter *writer, size_t column, const Cells *cells, size_t count, WrittenPiece *written,
                      Error *error)
{
    uint32_t lengths[BATCH_ROWS + PIECE_SLACK];
    size_t longest = 0, checksum_bytes = 0, small_bytes = 0;
    for (size_t row = 0; row < count; row++) {
        size_t length = cells->blobs[row].length;
        lengths[row] = (uint32_t)length;
        longest = MAX(longest, length);
        checksum_bytes += length >= BLOB_LARGE_BYTES ? sizeof(uint64_t) : 0;
        small_bytes += length < BLOB_LARGE_BYTES ? length : 0;
    }
    if (longest > UINT32_MAX)
        return error_set(error, ERROR_LIMIT, "one group's stored measure would take more than 4 GiB");
    *written =
        (WrittenPiece){{.encoding = ENCODING_BLOBS, .width = (uint8_t)bitpack_width(longest)}, INT64_MAX, INT64_MIN};
    Piece *piece = &written->piece;
    piece->plain_bytes = (uint32_t)(bitpack_bytes(count, piece->width) + checksum_bytes + small_bytes);
    AUTO_MEMORY char *plain = memory_alloc(task_budget(writer->task), piece->plain_bytes, error);
    if (!plain)
        return false;
    char *checksums = plain + bitpack_pack(lengths, count, piece->width, plain);
    encode_blobs(cells->blobs, count, checksums, checksums + checksum_bytes);
    return store_piece(writer, column, cells, count, plain, piece, error);
}

bool table_writer_add(TableWriter *writer, uint64_t sequence, const Cells *columns, size_t row_count, Error *error)
{
    g_autofree WrittenPiece *pieces = g_new(WrittenPiece, writer->column_count + 1);
    for (size_t column = 0; column < writer->column_count; column++) {
        const Cells *cells = &columns[column];
        if (!(cells->blobs ? add_blobs : add_codes)(writer, column, cells, row_count, &pieces[column], error))
            return false;
    }
    LOCK_SCOPE(&writer->lock);
    WrittenBlock block = {sequence, (uint32_t)(writer->blocks.length / sizeof block), (uint32_t)row_count};
    return buffer_reserve(&writer->blocks, sizeof block, error) &&
           buffer_append(&writer->pieces, pieces, writer->column_count * sizeof *pieces, error) &&
           buffer_append(&writer->blocks, &block, sizeof block, error);
}

static bool adopt_block(TableWriter *writer, const Table *table, size_t index, Error *error)
{
    for (size_t column = 0; column < writer->column_count; column++) {
        ColumnIndex from;
        if (!table_find_index(table, column, &from, error))
            return false;
        WrittenPiece written = {from.pieces[index], from.mins[index], from.maxs[index]};
        written.piece.shard += writer->shards->len;
        if (!buffer_append(&writer->pieces, &written, sizeof written, error))
            return false;
    }
    uint32_t arrival = (uint32_t)(writer->blocks.length / sizeof(WrittenBlock));
    WrittenBlock block = {arrival, arrival, (uint32_t)table_block_rows(table, index)};
    return buffer_append(&writer->blocks, &block, sizeof block, error);
}

bool table_writer_adopt(TableWriter *writer, const Table *table, Error *error)
{
    for (size_t block = 0; block < table_block_count(table); block++)
        if (!adopt_block(writer, table, block, error))
            return false;
    for (const char *const *name = table_files(table); *name; name++) {
        DataFile *shard = datafile_open(writer->folder, *name, DATA_TABLE, error);
        if (!shard)
            return false;
        g_ptr_array_add(writer->shards, shard);
    }
    return task_check(writer->task, error);
}

static int compare_blocks(const void *left, const void *right)
{
    const WrittenBlock *a = left, *b = right;
    if (a->sequence != b->sequence)
        return a->sequence < b->sequence ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

/* `room` has COLUMN_INDEX_BLOCK_BYTES for each block. */
static bool append_index(TableWriter *writer, size_t column, void *room, ColumnSummary *summary, Error *error)
{
    const WrittenBlock *blocks = (const WrittenBlock *)writer->blocks.data;
    const WrittenPiece *pieces = (const WrittenPiece *)writer->pieces.data;
    size_t block_count = writer->blocks.length / sizeof *blocks, bytes = block_count * COLUMN_INDEX_BLOCK_BYTES;
    ColumnIndex index = column_index_at(room, block_count);
    Bounds all = {INT64_MAX, INT64_MIN, 1, false};
    for (size_t block = 0; block < block_count; block++) {
        const WrittenPiece *written = &pieces[blocks[block].arrival * writer->column_count + column];
        index.mins[block] = written->min;
        index.maxs[block] = written->max;
        index.pieces[block] = written->piece;
        index.has_nulls[block] = written->piece.has_nulls;
        uint64_t stride = written->min < written->max ? written->piece.stride : 1;
        all = bounds_unite(all, (Bounds){written->min, written->max, stride, written->piece.has_nulls});
    }
    *summary = (ColumnSummary){
        all.min, all.max, all.stride, all.has_nulls, datawriter_offset(writer->output), checksum_of(room, bytes)};
    return task_check(writer->task, error) && datawriter_append(writer->output, room, bytes, error);
}

Table *table_writer_finish(TableWriter *writer, Error *error)
{
    WrittenBlock *blocks = (WrittenBlock *)writer->blocks.data;
    size_t block_count = writer->blocks.length / sizeof *blocks;
    size_t summary_bytes = writer->column_count * sizeof(ColumnSummary) + block_count * sizeof(uint16_t);
    Budget *budget = task_budget(writer->task);
    AUTO_MEMORY void *room = memory_alloc(budget, block_count * COLUMN_INDEX_BLOCK_BYTES, error);
    AUTO_MEMORY ColumnSummary *summary = room ? memory_alloc(budget, summary_bytes, error) : NULL;
    if (!summary)
        return NULL;
    if (block_count)
        qsort(blocks, block_count, sizeof *blocks, compare_blocks);
    for (size_t column = 0; column < writer->column_count; column++)
        if (!append_index(writer, column, room, &summary[column], error))
            return NULL;
    uint16_t *block_rows = (uint16_t *)(summary + writer->column_count);
    for (size_t block = 0; block < block_count; block++)
        block_rows[block] = (uint16_t)blocks[block].row_count;
    DataFacts facts = {.table = {datawriter_offset(writer->output), checksum_of(summary, summary_bytes),
                                 writer->column_count, block_count}};
    if (!datawriter_append(writer->output, summary, summary_bytes, error) || !end_shard(writer, facts, error))
        return NULL;
    return table_from_shards(writer->folder, g_steal_pointer(&writer->shards), error);
}
