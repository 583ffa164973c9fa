#include "source/scan.h"

#include "base/cpu.h"

#ifdef HAVE_AVX2_KERNELS
#include <immintrin.h>
#include <pthread.h>
#endif

/* Inlined into both the portable and the AVX2 entry, and so compiled for each. */
#define KERNEL static inline __attribute__((always_inline))

enum { BLOCK_BYTES = 64, SPARE_BOUNDS = 8 };

/* One bit for each byte of a block. */
typedef struct {
    uint64_t delimiters, line_ends, quotes;
    uint64_t unusual; /* NUL, or not ASCII */
} Marks;

typedef Marks Classify(const char *block, char delimiter, char line_end);

/* Writes where each bit lies, counted from `offset`, and perhaps up to SPARE_BOUNDS more numbers. */
typedef void ListBits(uint64_t bits, uint32_t offset, uint32_t *positions);

/* What one block leaves to the next. */
typedef struct {
    uint64_t inside;          /* all ones within quotes */
    uint64_t after_separator; /* 1 or 0 */
    uint64_t after_closer;    /* 1 or 0 */
    uint64_t inner_quotes;    /* not 0 once there was one */
    bool has_stray_quotes;
} Quoting;

KERNEL Marks classify_portable(const char *block, char delimiter, char line_end)
{
    Marks marks = {0};
    for (int i = 0; i < BLOCK_BYTES; i++) {
        marks.delimiters |= (uint64_t)(block[i] == delimiter) << i;
        marks.line_ends |= (uint64_t)(block[i] == '\n' || block[i] == line_end) << i;
        marks.quotes |= (uint64_t)(block[i] == '"') << i;
        marks.unusual |= (uint64_t)((signed char)block[i] <= 0) << i;
    }
    return marks;
}

/* Bit i is the parity of the bits up to i. */
KERNEL uint64_t running_parity(uint64_t bits)
{
#pragma GCC unroll 6
    for (int shift = 1; shift < 64; shift *= 2)
        bits ^= bits << shift;
    return bits;
}

static bool starts_cell(const char *text, size_t at, ScanRules rules)
{
    while (at > 0 && text[at - 1] == ' ' && rules.delimiter != ' ')
        at--;
    return at == 0 || text[at - 1] == rules.delimiter || text[at - 1] == '\n' ||
           (text[at - 1] == '\r' && rules.cr_ends_lines);
}

static uint64_t drop_stray_quotes(const char *text, size_t offset, ScanRules rules, uint64_t quotes, Quoting quoting)
{
    bool is_inside = quoting.inside;
    uint64_t after_closers = quoting.after_closer;
    uint64_t kept = 0;
    for (; quotes; quotes &= quotes - 1) {
        uint64_t quote = quotes & -quotes;
        if (is_inside)
            after_closers |= quote << 1;
        else if (!(after_closers & quote) && !starts_cell(text, offset + (size_t)__builtin_ctzll(quotes), rules))
            continue;
        kept |= quote;
        is_inside = !is_inside;
    }
    return kept;
}

/* The bytes within quotes. Parity alone is right as long as every opening quote follows a separator or a closing one.
 */
KERNEL uint64_t find_quoted(const char *text, size_t offset, ScanRules rules, Marks marks, Quoting *quoting)
{
    uint64_t quotes = marks.quotes;
    uint64_t inside = running_parity(quotes) ^ quoting->inside;
    uint64_t after_separators = (marks.delimiters | marks.line_ends) << 1 | quoting->after_separator;
    uint64_t inner = quotes & inside & ~after_separators;
    quoting->inner_quotes |= inner;
    if (G_UNLIKELY(inner & ~((quotes & ~inside) << 1 | quoting->after_closer))) {
        quoting->has_stray_quotes = true;
        quotes = drop_stray_quotes(text, offset, rules, quotes, *quoting);
        inside = running_parity(quotes) ^ quoting->inside;
    }
    quoting->inside = -(inside >> 63);
    quoting->after_closer = (quotes & ~inside) >> 63;
    return inside;
}

