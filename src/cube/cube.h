/* A cube as one build left it: its definition bound to stored tables. Immutable, and shared by threads. */
#pragma once

#include "aggregate/relation.h"
#include "config/definition.h"
#include "cube/state.h"

#include <stdatomic.h>

typedef enum {
    COLUMN_SOURCE, /* read by a measure, a filter or a join, but no dimension */
    COLUMN_DIMENSION,
    COLUMN_LOOKUP,
    COLUMN_EXTENDED,
    COLUMN_TIME, /* the time column, and what it brings: day_start, hour_of_day, ... */
} ColumnRole;

/* A name that users may filter and group by. */
typedef struct {
    const char *name;
    const char *lookup; /* the lookup that it belongs to, or NULL; `lookup.name` always finds it */
    bool needs_lookup;  /* the bare name means another column, or is ambiguous */
    ColumnRole role;
    Type type;
    uint32_t field; /* for COLUMN_TIME, the time field: use cube_column_expr */
    Grain grain;    /* of a *_start column */
    Operator op; /* of what the time column brings: OP_TRUNCATE, OP_HOUR_OF_DAY or OP_DAY_OF_WEEK; else OP_FUNCTION */
} CubeColumn;

typedef struct {
    const char *name;
    const Expr *expr; /* bound: arithmetic over EXPR_AGGREGATE nodes and calls of "previous" */
} CubeMeasure;

/* A cuboid with time columns holds the time field itself, floored by zone_floor at the finest grain among them
 * (by calendar_floor, if times do not shift). It serves only trees that are constant over each of those buckets.
 * That goes for the fields that it derives from the time field too, through an expression or a join. */
typedef struct {
    const CuboidState *state;
    Relation relation;
    Grain time_grain; /* GRAIN_NONE if it holds exact times, or none */
    const Zone *time_zone;
    _Atomic uint64_t *hits;
} Cuboid;

typedef struct {
    const char *name;
    Relation relation; /* the lookup alone, with a field for each of its columns */
    uint32_t matched_field;
    uint32_t first_field; /* its columns are the cube's fields from here on, in the relation's order */
    const JoinKey *keys;
    size_t key_count;
} CubeLookup;

/* Until the state has its table, `field` cannot be read. */
typedef struct {
    const char *name;
    uint32_t field;     /* the value that the host determines */
    uint32_t raw_field; /* the value in each source row */
    uint32_t host_field;
} CubeExtended;

typedef struct {
    const char *name;
    const CubeState *state;
    const Definition *definition; /* as it was built */
    const Field *fields;          /* the first are the state's columns; no two have the same name */
    size_t field_count;
    const CubeColumn *columns;
    size_t column_count;
    const CubeMeasure *measures;
    size_t measure_count;
    const CubeLookup *lookups; /* in the order of the definition */
    size_t lookup_count;
    const CubeExtended *extended; /* likewise */
    size_t extended_count;
    const Cuboid *cuboids;
    size_t cuboid_count;

    /* Every source row. A scan of it must apply `row_filter`, which is the source's filter and the inner joins, or
     * NULL. Cuboids have it applied already. */
    Relation flat;
    const Expr *row_filter;

    bool has_time;
    uint32_t time_field;
    bool time_shifts; /* it holds instants in UTC, not dates or times as they were written */
} Cube;

/* Opens the newest generation, which stays pinned. ERROR_NOT_BUILT if there is none. */
Cube *cube_open(Folder *folder, const char *name, Budget *budget, Error *error);
/* For a builder: binds a state that need not be committed, and that must outlive the cube, as must the task.
 * It has no generation and no cuboids, and the dictionaries of its computed texts are writable. */
Cube *cube_bind(Folder *folder, const char *name, const CubeState *state, Task *task, Error *error);
Cube *cube_ref(Cube *cube);
void cube_unref(Cube *cube);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cube, cube_unref)

/* Readies the cuboids that fit in `bytes_left` for their first queries, and takes their size from it. */
void cube_warm(const Cube *cube, uint64_t *bytes_left, Task *task);

bool cube_is_outdated(const Cube *cube);
Folder *cube_folder(const Cube *cube);

/* In any letter case. `lookup` may be NULL. An error suggests the nearest name. */
const CubeColumn *cube_find_column(const Cube *cube, const char *lookup, const char *name, Error *error);
const CubeMeasure *cube_find_measure(const Cube *cube, const char *name, Error *error);

/* The column as a tree over fields, as someone in `zone` sees it. */
const Expr *cube_column_expr(Arena *arena, const Cube *cube, const CubeColumn *column, const Zone *zone);
/* The coarsest bucket over which a time column is constant; GRAIN_NONE for the time itself. */
Grain cube_column_grain(const CubeColumn *column);
/* The coarsest grain whose buckets nest in those of both. */
Grain grain_shared(Grain a, Grain b);
const Expr *cube_field_expr(Arena *arena, const Cube *cube, uint32_t field);
/* The extended column whose value this field is, or NULL. */
const CubeExtended *cube_extended_of(const Cube *cube, uint32_t field);

/* A name in a [cuboid] or [group] section. */
bool cube_resolve(const Cube *cube, ColumnName name, CubeColumn *column, Error *error);
/* By the stored spellings: Field.name and expr_text. The aggregate need not be a measure's. */
bool cube_find_field(const Cube *cube, const char *name, uint32_t *field);
const Expr *cube_find_aggregate(Arena *arena, const Cube *cube, const char *text);
/* All of a cuboid but its runs. False if this cube lacks something that it names. */
bool cube_describe_cuboid(Arena *arena, const Cube *cube, const CuboidState *state, Cuboid *cuboid);
