#include "aggregate/codes.h"

#include "base/cpu.h"
#include "base/number.h"

#ifdef HAVE_AVX2_KERNELS
#include <immintrin.h>
#endif

uint64_t bounds_digit_count(const Bounds *bounds)
{
    uint64_t last = null_digit(bounds) - 1;
    return last >> 62 ? 0 : last + 1 + bounds->has_nulls;
}

Bounds codes_range(Codes codes, size_t count)
{
    IntegerRange range = integers_range(codes.values, codes.nulls, count);
    return (Bounds){range.min, range.max, 1, codes.nulls && memchr(codes.nulls, 1, count)};
}

Bounds codes_bounds(Codes codes, size_t count)
{
    Bounds bounds = codes_range(codes, count);
    uint64_t stride = 0;
    for (size_t row = 0; row < count && stride != 1; row++)
        if (!codes.nulls || !codes.nulls[row])
            stride = greatest_common_divisor((uint64_t)codes.values[row] - (uint64_t)bounds.min, stride);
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

VECTORIZED static double *decode_floats(const int64_t *codes, size_t count, double *restrict reals)
{
    for (size_t row = 0; row < count; row++)
        reals[row] = float_from_code(codes[row]);
    return reals;
}

double *codes_to_floats(Arena *arena, const int64_t *codes, size_t count)
{
    return decode_floats(codes, count, ARENA_ARRAY(arena, double, count));
}

VECTORIZED static int64_t *encode_floats(const double *reals, size_t count, int64_t *restrict codes)
{
    for (size_t row = 0; row < count; row++)
        codes[row] = float_to_code(reals[row]);
    return codes;
}

int64_t *codes_of_floats(Arena *arena, const double *reals, size_t count)
{
    return encode_floats(reals, count, ARENA_ARRAY(arena, int64_t, count));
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

/* Writes eight rows, whatever the bits. */
static inline __attribute__((always_inline)) size_t list_byte(unsigned bits, size_t first_row, uint32_t *rows)
{
    typedef uint32_t Eight __attribute__((vector_size(32), aligned(4), may_alias));
    *(Eight *)rows = *(const Eight *)bit_positions[bits] + (uint32_t)first_row;
    return (size_t)__builtin_popcount(bits);
}

#ifdef HAVE_AVX2_KERNELS
/* Takes 64 rows at a time. Where few pass, finding them one by one is quicker than going through all. */
TARGET_AVX2 static size_t list_rows_avx2(const uint8_t *mask, size_t count, uint32_t *rows)
{
    uint32_t *out = rows;
    for (size_t row = 0; row < count; row += 64) {
        const __m256i *bytes = (const __m256i *)(mask + row);
        uint64_t bits = (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi64(_mm256_loadu_si256(bytes), 7)) |
                        (uint64_t)_mm256_movemask_epi8(_mm256_slli_epi64(_mm256_loadu_si256(bytes + 1), 7)) << 32;
        int passing = __builtin_popcountll(bits);
        if (passing > 8) {
#pragma GCC unroll 8
            for (size_t byte = 0; byte < 8; byte++)
                out += list_byte(bits >> 8 * byte & 0xff, row + 8 * byte, out);
        } else if (passing) {
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++, bits &= bits - 1)
                out[i] = (uint32_t)(row + _tzcnt_u64(bits));
            out += passing;
        }
    }
    return (size_t)(out - rows);
}
#endif

VECTORIZED static uint16_t add_bytes(const uint8_t *mask, size_t count)
{
    uint16_t sum = 0;
    for (size_t row = 0; row < count; row++)
        sum += mask[row];
    return sum;
}

size_t mask_count(const uint8_t *mask, size_t count)
{
    G_STATIC_ASSERT(BATCH_ROWS <= UINT16_MAX);
    return add_bytes(mask, count);
}

size_t mask_to_rows(const uint8_t *mask, size_t count, uint32_t *rows)
{
    size_t found = 0, row = 0;
#ifdef HAVE_AVX2_KERNELS
    if (cpu_has_avx2()) {
        row = count / 64 * 64;
        found = list_rows_avx2(mask, row, rows);
    }
#endif
    for (uint64_t bytes; row + 8 <= count; row += 8) {
        memcpy(&bytes, mask + row, sizeof bytes);
        found += list_byte((unsigned)(GUINT64_FROM_LE(bytes) * 0x0102040810204080 >> 56), row, rows + found);
    }
    for (; row < count; row++) {
        rows[found] = (uint32_t)row;
        found += mask[row];
    }
    return found;
}
