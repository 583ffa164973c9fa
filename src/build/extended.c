/* The group-by sorts the distinct claims that rows make about each host. They are then merged with the old table. */
#include "build/extended.h"

#include "aggregate/aggregate.h"
#include "build/fields.h"
#include "build/flat.h"

#include <inttypes.h>

typedef enum { PART_HOST, PART_VALUE, PART_TIME, PART_SOURCE, PART_LINE, PART_COUNT } Part;

typedef struct {
    int64_t codes[PART_COUNT];
    bool nulls[PART_COUNT];
} Claim;

/* The columns of a table of claims, which is sorted by them. */
typedef struct {
    Part parts[PART_COUNT];
    size_t count;
} Layout;

static const Layout PLAIN = {{PART_HOST, PART_VALUE}, 2};
static const Layout BY_LINE = {{PART_HOST, PART_LINE, PART_VALUE}, 3};
static const Layout TIMED = {{PART_HOST, PART_VALUE, PART_TIME, PART_SOURCE, PART_LINE}, 5};
static const Layout UNTIMED = {{PART_HOST, PART_VALUE, PART_SOURCE, PART_LINE}, 4};

typedef struct {
    int64_t codes[PART_COUNT][BATCH_ROWS + 64];
    uint8_t nulls[PART_COUNT][BATCH_ROWS + 64];
    bool has_nulls[PART_COUNT];
    size_t count;
} Claims;

typedef struct {
    const Table *table; /* NULL for none */
    const Layout *layout;
    size_t next_block, next_row;
    Claims block;
    Claim claim;
    bool is_at_end;
} Cursor;

typedef struct {
    const Build *build;
    Arena *arena;
    const Cube *cube;
    const ExtendedSpec *spec;
    Field *fields; /* the cube's, then each row's source and line */
    uint32_t part_fields[PART_COUNT];
    const Expr *filter;
    const Layout *layout; /* of the result */

    TableWriter *writer;
    Claims *output;
    uint64_t block_count;
    bool is_known_host; /* the old table has the host that is being merged */
    bool is_changed, has_refused;
} Extension;

static bool cursor_advance(Cursor *cursor, Task *task, Error *error)
{
    Claims *block = &cursor->block;
    if (cursor->next_row == block->count) {
        cursor->is_at_end = !cursor->table || cursor->next_block == table_block_count(cursor->table);
        if (cursor->is_at_end)
            return true;
        for (size_t i = 0; i < cursor->layout->count; i++) {
            if (!task_check(task, error) || !table_read_codes(cursor->table, cursor->next_block, i, block->codes[i],
                                                              block->nulls[i], &block->has_nulls[i], error))
                return false;
        }
        block->count = table_block_rows(cursor->table, cursor->next_block++);
        cursor->next_row = 0;
    }
    for (size_t i = 0; i < cursor->layout->count; i++) {
        Part part = cursor->layout->parts[i];
        cursor->claim.codes[part] = block->codes[i][cursor->next_row];
        cursor->claim.nulls[part] = block->has_nulls[i] && block->nulls[i][cursor->next_row];
    }
    cursor->next_row++;
    return true;
}

static Cursor *cursor_open(const Extension *extension, const Table *table, const Layout *layout, Error *error)
{
    Cursor *cursor = ARENA_NEW(extension->arena, Cursor, 1);
    cursor->table = table;
    cursor->layout = layout;
    return cursor_advance(cursor, extension->build->task, error) ? cursor : NULL;
}

static bool flush_output(Extension *extension, Error *error)
{
    Claims *output = extension->output;
    Cells cells[PART_COUNT];
    for (size_t i = 0; i < extension->layout->count; i++) {
        cells[i] = (Cells){.codes = output->codes[i], .nulls = output->has_nulls[i] ? output->nulls[i] : NULL};
        output->has_nulls[i] = false;
    }
    size_t count = output->count;
    output->count = 0;
    return !count || table_writer_add(extension->writer, extension->block_count++, cells, count, error);
}

