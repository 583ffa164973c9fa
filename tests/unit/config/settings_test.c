#include "config/setting_table.h"

#include "../support.h"

#include <unistd.h>

#define MAPREDUCE "kylin.engine.mr.config-override."
#define HIVE "kylin.source.hive.config-override."

static const Settings *try_read(const char *config, const char *override)
{
    const Settings *settings =
        settings_new(&(SettingsLayer){"config.ini", config}, &(SettingsLayer){"override.ini", override}, &test_error);
    return arena_own(test_arena, (void *)settings, (void (*)(void *))settings_unref);
}

static const Settings *read_settings(const char *config, const char *override)
{
    const Settings *settings = try_read(config, override);
    ASSERT_OK(settings);
    return settings;
}

static const char *effective(const char *config, const char *override)
{
    return arena_own(test_arena, settings_effective(read_settings(config, override)), g_free);
}

static void assert_shows(const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part), "no \"%s\"", part);
}

TEST(a_deadline_of_none_is_not_at_once)
{
    ck_assert_int_eq(read_settings("shutdown.deadline = 0", "")->shutdown.deadline_ms, 0);
    ck_assert_int_gt(read_settings("shutdown.deadline = none", "")->shutdown.deadline_ms, 365 * DAY_US / 1000);
}

TEST(defaults)
{
    const Settings *settings = read_settings("", "");
    ck_assert_uint_eq(settings->query.cache_bytes, 256 << 20);
    ck_assert_int_eq(settings->query.timeout_ms, 300000);
    ck_assert_uint_eq(settings->query.max_result_bytes, 4ULL << 30);
    ck_assert_int_eq(settings->storage.codec, CODEC_LZ4);
    ck_assert_int_eq(settings->shutdown.deadline_ms, 10000);
    ck_assert_int_eq(settings->shutdown.query_cancel_period_ms, 60000);
    ck_assert_uint_eq(settings->server.memory_bytes >> 20, host_memory_bytes() >> 21);
    ck_assert_uint_eq(settings_queue_jobs(settings, "any"), 1);
    ck_assert_ptr_null(settings->access.read[0]);
    ck_assert_uint_eq(read_settings("server.memory = 1G", "")->build.memory_bytes, 512 << 20);
}

TEST(later_layers_and_lines_win)
{
    const char *config = "[storage]\ncodec = zstd\nflat_codec = gzip\n[queue.night]\njobs = 3\n";
    const Settings *settings = read_settings(config, "storage.codec = none\nstorage.codec = snappy");
    ck_assert_int_eq(settings->storage.codec, CODEC_SNAPPY);
    ck_assert_int_eq(settings->storage.flat_codec, CODEC_GZIP);
    ck_assert_uint_eq(settings_queue_jobs(settings, "night"), 3);
    const char *text = effective(config, "\nstorage.codec = snappy");
    assert_shows(text, "# override.ini:2\nstorage.codec = snappy\n");
    assert_shows(text, "# config.ini:3\nstorage.flat_codec = gzip\n");
    assert_shows(text, "# default\nbuild.spill_codec = lz4\n");
}

TEST(a_whole_key_may_follow_any_heading)
{
    const Settings *settings =
        read_settings("[source-conf]\nwork_mem = 1GB\nquery.cache = 1K\nkylin.cube.algorithm = layer", "");
    ck_assert_uint_eq(settings->query.cache_bytes, 1024);
    ck_assert_int_eq(settings->build.algorithm, ALGORITHM_LAYER);
    ck_assert_uint_eq(settings->source_conf.count, 1);
    ck_assert_str_eq(settings->source_conf.items[0].key, "work_mem");
}

TEST(units)
{
    ck_assert_uint_eq(read_settings("query.cache = 1.5 GiB", "")->query.cache_bytes, 3 << 29);
    ck_assert_uint_eq(read_settings("query.cache = 0", "")->query.cache_bytes, 0);
    ck_assert_int_eq(read_settings("query.timeout = 250ms", "")->query.timeout_ms, 250);
    ck_assert_int_eq(read_settings("query.max_age = 2h", "")->query.max_age_ms, 7200000);
    ck_assert_int_eq(read_settings("segment.retention = 30d", "")->segment.retention_ms, 30 * 86400000LL);
}

