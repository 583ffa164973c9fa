#include "build/segments.h"

#include "build/cut.h"
#include "build/periods.h"
#include "build/rewrite.h"

#include <inttypes.h>

enum { PILE_MAX = 8 };

static const int64_t RETENTION_MAX_MS = DAY_US / 1000 * 366 * 10000; /* longer than the calendar */

static FlatFormat segment_format(const Build *build)
{
    return flat_format(build, build->state->columns, build->state->column_count);
}

/* Each of the new columns is among the old ones, unless there are no segments. */
static bool convert_segments(Build *build, const StoredColumn *columns, size_t count, Error *error)
{
    const CubeState *state = build->state;
    ColumnChange *changes = ARENA_NEW(build->arena, ColumnChange, count);
    bool is_needed = count != state->column_count;
    for (size_t i = 0; state->sources.flat_count && i < count; i++) {
        const StoredColumn *old = columns_find(state->columns, state->column_count, columns[i].name);
        changes[i] = (ColumnChange){(size_t)(old - state->columns), old->type, columns[i].type, NULL};
        is_needed |= changes[i].from != i;
        if (type_equal(old->type, columns[i].type))
            continue;
        build_log(build, "column \"%s\" is now %s", old->name, type_name(columns[i].type));
        build->has_new_meaning = true;
        is_needed |= old->type.kind != TYPE_NULL;
    }
    Rewrite rewrite = {flat_format(build, columns, count), changes, .input_column_count = state->column_count};
    for (size_t i = 0; is_needed && i < state->sources.flat_count; i++) {
        if (!rewrite_flats(&rewrite, build->arena, &state->sources.flats[i], 1, &state->sources.flats[i], error))
            return false;
    }
    return true;
}

static void push_added(Arena *arena, FlatState **flats, size_t *count, FlatState flat)
{
    flat.is_added = true;
    if (flat.row_count)
        ARENA_PUSH(arena, *flats, *count, flat);
}

bool segments_add(Build *build, const Loaded *loaded, Error *error)
{
    if (!convert_segments(build, loaded->columns, loaded->column_count, error))
        return false;
    build->state->columns = loaded->columns;
    build->state->column_count = loaded->column_count;
    SourcesState *sources = &build->state->sources;
    push_added(build->arena, &sources->flats, &sources->flat_count, loaded->rows);
    push_added(build->arena, &sources->flats, &sources->flat_count, loaded->events);
    push_added(build->arena, &sources->flats, &sources->flat_count, loaded->open_rows);
    push_added(build->arena, &sources->rejects, &sources->reject_count, loaded->rejects);
    uint64_t row_count = loaded->rows.row_count + loaded->events.row_count + loaded->open_rows.row_count;
    if (row_count || loaded->rejects.row_count)
        build_log(build, "read %" PRIu64 " rows and rejected %" PRIu64, row_count, loaded->rejects.row_count);
    return true;
}

bool segment_may_grow(const Build *build, const FlatState *segment)
{
    for (const Share *share = segment->shares; share < segment->shares + segment->share_count; share++) {
        const SourceState *entry = sources_find(&build->state->sources, share->source);
        if (entry->standing == STANDING_PRESENT && share->last_line > entry->closed.lines &&
            g_get_real_time() - entry->stamp.modified_ns / 1000 < DAY_US)
            return true;
    }
    return false;
}

/* The first time that segment.retention keeps. Whole periods go, since each removal makes the cuboids anew. */
static int64_t retained_from_us(const Build *build)
{
    const Settings *settings = build->request->settings;
    const SourcesState *sources = &build->state->sources;
    TimeSpan times = flats_times(sources->flats, sources->flat_count);
    if (!settings->segment.retention_ms || settings->segment.retention_ms > RETENTION_MAX_MS || span_is_empty(times))
        return INT64_MIN;
    int64_t retention_us = settings->segment.retention_ms * 1000;
    Grain grain = settings->segment.period;
    if (grain == GRAIN_NONE)
        grain = retention_us > DAY_US ? GRAIN_DAY : GRAIN_HOUR;
    return clock_floor(clock_of_cube(build->definition, build->state), grain,
                       MIN(times.last_us, g_get_real_time()) - retention_us);
}

void segments_recall(const Build *build)
{
    const SourcesState *sources = &build->state->sources;
    int64_t from_us = retained_from_us(build);
    for (SourceState *entry = sources->entries; entry < sources->entries + sources->entry_count; entry++)
        entry->is_partial |= entry->standing == STANDING_PRESENT && entry->has_expired && entry->expired_us >= from_us;
}

