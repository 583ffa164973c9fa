/* Fields that come from stored tables: the flat table's, the lookups' and the extended columns. */
#include "cube/bound.h"

Table *bound_open_table(BoundCube *bound, const char *const *files, Error *error)
{
    return arena_own(bound->arena, table_open(bound->folder, files, error), (GDestroyNotify)table_close);
}

Dictionary *bound_own_dictionary(BoundCube *bound, Dictionary *dictionary)
{
    return arena_own(bound->arena, dictionary, (GDestroyNotify)dictionary_unref);
}

Dictionary *bound_open_dictionary(BoundCube *bound, const char *const *files, Error *error)
{
    static const char *const none[] = {NULL};
    return bound_own_dictionary(bound, dictionary_open(bound->folder, files ? files : none, error));
}

static Join *open_join(BoundCube *bound, JoinOptions options)
{
    options.budget = bound->budget;
    return arena_own(bound->arena, join_new(&options), (GDestroyNotify)join_free);
}

uint32_t bound_add_field(BoundCube *bound, Field field)
{
    while (g_hash_table_contains(bound->fields_by_name, field.name))
        field.name = arena_printf(bound->arena, "%s_", field.name);
    uint32_t index = (uint32_t)bound->cube.field_count;
    g_hash_table_insert(bound->fields_by_name, (char *)field.name, arena_copy(bound->arena, &index, sizeof index));
    ARENA_PUSH(bound->arena, bound->fields, bound->cube.field_count, field);
    bound->cube.fields = bound->fields;
    return index;
}

