#include "build/history.h"

#include "build/copies.h"
#include "build/cut.h"

#include <inttypes.h>

static void log_finding(const Build *build, const SourceState *entry, const Finding *finding)
{
    static const char *const words[FATE_STREAM + 1] = {
        [FATE_GROWN] = "has grown",
        [FATE_REWRITTEN] = "replaces its old rows",
        [FATE_VANISHED] = "is gone; its rows stay",
        [FATE_REMOVED] = "is gone, and so are its rows",
    };
    if (finding->file && strcmp(entry->name, finding->file->name) != 0)
        build_log(build, "%s is now %s", entry->name, finding->file->name);
    bool is_news = finding->fate != FATE_VANISHED || entry->standing != STANDING_VANISHED;
    if (words[finding->fate] && is_news && entry->standing != STANDING_COPY && !entry->is_blank)
        build_log(build, "%s %s", finding->file ? finding->file->name : entry->name, words[finding->fate]);
}

static void note_file(Build *build, SourceState *entry, const SourceFile *file)
{
    build->has_new_names |= strcmp(entry->name, file->name) != 0;
    entry->name = file->name;
    if (entry->stamp.inode != file->inode || entry->stamp.changed_ns != file->changed_ns)
        entry->born_ns = file_born_ns(file);
    entry->stamp = file_stamp(file);
    if (entry->standing == STANDING_VANISHED)
        entry->standing = STANDING_PRESENT;
}

/* A copy stands in for a vanished original whose rows were given up. */
static void release_copy(const SourcesState *sources, const Survey *survey, const Share *rows, SourceState *copy)
{
    size_t original = (size_t)(sources_find(sources, copy->original) - sources->entries);
    if (!survey->findings[original].file && !rows[original].row_count) {
        copy->standing = STANDING_PRESENT;
        copy->is_partial = true;
    }
}

static Cut whole_cut(Reread reread)
{
    return reread.range ? (Cut){CUT_INSIDE, *reread.range, 0} : (Cut){0};
}

/* An open last line is read again, unless it gave a row and has only got its line end since: removing a row may cost
 * every cuboid. */
static bool plan_growth(const Source *source, const SourceState *entry, const Share *rows, Cuts *cuts, SourcePart *part,
                        Error *error)
{
    part->from = prefix_load(entry->closed);
    if (entry->whole.bytes == entry->closed.bytes)
        return true;
    if (rows->last_line > entry->closed.lines &&
        !source_close_line(source, part->file, prefix_load(entry->whole), &part->from, error))
        return false;
    if (part->from.bytes == entry->closed.bytes)
        cuts_add(cuts, entry->id, (Cut){.from_line = entry->closed.lines + 1});
    return true;
}

bool history_plan(Build *build, const Survey *survey, Reread reread, Load *load, Error *error)
{
    const SourcesState *sources = &build->state->sources;
    uint32_t *part_sources = ARENA_ARRAY(build->arena, uint32_t, survey->file_count);
    load->part_sources = part_sources;
    load->parts = ARENA_NEW(build->arena, SourcePart, survey->file_count);
    const Share *rows = sources_tally(build->arena, sources, sources->flats, sources->flat_count);
    Cuts cuts = cuts_new(build->arena);
    for (size_t i = 0; i < sources->entry_count; i++) {
        SourceState *entry = &sources->entries[i];
        const Finding *finding = &survey->findings[i];
        log_finding(build, entry, finding);
        if (finding->fate == FATE_REMOVED)
            cuts_add(&cuts, entry->id, whole_cut(reread));
        if (finding->fate == FATE_REMOVED || finding->fate == FATE_VANISHED)
            entry->standing = STANDING_VANISHED;
        if (!finding->file)
            continue;
        note_file(build, entry, finding->file);
        if (entry->standing == STANDING_COPY)
            release_copy(sources, survey, rows, entry);
        bool is_behind = finding->fate != FATE_SAME || entry->is_partial;
        if (entry->standing == STANDING_COPY || !(is_behind || reread.reads_all))
            continue;
        SourcePart *part = &load->parts[load->part_count];
        part->file = finding->file;
        part_sources[load->part_count++] = entry->id;
        if (finding->fate != FATE_GROWN || entry->is_partial || reread.reads_all)
            cuts_add(&cuts, entry->id, whole_cut(reread));
        else if (!plan_growth(&survey->source, entry, &rows[i], &cuts, part, error))
            return false;
        entry->is_partial = reread.range && is_behind && entry->standing != STANDING_QUERY;
    }
    if (load->part_count)
        build_log(build, "files to read: %zu of %zu", load->part_count, survey->file_count);
    return cuts_apply(&cuts, build, error);
}

