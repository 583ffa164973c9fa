/* cube.ini as a struct. Expressions are parsed but not bound. Names have lost their quotes, and match in any letter
 * case. A text that was not given is NULL, and its `line` is 0. */
#pragma once

#include "config/names.h"
#include "expr/expr.h"

typedef enum {
    SOURCE_FORMAT_AUTO, /* by the file's name */
    SOURCE_FORMAT_CSV,
    SOURCE_FORMAT_JSONL,
    SOURCE_FORMAT_PARQUET,
    SOURCE_FORMAT_HIVE,
    SOURCE_FORMAT_COMBINED,
} SourceFormat;

typedef enum { HISTORY_UNSET, HISTORY_KEEP, HISTORY_MIRROR } History;
typedef enum { HEADER_AUTO, HEADER_PRESENT, HEADER_ABSENT } HeaderRule;
typedef enum { BAD_ROWS_FAIL, BAD_ROWS_REJECT } BadRows;

/* Where rows come from and how to read them: [source], or the same keys of a [lookup].
 * With no path, kafka or postgres, a cube has only `ingest`. */
typedef struct {
    uint64_t line; /* of the heading */
    const char *path;
    uint64_t path_line;
    const char *table;
    SourceFormat format;
    History history;
    char delimiter; /* 0: from the file */
    char decimal;   /* '.', ',' or 0 */
    HeaderRule header;
    Names columns; /* for files without a header */
    const char *encoding;
    Names nulls;
    const char *date_format;
    BadRows bad_rows;
    const char *kafka, *topic;
    const char *postgres, *query;
} SourceSpec;

typedef enum { EPOCH_NONE, EPOCH_SECONDS, EPOCH_MILLISECONDS } Epoch;

enum { DECLARED_SCALE_MAX = 18 };

/* A line of [columns]. */
typedef struct {
    const char *qualifier; /* from `lookup.column`, or NULL. A fact column may itself be called "a.b" */
    const char *name;
    Type type; /* a timestamp for an epoch */
    Epoch epoch;
    uint64_t line;
} DeclaredColumn;

/* A column by name: `price`, `"Order Date"`, `customer.nation`. */
typedef struct {
    const char *qualifier; /* or NULL */
    const char *name;
    uint64_t line;
} ColumnName;

typedef struct {
    ColumnName *items;
    size_t count;
} ColumnNames;

typedef struct {
    ColumnName left; /* the fact's, or an earlier lookup's */
    const char *right;
} LookupKey;

typedef enum { JOIN_LEFT, JOIN_INNER } JoinKind;
typedef enum { DUPLICATES_FAIL, DUPLICATES_FIRST, DUPLICATES_LAST } Duplicates;

typedef struct {
    const char *name;
    SourceSpec source;
    LookupKey *keys;
    size_t key_count;
    JoinKind join;
    Duplicates duplicates;
} LookupSpec;

/* A dimension, a measure or the filter. A bare dimension has an EXPR_NAME. */
typedef struct {
    const char *name;
    const Expr *expr;
    const char *text;
    uint64_t line;
} Formula;

typedef struct {
    ColumnName column, host;
    bool last_wins;
} ExtendedSpec;

typedef struct {
    const char *name;
    uint64_t line;
    ColumnNames dimensions;
    ColumnNames measures;  /* none: all */
    ColumnName bucket_key; /* no name: its own key */
    uint64_t buckets;
} CuboidSpec;

typedef struct {
    ColumnNames *items;
    size_t count;
} ColumnSets;

typedef struct {
    const char *name;
    uint64_t line;
    ColumnNames dimensions, measures, mandatory;
    ColumnSets hierarchies, joints;
    uint64_t max_dimensions; /* 0: no limit */
} GroupSpec;

typedef struct {
    const char *file; /* for errors */
    const char *text;
    const char *essence; /* the lines that a build depends on, in one spelling */

    const char *description;
    Names notify;

    SourceSpec source;
    Formula filter; /* `expr` is NULL if there is none */
    DeclaredColumn *columns;
    size_t column_count;
    LookupSpec *lookups;
    size_t lookup_count;

    ColumnName time;  /* `name` is NULL if there is none */
    const Zone *zone; /* NULL if it was not given */

    Formula *dimensions;
    size_t dimension_count;
    ExtendedSpec *extended;
    size_t extended_count;
    Formula *measures;
    size_t measure_count;
    CuboidSpec *cuboids;
    size_t cuboid_count;
    GroupSpec *groups;
    size_t group_count;
} Definition;

/* Checks all that can be checked without the source's columns. A text of only comments is valid. */
const Definition *definition_parse(Arena *arena, const char *file, Slice text, Error *error);

/* Whether a build would make the same of both: comments, spacing and [cube] do not count. */
bool definition_equal(const Definition *a, const Definition *b);

/* Whether a line of [columns] is about a column of this lookup, or with NULL of the fact. A line with a bare name is
 * about every table that has such a column. */
bool definition_declares(const Definition *definition, const DeclaredColumn *declared, const char *lookup,
                         const char *column);
/* The line that holds for that column, or NULL. */
const DeclaredColumn *definition_declared(const Definition *definition, const char *lookup, const char *column);

/* The commented cube.ini of a new cube. */
const char *definition_template(void);
