#include "build/build.h"

#include "build/absorb.h"
#include "build/change.h"
#include "build/deputy.h"
#include "build/facts.h"
#include "build/history.h"
#include "build/ingest_log.h"
#include "build/lookups.h"
#include "build/periods.h"
#include "build/segments.h"
#include "build/spark/spark.h"

static bool require_built(const Build *build, Error *error)
{
    if (build->old_definition)
        return true;
    error_set(error, ERROR_NOT_BUILT, "cube \"%s\" is not built", build->request->site.name);
    return error_hint(error, "write \"build\" to its control file");
}

/* Leaves `*range` NULL if the request has none. */
static bool parse_range(const Build *build, TimeSpan **range, Error *error)
{
    const char *text = build->request->argument;
    if (!text || !*text)
        return true;
    if (!require_built(build, error))
        return false;
    if (!build_time_column(build->old->columns, build->old->column_count)) {
        error_set(error, ERROR_INVALID, "cube \"%s\" has no time column in its source", build->request->site.name);
        return error_hint(error, "leave out the range");
    }
    *range = ARENA_NEW(build->arena, TimeSpan, 1);
    return clock_parse_range(clock_of_cube(build->old_definition, build->old), text, *range, error);
}

static bool edit_rows(Build *build, Error *error)
{
    const BuildRequest *request = build->request;
    TimeSpan *range = NULL;
    switch (request->verb) {
    case BUILD_UPDATE:
        return facts_update(build, NULL, error);
    case BUILD_REFRESH:
        return parse_range(build, &range, error) && facts_update(build, range, error);
    case BUILD_MERGE:
        return require_built(build, error) && parse_range(build, &range, error) && segments_merge(build, range, error);
    case BUILD_FORGET:
        return require_built(build, error) && history_forget(build, request->argument, error);
    default:
        return require_built(build, error);
    }
}

static bool edit(Build *build, Error *error)
{
    build->spark = spark_new(build);
    return edit_rows(build, error) && change_complete(build, error);
}

/* Where no stream has asked for it, new settings wait for a build: they may remove rows. */
static bool keep_up(Build *build, Error *error)
{
    return !build->definition || (build->old->has_chores ? change_complete : change_cuboids)(build, error);
}

static bool run_change(const BuildRequest *request, const Definition *definition, bool (*make)(Build *, Error *),
                       Error *error)
{
    g_auto(Build) build = {0};
    if (!change_begin(&build, request, definition, error))
        return false;
    g_autoptr(Deputy) deputy = deputy_start(&build);
    if (!make(&build, error))
        return false;
    if (!build.definition || change_is_empty(&build)) {
        build_log(&build, "nothing to do");
        return true;
    }
    build_step(&build, "commit");
    return deputy_relieve(deputy, &build, error) && change_commit(&build, error);
}

static BuildRequest hurried(const BuildRequest *request)
{
    BuildRequest streams = *request;
    streams.is_hurried = true;
    return streams;
}

/* The chores come last, where a deputy keeps further rows from waiting for them. */
static bool drain_streams(const BuildRequest *request, Error *error)
{
    bool has_topic = request->definition->source.kafka;
    BuildRequest streams = hurried(request), tidy = *request;
    tidy.verb = BUILD_TIDY;
    tidy.observer = (BuildObserver){0};
    return !(has_topic || ingest_is_pending(request->site.ingest_path)) ||
           (absorb_ingested(&streams, error) && (!has_topic || absorb_topic(&streams, error)) &&
            run_change(&tidy, NULL, keep_up, error));
}

/* Waiting lines go in first, as the definition that they were written for reads them, so that the verb sees them.
 * If that fails they wait on, for a build that may be the cure. */
static bool run_edit(const BuildRequest *request, Error *error)
{
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    BuildRequest streams = hurried(request);
    if (!absorb_ingested(&streams, error))
        build_log(&(Build){.request = request}, "streamed lines wait: %s", cuboidfs_error_text(error, text));
    if (request->verb != BUILD_UPDATE && request->verb != BUILD_REFRESH)
        return run_change(request, NULL, edit, error);
    return run_change(request, request->definition, edit, error) && drain_streams(request, error);
}

static bool check_purge(const BuildRequest *request, Error *error)
{
    g_auto(Build) build = {0};
    Survey survey;
    if (!change_begin(&build, request, NULL, error) || (build.definition && !survey_sources(&build, &survey, error)))
        return error_hint(error, "add \"force\" to go on regardless");
    const SourceState *lost = build.definition ? survey_find_lost(&build, &survey, true) : NULL;
    if (!lost && !ingest_is_pending(request->site.ingest_path))
        return true;
    error_set(error, ERROR_INVALID, "the rows of \"%s\" could not be read again", lost ? lost->name : INGEST_NAME);
    return error_hint(error, "add \"force\" to remove them all the same");
}

static bool run_purge(const BuildRequest *request, Error *error)
{
    static const char *const no_files[] = {NULL};
    return (request->force || check_purge(request, error)) && ingest_log_remove(request->site.ingest_path, error) &&
           folder_commit(request->site.folder, slice_of(""), no_files, error);
}

static bool run_absorb(const BuildRequest *request, Error *error)
{
    return absorb_ingested(request, error) && (!request->feed || absorb_feed(request, request->feed, error));
}

static bool run_verb(const BuildRequest *request, Error *error)
{
    switch (request->verb) {
    case BUILD_PURGE:
        return run_purge(request, error);
    case BUILD_ABSORB:
        return run_absorb(request, error);
    case BUILD_TIDY:
    case BUILD_COMPACT:
        return run_change(request, NULL, keep_up, error);
    default:
        return run_edit(request, error);
    }
}

bool build_run(const BuildRequest *request, Error *error)
{
    if (!folder_lock(request->site.folder, request->task, error))
        return false;
    bool is_done = run_verb(request, error);
    folder_unlock(request->site.folder);
    return is_done;
}

uint64_t build_bytes_to_compact(const Cube *cube)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < cube->cuboid_count; i++) {
        const CuboidState *cuboid = cube->cuboids[i].state;
        uint64_t closed_count = 0, own_bytes = 0;
        for (const RunState *run = cuboid->runs; run < cuboid->runs + cuboid->run_count; run++) {
            closed_count += !run->is_open;
            own_bytes += run->bytes;
        }
        bytes += closed_count > MAX(cuboid->bucket_count, 1) ? own_bytes : 0;
    }
    return bytes;
}

static bool list_files(const BuildSite *site, const SourceSpec *spec, Task *task, Arena *arena, SourceFile **files,
                       size_t *count)
{
    Error ignored;
    Source source = site_source(site, spec, task);
    return survey_list(&source, arena, files, count, &ignored);
}

bool build_is_stale(const BuildSite *site, const Cube *cube, const Definition *definition)
{
    if (!definition_equal(cube->definition, definition))
        return true;
    g_autoptr(Task) task = task_new(&(TaskOptions){.threads = 1});
    g_autoptr(Arena) arena = arena_new(task);
    SourceFile *files = NULL;
    size_t count = 0;
    if (!definition->source.postgres && (!list_files(site, &definition->source, task, arena, &files, &count) ||
                                         !survey_is_quiet(&cube->state->sources, files, count)))
        return true;
    for (const LookupSpec *spec = definition->lookups; spec < definition->lookups + definition->lookup_count; spec++) {
        if (!spec->source.postgres &&
            (!list_files(site, &spec->source, task, arena, &files, &count) ||
             strcmp(lookup_stamps(arena, files, count), state_lookup(cube->state, spec->name)->origin) != 0))
            return true;
    }
    return false;
}