/* Dates that touch share a day, but one log may end in the very second in which the next one starts. */
static bool share_time(const Build *build, TimeSpan a, TimeSpan b)
{
    if (!span_overlaps(a, b))
        return false;
    const StoredColumn *time = build_time_column(build->state->columns, build->state->column_count);
    bool is_a_first = a.first_us < a.last_us && a.last_us == b.first_us;
    bool is_b_first = b.first_us < b.last_us && b.last_us == a.first_us;
    return time->type.kind == TYPE_DATE || !(is_a_first || is_b_first);
}

static bool ask_for_history(const char *file, Error *error)
{
    error_hint(error, "in [source], set history = keep if old rows must stay, as for logs, or history = mirror if the "
                      "cube should hold just what the files hold now");
    return error_place(error, file, 0);
}

/* Entries keep their places until history_tidy, so `before` and the tallies line up. */
static bool check_rewrites(const Build *build, const Survey *survey, const Share *before, const Share *added,
                           Error *error)
{
    for (size_t i = 0; i < build->old->sources.entry_count; i++) {
        const SourceState *entry = &build->state->sources.entries[i];
        if (survey->findings[i].fate == FATE_REWRITTEN && entry->standing != STANDING_QUERY &&
            !span_is_empty(before[i].times) && !share_time(build, before[i].times, added[i].times)) {
            error_set(error, ERROR_INVALID, "the file was rewritten, and shares no time with its %" PRIu64 " old rows",
                      before[i].row_count);
            return ask_for_history(entry->name, error);
        }
    }
    return true;
}

/* The entries of new and rewritten files, which are all that can clash with a vanished one. */
typedef struct {
    size_t *entries, count;
    TimeSpan times; /* of all their rows */
} Newcomers;

static Newcomers find_newcomers(const Build *build, const Survey *survey, const Share *added)
{
    Newcomers newcomers = {.times = TIME_SPAN_NONE};
    for (size_t i = 0; i < build->state->sources.entry_count; i++) {
        if (survey->findings[i].fate == FATE_NEW || survey->findings[i].fate == FATE_REWRITTEN) {
            ARENA_PUSH(build->arena, newcomers.entries, newcomers.count, i);
            newcomers.times = span_unite(newcomers.times, added[i].times);
        }
    }
    return newcomers;
}

static bool check_overlaps(const Build *build, const Survey *survey, const Share *before, const Share *added,
                           Error *error)
{
    const SourcesState *sources = &build->state->sources;
    const Share *held = sources_tally(build->arena, sources, sources->flats, sources->flat_count);
    Newcomers newcomers = find_newcomers(build, survey, added);
    for (size_t gone = 0; gone < sources->entry_count; gone++) {
        if (survey->findings[gone].fate != FATE_VANISHED || !span_overlaps(newcomers.times, held[gone].times))
            continue;
        for (size_t n = 0; n < newcomers.count; n++) {
            size_t i = newcomers.entries[n];
            bool is_new = survey->findings[i].fate == FATE_NEW || !span_overlaps(before[i].times, held[gone].times);
            if (is_new && sources->entries[i].standing != STANDING_COPY &&
                share_time(build, added[i].times, held[gone].times)) {
                error_set(error, ERROR_INVALID, "the file has new rows for times of \"%s\", which has vanished",
                          sources->entries[gone].name);
                return ask_for_history(sources->entries[i].name, error);
            }
        }
    }
    return true;
}

