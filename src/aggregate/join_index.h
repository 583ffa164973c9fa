/* A join's table in memory: its columns, and its keys translated to the probing side's codes. Each part is made
 * by the first task that needs it; one that fails or is cancelled leaves nothing behind. Thread-safe. */
#pragma once

#include "aggregate/codes.h"
#include "aggregate/join.h"

typedef struct JoinIndex JoinIndex;

/* `options` must outlive it. */
JoinIndex *join_index_new(const JoinOptions *options, Budget *budget);
void join_index_free(JoinIndex *index);

/* Fills `rows`, which has nulls. */
bool join_index_find(JoinIndex *index, const Field *fields, const Codes *keys, size_t count, Codes rows, Task *task,
                     Error *error);
/* Every row of a column, and then one NULL. */
const Codes *join_index_column(JoinIndex *index, size_t column, Task *task, Error *error);
