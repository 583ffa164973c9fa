/* The one group-by, for building a cuboid, merging its runs and answering a query; and the plain scan. */
#pragma once

#include "aggregate/relation.h"

/* Keep only the rows that may be among the first `count` by one column, NULL last. Ties are all kept, and so may
 * other rows be. */
typedef struct {
    uint64_t count; /* 0: keep all */
    size_t column;  /* of a Selection; of a Grouping, which of its aggregates */
    bool descending;
} Top;

typedef struct {
    const Expr *const *keys; /* with none, a sink gets exactly one row */
    size_t key_count;
    const Expr *const *aggregates; /* EXPR_AGGREGATE nodes */
    size_t aggregate_count;
    const Expr *filter; /* on top of the scan's, or NULL */

    /* Either a sink, which gets the keys and then the aggregates, in order but on any thread; with no `take`, the
     * groups are only counted... */
    Sink sink;
    Top top;
    bool is_to_be_sorted; /* the sink will sort all the groups by their keys, unless they come in order */
    /* ...or a rollup, sorted by the codes of its keys, which fit 64 bits. A text key must be a plain field.
     * Each aggregate has a state there; that of min or max over a plain field but text is one column of codes. */
    TableWriter *writer;

    /* Set before the sink's first call: rows come ordered by the keys' values, text by bytes, NULL last. */
    bool is_ordered;
    uint64_t group_count; /* set at the end */
} Grouping;

/* One of `count` even stretches of a relation's blocks; with a count of 0, all of them. */
typedef struct {
    size_t index, count;
} ScanSlice;

typedef struct {
    const Relation *relation;
    const Expr *filter; /* NULL for every row */
    Task *task;
    Folder *spill_folder; /* with NULL, running out of memory fails */
    Codec spill_codec;
    size_t sample_step; /* above 1, only every so-manieth block is read */
    ScanSlice slice;

    uint64_t rows_read, spill_count, spilled_bytes; /* added to by the scan */
} Scan;

/* Fills every grouping, in one pass if memory allows. */
bool aggregate_run(Scan *scan, Grouping *groupings, size_t count, Error *error);

/* For table_writer_new. */
size_t aggregate_column_count(const Grouping *grouping);

typedef struct {
    const Expr *const *columns;
    size_t column_count;
    uint64_t limit;
    Sink sink; /* called in order, but on any thread */
    Top top;
} Selection;

/* Gives the sink these trees for each row that passes, in stored order, and stops after `limit` rows. */
bool scan_rows(Scan *scan, const Selection *selection, Error *error);