static bool put_claim(Extension *extension, const Claim *claim, Error *error)
{
    Claims *output = extension->output;
    for (size_t i = 0; i < extension->layout->count; i++) {
        Part part = extension->layout->parts[i];
        output->codes[i][output->count] = claim->codes[part];
        output->nulls[i][output->count] = claim->nulls[part];
        output->has_nulls[i] |= claim->nulls[part];
    }
    return ++output->count < BATCH_ROWS || flush_output(extension, error);
}

/* The flat table's runs, with the columns that say where each row came from. */
static Relation with_origins(const Extension *extension, const Relation *rows)
{
    uint32_t *held = ARENA_ARRAY(extension->arena, uint32_t, rows->held_count + FLAT_ORIGIN_COLUMNS);
    for (size_t i = 0; i < rows->held_count; i++)
        held[i] = rows->held[i];
    held[rows->held_count + FLAT_SOURCE] = extension->part_fields[PART_SOURCE];
    held[rows->held_count + FLAT_LINE] = extension->part_fields[PART_LINE];
    Relation relation = *rows;
    relation.fields = extension->fields;
    relation.field_count += FLAT_ORIGIN_COLUMNS;
    relation.held = held;
    relation.held_count += FLAT_ORIGIN_COLUMNS;
    return relation;
}

static const Expr *part_expr(const Extension *extension, Part part)
{
    return field_expr(extension->arena, extension->fields, extension->part_fields[part]);
}

static bool part_value(const Extension *extension, const Claim *claim, Part part, Value *value, Error *error)
{
    const Field *field = &extension->fields[extension->part_fields[part]];
    *value = (Value){.type = field->type, .is_null = true};
    return claim->nulls[part] || code_to_value(field->type, field->dictionary, claim->codes[part], value, error);
}

static const Expr *part_test(const Extension *extension, const Claim *claim, Part part, Error *error)
{
    Value value;
    if (!part_value(extension, claim, part, &value, error))
        return NULL;
    const Expr *sides[] = {part_expr(extension, part), expr_constant(extension->arena, value)};
    return expr_call(extension->arena, value.is_null ? OP_IS_NULL : OP_EQUAL, sides, value.is_null ? 1 : 2, error);
}

static bool take_origin(void *context, const Vector *columns, size_t count G_GNUC_UNUSED, Error *error G_GNUC_UNUSED)
{
    Claim *claim = context;
    claim->codes[PART_SOURCE] = (int64_t)vector_get(&columns[0], 0).integer;
    claim->codes[PART_LINE] = (int64_t)vector_get(&columns[1], 0).integer;
    return true;
}

/* Fills in the source and line of a row that makes this claim. */
static bool trace_claim(const Extension *extension, Claim *claim, Error *error)
{
    const Expr *has_host = part_test(extension, claim, PART_HOST, error);
    const Expr *has_value = has_host ? part_test(extension, claim, PART_VALUE, error) : NULL;
    if (!has_value)
        return false;
    Relation rows = with_origins(extension, &extension->cube->flat);
    const Expr *filter = expr_and(extension->arena, expr_and(extension->arena, has_host, has_value), extension->filter);
    Scan scan = {&rows, filter, .task = extension->build->task};
    const Expr *columns[] = {part_expr(extension, PART_SOURCE), part_expr(extension, PART_LINE)};
    return scan_rows(&scan, &(Selection){columns, 2, 1, .sink = {take_origin, claim}}, error);
}

static const char *source_name(const Extension *extension, const Claim *claim)
{
    return sources_find(&extension->build->state->sources, (uint32_t)claim->codes[PART_SOURCE])->name;
}

