/* The operands of one batch of rows, each worked out when first asked for. A frame and all that it returns live in
 * its scratch arena. A function that fails returns NULL and fills the frame's error. */
#pragma once

#include "aggregate/operand.h"

typedef struct Frame Frame;
struct Frame {
    const Operands *operands;
    Arena *scratch;
    Error *error;
    size_t count;

    const Table *table;
    size_t block;
    Frame *whole;         /* if this frame is some rows of another */
    const uint8_t *mask;  /* if one step picked them, a byte for each row of the other */
    const uint32_t *rows; /* NULL until frame_rows is asked */

    /* By operand id; NULL until known. */
    Codes *codes;
    const uint32_t **digits;
    Vector *vectors;
};

/* With no table behind it: the caller sets the codes or digits of operands that determine the rest. */
Frame *frame_new(const Operands *operands, Arena *scratch, size_t count, Error *error);
Frame *frame_of_block(const Operands *operands, Arena *scratch, const Table *table, size_t block, Error *error);
/* The rows of a block's frame whose byte in `mask` is 1. */
Frame *frame_select(Frame *frame, const uint8_t *mask);
/* Which rows of the block it has, or NULL for all. */
const uint32_t *frame_rows(Frame *frame);

/* Fails for a number that does not fit 64 bits. */
const Codes *frame_codes(Frame *frame, const Operand *operand);
/* Those of a stored column have room for 64 more after them. */
const uint32_t *frame_digits(Frame *frame, const Operand *operand);
const Vector *frame_vector(Frame *frame, const Operand *operand);

typedef struct {
    bool (*visit)(void *context, Frame *frame, size_t first_digit);
    void *context;
    bool is_thread_safe;
} DigitVisitor;

/* Visits frames that hold each digit of `source` once. */
bool frames_of_digits(const Operands *operands, const Operand *source, DigitVisitor visitor, Error *error);

/* The numbers in 64 bits, or an error. */
bool narrow_numbers(const Vector *vector, size_t count, Arena *arena, int64_t **numbers, Error *error);
