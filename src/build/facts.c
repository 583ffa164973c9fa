#include "build/facts.h"

#include "build/header.h"
#include "build/history.h"
#include "build/lookups.h"
#include "build/mend.h"
#include "build/replay.h"
#include "build/segments.h"

typedef struct {
    Build *build;
    Survey survey;
    LookupPlan *lookups;
    Header header;
    Columns columns;
    const SourceState *lost;   /* a vanished file that has rows, or NULL */
    const char *reload_reason; /* why every row must be read again, or NULL */
} Facts;

/* All in the definition, types aside, that the stored values depend on. */
static const char *describe_reading(const Facts *facts)
{
    const Definition *definition = facts->build->definition;
    Arena *arena = facts->build->arena;
    const char *reading = columns_reading(arena, &definition->source);
    for (size_t i = 0; i < facts->header.names.count; i++) {
        if (facts->header.needs.fact[i].is_time)
            return arena_printf(arena, "%s %s %s", reading, definition->zone ? zone_name(definition->zone) : "-",
                                (char *)arena_own(arena, g_utf8_casefold(definition->time.name, -1), g_free));
    }
    return reading;
}

static bool add_column(Facts *facts, const char *name, ColumnNeed need, const StoredColumn *recorded, Error *error)
{
    if (!columns_add(&facts->columns, facts->build->definition, (ColumnWish){NULL, name, need, recorded}, error))
        return false;
    if (!facts->reload_reason && !facts->columns.stored[facts->columns.count - 1])
        facts->reload_reason = arena_printf(facts->build->arena, "column \"%s\" %s", name,
                                            recorded ? "needs another type" : "is newly needed");
    return true;
}

static bool has_new_path(const Build *build)
{
    return !build->old_definition || g_strcmp0(build->old_definition->source.path, build->definition->source.path) != 0;
}

/* A path that names none of the old content is a fresh start, which old types should not bind. */
static bool starts_afresh(const Facts *facts)
{
    for (size_t i = 0; i < facts->build->old->sources.entry_count; i++) {
        if (facts->survey.findings[i].fate != FATE_REMOVED)
            return false;
    }
    return has_new_path(facts->build);
}

/* Whether a last line that had no line end may read otherwise now. */
static bool has_revised_open_line(const Facts *facts)
{
    const SourcesState *sources = &facts->build->old->sources;
    for (size_t i = 0; i < sources->entry_count; i++) {
        Fate fate = facts->survey.findings[i].fate;
        if ((fate == FATE_GROWN || fate == FATE_REWRITTEN) &&
            sources->entries[i].whole.bytes > sources->entries[i].closed.bytes)
            return true;
    }
    return false;
}

static bool add_held_column(Facts *facts, const StoredColumn *held, ColumnNeed need, Error *error)
{
    if (facts->lost || !column_is_provisional(held) || !has_revised_open_line(facts))
        return add_column(facts, held->name, need, held, error);
    facts->reload_reason =
        arena_printf(facts->build->arena, "column \"%s\" took its type from an unfinished line", held->name);
    return add_column(facts, held->name, need, NULL, error);
}

/* Held columns keep their order. One that is no longer used stays if it could never be read again. */
static bool plan_columns(Facts *facts, Error *error)
{
    Build *build = facts->build;
    const CubeState *old = build->old;
    Names names = facts->header.names;
    const ColumnNeed *needs = facts->header.needs.fact;
    build->state->sources.reading = describe_reading(facts);
    bool reads_alike = !starts_afresh(facts) && strcmp(old->sources.reading, build->state->sources.reading) == 0;
    size_t held_count = reads_alike ? old->column_count : 0;
    if (!reads_alike)
        facts->reload_reason = "keys of [source] or [time] have changed";

    facts->columns = columns_new(build->arena, held_count + names.count);
    for (const StoredColumn *held = old->columns; held < old->columns + held_count; held++) {
        size_t at = names_find(names, held->name);
        ColumnNeed need = at == SIZE_MAX ? (ColumnNeed){0} : needs[at];
        if ((need.is_used || facts->lost) && !add_held_column(facts, held, need, error))
            return false;
    }
    for (size_t i = 0; i < names.count; i++) {
        if (needs[i].is_used && !columns_find(old->columns, held_count, names.items[i]) &&
            !add_column(facts, names.items[i], needs[i], NULL, error))
            return false;
    }
    return true;
}