/* By time, then by file and line. */
static bool is_later(const Extension *extension, const Claim *a, const Claim *b)
{
    if (a->nulls[PART_TIME] != b->nulls[PART_TIME])
        return b->nulls[PART_TIME];
    if (a->codes[PART_TIME] != b->codes[PART_TIME])
        return a->codes[PART_TIME] > b->codes[PART_TIME];
    if (a->codes[PART_SOURCE] == b->codes[PART_SOURCE])
        return a->codes[PART_LINE] > b->codes[PART_LINE];
    const SourcesState *sources = &extension->build->state->sources;
    return source_comes_after(sources_find(sources, (uint32_t)a->codes[PART_SOURCE]),
                              sources_find(sources, (uint32_t)b->codes[PART_SOURCE]));
}

static const char *describe_conflict(const Extension *extension, const Claim *first, const Claim *second, Error *error)
{
    Value host, values[2];
    if (!part_value(extension, first, PART_HOST, &host, error) ||
        !part_value(extension, first, PART_VALUE, &values[0], error) ||
        !part_value(extension, second, PART_VALUE, &values[1], error))
        return NULL;
    Arena *arena = extension->arena;
    return arena_printf(arena, "%s %s has %s %s here, but %s", extension->spec->host.name, value_shown(arena, host),
                        extension->spec->column.name, value_shown(arena, values[1]), value_shown(arena, values[0]));
}

static bool fail_with_conflict(const Extension *extension, Claim a, Claim b, Error *error)
{
    if (!trace_claim(extension, &a, error) || !trace_claim(extension, &b, error))
        return false;
    const Claim *first = !extension->is_known_host && is_later(extension, &a, &b) ? &b : &a,
                *second = first == &a ? &b : &a;
    const char *conflict = describe_conflict(extension, first, second, error);
    if (!conflict)
        return false;
    error_set(error, ERROR_INVALID, "%s at %s:%" PRId64, conflict, source_name(extension, first),
              first->codes[PART_LINE]);
    error_hint(error, "mend the rows, or end its line in [extended] with \", last\" to let the latest value win");
    return error_place(error, source_name(extension, second), (uint64_t)second->codes[PART_LINE]);
}

/* Weighs another claim about the winner's host. */
static bool weigh_claim(Extension *extension, Claim *winner, const Claim *rival, Error *error)
{
    if (extension->spec->last_wins) {
        if (is_later(extension, rival, winner)) {
            *winner = *rival;
            extension->is_changed = true;
        }
        return true;
    }
    if (rival->codes[PART_VALUE] == winner->codes[PART_VALUE])
        return true;
    if (!extension->build->refusals)
        return fail_with_conflict(extension, *winner, *rival, error);
    const char *conflict = describe_conflict(extension, winner, rival, error);
    if (conflict)
        refusals_add(extension->build->refusals, (uint64_t)rival->codes[PART_LINE],
                     arena_printf(extension->arena, "%s earlier", conflict));
    extension->has_refused = true;
    return conflict;
}

static int compare_hosts(const Claim *a, const Claim *b)
{
    if (a->nulls[PART_HOST] != b->nulls[PART_HOST])
        return a->nulls[PART_HOST] ? 1 : -1;
    return (a->codes[PART_HOST] > b->codes[PART_HOST]) - (a->codes[PART_HOST] < b->codes[PART_HOST]);
}

static bool merge_claims(Extension *extension, Cursor *old, Cursor *fresh, Error *error)
{
    Task *task = extension->build->task;
    while (!old->is_at_end || !fresh->is_at_end) {
        bool is_known = fresh->is_at_end || (!old->is_at_end && compare_hosts(&old->claim, &fresh->claim) <= 0);
        Cursor *next = is_known ? old : fresh;
        Claim winner = next->claim;
        extension->is_known_host = is_known;
        extension->is_changed |= !is_known;
        if (!cursor_advance(next, task, error))
            return false;
        while (!fresh->is_at_end && compare_hosts(&winner, &fresh->claim) == 0) {
            if (!weigh_claim(extension, &winner, &fresh->claim, error) || !cursor_advance(fresh, task, error))
                return false;
        }
        if (!put_claim(extension, &winner, error))
            return false;
    }
    if (extension->has_refused)
        return error_set(error, ERROR_INVALID, "streamed rows conflict in \"%s\"", extension->spec->column.name);
    return flush_output(extension, error);
}

