#include "build/report.h"

#include "base/format.h"
#include "build/flat.h"
#include "build/periods.h"

#include <inttypes.h>

enum { REPORT_COLUMNS_MAX = 8 };

typedef struct {
    const Cube *cube;
    const SourcesState *sources;
    Task *task;
    Arena *arena;
    Sink sink;
    size_t column_count;
} Report;

/* A NULL cell is empty. */
static bool put_row(const Report *report, const char *const *cells, Error *error)
{
    Slice texts[REPORT_COLUMNS_MAX];
    uint8_t nulls[REPORT_COLUMNS_MAX];
    Vector columns[REPORT_COLUMNS_MAX];
    for (size_t i = 0; i < report->column_count; i++) {
        nulls[i] = !cells[i];
        texts[i] = slice_of(arena_strdup(report->arena, cells[i] ? cells[i] : ""));
        columns[i] = (Vector){.type = {TYPE_TEXT, 0}, .texts = &texts[i], .nulls = &nulls[i]};
    }
    bool is_taken = task_check(report->task, error) && report->sink.take(report->sink.context, columns, 1, error);
    arena_reset(report->arena);
    return is_taken;
}

static const char *number_text(const Report *report, uint64_t number)
{
    return arena_printf(report->arena, "%" PRIu64, number);
}

static const char *time_text(const Report *report, TimeSpan span, int64_t time_us)
{
    if (span_is_empty(span))
        return NULL;
    Clock clock = clock_of_cube(report->cube->definition, report->cube->state);
    char text[FORMAT_MAX];
    const char *end = clock.finest == GRAIN_DAY ? format_date(text, floor_divide(time_us, DAY_US))
                                                : format_timestamp(text, clock_local(clock, time_us));
    return arena_string(report->arena, (Slice){text, (size_t)(end - text)});
}

static bool list_sources(const Report *report, Error *error)
{
    static const char *const standings[] = {"present", "vanished", "copy", "stream", "query"};
    const SourcesState *sources = report->sources;
    g_autoptr(Arena) arena = arena_new(report->task);
    const Share *rows = sources_tally(arena, sources, sources->flats, sources->flat_count);
    const Share *rejects = sources_tally(arena, sources, sources->rejects, sources->reject_count);
    for (size_t i = 0; i < sources->entry_count; i++) {
        const SourceState *entry = &sources->entries[i];
        TimeSpan times = rows[i].times;
        const char *cells[] = {entry->name,
                               standings[entry->standing],
                               number_text(report, rows[i].row_count),
                               number_text(report, rejects[i].row_count),
                               entry->standing == STANDING_STREAM ? NULL : number_text(report, entry->whole.bytes),
                               time_text(report, times, times.first_us),
                               time_text(report, times, times.last_us),
                               arena_printf(report->arena, "#%" PRIu32, entry->id)};
        if (!put_row(report, cells, error))
            return false;
    }
    return true;
}

static int compare_segments(const void *a, const void *b)
{
    int64_t left = flat_times(a).first_us, right = flat_times(b).first_us;
    return (left > right) - (left < right);
}

static bool list_segments(const Report *report, Error *error)
{
    const SourcesState *sources = report->sources;
    g_autofree FlatState *segments = g_memdup2(sources->flats, sources->flat_count * sizeof *segments);
    if (segments)
        qsort(segments, sources->flat_count, sizeof *segments, compare_segments);
    Clock clock = clock_of_cube(report->cube->definition, report->cube->state);
    for (const FlatState *segment = segments; segment < segments + sources->flat_count; segment++) {
        TimeSpan times = flat_times(segment);
        const char *cells[REPORT_COLUMNS_MAX] = {
            segment_name(report->arena, clock, segment), number_text(report, segment->row_count),
            number_text(report, segment->bytes), time_text(report, times, times.first_us),
            time_text(report, times, times.last_us)};
        if (!put_row(report, cells, error))
            return false;
    }
    return true;
}

static const char *blob_text(Arena *arena, const FlatBlock *block, size_t column, size_t row)
{
    Slice blob = block->cells[block->code_count + column].blobs[row];
    return arena_own(arena, g_utf8_make_valid(blob.length ? blob.data : "", (gssize)blob.length), g_free);
}

typedef struct {
    int64_t source, line;
    const char *cause, *text;
} Reject;

static bool gather_rejects(const Report *report, const FlatState *flat, Arena *texts, Buffer *rejects, Error *error)
{
    g_autoptr(Table) table = table_open(cube_folder(report->cube), flat->files, error);
    g_autoptr(FlatBlock) block = flat_block_new(&(FlatFormat){.task = report->task}, BLOBS_OF_REJECTS);
    for (size_t i = 0; table && i < table_block_count(table); i++) {
        if (!flat_block_read(block, table, i, error))
            return false;
        for (size_t row = 0; row < block->row_count; row++) {
            Reject reject = {flat_block_sources(block)[row], flat_block_lines(block)[row],
                             blob_text(texts, block, BLOB_CAUSE, row), blob_text(texts, block, BLOB_TEXT, row)};
            if (!buffer_append(rejects, &reject, sizeof reject, error))
                return false;
        }
    }
    return table;
}

