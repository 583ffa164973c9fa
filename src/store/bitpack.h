/* The kernels that pack and unpack a block's numbers. Private to this folder.
 * They work on eight items at a time, so every array needs room for its count rounded up to 8, and 8 more. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline unsigned bitpack_width(uint64_t largest)
{
    return largest ? 64 - (unsigned)__builtin_clzll(largest) : 0;
}

/* Number i goes to lane i % 8. Each lane is a stream of 32-bit words, and the lanes' words are interleaved. */
static inline size_t bitpack_bytes(size_t count, unsigned width)
{
    return ((count + 7) / 8 * width + 31) / 32 * 32;
}

/* `width` is at most 32. Clears the eight numbers after the last. Returns bitpack_bytes. */
size_t bitpack_pack(uint32_t *numbers, size_t count, unsigned width, char *packed);

typedef struct {
    uint32_t factor, offset; /* each number is multiplied by the one, and the other is added */
    const char *ahead;       /* as many bytes as are unpacked are prefetched from here, unless it is NULL */
} Unpacking;

/* Reads up to 64 bytes past the packed ones. */
void bitpack_unpack(const char *packed, size_t count, unsigned width, Unpacking how, uint32_t *numbers);

static inline size_t bitmap_bytes(size_t count)
{
    return (count + 7) / 8;
}

/* Flags are 0 or 1. Reads only `count` of them. */
void bitmap_from_flags(const uint8_t *flags, size_t count, uint8_t *bits);
void bitmap_to_flags(const uint8_t *bits, size_t count, uint8_t *flags);
size_t bitmap_count(const uint8_t *bits, size_t count);

/* Keeps one number of each run, and sets the bit of each run's last row. Returns the number of runs. */
size_t runs_collapse(uint32_t *numbers, size_t count, uint8_t *ends, uint32_t *kept);
void runs_expand(const uint32_t *kept, const uint8_t *ends, size_t count, uint32_t *numbers);
