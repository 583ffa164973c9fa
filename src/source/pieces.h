/* One file's rows in pieces, for several threads at once. */
#pragma once

#include "source/input.h"

/* A thread's own, and reused. Start from zeros, with a budget for `buffer` and an arena for the chunk. */
typedef struct {
    Buffer buffer;
    Chunk chunk;
    Slice open_line;     /* in the last piece: what follows the last record, with a line end added */
    uint64_t file_bytes; /* how much of the file it stands for */
} Piece;

typedef enum { PIECE_FAILED, PIECE_TAKEN, PIECE_NONE } PieceOutcome;

struct PieceMaker {
    /* Takes over the input's head and content, and starts after `part->from`. What it returns lasts as long as the
     * input. */
    void *(*start)(Input *input, SourcePart *part, Error *error);
    /* Fills an empty piece. After a failure, other threads get none. */
    PieceOutcome (*next)(void *state, Piece *piece, Error *error);
    /* Completes the part's results, once every piece has been taken. */
    bool (*finish)(void *state, Error *error);
};

extern const PieceMaker text_cutter;
