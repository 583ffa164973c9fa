/* The executors' side of a build on Spark. */
#pragma once

#include "cuboidfs/error.h"

#include <stdbool.h>
#include <stddef.h>

/* Carries out one task of a round that a build has written. It fails only if it cannot leave a result, which may
 * itself be an error. */
bool cuboidfs_spark_task(const char *round_path, size_t index, unsigned threads, CuboidfsError *error);
