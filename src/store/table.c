#include "store/table_layout.h"

#include "store/bitpack.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum { SCANNED_ROWS_MIN = 1024 };

struct Table {
    Folder *folder;
    GPtrArray *shards;
    const char **files;
    size_t column_count, block_count;
    uint64_t row_count;
    ColumnSummary *columns; /* the whole summary */
    const uint16_t *block_rows;
    _Atomic(void *) *indexes; /* for each column, once it is loaded */
    _Atomic(void *) *notes;   /* for each column, once they are asked for */
};

static const DataFile *last_shard(const Table *table)
{
    return table->shards->pdata[table->shards->len - 1];
}

static bool fail_malformed(const Table *table, Error *error)
{
    return store_fail_damaged(last_shard(table)->path, "its index does not match its blocks", error);
}

/* What is kept is copied, so that later damage to the file cannot reach it. */
static void *load_copy(const Table *table, uint64_t offset, uint64_t bytes, uint64_t checksum, Error *error)
{
    const char *stored = datafile_read(last_shard(table), offset, bytes, checksum, error);
    void *copy = stored ? memory_alloc(folder_budget(table->folder), bytes, error) : NULL;
    return copy ? memcpy(copy, stored, bytes) : NULL;
}

static bool load_summary(Table *table, Error *error)
{
    const DataFacts *facts = &last_shard(table)->facts;
    if (facts->table.column_count > UINT32_MAX || facts->table.block_count > UINT32_MAX)
        return fail_malformed(table, error);
    size_t bytes = facts->table.column_count * sizeof(ColumnSummary) + facts->table.block_count * sizeof(uint16_t);
    table->columns = load_copy(table, facts->table.summary_offset, bytes, facts->table.summary_checksum, error);
    if (!table->columns)
        return false;
    table->column_count = facts->table.column_count;
    table->block_count = facts->table.block_count;
    table->block_rows = (const uint16_t *)(table->columns + table->column_count);
    table->indexes = g_malloc0_n(table->column_count, sizeof *table->indexes);
    table->notes = g_malloc0_n(table->column_count, sizeof *table->notes);
    for (size_t column = 0; column < table->column_count; column++)
        if (table->columns[column].stride == 0)
            return fail_malformed(table, error);
    for (size_t block = 0; block < table->block_count; block++) {
        if (table->block_rows[block] == 0 || table->block_rows[block] > BATCH_ROWS)
            return fail_malformed(table, error);
        table->row_count += table->block_rows[block];
    }
    return true;
}

Table *table_from_shards(Folder *folder, GPtrArray *shards, Error *error)
{
    g_autoptr(Table) table = g_new0(Table, 1);
    table->folder = folder_ref(folder);
    table->shards = shards;
    table->files = g_new0(const char *, shards->len + 1);
    for (size_t i = 0; i < shards->len; i++) {
        const DataFile *shard = shards->pdata[i];
        table->files[i] = *shard->name ? shard->name : NULL;
    }
    return load_summary(table, error) ? g_steal_pointer(&table) : NULL;
}

Table *table_open(Folder *folder, const char *const *files, Error *error)
{
    if (!*files) {
        store_fail_damaged(folder_path(folder), "a table has no files", error);
        return NULL;
    }
    g_autoptr(GPtrArray) shards = g_ptr_array_new_with_free_func((GDestroyNotify)datafile_close);
    for (; *files; files++) {
        DataFile *shard = datafile_open(folder, *files, DATA_TABLE, error);
        if (!shard)
            return NULL;
        g_ptr_array_add(shards, shard);
    }
    return table_from_shards(folder, g_steal_pointer(&shards), error);
}

void table_close(Table *table)
{
    if (!table)
        return;
    for (size_t column = 0; column < table->column_count; column++) {
        memory_free(table->indexes[column]);
        memory_free(table->notes[column]);
    }
    g_free((void *)table->notes);
    g_free((void *)table->indexes);
    memory_free(table->columns);
    g_free((void *)table->files);
    g_ptr_array_unref(table->shards);
    folder_unref(table->folder);
    g_free(table);
}

const char *const *table_files(const Table *table)
{
    return table->files;
}

uint64_t table_bytes(const Table *table)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < table->shards->len; i++)
        bytes += ((const DataFile *)table->shards->pdata[i])->file_bytes;
    return bytes;
}

uint64_t table_row_count(const Table *table)
{
    return table->row_count;
}

size_t table_column_count(const Table *table)
{
    return table->column_count;
}

size_t table_block_count(const Table *table)
{
    return table->block_count;
}

size_t table_block_rows(const Table *table, size_t block)
{
    return table->block_rows[block];
}

