/* A piece is one column of one block. This turns codes into its plain bytes and back. Private to this folder.
 *
 * A piece holds steps: (code - min) / stride. If it has both NULLs and codes, a bitmap of the NULLs comes first. */
#pragma once

#include "base/number.h"
#include "store/table.h"

typedef enum {
    ENCODING_NULLS,    /* no bytes: every row is NULL */
    ENCODING_COUNTING, /* no bytes: each row's step is its number */
    ENCODING_PACKED,   /* the low 32 bits of each step, then any higher bits; a constant has width 0 */
    ENCODING_RUNS,     /* a bitmap of the rows that end a run, then each run's step */
    ENCODING_BLOBS,    /* each blob's length, the checksums of the large ones, then the small ones */
} Encoding;

/* As it is stored in a table's index. */
typedef struct {
    uint64_t offset, checksum;
    union {
        uint64_t stride;
        uint64_t large_blobs_offset;
    };
    uint32_t stored_bytes, plain_bytes, shard;
    uint8_t encoding, width, codec, has_nulls;
} Piece;

enum {
    PIECE_CODES_BYTES_MAX = BATCH_ROWS * 8 + BATCH_ROWS / 8,
    PIECE_SLACK = 64, /* what kernels may touch past the end of an array, in items */
    BLOB_LARGE_BYTES = 256,
    BLOB_ALIGNMENT = 32,
};

/* Sets the piece's encoding, width, stride, has_nulls and plain_bytes. */
Bounds piece_encode(const Cells *cells, size_t count, Piece *piece, char plain[PIECE_CODES_BYTES_MAX]);

/* A piece with its plain bytes, after which 64 more are readable. */
typedef struct {
    const Piece *piece;
    const char *plain;
    size_t count;
    int64_t min;
    const char *ahead; /* the stored bytes that will probably be read next, or NULL */
} PieceView;

/* These return false if the bytes are not what the piece says. */
bool piece_decode_codes(const PieceView *view, int64_t *codes, uint8_t *nulls);
bool piece_decode_digits(const PieceView *view, const Bounds *bounds, uint32_t *digits);
