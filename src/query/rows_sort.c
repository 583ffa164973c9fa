/* A stable radix sort from the most significant end. A row's keys are seen as a string of 64-bit words that compare
 * as the keys do. A word is fetched only for rows that tie on all earlier ones, and under a limit only the ranges
 * that reach below it are sorted. */
#include "query/rows.h"

#include "aggregate/words.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    INSERTION_ROWS_MAX = 24,
    RADIX_BITS_MAX = 10,
    SHARE_ROWS = 1 << 17, /* a pass over a long range goes in shares of this many, side by side */
    RECURSION_MAX = 64,   /* past it, comparisons finish the range */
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

/* Gives the bits in which the words differ from `first`. */
static uint64_t differing_bits(const Item *items, size_t count, uint64_t first)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= items[i].word ^ first;
    return bits;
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

typedef uint32_t Places[1 << RADIX_BITS_MAX];

/* One pass over a range. */
typedef struct Sweep {
    void (*work)(struct Sweep *sweep, Range share, size_t number);
    const Sorter *sorter;
    Range range;
    _Atomic uint64_t differing;
    int shift;
    size_t bucket_count;
    Places *places; /* for each share */
} Sweep;

static size_t share_count_of(Range range)
{
    return (range.count + SHARE_ROWS - 1) / SHARE_ROWS;
}

static bool sweep_share(void *context, size_t number, unsigned worker G_GNUC_UNUSED, Error *error G_GNUC_UNUSED)
{
    Sweep *sweep = context;
    Range share = sweep->range;
    share.start += number * SHARE_ROWS;
    share.count = MIN(share.count - number * SHARE_ROWS, SHARE_ROWS);
    sweep->work(sweep, share, number);
    return true;
}

static inline bool run_sweep(Sweep *sweep, void (*work)(Sweep *, Range, size_t), Error *error)
{
    sweep->work = work;
    if (sweep->range.count > SHARE_ROWS)
        return task_parallel(sweep->sorter->rows->task, share_count_of(sweep->range), sweep_share, sweep, error);
    work(sweep, sweep->range, 0);
    return true;
}

static void number_share(Sweep *sweep, Range share, size_t number G_GNUC_UNUSED)
{
    for (size_t row = share.start; row < share.start + share.count; row++)
        sweep->sorter->items[row].row = (uint32_t)row;
}

static void fetch_share(Sweep *sweep, Range share, size_t number G_GNUC_UNUSED)
{
    fetch_words(sweep->sorter, share);
}

static void compare_share(Sweep *sweep, Range share, size_t number G_GNUC_UNUSED)
{
    const Item *items = sweep->sorter->items;
    uint64_t bits = differing_bits(items + share.start, share.count, items[sweep->range.start].word);
    if (share.count == sweep->range.count)
        atomic_store_explicit(&sweep->differing, bits, memory_order_relaxed);
    else
        sweep->differing |= bits;
}

static void count_share(Sweep *sweep, Range share, size_t number)
{
    const Item *items = sweep->sorter->items + share.start;
    uint32_t *places = memset(sweep->places[number], 0, sweep->bucket_count * sizeof *places);
    for (size_t i = 0, mask = sweep->bucket_count - 1, shift = sweep->shift; i < share.count; i++)
        places[items[i].word >> shift & mask]++;
}

static void scatter_share(Sweep *sweep, Range share, size_t number)
{
    const Item *items = sweep->sorter->items + share.start;
    Item *spare = sweep->sorter->spare + sweep->range.start;
    uint32_t *places = sweep->places[number];
    for (size_t i = 0, mask = sweep->bucket_count - 1, shift = sweep->shift; i < share.count; i++)
        spare[places[items[i].word >> shift & mask]++] = items[i];
}

static void return_share(Sweep *sweep, Range share, size_t number G_GNUC_UNUSED)
{
    memcpy(sweep->sorter->items + share.start, sweep->sorter->spare + share.start, share.count * sizeof(Item));
}

static void clear_spare(Sweep *sweep, Range share, size_t number G_GNUC_UNUSED)
{
    memset(sweep->sorter->spare + share.start, 0, share.count * sizeof(Item));
}

static void list_share(Sweep *sweep, Range share, size_t number G_GNUC_UNUSED)
{
    uint32_t *order = (uint32_t *)sweep->sorter->spare;
    for (size_t i = share.start; i < share.start + share.count; i++)
        order[i] = sweep->sorter->items[i].row;
}

