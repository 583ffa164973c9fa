#include "aggregate/measure_parts.h"

#include "base/cpu.h"

enum {
    FEW_CODES = 32,
    DIGIT_BITS_MAX = 11,
    SPARE_BITS = 4,
    STRETCH_WORDS = 1024,
    /* Codes that lie this close on average are sorted by setting bits. */
    DENSE_GAP = 64,
};

typedef struct {
    uint64_t min, width;
    bool is_sorted;
} Spread;

VECTORIZED static Spread find_spread(Codes codes)
{
    int64_t min = codes.items[0], max = min, descents = 0;
    for (size_t i = 1; i < codes.count; i++) {
        min = MIN(min, codes.items[i]);
        max = MAX(max, codes.items[i]);
        descents += codes.items[i] < codes.items[i - 1];
    }
    return (Spread){(uint64_t)min, (uint64_t)max - (uint64_t)min, descents == 0};
}

static void sort_few(Codes codes, int64_t *companions)
{
    for (size_t i = 1; i < codes.count; i++) {
        int64_t code = codes.items[i], companion = companions ? companions[i] : 0;
        size_t place = i;
        for (; place > 0 && codes.items[place - 1] > code; place--) {
            codes.items[place] = codes.items[place - 1];
            if (companions)
                companions[place] = companions[place - 1];
        }
        codes.items[place] = code;
        if (companions)
            companions[place] = companion;
    }
}

typedef struct {
    int64_t *codes, *companions;
} Lists;

static bool sort_by_digit(Lists from, Lists to, size_t count, uint64_t min, unsigned shift, unsigned bits, Task *task,
                          Error *error)
{
    size_t places[1 << DIGIT_BITS_MAX], mask = ((size_t)1 << bits) - 1;
    memset(places, 0, (mask + 1) * sizeof *places);
    for (size_t i = 0; i < count; i++) {
        if (!task_check_at(task, i + 1, error))
            return false;
        places[((uint64_t)from.codes[i] - min) >> shift & mask]++;
    }
    for (size_t digit = 0, start = 0; digit <= mask; digit++) {
        start += places[digit];
        places[digit] = start - places[digit];
    }
    for (size_t i = 0; i < count; i++) {
        if (!task_check_at(task, i + 1, error))
            return false;
        int64_t code = from.codes[i];
        size_t place = places[((uint64_t)code - min) >> shift & mask]++;
        to.codes[place] = code;
        if (from.companions)
            to.companions[place] = from.companions[i];
    }
    return true;
}

/* Sorts each stretch whose codes differ only below `shift` and are out of order. */
static bool sort_ties(const MeasureCall *call, Codes codes, int64_t *companions, uint64_t min, unsigned shift,
                      Error *error)
{
    for (size_t end = 1; end < codes.count; end++) {
        if (!task_check_at(call->task, end, error))
            return false;
        if (codes.items[end] >= codes.items[end - 1])
            continue;
        uint64_t high = ((uint64_t)codes.items[end] - min) >> shift;
        size_t first = end - 1;
        while (first > 0 && ((uint64_t)codes.items[first - 1] - min) >> shift == high)
            first--;
        while (end < codes.count && ((uint64_t)codes.items[end] - min) >> shift == high)
            end++;
        if (!codes_sort(call, (Codes){codes.items + first, end - first}, companions ? companions + first : NULL, error))
            return false;
    }
    return true;
}

/* Goes by as many of the highest bits as tell most codes apart. */
static bool sort_by_radix(const MeasureCall *call, Codes codes, int64_t *companions, Spread spread, Error *error)
{
    size_t count = codes.count;
    int64_t *spare = SCRATCH_ARRAY(call, int64_t, (companions ? 2 : 1) * count, error);
    if (!spare || !task_fault_in(call->task, spare, (companions ? 2 : 1) * count * sizeof *spare, error))
        return false;
    Lists lists[2] = {{codes.items, companions}, {spare, companions ? spare + count : NULL}};
    unsigned width = 64 - (unsigned)__builtin_clzll(spread.width), widest = MIN(g_bit_storage(count), DIGIT_BITS_MAX);
    unsigned passes = (MIN(width, g_bit_storage(count) + SPARE_BITS) + widest - 1) / widest;
    unsigned bits = MIN((width + passes - 1) / passes, widest), shift = width - MIN(width, passes * bits);
    for (unsigned pass = 0; pass < passes; pass++)
        if (!sort_by_digit(lists[pass % 2], lists[1 - pass % 2], count, spread.min, shift + pass * bits, bits,
                           call->task, error))
            return false;
    if (passes % 2)
        memcpy(codes.items, spare, count * sizeof *spare);
    if (passes % 2 && companions)
        memcpy(companions, spare + count, count * sizeof *spare);
    return shift == 0 || sort_ties(call, codes, companions, spread.min, shift, error);
}

