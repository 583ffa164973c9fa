/* What a manifest records of the source rows: where they came from, and the flat tables that hold them. */
#pragma once

#include "base/calendar.h"
#include "cube/record.h"

/* Event times as the flat table has them, a date being its midnight. Both ends are included. */
typedef struct {
    int64_t first_us, last_us;
} TimeSpan;

#define TIME_SPAN_NONE ((TimeSpan){INT64_MAX, INT64_MIN})
#define TIME_SPAN_ALL ((TimeSpan){INT64_MIN, INT64_MAX})

static inline bool span_is_empty(TimeSpan span)
{
    return span.first_us > span.last_us;
}

static inline TimeSpan span_unite(TimeSpan a, TimeSpan b)
{
    return (TimeSpan){MIN(a.first_us, b.first_us), MAX(a.last_us, b.last_us)};
}

static inline bool span_overlaps(TimeSpan a, TimeSpan b)
{
    return MAX(a.first_us, b.first_us) <= MIN(a.last_us, b.last_us);
}

static inline bool span_covers(TimeSpan outer, TimeSpan inner)
{
    return outer.first_us <= inner.first_us && inner.last_us <= outer.last_us;
}

/* The rows that one source has in one table. */
typedef struct {
    uint32_t source;
    uint64_t row_count, last_line;
    TimeSpan times;
    bool has_undated;
} Share;

/* A table of rows that know where they came from: data columns, each row's source and line, then blobs.
 * A segment has CubeState.columns and, if some of its rows were streamed, the text of each event.
 * A table of rejects has no data columns, and two blobs: the row and the cause. */
typedef struct {
    const char *const *files;
    uint64_t row_count, bytes;
    size_t blob_count;
    Grain period; /* the segment.period that it was cut for */
    Share *shares;
    size_t share_count;
    bool is_open;  /* its rows are unfinished last lines of files that grow, and so are soon replaced */
    bool is_added; /* not stored: the running build brought all its rows */
} FlatState;

/* Equal stamps stand for equal content. */
typedef struct {
    uint64_t device, inode, bytes;
    int64_t modified_ns, changed_ns;
} FileStamp;

/* A SourcePrefix. */
typedef struct {
    uint64_t bytes, lines, head_hash, hash;
} StoredPrefix;

typedef enum {
    STANDING_PRESENT,
    STANDING_VANISHED, /* its rows stay, and cannot be read again */
    STANDING_COPY,     /* a file that holds nothing but the start of another source, and so has no rows here */
    STANDING_STREAM,
    STANDING_QUERY,
} Standing;

/* One file's content under its latest name, a database query, or a stream with one order of columns. */
typedef struct {
    uint32_t id; /* from 1, and never used again */
    Standing standing;
    const char *name;

    FileStamp stamp;
    int64_t born_ns; /* of the file, which tells it from a later one with its inode; 0 if unknown */
    StoredPrefix closed, whole;
    uint64_t openings[2]; /* hashes of its first two lines, which tell most small files apart; 0 for one it lacks */
    bool is_blank;        /* it had no row, good or bad */
    bool is_partial;      /* some of its rows may be missing or stale, so the next build reads it all */
    uint32_t original;    /* of a copy */
    bool has_expired;     /* segment.retention has removed some of its rows... */
    int64_t expired_us;   /* ...and none that was later than this */

    const char *const *header; /* of a stream */
    char delimiter;
} SourceState;

/* The offsets of one Kafka partition from `first` up to `end`. */
typedef struct {
    int32_t partition;
    int64_t first, end;
} OffsetRange;

typedef struct {
    FlatState *flats;
    size_t flat_count;
    FlatState *rejects;
    size_t reject_count;
    SourceState *entries; /* in order of id */
    size_t entry_count;
    uint32_t last_id;

    const char *const *header; /* all the source's columns, held or not */
    char delimiter;
    const char *reading; /* the keys that decide what a cell means */

    uint64_t event_count;    /* lines that streams have brought */
    uint64_t ingest_batches; /* files of the ingest log that were absorbed */
    const char *topic;
    OffsetRange *positions; /* for each partition of that topic, `end` is the next offset to read */
    size_t position_count;
    OffsetRange *gaps; /* what the broker dropped before it was consumed */
    size_t gap_count;
} SourcesState;

extern const RecordType sources_record, flat_record;

/* As of the last build; a query counts. */
static inline bool source_has_file(const SourceState *entry)
{
    return entry->standing != STANDING_VANISHED && entry->standing != STANDING_STREAM;
}

/* Files come in order of name, and then the streams. */
bool source_comes_after(const SourceState *a, const SourceState *b);

/* NULL if there is none. */
SourceState *sources_find(const SourcesState *sources, uint32_t id);
/* Gives the entry its id. Moves the other entries. */
SourceState *sources_add(Arena *arena, SourcesState *sources, SourceState entry);

TimeSpan flat_times(const FlatState *flat);
TimeSpan flats_times(const FlatState *flats, size_t count);
uint64_t flats_row_count(const FlatState *flats, size_t count);
/* For each entry, in their order, its shares of these tables added up. */
Share *sources_tally(Arena *arena, const SourcesState *sources, const FlatState *flats, size_t count);
void share_unite(Share *share, const Share *other);
