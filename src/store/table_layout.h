/* What a table's writer and reader agree on. Private to this folder.
 *
 * Pieces may be in any of the table's files. The last file ends with an index for each column, then the summary:
 * a ColumnSummary for each column and a 16-bit row count for each block. */
#pragma once

#include "store/datafile.h"
#include "store/piece.h"

typedef struct {
    int64_t min, max;
    uint64_t stride, has_nulls;
    uint64_t index_offset, index_checksum;
} ColumnSummary;

/* A column's index is these four arrays, each with an item for each block. */
typedef struct {
    int64_t *mins, *maxs;
    Piece *pieces;
    uint8_t *has_nulls;
} ColumnIndex;

enum { COLUMN_INDEX_BLOCK_BYTES = 2 * sizeof(int64_t) + sizeof(Piece) + 1 };

static inline ColumnIndex column_index_at(void *bytes, size_t block_count)
{
    int64_t *mins = bytes;
    Piece *pieces = (Piece *)(mins + 2 * block_count);
    return (ColumnIndex){mins, mins + block_count, pieces, (uint8_t *)(pieces + block_count)};
}

static inline uint64_t blob_padded_bytes(uint64_t length)
{
    return (length + BLOB_ALIGNMENT - 1) / BLOB_ALIGNMENT * BLOB_ALIGNMENT;
}

/* Takes `shards`, an array that frees its DataFiles, even if it fails. */
Table *table_from_shards(Folder *folder, GPtrArray *shards, Error *error);

/* It lives as long as the table. */
bool table_find_index(const Table *table, size_t column, ColumnIndex *index, Error *error);
