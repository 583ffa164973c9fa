/* A radix sort from the first byte on. Each text's next seven bytes are kept beside its index, so that most passes
 * touch no text. */
#include "store/text_order.h"

enum { KEY_TEXT_BYTES = 7, FEW_ITEMS = 32, PARALLEL_ITEMS_MIN = 1 << 17, STEP_TIES = 1 << 10, PREFETCH_TIES = 8 };

typedef struct {
    uint64_t key; /* the bytes, then how many of them the text has, or 8 if it goes on */
    uint32_t index;
} __attribute__((packed)) Item;

/* Items whose texts agree on their first `depth` bytes. */
typedef struct {
    size_t first, count, depth;
} Range;

static bool load_keys(const Slice *texts, Item *items, size_t count, size_t depth, Task *task, Error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!task_check_at(task, i, error))
            return false;
        Slice text = texts[items[i].index];
        uint64_t bytes = 0, left = text.length - depth;
        if (left > KEY_TEXT_BYTES)
            memcpy(&bytes, text.data + depth, sizeof bytes);
        else if (left)
            memcpy(&bytes, text.data + depth, left);
        items[i].key = (GUINT64_FROM_BE(bytes) & ~(uint64_t)0xff) | MIN(left, KEY_TEXT_BYTES + 1);
    }
    return true;
}

static void sort_few(Item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        Item item = items[i];
        size_t place = i;
        for (; place > 0 && items[place - 1].key > item.key; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

static bool sort_by_keys(Item *items, Item *spare, size_t count, Task *task, Error *error);

typedef struct {
    Item *items, *spare;
    const uint32_t *ends;
    Task *task;
} Buckets;

static bool sort_bucket(void *context, size_t digit, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Buckets *buckets = context;
    size_t first = digit ? buckets->ends[digit - 1] : 0, count = buckets->ends[digit] - first;
    memcpy(buckets->items + first, buckets->spare + first, count * sizeof(Item));
    return sort_by_keys(buckets->items + first, buckets->spare + first, count, buckets->task, error);
}

/* Splits by the highest eight bits in which keys differ. */
static bool sort_by_keys(Item *items, Item *spare, size_t count, Task *task, Error *error)
{
    if (count <= FEW_ITEMS) {
        sort_few(items, count);
        return true;
    }
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= items[i].key ^ items[0].key;
    if (!differing)
        return true;
    int shift = MAX(56 - __builtin_clzll(differing), 0);
    uint32_t places[257] = {0};
    for (size_t i = 0; i < count; i++) {
        if (!task_check_at(task, i, error))
            return false;
        places[(items[i].key >> shift & 0xff) + 1]++;
    }
    for (size_t digit = 1; digit < 256; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++) {
        if (!task_check_at(task, i, error))
            return false;
        spare[places[items[i].key >> shift & 0xff]++] = items[i];
    }
    Buckets buckets = {items, spare, places, task};
    if (count >= PARALLEL_ITEMS_MIN)
        return task_parallel(task, 256, sort_bucket, &buckets, error);
    for (size_t digit = 0, first = 0; digit < 256; first = places[digit++])
        if (places[digit] > first && !sort_bucket(&buckets, digit, 0, error))
            return false;
    return true;
}

/* Adds each stretch of items that their keys did not tell apart. */
static bool add_ties(const Item *items, Range range, Buffer *pending, Task *task, Error *error)
{
    for (size_t first = range.first, end, turn = 1; first < range.first + range.count; first = end) {
        if (!task_check_at(task, turn++, error))
            return false;
        for (end = first + 1; end < range.first + range.count && items[end].key == items[first].key;)
            end++;
        Range tie = {first, end - first, range.depth + KEY_TEXT_BYTES};
        if (tie.count > 1 && (items[first].key & 0xff) > KEY_TEXT_BYTES &&
            !buffer_append(pending, &tie, sizeof tie, error))
            return false;
    }
    return true;
}

typedef struct {
    const Slice *texts;
    Item *items, *spare;
    Budget *budget;
    Task *task;
    Buffer ties; /* that the first keys left */
} Sorting;

static bool sort_range(const Sorting *sorting, Range range, Buffer *ties, Error *error)
{
    Item *items = sorting->items + range.first;
    return load_keys(sorting->texts, items, range.count, range.depth, sorting->task, error) &&
           sort_by_keys(items, sorting->spare + range.first, range.count, sorting->task, error) &&
           add_ties(sorting->items, range, ties, sorting->task, error);
}

/* Most ties are of two or three texts, each two cache misses away. */
static void prefetch_ties(const Sorting *sorting, Range near, Range far)
{
    for (size_t i = 0; i < 3; i++) {
        __builtin_prefetch(&sorting->texts[sorting->items[far.first + MIN(i, far.count - 1)].index]);
        __builtin_prefetch(sorting->texts[sorting->items[near.first + MIN(i, near.count - 1)].index].data + near.depth);
    }
}

static bool break_ties(void *context, size_t step, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Sorting *sorting = context;
    const Range *ties = (const Range *)sorting->ties.data;
    size_t last = MIN((step + 1) * STEP_TIES, sorting->ties.length / sizeof *ties) - 1;
    g_auto(Buffer) pending = {.budget = sorting->budget};
    for (size_t i = step * STEP_TIES; i <= last; i++) {
        prefetch_ties(sorting, ties[MIN(i + PREFETCH_TIES, last)], ties[MIN(i + (size_t)2 * PREFETCH_TIES, last)]);
        bool is_sorted = sort_range(sorting, ties[i], &pending, error);
        while (is_sorted && pending.length) {
            pending.length -= sizeof(Range);
            is_sorted = sort_range(sorting, *(const Range *)(pending.data + pending.length), &pending, error);
        }
        if (!is_sorted)
            return false;
    }
    return true;
}

uint32_t *text_order(const Slice *texts, size_t count, Budget *budget, Task *task, Error *error)
{
    AUTO_MEMORY Item *items = memory_alloc(budget, 2 * count * sizeof *items, error);
    if (!items || !task_fault_in(task, items, 2 * count * sizeof *items, error))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (!task_check_at(task, i, error))
            return NULL;
        items[i].index = (uint32_t)i;
    }
    Sorting sorting = {texts, items, items + count, budget, task, {.budget = budget}};
    bool is_sorted = sort_range(&sorting, (Range){0, count, 0}, &sorting.ties, error);
    size_t step_count = (sorting.ties.length / sizeof(Range) + STEP_TIES - 1) / STEP_TIES;
    is_sorted = is_sorted && task_parallel(task, step_count, break_ties, &sorting, error);
    buffer_clear(&sorting.ties);
    AUTO_MEMORY uint32_t *order = is_sorted ? memory_alloc(budget, count * sizeof *order, error) : NULL;
    for (size_t i = 0; order && i < count; i++) {
        if (!task_check_at(task, i, error))
            return NULL;
        order[i] = items[i].index;
    }
    return g_steal_pointer(&order);
}
