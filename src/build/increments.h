/* Keeping the runs of cuboids up to date with the flat table.
 *
 * 1. New rows become a further run of each bucket, which is merged with older ones by size.
 * 2. A run's sets keep only the values that the older runs lack, so that distinct counts add up.
 * 3. The rows of unfinished lines have a run of their own, which comes last and is never merged. So replacing such a
 *    row costs just that run. */
#pragma once

#include "build/shape.h"

/* Also makes the shapes that have no runs. */
bool increments_apply(const Stage *stage, Shapes shapes, Error *error);
