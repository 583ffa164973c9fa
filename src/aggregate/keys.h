/* A grouping's keys, packed into words that sort as the keys do, and numbered densely where they are few. */
#pragma once

#include "aggregate/frame.h"
#include "aggregate/words.h"

typedef struct {
    size_t word;
    int shift, bits;
} BitField;

typedef struct {
    Operand *operand;
    /* An earlier key determines it, so it is left out of the words and worked out for each group at the end. */
    bool is_deferred;
    BitField is_null; /* only if the operand is not bounded */
    BitField value;   /* its digit, or that digit's rank; if not bounded, its code */
    const uint32_t *rank_of_digit, *digit_of_rank;
} Key;

/* One key, or all that one operand determines: a customer's city, nation and region make a single number. */
typedef struct {
    Operand *source;
    const Key *key;                 /* if it is one key that is worked out row by row */
    const uint16_t *tuple_of_digit; /* otherwise */
    const Word *tuples;
    uint64_t count;
} KeyPart;

typedef struct {
    Key *keys;
    size_t count, word_count;
    KeyPart *parts;
    size_t part_count;
    uint64_t slot_count; /* 0 if there are too many to number in 32 bits */
    bool ranks_late;     /* slots are of digits, not ranks: there are so few that it is quicker to sort them */
    bool sorts_by_value; /* text too, whose codes are in no order */
} Keys;

/* Texts are ranked, so that keys sort by value, if their dictionaries have no more than `ranked_texts_max`. */
void keys_plan(Operands *operands, const Expr *const *exprs, size_t count, size_t ranked_texts_max, Keys *keys);

/* Before the keys of several groupings are planned, given all of them: spares each the work on large lookups. */
void keys_share_sources(Operands *operands, const Expr *const *exprs, size_t count, size_t grouping_count);

/* `word_count` words for each row; NULL after an error. */
const Word *keys_pack(const Keys *keys, Frame *frame);
/* A slot for each row; NULL after an error. */
uint32_t *keys_slots(const Keys *keys, Frame *frame);
/* Writes the key of each slot, which ascend, at the start of a row. */
void keys_of_slots(const Keys *keys, const uint32_t *slots, size_t count, Word *rows, size_t row_words);

/* Gives an empty frame the keys of these rows. */
void keys_unpack(const Keys *keys, const Word *rows, size_t row_words, Frame *frame);

/* These serve the planning. `words` has `word_count` for each row, and the key's bits are clear. */
Operand *key_source(const Operands *operands, Operand *key);
Word *keys_blank(const Keys *keys, Frame *frame);
bool key_pack(const Key *key, Frame *frame, Word *words, size_t word_count);
bool key_part_tabulate(const Operands *operands, const Keys *keys, const bool *members, KeyPart *part);
