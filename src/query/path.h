/* A path below query/, read as far as it goes. Names are found in the cube; values are still text. */
#pragma once

#include "query/plan.h"

/* What the next part of a path would be. */
typedef enum {
    NEXT_STEP,
    NEXT_NEGATED_COLUMN,
    NEXT_VALUES, /* of the last filter */
    NEXT_SELECT,
    NEXT_HAVING,
    NEXT_SORT,
    NEXT_LIMIT,
    NEXT_ZONE,
    NEXT_GROUPING,
    NEXT_GROUPED_FILE, /* after by/COLUMNS with no ending */
    NEXT_NOTHING,      /* it names a result or a note */
} PathNext;

/* A column or a measure; in `sort`, whichever the name can mean. */
typedef struct {
    const char *name; /* as typed */
    const CubeColumn *column;
    const CubeMeasure *measure;
    bool is_reversed; /* by `not`, or by a minus in `sort` */
    const char *values;
} PathItem;

typedef struct {
    PathItem *items;
    size_t count;
} PathItems;

/* A text file that stands in a listing of values. */
typedef struct {
    const char *name, *text;
} PathNote;

extern const PathNote path_note_many_values, path_note_range;

/* The stem of the file in the folder by/COLUMNS. */
#define PATH_GROUPED_STEM "result"

typedef struct {
    Query *query;
    const Cube *cube;
    PathNext next;

    PathItems filters; /* on columns, and by `having` on measures */
    PathItems selected, sorts, keys;
    uint64_t limit;
    const Zone *zone;        /* NULL unless the path names one */
    const char *zone_region; /* while one is being named: "" or "America/" */
    const Ending *ending;
    const PathNote *note;
} Path;

bool path_parse(Query *query, const Cube *cube, const char *text, Path *path, Error *error);

/* Each word that starts a step, and then NULL. */
const char *path_step_word(size_t index);

static inline const Zone *path_zone(const Path *path)
{
    return path->zone ? path->zone : path->query->zone;
}

static inline const Expr *path_column_expr(const Path *path, const CubeColumn *column)
{
    return cube_column_expr(path->query->arena, path->cube, column, path_zone(path));
}

/* Whether the cube's times may be read in any zone. */
bool path_allows_zone(const Cube *cube);

/* NUL-terminated. A "%" that two hex digits do not follow stands for itself. */
Slice path_decode(Arena *arena, Slice text);

/* The condition that a filter step puts on `subject`, which is its column or its measure. For text it may read the
 * cube. */
const Expr *path_condition(const Path *path, const PathItem *filter, const Expr *subject, Error *error);

/* For each of one or more texts, whether it is one of the column's values. A step that is one, as typed or else once
 * decoded, means just that value. */
const bool *path_find_values(const Path *path, const CubeColumn *column, const Slice *texts, size_t count,
                             Error *error);

/* The path's filters on columns; NULL if there are none. If `previous_grain` is not GRAIN_NONE, without those that
 * say which of its buckets are wanted. */
bool path_filter(const Path *path, Grain previous_grain, const Expr **filter, Error *error);

/* For a path that names a result. */
Plan *path_plan(const Path *path, Error *error);
