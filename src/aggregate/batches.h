/* Rows that one worker has made ready, waiting for their turn at a sink. */
#pragma once

#include "base/vector.h"

typedef struct {
    Vector *columns;
    size_t count;
} Batch;

typedef struct {
    Batch *batches;
    size_t count;
} Batches;

static inline bool batches_deliver(Batches batches, Sink sink, Error *error)
{
    for (size_t i = 0; i < batches.count; i++)
        if (!sink.take(sink.context, batches.batches[i].columns, batches.batches[i].count, error))
            return false;
    return true;
}
