#include "aggregate/hash.h"
#include "aggregate/words.h"

enum { CAPACITY_MIN = 16 };

static size_t capacity_for(const RowTable *table, size_t extra)
{
    size_t capacity = MAX(table->capacity, CAPACITY_MIN);
    while ((table->count + extra) * 8 > capacity * 5)
        capacity *= 2;
    return capacity;
}

size_t row_table_bytes(const RowTable *table, size_t extra)
{
    return capacity_for(table, extra) * table->shape.row_words * sizeof(Word);
}

/* From the hash's high bits, so that growing the table walks the old and the new one in step. */
static inline uint32_t home_slot(const Word *key, size_t key_words, size_t capacity)
{
    uint64_t hash = 0;
    for (size_t word = 0; word < key_words; word++)
        hash = hash_add(hash, key[word]);
    return (uint32_t)(hash >> (64 - __builtin_ctzll(capacity)));
}

static bool grow(RowTable *table, size_t capacity, Error *error)
{
    size_t row_words = table->shape.row_words;
    AUTO_MEMORY Word *rows = memory_alloc(task_budget(table->task), capacity * row_words * sizeof *rows, error);
    if (!rows)
        return false;
    for (size_t old = 0; old < table->capacity; old++) {
        const Word *row = table->rows + old * row_words;
        if (!task_check_at(table->task, old, error))
            return false;
        if (!row[0])
            continue;
        size_t slot = home_slot(row, table->shape.key_words, capacity);
        while (rows[slot * row_words])
            slot = (slot + 1) & (capacity - 1);
        words_copy(rows + slot * row_words, row, row_words);
    }
    memory_free(table->rows);
    table->rows = g_steal_pointer(&rows);
    table->capacity = capacity;
    return true;
}

/* Inlined, so that the usual widths are constants. */
static inline __attribute__((always_inline)) void find(RowTable *table, const Word *keys, size_t count,
                                                       size_t key_words, uint32_t *slots)
{
    Word *rows = table->rows;
    size_t row_words = table->shape.row_words, capacity = table->capacity, added = 0;
    for (size_t i = 0; i < count; i++)
        slots[i] = home_slot(keys + i * key_words, key_words, capacity);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(rows + slots[i + LOOKAHEAD] * row_words);
        const Word *key = keys + i * key_words;
        size_t slot = slots[i];
        for (Word *row; key_compare(row = rows + slot * row_words, key, key_words); slot = (slot + 1) & (capacity - 1))
            if (!row[0]) {
                words_copy(row, key, key_words);
                added++;
                break;
            }
        slots[i] = (uint32_t)slot;
    }
    table->count += added;
}

bool row_table_find(RowTable *table, const Word *keys, size_t count, uint32_t *slots, Error *error)
{
    size_t capacity = capacity_for(table, count);
    if (capacity != table->capacity && !grow(table, capacity, error))
        return false;
    if (table->shape.key_words == 1)
        find(table, keys, count, 1, slots);
    else if (table->shape.key_words == 2)
        find(table, keys, count, 2, slots);
    else
        find(table, keys, count, table->shape.key_words, slots);
    return true;
}

Word *row_table_take(RowTable *table, size_t *count, Error *error)
{
    size_t row_words = table->shape.row_words, capacity = table->capacity;
    AUTO_MEMORY Word *rows = g_steal_pointer(&table->rows);
    Word *end = rows;
    *count = table->count;
    row_table_clear(table);
    for (size_t slot = 0; slot < capacity; slot++) {
        if (!task_check_at(table->task, slot, error))
            return NULL;
        const Word *row = rows + slot * row_words;
        size_t step = row[0] ? row_words : 0;
        if (end != row)
            words_copy(end, row, row_words);
        end += step;
    }
    return g_steal_pointer(&rows);
}

void row_table_clear(RowTable *table)
{
    memory_free(table->rows);
    *table = (RowTable){.shape = table->shape, .task = table->task};
}
