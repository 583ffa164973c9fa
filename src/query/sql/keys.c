#include "query/sql/keys.h"

#include "aggregate/batches.h"

#include <stdatomic.h>
#include <xxhash.h>

enum { CACHED_SLOTS = 1 << 14, INDEX_STEP_ROWS = 4 * BATCH_ROWS, FEW_KEYS = 1 << 18 };

/* A slot has a hash in its upper half, and a row plus one in its lower. It is 0 if free, as at least a third are. */
typedef struct {
    _Atomic uint64_t *slots;
    size_t mask;
    const Rows *keys;
} Slots;

struct KeySet {
    Slots table;
    Rows *rows;
    Arena *scratch;
};

struct KeyIndex {
    Slots table;
    Rows keys;
    uint32_t *firsts;
    _Atomic size_t key_count; /* with those that batches under way may add */
    size_t room;
    atomic_bool is_full;
};

static uint64_t slot_make(uint32_t hash, size_t row)
{
    return (uint64_t)hash << 32 | (row + 1);
}

/* KEY_ABSENT for a free one. */
static uint32_t slot_row(uint64_t slot)
{
    return (uint32_t)slot - 1;
}

static uint64_t slot_at(const Slots *table, size_t index)
{
    return atomic_load_explicit(&table->slots[index & table->mask], memory_order_relaxed);
}

static void slot_put(const Slots *table, size_t index, uint64_t slot)
{
    atomic_store_explicit(&table->slots[index & table->mask], slot, memory_order_relaxed);
}

/* The same whether an exact number is held wide or not. */
static inline uint64_t word_of(const Vector *column, size_t row)
{
    if (column->type.kind == TYPE_TEXT)
        return XXH3_64bits(column->texts[row].data, column->texts[row].length);
    if (column->type.kind == TYPE_FLOAT)
        return (uint64_t)rows_float_order(column->reals[row]);
    return column->wide ? (uint64_t)column->wides[row] : (uint64_t)column->integers[row];
}

void keys_hash(const Vector *columns, size_t column_count, size_t count, uint32_t *hashes)
{
    memset(hashes, 0, count * sizeof *hashes);
    for (size_t i = 0; i < column_count; i++) {
        const Vector column = columns[i];
        for (size_t row = 0; row < count; row++) {
            uint64_t word = (word_of(&column, row) ^ (uint64_t)hashes[row] << 21) * 0x9E3779B97F4A7C15U;
            hashes[row] = (uint32_t)((word ^ word >> 32) * 0xBF58476D1CE4E5B9U >> 32);
        }
    }
}

static inline bool values_equal(const Vector *a, size_t a_row, const Vector *b, size_t b_row)
{
    if (vector_is_null(a, a_row) != vector_is_null(b, b_row))
        return false;
    if (a->type.kind == TYPE_TEXT) {
        Slice left = a->texts[a_row], right = b->texts[b_row];
        return (left.data == right.data && left.length == right.length) || slice_equal(left, right);
    }
    if (a->wide || b->wide)
        return vector_get(a, a_row).integer == vector_get(b, b_row).integer;
    return word_of(a, a_row) == word_of(b, b_row);
}

static inline bool keys_equal(const Vector *a, size_t a_row, const Vector *b, size_t b_row, size_t column_count)
{
    for (size_t i = 0; i < column_count; i++) {
        if (!values_equal(&a[i], a_row, &b[i], b_row))
            return false;
    }
    return true;
}

/* Comparing with a stored key reads its slot, then its values, then their text. Asking for each of these for the whole
 * batch at once lets the misses of the cache overlap. */
static void prefetch_keys(const Slots *table, const uint32_t *hashes, size_t count)
{
    if (table->mask < CACHED_SLOTS)
        return;
    for (size_t row = 0; row < count; row++)
        __builtin_prefetch((void *)&table->slots[hashes[row] & table->mask], 0, 2);
    uint32_t likely[BATCH_ROWS] = {0};
    size_t likely_count = 0;
    for (size_t row = 0; row < count; row++) {
        uint64_t slot = slot_at(table, hashes[row]);
        likely[likely_count] = slot_row(slot);
        likely_count += slot && slot >> 32 == hashes[row];
    }
    for (const Vector *column = table->keys->columns; column < table->keys->columns + table->keys->column_count;
         column++) {
        for (size_t i = 0; i < likely_count; i++)
            __builtin_prefetch((char *)column->data + likely[i] * vector_item_bytes(column), 0, 2);
        for (size_t i = 0; column->type.kind == TYPE_TEXT && i < likely_count; i++)
            __builtin_prefetch(column->texts[likely[i]].data, 0, 2);
    }
}

