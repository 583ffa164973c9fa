/* A plan that gives rows that a test made. */
#pragma once

#include "query/rows.h"

Plan *given_plan(const char *const *names, const Vector *columns, size_t column_count, size_t row_count);
