#include "build/feed.h"

#include "build/context.h"

struct Feed {
    Task *task;

    /* Of one connection. */
    Arena *arena;
    const Settings *settings;
    SourceSpec spec;
    Source source;
    KafkaConsumer *consumer;

    GArray *from; /* the KafkaPositions at which `batch` starts */
    KafkaBatch batch;
    bool has_batch;
};

Feed *feed_new(Task *task)
{
    Feed *feed = g_new0(Feed, 1);
    feed->task = task;
    feed->from = g_array_new(false, false, sizeof(KafkaPosition));
    return feed;
}

static void disconnect(Feed *feed)
{
    g_clear_pointer(&feed->consumer, kafka_close);
    g_clear_pointer(&feed->arena, arena_free);
    g_clear_pointer(&feed->settings, settings_unref);
    feed->has_batch = false;
}

void feed_free(Feed *feed)
{
    if (!feed)
        return;
    disconnect(feed);
    g_array_unref(feed->from);
    g_free(feed);
}

static bool stands_at(const SourcesState *sources, const KafkaPosition *positions, size_t count)
{
    for (size_t i = 0; i < MIN(count, sources->position_count); i++) {
        if (sources->positions[i].partition != positions[i].partition ||
            sources->positions[i].end != positions[i].offset)
            return false;
    }
    return count == sources->position_count;
}

static bool follows(const Feed *feed, const Definition *definition, const SourcesState *sources)
{
    return feed->consumer && g_strcmp0(feed->spec.kafka, definition->source.kafka) == 0 &&
           g_strcmp0(feed->spec.topic, definition->source.topic) == 0 &&
           stands_at(sources, (const KafkaPosition *)feed->from->data, feed->from->len);
}

static void start_at(Feed *feed, const SourcesState *sources)
{
    g_array_set_size(feed->from, 0);
    for (size_t i = 0; i < sources->position_count; i++) {
        KafkaPosition position = {sources->positions[i].partition, sources->positions[i].end};
        g_array_append_val(feed->from, position);
    }
    feed->has_batch = false;
}

static bool connect_to(Feed *feed, const Cube *cube, const Settings *settings, Error *error)
{
    disconnect(feed);
    start_at(feed, &cube->state->sources);
    feed->arena = arena_new(feed->task);
    feed->settings = settings_ref(settings);
    const SourceSpec *spec = &cube->definition->source;
    feed->spec =
        (SourceSpec){.kafka = arena_strdup(feed->arena, spec->kafka), .topic = arena_strdup(feed->arena, spec->topic)};
    feed->source = (Source){.spec = &feed->spec, .settings = settings->source_conf, .task = feed->task};
    feed->consumer = kafka_open(&feed->source, (const KafkaPosition *)feed->from->data, feed->from->len, error);
    return feed->consumer;
}

static bool has_settings(const Feed *feed, const Settings *settings)
{
    SettingPairs old = feed->source.settings, now = settings->source_conf;
    for (size_t i = 0; i < MIN(old.count, now.count); i++) {
        if (strcmp(old.items[i].key, now.items[i].key) != 0 || strcmp(old.items[i].value, now.items[i].value) != 0)
            return false;
    }
    return old.count == now.count;
}

bool feed_wait(Feed *feed, const Cube *cube, const Settings *settings, int wait_ms, bool *has_news, Error *error)
{
    const SourcesState *sources = &cube->state->sources;
    if (feed->has_batch && stands_at(sources, feed->batch.positions, feed->batch.position_count))
        start_at(feed, sources);
    if (!(follows(feed, cube->definition, sources) && has_settings(feed, settings)) &&
        !connect_to(feed, cube, settings, error))
        return false;
    if (!feed->has_batch) {
        if (!kafka_poll(feed->consumer, wait_ms, &feed->batch, error)) {
            disconnect(feed);
            return false;
        }
        feed->has_batch = feed->batch.lines.length || feed->batch.gap_count;
    }
    *has_news = feed->has_batch;
    return true;
}

bool feed_is_caught_up(const Feed *feed)
{
    return feed->batch.is_caught_up;
}

const KafkaBatch *feed_batch(const Feed *feed, const Definition *definition, const SourcesState *sources)
{
    return feed->has_batch && follows(feed, definition, sources) ? &feed->batch : NULL;
}

void feed_advance(const Feed *feed, Arena *arena, SourcesState *sources)
{
    const KafkaBatch *batch = &feed->batch;
    sources->positions = ARENA_ARRAY(arena, OffsetRange, batch->position_count);
    sources->position_count = batch->position_count;
    for (size_t i = 0; i < batch->position_count; i++)
        sources->positions[i] = (OffsetRange){batch->positions[i].partition, 0, batch->positions[i].offset};
    for (const KafkaGap *gap = batch->gaps; gap < batch->gaps + batch->gap_count; gap++)
        ARENA_PUSH(arena, sources->gaps, sources->gap_count, (OffsetRange){gap->partition, gap->first, gap->end});
}
