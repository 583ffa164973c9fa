#include "query/sql/keys.h"

#include <xxhash.h>

enum { CACHED_KEYS = 8192 };

typedef struct {
    uint32_t hash;
    uint32_t number; /* plus one; 0 if the slot is free */
} Slot;

struct KeySet {
    Rows *rows;
    Slot *slots; /* at most half are in use */
    size_t mask;
    Vector *one_row;
    uint64_t hashes[BATCH_ROWS];
};

KeySet *key_set_new(Task *task, const PlanColumn *columns, size_t column_count)
{
    Rows *rows = rows_new(task, columns, column_count);
    KeySet *set = ARENA_NEW(rows->arena, KeySet, 1);
    set->rows = rows;
    set->one_row = ARENA_ARRAY(rows->arena, Vector, column_count);
    return set;
}

void key_set_free(KeySet *set)
{
    if (!set)
        return;
    memory_free(set->slots);
    rows_free(set->rows);
}

const Rows *key_set_rows(const KeySet *set)
{
    return set->rows;
}

/* The same whether an exact number is held wide or not. */
static uint64_t word_of(const Vector *column, size_t row)
{
    if (column->type.kind == TYPE_TEXT)
        return XXH3_64bits(column->texts[row].data, column->texts[row].length);
    if (column->type.kind == TYPE_FLOAT)
        return (uint64_t)rows_float_order(column->reals[row]);
    return column->wide ? (uint64_t)column->wides[row] : (uint64_t)column->integers[row];
}

/* Comparing with a stored key reads its slot, then its values, then their text. Asking for each of these for the whole
 * batch at once lets the misses of the cache overlap. */
static void prefetch_keys(const KeySet *set, size_t count)
{
    for (size_t row = 0; row < count; row++)
        __builtin_prefetch(&set->slots[set->hashes[row] & set->mask]);
    for (const Vector *column = set->rows->columns; column < set->rows->columns + set->rows->column_count; column++) {
        for (size_t pass = 0; pass < 1U + (column->type.kind == TYPE_TEXT); pass++) {
            for (size_t row = 0; row < count; row++) {
                Slot slot = set->slots[set->hashes[row] & set->mask];
                size_t index = slot.hash == set->hashes[row] && slot.number ? slot.number - 1 : 0;
                __builtin_prefetch(pass ? column->texts[index].data
                                        : (char *)column->data + index * vector_item_bytes(column));
            }
        }
    }
}

static void hash_rows(KeySet *set, const Vector *columns, size_t count)
{
    memset(set->hashes, 0, count * sizeof *set->hashes);
    for (size_t i = 0; i < set->rows->column_count; i++) {
        for (size_t row = 0; row < count; row++) {
            uint64_t word = set->hashes[row] + word_of(&columns[i], row);
            set->hashes[row] = (word ^ word >> 31) * 0x9E3779B97F4A7C15U;
        }
    }
    for (size_t row = 0; row < count; row++)
        set->hashes[row] >>= 32;
    if (set->rows->count > CACHED_KEYS)
        prefetch_keys(set, count);
}

static bool values_equal(const Vector *a, size_t a_row, const Vector *b, size_t b_row)
{
    if (vector_is_null(a, a_row) != vector_is_null(b, b_row))
        return false;
    if (a->type.kind == TYPE_TEXT)
        return slice_equal(a->texts[a_row], b->texts[b_row]);
    if (a->wide || b->wide)
        return vector_get(a, a_row).integer == vector_get(b, b_row).integer;
    return word_of(a, a_row) == word_of(b, b_row);
}

static Slot *find_slot(const KeySet *set, const Vector *columns, size_t row)
{
    const Rows *rows = set->rows;
    for (size_t index = set->hashes[row];; index++) {
        Slot *slot = &set->slots[index & set->mask];
        bool is_equal = slot->number && slot->hash == set->hashes[row];
        for (size_t i = 0; is_equal && i < rows->column_count; i++)
            is_equal = values_equal(&rows->columns[i], slot->number - 1, &columns[i], row);
        if (is_equal || !slot->number)
            return slot;
    }
}

static bool make_room(KeySet *set, size_t count, Error *error)
{
    size_t needed = 2 * (set->rows->count + count);
    if (set->slots && needed <= set->mask)
        return true;
    size_t mask = ((size_t)1 << g_bit_storage(needed)) - 1;
    Slot *slots = memory_alloc(task_budget(set->rows->task), (mask + 1) * sizeof *slots, error);
    if (!slots)
        return false;
    for (size_t i = 0; set->slots && i <= set->mask; i++) {
        size_t index = set->slots[i].hash;
        while (set->slots[i].number && slots[index & mask].number)
            index++;
        if (set->slots[i].number)
            slots[index & mask] = set->slots[i];
    }
    memory_free(set->slots);
    set->slots = slots;
    set->mask = mask;
    return true;
}

bool key_set_add(KeySet *set, const Vector *columns, size_t count, uint32_t *numbers, Error *error)
{
    if (!make_room(set, count, error))
        return false;
    hash_rows(set, columns, count);
    for (size_t row = 0; row < count; row++) {
        Slot *slot = find_slot(set, columns, row);
        if (!slot->number) {
            for (size_t i = 0; i < set->rows->column_count; i++)
                set->one_row[i] = vector_from(&columns[i], row);
            if (!rows_append(set->rows, set->one_row, 1, error))
                return false;
            *slot = (Slot){(uint32_t)set->hashes[row], (uint32_t)set->rows->count};
        }
        numbers[row] = slot->number - 1;
    }
    return task_check(set->rows->task, error);
}

void key_set_find(KeySet *set, const Vector *columns, size_t count, uint32_t *numbers)
{
    if (set->slots)
        hash_rows(set, columns, count);
    for (size_t row = 0; row < count; row++)
        numbers[row] = set->slots ? find_slot(set, columns, row)->number - 1 : KEY_ABSENT;
}