/* Rows that are kept must not come again in a file that was cut short or edited. */
static bool check_repeats(const Build *build, const Survey *survey, const Share *added, Error *error)
{
    const SourcesState *sources = &build->state->sources;
    const Share *held = sources_tally(build->arena, sources, sources->flats, sources->flat_count);
    Newcomers newcomers = find_newcomers(build, survey, added);
    for (size_t gone = 0; gone < sources->entry_count; gone++) {
        const SourceState *old = &sources->entries[gone];
        if (survey->findings[gone].fate != FATE_VANISHED || !span_overlaps(newcomers.times, held[gone].times) ||
            !old->openings[1])
            continue;
        for (size_t n = 0; n < newcomers.count; n++) {
            size_t i = newcomers.entries[n];
            const SourceState *entry = &sources->entries[i];
            if (survey->findings[i].fate != FATE_NEW || entry->standing != STANDING_PRESENT ||
                added[i].times.first_us != held[gone].times.first_us ||
                memcmp(entry->openings, old->openings, sizeof old->openings) != 0)
                continue;
            error_set(error, ERROR_INVALID, "the file starts with rows that history = keep holds from \"%s\"",
                      old->name);
            error_hint(error, "\"forget #%" PRIu32 "\" lets it replace them, and \"build force\" counts both", old->id);
            return error_place(error, entry->name, 0);
        }
    }
    return true;
}

static Share *tally_added(const Build *build, const FlatState *flats, size_t count)
{
    size_t first = count;
    while (first > 0 && flats[first - 1].is_added)
        first--;
    return sources_tally(build->arena, &build->state->sources, flats + first, count - first);
}

static void record_parts(const Build *build, const Load *load, Reread reread, const Share *added)
{
    const SourcesState *sources = &build->state->sources;
    const Share *rejected = tally_added(build, sources->rejects, sources->reject_count);
    for (size_t i = 0; i < load->part_count; i++) {
        SourceState *entry = sources_find(sources, load->part_sources[i]);
        size_t index = (size_t)(entry - sources->entries);
        entry->closed = prefix_store(load->parts[i].closed);
        entry->whole = prefix_store(load->parts[i].whole);
        if (load->parts[i].from.bytes)
            continue;
        entry->is_blank = !added[index].row_count && !rejected[index].row_count;
        entry->has_expired &= reread.range != NULL;
    }
}

/* Files were read whole, so their rows outside the range go; and inside it they replace the streamed rows. */
static bool keep_to_range(Build *build, TimeSpan range, Error *error)
{
    const SourcesState *sources = &build->state->sources;
    Cuts outside = cuts_new(build->arena), streamed = cuts_new(build->arena);
    outside.spares_old = true;
    for (size_t i = 0; i < sources->entry_count; i++) {
        if (sources->entries[i].standing == STANDING_STREAM)
            cuts_add(&streamed, sources->entries[i].id, (Cut){CUT_INSIDE, range, 0});
        else
            cuts_add(&outside, sources->entries[i].id, (Cut){CUT_OUTSIDE, range, 0});
    }
    if (!cuts_apply(&outside, build, error))
        return false;
    bool files_have_rows = sources->flat_count && sources->flats[sources->flat_count - 1].is_added;
    uint64_t row_count = flats_row_count(sources->flats, sources->flat_count);
    if (!cuts_apply(&streamed, build, error))
        return false;
    uint64_t replaced = row_count - flats_row_count(sources->flats, sources->flat_count);
    if (replaced && !files_have_rows) {
        error_set(error, ERROR_INVALID, "the files have no rows in \"%s\" to replace its %" PRIu64 " streamed rows",
                  build->request->argument, replaced);
        return error_hint(error, "add the files for that range first");
    }
    if (replaced)
        build_log(build, "the files' rows replace %" PRIu64 " streamed rows", replaced);
    return true;
}

