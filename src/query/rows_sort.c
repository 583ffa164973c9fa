/* A stable radix sort from the most significant end. A row's keys are seen as a string of 64-bit words that compare
 * as the keys do. A word is fetched only for rows that tie on all earlier ones, and under a limit only the ranges
 * that reach below it are sorted. */
#include "query/rows.h"

#include "aggregate/words.h"

#include <stdlib.h>

enum {
    INSERTION_ROWS_MAX = 24,
    RADIX_BITS_MAX = 10,
    PARALLEL_ROWS_MIN = 1 << 17,
    RECURSION_MAX = 64, /* past it, comparisons finish the range */
    TEXT_WORD_BYTES = 7,
};

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t word;
    uint32_t row;
} Item;

typedef struct {
    const Rows *rows;
    const SortKey *keys;
    size_t key_count;
    uint64_t limit;
    Item *items, *spare;
} Sorter;

/* Items that tie on every word before this one. */
typedef struct {
    size_t start, count;
    size_t key;
    ptrdiff_t word; /* of that key; -1 tells NULL from the rest */
    int depth;
} Range;

static const Vector *key_column(const Sorter *sorter, size_t key)
{
    return &sorter->rows->columns[sorter->keys[key].column];
}

/* Seven bytes, and then how many were left, counting no further than eight. Rows' texts may be read past their end. */
static inline uint64_t text_word(Slice text, size_t offset)
{
    size_t left = text.length - offset;
    if (left == 0)
        return 0;
    uint64_t bytes;
    memcpy(&bytes, text.data + offset, sizeof bytes);
    return (GUINT64_FROM_BE(bytes) & ~(UINT64_MAX >> 8 * MIN(left, TEXT_WORD_BYTES))) | MIN(left, TEXT_WORD_BYTES + 1);
}

static inline uint64_t value_word(const Vector *column, uint32_t row, size_t word)
{
    if (column->type.kind == TYPE_TEXT)
        return text_word(column->texts[row], word * TEXT_WORD_BYTES);
    if (column->type.kind == TYPE_FLOAT)
        return (uint64_t)rows_float_order(column->reals[row]) ^ SIGN_BIT;
    if (column->wide)
        return word ? (uint64_t)column->wides[row] : (uint64_t)(column->wides[row] >> 64) ^ SIGN_BIT;
    return (uint64_t)column->integers[row] ^ SIGN_BIT;
}

static void fetch_words(const Sorter *sorter, Range range)
{
    const SortKey *key = &sorter->keys[range.key];
    const Vector column = *key_column(sorter, range.key);
    Item *items = sorter->items + range.start;
    uint64_t flip = key->descending ? UINT64_MAX : 0;
    if (range.word < 0)
        for (size_t i = 0; i < range.count; i++)
            items[i].word = column.nulls[items[i].row] != key->nulls_first;
    else
        for (size_t i = 0; i < range.count; i++)
            items[i].word = value_word(&column, items[i].row, range.word) ^ flip;
}

static bool start_key(const Sorter *sorter, Range *range, size_t key)
{
    if (key == sorter->key_count)
        return false;
    range->key = key;
    range->word = key_column(sorter, key)->nulls ? -1 : 0;
    fetch_words(sorter, *range);
    return true;
}

/* Moves a range whose words are all equal on to the next. False if there is none. */
static bool next_word(const Sorter *sorter, Range *range)
{
    const Vector *column = key_column(sorter, range->key);
    size_t words = range->word + 1;
    bool goes_on = column->type.kind == TYPE_TEXT
                       ? column->texts[sorter->items[range->start].row].length > words * TEXT_WORD_BYTES || words == 0
                       : words < 1U + column->wide;
    if (!goes_on)
        return start_key(sorter, range, range->key + 1);
    range->word++;
    fetch_words(sorter, *range);
    return true;
}

static uint64_t differing_bits(const Item *items, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 1; i < count; i++)
        bits |= items[i].word ^ items[0].word;
    return bits;
}

static int compare_items(const void *a, const void *b, void *context)
{
    const Sorter *sorter = context;
    uint32_t left = ((const Item *)a)->row, right = ((const Item *)b)->row;
    const Vector *columns = sorter->rows->columns;
    int order = rows_compare(columns, left, columns, right, sorter->keys, sorter->key_count);
    return order ? order : (left > right) - (left < right);
}

static bool sort_range(const Sorter *sorter, Range range, Error *error);

