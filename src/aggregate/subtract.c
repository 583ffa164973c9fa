/* All runs are sorted by their keys, so one cursor for each older run finds the groups in passing. */
#include "aggregate/subtract.h"

#include "aggregate/measure_distinct.h"
#include "aggregate/plan.h"

enum { COLUMN_ROOM = BATCH_ROWS + 64 };

typedef struct {
    const Table *table;
    BlockBounds *bounds; /* for each key */
    size_t block, row;
    Arena *arena;
    Cells *keys; /* of that block; NULL until they are read */
} Cursor;

/* Rows of one older block, and the rows in hand that have the same keys. */
typedef struct {
    const Table *table;
    size_t block;
    uint32_t *rows, *places;
    size_t count;
} Match;

typedef struct {
    const Relation *older;
    Task *task;
    Cursor *cursors;
    size_t *columns; /* the first of each aggregate's */

    /* The block in hand. */
    Arena *arena;
    Arena **results; /* for each aggregate */
    Cells *cells;
    size_t row_count;
    Match *matches;
    size_t match_count;
} Subtraction;

static bool has_sets(const Expr *aggregate)
{
    return aggregate->aggregate == AGGREGATE_COUNT_DISTINCT;
}

bool subtract_applies(const Relation *rollup)
{
    for (size_t i = 0; i < rollup->aggregate_count; i++)
        if (has_sets(rollup->aggregates[i]))
            return true;
    return false;
}

static bool read_codes(const Table *table, size_t block, size_t column, Arena *arena, Cells *cells, Error *error)
{
    int64_t *codes = ARENA_ARRAY(arena, int64_t, COLUMN_ROOM);
    uint8_t *nulls = ARENA_ARRAY(arena, uint8_t, COLUMN_ROOM);
    bool has_nulls = false, is_read = table_read_codes(table, block, column, codes, nulls, &has_nulls, error);
    *cells = (Cells){.codes = codes, .nulls = has_nulls ? nulls : NULL};
    return is_read;
}

/* NULL comes after every code. */
static Int128 rank_of(const Cells *cells, size_t row)
{
    return cells->nulls && cells->nulls[row] ? (Int128)INT64_MAX + 1 : cells->codes[row];
}

static int compare_keys(const Subtraction *subtraction, const Cursor *cursor, size_t place)
{
    for (size_t key = 0; key < subtraction->older->held_count; key++) {
        Int128 old = rank_of(&cursor->keys[key], cursor->row), wanted = rank_of(&subtraction->cells[key], place);
        if (old != wanted)
            return old < wanted ? -1 : 1;
    }
    return 0;
}

/* No row comes after the greatest code of each key. */
static bool block_ends_before(const Subtraction *subtraction, const Cursor *cursor, size_t place)
{
    for (size_t key = 0; key < subtraction->older->held_count; key++) {
        Cells maxs = {.codes = cursor->bounds[key].maxs, .nulls = cursor->bounds[key].has_nulls};
        Int128 greatest = rank_of(&maxs, cursor->block), wanted = rank_of(&subtraction->cells[key], place);
        if (greatest != wanted)
            return greatest < wanted;
    }
    return false;
}

static bool read_keys(const Subtraction *subtraction, Cursor *cursor, Error *error)
{
    arena_reset(cursor->arena);
    cursor->keys = ARENA_ARRAY(cursor->arena, Cells, subtraction->older->held_count);
    for (size_t key = 0; key < subtraction->older->held_count; key++)
        if (!read_codes(cursor->table, cursor->block, key, cursor->arena, &cursor->keys[key], error))
            return false;
    return task_check(subtraction->task, error);
}

static void add_match(Subtraction *subtraction, const Cursor *cursor, size_t place)
{
    Arena *arena = subtraction->arena;
    const Match *last = subtraction->match_count ? &subtraction->matches[subtraction->match_count - 1] : NULL;
    if (!last || last->table != cursor->table || last->block != cursor->block)
        ARENA_PUSH(arena, subtraction->matches, subtraction->match_count,
                   (Match){cursor->table, .block = cursor->block});
    Match *match = &subtraction->matches[subtraction->match_count - 1];
    size_t count = match->count;
    ARENA_PUSH(arena, match->rows, count, (uint32_t)cursor->row);
    ARENA_PUSH(arena, match->places, match->count, (uint32_t)place);
}

/* Moves the cursor to the first row that is not before the one at `place`. */
static bool seek(Subtraction *subtraction, Cursor *cursor, size_t place, Error *error)
{
    for (; cursor->block < table_block_count(cursor->table); cursor->block++, cursor->row = 0, cursor->keys = NULL) {
        if (block_ends_before(subtraction, cursor, place))
            continue;
        if (!cursor->keys && !read_keys(subtraction, cursor, error))
            return false;
        for (size_t count = table_block_rows(cursor->table, cursor->block); cursor->row < count; cursor->row++) {
            int order = compare_keys(subtraction, cursor, place);
            if (order == 0)
                add_match(subtraction, cursor, place);
            if (order >= 0)
                return true;
        }
    }
    return true;
}

