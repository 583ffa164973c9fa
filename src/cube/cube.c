#include "cube/bound.h"

static GHashTable *own_table(BoundCube *bound, GHashTable *table)
{
    return arena_own(bound->arena, table, (GDestroyNotify)g_hash_table_unref);
}

static BoundCube *bound_new(Folder *folder, const char *name, Budget *budget)
{
    Arena *arena = arena_new(NULL);
    BoundCube *bound = ARENA_NEW(arena, BoundCube, 1);
    *bound = (BoundCube){.references = 1, .arena = arena, .folder = folder_ref(folder), .budget = budget};
    bound->cube.name = arena_strdup(arena, name);
    bound->fields_by_name = own_table(bound, g_hash_table_new(g_str_hash, g_str_equal));
    bound->aggregates_by_text = own_table(bound, g_hash_table_new(g_str_hash, g_str_equal));
    bound->columns_by_name = own_table(bound, name_table_new());
    bound->measures_by_name = own_table(bound, name_table_new());
    return bound;
}

static bool bind_state(BoundCube *bound, const CubeState *state, Error *error)
{
    Cube *cube = &bound->cube;
    cube->state = state;
    const char *file = arena_printf(bound->arena, "cubes/%s/cube.ini", cube->name);
    cube->definition = definition_parse(bound->arena, file, slice_of(state->definition), error);
    if (!cube->definition || !bind_tables(bound, error) || !bind_dimensions(bound, error) ||
        !bind_extended_hosts(bound, error) || !bind_filter(bound, error) || !bind_measures(bound, error))
        return false;
    bind_columns(bound);
    cube->flat.fields = cube->fields;
    cube->flat.field_count = cube->field_count;
    return true;
}

bool cube_describe_cuboid(Arena *arena, const Cube *cube, const CuboidState *state, Cuboid *cuboid)
{
    size_t key_count = g_strv_length((char **)state->keys), aggregate_count = g_strv_length((char **)state->aggregates);
    uint32_t *keys = ARENA_ARRAY(arena, uint32_t, key_count);
    const Expr **aggregates = ARENA_ARRAY(arena, const Expr *, aggregate_count);
    for (size_t i = 0; i < key_count; i++) {
        if (!cube_find_field(cube, state->keys[i], &keys[i]))
            return false;
    }
    for (size_t i = 0; i < aggregate_count; i++) {
        aggregates[i] = cube_find_aggregate(arena, cube, state->aggregates[i]);
        if (!aggregates[i])
            return false;
    }
    Error ignored;
    *cuboid = (Cuboid){.state = state, .time_grain = state->time_grain};
    cuboid->time_zone = state->time_zone ? zone_find(state->time_zone, &ignored) : NULL;
    cuboid->relation = (Relation){.fields = cube->fields,
                                  .field_count = cube->field_count,
                                  .held = keys,
                                  .held_count = key_count,
                                  .is_rollup = true,
                                  .aggregates = aggregates,
                                  .aggregate_count = aggregate_count};
    return !state->time_zone || cuboid->time_zone;
}

static bool keeps_groups_in_one_bucket(const CuboidState *state)
{
    return state->bucket_count <= 1 || g_strv_contains(state->keys, state->bucket_key);
}

static void describe_runs(const CuboidState *state, Relation *relation)
{
    size_t bucket_count = MAX(state->bucket_count, 1), disjoint_count = 0;
    for (size_t i = 0; i < state->run_count; i++)
        disjoint_count += state->runs[i].is_disjoint;
    relation->run_count = state->run_count;
    relation->groups_are_whole = keeps_groups_in_one_bucket(state) && state->run_count == bucket_count;
    /* All but the oldest run of each bucket. */
    relation->sets_are_disjoint =
        keeps_groups_in_one_bucket(state) && disjoint_count == state->run_count - bucket_count;
}

static bool open_cuboids(BoundCube *bound, Error *error)
{
    Cube *cube = &bound->cube;
    Cuboid *cuboids = ARENA_NEW(bound->arena, Cuboid, cube->state->cuboid_count);
    cube->cuboids = cuboids;
    for (size_t i = 0; i < cube->state->cuboid_count; i++) {
        const CuboidState *state = &cube->state->cuboids[i];
        Cuboid *cuboid = &cuboids[cube->cuboid_count];
        if (state->run_count == 0 || !cube_describe_cuboid(bound->arena, cube, state, cuboid))
            continue;
        Table **runs = ARENA_NEW(bound->arena, Table *, state->run_count);
        for (size_t run = 0; run < state->run_count; run++) {
            runs[run] = bound_open_table(bound, state->runs[run].files, error);
            if (!runs[run])
                return false;
        }
        cuboid->relation.runs = runs;
        describe_runs(state, &cuboid->relation);
        cuboid->hits = arena_zalloc(bound->arena, sizeof *cuboid->hits);
        cube->cuboid_count++;
    }
    return true;
}

Cube *cube_open(Folder *folder, const char *name, Budget *budget, Error *error)
{
    BoundCube *bound = bound_new(folder, name, budget);
    g_autoptr(Cube) cube = &bound->cube;
    if (!folder_pin(folder, &bound->generation, error))
        return NULL;
    if (!bound->generation || generation_content(bound->generation).length == 0) {
        error_set(error, ERROR_NOT_BUILT, "cube \"%s\" is not built", name);
        error_hint(error, "write build to its control file");
        return NULL;
    }
    const CubeState *state = state_decode(bound->arena, generation_content(bound->generation), error);
    return state && bind_state(bound, state, error) && open_cuboids(bound, error) ? g_steal_pointer(&cube) : NULL;
}

Cube *cube_bind(Folder *folder, const char *name, const CubeState *state, Task *task, Error *error)
{
    BoundCube *bound = bound_new(folder, name, task_budget(task));
    g_autoptr(Cube) cube = &bound->cube;
    bound->writer = task;
    return bind_state(bound, state, error) ? g_steal_pointer(&cube) : NULL;
}

Cube *cube_ref(Cube *cube)
{
    atomic_fetch_add(&((BoundCube *)cube)->references, 1);
    return cube;
}

void cube_unref(Cube *cube)
{
    BoundCube *bound = (BoundCube *)cube;
    if (!bound || atomic_fetch_sub(&bound->references, 1) > 1)
        return;
    Generation *generation = bound->generation;
    Folder *folder = bound->folder;
    arena_free(bound->arena);
    generation_free(generation);
    folder_unref(folder);
}

bool cube_is_outdated(const Cube *cube)
{
    return generation_is_outdated(bound_of(cube)->generation);
}

Folder *cube_folder(const Cube *cube)
{
    return bound_of(cube)->folder;
}

void cube_warm(const Cube *cube, uint64_t *bytes_left, Task *task)
{
    for (const Cuboid *cuboid = cube->cuboids; cuboid < cube->cuboids + cube->cuboid_count; cuboid++) {
        for (size_t run = 0; run < cuboid->relation.run_count; run++) {
            const Table *table = cuboid->relation.runs[run];
            if (table_bytes(table) <= *bytes_left) {
                *bytes_left -= table_bytes(table);
                table_warm(table, task);
            }
        }
    }
}
