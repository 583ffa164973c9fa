/* Writing the runs of cuboids. */
#pragma once

#include "build/shape.h"

/* Makes each shape that has no runs, adds the job's new rows to the others, and merges runs that have piled up. */
bool fill_shapes(const Stage *stage, Shapes shapes, Error *error);
