/* Rows that are made ready side by side, and then wait for their turn at a sink. */
#pragma once

#include "base/task.h"
#include "base/vector.h"

typedef struct {
    const Vector *columns;
    size_t count;
} RowBatch;

/* The listed rows, in that order. Text is not copied. */
RowBatch batch_gather(Arena *arena, const Vector *columns, size_t column_count, const uint32_t *rows, size_t count);

/* Work on the way to a sink that needs no order, so that the thread which made a batch can do it at once. */
typedef struct {
    /* Thread-safe. It may put another batch, in `arena`, in the place of this one. It gets no empty one. */
    bool (*apply)(void *context, RowBatch *batch, Arena *arena, Error *error);
    void *context;
    Sink next;
    Arena *scratch; /* for callers that know nothing of stages */
} SinkStage;

/* The stage must outlive it. */
Sink stage_sink(SinkStage *stage);

/* Applies the stages that a sink starts with. What comes of that goes to `stages_end`, unless it is empty. */
bool stages_apply(Sink sink, RowBatch *batch, Arena *arena, Error *error);
Sink stages_end(Sink sink);

/* What one step has made ready. */
typedef struct {
    Arena *arena; /* the step's own; it may be reset while `count` is 0 */
    Sink sink;
    RowBatch *items;
    size_t count;
} Batches;

/* Applies the sink's stages at once, while the batch is in the processor's cache. */
bool batches_add(Batches *batches, RowBatch batch, Error *error);

typedef struct {
    /* Adds one step's batches. Thread-safe. */
    bool (*make)(void *context, size_t step, Batches *batches, Error *error);
    void *context;
    size_t step_count;
    Sink sink;            /* called in order of the steps, but on any thread */
    size_t reached_count; /* set to how many steps had their turn */
} Relay;

bool batches_relay(Task *task, Relay *relay, Error *error);
