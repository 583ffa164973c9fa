#include "build/duplicates.h"

#include "build/columns.h"
#include "build/fields.h"
#include "build/rewrite.h"

#include <inttypes.h>
#include <xxhash.h>

typedef struct {
    uint64_t place; /* its file, then its line */
    uint64_t hash;  /* of all its values */
    int64_t key[];
} Row;

typedef struct {
    const FlatFormat *format;
    const LookupSpec *spec;
    const LookupState *lookup;
    Arena *arena;
    size_t *key_columns;
    size_t key_bytes;

    char *rows;
    uint32_t *slots; /* open addressing; a row's index plus one */
    size_t slot_mask;
    uint8_t *routes; /* for each row */
    size_t row_count, dropped_count;
} Index;

static Row *row_at(const Index *index, size_t number)
{
    return (Row *)(index->rows + number * (sizeof(Row) + index->key_bytes));
}

static const char *describe_key(const Index *index, const Row *row, Error *error)
{
    const char *text = "";
    for (size_t i = 0; i < index->spec->key_count; i++) {
        const StoredColumn *column = &index->lookup->columns[index->key_columns[i]];
        Dictionary *dictionary = NULL;
        if (column->type.kind == TYPE_TEXT) {
            dictionary = build_open_dictionary(index->arena, index->format->folder, column->dictionary, error);
            if (!dictionary)
                return NULL;
        }
        Value value;
        if (!code_to_value(column->type, dictionary, row->key[i], &value, error))
            return NULL;
        text = arena_printf(index->arena, "%s%s%s = %s", text, i ? ", " : "", column->name,
                            value_shown(index->arena, value));
    }
    return text;
}

static bool refuse_conflict(const Index *index, const Row *earlier, const Row *later, Error *error)
{
    const uint64_t line_mask = (UINT64_C(1) << PLACE_LINE_BITS) - 1;
    const char *const *files = index->lookup->file_names;
    const char *key = describe_key(index, later, error);
    if (!key)
        return false;
    error_set(error, ERROR_INVALID, "lookup \"%s\" has two different rows for %s, here and at %s:%" PRIu64,
              index->spec->name, key, files[earlier->place >> PLACE_LINE_BITS], earlier->place & line_mask);
    error_hint(error, "remove one, or set duplicates = first or last in [lookup %s]", index->spec->name);
    return error_place(error, files[later->place >> PLACE_LINE_BITS], later->place & line_mask);
}

static bool insert_row(Index *index, size_t number, Error *error)
{
    const Row *row = row_at(index, number);
    size_t slot = XXH3_64bits(row->key, index->key_bytes) & index->slot_mask;
    while (index->slots[slot] && memcmp(row_at(index, index->slots[slot] - 1)->key, row->key, index->key_bytes) != 0)
        slot = (slot + 1) & index->slot_mask;
    size_t winner = number;
    if (index->slots[slot]) {
        size_t rival = index->slots[slot] - 1;
        bool is_later = row->place > row_at(index, rival)->place;
        size_t earlier = is_later ? rival : number, later = is_later ? number : rival;
        if (index->spec->duplicates == DUPLICATES_FAIL && row->hash != row_at(index, rival)->hash)
            return refuse_conflict(index, row_at(index, earlier), row_at(index, later), error);
        winner = index->spec->duplicates == DUPLICATES_LAST ? later : earlier;
        index->routes[winner == later ? earlier : later] = ROUTE_DROP;
        index->dropped_count++;
    }
    index->slots[slot] = (uint32_t)winner + 1;
    return true;
}

/* Returns whether its key has no NULL. */
static bool fill_row(const Index *index, const FlatBlock *block, size_t at, int64_t *values, Row *row)
{
    size_t count = index->format->column_count;
    for (size_t i = 0; i < count; i++) {
        values[i] = block->cells[i].codes[at];
        values[count + i] = block->cells[i].nulls && block->cells[i].nulls[at];
    }
    row->hash = XXH3_64bits(values, 2 * count * sizeof *values);
    row->place = flat_place((uint64_t)flat_block_sources(block)[at], flat_block_lines(block)[at]);
    bool is_whole = true;
    for (size_t i = 0; i < index->spec->key_count; i++) {
        row->key[i] = values[index->key_columns[i]];
        is_whole &= !values[count + index->key_columns[i]];
    }
    return is_whole;
}

static bool index_table(Index *index, const Table *table, Error *error)
{
    g_autoptr(FlatBlock) block = flat_block_new(index->format, 0);
    int64_t *values = ARENA_ARRAY(index->arena, int64_t, 2 * index->format->column_count);
    for (size_t i = 0; i < table_block_count(table); i++) {
        if (!task_check(index->format->task, error) || !flat_block_read(block, table, i, error))
            return false;
        for (size_t at = 0; at < block->row_count; at++) {
            size_t number = index->row_count++;
            if (fill_row(index, block, at, values, row_at(index, number)) && !insert_row(index, number, error))
                return false;
        }
    }
    return true;
}

static void route_rows(const void *context, const FlatBlock *block, uint64_t first_row, uint8_t *routes)
{
    memcpy(routes, (const uint8_t *)context + first_row, block->row_count);
}

bool duplicates_remove(const FlatFormat *format, const LookupSpec *spec, const LookupState *lookup, Arena *arena,
                       FlatState *rows, Error *error)
{
    g_autoptr(Arena) scratch = arena_new(format->task);
    Index index = {format,
                   spec,
                   lookup,
                   scratch,
                   ARENA_ARRAY(scratch, size_t, spec->key_count),
                   .key_bytes = spec->key_count * sizeof(int64_t)};
    for (size_t i = 0; i < spec->key_count; i++)
        index.key_columns[i] =
            (size_t)(columns_find(lookup->columns, lookup->column_count, spec->keys[i].right) - lookup->columns);

    size_t slot_count = (size_t)2 << g_bit_storage(rows->row_count);
    size_t rows_bytes = rows->row_count * (sizeof(Row) + index.key_bytes), slots_bytes = slot_count * sizeof(uint32_t);
    AUTO_MEMORY char *memory =
        memory_alloc(task_budget(format->task), rows_bytes + slots_bytes + rows->row_count, error);
    if (!memory)
        return false;
    index.rows = memory;
    index.slots = (uint32_t *)(memory + rows_bytes);
    index.slot_mask = slot_count - 1;
    index.routes = (uint8_t *)memory + rows_bytes + slots_bytes;

    const Table *table = build_open_table(scratch, format->folder, rows->files, error);
    if (!table || !index_table(&index, table, error))
        return false;
    Rewrite rewrite = {*format, .route = route_rows, .context = index.routes};
    return !index.dropped_count || rewrite_flats(&rewrite, arena, rows, 1, rows, error);
}
