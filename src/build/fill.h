/* Writing the runs of cuboids. */
#pragma once

#include "aggregate/aggregate.h"
#include "build/shape.h"

typedef struct {
    Shape *shape;
    uint64_t bucket;
    uint64_t source_rows;
    bool is_merge; /* the rows are the shape's own, and of this bucket */
} Target;

typedef struct {
    Target *items;
    size_t count;
} Targets;

/* Gives each target one more run, on this machine. */
bool fill_here(const Stage *stage, const Relation *relation, ScanSlice slice, Targets targets, Error *error);

/* Merging top_n states loses what a pass over the rows would keep. */
bool fill_must_read_rows(const Shape *shape);

/* Makes each shape that has no runs, adds the job's new rows to the others, and merges runs that have piled up. */
bool fill_shapes(const Stage *stage, Shapes shapes, Error *error);
