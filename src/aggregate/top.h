/* Dropping rows that cannot be among the first by one column, before the rest of them is decoded. */
#pragma once

#include "aggregate/pass.h"
#include "aggregate/plan.h"

/* If `value` is stored, shortens the route, and for a number adds a test of it to the filter. */
bool top_narrow_pass(Pass *pass, const Top *top, Operand *value, Error *error);
/* The same for a grouping by a rollup's own keys. */
bool top_narrow_groups(Pass *pass, const Plan *plan, Error *error);

/* Moves the groups that are kept to the front. */
bool top_narrow_rows(const Plan *plan, Word *rows, size_t *count, Arena *arena, Error *error);