static size_t mask_for(size_t key_count)
{
    return ((size_t)1 << g_bit_storage(key_count + key_count / 2 + 1)) - 1;
}

KeySet *key_set_new(Task *task, const PlanColumn *columns, size_t column_count)
{
    Rows *rows = rows_new(task, columns, column_count);
    return arena_copy(rows->arena, &(KeySet){{.keys = rows}, rows, arena_new_in(rows->arena)}, sizeof(KeySet));
}

void key_set_free(KeySet *set)
{
    if (!set)
        return;
    memory_free((void *)set->table.slots);
    rows_free(set->rows);
}

const Rows *key_set_rows(const KeySet *set)
{
    return set->rows;
}

/* Keys keep their order among the slots, so both tables are passed through from end to end. */
static bool make_room(KeySet *set, size_t count, Error *error)
{
    Slots old = set->table, new = {NULL, mask_for(set->rows->count + count), set->rows};
    if (old.slots && new.mask <= old.mask)
        return true;
    new.slots = memory_alloc(task_budget(set->rows->task), (new.mask + 1) * sizeof *new.slots, error);
    bool ok = new.slots;
    for (size_t i = 0; ok && old.slots && i <= old.mask; i++) {
        uint64_t slot = slot_at(&old, i);
        size_t index = slot >> 32;
        while (slot && slot_at(&new, index))
            index++;
        if (slot)
            slot_put(&new, index, slot);
        ok = task_check_at(set->rows->task, i, error);
    }
    memory_free((void *)(ok ? old.slots : new.slots));
    set->table = ok ? new : old;
    return ok;
}

bool key_set_add(KeySet *set, const Vector *columns, const uint32_t *hashes, size_t count, uint32_t *numbers,
                 Error *error)
{
    uint32_t own_hashes[BATCH_ROWS], added[BATCH_ROWS];
    Rows *rows = set->rows;
    size_t held = rows->count, added_count = 0;
    if (!make_room(set, count, error))
        return false;
    if (!hashes)
        keys_hash(columns, rows->column_count, count, own_hashes);
    hashes = hashes ? hashes : own_hashes;
    const Slots table = set->table;
    prefetch_keys(&table, hashes, count);
    for (size_t row = 0; row < count; row++) {
        for (size_t index = hashes[row];; index++) {
            uint64_t slot = slot_at(&table, index);
            size_t number = numbers[row] = slot ? slot_row(slot) : (uint32_t)(held + added_count);
            if (!slot) {
                slot_put(&table, index, slot_make(hashes[row], number));
                added[added_count++] = (uint32_t)row;
                break;
            }
            if (slot >> 32 == hashes[row] &&
                (number < held ? keys_equal(rows->columns, number, columns, row, rows->column_count)
                               : keys_equal(columns, added[number - held], columns, row, rows->column_count)))
                break;
        }
    }
    arena_reset(set->scratch);
    if (added_count < count)
        columns = batch_gather(set->scratch, columns, rows->column_count, added, added_count).columns;
    return rows_append(rows, columns, added_count, error) && task_check(rows->task, error);
}

/* Gives the index of the key's slot, in which the lowest row stays. */
static size_t insert_row(KeyIndex *index, uint32_t hash, size_t row, size_t *repeat_count)
{
    const Slots *table = &index->table;
    const Vector *columns = index->keys.columns;
    for (size_t place = hash & table->mask;; place = (place + 1) & table->mask) {
        uint64_t slot = slot_at(table, place), own = slot_make(hash, row);
        if (!slot && atomic_compare_exchange_strong(&table->slots[place], &slot, own))
            return place;
        if (slot >> 32 != hash || !keys_equal(columns, slot_row(slot), columns, row, index->keys.column_count))
            continue;
        while (own < slot && !atomic_compare_exchange_weak(&table->slots[place], &slot, own))
            continue;
        ++*repeat_count;
        return place;
    }
}

