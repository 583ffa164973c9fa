/* Dropping groups that cannot be among the first by one aggregate, before their keys are decoded. */
#pragma once

#include "aggregate/plan.h"

/* Where rows are whole groups, adds a test of the stored value to the scan's filter, and shortens the route. */
bool top_narrow_scan(Operands *operands, const Plan *plan, Filter *filter, Route *route, Error *error);

/* Moves the rows that are kept to the front. */
bool top_narrow_rows(const Plan *plan, Word *rows, size_t *count, Arena *arena, Error *error);
