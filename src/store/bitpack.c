#include "store/bitpack.h"

#include "base/cpu.h"

#include <string.h>
#ifdef HAVE_AVX2_KERNELS
#include <immintrin.h>
#endif

typedef uint32_t Lanes __attribute__((vector_size(32), aligned(1), may_alias));

static const uint64_t EACH_BYTE = 0x0101010101010101;

VECTORIZED static void pack_lanes(const Lanes *numbers, size_t steps, unsigned width, Lanes *packed)
{
    Lanes word = {0};
    unsigned used = 0;
    for (size_t step = 0; step < steps; step++) {
        word |= numbers[step] << used;
        used += width;
        if (used >= 32) {
            *packed++ = word;
            used -= 32;
            word = numbers[step] >> 1 >> (width - used - 1);
        }
    }
    if (used)
        *packed = word;
}

size_t bitpack_pack(uint32_t *numbers, size_t count, unsigned width, char *packed)
{
    memset(numbers + count, 0, sizeof(Lanes));
    pack_lanes((const Lanes *)numbers, (count + 7) / 8, width, (Lanes *)packed);
    return bitpack_bytes(count, width);
}

/* With a constant width and 32 steps, every shift is known when this is compiled. */
static inline __attribute__((always_inline)) void unpack_steps(const Lanes *packed, size_t steps, unsigned width,
                                                               const Unpacking *how, Lanes *restrict numbers)
{
    uint32_t mask = (uint32_t)((1ULL << width) - 1), factor = how->factor, offset = how->offset;

#pragma GCC unroll 32
    for (size_t step = 0; step < steps; step++) {
        const Lanes *word = packed + step * width / 32;
        unsigned shift = step * width % 32;
        Lanes bits = word[0] >> shift;
        if (shift + width > 32)
            bits |= word[1] << (32 - shift);
        numbers[step] = (bits & mask) * factor + offset;
    }
}

#define EIGHT_WIDTHS(CASE, base) \
    CASE(base + 1) \
    CASE(base + 2) CASE(base + 3) CASE(base + 4) CASE(base + 5) CASE(base + 6) CASE(base + 7) CASE(base + 8)
#define UNPACK_ROUND(width) \
    case width: \
        unpack_steps(packed, 32, width, how, numbers); \
        break;

VECTORIZED static void unpack_lanes(const Lanes *packed, size_t steps, unsigned width, const Unpacking *how,
                                    Lanes *numbers)
{
    const char *ahead = how->ahead;
    for (; steps >= 32 && width; steps -= 32, packed += width, numbers += 32) {
        for (const char *end = ahead ? ahead + width * sizeof *packed : NULL; ahead < end; ahead += 64)
            __builtin_prefetch(ahead, 0, 2);
        switch (width) {
            EIGHT_WIDTHS(UNPACK_ROUND, 0)
            EIGHT_WIDTHS(UNPACK_ROUND, 8)
            EIGHT_WIDTHS(UNPACK_ROUND, 16)
            EIGHT_WIDTHS(UNPACK_ROUND, 24)
        }
    }
    unpack_steps(packed, steps, width, how, numbers);
}

void bitpack_unpack(const char *packed, size_t count, unsigned width, Unpacking how, uint32_t *numbers)
{
    unpack_lanes((const Lanes *)packed, (count + 7) / 8, width, &how, (Lanes *)numbers);
}

void bitmap_from_flags(const uint8_t *flags, size_t count, uint8_t *bits)
{
    const uint64_t gather_to_top_byte = 0x0102040810204080;
    uint64_t eight = 0;
    for (size_t i = 0; i < count / 8; i++) {
        memcpy(&eight, flags + i * 8, 8);
        bits[i] = (uint8_t)(eight * gather_to_top_byte >> 56);
    }
    if (count % 8) {
        eight = 0;
        memcpy(&eight, flags + count / 8 * 8, count % 8);
        bits[count / 8] = (uint8_t)(eight * gather_to_top_byte >> 56);
    }
}