/* Leaves each row's slot in `firsts`, unless the keys might not fit. */
static bool insert_step(void *context, size_t step, unsigned worker G_GNUC_UNUSED, Error *error)
{
    KeyIndex *index = context;
    const Rows *keys = &index->keys;
    g_autofree Vector *columns = g_new(Vector, keys->column_count);
    for (size_t first = step * INDEX_STEP_ROWS; first < MIN((step + 1) * INDEX_STEP_ROWS, keys->count);
         first += BATCH_ROWS) {
        size_t count = MIN(BATCH_ROWS, keys->count - first);
        uint32_t *hashes = index->firsts + first;
        size_t repeat_count = 0;
        if (index->is_full || atomic_fetch_add(&index->key_count, count) + count > index->room) {
            index->is_full = true;
            break;
        }
        for (size_t i = 0; i < keys->column_count; i++)
            columns[i] = vector_from(&keys->columns[i], first);
        keys_hash(columns, keys->column_count, count, hashes);
        prefetch_keys(&index->table, hashes, count);
        for (size_t row = 0; row < count; row++)
            hashes[row] = (uint32_t)insert_row(index, hashes[row], first + row, &repeat_count);
        index->key_count -= repeat_count;
    }
    return task_check(keys->task, error);
}

static bool settle_step(void *context, size_t step, unsigned worker G_GNUC_UNUSED, Error *error)
{
    KeyIndex *index = context;
    size_t end = MIN((step + 1) * INDEX_STEP_ROWS, index->keys.count);
    bool has_repeats = key_index_has_repeats(index);
    for (size_t row = step * INDEX_STEP_ROWS; row < end; row++)
        index->firsts[row] = has_repeats ? slot_row(slot_at(&index->table, index->firsts[row])) : (uint32_t)row;
    return task_check(index->keys.task, error);
}

static bool fill_index(KeyIndex *index, Arena *arena, size_t room, size_t steps, Error *error)
{
    Task *task = index->keys.task;
    index->table = (Slots){NULL, MIN(mask_for(room), UINT32_MAX), &index->keys};
    index->room = room;
    index->key_count = 0;
    index->is_full = false;
    size_t bytes = (index->table.mask + 1) * sizeof(uint64_t);
    index->table.slots = arena_own(arena, memory_alloc(task_budget(task), bytes, error), memory_free);
    return index->table.slots && task_fault_in(task, (void *)index->table.slots, bytes, error) &&
           task_parallel(task, steps, insert_step, index, error);
}

/* Fresh pages are dear, so a table for few keys is tried before one for as many as there are rows. */
KeyIndex *key_index_new(Arena *arena, const Rows *keys, Error *error)
{
    KeyIndex *index = ARENA_NEW(arena, KeyIndex, 1);
    size_t steps = (keys->count + INDEX_STEP_ROWS - 1) / INDEX_STEP_ROWS;
    index->keys = *keys;
    index->firsts = arena_try_alloc(arena, keys->count * sizeof(uint32_t), error);
    bool ok = index->firsts && fill_index(index, arena, MIN(keys->count, FEW_KEYS), steps, error) &&
              (!index->is_full || fill_index(index, arena, keys->count, steps, error)) &&
              task_parallel(keys->task, steps, settle_step, index, error);
    return ok ? index : NULL;
}

const uint32_t *key_index_firsts(const KeyIndex *index)
{
    return index->firsts;
}

bool key_index_has_repeats(const KeyIndex *index)
{
    return index->key_count < index->keys.count;
}

void key_index_find(const KeyIndex *index, const Vector *columns, size_t count, uint32_t *rows)
{
    const Slots table = index->table;
    const Rows keys = index->keys;
    keys_hash(columns, keys.column_count, count, rows);
    prefetch_keys(&table, rows, count);
    for (size_t row = 0; row < count; row++) {
        uint32_t hash = rows[row];
        uint64_t slot = slot_at(&table, hash);
        for (size_t place = hash; slot && (slot >> 32 != hash ||
                                           !keys_equal(keys.columns, slot_row(slot), columns, row, keys.column_count));)
            slot = slot_at(&table, ++place);
        rows[row] = slot_row(slot);
    }
}
