/* The operator behind previous(M): to each group it adds the aggregates of an earlier period. */
#pragma once

#include "query/plan.h"

typedef struct {
    /* Its first key is the start of a period, and its filter allows every period. */
    CubeRequest request;
    const size_t *input_columns; /* where the input has each of those keys */
    Grain grain;
    int periods_back;
} Previous;

/* Gives the input's columns and then the request's aggregates, which are NULL where that period has no such group. */
Plan *plan_previous(Plan *input, const Previous *previous);
