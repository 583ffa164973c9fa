#include "aggregate/join_index.h"

#include "aggregate/hash.h"
#include "aggregate/relation.h"
#include "base/number.h"

#include <math.h>
#include <stdatomic.h>

/* An array from key to row may have this many places for each row, and some to spare for dates such as 20240310. */
enum { DENSE_PLACES_A_ROW = 8, DENSE_PLACES_SPARE = 1 << 20 };

typedef struct {
    Codes codes;
    _Atomic bool is_loaded;
} Column;

struct JoinIndex {
    const JoinOptions *options;
    size_t row_count;
    pthread_mutex_t lock; /* over the arena and whatever is being made */
    Arena *arena;
    Budget *budget;
    Column *columns;

    _Atomic bool is_indexed;
    Codes *keys;      /* NULL where no probe can match */
    uint32_t *places; /* a row plus one, or 0 */
    uint64_t place_count;
    bool is_dense; /* a key's place is its distance from `min_key`; otherwise its hash */
    int64_t min_key;
    uint32_t null_place;
};

JoinIndex *join_index_new(const JoinOptions *options, Budget *budget)
{
    Arena *arena = arena_new(NULL);
    JoinIndex *index = ARENA_NEW(arena, JoinIndex, 1);
    index->options = options;
    index->row_count = table_row_count(options->table);
    index->arena = arena;
    index->budget = budget;
    index->columns = ARENA_NEW(arena, Column, table_column_count(options->table));
    pthread_mutex_init(&index->lock, NULL);
    return index;
}

void join_index_free(JoinIndex *index)
{
    if (!index)
        return;
    pthread_mutex_destroy(&index->lock);
    arena_free(index->arena);
}

/* The nulls follow the values in one block, which the caller frees. */
static bool load_column(const JoinIndex *index, size_t column, Codes *codes, Task *task, Error *error)
{
    const Table *table = index->options->table;
    size_t room = index->row_count + 1;
    AUTO_MEMORY int64_t *values = memory_alloc(index->budget, room * (sizeof *values + 1), error);
    if (!values)
        return false;
    Codes all = {values, (uint8_t *)(values + room)};
    g_autoptr(Arena) scratch = arena_new(NULL);
    for (size_t block = 0, first = 0; block < table_block_count(table); first += table_block_rows(table, block++)) {
        Codes some;
        if (!task_check(task, error) || !codes_read(table, block, column, scratch, &some, error))
            return false;
        codes_copy(all, first, some, table_block_rows(table, block));
        arena_reset(scratch);
    }
    all.nulls[index->row_count] = 1;
    *codes = (Codes){g_steal_pointer(&values), all.nulls};
    return true;
}

const Codes *join_index_column(JoinIndex *index, size_t column, Task *task, Error *error)
{
    Column *cached = &index->columns[column];
    if (!cached->is_loaded) {
        if (!task_lock(task, &index->lock, error))
            return NULL;
        if (!cached->is_loaded && load_column(index, column, &cached->codes, task, error)) {
            arena_own(index->arena, cached->codes.values, memory_free);
            cached->is_loaded = true;
        }
        bool loaded = cached->is_loaded;
        pthread_mutex_unlock(&index->lock);
        if (!loaded)
            return NULL;
    }
    return &cached->codes;
}

static bool translate_texts(Codes codes, size_t count, const Dictionary *from, const Dictionary *to, Task *task,
                            Error *error)
{
    Slice texts[64]; /* few, since each may be a page fault in both dictionaries */
    for (size_t first = 0; first < count; first += G_N_ELEMENTS(texts)) {
        size_t some = MIN(count - first, G_N_ELEMENTS(texts));
        if (!task_check(task, error) ||
            !dictionary_decode(from, codes.values + first, codes.nulls + first, some, texts, error) ||
            !dictionary_find(to, texts, some, codes.values + first, error))
            return false;
        for (size_t row = first; row < first + some; row++)
            codes.nulls[row] |= codes.values[row] < 0;
    }
    return true;
}

/* False if no value of type `to` equals it. */
static bool translate_number(int64_t *code, Type from, Type to)
{
    if (to.kind == TYPE_FLOAT) {
        *code = float_to_code(decimal_to_float(*code, from.scale));
        return true;
    }
    if (from.kind == TYPE_FLOAT) {
        double real = float_from_code(*code), units = round(real * (double)decimal_power(to.scale));
        *code = fabs(units) < 0x1p63 ? (int64_t)units : 0;
        return decimal_to_float(*code, to.scale) == real;
    }
    Int128 scaled, back;
    bool equal = decimal_rescale(*code, from.scale, to.scale, &scaled) && scaled == (int64_t)scaled &&
                 decimal_rescale(scaled, to.scale, from.scale, &back) && back == *code;
    *code = equal ? (int64_t)scaled : 0;
    return equal;
}