static bool keeps_time_column(const Build *build)
{
    const StoredColumn *old = build_time_column(build->old->columns, build->old->column_count);
    const StoredColumn *now = build_time_column(build->state->columns, build->state->column_count);
    return old && now && name_equal(old->name, now->name);
}

bool history_settle(Build *build, const Survey *survey, Reread reread, const Load *load, Error *error)
{
    const SourcesState *sources = &build->state->sources, *old = &build->old->sources;
    const Share *before = sources_tally(build->arena, sources, old->flats, old->flat_count);
    const Share *added = tally_added(build, sources->flats, sources->flat_count);
    record_parts(build, load, reread, added);
    History history = build->definition->source.history;
    bool may_be_ambiguous = history == HISTORY_UNSET && keeps_time_column(build);
    bool may_repeat = history == HISTORY_KEEP && !build->request->force;
    return (!may_be_ambiguous || check_rewrites(build, survey, before, added, error)) &&
           copies_remove(build, survey, load, error) &&
           (!may_be_ambiguous || check_overlaps(build, survey, before, added, error)) &&
           (!may_repeat || check_repeats(build, survey, added, error)) &&
           (!reread.range || keep_to_range(build, *reread.range, error));
}

void history_tidy(Build *build)
{
    SourcesState *sources = &build->state->sources;
    const Share *rows = sources_tally(build->arena, sources, sources->flats, sources->flat_count);
    const Share *rejects = sources_tally(build->arena, sources, sources->rejects, sources->reject_count);
    size_t kept = 0;
    for (size_t i = 0; i < sources->entry_count; i++) {
        if (source_has_file(&sources->entries[i]) || rows[i].row_count || rejects[i].row_count)
            sources->entries[kept++] = sources->entries[i];
    }
    sources->entry_count = kept;
}

static bool is_named(const Build *build, const SourceState *entry, const char *name)
{
    const char *folder = build->request->site.store_path;
    g_autofree char *given = g_canonicalize_filename(name, folder);
    g_autofree char *known = g_canonicalize_filename(entry->name, folder);
    g_autofree char *id = g_strdup_printf("#%" PRIu32, entry->id);
    return strcmp(given, known) == 0 || strcmp(name, id) == 0;
}

static bool refuse_unknown_source(const Build *build, const char *name, Error *error)
{
    const SourcesState *sources = &build->state->sources;
    const char **names = ARENA_ARRAY(build->arena, const char *, sources->entry_count);
    for (size_t i = 0; i < sources->entry_count; i++)
        names[i] = sources->entries[i].name;
    error_set(error, ERROR_UNKNOWN_NAME, "the cube has no source \"%s\"", name);
    error_hint(error, "sources.csv lists them");
    return error_suggest(error, name, names, sources->entry_count);
}

/* A name may stand for vanished content and for a present file. The file is meant only if it is alone. */
bool history_forget(Build *build, const char *name, Error *error)
{
    const SourcesState *sources = &build->state->sources;
    Cuts cuts = cuts_new(build->arena);
    SourceState *present = NULL;
    for (SourceState *entry = sources->entries; entry < sources->entries + sources->entry_count; entry++) {
        if (!is_named(build, entry, name))
            continue;
        if (source_has_file(entry))
            present = entry;
        else
            cuts_add(&cuts, entry->id, (Cut){0});
    }
    if (!g_hash_table_size(cuts.by_source)) {
        if (!present)
            return refuse_unknown_source(build, name, error);
        build_log(build, "if %s is still there, the next build reads it again", present->name);
        present->standing = STANDING_VANISHED;
        cuts_add(&cuts, present->id, (Cut){0});
    }
    return cuts_apply(&cuts, build, error);
}
