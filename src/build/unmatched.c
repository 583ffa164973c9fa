#include "build/unmatched.h"

#include "aggregate/aggregate.h"
#include "build/fields.h"

/* Whether the lookup has every integer between the least and the greatest key of the rows, as most have. */
static bool is_surely_matched(const Cube *cube, const CubeLookup *lookup, const Relation *rows)
{
    const JoinKey *key = &lookup->keys[0];
    if (lookup->key_count != 1 || key->field >= cube->state->column_count || key->type.kind != TYPE_INT ||
        cube->fields[key->field].type.kind != TYPE_INT)
        return false;
    const Table *table = lookup->relation.runs[0];
    Bounds known = table_bounds(table, key->column);
    if (known.has_nulls || (Int128)known.max - known.min + 1 != table_row_count(table))
        return false;
    for (size_t i = 0; i < rows->run_count; i++) {
        Bounds used = table_bounds(rows->runs[i], key->field);
        if (used.min < known.min || used.max > known.max)
            return false;
    }
    return true;
}

static const Expr *unmatched_filter(Arena *arena, const Cube *cube, const CubeLookup *lookup, Error *error)
{
    const Expr *filter = field_null_test(arena, cube->fields, lookup->matched_field, true, error);
    for (size_t i = 0; filter && i < lookup->key_count; i++) {
        const Expr *has_key = field_null_test(arena, cube->fields, lookup->keys[i].field, false, error);
        filter = has_key ? expr_and(arena, filter, has_key) : NULL;
    }
    return filter;
}

static bool add_count(void *context, const Vector *columns, size_t count G_GNUC_UNUSED, Error *error G_GNUC_UNUSED)
{
    *(uint64_t *)context += (uint64_t)vector_get(&columns[0], 0).integer;
    return true;
}

bool unmatched_count(const Build *build, const Cube *cube, const Relation *rows, Error *error)
{
    for (size_t i = 0; rows->run_count && i < cube->lookup_count; i++) {
        const CubeLookup *lookup = &cube->lookups[i];
        if (is_surely_matched(cube, lookup, rows))
            continue;
        Scan scan = {rows, unmatched_filter(build->arena, cube, lookup, error), .task = build->task};
        const Expr *count = scan.filter ? expr_aggregate(build->arena, AGGREGATE_COUNT, NULL, 0, NULL, error) : NULL;
        Sink sink = {add_count, &state_lookup(build->state, lookup->name)->unmatched_rows};
        Grouping grouping = {.aggregates = &count, .aggregate_count = 1, .sink = sink};
        if (!count || !aggregate_run(&scan, &grouping, 1, error))
            return false;
    }
    return true;
}
