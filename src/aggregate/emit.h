/* Handing a plan's finished groups to its sink or its writer. */
#pragma once

#include "aggregate/runs.h"

bool emit_groups(const Plan *plan, Runs *runs, Error *error);