static Table *gather_claims(const Extension *extension, const Relation *rows, const Layout *layout, Error *error)
{
    const Build *build = extension->build;
    const Expr *keys[PART_COUNT];
    for (size_t i = 0; i < layout->count; i++)
        keys[i] = part_expr(extension, layout->parts[i]);
    TableOptions options = {.scratch = true};
    g_autoptr(TableWriter) writer = table_writer_new(build->folder, layout->count, &options, build->task, error);
    if (!writer)
        return NULL;
    Relation relation = with_origins(extension, rows);
    Scan scan = {&relation, extension->filter, build->task, build->folder,
                 .spill_codec = build->request->settings->build.spill_codec};
    Grouping grouping = {keys, layout->count, .writer = writer};
    return aggregate_run(&scan, &grouping, 1, error) ? table_writer_finish(writer, error) : NULL;
}

static bool write_table(Extension *extension, const Relation *rows, ExtendedState *table, Error *error)
{
    const Build *build = extension->build;
    const Layout *layout = build->refusals && !extension->spec->last_wins ? &BY_LINE : extension->layout;
    g_autoptr(Table) claims = gather_claims(extension, rows, layout, error);
    const Table *known =
        claims && table->files ? build_open_table(extension->arena, build->folder, table->files, error) : NULL;
    if (!claims || (table->files && !known))
        return false;
    TableOptions options = {.codec = build->request->settings->storage.codec};
    g_autoptr(TableWriter) writer =
        table_writer_new(build->folder, extension->layout->count, &options, build->task, error);
    extension->writer = writer;
    Cursor *old = writer ? cursor_open(extension, known, extension->layout, error) : NULL;
    Cursor *fresh = old ? cursor_open(extension, claims, layout, error) : NULL;
    if (!fresh || !merge_claims(extension, old, fresh, error))
        return false;
    if (known && !extension->is_changed)
        return true;
    g_autoptr(Table) merged = table_writer_finish(writer, error);
    if (merged)
        table->files = texts_copy(build->arena, table_files(merged));
    return merged;
}

bool extended_update(const Build *build, const Cube *cube, size_t index, const Relation *rows, ExtendedState *table,
                     Error *error)
{
    g_autoptr(Arena) arena = arena_new(build->task);
    const CubeExtended *column = &cube->extended[index];
    uint32_t end = (uint32_t)cube->field_count;
    Extension extension = {
        .build = build,
        .arena = arena,
        .cube = cube,
        .spec = &build->definition->extended[index],
        .fields = ARENA_ARRAY(arena, Field, end + FLAT_ORIGIN_COLUMNS),
        .part_fields = {column->host_field, column->raw_field, cube->time_field, end + FLAT_SOURCE, end + FLAT_LINE},
        .layout = &PLAIN,
        .output = ARENA_NEW(arena, Claims, 1),
    };
    if (extension.spec->last_wins)
        extension.layout = cube->has_time ? &TIMED : &UNTIMED;
    memcpy(extension.fields, cube->fields, end * sizeof(Field));
    extension.fields[end + FLAT_SOURCE] = (Field){.name = "source of the row", .type = {TYPE_INT, 0}};
    extension.fields[end + FLAT_LINE] = (Field){.name = "line of the row", .type = {TYPE_INT, 0}};

    const Expr *has_value = field_null_test(arena, cube->fields, column->raw_field, false, error);
    if (!has_value)
        return false;
    extension.filter = expr_and(arena, cube->row_filter, has_value);
    return write_table(&extension, rows, table, error);
}
