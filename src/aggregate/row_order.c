/* A radix sort from the highest bit in which keys differ, so that its cost follows the rows, not the key's width.
 * Once the items fit the cache and few digits are left, it goes from the lowest, which takes no branches. */
#include "aggregate/words.h"

enum {
    INSERTION_ITEMS_MAX = 24,
    RADIX_BITS_MAX = 11,
    UNCHECKED_ITEMS_MAX = 1 << 14,
    CACHED_ITEMS_MAX = 1 << 17,
    LOW_DIGITS_MAX = 4,
};

typedef struct __attribute__((packed, aligned(4))) {
    Word key; /* the word that is being sorted on */
    uint32_t row;
} Item;

typedef struct {
    const Word *rows;
    Shape shape;
    Task *task;
} Sorting;

bool rows_ascend(const Word *rows, size_t count, Shape shape)
{
    for (const Word *row = rows; count > 1; count--, row += shape.row_words)
        if (key_compare(row, row + shape.row_words, shape.key_words) >= 0)
            return false;
    return true;
}

static const Word *key_of(const Sorting *sorting, Item item)
{
    return sorting->rows + item.row * sorting->shape.row_words;
}

static bool is_before(const Sorting *sorting, Item a, Item b)
{
    if (a.key != b.key || sorting->shape.key_words == 1)
        return a.key < b.key;
    return key_compare(key_of(sorting, a), key_of(sorting, b), sorting->shape.key_words) < 0;
}

static void insertion_sort(const Sorting *sorting, Item *items, size_t count)
{
    for (size_t next = 1; next < count; next++) {
        Item item = items[next];
        size_t place = next;
        for (; place > 0 && is_before(sorting, item, items[place - 1]); place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

/* Moves on to the first word in which the keys differ, and gives the bits that do; 0 if they are all equal. */
static Word differing_bits(const Sorting *sorting, Item *items, size_t count, size_t *word)
{
    for (;;) {
        Word differing = 0;
        for (size_t i = 1; i < count; i++)
            differing |= items[i].key ^ items[0].key;
        if (differing || ++*word == sorting->shape.key_words)
            return differing;
        for (size_t i = 0; i < count; i++)
            items[i].key = key_of(sorting, items[i])[*word];
    }
}

/* A stable pass over one digit. `ends` gets where each bucket ends. */
static void distribute(const Item *restrict from, Item *restrict to, size_t count, int shift, int bits,
                       uint32_t *restrict ends)
{
    size_t mask = ((size_t)1 << bits) - 1;
    memset(ends, 0, (mask + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[from[i].key >> shift & mask]++;
    for (uint32_t bucket = 0, start = 0; bucket <= mask; bucket++) {
        uint32_t size = ends[bucket];
        ends[bucket] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        to[ends[from[i].key >> shift & mask]++] = from[i];
}

static void sort_from_lowest(Item *items, Item *spare, size_t count, int low, int span, int digits, bool moves)
{
    uint32_t ends[1 << RADIX_BITS_MAX];
    Item *sides[] = {items, spare};
    int bits = (span + digits - 1) / digits;
    for (int digit = 0; digit < digits; digit++)
        distribute(sides[digit % 2], sides[!(digit % 2)], count, low + digit * bits, bits, ends);
    if (digits % 2 != moves)
        memcpy(sides[moves], sides[!moves], count * sizeof *items);
}

/* Leaves the result in `items`, or in `spare` if `moves`. */
static bool radix_sort(const Sorting *sorting, Item *items, Item *spare, size_t count, size_t word, bool moves,
                       Error *error)
{
    Word differing = count > INSERTION_ITEMS_MAX ? differing_bits(sorting, items, count, &word) : 0;
    if (!differing) {
        if (count <= INSERTION_ITEMS_MAX)
            insertion_sort(sorting, items, count);
        if (moves)
            memcpy(spare, items, count * sizeof *items);
        return true;
    }
    int top = 64 - __builtin_clzll(differing), span = top - __builtin_ctzll(differing);
    int bits = MIN(MIN(span, RADIX_BITS_MAX), (int)g_bit_storage(count)), digits = (span + bits - 1) / bits;
    bool is_last_word = word + 1 == sorting->shape.key_words;
    if (is_last_word && (digits == 1 || (digits <= LOW_DIGITS_MAX && count <= CACHED_ITEMS_MAX))) {
        sort_from_lowest(items, spare, count, top - span, span, digits, moves);
        return true;
    }
    size_t bucket_count = (size_t)1 << bits;
    uint32_t ends[bucket_count];
    distribute(items, spare, count, top - bits, bits, ends);
    for (size_t bucket = 0, start = 0; bucket < bucket_count; start = ends[bucket++]) {
        size_t size = ends[bucket] - start;
        if (size == 1 && !moves)
            items[start] = spare[start];
        if (size > 1 && ((count > UNCHECKED_ITEMS_MAX && !task_check(sorting->task, error)) ||
                         !radix_sort(sorting, spare + start, items + start, size, word, !moves, error)))
            return false;
    }
    return true;
}

uint32_t *rows_order(const Word *rows, size_t count, Shape shape, Arena *arena, Error *error)
{
    Item *items = arena_try_alloc(arena, 2 * count * sizeof *items, error);
    if (!items || !task_fault_in(arena_task(arena), items, 2 * count * sizeof *items, error))
        return NULL;
    for (size_t row = 0; row < count; row++)
        items[row] = (Item){rows[row * shape.row_words], (uint32_t)row};
    Sorting sorting = {rows, shape, arena_task(arena)};
    if (!task_check(sorting.task, error) || !radix_sort(&sorting, items, items + count, count, 0, false, error))
        return NULL;
    uint32_t *order = (uint32_t *)(items + count);
    for (size_t i = 0; i < count; i++)
        memcpy(&order[i], &items[i].row, sizeof *order);
    return order;
}