static Names stored_names(Arena *arena, const StoredColumn *columns, size_t count)
{
    const char **names = ARENA_ARRAY(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = columns[i].name;
    return (Names){names, count};
}

static bool bind_headers(BoundCube *bound, Error *error)
{
    const Cube *cube = &bound->cube;
    Names *lookups = ARENA_NEW(bound->arena, Names, cube->definition->lookup_count);
    for (size_t i = 0; i < cube->definition->lookup_count; i++) {
        const char *name = cube->definition->lookups[i].name;
        const LookupState *lookup = state_lookup(cube->state, name);
        if (!lookup)
            return error_set(error, ERROR_DAMAGED, "the manifest lacks lookup \"%s\"", name);
        lookups[i] = stored_names(bound->arena, lookup->columns, lookup->column_count);
    }
    Names fact = stored_names(bound->arena, cube->state->columns, cube->state->column_count);
    bound->headers = (Headers){cube->definition, cube->name, fact, lookups};
    return true;
}

/* A relation of no runs yet, whose fields are these columns. */
static Field *open_columns(BoundCube *bound, const StoredColumn *columns, size_t count, Relation *relation,
                           Error *error)
{
    Field *fields = ARENA_NEW(bound->arena, Field, count);
    uint32_t *held = ARENA_ARRAY(bound->arena, uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        held[i] = (uint32_t)i;
        fields[i] = (Field){.name = columns[i].name, .type = columns[i].type};
        if (columns[i].type.kind == TYPE_TEXT) {
            fields[i].dictionary = bound_open_dictionary(bound, columns[i].dictionary, error);
            if (!fields[i].dictionary)
                return NULL;
        }
    }
    *relation = (Relation){.fields = fields, .field_count = count, .held = held, .held_count = count};
    return fields;
}

static bool bind_flat(BoundCube *bound, Error *error)
{
    Cube *cube = &bound->cube;
    const SourcesState *sources = &cube->state->sources;
    const Field *fields = open_columns(bound, cube->state->columns, cube->state->column_count, &cube->flat, error);
    if (!fields)
        return false;
    for (size_t i = 0; i < cube->flat.field_count; i++)
        bound_add_field(bound, fields[i]);
    Table **runs = ARENA_NEW(bound->arena, Table *, sources->flat_count);
    for (size_t i = 0; i < sources->flat_count; i++) {
        runs[i] = bound_open_table(bound, sources->flats[i].files, error);
        if (!runs[i])
            return false;
    }
    cube->flat.runs = runs;
    cube->flat.run_count = sources->flat_count;
    return true;
}

/* A column that has held only NULLs takes the type that its use asks for. */
static bool settle_type(BoundCube *bound, Field *field, Type type, Error *error)
{
    if (field->type.kind != TYPE_NULL)
        return true;
    field->type = type;
    if (type.kind == TYPE_TEXT)
        field->dictionary = bound_open_dictionary(bound, NULL, error);
    return type.kind != TYPE_TEXT || field->dictionary;
}

static bool bind_lookup_key(BoundCube *bound, size_t lookup, const LookupKey *spec, Field *columns, JoinKey *key,
                            Error *error)
{
    CubeColumn probe;
    size_t column = 0;
    if (!bound_resolve(bound, spec->left, (Reach){.lookup_count = lookup}, &probe, error) ||
        !resolve_lookup_key(&bound->headers, lookup, spec, &column, error))
        return false;
    Field *left = &bound->fields[probe.field], *right = &columns[column];
    if (!settle_type(bound, left, right->type, error) || !settle_type(bound, right, left->type, error))
        return false;
    *key = (JoinKey){probe.field, column, right->type, right->dictionary};
    if (type_equal(left->type, right->type) || (type_is_number(left->type) && type_is_number(right->type)))
        return true;
    error_set(error, ERROR_INVALID, "\"%s\" is %s but the lookup's \"%s\" is %s, so they cannot be joined", left->name,
              type_name(left->type), right->name, type_name(right->type));
    error_hint(error, "give both one type under [columns]");
    return error_place(error, bound->cube.definition->file, spec->left.line);
}

static void add_lookup_fields(BoundCube *bound, CubeLookup *lookup)
{
    Join *join = open_join(
        bound, (JoinOptions){.table = lookup->relation.runs[0], .keys = lookup->keys, .key_count = lookup->key_count});
    lookup->first_field = (uint32_t)bound->cube.field_count;
    for (size_t i = 0; i < lookup->relation.field_count; i++) {
        Field field = lookup->relation.fields[i];
        field.name = arena_printf(bound->arena, "%s.%s", lookup->name, field.name);
        field.join = join;
        field.join_column = i;
        bound_add_field(bound, field);
    }
    const char *name = arena_printf(bound->arena, "%s matched", lookup->name);
    lookup->matched_field = bound_add_field(
        bound, (Field){.name = name, .type = {TYPE_BOOL, 0}, .join = join, .join_column = JOIN_MATCHED});
}

static bool bind_lookup(BoundCube *bound, size_t index, CubeLookup *lookup, Error *error)
{
    const LookupSpec *spec = &bound->cube.definition->lookups[index];
    const LookupState *state = state_lookup(bound->cube.state, spec->name);
    JoinKey *keys = ARENA_NEW(bound->arena, JoinKey, spec->key_count);
    *lookup = (CubeLookup){.name = spec->name, .keys = keys, .key_count = spec->key_count};
    Field *columns = open_columns(bound, state->columns, state->column_count, &lookup->relation, error);
    Table *table = columns ? bound_open_table(bound, state->files, error) : NULL;
    if (!table)
        return false;
    lookup->relation.runs = arena_copy(bound->arena, (const void *)&table, sizeof(Table *));
    lookup->relation.run_count = 1;
    for (size_t i = 0; i < spec->key_count; i++) {
        if (!bind_lookup_key(bound, index, &spec->keys[i], columns, &keys[i], error))
            return false;
    }
    add_lookup_fields(bound, lookup);
    return true;
}

static bool bind_time(BoundCube *bound, Error *error)
{
    Cube *cube = &bound->cube;
    const Definition *definition = cube->definition;
    Referent referent = {0};
    if (!resolve_column(&bound->headers, definition->time, (Reach){.lookup_count = cube->lookup_count}, &referent,
                        error))
        return false;
    cube->time_field = bound_column(bound, referent).field;
    Field *field = &bound->fields[cube->time_field];
    const StoredColumn *stored = referent.kind == REFERENT_FACT
                                     ? cube->state->columns
                                     : state_lookup(cube->state, cube->lookups[referent.lookup].name)->columns;
    /* While it has no value, nothing speaks against a zone. */
    cube->time_shifts =
        field->type.kind == TYPE_NULL || (field->type.kind == TYPE_TIMESTAMP && stored[referent.index].is_instant);
    cube->has_time = settle_type(bound, field, (Type){TYPE_TIMESTAMP, 0}, error);
    if (field->type.kind == TYPE_DATE || field->type.kind == TYPE_TIMESTAMP)
        return true;
    error_set(error, ERROR_INVALID, "the time column \"%s\" is %s", field->name, type_name(field->type));
    error_hint(error, "declare it as date, timestamp, epoch_s or epoch_ms under [columns]");
    return error_place(error, definition->file, definition->time.line);
}

/* Its host is bound later, as that may be a dimension, and dimensions may read the extended column. */
static bool add_extended(BoundCube *bound, const ExtendedSpec *spec, CubeExtended *extended, Error *error)
{
    CubeColumn raw;
    if (!bound_resolve(bound, spec->column, (Reach){0}, &raw, error))
        return false;
    if (raw.role != COLUMN_SOURCE) {
        error_set(error, ERROR_INVALID, "\"%s\" is the time column or is extended already", raw.name);
        return error_place(error, bound->cube.definition->file, spec->column.line);
    }
    Field field = bound->fields[raw.field];
    bound->fields[raw.field].name = arena_printf(bound->arena, "%s as read", field.name);
    g_hash_table_insert(bound->fields_by_name, (char *)bound->fields[raw.field].name,
                        g_hash_table_lookup(bound->fields_by_name, field.name));
    g_hash_table_remove(bound->fields_by_name, field.name);
    *extended = (CubeExtended){.name = raw.name, .field = bound_add_field(bound, field), .raw_field = raw.field};
    return true;
}

bool bind_tables(BoundCube *bound, Error *error)
{
    Cube *cube = &bound->cube;
    const Definition *definition = cube->definition;
    CubeLookup *lookups = ARENA_NEW(bound->arena, CubeLookup, definition->lookup_count);
    CubeExtended *extended = ARENA_NEW(bound->arena, CubeExtended, definition->extended_count);
    cube->lookups = lookups;
    cube->extended = extended;
    if (!bind_headers(bound, error) || !bind_flat(bound, error))
        return false;
    for (size_t i = 0; i < definition->lookup_count; i++, cube->lookup_count++) {
        if (!bind_lookup(bound, i, &lookups[i], error))
            return false;
    }
    if (definition->time.name && !bind_time(bound, error))
        return false;
    for (size_t i = 0; i < definition->extended_count; i++, cube->extended_count++) {
        if (!add_extended(bound, &definition->extended[i], &extended[i], error))
            return false;
    }
    return true;
}

static bool bind_host(BoundCube *bound, const ExtendedSpec *spec, CubeExtended *extended, Error *error)
{
    const Cube *cube = &bound->cube;
    CubeColumn host;
    if (!bound_resolve(bound, spec->host, reach_everything(cube->definition, true), &host, error))
        return false;
    if (host.op != OP_FUNCTION || cube->fields[host.field].expr || cube_extended_of(cube, host.field)) {
        error_set(error, ERROR_INVALID, "\"%s\" cannot be a host", host.name);
        error_hint(error, "a host is a column of the source or of a lookup that is not itself extended");
        return error_place(error, cube->definition->file, spec->host.line);
    }
    extended->host_field = host.field;
    const ExtendedState *state = state_extended(cube->state, extended->name);
    if (!state)
        return true;
    Table *table = bound_open_table(bound, state->files, error);
    if (!table)
        return false;
    JoinKey key = {host.field, 0, host.type, cube->fields[host.field].dictionary};
    Field *field = &bound->fields[extended->field];
    field->join = open_join(bound, (JoinOptions){.table = table, .keys = &key, .key_count = 1, .is_rollup = true});
    field->join_column = 1;
    return true;
}

bool bind_extended_hosts(BoundCube *bound, Error *error)
{
    const Cube *cube = &bound->cube;
    for (size_t i = 0; i < cube->extended_count; i++) {
        if (!bind_host(bound, &cube->definition->extended[i], (CubeExtended *)&cube->extended[i], error))
            return false;
    }
    return true;
}
