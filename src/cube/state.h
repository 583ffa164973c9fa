/* The content of a manifest: all that one build left. Lists of texts end with NULL.
 * A member is stored only if it has a row in state.c. */
#pragma once

#include "base/calendar.h"
#include "base/vector.h"
#include "cube/sources.h"

/* A column of the flat table or of a lookup. */
typedef struct {
    const char *name; /* as the source spells it */
    Type type;
    const char *const *dictionary; /* its files, if it is text */
    bool is_instant;               /* a timestamp in UTC, not as it was written */
    const char *form;              /* how the source writes it, as column_form_print has it */
    bool is_declared;
    bool is_time; /* it is [time] column */
} StoredColumn;

/* A snapshot with one row for each key. Cuboids that depend on it are rebuilt when its files change. */
typedef struct {
    const char *name;
    StoredColumn *columns; /* the table's first columns */
    size_t column_count;
    const char *const *files;
    const char *origin; /* the builder's fingerprint of what it was read from */
    uint64_t unmatched_rows;
    const char *recipe; /* the keys that it was read with */
    uint64_t content_hash;
    bool is_vanished;
    FlatState rejects; /* their sources are indexes into `file_names` */
    const char *const *file_names;
} LookupState;

/* A rollup by the host whose second column holds the code of the value, as the flat table has it. */
typedef struct {
    const char *name;
    const char *const *files;
} ExtendedState;

/* The codes of a text that an expression makes. */
typedef struct {
    const char *field;
    const char *const *files;
} ComputedDictionary;

typedef enum {
    CUBOID_DECLARED, /* by [cuboid] or [group] */
    CUBOID_PLANNED,
    CUBOID_LEARNED, /* from recent queries */
    CUBOID_SAVED,   /* for a saved query */
} CuboidOrigin;

typedef struct {
    const char *const *files;
    uint64_t bucket; /* runs of different buckets share no value of the bucket key */
    uint64_t rows, bytes;
    uint64_t source_rows; /* of the flat table, that it was made from */
    bool is_disjoint;     /* its bucket has older runs, and their sets share no value with its own, group by group */
    bool is_open;         /* it holds the rows of the open flat tables */
} RunState;

typedef struct {
    const char *name;
    CuboidOrigin origin;
    const char *const *dimensions; /* for people: the keys as columns, such as month_start */
    const char *const *measures;   /* for people: those that it can give */

    const char *const *keys;       /* Field.name, in sort order */
    const char *const *aggregates; /* expr_text */
    Grain time_grain;
    const char *time_zone;  /* NULL unless instants are floored */
    const char *bucket_key; /* Field.name, or NULL for its own key */
    uint64_t bucket_count;

    const char *fingerprint; /* of all but the source rows that its content depends on */
    RunState *runs;          /* oldest first */
    size_t run_count;
} CuboidState;

typedef struct {
    const char *definition; /* the text of cube.ini */
    int64_t built_us;

    StoredColumn *columns;
    size_t column_count;
    SourcesState sources;
    LookupState *lookups; /* found by name, as are the extended columns */
    size_t lookup_count;
    ExtendedState *extended;
    size_t extended_count;

    /* The rest belongs to the cuboid stage. */
    ComputedDictionary *dictionaries;
    size_t dictionary_count;
    CuboidState *cuboids;
    size_t cuboid_count;
    const char *plan_fingerprint; /* of what the planner last chose for */
    uint64_t plan_rows;           /* of the flat table, at that time */

    bool has_chores; /* streamed rows went in without a merge, a new plan or a removal that was due */
} CubeState;

extern const RecordType column_record, run_record, cuboid_record, state_record;

/* For folder_commit. */
Slice state_encode(Arena *arena, const CubeState *state);
const char *const *state_files(Arena *arena, const CubeState *state);

/* A state of a newer version is refused. The result may be changed, and its lists grown with ARENA_PUSH. */
CubeState *state_decode(Arena *arena, Slice content, Error *error);
/* A deep copy, as state_decode gives it. */
CubeState *state_copy(Arena *arena, const CubeState *state);

/* NULL if there is none of that name. */
LookupState *state_lookup(const CubeState *state, const char *name);
ExtendedState *state_extended(const CubeState *state, const char *name);

/* "declared", "planned", "learned" or "saved". */
const char *cuboid_origin_name(CuboidOrigin origin);
