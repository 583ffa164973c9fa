/* One reading of a relation: which blocks, and which of their rows. */
#pragma once

#include "aggregate/aggregate.h"
#include "aggregate/filter.h"

/* Fewer rows than this are read before a helper would wake. */
enum { ROWS_A_WORKER_MIN = 100000 };

typedef struct {
    Operands operands;
    Filter filter;
    Route route;
} Pass;

bool pass_start(Pass *pass, const Scan *scan, Arena *arena, Error *error);

/* The rows of one of the route's blocks that pass the filter; NULL after an error. */
Frame *pass_read(const Pass *pass, const Visit *visit, Arena *scratch, Error *error);