KERNEL void mark_blocks(Slice text, ScanRules rules, Scan *scan, Classify *classify)
{
    Quoting quoting = {.after_separator = 1};
    uint64_t *separators = scan->separators;
    uint64_t *ends = scan->ends;
    uint64_t any_quotes = 0;
    uint64_t any_unusual = 0;
    size_t line_count = 0;
    for (size_t offset = 0; offset < text.length; offset += BLOCK_BYTES) {
        Marks marks = classify(text.data + offset, rules.delimiter, rules.cr_ends_lines ? '\r' : '\n');
        if (G_UNLIKELY(text.length - offset < BLOCK_BYTES)) {
            uint64_t own = (UINT64_C(1) << (text.length - offset)) - 1;
            marks = (Marks){marks.delimiters & own, marks.line_ends & own, marks.quotes & own, marks.unusual & own};
        }
        any_quotes |= marks.quotes;
        any_unusual |= marks.unusual;
        line_count += (size_t)__builtin_popcountll(marks.line_ends);
        uint64_t quoted = any_quotes && rules.has_quoting ? find_quoted(text.data, offset, rules, marks, &quoting) : 0;
        quoting.after_separator = (marks.delimiters | marks.line_ends) >> 63;
        *separators++ = (marks.delimiters | marks.line_ends) & ~quoted;
        *ends++ = marks.line_ends & ~quoted;
    }
    scan->line_count = line_count;
    scan->has_quotes = any_quotes && rules.has_quoting;
    scan->has_inner_quotes = quoting.inner_quotes;
    scan->has_stray_quotes = quoting.has_stray_quotes;
    scan->is_ascii = !any_unusual;
}

KERNEL void count_records(Slice text, Scan *scan)
{
    size_t separator_count = 0;
    size_t record_count = 0;
    size_t blocks = (text.length + BLOCK_BYTES - 1) / BLOCK_BYTES;
    while (blocks && !scan->ends[blocks - 1])
        blocks--;
    for (size_t block = 0; block < blocks; block++) {
        separator_count += (size_t)__builtin_popcountll(scan->separators[block]);
        record_count += (size_t)__builtin_popcountll(scan->ends[block]);
    }
    scan->separator_count = separator_count;
    scan->record_count = record_count;
    scan->closed_bytes = blocks ? blocks * BLOCK_BYTES - (size_t)__builtin_clzll(scan->ends[blocks - 1]) : 0;
}

KERNEL void list_bits_portable(uint64_t bits, uint32_t offset, uint32_t *positions)
{
    for (; bits; bits &= bits - 1)
        *positions++ = offset + (uint32_t)__builtin_ctzll(bits);
}

KERNEL void index_blocks(const Scan *scan, ListBits *list_bits)
{
    const uint64_t *all_separators = scan->separators;
    const uint64_t *all_ends = scan->ends;
    uint32_t *bounds = scan->bounds + 1;
    uint32_t *firsts = scan->firsts + 1;
    uint32_t cells = 0;
    for (uint32_t offset = 0, end = (uint32_t)scan->closed_bytes; offset < end; offset += BLOCK_BYTES) {
        uint64_t separators = *all_separators++;
        uint64_t ends = *all_ends++;
        list_bits(separators, offset, bounds + cells);
        do {
            *firsts = cells + (uint32_t)__builtin_popcountll(separators & (ends ^ (ends - 1)));
            firsts += ends != 0;
            ends &= ends - 1;
        } while (ends);
        cells += (uint32_t)__builtin_popcountll(separators);
    }
}

static void mark_portable(Slice text, ScanRules rules, Scan *scan)
{
    mark_blocks(text, rules, scan, classify_portable);
    count_records(text, scan);
}

static void index_portable(const Scan *scan)
{
    index_blocks(scan, list_bits_portable);
}

#ifdef HAVE_AVX2_KERNELS
TARGET_AVX2 KERNEL uint64_t bits_of(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}

