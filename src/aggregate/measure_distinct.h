/* What exact distinct counts can do beside the table of measures. */
#pragma once

#include "aggregate/measure.h"

/* Leaves in `state` the values that `other` lacks, so that their counts add. Neither is empty. */
bool distinct_subtract(const MeasureCall *call, Slice other, Slice *state, Error *error);