static bool sort_part(const Sorter *sorter, Range whole, size_t start, size_t end, Error *error)
{
    Range part = {whole.start + start, end - start, whole.key, whole.word, whole.depth + 1};
    return part.count < 2 || part.start >= sorter->limit || sort_range(sorter, part, error);
}

static bool sort_by_insertion(const Sorter *sorter, Range range, Error *error)
{
    Item *items = sorter->items + range.start;
    for (size_t i = 1; i < range.count; i++) {
        Item item = items[i];
        size_t place = i;
        for (; place > 0 && items[place - 1].word > item.word; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
    for (size_t start = 0, end = 1; start < range.count; start = end++) {
        while (end < range.count && items[end].word == items[start].word)
            end++;
        if (!sort_part(sorter, range, start, end, error))
            return false;
    }
    return true;
}

typedef struct {
    const Sorter *sorter;
    Range range;
    uint32_t ends[1 << RADIX_BITS_MAX];
} Buckets;

static bool sort_bucket(void *context, size_t bucket, unsigned worker, Error *error)
{
    (void)worker;
    const Buckets *buckets = context;
    size_t start = bucket ? buckets->ends[bucket - 1] : 0;
    return sort_part(buckets->sorter, buckets->range, start, buckets->ends[bucket], error);
}

static void distribute(Buckets *buckets, int shift, size_t bucket_count)
{
    size_t count = buckets->range.count, mask = bucket_count - 1;
    Item *items = buckets->sorter->items + buckets->range.start, *spare = buckets->sorter->spare + buckets->range.start;
    uint32_t *places = memset(buckets->ends, 0, bucket_count * sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[items[i].word >> shift & mask]++;
    uint32_t total = 0;
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        total += places[bucket];
        places[bucket] = total - places[bucket];
    }
    for (size_t i = 0; i < count; i++)
        spare[places[items[i].word >> shift & mask]++] = items[i];
    memcpy(items, spare, count * sizeof *items);
}

static bool sort_by_radix(const Sorter *sorter, Range range, uint64_t differing, Error *error)
{
    int width = 64 - __builtin_clzll(differing);
    int bits = MIN(MIN(width, RADIX_BITS_MAX), 63 - __builtin_clzll(range.count));
    size_t bucket_count = (size_t)1 << bits;
    Buckets buckets;
    buckets.sorter = sorter;
    buckets.range = range;
    distribute(&buckets, width - bits, bucket_count);
    if (range.count >= PARALLEL_ROWS_MIN)
        return task_parallel(sorter->rows->task, bucket_count, sort_bucket, &buckets, error);
    for (size_t bucket = 0; bucket < bucket_count; bucket++)
        if (!sort_bucket(&buckets, bucket, 0, error))
            return false;
    return true;
}

static bool sort_range(const Sorter *sorter, Range range, Error *error)
{
    Item *items = sorter->items + range.start;
    if (range.depth > RECURSION_MAX) {
        qsort_r(items, range.count, sizeof *items, compare_items, (void *)sorter);
        return task_check(sorter->rows->task, error);
    }
    do {
        if (range.count >= BATCH_ROWS && !task_check(sorter->rows->task, error))
            return false;
        uint64_t differing = differing_bits(items, range.count);
        if (differing)
            return range.count <= INSERTION_ROWS_MAX ? sort_by_insertion(sorter, range, error)
                                                     : sort_by_radix(sorter, range, differing, error);
    } while (next_word(sorter, &range));
    return true;
}

uint32_t *rows_sort(const Rows *rows, const SortKey *keys, size_t key_count, uint64_t limit, Error *error)
{
    Budget *budget = task_budget(rows->task);
    AUTO_MEMORY Item *items = memory_alloc_unzeroed(budget, rows->count * sizeof(Item), error);
    AUTO_MEMORY void *spare = items ? memory_alloc_unzeroed(budget, rows->count * sizeof(Item), error) : NULL;
    if (!spare)
        return NULL;
    for (size_t row = 0; row < rows->count; row++)
        items[row].row = (uint32_t)row;
    Sorter sorter = {rows, keys, key_count, limit, items, spare};
    Range all = {.count = rows->count};
    if (rows->count > 1 && start_key(&sorter, &all, 0) && !sort_range(&sorter, all, error))
        return NULL;
    uint32_t *order = g_steal_pointer(&spare);
    for (size_t i = 0; i < rows->count; i++)
        order[i] = items[i].row;
    return order;
}
