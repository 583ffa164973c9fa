/* Groups as rows of 64-bit words that start with a packed key: comparing, sorting and hashing them. */
#pragma once

#include "base/task.h"

typedef uint64_t Word;

/* Flipping it makes a signed number sort as a word. */
#define SIGN_BIT (UINT64_C(1) << 63)

/* Set in the first word of every key, so that a row of zeros is no group. */
#define KEY_MARK SIGN_BIT

/* Kernels prefetch for the row this far ahead, so an array of slots needs as much room after its end. */
enum { LOOKAHEAD = 48 };

typedef struct {
    size_t key_words, row_words;
} Shape;

static inline int key_compare(const Word *a, const Word *b, size_t key_words)
{
    for (size_t word = 0; word < key_words; word++)
        if (a[word] != b[word])
            return a[word] < b[word] ? -1 : 1;
    return 0;
}

/* For a few words, where calling memcpy would cost more than the copy. */
static inline void words_copy(Word *restrict to, const Word *restrict from, size_t count)
{
    to[0] = from[0];
    for (size_t word = 1; word < count; word++) {
        to[word] = from[word];
        __asm__ volatile("");
    }
}

/* Whether each key is above the one before. */
bool rows_ascend(const Word *rows, size_t count, Shape shape);

/* The numbers of the rows in order of their keys. The arena must have a task. */
uint32_t *rows_order(const Word *rows, size_t count, Shape shape, Arena *arena, Error *error);

/* An open hash table of rows. Start from `(RowTable){shape, task}`. */
typedef struct {
    Shape shape;
    Task *task;
    Word *rows;
    size_t capacity, count;
} RowTable;

/* How large the table must be for `extra` more keys. */
size_t row_table_bytes(const RowTable *table, size_t extra);
/* The slot of each key. A new key gets a row that is otherwise zero. Slots last until the next call. */
bool row_table_find(RowTable *table, const Word *keys, size_t count, uint32_t *slots, Error *error);
/* Moves the rows to the front and empties the table; memory_free them. The table must not be empty. */
Word *row_table_take(RowTable *table, size_t *count, Error *error);
void row_table_clear(RowTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowTable, row_table_clear)