static bool start_key(const Sorter *sorter, Range *range, size_t key)
{
    range->key = key;
    range->word = key < sorter->key_count && key_column(sorter, key)->nulls ? -1 : 0;
    return key < sorter->key_count;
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
    return true;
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

/* The last share's places are by then the buckets' ends. */
static bool sort_bucket(void *context, size_t bucket, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Sweep *sweep = context;
    const uint32_t *ends = sweep->places[share_count_of(sweep->range) - 1];
    return sort_part(sweep->sorter, sweep->range, bucket ? ends[bucket - 1] : 0, ends[bucket], error);
}

static bool distribute(Sweep *sweep, Error *error)
{
    if (!run_sweep(sweep, count_share, error))
        return false;
    uint32_t total = 0;
    for (size_t bucket = 0, share_count = share_count_of(sweep->range); bucket < sweep->bucket_count; bucket++) {
        for (size_t share = 0; share < share_count; share++) {
            total += sweep->places[share][bucket];
            sweep->places[share][bucket] = total - sweep->places[share][bucket];
        }
    }
    return run_sweep(sweep, scatter_share, error) && run_sweep(sweep, return_share, error);
}

static bool sort_by_radix(Sweep *sweep, Error *error)
{
    Task *task = sweep->sorter->rows->task;
    int width = 64 - __builtin_clzll(sweep->differing);
    int bits = MIN(MIN(width, RADIX_BITS_MAX), 63 - __builtin_clzll(sweep->range.count));
    sweep->shift = width - bits;
    sweep->bucket_count = (size_t)1 << bits;
    if (sweep->range.count > SHARE_ROWS) {
        AUTO_MEMORY Places *places = sweep->places =
            memory_alloc_unzeroed(task_budget(task), share_count_of(sweep->range) * sizeof *places, error);
        return places && distribute(sweep, error) &&
               task_parallel(task, sweep->bucket_count, sort_bucket, sweep, error);
    }
    Places places;
    sweep->places = &places;
    bool is_sorted = distribute(sweep, error);
    for (size_t bucket = 0; is_sorted && bucket < sweep->bucket_count; bucket++)
        is_sorted = sort_bucket(sweep, bucket, 0, error);
    sweep->places = NULL;
    return is_sorted;
}

static bool sort_range(const Sorter *sorter, Range range, Error *error)
{
    if (range.depth > RECURSION_MAX) {
        qsort_r(sorter->items + range.start, range.count, sizeof(Item), compare_items, (void *)sorter);
        return task_check(sorter->rows->task, error);
    }
    Sweep sweep = {.sorter = sorter, .range = range};
    for (;;) {
        if ((range.count >= BATCH_ROWS && !task_check(sorter->rows->task, error)) ||
            !run_sweep(&sweep, compare_share, error))
            return false;
        if (sweep.differing)
            return range.count <= INSERTION_ROWS_MAX ? sort_by_insertion(sorter, sweep.range, error)
                                                     : sort_by_radix(&sweep, error);
        if (!next_word(sorter, &sweep.range))
            return true;
        if (!run_sweep(&sweep, fetch_share, error))
            return false;
    }
}

uint32_t *rows_sort(const Rows *rows, const SortKey *keys, size_t key_count, uint64_t limit, Error *error)
{
    Budget *budget = task_budget(rows->task);
    AUTO_MEMORY Item *items = memory_alloc_unzeroed(budget, rows->count * sizeof(Item), error);
    AUTO_MEMORY void *spare = items ? memory_alloc_unzeroed(budget, rows->count * sizeof(Item), error) : NULL;
    Sorter sorter = {rows, keys, key_count, limit, items, spare};
    Sweep all = {.sorter = &sorter, .range.count = rows->count};
    /* Scattering would touch all the fresh pages at once, and for too long. */
    if (!spare || !run_sweep(&all, number_share, error) || !run_sweep(&all, clear_spare, error))
        return NULL;
    if (rows->count > 1 && start_key(&sorter, &all.range, 0) &&
        !(run_sweep(&all, fetch_share, error) && sort_range(&sorter, all.range, error)))
        return NULL;
    return run_sweep(&all, list_share, error) ? g_steal_pointer(&spare) : NULL;
}