TEST(kylins_lines)
{
    static const char *const cases[][2] = {
        {"kylin.web.timezone=GMT+8", "query.timezone = GMT+8"},
        {"kylin.web.timezone=", "query.timezone = auto"},
        {"kylin.rest.timezone=UTC", "query.timezone = UTC"},
        {"kylin.stream.auto.just.by.timezone=false", "query.shift_time = false"},
        {"kylin.query.timeout-seconds=30", "query.timeout = 30s"},
        {"kylin.cube.algorithm=inmem", "build.algorithm = inmem"},
        {MAPREDUCE "mapreduce.map.memory.mb=8192", "build.memory = 8192M"},
        {"kylin.engine.spark-conf.spark.executor.cores=2", "spark-conf.spark.executor.cores = 2"},
        {MAPREDUCE "mapreduce.job.queuename=night", "build.queue = night"},
        {"kylin.job.mr.config.override.mapreduce.job.queuename=night", "build.queue = night"},
        {"kylin.storage.hbase.region-cut-gb=0.5", "storage.shard_size = 0.5G"},
        {"kylin.hbase.region.cut=5", "storage.shard_size = 5G"},
        {"kylin.hbase.default.compression.codec=SNAPPY", "storage.codec = snappy"},
        {"kylin.storage.hbase.compression-codec=gz", "storage.codec = gzip"},
        {MAPREDUCE "mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.SnappyCodec",
         "storage.flat_codec = snappy"},
        {HIVE "mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.DefaultCodec",
         "storage.flat_codec = gzip"},
        {MAPREDUCE "mapreduce.map.output.compress.codec=org.apache.hadoop.io.compress.ZStandardCodec",
         "build.spill_codec = zstd"},
        {HIVE "mapreduce.map.output.compress.codec=org.apache.hadoop.io.compress.GzipCodec",
         "build.spill_codec = gzip"},
        {HIVE "work_mem=1GB", "source-conf.work_mem = 1GB"},
        {"kylin.hive.config.override.mapreduce.job.queuename=reads", "source-conf.mapreduce.job.queuename = reads"},
        {"kylin.job.lock=org.apache.kylin.storage.hbase.util.ZookeeperJobLock", "server.lock = zookeeper"},
        {"kylin.job.scheduler.default=2", "server.lock = zookeeper"},
        {"kylin.job.scheduler.default=0", "server.lock = file"},
        {"kylin.env.zookeeper-connect-string=a:2181,b:2181", "server.zookeeper = a:2181,b:2181"},
        {"kylin.job.admin.dls=a@example.com", "mail.admins = a@example.com"},
        {"kylin.job.notification-admin-emails=a@example.com", "mail.admins = a@example.com"},
        {"kylin.job.notification-enabled=true", "mail.enabled = true"},
        {"kylin.job.notification-mail-host=localhost", "mail.host = localhost"},
        {"kylin.job.notification-mail-username=u", "mail.username = u"},
        {"kylin.job.notification-mail-password=p", "mail.password = ********"},
        {"kylin.job.notification-mail-sender=s@example.com", "mail.sender = s@example.com"},
        {"shutdown_deadline_s=3", "shutdown.deadline = 3s"},
        {"shutdown_query_cancel_period_s=0", "shutdown.query_cancel_period = 0s"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_shows(effective(cases[i][0], ""), arena_printf(test_arena, "\n%s\n", cases[i][1]));
    ck_assert_uint_eq(read_settings(MAPREDUCE "mapreduce.map.memory.mb=8192", "")->build.memory_bytes, 8ULL << 30);
    assert_shows(effective("kylin.server.cluster-servers=a:7070", ""), "kylin.server.cluster-servers is ignored");
    assert_shows(effective("", MAPREDUCE "mapreduce.map.java.opts=-Xmx7g"),
                 "\nspark-conf.spark.hadoop.mapreduce.map.java.opts = -Xmx7g\n");
}

TEST(bad_lines_name_place_cause_and_cure)
{
    ASSERT_FAILS(try_read("", "\nbuild.algoritm = inmem"), "override.ini:2: unknown setting \"build.algoritm\"");
    assert_shows(test_error_text(), "build.algorithm");
    ASSERT_FAILS(try_read("", "server.memory = 1G"), "move it to config.ini");
    ASSERT_FAILS(try_read("kylin.hbase.default.compression.codec = lzo", ""), "use lz4");
    ASSERT_FAILS(try_read("query.cache = -1", ""), "a size such as");
    ASSERT_FAILS(try_read("query.cache = 1e30", ""), "a size such as");
    ASSERT_FAILS(try_read("build.memory = 512", ""), "at least 1M");
    ASSERT_FAILS(try_read("segment.retention = 6m", ""), "6mo");
    ASSERT_FAILS(try_read("segment.retention = 30", ""), "30d");
    ASSERT_FAILS(try_read("queue.night.jobs = 0", ""), "from 1 to");
    ASSERT_FAILS(try_read("query.timezone = Asia/Kolkota", ""), "Kolkota");
}

TEST(quotes_and_comments_are_no_part_of_a_value_but_for_a_password)
{
    ck_assert_str_eq(read_settings("access.read = \"ann, bob\"", "")->access.read[1], "bob");
    ASSERT_FAILS(try_read("access.read = ann # not bob, eve", ""), "a line of its own");
    ck_assert_str_eq(read_settings("mail.password = 'a #b'", "")->mail.password, "'a #b'");
}

TEST(passwords_are_never_shown)
{
    const char *text = effective("mail.password = hunter2\nsource-conf.sasl.password = hunter2\n"
                                 "mail.host = smtp://u:hunter2@localhost\nkylin.metadata.url = a,password=hunter2",
                                 "");
    ck_assert_ptr_null(strstr(text, "hunter2"));
    ASSERT_FAILS(try_read("mail.password hunter2", ""), "\"mail.password\" is not followed by \"=\"");
    ASSERT_FAILS(try_read("mail.password =\nhunter2", ""), "the line has no \"=\"");
    ck_assert_ptr_null(strstr(test_error_text(), "hunter2"));
}

TEST(the_zone_of_a_query)
{
    const Zone *tokyo = zone_find("Asia/Tokyo", &test_error), *lima = zone_find("America/Lima", &test_error);
    ck_assert_ptr_eq(settings_zone(read_settings("", ""), tokyo), tokyo);
    ck_assert_ptr_eq(settings_zone(read_settings("", ""), zone_utc()), zone_host());
    ck_assert_ptr_eq(settings_zone(read_settings("query.timezone = America/Lima", ""), tokyo), lima);
    ck_assert_ptr_eq(settings_zone(read_settings("query.timezone = America/Lima", "query.shift_time = false"), tokyo),
                     zone_utc());
}

static bool editor_may_save(const char *trusted, const char *edited)
{
    return settings_keep_privileges(&(SettingsLayer){"override.ini", edited}, trusted, edited, &test_error);
}

TEST(privileged_keys_may_be_neither_added_changed_nor_removed)
{
    const char *trusted = "access.read = ann\nsource-conf.a = 1";
    ASSERT_OK(editor_may_save(trusted, "source-conf.a=1\nquery.cache=0\naccess.read=ann"));
    ASSERT_FAILS(editor_may_save(trusted, "access.read = bob\nsource-conf.a = 1"),
                 "override.ini:1: only the mounting user");
    ASSERT_FAILS(editor_may_save(trusted, "access.read = ann"), "source-conf.a");
    ASSERT_FAILS(editor_may_save("access.read = ann", trusted), "source-conf.a");
}

TEST(memory_follows_control_groups)
{
    ck_assert_uint_eq(host_memory_bytes_at(test_folder),
                      (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE));
    test_write_file("proc/self/cgroup", "0::/a/b\n");
    test_write_file("sys/fs/cgroup/a/b/memory.max", "max\n");
    test_write_file("sys/fs/cgroup/a/memory.max", "5000000\n");
    ck_assert_uint_eq(host_memory_bytes_at(test_folder), 5000000);
    test_write_file("proc/self/cgroup", "4:memory:/hidden\n3:cpu:/a\n");
    test_write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000000\n");
    ck_assert_uint_eq(host_memory_bytes_at(test_folder), 7000000);
}
