/* A lookup's index is kept with its Join. A rollup's is not, because an extended column can be far larger than
 * memory should be: a few probes search its sorted blocks, and many make an index that ends with the scan. */
#include "aggregate/join_index.h"
#include "aggregate/prober.h"

#include <stdatomic.h>

/* Searching a block costs about as much as indexing this many rows. */
enum { ROWS_A_SEARCH = 256 };

struct Join {
    JoinOptions options;
    JoinIndex *index;
};

struct Prober {
    const JoinOptions *options;
    const Field *fields;
    Task *task;
    JoinIndex *index;
    uint64_t *block_starts;
    _Atomic int64_t searches_left;
};

Join *join_new(const JoinOptions *options)
{
    Join *join = g_new0(Join, 1);
    join->options = *options;
    join->options.keys = g_memdup2(options->keys, options->key_count * sizeof *options->keys);
    if (!options->is_rollup)
        join->index = join_index_new(&join->options, options->budget);
    return join;
}

void join_free(Join *join)
{
    if (!join)
        return;
    join_index_free(join->index);
    g_free((void *)join->options.keys);
    g_free(join);
}

const JoinOptions *join_options(const Join *join)
{
    return &join->options;
}

static void free_index(void *index)
{
    join_index_free(index);
}

Prober *prober_new(Join *join, const Field *fields, Task *task, Arena *arena)
{
    Prober *prober = ARENA_NEW(arena, Prober, 1);
    *prober = (Prober){.options = &join->options, .fields = fields, .task = task, .index = join->index};
    if (prober->index)
        return prober;
    const Table *table = join->options.table;
    prober->index = arena_own(arena, join_index_new(&join->options, task_budget(task)), free_index);
    prober->searches_left = (int64_t)(table_row_count(table) / ROWS_A_SEARCH * 2);
    prober->block_starts = ARENA_NEW(arena, uint64_t, table_block_count(table) + 1);
    for (size_t block = 0; block < table_block_count(table); block++)
        prober->block_starts[block + 1] = prober->block_starts[block] + table_block_rows(table, block);
    return prober;
}

static bool should_search(Prober *prober, size_t count)
{
    return prober->searches_left > 0 && atomic_fetch_sub(&prober->searches_left, (int64_t)count) > (int64_t)count;
}

/* Sets the row to -1 if the key has none. NULL sorts last. */
static bool search_key(const Prober *prober, bool is_null, int64_t key, Arena *scratch, int64_t *row, Error *error)
{
    const Table *table = prober->options->table;
    size_t column = prober->options->keys[0].column, block_count = table_block_count(table);
    *row = is_null && table_bounds(table, column).has_nulls ? (int64_t)table_row_count(table) - 1 : -1;
    BlockBounds bounds;
    if (!table_block_bounds(table, column, &bounds, error))
        return false;
    size_t block = PARTITION_POINT(block_count, bounds.mins[at] <= bounds.maxs[at] && bounds.maxs[at] < key);
    if (is_null || block == block_count)
        return true;
    Codes keys;
    if (!codes_read(table, block, column, scratch, &keys, error))
        return false;
    size_t count = table_block_rows(table, block) - (keys.nulls != NULL);
    size_t found = PARTITION_POINT(count, keys.values[at] < key);
    if (found < count && keys.values[found] == key)
        *row = (int64_t)(prober->block_starts[block] + found);
    return true;
}

static bool search_keys(const Prober *prober, Codes keys, size_t count, Codes rows, Error *error)
{
    g_autoptr(Arena) scratch = arena_new(NULL);
    for (size_t probe = 0; probe < count; probe++, arena_reset(scratch)) {
        int64_t row;
        if (!search_key(prober, keys.nulls && keys.nulls[probe], keys.values[probe], scratch, &row, error))
            return false;
        rows.nulls[probe] = row < 0;
        rows.values[probe] = MAX(row, 0);
    }
    return true;
}

bool prober_find(Prober *prober, const Codes *keys, size_t count, Arena *scratch, Codes *rows, Error *error)
{
    *rows = (Codes){ARENA_ARRAY(scratch, int64_t, count), arena_alloc(scratch, count)};
    if (!(should_search(prober, count)
              ? search_keys(prober, keys[0], count, *rows, error)
              : join_index_find(prober->index, prober->fields, keys, count, *rows, prober->task, error)))
        return false;
    if (!memchr(rows->nulls, 1, count))
        rows->nulls = NULL;
    return true;
}

static bool read_from_blocks(const Prober *prober, size_t column, const uint32_t *rows, size_t count, Codes codes,
                             Error *error)
{
    const Table *table = prober->options->table;
    g_autoptr(Arena) scratch = arena_new(NULL);
    for (size_t probe = 0; probe < count; probe++, arena_reset(scratch)) {
        size_t block = PARTITION_POINT(table_block_count(table), prober->block_starts[at + 1] <= rows[probe]);
        size_t offset = rows[probe] - prober->block_starts[block];
        Codes all = {&(int64_t){0}, &(uint8_t){1}};
        if (block < table_block_count(table) && !codes_read(table, block, column, scratch, &all, error))
            return false;
        codes.values[probe] = all.values[offset];
        codes.nulls[probe] = all.nulls && all.nulls[offset];
    }
    return true;
}

bool prober_read(Prober *prober, size_t column, Codes rows, size_t count, Arena *scratch, Codes *codes, Error *error)
{
    /* A probe with no match reads the NULL after the last row. */
    uint32_t *positions = ARENA_ARRAY(scratch, uint32_t, count);
    Bounds every_row = {.max = (int64_t)table_row_count(prober->options->table) - 1, .stride = 1};
    codes_to_digits(rows, count, &every_row, positions);
    if (should_search(prober, count)) {
        *codes = (Codes){ARENA_ARRAY(scratch, int64_t, count), arena_alloc(scratch, count)};
        return read_from_blocks(prober, column, positions, count, *codes, error);
    }
    const Codes *all = join_index_column(prober->index, column, prober->task, error);
    if (!all)
        return false;
    bool has_nulls = rows.nulls || table_bounds(prober->options->table, column).has_nulls;
    *codes = codes_gather(scratch, (Codes){all->values, has_nulls ? all->nulls : NULL}, positions, count);
    return true;
}