TARGET_AVX2 KERNEL __m256i bytes_equal(__m256i bytes, char wanted)
{
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(wanted));
}

TARGET_AVX2 KERNEL Marks classify_avx2(const char *block, char delimiter, char line_end)
{
    __m256i low = _mm256_loadu_si256((const __m256i *)block);
    __m256i high = _mm256_loadu_si256((const __m256i *)block + 1);
    __m256i one = _mm256_set1_epi8(1);
    return (Marks){
        bits_of(bytes_equal(low, delimiter), bytes_equal(high, delimiter)),
        bits_of(bytes_equal(low, '\n') | bytes_equal(low, line_end),
                bytes_equal(high, '\n') | bytes_equal(high, line_end)),
        bits_of(bytes_equal(low, '"'), bytes_equal(high, '"')),
        bits_of(_mm256_cmpgt_epi8(one, low), _mm256_cmpgt_epi8(one, high)),
    };
}

TARGET_AVX2 static void mark_avx2(Slice text, ScanRules rules, Scan *scan)
{
    mark_blocks(text, rules, scan, classify_avx2);
    count_records(text, scan);
}

/* Where the bits of each byte lie. */
static uint32_t bit_positions[256][8] __attribute__((aligned(32)));

static void fill_bit_positions(void)
{
    for (unsigned byte = 0; byte < 256; byte++)
        list_bits_portable(byte, 0, bit_positions[byte]);
}

/* The same work for any number of bits costs less than a missed branch. */
TARGET_AVX2 KERNEL void list_bits_avx2(uint64_t bits, uint32_t offset, uint32_t *positions)
{
    __m256i offsets = _mm256_set1_epi32((int)offset);
#pragma GCC unroll 8
    for (int shift = 0; shift < 64; shift += 8) {
        unsigned byte = (uint8_t)(bits >> shift);
        _mm256_storeu_si256((__m256i *)positions, _mm256_add_epi32(offsets, *(const __m256i *)bit_positions[byte]));
        positions += __builtin_popcount(byte);
        offsets = _mm256_add_epi32(offsets, _mm256_set1_epi32(8));
    }
}

TARGET_AVX2 static void index_avx2(const Scan *scan)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_bit_positions);
    index_blocks(scan, list_bits_avx2);
}
#else
#define mark_avx2 mark_portable
#define index_avx2 index_portable
#endif

VECTORIZED static size_t count_either(Slice text, char first, char second)
{
    uint32_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += (text.data[i] == first) | (text.data[i] == second);
    return count;
}

size_t scan_count_lines(Slice text, ScanRules rules)
{
    return count_either(text, '\n', rules.cr_ends_lines ? '\r' : '\n');
}

bool scan_text(Arena *arena, Slice text, ScanRules rules, Scan *scan, Error *error)
{
    size_t blocks = text.length / BLOCK_BYTES + 1;
    *scan = (Scan){.text = text.data, .separators = arena_try_alloc(arena, 2 * blocks * sizeof(uint64_t), error)};
    if (!scan->separators)
        return false;
    scan->ends = scan->separators + blocks;
    (cpu_has_avx2() ? mark_avx2 : mark_portable)(text, rules, scan);
    if (scan->line_count > scan->record_count)
        scan->line_count -=
            scan_count_lines((Slice){text.data + scan->closed_bytes, text.length - scan->closed_bytes}, rules);
    return true;
}

bool scan_index(Arena *arena, Scan *scan, Error *error)
{
    size_t bound_count = 1 + scan->separator_count + SPARE_BOUNDS;
    scan->bounds = arena_try_alloc(arena, (bound_count + scan->record_count + 2) * sizeof(uint32_t), error);
    if (!scan->bounds)
        return false;
    scan->firsts = scan->bounds + bound_count;
    scan->bounds[0] = UINT32_MAX; /* one before the start */
    scan->firsts[0] = 0;
    (cpu_has_avx2() ? index_avx2 : index_portable)(scan);
    return true;
}
