#include "build/change.h"

#include "build/cuboids.h"
#include "build/extended.h"
#include "build/history.h"
#include "build/recode.h"
#include "build/segments.h"
#include "build/unmatched.h"

static Build build_of(const BuildRequest *request)
{
    return (Build){request, request->task, request->site.folder, .arena = arena_new(request->task)};
}

/* `content` must last as long as the build. */
static bool load_content(Build *build, Slice content, Error *error)
{
    build->old_content = content;
    build->old = state_decode(build->arena, content, error);
    build->state = build->old ? state_decode(build->arena, content, error) : NULL;
    if (!build->state)
        return false;
    build->old_definition = definition_parse(build->arena, "cube.ini", slice_of(build->old->definition), error);
    build->definition = build->old_definition;
    return build->old_definition;
}

static bool load_newest(Build *build, Error *error)
{
    if (!folder_pin(build->folder, &build->generation, error)) {
        if (error->code == ERROR_DAMAGED)
            error_hint(error, "restore the store from a backup, or start again from the files with \"purge force\"");
        return false;
    }
    if (build->generation && generation_content(build->generation).length)
        return load_content(build, generation_content(build->generation), error);
    build->old = ARENA_NEW(build->arena, CubeState, 1);
    build->state = ARENA_NEW(build->arena, CubeState, 1);
    return true;
}

bool change_continue(Build *build, const BuildRequest *request, const CubeState *state, Error *error)
{
    *build = build_of(request);
    return load_content(build, state_encode(build->arena, state), error);
}

bool change_begin(Build *build, const BuildRequest *request, const Definition *definition, Error *error)
{
    *build = build_of(request);
    if (!load_newest(build, error))
        return false;
    if (!definition)
        return true;
    build->definition = definition;
    build->state->definition = definition->text;
    build->has_new_definition = !build->old_definition || !definition_equal(build->old_definition, definition);
    build->has_new_meaning = build->has_new_definition;
    SourcesState *sources = &build->state->sources;
    if (definition->source.topic && g_strcmp0(sources->topic, definition->source.topic) != 0) {
        sources->topic = definition->source.topic;
        sources->position_count = 0;
        sources->gap_count = 0;
    }
    return true;
}

void change_clear(Build *build)
{
    arena_free(build->arena);
    generation_free(build->generation);
}

typedef struct {
    Table **items;
    size_t count;
} Tables;

/* Tables that are kept open before they are merged with others. */
typedef struct {
    Tables rows;   /* that this build brought */
    Tables closed; /* those of them that are closed, and older ones that it closed */
} Added;

static bool open_added(const Build *build, Added *added, Error *error)
{
    const SourcesState *sources = &build->state->sources;
    for (FlatState *flat = sources->flats; flat < sources->flats + sources->flat_count; flat++) {
        bool closes = flat->is_open && !segment_may_grow(build, flat);
        if (!flat->is_added && !closes)
            continue;
        Table *table = build_open_table(build->arena, build->folder, flat->files, error);
        if (!table)
            return false;
        flat->is_open &= !closes;
        if (flat->is_added)
            ARENA_PUSH(build->arena, added->rows.items, added->rows.count, table);
        if (!flat->is_open)
            ARENA_PUSH(build->arena, added->closed.items, added->closed.count, table);
    }
    return true;
}

