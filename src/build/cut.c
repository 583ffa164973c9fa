#include "build/cut.h"

#include "build/rewrite.h"

typedef struct {
    const Cuts *cuts;
    FlatFormat format;
} Cutting;

Cuts cuts_new(Arena *arena)
{
    return (Cuts){arena, arena_own(arena, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref), false};
}

void cuts_add(Cuts *cuts, uint32_t source, Cut cut)
{
    g_hash_table_insert(cuts->by_source, GUINT_TO_POINTER(source), arena_copy(cuts->arena, &cut, sizeof cut));
}

static const Cut *find_cut(const Cuts *cuts, uint32_t source)
{
    return g_hash_table_lookup(cuts->by_source, GUINT_TO_POINTER(source));
}

static bool may_lose_some(const Share *share, const Cut *cut)
{
    if (!cut || share->last_line < cut->from_line)
        return false;
    if (cut->kind == CUT_INSIDE)
        return span_overlaps(share->times, cut->times);
    return cut->kind == CUT_ANY_TIME || share->has_undated || !span_covers(cut->times, share->times);
}

static bool loses_all(const Share *share, const Cut *cut)
{
    if (!cut || cut->from_line)
        return false;
    if (cut->kind == CUT_INSIDE)
        return !share->has_undated && span_covers(cut->times, share->times);
    return cut->kind == CUT_ANY_TIME || !span_overlaps(cut->times, share->times);
}

static void route_rows(const void *context, const FlatBlock *block, uint64_t first_row G_GNUC_UNUSED, uint8_t *routes)
{
    const Cutting *cutting = context;
    const int64_t *sources = flat_block_sources(block), *lines = flat_block_lines(block);
    const Cut *cut = NULL;
    for (size_t row = 0; row < block->row_count; row++) {
        if (row == 0 || sources[row] != sources[row - 1])
            cut = find_cut(cutting->cuts, (uint32_t)sources[row]);
        if (!cut || (uint64_t)lines[row] < cut->from_line)
            continue;
        int64_t time_us = 0;
        bool is_inside = flat_row_time(&cutting->format, block->cells, row, &time_us) &&
                         span_covers(cut->times, (TimeSpan){time_us, time_us});
        if (cut->kind == CUT_ANY_TIME || is_inside == (cut->kind == CUT_INSIDE))
            routes[row] = ROUTE_DROP;
    }
}

static bool cut_flat(const Cutting *cutting, Arena *arena, FlatState *flat, Error *error)
{
    bool is_touched = false, is_doomed = true;
    for (size_t i = 0; i < flat->share_count; i++) {
        const Cut *cut = find_cut(cutting->cuts, flat->shares[i].source);
        is_touched |= may_lose_some(&flat->shares[i], cut);
        is_doomed &= loses_all(&flat->shares[i], cut);
    }
    if (!is_touched || (cutting->cuts->spares_old && !flat->is_added))
        return true;
    FlatState rest = {.is_open = flat->is_open, .is_added = flat->is_added};
    Rewrite rewrite = {cutting->format, .route = route_rows, .context = cutting};
    if (!is_doomed && !rewrite_flats(&rewrite, arena, flat, 1, &rest, error))
        return false;
    if (rest.row_count != flat->row_count)
        *flat = rest;
    return true;
}

void flats_drop_empty(FlatState *flats, size_t *count)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (flats[i].row_count)
            flats[kept++] = flats[i];
    }
    *count = kept;
}

bool cuts_apply(const Cuts *cuts, Build *build, Error *error)
{
    CubeState *state = build->state;
    SourcesState *sources = &state->sources;
    Cutting cutting = {cuts, flat_format(build, state->columns, state->column_count)};
    for (FlatState *flat = sources->flats; flat < sources->flats + sources->flat_count; flat++) {
        uint64_t row_count = flat->row_count;
        if (!cut_flat(&cutting, build->arena, flat, error))
            return false;
        if (flat->row_count == row_count)
            continue;
        /* The start of a text is not worth a pass over every row. */
        build->may_have_unused_texts |= !flat->is_open;
        *(flat->is_open ? &build->has_lost_open_rows : &build->has_lost_rows) |= !flat->is_added;
    }
    flats_drop_empty(sources->flats, &sources->flat_count);

    cutting.format = flat_format(build, NULL, 0);
    for (size_t i = 0; i < sources->reject_count; i++) {
        if (!cut_flat(&cutting, build->arena, &sources->rejects[i], error))
            return false;
    }
    flats_drop_empty(sources->rejects, &sources->reject_count);
    return true;
}