Bounds table_bounds(const Table *table, size_t column)
{
    const ColumnSummary *summary = &table->columns[column];
    return (Bounds){summary->min, summary->max, summary->stride, summary->has_nulls};
}

Bounds bounds_unite(Bounds a, Bounds b)
{
    Bounds both = a.min > a.max ? b : a;
    both.has_nulls = a.has_nulls || b.has_nulls;
    if (a.min > a.max || b.min > b.max)
        return both;
    both.min = MIN(a.min, b.min);
    both.max = MAX(a.max, b.max);
    /* A single code fits any stride. */
    uint64_t stride = greatest_common_divisor(a.min < a.max ? a.stride : 0, b.min < b.max ? b.stride : 0);
    stride = greatest_common_divisor(stride, (uint64_t)MAX(a.min, b.min) - (uint64_t)both.min);
    both.stride = MAX(stride, 1);
    return both;
}

bool table_find_index(const Table *table, size_t column, ColumnIndex *index, Error *error)
{
    void *bytes = atomic_load_explicit(&table->indexes[column], memory_order_acquire);
    if (!bytes) {
        const ColumnSummary *summary = &table->columns[column];
        void *loaded = load_copy(table, summary->index_offset, table->block_count * COLUMN_INDEX_BLOCK_BYTES,
                                 summary->index_checksum, error);
        if (!loaded)
            return false;
        bytes = memory_publish(&table->indexes[column], loaded);
    }
    *index = column_index_at(bytes, table->block_count);
    return true;
}

bool table_block_bounds(const Table *table, size_t column, BlockBounds *bounds, Error *error)
{
    ColumnIndex index;
    if (!table_find_index(table, column, &index, error))
        return false;
    *bounds = (BlockBounds){index.mins, index.maxs, index.has_nulls};
    return true;
}

BlockNotes *table_block_notes(const Table *table, size_t column, Error *error)
{
    void *notes = table->notes[column];
    if (notes)
        return notes;
    notes = memory_alloc(folder_budget(table->folder), table->block_count * sizeof(BlockNotes), error);
    return notes ? memory_publish(&table->notes[column], notes) : NULL;
}

/* Large blocks are mostly scanned in order, and fetching the next piece takes longer than unpacking this one. */
static void look_ahead(const Table *table, const ColumnIndex *index, size_t next_block, PieceView *view)
{
    const Piece *next = &index->pieces[next_block];
    __builtin_prefetch(&next[1].shard);
    __builtin_prefetch(&index->mins[next_block + 1]);
    const DataFile *shard = table->shards->pdata[MIN(next->shard, table->shards->len - 1)];
    view->ahead = shard->body + MIN(next->offset, shard->body_bytes);
}

static bool find_piece(const Table *table, size_t block, size_t column, PieceView *view, Error *error)
{
    ColumnIndex index;
    if (!table_find_index(table, column, &index, error))
        return false;
    static const char no_bytes[PIECE_SLACK];
    const Piece *piece = &index.pieces[block];
    *view = (PieceView){piece, no_bytes, table->block_rows[block], index.mins[block], NULL};
    if (view->count > SCANNED_ROWS_MIN && block + 2 < table->block_count)
        look_ahead(table, &index, block + 1, view);
    bool is_sized = piece->codec != CODEC_NONE || piece->stored_bytes == piece->plain_bytes;
    return (piece->shard < table->shards->len && piece->codec < CODEC_COUNT && is_sized) ||
           fail_malformed(table, error);
}

/* `room` takes the plain bytes if the piece is compressed. */
static bool load_piece(const Table *table, PieceView *view, char *room, Error *error)
{
    const Piece *piece = view->piece;
    if (piece->plain_bytes == 0)
        return true;
    const DataFile *shard = table->shards->pdata[piece->shard];
    const char *stored = datafile_read(shard, piece->offset, piece->stored_bytes, piece->checksum, error);
    if (!stored)
        return false;
    view->plain = piece->codec == CODEC_NONE ? stored : room;
    return piece->codec == CODEC_NONE ||
           codec_decompress(piece->codec, (Slice){stored, piece->stored_bytes}, room, piece->plain_bytes) ||
           fail_malformed(table, error);
}

static bool load_codes(const Table *table, size_t block, size_t column, PieceView *view, char *room, Error *error)
{
    return find_piece(table, block, column, view, error) &&
           (view->piece->plain_bytes <= PIECE_CODES_BYTES_MAX || fail_malformed(table, error)) &&
           load_piece(table, view, room, error);
}

bool table_read_codes(const Table *table, size_t block, size_t column, int64_t *codes, uint8_t *nulls, bool *has_nulls,
                      Error *error)
{
    char room[PIECE_CODES_BYTES_MAX + PIECE_SLACK];
    PieceView view;
    if (!load_codes(table, block, column, &view, room, error))
        return false;
    *has_nulls = view.piece->has_nulls;
    return piece_decode_codes(&view, codes, nulls) || fail_malformed(table, error);
}

