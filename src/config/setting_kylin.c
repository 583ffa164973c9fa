/* Kylin's and Impala's names, values and units. */
#include "config/setting_table.h"

#define MAPREDUCE "kylin.engine.mr.config-override."
#define HIVE "kylin.source.hive.config-override."

typedef const char *Converter(Arena *arena, const char *value);

static const char *megabytes(Arena *arena, const char *value)
{
    return arena_printf(arena, "%sM", value);
}

static const char *gigabytes(Arena *arena, const char *value)
{
    return arena_printf(arena, "%sG", value);
}

static const char *seconds(Arena *arena, const char *value)
{
    return arena_printf(arena, "%ss", value);
}

static const char *auto_if_empty(G_GNUC_UNUSED Arena *arena, const char *value)
{
    return *value ? value : "auto";
}

/* HBase's "GZ", or a class such as org.apache.hadoop.io.compress.SnappyCodec. */
static const char *codec(Arena *arena, const char *value)
{
    static const char *const names[][2] = {{"gz", "gzip"},        {"default", "gzip"}, {"deflate", "gzip"},
                                           {"zstandard", "zstd"}, {"lzop", "lzo"},     {"", "none"}};
    const char *dot = strrchr(value, '.');
    char *name = arena_own(arena, g_ascii_strdown(dot ? dot + 1 : value, -1), g_free);
    if (g_str_has_suffix(name, "codec"))
        name[strlen(name) - strlen("codec")] = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_str_equal(name, names[i][0]))
            return names[i][1];
    return name;
}

/* A lock's class, or a scheduler's number, of which 2 is the distributed one. */
static const char *lock(G_GNUC_UNUSED Arena *arena, const char *value)
{
    if (strcasestr(value, "zookeeper") || g_str_equal(value, "2"))
        return "zookeeper";
    return g_str_has_suffix(value, "MockJobLock") || g_str_equal(value, "0") ? "file" : value;
}

static const struct {
    const char *name;
    const char *key;
    Converter *convert;
} aliases[] = {
    {"kylin.web.timezone", "query.timezone", auto_if_empty},
    {"kylin.rest.timezone", "query.timezone", auto_if_empty},
    {"kylin.stream.auto.just.by.timezone", "query.shift_time", NULL},
    {"kylin.query.timeout-seconds", "query.timeout", seconds},
    {"kylin.cube.algorithm", "build.algorithm", NULL},
    {MAPREDUCE "mapreduce.map.memory.mb", "build.memory", megabytes},
    {MAPREDUCE "mapreduce.job.queuename", "build.queue", NULL},
    {MAPREDUCE "mapreduce.output.fileoutputformat.compress.codec", "storage.flat_codec", codec},
    {HIVE "mapreduce.output.fileoutputformat.compress.codec", "storage.flat_codec", codec},
    {MAPREDUCE "mapreduce.map.output.compress.codec", "build.spill_codec", codec},
    {HIVE "mapreduce.map.output.compress.codec", "build.spill_codec", codec},
    {"kylin.storage.hbase.region-cut-gb", "storage.shard_size", gigabytes},
    {"kylin.hbase.region.cut", "storage.shard_size", gigabytes},
    {"kylin.hbase.default.compression.codec", "storage.codec", codec},
    {"kylin.storage.hbase.compression-codec", "storage.codec", codec},
    {"kylin.job.lock", "server.lock", lock},
    {"kylin.job.scheduler.default", "server.lock", lock},
    {"kylin.env.zookeeper-connect-string", "server.zookeeper", NULL},
    {"kylin.job.admin.dls", "mail.admins", NULL},
    {"kylin.job.notification-admin-emails", "mail.admins", NULL},
    {"kylin.job.notification-enabled", "mail.enabled", NULL},
    {"kylin.job.notification-mail-host", "mail.host", NULL},
    {"kylin.job.notification-mail-username", "mail.username", NULL},
    {"kylin.job.notification-mail-password", "mail.password", NULL},
    {"kylin.job.notification-mail-sender", "mail.sender", NULL},
    {"shutdown_deadline_s", "shutdown.deadline", seconds},
    {"shutdown_query_cancel_period_s", "shutdown.query_cancel_period", seconds},
};

static const char *replace_prefix(Arena *arena, const char *key, const char *old_prefix, const char *new_prefix)
{
    return g_str_has_prefix(key, old_prefix) ? arena_printf(arena, "%s%s", new_prefix, key + strlen(old_prefix)) : key;
}

bool setting_translate(Arena *arena, const char **key, const char **value)
{
    /* Kylin 1 spelled the two prefixes in another way. */
    const char *name = replace_prefix(arena, *key, "kylin.job.mr.config.override.", MAPREDUCE);
    name = replace_prefix(arena, name, "kylin.hive.config.override.", HIVE);
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++) {
        if (g_str_equal(name, aliases[i].name)) {
            *key = aliases[i].key;
            *value = aliases[i].convert ? aliases[i].convert(arena, *value) : *value;
            return true;
        }
    }
    name = replace_prefix(arena, name, HIVE, SOURCE_CONF_PREFIX);
    name = replace_prefix(arena, name, MAPREDUCE, SPARK_CONF_PREFIX "spark.hadoop.");
    name = replace_prefix(arena, name, "kylin.engine.spark-conf.", SPARK_CONF_PREFIX);
    if (g_str_has_prefix(name, "kylin."))
        return false;
    *key = name;
    return true;
}