void bitmap_to_flags(const uint8_t *bits, size_t count, uint8_t *flags)
{
    for (size_t i = 0; i < bitmap_bytes(count); i++) {
        uint64_t own_bit = bits[i] * EACH_BYTE & 0x8040201008040201;
        uint64_t eight = (own_bit + 0x7f * EACH_BYTE) >> 7 & EACH_BYTE;
        memcpy(flags + i * 8, &eight, 8);
    }
}

VECTORIZED static size_t count_bits(const uint8_t *bits, size_t bytes)
{
    size_t total = 0, i = 0;
    for (uint64_t word; i + 8 <= bytes; i += 8) {
        memcpy(&word, bits + i, 8);
        total += (size_t)__builtin_popcountll(word);
    }
    for (; i < bytes; i++)
        total += (size_t)__builtin_popcount(bits[i]);
    return total;
}

size_t bitmap_count(const uint8_t *bits, size_t count)
{
    return count_bits(bits, bitmap_bytes(count));
}

#ifdef HAVE_AVX2_KERNELS
TARGET_AVX2 static __m256i pick_lanes(const uint32_t *numbers, uint64_t lane_in_each_byte)
{
    __m256i lanes = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)lane_in_each_byte));
    return _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *)numbers), lanes);
}

TARGET_AVX2 static size_t collapse_avx2(const uint32_t *numbers, size_t count, uint8_t *ends, uint32_t *kept)
{
    size_t run_count = 0;
    for (size_t row = 0; row < count; row += 8) {
        __m256i same = _mm256_cmpeq_epi32(_mm256_loadu_si256((const __m256i *)(numbers + row)),
                                          _mm256_loadu_si256((const __m256i *)(numbers + row + 1)));
        uint8_t bits = (uint8_t)~_mm256_movemask_ps(_mm256_castsi256_ps(same));
        uint64_t lanes = _pext_u64(0x0706050403020100, _pdep_u64(bits, EACH_BYTE) * 0xff);
        _mm256_storeu_si256((__m256i *)(kept + run_count), pick_lanes(numbers + row, lanes));
        run_count += (size_t)__builtin_popcount(bits);
        ends[row / 8] = bits;
    }
    return run_count;
}

TARGET_AVX2 static void expand_avx2(const uint32_t *kept, const uint8_t *ends, size_t count, uint32_t *numbers)
{
    for (size_t row = 0; row < count; row += 8) {
        uint8_t bits = ends[row / 8];
        uint64_t ends_before = _pdep_u64(bits, EACH_BYTE) * (EACH_BYTE << 8);
        _mm256_storeu_si256((__m256i *)(numbers + row), pick_lanes(kept, ends_before));
        kept += __builtin_popcount(bits);
    }
}
#endif

size_t runs_collapse(uint32_t *numbers, size_t count, uint8_t *ends, uint32_t *kept)
{
    for (size_t i = 0; i < 8; i++)
        numbers[count + i] = ~numbers[count - 1]; /* ends the last run, and no other */
#ifdef HAVE_AVX2_KERNELS
    if (cpu_has_avx2())
        return collapse_avx2(numbers, count, ends, kept);
#endif
    size_t run_count = 0;
    memset(ends, 0, bitmap_bytes(count));
    for (size_t row = 0; row < count; row++) {
        bool is_end = numbers[row] != numbers[row + 1];
        kept[run_count] = numbers[row];
        run_count += is_end;
        ends[row / 8] |= (uint8_t)(is_end << row % 8);
    }
    return run_count;
}

void runs_expand(const uint32_t *kept, const uint8_t *ends, size_t count, uint32_t *numbers)
{
#ifdef HAVE_AVX2_KERNELS
    if (cpu_has_avx2()) {
        expand_avx2(kept, ends, count, numbers);
        return;
    }
#endif
    for (size_t row = 0; row < count; row++) {
        numbers[row] = *kept;
        kept += ends[row / 8] >> row % 8 & 1;
    }
}
