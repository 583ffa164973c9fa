#include "source/kafka.h"

#include "base/errand.h"
#include "base/library.h"
#include "source/cell.h"

#include <inttypes.h>
#include <librdkafka/rdkafka.h>

/* clang-format off */
#define KAFKA_FUNCTIONS(X) \
    X(rd_kafka_conf_new) X(rd_kafka_conf_set) X(rd_kafka_conf_destroy) X(rd_kafka_conf_set_error_cb) \
    X(rd_kafka_conf_set_log_cb) X(rd_kafka_conf_set_opaque) X(rd_kafka_new) X(rd_kafka_destroy) X(rd_kafka_poll) \
    X(rd_kafka_topic_new) X(rd_kafka_topic_destroy) X(rd_kafka_queue_new) X(rd_kafka_queue_destroy) \
    X(rd_kafka_metadata) X(rd_kafka_metadata_destroy) X(rd_kafka_consume_start_queue) X(rd_kafka_consume_stop) \
    X(rd_kafka_consume_queue) X(rd_kafka_message_destroy) X(rd_kafka_query_watermark_offsets) X(rd_kafka_err2str) \
    X(rd_kafka_topic_name) X(rd_kafka_last_error)
/* clang-format on */
LIBRARY_DEFINE(rdkafka, "librdkafka.so.1", KAFKA_FUNCTIONS)

enum { BATCH_BYTES = 4 << 20, WAIT_MS = 20, REQUEST_MS = 1000, CONNECT_LIMIT_S = 10, REFRESH_S = 10 };

typedef struct {
    int64_t offset; /* the next to read; RD_KAFKA_OFFSET_BEGINNING until a message or the end has been seen */
    bool is_started, is_at_end;
} Cursor;

/* All that errands touch. Each call that waits for librdkafka's threads or for a broker is an errand. */
typedef struct {
    rd_kafka_t *client;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *queue;
    GArray *cursors; /* by partition */
    char last_trouble[256];

    /* Of the latest errand. */
    rd_kafka_resp_err_t code;
    int32_t partition;
    int64_t low_offset, high_offset;
} Link;

struct KafkaConsumer {
    const Source *source;
    Link *link; /* NULL once an errand has kept it */
    int64_t refreshed_us;

    Buffer lines;
    GArray *positions, *gaps;
};

/* Starts of keys that could run a command, load code, or reach another server than the cube names. */
static const char *const forbidden_keys[] = {
    "plugin.",       "interceptors",      "sasl.kerberos.kinit",  "ssl.engine.",
    "ssl.providers", "bootstrap.servers", "metadata.broker.list", "sasl.oauthbearer.token"};

static const SettingPair default_settings[] = {
    {"client.id", "cuboidfs"},
    {"fetch.wait.max.ms", "100"},
    {"queued.max.messages.kbytes", "16384"},
};

/* Set after the user's. */
static const SettingPair own_settings[] = {
    {"enable.partition.eof", "true"},
    {"auto.offset.reset", "error"},
    {"enable.auto.commit", "false"},
    {"auto.commit.enable", "false"},
    {"allow.auto.create.topics", "false"},
    {"sasl.kerberos.min.time.before.relogin", "0"}, /* or it would run kinit through a shell */
};

static Cursor *cursor_at(const Link *link, int32_t partition)
{
    while (link->cursors->len <= (unsigned)partition)
        g_array_append_vals(link->cursors, &(Cursor){.offset = RD_KAFKA_OFFSET_BEGINNING}, 1);
    return &g_array_index(link->cursors, Cursor, partition);
}

static void stop_partition(const Link *link, int32_t partition)
{
    if (cursor_at(link, partition)->is_started)
        rdkafka.rd_kafka_consume_stop(link->topic, partition);
    cursor_at(link, partition)->is_started = false;
}

static void close_link(void *object)
{
    Link *link = object;
    for (unsigned partition = 0; partition < link->cursors->len; partition++)
        stop_partition(link, (int32_t)partition);
    if (link->queue)
        rdkafka.rd_kafka_queue_destroy(link->queue);
    if (link->topic)
        rdkafka.rd_kafka_topic_destroy(link->topic);
    if (link->client)
        rdkafka.rd_kafka_destroy(link->client);
    g_array_unref(link->cursors);
    g_free(link);
}