bool table_read_digits(const Table *table, size_t block, size_t column, const Bounds *bounds, uint32_t *digits,
                       Error *error)
{
    char room[PIECE_CODES_BYTES_MAX + PIECE_SLACK];
    PieceView view;
    return load_codes(table, block, column, &view, room, error) &&
           (piece_decode_digits(&view, bounds, digits) || fail_malformed(table, error));
}

/* Where a row's blob is, as a piece's rows are walked in order. */
typedef struct {
    const char *checksum, *small;
    uint64_t large_offset;
} BlobCursor;

static bool start_blobs(const PieceView *view, uint32_t *lengths, BlobCursor *cursor)
{
    const Piece *piece = view->piece;
    size_t packed_bytes = bitpack_bytes(view->count, piece->width), large_count = 0, small_bytes = 0;
    if (piece->encoding != ENCODING_BLOBS || piece->width > 32 || packed_bytes > piece->plain_bytes)
        return false;
    bitpack_unpack(view->plain, view->count, piece->width, (Unpacking){.factor = 1}, lengths);
    for (size_t row = 0; row < view->count; row++) {
        large_count += lengths[row] >= BLOB_LARGE_BYTES;
        small_bytes += lengths[row] < BLOB_LARGE_BYTES ? lengths[row] : 0;
    }
    if (packed_bytes + large_count * sizeof(uint64_t) + small_bytes != piece->plain_bytes)
        return false;
    const char *checksums = view->plain + packed_bytes;
    *cursor = (BlobCursor){checksums, checksums + large_count * sizeof(uint64_t), piece->large_blobs_offset};
    return true;
}

static void skip_blob(BlobCursor *cursor, uint32_t length)
{
    if (length < BLOB_LARGE_BYTES) {
        cursor->small += length;
    } else {
        cursor->checksum += sizeof(uint64_t);
        cursor->large_offset += blob_padded_bytes(length);
    }
}

static const char *read_blob(const DataFile *shard, const BlobCursor *cursor, uint32_t length, Error *error)
{
    if (length < BLOB_LARGE_BYTES)
        return cursor->small;
    uint64_t checksum;
    memcpy(&checksum, cursor->checksum, sizeof checksum);
    return datafile_read(shard, cursor->large_offset, length, checksum, error);
}

static bool load_blobs(const Table *table, PieceView *view, Arena *arena, Error *error)
{
    const Piece *piece = view->piece;
    if (piece->plain_bytes > BATCH_ROWS * (BLOB_LARGE_BYTES + sizeof(uint32_t)))
        return fail_malformed(table, error);
    return load_piece(table, view, piece->codec == CODEC_NONE ? NULL : arena_alloc(arena, piece->plain_bytes), error);
}

bool table_read_blobs(const Table *table, size_t block, size_t column, const uint32_t *rows, size_t count, Arena *arena,
                      Slice *blobs, Error *error)
{
    uint32_t lengths[BATCH_ROWS + PIECE_SLACK];
    PieceView view;
    BlobCursor cursor;
    if (!find_piece(table, block, column, &view, error) || !load_blobs(table, &view, arena, error))
        return false;
    if (!start_blobs(&view, lengths, &cursor))
        return fail_malformed(table, error);
    const DataFile *shard = table->shards->pdata[view.piece->shard];
    for (size_t i = 0, row = 0; i < count; i++) {
        for (size_t wanted = rows ? rows[i] : i; row < wanted; row++)
            skip_blob(&cursor, lengths[row]);
        blobs[i] = (Slice){read_blob(shard, &cursor, lengths[row], error), lengths[row]};
        if (!blobs[i].data)
            return false;
    }
    return true;
}

/* Spares readers their page faults. Hosts that drop idle pages from their cache also leave mapped ones there. */
static void map_ahead(const DataFile *shard, Task *task)
{
    enum { STEP_BYTES = 2 << 20 };
    Error ignored;
    for (uint64_t offset = 0; offset < shard->file_bytes && task_check(task, &ignored); offset += STEP_BYTES)
        madvise((void *)(shard->body + offset), MIN(STEP_BYTES, shard->file_bytes - offset), MADV_POPULATE_READ);
}

void table_warm(const Table *table, Task *task)
{
    for (size_t i = 0; i < table->shards->len; i++) {
        datafile_read_ahead(table->shards->pdata[i]);
        map_ahead(table->shards->pdata[i], task);
    }
    Error ignored;
    for (size_t column = 0; column < table->column_count; column++)
        table_block_bounds(table, column, &(BlockBounds){0}, &ignored);
}
