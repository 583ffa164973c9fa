/* A cell is a Slice with 64 readable bytes after it. One with no bytes is NULL, unless it is CELL_EMPTY. */
#pragma once

#include "base/slice.h"

#include <glib.h>
#include <stdint.h>

extern const char cell_padding[65];

#define CELL_NULL ((Slice){cell_padding, 0})
#define CELL_EMPTY ((Slice){cell_padding + 1, 0})

static inline bool cell_is_null(Slice cell)
{
    return cell.length == 0 && cell.data != cell_padding + 1;
}

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Eight bytes, the first of them lowest. */
static inline uint64_t cell_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return GUINT64_FROM_LE(word);
}

/* The top bit of the first such byte in the word; later ones may be wrong. */
static inline uint64_t cell_find_byte(uint64_t word, unsigned char byte)
{
    word ^= EACH_BYTE(byte);
    return (word - EACH_BYTE(1)) & ~word & EACH_BYTE(0x80);
}

static inline bool cell_is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline Slice cell_trim(Slice cell)
{
    while (cell.length && cell_is_space(cell.data[cell.length - 1]))
        cell.length--;
    while (cell.length && cell_is_space(*cell.data))
        cell = (Slice){cell.data + 1, cell.length - 1};
    return cell;
}

/* In any letter case. */
static inline bool cell_is_word(Slice cell, const char *word)
{
    return strlen(word) == cell.length && g_ascii_strncasecmp(cell.data, word, cell.length) == 0;
}

/* `words` ends with NULL. */
bool cell_is_any_word(Slice cell, const char *const *words);
