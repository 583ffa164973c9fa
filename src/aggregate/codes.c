#include "aggregate/codes.h"

#include "base/cpu.h"

uint64_t bounds_digit_count(const Bounds *bounds)
{
    uint64_t last = null_digit(bounds) - 1;
    return last >> 62 ? 0 : last + 1 + bounds->has_nulls;
}

Bounds codes_bounds(Codes codes, size_t count)
{
    Bounds bounds = {.min = INT64_MAX, .max = INT64_MIN, .stride = 1};
    for (size_t row = 0; row < count; row++) {
        if (codes.nulls && codes.nulls[row]) {
            bounds.has_nulls = true;
            continue;
        }
        bounds.min = MIN(bounds.min, codes.values[row]);
        bounds.max = MAX(bounds.max, codes.values[row]);
    }
    uint64_t stride = 0;
    for (size_t row = 0; row < count && stride != 1; row++) {
        if (codes.nulls && codes.nulls[row])
            continue;
        uint64_t step = (uint64_t)codes.values[row] - (uint64_t)bounds.min;
        for (uint64_t rest = stride ? step % stride : step, next; rest; rest = next) {
            next = stride % rest;
            stride = rest;
        }
    }
    bounds.stride = MAX(stride, 1);
    return bounds;
}

/* Dividing a multiple of the stride is a shift, and a product with the inverse of its odd part modulo 2^64. */
typedef struct {
    int shift;
    uint64_t inverse;
} ExactDivisor;

static ExactDivisor exact_divisor(uint64_t stride)
{
    int shift = __builtin_ctzll(stride);
    uint64_t odd = stride >> shift, inverse = odd;
    for (int step = 0; step < 5; step++)
        inverse *= 2 - odd * inverse;
    return (ExactDivisor){shift, inverse};
}

#define DEFINE_TO_DIGITS(name, Digit) \
    VECTORIZED static void name##_loop(const int64_t *restrict values, const uint8_t *restrict nulls, size_t count, \
                                       const Bounds *bounds, __typeof__(Digit) *restrict digits) \
    { \
        ExactDivisor divisor = exact_divisor(bounds->stride); \
        uint64_t min = (uint64_t)bounds->min; \
        Digit null = (Digit)null_digit(bounds); \
        for (size_t row = 0; row < count; row++) \
            digits[row] = (Digit)(((uint64_t)values[row] - min) >> divisor.shift) * (Digit)divisor.inverse; \
        for (size_t row = 0; nulls && row < count; row++) \
            digits[row] = nulls[row] ? null : digits[row]; \
    } \
    void name(Codes codes, size_t count, const Bounds *bounds, __typeof__(Digit) *digits) \
    { \
        name##_loop(codes.values, codes.nulls, count, bounds, digits); \
    }

DEFINE_TO_DIGITS(codes_to_digits, uint32_t)
DEFINE_TO_DIGITS(codes_to_long_digits, uint64_t)

VECTORIZED static bool expand_digits(const uint32_t *restrict digits, size_t count, const Bounds *bounds,
                                     int64_t *restrict values, uint8_t *restrict nulls)
{
    uint64_t min = (uint64_t)bounds->min, stride = bounds->stride;
    uint32_t null = (uint32_t)null_digit(bounds);
    for (size_t row = 0; row < count; row++)
        values[row] = digits[row] == null ? 0 : (int64_t)(min + digits[row] * stride);
    uint8_t any = 0;
    for (size_t row = 0; nulls && row < count; row++)
        any |= nulls[row] = digits[row] == null;
    return any;
}

Codes codes_from_digits(Arena *arena, const uint32_t *digits, size_t count, const Bounds *bounds)
{
    Codes codes = {ARENA_ARRAY(arena, int64_t, count), bounds->has_nulls ? arena_alloc(arena, count) : NULL};
    if (!expand_digits(digits, count, bounds, codes.values, codes.nulls))
        codes.nulls = NULL;
    return codes;
}

Codes codes_gather(Arena *arena, Codes codes, const uint32_t *rows, size_t count)
{
    Vector all = {.type = {.kind = TYPE_INT}, .integers = codes.values, .nulls = codes.nulls};
    Vector some = vector_gather(arena, &all, rows, count);
    return (Codes){some.integers, some.nulls && memchr(some.nulls, 1, count) ? some.nulls : NULL};
}

void digits_gather(const uint32_t *digits, const uint32_t *rows, size_t count, uint32_t *gathered)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        gathered[i] = digits[rows[i]];
}

void digits_map(const uint16_t *restrict map, const uint32_t *restrict digits, size_t count, uint32_t *restrict mapped)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        mapped[i] = map[digits[i]];
}

bool codes_read(const Table *table, size_t block, size_t column, Arena *arena, Codes *codes, Error *error)
{
    size_t room = table_block_rows(table, block) + 64;
    *codes = (Codes){ARENA_ARRAY(arena, int64_t, room), arena_alloc(arena, room)};
    bool has_nulls = false;
    if (!table_read_codes(table, block, column, codes->values, codes->nulls, &has_nulls, error))
        return false;
    if (!has_nulls)
        codes->nulls = NULL;
    return true;
}

void codes_copy(Codes to, size_t first, Codes from, size_t count)
{
    memcpy(to.values + first, from.values, count * sizeof *from.values);
    if (from.nulls)
        memcpy(to.nulls + first, from.nulls, count);
    else
        memset(to.nulls + first, 0, count);
}

/* For each byte, the positions of its bits that are set. */
static uint32_t bit_positions[256][8];

__attribute__((constructor)) static void list_bit_positions(void)
{
    for (unsigned byte = 0; byte < 256; byte++)
        for (unsigned bit = 0, found = 0; bit < 8; bit++)
            if (byte >> bit & 1)
                bit_positions[byte][found++] = bit;
}

VECTORIZED static size_t list_rows(const uint8_t *mask, size_t count, uint32_t *rows)
{
    typedef uint32_t Eight __attribute__((vector_size(32), aligned(4), may_alias));
    size_t found = 0, row = 0;
    for (; row + 8 <= count; row += 8) {
        uint64_t bytes;
        memcpy(&bytes, mask + row, sizeof bytes);
        unsigned bits = (unsigned)(GUINT64_FROM_LE(bytes) * 0x0102040810204080 >> 56);
        *(Eight *)(rows + found) = *(const Eight *)bit_positions[bits] + (uint32_t)row;
        found += (size_t)__builtin_popcount(bits);
    }
    for (; row < count; row++) {
        rows[found] = (uint32_t)row;
        found += mask[row];
    }
    return found;
}

size_t mask_to_rows(const uint8_t *mask, size_t count, uint32_t *rows)
{
    return list_rows(mask, count, rows);
}