static bool subtract_match(const MeasureCall *call, const Match *match, size_t column, Slice *states, Error *error)
{
    g_autoptr(Arena) arena = arena_new(call->task);
    Slice *others = ARENA_ARRAY(arena, Slice, match->count);
    if (!table_read_blobs(match->table, match->block, column, match->rows, match->count, arena, others, error))
        return false;
    for (size_t i = 0; i < match->count; i++, arena_reset(call->scratch)) {
        Slice *state = &states[match->places[i]];
        if (!task_check(call->task, error) ||
            (state->length && others[i].length && !distinct_subtract(call, others[i], state, error)))
            return false;
    }
    return true;
}

static bool subtract_aggregate(void *context, size_t index, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Subtraction *subtraction = context;
    const Expr *aggregate = subtraction->older->aggregates[index];
    if (!has_sets(aggregate))
        return true;
    const Measure *measure = measure_find(aggregate);
    size_t column = subtraction->columns[index];
    Slice *states = (Slice *)subtraction->cells[column].blobs;
    int64_t *values = (int64_t *)subtraction->cells[column + 1].codes;
    g_autoptr(Arena) scratch = arena_new(subtraction->task);
    MeasureCall call = {aggregate, subtraction->task, scratch, subtraction->results[index]};
    for (size_t i = 0; i < subtraction->match_count; i++)
        if (!subtract_match(&call, &subtraction->matches[i], column, states, error))
            return false;
    for (size_t row = 0; row < subtraction->row_count; row++) {
        Value value;
        if (!measure->finish(&call, &states[row], states[row].length > 0, &value, error))
            return false;
        values[row] = (int64_t)value.integer;
    }
    return true;
}

static bool holds_states(const Subtraction *subtraction, size_t column)
{
    for (size_t i = 0; i < subtraction->older->aggregate_count; i++)
        if (subtraction->columns[i] == column)
            return measure_find(subtraction->older->aggregates[i]);
    return false;
}

static bool take_block(Subtraction *subtraction, const Table *run, size_t block, Error *error)
{
    Arena *arena = subtraction->arena;
    arena_reset(arena);
    subtraction->matches = NULL;
    subtraction->match_count = 0;
    for (size_t i = 0; i < subtraction->older->aggregate_count; i++)
        subtraction->results[i] = arena_new_in(arena);
    size_t count = subtraction->row_count = table_block_rows(run, block);
    subtraction->cells = ARENA_NEW(arena, Cells, table_column_count(run));
    for (size_t column = 0; column < table_column_count(run); column++) {
        Slice *blobs = holds_states(subtraction, column) ? ARENA_ARRAY(arena, Slice, count) : NULL;
        subtraction->cells[column].blobs = blobs;
        if (blobs ? !table_read_blobs(run, block, column, NULL, count, arena, blobs, error)
                  : !read_codes(run, block, column, arena, &subtraction->cells[column], error))
            return false;
    }
    return true;
}

static bool find_matches(Subtraction *subtraction, Error *error)
{
    for (size_t i = 0; i < subtraction->older->run_count; i++)
        for (size_t place = 0; place < subtraction->row_count; place++)
            if (!seek(subtraction, &subtraction->cursors[i], place, error))
                return false;
    return true;
}

static Cursor *open_cursors(const Relation *older, Arena *arena, Error *error)
{
    Cursor *cursors = ARENA_ARRAY(arena, Cursor, older->run_count);
    for (size_t i = 0; i < older->run_count; i++) {
        cursors[i] =
            (Cursor){older->runs[i], ARENA_ARRAY(arena, BlockBounds, older->held_count), .arena = arena_new_in(arena)};
        for (size_t key = 0; key < older->held_count; key++)
            if (!table_block_bounds(older->runs[i], key, &cursors[i].bounds[key], error))
                return NULL;
    }
    return cursors;
}

bool subtract_rollups(const Table *run, const Relation *older, TableWriter *writer, Task *task, Error *error)
{
    g_autoptr(Arena) arena = arena_new(task);
    Subtraction subtraction = {older,
                               task,
                               open_cursors(older, arena, error),
                               ARENA_ARRAY(arena, size_t, older->aggregate_count),
                               arena_new_in(arena),
                               .results = ARENA_ARRAY(arena, Arena *, older->aggregate_count)};
    for (size_t i = 0, column = older->held_count; i < older->aggregate_count; i++) {
        subtraction.columns[i] = column;
        column += state_column_count(older->aggregates[i]);
    }
    for (size_t block = 0; subtraction.cursors && block < table_block_count(run); block++)
        if (!take_block(&subtraction, run, block, error) || !find_matches(&subtraction, error) ||
            !task_parallel(task, older->aggregate_count, subtract_aggregate, &subtraction, error) ||
            !table_writer_add(writer, block, subtraction.cells, subtraction.row_count, error))
            return false;
    return subtraction.cursors;
}
