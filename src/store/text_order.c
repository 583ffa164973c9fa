/* A radix sort from the first byte on. Each text's next seven bytes are kept beside its index, so that most passes
 * touch no text. */
#include "store/text_order.h"

enum { KEY_TEXT_BYTES = 7, FEW_ITEMS = 32 };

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
    memcpy(items, spare, count * sizeof *items);
    for (size_t digit = 0, first = 0; digit < 256; first = places[digit++])
        if (places[digit] - first > 1 && !sort_by_keys(items + first, spare, places[digit] - first, task, error))
            return false;
    return true;
}

/* Adds each stretch of items that their keys did not tell apart. */
static bool add_ties(const Item *items, Range range, Buffer *pending, Error *error)
{
    for (size_t first = range.first, end; first < range.first + range.count; first = end) {
        for (end = first + 1; end < range.first + range.count && items[end].key == items[first].key;)
            end++;
        Range tie = {first, end - first, range.depth + KEY_TEXT_BYTES};
        if (tie.count > 1 && (items[first].key & 0xff) > KEY_TEXT_BYTES &&
            !buffer_append(pending, &tie, sizeof tie, error))
            return false;
    }
    return true;
}

uint32_t *text_order(const Slice *texts, size_t count, Budget *budget, Task *task, Error *error)
{
    AUTO_MEMORY Item *items = memory_alloc(budget, 2 * count * sizeof *items, error);
    g_auto(Buffer) pending = {.budget = budget};
    Range range = {0, count, 0};
    if (!items || !buffer_append(&pending, &range, sizeof range, error))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (!task_check_at(task, i, error))
            return NULL;
        items[i].index = (uint32_t)i;
    }
    while (pending.length) {
        pending.length -= sizeof range;
        memcpy(&range, pending.data + pending.length, sizeof range);
        if (!load_keys(texts, items + range.first, range.count, range.depth, task, error) ||
            !sort_by_keys(items + range.first, items + count, range.count, task, error) ||
            !add_ties(items, range, &pending, error))
            return NULL;
    }
    uint32_t *order = memory_alloc(budget, count * sizeof *order, error);
    for (size_t i = 0; order && i < count; i++)
        order[i] = items[i].index;
    return order;
}
