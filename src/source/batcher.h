/* One worker's batch: turns chunks of records into typed columns, and hands them to the receiver. */
#pragma once

#include "source/inference.h"
#include "source/input.h"

#include <pthread.h>

typedef enum {
    READING_FILES,
    READING_SAMPLE, /* delivers nothing, and passes over bad rows */
    READING_EVENTS, /* rejects what is bad or doubtful */
} ReadingKind;

/* What the workers of one read share. */
typedef struct {
    ReadingKind kind;
    const Source *source;
    const SourceReceiver *receiver;
    Inference *inference;
    pthread_mutex_t reject_mutex;
} Reading;

typedef struct Batcher Batcher;

Batcher *batcher_new(Reading *reading, unsigned worker, Error *error);
void batcher_free(Batcher *batcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batcher, batcher_free)

/* Delivers batches as they fill. Until the next flush, chunks must stay valid and be of one part. */
bool batcher_add(Batcher *batcher, const Input *input, size_t part, Chunk *chunk, Error *error);
bool batcher_flush(Batcher *batcher, Error *error);

/* Rejects a row whatever bad_rows says. */
bool reading_reject(Reading *reading, SourceReject reject, Error *error);