static bool translate_key(const JoinIndex *index, const JoinKey *key, const Field *field, Codes codes, Task *task,
                          Error *error)
{
    if (index->options->is_rollup)
        return true;
    if (key->type.kind == TYPE_TEXT && field->type.kind == TYPE_TEXT)
        return translate_texts(codes, index->row_count, key->dictionary, field->dictionary, task, error);
    if (type_equal(key->type, field->type))
        return true;
    bool comparable = type_is_number(key->type) && type_is_number(field->type);
    for (size_t row = 0; row < index->row_count; row++) {
        if (!task_check_at(task, row, error))
            return false;
        codes.nulls[row] |= !comparable || !translate_number(&codes.values[row], key->type, field->type);
    }
    return true;
}

static bool has_null(const Codes *keys, size_t key_count, size_t row)
{
    for (size_t key = 0; key < key_count; key++)
        if (keys[key].nulls && keys[key].nulls[row])
            return true;
    return false;
}

static bool matches(const JoinIndex *index, uint32_t row, const Codes *probes, size_t probe)
{
    for (size_t key = 0; key < index->options->key_count; key++)
        if (index->keys[key].values[row] != probes[key].values[probe])
            return false;
    return true;
}

/* Where the key is, or would go. */
static uint32_t *hashed_place(const JoinIndex *index, const Codes *probes, size_t probe)
{
    uint64_t place = 0;
    for (size_t key = 0; key < index->options->key_count; key++)
        place = hash_add(place, (uint64_t)probes[key].values[probe]);
    for (;; place++) {
        uint32_t *held = &index->places[place & (index->place_count - 1)];
        if (!*held || matches(index, *held - 1, probes, probe))
            return held;
    }
}

static void choose_places(JoinIndex *index)
{
    Bounds bounds = codes_bounds(index->keys[0], index->row_count);
    uint64_t span = (uint64_t)bounds.max - (uint64_t)bounds.min;
    index->is_dense = index->options->key_count == 1 && bounds.min <= bounds.max &&
                      span < index->row_count * DENSE_PLACES_A_ROW + DENSE_PLACES_SPARE;
    index->min_key = bounds.min;
    index->place_count = index->is_dense ? span + 1 : UINT64_C(2) << g_bit_storage(index->row_count);
}

static bool make_index(JoinIndex *index, const Field *fields, Task *task, Error *error)
{
    const JoinOptions *options = index->options;
    g_autoptr(Arena) arena = arena_new(NULL);
    index->keys = ARENA_NEW(arena, Codes, options->key_count);
    for (size_t i = 0; i < options->key_count; i++) {
        const JoinKey *key = &options->keys[i];
        if (!load_column(index, key->column, &index->keys[i], task, error))
            return false;
        arena_own(arena, index->keys[i].values, memory_free);
        if (!translate_key(index, key, &fields[key->field], index->keys[i], task, error))
            return false;
    }
    choose_places(index);
    index->places = memory_alloc(index->budget, index->place_count * sizeof *index->places, error);
    if (!arena_own(arena, index->places, memory_free) ||
        !task_fault_in(task, index->places, index->place_count * sizeof *index->places, error))
        return false;
    for (uint32_t row = 0; row < index->row_count; row++) {
        if (!task_check_at(task, row, error))
            return false;
        if (has_null(index->keys, options->key_count, row))
            index->null_place = options->is_rollup ? row + 1 : 0;
        else if (index->is_dense)
            index->places[(uint64_t)index->keys[0].values[row] - (uint64_t)index->min_key] = row + 1;
        else
            *hashed_place(index, index->keys, row) = row + 1;
    }
    arena_adopt(index->arena, g_steal_pointer(&arena));
    return true;
}

static bool ensure_index(JoinIndex *index, const Field *fields, Task *task, Error *error)
{
    if (index->is_indexed)
        return true;
    if (!task_lock(task, &index->lock, error))
        return false;
    bool indexed = index->is_indexed || make_index(index, fields, task, error);
    index->is_indexed = indexed;
    pthread_mutex_unlock(&index->lock);
    return indexed;
}

static inline void set_row(Codes rows, size_t probe, uint32_t place)
{
    rows.nulls[probe] = !place;
    rows.values[probe] = place - (place != 0);
}

bool join_index_find(JoinIndex *index, const Field *fields, const Codes *keys, size_t count, Codes rows, Task *task,
                     Error *error)
{
    if (!ensure_index(index, fields, task, error))
        return false;
    if (index->is_dense) {
        const uint32_t *places = index->places;
        const int64_t *values = keys[0].values;
        uint64_t min_key = (uint64_t)index->min_key, place_count = index->place_count;
        for (size_t probe = 0; probe < count; probe++) {
            uint64_t place = (uint64_t)values[probe] - min_key;
            set_row(rows, probe, place < place_count ? places[place] : 0);
        }
    } else {
        for (size_t probe = 0; probe < count; probe++)
            set_row(rows, probe, *hashed_place(index, keys, probe));
    }
    for (size_t key = 0; key < index->options->key_count; key++)
        for (size_t probe = 0; keys[key].nulls && probe < count; probe++)
            if (keys[key].nulls[probe])
                set_row(rows, probe, index->null_place);
    return true;
}
