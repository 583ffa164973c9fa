/* Writing and reading the tables that a FlatState describes. */
#pragma once

#include "build/context.h"

/* After the data columns. */
enum { FLAT_SOURCE, FLAT_LINE, FLAT_ORIGIN_COLUMNS };
/* After those. A segment has no cause. */
enum { BLOB_TEXT, BLOB_CAUSE, BLOBS_OF_EVENTS = 1, BLOBS_OF_REJECTS = 2 };

/* A file's number and a line as one word, which sorts by both. */
enum { PLACE_LINE_BITS = 40 };

static inline uint64_t flat_place(uint64_t file, int64_t line)
{
    return file << PLACE_LINE_BITS | (uint64_t)line;
}

typedef struct {
    Folder *folder;
    Task *task;
    TableOptions options;
    size_t column_count; /* of data */
    size_t time_column;
    int64_t time_unit_us; /* what one code of that column is; 0 if there is no such column */
} FlatFormat;

FlatFormat flat_format(const Build *build, const StoredColumn *columns, size_t count);

/* Room for the rows of one block. One thread at a time. */
typedef struct {
    size_t code_count, blob_count; /* columns */
    size_t row_count;
    Cells *cells;
    int64_t *codes; /* what `cells` point into */
    uint8_t *nulls;
    Slice *blobs;
    Arena *arena, *blob_arena;
} FlatBlock;

FlatBlock *flat_block_new(const FlatFormat *format, size_t blob_count);
void flat_block_free(FlatBlock *block);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FlatBlock, flat_block_free)

int64_t *flat_block_codes(const FlatBlock *block, size_t column);
/* Blobs that the table lacks are empty. */
bool flat_block_read(FlatBlock *block, const Table *table, size_t index, Error *error);

static inline const int64_t *flat_block_sources(const FlatBlock *block)
{
    return block->cells[block->code_count - FLAT_ORIGIN_COLUMNS + FLAT_SOURCE].codes;
}

static inline const int64_t *flat_block_lines(const FlatBlock *block)
{
    return block->cells[block->code_count - FLAT_ORIGIN_COLUMNS + FLAT_LINE].codes;
}

/* False for a row that has no event time. */
static inline bool flat_row_time(const FlatFormat *format, const Cells *cells, size_t row, int64_t *time_us)
{
    const Cells *times = &cells[format->time_column];
    if (!format->time_unit_us || (times->nulls && times->nulls[row]))
        return false;
    *time_us = times->codes[row] * format->time_unit_us;
    return true;
}

/* Gathers small batches into blocks, and keeps count of each source's share. */
typedef struct FlatWriter FlatWriter;

FlatWriter *flat_writer_new(const FlatFormat *format, size_t blob_count, Error *error);
void flat_writer_free(FlatWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FlatWriter, flat_writer_free)

typedef struct {
    const Cells *cells;
    const uint32_t *rows; /* NULL for the first `count` */
    size_t count;
    uint64_t sequence; /* as for table_writer_add */
} FlatRows;

/* Threads may call these two at once, each with its own `worker`, which is below task_threads. */
bool flat_writer_add(FlatWriter *writer, unsigned worker, FlatRows rows, Error *error);
bool flat_writer_flush(FlatWriter *writer, unsigned worker, Error *error);

/* With no rows there is no table, and `flat` is all zeros. */
bool flat_writer_finish(FlatWriter *writer, Arena *arena, FlatState *flat, Error *error);

/* Makes one table of several without copying their rows. Any of them may have none. */
bool flats_concatenate(const FlatFormat *format, size_t blob_count, Arena *arena, const FlatState *flats, size_t count,
                       FlatState *whole, Error *error);