/* Codes of older rows change too if an earlier build left a text unused. */
static bool drop_unused_texts(Build *build, Error *error)
{
    CubeState *state = build->state;
    FlatState *flats = state->sources.flats;
    size_t count = state->sources.flat_count;
    const FlatState *before = arena_copy(build->arena, flats, count * sizeof *flats);
    FlatFormat format = flat_format(build, state->columns, state->column_count);
    if (!recode_texts(&format, RECODE_UNUSED, build->arena, state->columns, flats, count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        build->has_lost_rows |= !before[i].is_added && flats[i].files != before[i].files;
    return true;
}

static bool shape_segments(Build *build, Added *added, Error *error)
{
    if (!segments_expire(build, error))
        return false;
    history_tidy(build);
    return (!build->may_have_unused_texts || drop_unused_texts(build, error)) && open_added(build, added, error) &&
           segments_split(build, error) && segments_tidy(build, error);
}

static Cube *bind_state(const Build *build, Error *error)
{
    return cube_bind(build->folder, build->request->site.name, build->state, build->task, error);
}

static Relation rows_to_read(const Cube *cube, const Added *added)
{
    Relation rows = cube->flat;
    if (added) {
        rows.runs = added->rows.items;
        rows.run_count = added->rows.count;
    }
    return rows;
}

static bool only_adds_rows(const Build *build)
{
    return !build->has_lost_rows && !build->has_lost_open_rows && !build->has_new_meaning;
}

/* Binds anew for each, since one may be the host of the next. */
static bool update_extended(Build *build, size_t index, const Added *added, Error *error)
{
    CubeState *state = build->state;
    const ExtendedSpec *spec = &build->definition->extended[index];
    bool is_kept = only_adds_rows(build) && !(spec->last_wins && build->has_new_names);
    if (is_kept && !added->rows.count)
        return true;
    g_autoptr(Cube) cube = bind_state(build, error);
    if (!cube)
        return false;
    ExtendedState table = {.name = arena_strdup(build->arena, cube->extended[index].name)};
    ExtendedState *known = state_extended(state, table.name);
    if (is_kept)
        table = *known;
    Relation rows = rows_to_read(cube, is_kept ? added : NULL);
    if (!extended_update(build, cube, index, &rows, &table, error))
        return false;
    if (known)
        *known = table;
    else
        ARENA_PUSH(build->arena, state->extended, state->extended_count, table);
    return true;
}

static void pass_log(void *context, const char *line)
{
    build_log(context, "%s", line);
}

static void pass_progress(void *context, double fraction)
{
    build_progress_cuboids(context, fraction);
}

static bool pass_defers(void *context, uint64_t row_count)
{
    return build_defers(context, row_count);
}

static bool update_cuboids(Build *build, const Cube *cube, const Added *added, Error *error)
{
    const BuildRequest *request = build->request;
    const Settings *settings = request->settings;
    bool optimizes = request->verb == BUILD_OPTIMIZE;
    CuboidJob job = {
        .task = build->task,
        .settings = settings,
        .added = added->closed.items,
        .added_count = added->closed.count,
        .has_new_open_rows = build->has_lost_open_rows || added->rows.count > 0,
        .merge = request->verb == BUILD_MERGE || request->verb == BUILD_COMPACT,
        .is_hurried = request->is_hurried,
        .recent = optimizes ? request->recent : NULL,
        .saved = optimizes ? request->saved : NULL,
        .spark = build->spark,
        .log = pass_log,
        .progress = pass_progress,
        .defers = pass_defers,
        .context = build,
    };
    return cuboids_update(build->arena, cube, build->state, &job, error);
}

static bool count_unmatched(const Build *build, const Cube *cube, const Added *added, Error *error)
{
    for (size_t i = 0; !only_adds_rows(build) && i < build->state->lookup_count; i++)
        build->state->lookups[i].unmatched_rows = 0;
    Relation rows = rows_to_read(cube, only_adds_rows(build) ? added : NULL);
    return unmatched_count(build, cube, &rows, error);
}

bool change_complete(Build *build, Error *error)
{
    Added added = {0};
    build->state->has_chores &= build->request->is_hurried;
    if (!shape_segments(build, &added, error))
        return false;
    if (build->has_lost_rows)
        cuboids_invalidate(build->state);
    if (!only_adds_rows(build))
        build->state->extended_count = 0;
    if (!only_adds_rows(build) || added.rows.count || build->has_new_names)
        build->state->built_us = g_get_real_time();

    if (build->definition->extended_count)
        build_step(build, "make extended columns");
    for (size_t i = 0; i < build->definition->extended_count; i++) {
        if (!update_extended(build, i, &added, error))
            return false;
    }
    build_step(build, "make cuboids");
    g_autoptr(Cube) cube = bind_state(build, error);
    return cube && count_unmatched(build, cube, &added, error) && update_cuboids(build, cube, &added, error);
}

bool change_cuboids(Build *build, Error *error)
{
    g_autoptr(Cube) cube = bind_state(build, error);
    return cube && update_cuboids(build, cube, &(Added){0}, error);
}

bool change_is_empty(const Build *build)
{
    return !build->has_damage && slice_equal(state_encode(build->arena, build->state), build->old_content);
}

bool change_commit(const Build *build, Error *error)
{
    Slice content = state_encode(build->arena, build->state);
    return task_check(build->task, error) && task_check_pages(build->task, error) &&
           folder_commit(build->folder, content, state_files(build->arena, build->state), error);
}