static bool run_errand(KafkaConsumer *consumer, void (*call)(void *link), Error *error)
{
    if (!errand_run(consumer->source->task, call, close_link, consumer->link, error))
        consumer->link = NULL;
    return consumer->link;
}

void kafka_close(KafkaConsumer *consumer)
{
    if (!consumer)
        return;
    Error ignored;
    if (consumer->link)
        errand_run(consumer->source->task, close_link, NULL, consumer->link, &ignored);
    g_array_unref(consumer->positions);
    g_array_unref(consumer->gaps);
    buffer_clear(&consumer->lines);
    g_free(consumer);
}

static bool fail(const KafkaConsumer *consumer, rd_kafka_resp_err_t code, Error *error)
{
    const Link *link = consumer->link;
    rdkafka.rd_kafka_poll(link->client, 0);
    error_set(error, ERROR_INVALID, "cannot read the Kafka topic \"%s\": %s%s%s", consumer->source->spec->topic,
              rdkafka.rd_kafka_err2str(code), *link->last_trouble ? ", after " : "", link->last_trouble);
    return error_hint(error, "check kafka, topic and source-conf.*");
}

static void note_trouble(G_GNUC_UNUSED rd_kafka_t *client, int code, const char *reason, void *context)
{
    Link *link = context;
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        g_strlcpy(link->last_trouble, reason, sizeof link->last_trouble);
}

static bool apply_settings(rd_kafka_conf_t *conf, const SettingPair *pairs, size_t count, Error *error)
{
    for (size_t i = 0; i < count; i++) {
        char reason[256];
        if (rdkafka.rd_kafka_conf_set(conf, pairs[i].key, pairs[i].value, reason, sizeof reason) != RD_KAFKA_CONF_OK)
            return error_set(error, ERROR_INVALID, "librdkafka refuses source-conf.%s: %s", pairs[i].key, reason);
    }
    return true;
}

static bool check_settings(SettingPairs settings, Error *error)
{
    for (size_t i = 0; i < settings.count; i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(forbidden_keys); j++) {
            if (g_str_has_prefix(settings.items[i].key, forbidden_keys[j]))
                return error_set(error, ERROR_DENIED,
                                 "source-conf.%s could run code or reach another server, and is not passed on",
                                 settings.items[i].key);
        }
    }
    return true;
}

static bool start_client(KafkaConsumer *consumer, Error *error)
{
    const Source *source = consumer->source;
    Link *link = consumer->link;
    rd_kafka_conf_t *conf = rdkafka.rd_kafka_conf_new();
    char reason[256];
    rdkafka.rd_kafka_conf_set_opaque(conf, link);
    rdkafka.rd_kafka_conf_set_error_cb(conf, note_trouble);
    rdkafka.rd_kafka_conf_set_log_cb(conf, NULL);
    if (apply_settings(conf, default_settings, G_N_ELEMENTS(default_settings), error) &&
        apply_settings(conf, source->settings.items, source->settings.count, error) &&
        apply_settings(conf, own_settings, G_N_ELEMENTS(own_settings), error) &&
        apply_settings(conf, &(SettingPair){"bootstrap.servers", source->spec->kafka}, 1, error)) {
        link->client = rdkafka.rd_kafka_new(RD_KAFKA_CONSUMER, conf, reason, sizeof reason);
        if (!link->client)
            error_set(error, ERROR_INVALID, "librdkafka cannot start: %s", reason);
    }
    if (!link->client) {
        rdkafka.rd_kafka_conf_destroy(conf);
        return false;
    }
    link->queue = rdkafka.rd_kafka_queue_new(link->client);
    link->topic = rdkafka.rd_kafka_topic_new(link->client, source->spec->topic, NULL);
    return link->topic || fail(consumer, rdkafka.rd_kafka_last_error(), error);
}

