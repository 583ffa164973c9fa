/* A Kafka topic as lines for source_read_events. The broker keeps no offsets for us: the caller stores them in the
 * same commit as the rows, and gives them back to kafka_open. */
#pragma once

#include "source/source.h"

typedef struct {
    int32_t partition;
    int64_t offset; /* the next to read */
} KafkaPosition;

/* Offsets that the broker dropped before they were read. */
typedef struct {
    int32_t partition;
    int64_t first, end; /* the end is excluded */
} KafkaGap;

/* Lasts until the next poll. */
typedef struct {
    Slice lines;                    /* the messages, each ended by LF; may be empty */
    const KafkaPosition *positions; /* of every partition, after these messages */
    size_t position_count;
    const KafkaGap *gaps;
    size_t gap_count;
    bool is_caught_up; /* every partition has been read to its end */
} KafkaBatch;

/* One thread at a time. */
typedef struct KafkaConsumer KafkaConsumer;

/* A partition that `from` lacks, or that is added later, starts at its oldest message. `source` must outlive it. */
KafkaConsumer *kafka_open(const Source *source, const KafkaPosition *from, size_t count, Error *error);
void kafka_close(KafkaConsumer *consumer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaConsumer, kafka_close)

/* Gathers messages for `wait_ms`, or until there are a few megabytes. A broker that is away for now is no error.
 * After a failure the consumer can only be closed. */
bool kafka_poll(KafkaConsumer *consumer, int wait_ms, KafkaBatch *batch, Error *error);