static int compare_rejects(const void *a, const void *b)
{
    const Reject *left = a, *right = b;
    if (left->source != right->source)
        return left->source < right->source ? -1 : 1;
    return (left->line > right->line) - (left->line < right->line);
}

/* Threads store rejects in any order. A lookup's name their files by index into `file_names`. */
static bool list_tables(const Report *report, const FlatState *flats, size_t flat_count, const char *const *file_names,
                        Error *error)
{
    g_autoptr(Arena) texts = arena_new(report->task); /* the report's own lasts for one row */
    g_auto(Buffer) gathered = {.budget = task_budget(report->task)};
    for (size_t i = 0; i < flat_count; i++)
        if (!gather_rejects(report, &flats[i], texts, &gathered, error))
            return false;
    Reject *rejects = (Reject *)gathered.data;
    size_t count = gathered.length / sizeof *rejects;
    if (count)
        qsort(rejects, count, sizeof *rejects, compare_rejects);
    for (size_t i = 0; i < count; i++) {
        uint32_t source = (uint32_t)rejects[i].source;
        const char *cells[REPORT_COLUMNS_MAX] = {
            file_names ? file_names[source] : sources_find(report->sources, source)->name,
            number_text(report, (uint64_t)rejects[i].line), rejects[i].cause, rejects[i].text};
        if (!put_row(report, cells, error))
            return false;
    }
    return true;
}

static bool list_gaps(const Report *report, Error *error)
{
    const SourcesState *sources = report->sources;
    for (const OffsetRange *gap = sources->gaps; gap < sources->gaps + sources->gap_count; gap++) {
        const char *cells[REPORT_COLUMNS_MAX] = {arena_printf(report->arena, "kafka:%s", sources->topic), NULL,
                                                 arena_printf(report->arena,
                                                              "a gap: the broker dropped offsets %" PRId64
                                                              " to %" PRId64 " of partition %" PRId32
                                                              " before they were read",
                                                              gap->first, gap->end - 1, gap->partition)};
        if (!put_row(report, cells, error))
            return false;
    }
    return true;
}

static bool list_rejects(const Report *report, Error *error)
{
    const CubeState *state = report->cube->state;
    for (const LookupState *lookup = state->lookups; lookup < state->lookups + state->lookup_count; lookup++) {
        if (lookup->rejects.row_count && !list_tables(report, &lookup->rejects, 1, lookup->file_names, error))
            return false;
    }
    return list_tables(report, state->sources.rejects, state->sources.reject_count, NULL, error) &&
           list_gaps(report, error);
}

static const struct {
    const char *header[REPORT_COLUMNS_MAX + 1];
    bool (*list)(const Report *report, Error *error);
} REPORTS[] = {
    [REPORT_SOURCES] = {{"source", "state", "rows", "rejected", "bytes", "first", "last", "id"}, list_sources},
    [REPORT_SEGMENTS] = {{"segment", "rows", "bytes", "first", "last"}, list_segments},
    [REPORT_REJECTS] = {{"source", "line", "cause", "row"}, list_rejects},
};

const char *const *report_header(ReportKind kind)
{
    return REPORTS[kind].header;
}

bool report_rows(ReportKind kind, const Cube *cube, Task *task, Sink sink, Error *error)
{
    if (!cube)
        return true;
    g_autoptr(Arena) arena = arena_new(task);
    Report report = {cube, &cube->state->sources, task, arena, sink, texts_as_names(REPORTS[kind].header).count};
    return REPORTS[kind].list(&report, error);
}

ReportTotals report_totals(const Cube *cube)
{
    const CubeState *state = cube->state;
    const SourcesState *sources = &state->sources;
    TimeSpan times = flats_times(sources->flats, sources->flat_count);
    ReportTotals totals = {
        .row_count = flats_row_count(sources->flats, sources->flat_count),
        .rejected_count = flats_row_count(sources->rejects, sources->reject_count),
        .has_newest = !span_is_empty(times),
        .newest_us = times.last_us,
    };
    for (size_t i = 0; i < sources->entry_count; i++)
        totals.vanished_count += sources->entries[i].standing == STANDING_VANISHED;
    for (size_t i = 0; i < sources->gap_count; i++)
        totals.missed_count += (uint64_t)(sources->gaps[i].end - sources->gaps[i].first);
    for (const LookupState *lookup = state->lookups; lookup < state->lookups + state->lookup_count; lookup++) {
        totals.unmatched_count += lookup->unmatched_rows;
        totals.rejected_count += lookup->rejects.row_count;
        totals.vanished_count += lookup->is_vanished;
    }
    return totals;
}
