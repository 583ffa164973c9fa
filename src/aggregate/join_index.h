/* A join's table in memory: its columns, and its keys translated to the probing side's codes. Each part is made
 * when it is first needed. Thread-safe. */
#pragma once

#include "aggregate/codes.h"
#include "aggregate/join.h"

typedef struct JoinIndex JoinIndex;

/* `options` must outlive it. */
JoinIndex *join_index_new(const JoinOptions *options, Budget *budget);
void join_index_free(JoinIndex *index);

/* Fills `rows`, which has nulls. */
bool join_index_find(JoinIndex *index, const Field *fields, const Codes *keys, size_t count, Codes rows, Error *error);
/* Every row of a column, and then one NULL. */
const Codes *join_index_column(JoinIndex *index, size_t column, Error *error);
