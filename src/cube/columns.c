/* The names under which users find a cube's fields and measures. */
#include "cube/bound.h"

const CubeExtended *cube_extended_of(const Cube *cube, uint32_t field)
{
    for (size_t i = 0; i < cube->extended_count; i++) {
        if (cube->extended[i].field == field)
            return &cube->extended[i];
    }
    return NULL;
}

static CubeColumn stored_column(const Cube *cube, CubeColumn column)
{
    for (size_t i = 0; i < cube->extended_count; i++) {
        if (cube->extended[i].raw_field == column.field) {
            column.field = cube->extended[i].field;
            column.role = COLUMN_EXTENDED;
        }
    }
    if (cube->has_time && column.field == cube->time_field)
        column.role = COLUMN_TIME;
    column.type = cube->fields[column.field].type;
    return column;
}

static CubeColumn time_part_column(const Cube *cube, const TimePart *part)
{
    CubeColumn column = {.name = part->name, .role = COLUMN_TIME, .field = cube->time_field, .op = part->op};
    column.type.kind = TYPE_INT;
    if (part->op == OP_TRUNCATE) {
        column.grain = part->grain;
        column.type.kind = part->grain >= GRAIN_DAY ? TYPE_DATE : TYPE_TIMESTAMP;
    }
    return column;
}

CubeColumn bound_column(const BoundCube *bound, Referent referent)
{
    const Cube *cube = &bound->cube;
    if (referent.kind == REFERENT_DIMENSION)
        return bound->dimensions[referent.index];
    if (referent.kind == REFERENT_TIME_PART)
        return time_part_column(cube, &time_parts[referent.index]);
    if (referent.kind == REFERENT_FACT)
        return stored_column(cube, (CubeColumn){.name = bound->headers.fact.items[referent.index],
                                                .role = COLUMN_SOURCE,
                                                .field = (uint32_t)referent.index});
    const CubeLookup *lookup = &cube->lookups[referent.lookup];
    return stored_column(cube, (CubeColumn){.name = bound->headers.lookups[referent.lookup].items[referent.index],
                                            .lookup = lookup->name,
                                            .role = COLUMN_LOOKUP,
                                            .field = lookup->first_field + (uint32_t)referent.index});
}

bool bound_resolve(const BoundCube *bound, ColumnName name, Reach reach, CubeColumn *column, Error *error)
{
    Referent referent = {0};
    if (!resolve_column(&bound->headers, name, reach, &referent, error))
        return false;
    *column = bound_column(bound, referent);
    return true;
}

bool cube_resolve(const Cube *cube, ColumnName name, CubeColumn *column, Error *error)
{
    return bound_resolve(bound_of(cube), name, reach_everything(cube->definition, true), column, error);
}

static const char *qualified_name(Arena *arena, const CubeColumn *column)
{
    return arena_printf(arena, "%s.%s", column->lookup, column->name);
}

static bool is_named(const BoundCube *bound, const char *name)
{
    return g_hash_table_contains(bound->columns_by_name, name);
}

/* `columns` has room, so pointers into it last. A column that has no free name left is not added. */
static void add_column(BoundCube *bound, CubeColumn *columns, CubeColumn column)
{
    column.needs_lookup |= is_named(bound, column.name);
    const char *qualified = column.lookup ? qualified_name(bound->arena, &column) : NULL;
    if (qualified ? is_named(bound, qualified) && column.needs_lookup : column.needs_lookup)
        return;
    CubeColumn *added = &columns[bound->cube.column_count++];
    *added = column;
    if (!column.needs_lookup)
        g_hash_table_insert(bound->columns_by_name, (char *)column.name, added);
    if (qualified && !is_named(bound, qualified))
        g_hash_table_insert(bound->columns_by_name, (char *)qualified, added);
}

static void add_fact_columns(BoundCube *bound, CubeColumn *columns, ColumnRole role)
{
    for (size_t i = 0; i < bound->headers.fact.count; i++) {
        CubeColumn column = bound_column(bound, (Referent){REFERENT_FACT, i, 0});
        if (column.role == role)
            add_column(bound, columns, column);
    }
}

/* Held or not: a lookup's column must never answer in its place. */
static bool source_has(const Cube *cube, const char *name)
{
    for (const char *const *own = cube->state->sources.header; own && *own; own++) {
        if (name_equal(*own, name))
            return true;
    }
    return false;
}

static void add_lookup_columns(BoundCube *bound, CubeColumn *columns)
{
    const Names *headers = bound->headers.lookups;
    g_autoptr(GHashTable) seen = name_table_new();
    g_autoptr(GHashTable) shared = name_table_new();
    for (size_t lookup = 0; lookup < bound->cube.lookup_count; lookup++) {
        for (size_t i = 0; i < headers[lookup].count; i++) {
            if (!g_hash_table_add(seen, (char *)headers[lookup].items[i]))
                g_hash_table_add(shared, (char *)headers[lookup].items[i]);
        }
    }
    for (size_t lookup = 0; lookup < bound->cube.lookup_count; lookup++) {
        for (size_t i = 0; i < headers[lookup].count; i++) {
            CubeColumn column = bound_column(bound, (Referent){REFERENT_LOOKUP, i, lookup});
            column.needs_lookup = g_hash_table_contains(shared, column.name) || source_has(&bound->cube, column.name);
            if (!is_named(bound, qualified_name(bound->arena, &column)))
                add_column(bound, columns, column);
        }
    }
}