static rd_kafka_resp_err_t start_partition(const Link *link, int32_t partition)
{
    Cursor *cursor = cursor_at(link, partition);
    if (!cursor->is_started &&
        rdkafka.rd_kafka_consume_start_queue(link->topic, partition, cursor->offset, link->queue) != 0)
        return rdkafka.rd_kafka_last_error();
    cursor->is_started = true;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static void start_new_partitions(void *object)
{
    Link *link = object;
    const rd_kafka_metadata_t *metadata;
    link->code = rdkafka.rd_kafka_metadata(link->client, false, link->topic, &metadata, REQUEST_MS);
    if (link->code)
        return;
    link->code = metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    for (int32_t partition = 0; !link->code && partition < metadata->topics->partition_cnt; partition++)
        link->code = start_partition(link, partition);
    rdkafka.rd_kafka_metadata_destroy(metadata);
}

static bool may_pass(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__TIMED_OUT ||
           code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE ||
           code == RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION || code == RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT;
}

/* Leaves a trouble that may pass in the link's `code`. */
static bool refresh(KafkaConsumer *consumer, Error *error)
{
    consumer->refreshed_us = g_get_monotonic_time();
    if (!run_errand(consumer, start_new_partitions, error))
        return false;
    rd_kafka_resp_err_t code = consumer->link->code;
    return !code || may_pass(code) || fail(consumer, code, error);
}

static bool connect_to_topic(KafkaConsumer *consumer, Error *error)
{
    int64_t deadline_us = g_get_monotonic_time() + CONNECT_LIMIT_S * SECOND_US;
    while (task_check(consumer->source->task, error) && refresh(consumer, error)) {
        if (!consumer->link->code)
            return true;
        if (g_get_monotonic_time() > deadline_us)
            return fail(consumer, consumer->link->code, error);
        rdkafka.rd_kafka_poll(consumer->link->client, WAIT_MS);
    }
    return false;
}

KafkaConsumer *kafka_open(const Source *source, const KafkaPosition *from, size_t count, Error *error)
{
    if (!check_settings(source->settings, error) || !library_load(&rdkafka_library, error))
        return NULL;
    g_autoptr(KafkaConsumer) consumer = g_new(KafkaConsumer, 1);
    *consumer = (KafkaConsumer){.source = source,
                                .link = g_new0(Link, 1),
                                .lines.budget = task_budget(source->task),
                                .positions = g_array_new(false, false, sizeof(KafkaPosition)),
                                .gaps = g_array_new(false, false, sizeof(KafkaGap))};
    consumer->link->cursors = g_array_new(false, false, sizeof(Cursor));
    for (size_t i = 0; i < count; i++)
        cursor_at(consumer->link, from[i].partition)->offset = from[i].offset;
    return start_client(consumer, error) && connect_to_topic(consumer, error) ? g_steal_pointer(&consumer) : NULL;
}

/* A message may hold several rows, but a JSON object is one line however it is laid out. */
static bool append_message(KafkaConsumer *consumer, Slice message, Error *error)
{
    Buffer *lines = &consumer->lines;
    size_t start = lines->length;
    Slice trimmed = cell_trim(message);
    if (trimmed.length == 0)
        return true;
    message = *trimmed.data == '{' ? trimmed : message;
    if (!buffer_append(lines, message.data, message.length, error))
        return false;
    for (size_t i = start; *trimmed.data == '{' && i < lines->length; i++) {
        bool parts_objects =
            i > start && lines->data[i - 1] == '}' && i + 1 < lines->length && lines->data[i + 1] == '{';
        if ((lines->data[i] == '\n' && !parts_objects) || lines->data[i] == '\r')
            lines->data[i] = ' ';
    }
    return lines->data[lines->length - 1] == '\n' || buffer_append(lines, "\n", 1, error);
}

static void stop_and_find_ends(void *object)
{
    Link *link = object;
    stop_partition(link, link->partition);
    link->code =
        rdkafka.rd_kafka_query_watermark_offsets(link->client, rdkafka.rd_kafka_topic_name(link->topic),
                                                 link->partition, &link->low_offset, &link->high_offset, REQUEST_MS);
}

/* The broker does not have the offset that comes next. */
static bool skip_gap(KafkaConsumer *consumer, int32_t partition, Error *error)
{
    Link *link = consumer->link;
    link->partition = partition;
    if (!run_errand(consumer, stop_and_find_ends, error))
        return false;
    Cursor *cursor = cursor_at(link, partition);
    int64_t low = link->low_offset, high = link->high_offset;
    rd_kafka_resp_err_t code = link->code;
    if (code)
        return may_pass(code) || fail(consumer, code, error);
    if (cursor->offset > high) {
        error_set(error, ERROR_INVALID,
                  "partition %d of the Kafka topic \"%s\" ends at offset %" PRId64 ", but was read up to %" PRId64,
                  partition, consumer->source->spec->topic, high, cursor->offset);
        return error_hint(error, "if the topic was made anew, purge the cube or read the topic under another name");
    }
    if (cursor->offset >= 0 && cursor->offset < low)
        g_array_append_vals(consumer->gaps, &(KafkaGap){partition, cursor->offset, low}, 1);
    cursor->offset = MAX(cursor->offset, low);
    code = start_partition(link, partition);
    return !code || fail(consumer, code, error);
}

/* Sets `*gap_partition` if the broker lacks that partition's next offset. */
static bool take_message(KafkaConsumer *consumer, const rd_kafka_message_t *message, int32_t *gap_partition,
                         Error *error)
{
    if (message->partition < 0)
        return may_pass(message->err) || fail(consumer, message->err, error);
    Cursor *cursor = cursor_at(consumer->link, message->partition);
    cursor->is_at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    switch (message->err) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
        cursor->offset = message->offset + 1;
        return append_message(consumer, (Slice){message->payload, message->len}, error);
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
        cursor->offset = MAX(cursor->offset, message->offset);
        return true;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
        *gap_partition = message->partition;
        return true;
    default:
        return may_pass(message->err) || fail(consumer, message->err, error);
    }
}

