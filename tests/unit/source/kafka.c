/* Against librdkafka's mock cluster, on loopback. */
#include "reader.h"

#include "source/kafka.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

TEST(kafka_settings_cannot_run_code)
{
    static const SettingPair pairs[] = {{"plugin.library.paths", "none"}, {"sasl.kerberos.kinit.cmd", "true"}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        Reader reader = {.spec = {.kafka = "", .topic = "t"}, .settings = {&pairs[i], 1}};
        Source source = reader_source(&reader);
        ASSERT_FAILS(kafka_open(&source, NULL, 0, &test_error), "is not passed on");
    }
}

/* librdkafka starts C11 threads, which ThreadSanitizer cannot run. */
#ifndef __SANITIZE_THREAD__

typedef struct {
    rd_kafka_t *producer;
    Reader reader;
    Source source;
} Cluster;

static Cluster *start_cluster(void)
{
    Cluster *cluster = ARENA_NEW(test_arena, Cluster, 1);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    ck_assert(!rd_kafka_conf_set(conf, "test.mock.num.brokers", "1", NULL, 0));
    rd_kafka_conf_set_log_cb(conf, NULL);
    cluster->producer =
        arena_own(test_arena, rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0), (GDestroyNotify)rd_kafka_destroy);
    rd_kafka_mock_cluster_t *mock = rd_kafka_handle_mock_cluster(cluster->producer);
    ck_assert(!rd_kafka_mock_topic_create(mock, "t", 2, 1));
    cluster->reader.spec = (SourceSpec){.kafka = rd_kafka_mock_cluster_bootstraps(mock), .topic = "t"};
    cluster->source = reader_source(&cluster->reader);
    return cluster;
}

static void produce(const Cluster *cluster, int partition, const char *text)
{
    ck_assert(!rd_kafka_producev(cluster->producer, RD_KAFKA_V_TOPIC("t"), RD_KAFKA_V_PARTITION(partition),
                                 RD_KAFKA_V_VALUE((void *)text, strlen(text)), RD_KAFKA_V_END));
    ck_assert(!rd_kafka_flush(cluster->producer, 10000));
}

/* All that follows `positions`, one for each partition, which are moved on. Gaps show as [FIRST END]. */
static const char *consume(const Cluster *cluster, KafkaPosition *positions, size_t count)
{
    g_autoptr(KafkaConsumer) consumer = kafka_open(&cluster->source, positions, count, &test_error);
    g_autoptr(GString) text = g_string_new(NULL);
    KafkaBatch batch = {0};
    while (!batch.is_caught_up) {
        if (!consumer || !kafka_poll(consumer, 20, &batch, &test_error))
            return test_error_text();
        for (size_t i = 0; i < batch.gap_count; i++)
            g_string_append_printf(text, "[%ld %ld]", (long)batch.gaps[i].first, (long)batch.gaps[i].end);
        g_string_append_len(text, batch.lines.data, (gssize)batch.lines.length);
    }
    ck_assert_uint_eq(batch.position_count, 2);
    memcpy(positions, batch.positions, 2 * sizeof *positions);
    return arena_strdup(test_arena, text->str);
}

TEST(kafka_stops_waiting_for_a_silent_broker)
{
    Reader reader = {
        .spec = {.kafka = arena_printf(test_arena, "127.0.0.1:%d", reader_start_silent_server()), .topic = "t"}};
    Source source = reader_source(&reader);
    ASSERT_CANCELLED(kafka_open(&source, NULL, 0, &test_error));
}

TEST(kafka_goes_on_from_its_positions)
{
    Cluster *cluster = start_cluster();
    KafkaPosition positions[2] = {0};
    produce(cluster, 0, "a,1");
    produce(cluster, 0, "{\n\"g\": 2\n}");
    ck_assert_str_eq(consume(cluster, positions, 0), "a,1\n{ \"g\": 2 }\n");
    produce(cluster, 1, "{\"g\":3}\n{\"g\":4}\n");
    ck_assert_str_eq(consume(cluster, positions, 2), "{\"g\":3}\n{\"g\":4}\n");
    ck_assert(positions[0].offset == 2 && positions[1].offset == 1);
    positions[0].offset = 50;
    ASSERT_HOLDS(consume(cluster, positions, 2), "ends at offset 2, but was read up to 50");
}

TEST(kafka_reports_what_the_broker_dropped)
{
    Cluster *cluster = start_cluster();
    KafkaPosition positions[] = {{0, 1}, {1, 0}};
    g_autofree char *large = g_strnfill(900000, 'x');
    for (int i = 0; i < 9; i++) /* the mock keeps 5 MB */
        produce(cluster, 0, large);
    const char *text = consume(cluster, positions, 2);
    ck_assert_msg(g_str_has_prefix(text, "[1 4]x"), "%.100s", text);
    ck_assert_uint_eq(strlen(text), strlen("[1 4]") + 5 * (strlen(large) + 1));
}

#endif
