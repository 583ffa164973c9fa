/* Writing the runs of cuboids. */
#pragma once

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

/* Gives each target one more run, in one pass on this machine. */
bool fill_pass(const Stage *stage, const Relation *relation, Targets targets, Error *error);

/* Makes each shape that has no runs, adds the job's new rows to the others, and merges runs that have piled up. */
bool fill_shapes(const Stage *stage, Shapes shapes, Error *error);
