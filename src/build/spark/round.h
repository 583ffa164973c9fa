/* A round is one order, carried out by many tasks. Orders and results are files in the lock holder's own folder.
 *
 * 1. A task reads only finished files, and writes only files with new names and then its result. So it may be killed
 *    at any moment, or run twice, even at once: each result is whole and right.
 * 2. Files that no commit names are swept like those of any failed build. */
#pragma once

#include "build/context.h"

typedef struct {
    const char *name;
    const RecordType *order, *result;
    /* On an executor, where `build` has no state. `result` starts as zeros. */
    bool (*run)(const Build *build, void *order, size_t index, void *result, Error *error);
    bool shows_progress; /* of reading */
} SparkStep;

extern const SparkStep spark_measure_step, spark_scan_step, spark_merge_step, spark_recode_step, spark_cuboid_step;

/* How many tasks could run at once when the application started, which it does now if it has not. */
bool spark_count_slots(Spark *spark, size_t *count, Error *error);

/* Gives each task's result, in the arena. If it fails, they are NULL from the first task that failed. */
bool spark_round(Spark *spark, const SparkStep *step, const void *order, size_t task_count, Arena *arena,
                 void **results, Error *error);
