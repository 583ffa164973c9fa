/* The one table format, for flat tables, lookups, cuboids and spills: immutable blocks of up to BATCH_ROWS rows,
 * stored column by column, each piece under its own checksum. Every read verifies what it reads. */
#pragma once

#include "base/codec.h"
#include "base/vector.h"
#include "store/folder.h"

/* One column of one block: 64-bit codes, or byte strings. The code of a NULL row is zero. */
typedef struct {
    const int64_t *codes;
    const uint8_t *nulls; /* NULL if there are none */
    const Slice *blobs;   /* in place of the other two */
} Cells;

typedef struct Table Table;
typedef struct TableWriter TableWriter;

typedef struct {
    Codec codec;          /* used only on pieces where it pays */
    uint64_t shard_bytes; /* starts a new file past this size; 0 for never */
    bool scratch;         /* nameless files that are never synced and vanish with the table */
} TableOptions;

TableWriter *table_writer_new(Folder *folder, size_t column_count, const TableOptions *options, Task *task,
                              Error *error);
/* Adds a block of at least one row. Thread-safe. Blocks are read back in order of `sequence`, which may have gaps. */
bool table_writer_add(TableWriter *writer, uint64_t sequence, const Cells *columns, size_t row_count, Error *error);
/* In place of table_writer_add: appends a stored table's blocks without copying them. Its files become this one's. */
bool table_writer_adopt(TableWriter *writer, const Table *table, Error *error);
/* Ends the files and opens them. A table may have no rows. The writer must still be freed. */
Table *table_writer_finish(TableWriter *writer, Error *error);
void table_writer_free(TableWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableWriter, table_writer_free)

/* Cheap: what it knows of each column's blocks is read when first needed. A Table may be shared by threads. */
Table *table_open(Folder *folder, const char *const *files, Error *error);
void table_close(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_close)

/* Does ahead of time what the first reads would wait for. Those reads report any failure. */
void table_warm(const Table *table, Task *task);

/* Ended by NULL. A scratch table has none. */
const char *const *table_files(const Table *table);
uint64_t table_bytes(const Table *table);
uint64_t table_row_count(const Table *table);
size_t table_column_count(const Table *table);
size_t table_block_count(const Table *table);
size_t table_block_rows(const Table *table, size_t block);

/* Every code is `min` plus a multiple of `stride`, which is at least 1. With no codes, min > max. */
typedef struct {
    int64_t min, max;
    uint64_t stride;
    bool has_nulls;
} Bounds;

Bounds table_bounds(const Table *table, size_t column);
/* The narrowest bounds that cover both. */
Bounds bounds_unite(Bounds a, Bounds b);

/* Arrays with an item for each block, which live as long as the table. A block of NULLs has min > max. */
typedef struct {
    const int64_t *mins, *maxs;
    const uint8_t *has_nulls;
} BlockBounds;

bool table_block_bounds(const Table *table, size_t column, BlockBounds *bounds, Error *error);

/* Room for what readers work out about a column of text, whose bounds say nothing of its order. An item is 0 until it
 * is known. */
typedef struct {
    _Atomic int64_t least, greatest;
} BlockNotes;

/* One for each block. They live as long as the table. */
BlockNotes *table_block_notes(const Table *table, size_t column, Error *error);

/* The outputs of the next two have room for BATCH_ROWS + 64 items. `nulls` is written only if `*has_nulls`. */
bool table_read_codes(const Table *table, size_t block, size_t column, int64_t *codes, uint8_t *nulls, bool *has_nulls,
                      Error *error);

/* Reads each code as its digit: (code - min) / stride, and for NULL one more than the digit of `max`, or 0
 * if there are no codes.
 * `bounds` covers the column's own, and its digits fit 32 bits. */
bool table_read_digits(const Table *table, size_t block, size_t column, const Bounds *bounds, uint32_t *digits,
                       Error *error);

/* Reads the listed rows, which ascend, or with NULL the first `count`. Large blobs that are not asked for are not
 * touched. Each is aligned to 32 bytes if it is 256 bytes or longer, and lives as long as both table and arena. */
bool table_read_blobs(const Table *table, size_t block, size_t column, const uint32_t *rows, size_t count, Arena *arena,
                      Slice *blobs, Error *error);