bool segments_expire(Build *build, Error *error)
{
    const SourcesState *sources = &build->state->sources;
    int64_t from_us = retained_from_us(build);
    if (from_us <= flats_times(sources->flats, sources->flat_count).first_us ||
        build_defers(build, flats_row_count(sources->flats, sources->flat_count)))
        return true;
    const Share *rows = sources_tally(build->arena, sources, sources->flats, sources->flat_count);
    build_log(build, "removing the rows that are older than segment.retention");
    Cuts cuts = cuts_new(build->arena);
    for (size_t i = 0; i < sources->entry_count; i++) {
        SourceState *entry = &sources->entries[i];
        if (rows[i].times.first_us >= from_us)
            continue;
        cuts_add(&cuts, entry->id, (Cut){CUT_INSIDE, {INT64_MIN, from_us - 1}, 0});
        int64_t last_us = MIN(rows[i].times.last_us, from_us - 1);
        entry->expired_us = entry->has_expired ? MAX(entry->expired_us, last_us) : last_us;
        entry->has_expired = true;
    }
    return cuts_apply(&cuts, build, error);
}

/* Output 0 takes the rows with no time, and output i those from starts[i] on. */
typedef struct {
    FlatFormat format;
    int64_t starts_us[ROUTES_MAX];
    size_t count;
} Fence;

static void route_by_time(const void *context, const FlatBlock *block, uint64_t first_row G_GNUC_UNUSED,
                          uint8_t *routes)
{
    const Fence *fence = context;
    for (size_t row = 0; row < block->row_count; row++) {
        int64_t time_us = 0;
        if (!flat_row_time(&fence->format, block->cells, row, &time_us))
            continue;
        for (size_t i = 1; i < fence->count; i++)
            routes[row] += time_us >= fence->starts_us[i];
    }
}

/* Cuts at starts of periods, into at most ROUTES_MAX even stretches. */
static Fence place_fence(const Build *build, TimeSpan times)
{
    Clock clock = clock_of_cube(build->definition, build->state);
    Grain grain = build->request->settings->segment.period;
    Fence fence = {segment_format(build), .count = 1};
    int64_t stride_us = (times.last_us - times.first_us) / (ROUTES_MAX - 1);
    for (int64_t at_us = times.first_us; at_us <= times.last_us && fence.count < ROUTES_MAX;) {
        fence.starts_us[fence.count++] = at_us;
        at_us = MAX(clock_next(clock, grain, at_us), clock_floor(clock, grain, at_us + stride_us));
    }
    return fence;
}

static bool has_undated(const FlatState *flat)
{
    for (size_t i = 0; i < flat->share_count; i++) {
        if (flat->shares[i].has_undated)
            return true;
    }
    return false;
}

/* Pieces go to the end of the list, and are cut further when the loop reaches them. */
bool segments_split(Build *build, Error *error)
{
    SourcesState *sources = &build->state->sources;
    Grain period = build->request->settings->segment.period;
    for (size_t i = 0; i < sources->flat_count; i++) {
        FlatState *flat = &sources->flats[i];
        TimeSpan times = flat_times(flat);
        bool may_be_wide = period != GRAIN_NONE && flat->period != period && !span_is_empty(times);
        Fence fence = may_be_wide ? place_fence(build, times) : (Fence){0};
        if (!may_be_wide || (fence.count == 2 && !has_undated(flat))) {
            flat->period = period;
            continue;
        }
        FlatState pieces[ROUTES_MAX];
        Rewrite rewrite = {fence.format, .route = route_by_time, .context = &fence, .output_count = fence.count};
        if (!rewrite_flats(&rewrite, build->arena, flat, 1, pieces, error))
            return false;
        flat->row_count = 0;
        for (size_t piece = 0; piece < fence.count; piece++)
            ARENA_PUSH(build->arena, sources->flats, sources->flat_count, pieces[piece]);
    }
    flats_drop_empty(sources->flats, &sources->flat_count);
    return true;
}

