/* build.engine = spark: a build hands the reading of its files and the filling of its cuboids to Spark's executors.
 * It keeps the lock, decides everything and commits, as it does on its own. */
#pragma once

#include "build/fill.h"
#include "build/load.h"

/* NULL unless the settings ask for Spark. The application starts with the first task, and ends with the arena. */
Spark *spark_new(const Build *build);

/* Does what load_run does once types are guessed. If Spark cannot, it logs why and leaves `*is_loaded` false. */
bool spark_load(const Load *load, Loaded *loaded, bool *is_loaded, Error *error);

/* What fill_here would write, one run for each target. */
RunState *spark_fill(const Stage *stage, const Relation *relation, Targets targets, Error *error);