/* Where names clash, the column that is added first has it. */
void bind_columns(BoundCube *bound)
{
    Cube *cube = &bound->cube;
    size_t dimension_count = cube->definition->dimension_count;
    CubeColumn *columns = ARENA_NEW(bound->arena, CubeColumn, dimension_count + TIME_PART_COUNT + cube->field_count);
    cube->columns = columns;
    for (size_t i = 0; i < dimension_count; i++)
        add_column(bound, columns, bound->dimensions[i]);
    add_fact_columns(bound, columns, COLUMN_TIME);
    for (size_t i = 0; i < TIME_PART_COUNT && cube->has_time; i++) {
        if (names_find(bound->headers.fact, time_parts[i].name) == SIZE_MAX)
            add_column(bound, columns, time_part_column(cube, &time_parts[i]));
    }
    add_fact_columns(bound, columns, COLUMN_EXTENDED);
    add_fact_columns(bound, columns, COLUMN_SOURCE);
    add_lookup_columns(bound, columns);
}

static void fail_unknown_column(const Cube *cube, const char *name, Error *error)
{
    g_autoptr(Arena) arena = arena_new(NULL);
    const char **names = ARENA_ARRAY(arena, const char *, cube->column_count), *in_lookup = NULL;
    for (size_t i = 0; i < cube->column_count; i++) {
        const CubeColumn *column = &cube->columns[i];
        bool is_qualified = column->lookup && (column->needs_lookup || strchr(name, '.'));
        names[i] = is_qualified ? qualified_name(arena, column) : column->name;
        if (!in_lookup && column->needs_lookup && name_equal(column->name, name))
            in_lookup = names[i];
    }
    if (source_has(cube, name)) {
        error_set(error, ERROR_UNKNOWN_NAME, "cube \"%s\" does not hold the source's column \"%s\"", cube->name, name);
        error_hint(error, "name it under [dimensions] and build%s%s", in_lookup ? "; or write " : "",
                   in_lookup ? in_lookup : "");
    } else if (in_lookup) {
        error_set(error, ERROR_UNKNOWN_NAME, "more than one lookup has a column \"%s\"", name);
        error_hint(error, "name the lookup too, as in %s", in_lookup);
    } else {
        error_set(error, ERROR_UNKNOWN_NAME, "cube \"%s\" has no column \"%s\"", cube->name, name);
        error_hint(error, "columns.csv lists them");
        error_suggest(error, name, names, cube->column_count);
    }
}

const CubeColumn *cube_find_column(const Cube *cube, const char *lookup, const char *name, Error *error)
{
    g_autofree char *qualified = lookup ? g_strconcat(lookup, ".", name, NULL) : NULL;
    const CubeColumn *column = g_hash_table_lookup(bound_of(cube)->columns_by_name, lookup ? qualified : name);
    if (!column)
        fail_unknown_column(cube, lookup ? qualified : name, error);
    return column;
}

const CubeMeasure *cube_find_measure(const Cube *cube, const char *name, Error *error)
{
    const CubeMeasure *measure = g_hash_table_lookup(bound_of(cube)->measures_by_name, name);
    if (measure)
        return measure;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < cube->measure_count; i++)
        g_ptr_array_add(names, (char *)cube->measures[i].name);
    error_set(error, ERROR_UNKNOWN_NAME, "cube \"%s\" has no measure \"%s\"", cube->name, name);
    error_suggest(error, name, (const char *const *)names->pdata, names->len);
    return NULL;
}

bool cube_find_field(const Cube *cube, const char *name, uint32_t *field)
{
    const uint32_t *found = g_hash_table_lookup(bound_of(cube)->fields_by_name, name);
    if (found)
        *field = *found;
    return found != NULL;
}

const Expr *cube_field_expr(Arena *arena, const Cube *cube, uint32_t field)
{
    return expr_column(arena, field, cube->fields[field].name, cube->fields[field].type);
}

static const Expr *cast_time(Arena *arena, const Expr *time, Type type)
{
    Error impossible;
    return type_equal(time->type, type) ? time : expr_cast(arena, time, type, &impossible);
}

const Expr *cube_column_expr(Arena *arena, const Cube *cube, const CubeColumn *column, const Zone *zone)
{
    const Expr *expr = cube_field_expr(arena, cube, column->field);
    if (column->role != COLUMN_TIME)
        return expr;
    if (cube->time_shifts && zone && zone != zone_utc())
        expr = expr_time_call(arena, OP_TO_LOCAL, expr, GRAIN_NONE, zone);
    if (column->op == OP_FUNCTION)
        return expr;
    return cast_time(arena, expr_time_call(arena, column->op, expr, column->grain, NULL), column->type);
}

Grain cube_column_grain(const CubeColumn *column)
{
    for (size_t i = 0; i < TIME_PART_COUNT && column->op != OP_TRUNCATE; i++) {
        if (time_parts[i].op == column->op)
            return time_parts[i].grain;
    }
    return column->grain;
}

Grain grain_shared(Grain a, Grain b)
{
    Grain finer = MIN(a, b);
    return finer == GRAIN_WEEK && a != b ? GRAIN_DAY : finer;
}