bool codes_sort(const MeasureCall *call, Codes codes, int64_t *companions, Error *error)
{
    if (codes.count <= FEW_CODES) {
        sort_few(codes, companions);
        return true;
    }
    Spread spread = find_spread(codes);
    return spread.is_sorted || sort_by_radix(call, codes, companions, spread, error);
}

/* Skips empty words and writes a few codes too many, to spare branches that could not be predicted. */
VECTORIZED static int64_t *list_bits(const uint64_t *words, size_t word_count, uint64_t base, int64_t *restrict codes)
{
    uint16_t used[STRETCH_WORDS];
    size_t used_count = 0;
    for (size_t i = 0; i < word_count; i++) {
        used[used_count] = (uint16_t)i;
        used_count += words[i] != 0;
    }
    for (size_t i = 0; i < used_count; i++) {
        uint64_t word = words[used[i]], first = base + 64 * (uint64_t)used[i];
        int64_t *out = codes;
        codes += __builtin_popcountll(word);
        do {
#pragma GCC unroll 3
            for (size_t k = 0; k < CODES_FROM_BITS_SLACK; k++, word &= word - 1)
                *out++ = (int64_t)(first + (uint64_t)__builtin_ctzll(word | 1ULL << 63));
        } while (word);
    }
    return codes;
}

int64_t *codes_from_bits(const uint64_t *words, size_t word_count, int64_t base, int64_t *codes)
{
    for (size_t first = 0; first < word_count; first += STRETCH_WORDS)
        codes = list_bits(words + first, MIN(word_count - first, STRETCH_WORDS), (uint64_t)base + 64 * first, codes);
    return codes;
}

static bool sort_dense(const MeasureCall *call, Codes *codes, Spread spread, Error *error)
{
    size_t word_count = spread.width / 64 + 1;
    uint64_t *words = SCRATCH_ARRAY(call, uint64_t, word_count, error);
    int64_t *sorted =
        words ? SCRATCH_ARRAY(call, int64_t, MIN(codes->count, 64 * word_count) + CODES_FROM_BITS_SLACK, error) : NULL;
    if (!sorted)
        return false;
    memset(words, 0, word_count * sizeof *words);
    const int64_t *items = codes->items;
    for (size_t i = 0, count = codes->count; i < count; i++) {
        if (!task_check_at(call->task, i + 1, error))
            return false;
        uint64_t place = (uint64_t)items[i] - spread.min;
        words[place / 64] |= 1ULL << place % 64;
    }
    *codes = (Codes){sorted, (size_t)(codes_from_bits(words, word_count, (int64_t)spread.min, sorted) - sorted)};
    return true;
}

bool codes_sort_unique(const MeasureCall *call, Codes *codes, Error *error)
{
    if (codes->count <= FEW_CODES) {
        sort_few(*codes, NULL);
    } else {
        Spread spread = find_spread(*codes);
        if (!spread.is_sorted && spread.width / DENSE_GAP < codes->count)
            return sort_dense(call, codes, spread, error);
        if (!spread.is_sorted && !sort_by_radix(call, *codes, NULL, spread, error))
            return false;
    }
    int64_t *items = codes->items;
    size_t kept = MIN(codes->count, 1);
    for (size_t i = 1, count = codes->count; i < count; i++) {
        if (!task_check_at(call->task, i, error))
            return false;
        bool is_new = items[i] != items[i - 1];
        items[kept] = items[i];
        kept += is_new;
    }
    codes->count = kept;
    return true;
}
