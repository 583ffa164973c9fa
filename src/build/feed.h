/* A cube's Kafka topic, consumed from the offsets that its last commit holds. One thread at a time.
 *
 * Loop: feed_wait with the newest build of the cube; if there is news, run BUILD_ABSORB with the feed. */
#pragma once

#include "config/settings.h"
#include "cube/cube.h"
#include "source/kafka.h"

typedef struct Feed Feed;

/* The task must outlive it. */
Feed *feed_new(Task *task);
void feed_free(Feed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feed, feed_free)

/* Gathers messages for `wait_ms`. Messages that were not committed are offered again at once. It connects anew if the
 * cube's topic, the settings or the cube's offsets are not those that it followed. `cube` has a topic. */
bool feed_wait(Feed *feed, const Cube *cube, const Settings *settings, int wait_ms, bool *has_news, Error *error);

/* Whether the last wait reached the end of every partition. */
bool feed_is_caught_up(const Feed *feed);

/* The messages that it holds, if they follow directly on this state's; else NULL. */
const KafkaBatch *feed_batch(const Feed *feed, const Definition *definition, const SourcesState *sources);
/* Records their offsets and gaps. */
void feed_advance(const Feed *feed, Arena *arena, SourcesState *sources);