/* Rows may have been rejected for a column that is gone or wider now, or may no longer be rejected at all. */
static void retry_rejects(const Facts *facts)
{
    const Build *build = facts->build;
    bool may_differ = facts->columns.count != build->old->column_count ||
                      build->old_definition->source.bad_rows != build->definition->source.bad_rows;
    for (size_t i = 0; i < facts->columns.count; i++)
        may_differ |= !type_equal(facts->columns.items[i].form.type, facts->columns.stored[i]->type);
    const SourcesState *sources = &build->state->sources;
    const Share *rejects = sources_tally(build->arena, sources, sources->rejects, sources->reject_count);
    for (size_t i = 0; may_differ && i < sources->entry_count; i++)
        sources->entries[i].is_partial |= rejects[i].row_count && facts->survey.findings[i].file;
}

static bool start_reload(const Facts *facts, Load *load, Error *error)
{
    Build *build = facts->build;
    if (facts->lost && !build->request->force) {
        error_set(error, ERROR_INVALID, "%s, so every file must be read again, but \"%s\" has vanished",
                  facts->reload_reason, facts->lost->name);
        error_hint(error, "bring the file back, or give up its rows with \"forget %s\"", facts->lost->name);
        return error_place(error, build->definition->file, 0);
    }
    SourcesState *sources = &build->state->sources;
    if (sources->flat_count)
        build_log(build, "reading every row again: %s", facts->reload_reason);
    replay_prepare(build, load);
    build->has_lost_rows |= sources->flat_count > 0;
    sources->flat_count = 0;
    return true;
}

static bool read_rows(Facts *facts, const TimeSpan *range, Error *error)
{
    Build *build = facts->build;
    Load load = {build,
                 build->arena,
                 &facts->survey.source,
                 &facts->columns,
                 .shows_progress = true,
                 .keeps_open_lines_apart = true,
                 .spark = build->spark};
    Reread reread = {build->request->verb == BUILD_REFRESH || facts->reload_reason, range};
    if (facts->reload_reason && !start_reload(facts, &load, error))
        return false;
    if (!facts->reload_reason)
        retry_rejects(facts);
    segments_recall(build);
    if (!history_plan(build, &facts->survey, reread, &load, error))
        return false;
    load.keeps_codes = build->state->sources.flat_count > 0;
    build->may_have_unused_texts &= load.keeps_codes;
    Loaded loaded;
    return load_run(&load, &loaded, error) && segments_add(build, &loaded, error) &&
           history_settle(build, &facts->survey, reread, &load, error);
}

/* Files that have all vanished leave their rows, but a path that never named any is a mistake. */
static bool check_path(const Facts *facts, Error *error)
{
    const Build *build = facts->build;
    const SourceSpec *spec = &build->definition->source;
    return facts->survey.file_count || !spec->path || spec->kafka || !has_new_path(build) ||
           survey_no_files(build->definition, spec, error);
}

static bool check_range(const Build *build, const TimeSpan *range, Error *error)
{
    if (!range || !(build->has_new_definition || build->has_damage))
        return true;
    error_set(error, ERROR_INVALID, "a range cannot be refreshed while %s",
              build->has_damage ? "stored files are damaged" : "cube.ini has changes that are not built");
    return error_hint(error, "run build first");
}

bool facts_update(Build *build, const TimeSpan *range, Error *error)
{
    Facts facts = {.build = build};
    build_step(build, "compare sources");
    if (!survey_sources(build, &facts.survey, error) || !check_path(&facts, error) ||
        !mend_damage(build, &facts.survey, &facts.reload_reason, error) || !check_range(build, range, error))
        return false;
    facts.lost = survey_find_lost(build, &facts.survey, false);

    Names *lookup_headers = ARENA_NEW(build->arena, Names, build->definition->lookup_count);
    facts.lookups = lookups_survey(build, lookup_headers, error);
    if (!facts.lookups || !header_find(build, &facts.survey, lookup_headers, &facts.header, error) ||
        !plan_columns(&facts, error))
        return false;
    if (build->definition->lookup_count)
        build_step(build, "read lookups");
    if (!lookups_update(build, facts.lookups, &facts.header.needs, error))
        return false;
    build_step(build, "read sources");
    return read_rows(&facts, range, error);
}