static void describe_batch(KafkaConsumer *consumer, KafkaBatch *batch)
{
    bool is_caught_up = true;
    g_array_set_size(consumer->positions, 0);
    for (int32_t partition = 0; partition < (int32_t)consumer->link->cursors->len; partition++) {
        const Cursor *cursor = cursor_at(consumer->link, partition);
        is_caught_up &= cursor->is_at_end;
        if (cursor->offset >= 0)
            g_array_append_vals(consumer->positions, &(KafkaPosition){partition, cursor->offset}, 1);
    }
    *batch = (KafkaBatch){{consumer->lines.data ? consumer->lines.data : "", consumer->lines.length},
                          (KafkaPosition *)consumer->positions->data,
                          consumer->positions->len,
                          (KafkaGap *)consumer->gaps->data,
                          consumer->gaps->len,
                          is_caught_up};
}

bool kafka_poll(KafkaConsumer *consumer, int wait_ms, KafkaBatch *batch, Error *error)
{
    int64_t start_us = g_get_monotonic_time();
    consumer->lines.length = 0;
    g_array_set_size(consumer->gaps, 0);
    rdkafka.rd_kafka_poll(consumer->link->client, 0);
    if (start_us - consumer->refreshed_us > REFRESH_S * SECOND_US && !refresh(consumer, error))
        return false;
    for (int64_t left_ms = wait_ms; left_ms >= 0 && consumer->lines.length < BATCH_BYTES;) {
        rd_kafka_message_t *message = rdkafka.rd_kafka_consume_queue(consumer->link->queue, (int)MIN(left_ms, WAIT_MS));
        int32_t gap_partition = -1;
        bool ok = task_check(consumer->source->task, error) &&
                  (!message || take_message(consumer, message, &gap_partition, error));
        /* First, since no message may outlive the link, which an errand may keep. */
        if (message)
            rdkafka.rd_kafka_message_destroy(message);
        if (!ok || (gap_partition >= 0 && !skip_gap(consumer, gap_partition, error)))
            return false;
        if (!message && left_ms == 0)
            break;
        left_ms = wait_ms - (g_get_monotonic_time() - start_us) / 1000;
    }
    describe_batch(consumer, batch);
    return true;
}
