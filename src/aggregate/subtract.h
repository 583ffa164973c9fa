/* Leaving in a rollup's sets only the values that the same groups lack in older runs. The distinct counts that are
 * stored beside the sets then add up, so a query at the rollup's own keys reads no set, however many runs there are. */
#pragma once

#include "aggregate/relation.h"

/* Whether the rollup has such sets. */
bool subtract_applies(const Relation *rollup);
/* Copies `run`, which has the columns of the runs of `older`, to the writer. */
bool subtract_rollups(const Table *run, const Relation *older, TableWriter *writer, Task *task, Error *error);
