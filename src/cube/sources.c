#include "cube/sources.h"

#include <stdlib.h>

/* clang-format off */
static const RecordType share_record = RECORD_TYPE(Share,
    RECORD_NUMBER(Share, source),
    RECORD_NUMBER(Share, row_count),
    RECORD_NUMBER(Share, last_line),
    RECORD_NUMBER(Share, times.first_us),
    RECORD_NUMBER(Share, times.last_us),
    RECORD_NUMBER(Share, has_undated),
);

const RecordType flat_record = RECORD_TYPE(FlatState,
    RECORD_FILES(FlatState, files),
    RECORD_NUMBER(FlatState, row_count),
    RECORD_NUMBER(FlatState, bytes),
    RECORD_NUMBER(FlatState, blob_count),
    RECORD_NUMBER(FlatState, period),
    RECORD_LIST(FlatState, shares, share_count, share_record),
    RECORD_NUMBER(FlatState, is_open),
);

static const RecordType prefix_record = RECORD_TYPE(StoredPrefix,
    RECORD_NUMBER(StoredPrefix, bytes),
    RECORD_NUMBER(StoredPrefix, lines),
    RECORD_NUMBER(StoredPrefix, head_hash),
    RECORD_NUMBER(StoredPrefix, hash),
);

static const RecordType entry_record = RECORD_TYPE(SourceState,
    RECORD_NUMBER(SourceState, id),
    RECORD_NUMBER(SourceState, standing),
    RECORD_TEXT(SourceState, name),
    RECORD_NUMBER(SourceState, stamp.device),
    RECORD_NUMBER(SourceState, stamp.inode),
    RECORD_NUMBER(SourceState, stamp.bytes),
    RECORD_NUMBER(SourceState, stamp.modified_ns),
    RECORD_NUMBER(SourceState, stamp.changed_ns),
    RECORD_STRUCT(SourceState, closed, prefix_record),
    RECORD_STRUCT(SourceState, whole, prefix_record),
    RECORD_NUMBER(SourceState, openings[0]),
    RECORD_NUMBER(SourceState, openings[1]),
    RECORD_NUMBER(SourceState, is_blank),
    RECORD_NUMBER(SourceState, is_partial),
    RECORD_NUMBER(SourceState, original),
    RECORD_TEXTS(SourceState, header),
    RECORD_NUMBER(SourceState, delimiter),
    RECORD_NUMBER(SourceState, has_expired),
    RECORD_NUMBER(SourceState, expired_us),
    RECORD_NUMBER(SourceState, born_ns),
);

static const RecordType offsets_record = RECORD_TYPE(OffsetRange,
    RECORD_NUMBER(OffsetRange, partition),
    RECORD_NUMBER(OffsetRange, first),
    RECORD_NUMBER(OffsetRange, end),
);

const RecordType sources_record = RECORD_TYPE(SourcesState,
    RECORD_LIST(SourcesState, flats, flat_count, flat_record),
    RECORD_LIST(SourcesState, rejects, reject_count, flat_record),
    RECORD_LIST(SourcesState, entries, entry_count, entry_record),
    RECORD_NUMBER(SourcesState, last_id),
    RECORD_TEXTS(SourcesState, header),
    RECORD_NUMBER(SourcesState, delimiter),
    RECORD_TEXT(SourcesState, reading),
    RECORD_NUMBER(SourcesState, event_count),
    RECORD_NUMBER(SourcesState, ingest_batches),
    RECORD_TEXT(SourcesState, topic),
    RECORD_LIST(SourcesState, positions, position_count, offsets_record),
    RECORD_LIST(SourcesState, gaps, gap_count, offsets_record),
);
/* clang-format on */

bool source_comes_after(const SourceState *a, const SourceState *b)
{
    bool is_stream = a->standing == STANDING_STREAM;
    if (is_stream != (b->standing == STANDING_STREAM))
        return is_stream;
    int order = is_stream ? 0 : strcmp(a->name, b->name);
    return order ? order > 0 : a->id > b->id;
}

static int compare_id(const void *id, const void *entry)
{
    uint32_t a = *(const uint32_t *)id, b = ((const SourceState *)entry)->id;
    return (a > b) - (a < b);
}

SourceState *sources_find(const SourcesState *sources, uint32_t id)
{
    if (!sources->entry_count)
        return NULL;
    return bsearch(&id, sources->entries, sources->entry_count, sizeof(SourceState), compare_id);
}

SourceState *sources_add(Arena *arena, SourcesState *sources, SourceState entry)
{
    entry.id = ++sources->last_id;
    ARENA_PUSH(arena, sources->entries, sources->entry_count, entry);
    return &sources->entries[sources->entry_count - 1];
}

TimeSpan flat_times(const FlatState *flat)
{
    TimeSpan times = TIME_SPAN_NONE;
    for (size_t i = 0; i < flat->share_count; i++)
        times = span_unite(times, flat->shares[i].times);
    return times;
}

TimeSpan flats_times(const FlatState *flats, size_t count)
{
    TimeSpan times = TIME_SPAN_NONE;
    for (size_t i = 0; i < count; i++)
        times = span_unite(times, flat_times(&flats[i]));
    return times;
}

uint64_t flats_row_count(const FlatState *flats, size_t count)
{
    uint64_t row_count = 0;
    for (size_t i = 0; i < count; i++)
        row_count += flats[i].row_count;
    return row_count;
}

void share_unite(Share *share, const Share *other)
{
    share->row_count += other->row_count;
    share->last_line = MAX(share->last_line, other->last_line);
    share->times = span_unite(share->times, other->times);
    share->has_undated |= other->has_undated;
}

Share *sources_tally(Arena *arena, const SourcesState *sources, const FlatState *flats, size_t count)
{
    Share *totals = ARENA_ARRAY(arena, Share, sources->entry_count);
    for (size_t i = 0; i < sources->entry_count; i++)
        totals[i] = (Share){.source = sources->entries[i].id, .times = TIME_SPAN_NONE};
    for (size_t i = 0; i < count; i++) {
        for (const Share *share = flats[i].shares; share < flats[i].shares + flats[i].share_count; share++) {
            const SourceState *entry = sources_find(sources, share->source);
            if (entry)
                share_unite(&totals[entry - sources->entries], share);
        }
    }
    return totals;
}
