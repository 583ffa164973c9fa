/* Cutting one file's content into pieces of whole records, for several threads at once.
 *
 * 1. Pieces are claimed in order. A plain file's are read side by side; other content is read one piece at a time.
 * 2. Then each piece takes its turn: it gets the unfinished record that the piece before left, is scanned, and leaves
 *    its own. So the state of quotes and the line numbers are known, never guessed.
 * 3. Hashing, indexing and converting follow outside the turn. */
#pragma once

#include "source/input.h"

typedef struct Cutter Cutter;

/* A thread's own, and reused. Start from zeros, with a budget for `buffer` and an arena. */
typedef struct {
    Buffer buffer;
    Chunk chunk;
    Slice open_line;     /* in the last piece: what follows the last record, with a line end added */
    uint64_t file_bytes; /* how much of the file it stands for */
} Piece;

/* Takes over the input's head and content, and starts after `part->from`. */
Cutter *cutter_new(Input *input, SourcePart *part, Error *error);
void cutter_free(Cutter *cutter);

typedef enum { CUT_FAILED, CUT_PIECE, CUT_END } CutOutcome;

/* The piece's chunk is scanned and indexed. After a failure, other threads get CUT_END. */
CutOutcome cutter_next(Cutter *cutter, Piece *piece, Error *error);

/* Completes the part's results, once every piece has been taken. */
bool cutter_finish(const Cutter *cutter, Error *error);
