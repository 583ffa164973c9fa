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

/* One for each bucket of the shape. */
void targets_add(const Stage *stage, Targets *targets, Shape *shape, uint64_t source_rows);

/* The writer lives as long as the arena. */
TableWriter *fill_start_run(const Stage *stage, Arena *arena, size_t column_count, Error *error);
/* Sets the run's files and size. */
bool fill_finish_run(const Stage *stage, TableWriter *writer, RunState *run, Error *error);

/* Each gives each target one more run, unless that would be empty and not its first. There is a target. */
bool fill_runs(const Stage *stage, const Relation *relation, Targets targets, Error *error);
bool fill_from_cuboid(const Stage *stage, const Shape *source, Targets targets, Error *error);
/* On this machine. */
bool fill_here(const Stage *stage, const Relation *relation, ScanSlice slice, Targets targets, Error *error);

/* Merging top_n states loses what a pass over the rows would keep. */
bool fill_must_read_rows(const Shape *shape);

/* Makes each shape that has no runs, from the closed rows. */
bool fill_unbuilt(const Stage *stage, Shapes shapes, Error *error);