/* The merged table takes the first one's place, and the others are left with no rows. */
static bool merge_tables(const Build *build, FlatFormat format, FlatState **tables, size_t count, Error *error)
{
    if (count < 2)
        return true;
    FlatState *inputs = ARENA_ARRAY(build->arena, FlatState, count);
    for (size_t i = 0; i < count; i++) {
        inputs[i] = *tables[i];
        tables[i]->row_count = 0;
    }
    Rewrite rewrite = {.format = format};
    return rewrite_flats(&rewrite, build->arena, inputs, count, tables[0], error);
}

/* Merges the newest tables as long as the next older one is not much larger than they are together. So each row is
 * copied a logarithmic number of times. */
static bool merge_pile(const Build *build, FlatFormat format, FlatState **pile, size_t count, Error *error)
{
    if (count <= PILE_MAX)
        return true;
    size_t first = count - 2;
    uint64_t row_count = pile[first]->row_count + pile[first + 1]->row_count;
    if (build_defers(build, row_count))
        return true;
    while (first > 0 && (pile[first - 1]->row_count <= 2 * row_count || first >= PILE_MAX) &&
           !build_defers(build, row_count + pile[first - 1]->row_count))
        row_count += pile[--first]->row_count;
    return merge_tables(build, format, pile + first, count - first, error);
}

typedef struct {
    TimeSpan periods; /* the starts of its first and last */
    FlatState *flat;
} Placed;

static int compare_placed(const void *a, const void *b)
{
    const Placed *left = a, *right = b;
    if (left->periods.first_us != right->periods.first_us)
        return left->periods.first_us < right->periods.first_us ? -1 : 1;
    if (left->periods.last_us != right->periods.last_us)
        return left->periods.last_us < right->periods.last_us ? -1 : 1;
    return (left->flat > right->flat) - (left->flat < right->flat);
}

/* Brings those of one period together, oldest first. An open one gets a period that no other has. */
static Placed *place_tables(const Build *build, FlatState *flats, size_t count)
{
    Clock clock = clock_of_cube(build->definition, build->state);
    Placed *placed = ARENA_ARRAY(build->arena, Placed, count);
    for (size_t i = 0; i < count; i++) {
        TimeSpan times = flat_times(&flats[i]);
        placed[i] = (Placed){TIME_SPAN_NONE, &flats[i]};
        if (flats[i].is_open)
            placed[i].periods = (TimeSpan){INT64_MAX, (int64_t)i};
        else if (flats[i].period != GRAIN_NONE && !span_is_empty(times))
            placed[i].periods = (TimeSpan){clock_floor(clock, flats[i].period, times.first_us),
                                           clock_floor(clock, flats[i].period, times.last_us)};
    }
    qsort(placed, count, sizeof *placed, compare_placed);
    return placed;
}

static bool tidy_tables(const Build *build, FlatFormat format, FlatState *flats, size_t *count, Error *error)
{
    const Placed *placed = place_tables(build, flats, *count);
    FlatState **pile = ARENA_ARRAY(build->arena, FlatState *, *count);
    for (size_t first = 0, end = 0; first < *count; first = end) {
        for (; end < *count && memcmp(&placed[end].periods, &placed[first].periods, sizeof(TimeSpan)) == 0; end++)
            pile[end - first] = placed[end].flat;
        /* A stream would copy its period again every second. */
        bool is_eager = !span_is_empty(placed[first].periods) && build->request->verb < BUILD_ABSORB;
        if (!(is_eager ? merge_tables : merge_pile)(build, format, pile, end - first, error))
            return false;
    }
    flats_drop_empty(flats, count);
    return true;
}

bool segments_tidy(Build *build, Error *error)
{
    SourcesState *sources = &build->state->sources;
    return tidy_tables(build, segment_format(build), sources->flats, &sources->flat_count, error) &&
           tidy_tables(build, flat_format(build, NULL, 0), sources->rejects, &sources->reject_count, error);
}

bool segments_merge(Build *build, const TimeSpan *range, Error *error)
{
    SourcesState *sources = &build->state->sources;
    FlatState **chosen = ARENA_ARRAY(build->arena, FlatState *, sources->flat_count);
    size_t count = 0;
    for (size_t i = 0; i < sources->flat_count; i++) {
        if (!sources->flats[i].is_open && (!range || span_overlaps(*range, flat_times(&sources->flats[i]))))
            chosen[count++] = &sources->flats[i];
    }
    build_log(build, "segments to merge: %zu", count);
    if (!merge_tables(build, segment_format(build), chosen, count, error))
        return false;
    flats_drop_empty(sources->flats, &sources->flat_count);
    return true;
}
