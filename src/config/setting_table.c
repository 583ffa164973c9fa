#include "config/setting_table.h"

#include "config/ini.h"

#include <stddef.h>

#define DAY_MS (DAY_US / 1000)
#define DURATION_MAX_MS (1000 * 366 * DAY_MS)
#define QUANTITY_MAX 4e18

enum { COUNT_MAX = 1024, MEMORY_MIN_BYTES = 1 << 20 };

/* A word and what it stands for. A list ends with a NULL word. */
typedef struct {
    const char *word;
    int64_t value;
} Word;

static bool find_word(const Word *words, const char *text, int64_t *value)
{
    for (; words->word; words++) {
        if (g_ascii_strcasecmp(words->word, text) == 0) {
            *value = words->value;
            return true;
        }
    }
    return false;
}

static bool expected(Error *error, const char *what, const char *text)
{
    return error_set(error, ERROR_INVALID, "needs %s, found \"%.200s\"", what, text);
}

/* Returns what follows a plain, unsigned number, or NULL. */
static const char *read_number(const char *text, double *number)
{
    char *end;
    *number = g_ascii_strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return NULL;
    return end + strspn(end, " ");
}

static bool read_quantity(const char *text, const Word *units, int64_t *quantity)
{
    static const Word nothing[] = {{"0", 0}, {"none", 0}, {"off", 0}, {"forever", 0}, {0}};
    if (find_word(nothing, text, quantity))
        return true;
    double number;
    int64_t unit;
    const char *rest = read_number(text, &number);
    if (!rest || !find_word(units, rest, &unit) || number * (double)unit > QUANTITY_MAX)
        return false;
    *quantity = (int64_t)(number * (double)unit);
    return *quantity > 0 || number == 0;
}

#define SIZE_UNIT(letter, bits) \
    {letter, 1LL << (bits)}, {letter "B", 1LL << (bits)}, \
    { \
        letter "iB", 1LL << (bits) \
    }

static bool parse_size(G_GNUC_UNUSED Arena *arena, const char *text, void *member, Error *error)
{
    static const Word units[] = {
        {"", 1}, {"B", 1}, SIZE_UNIT("K", 10), SIZE_UNIT("M", 20), SIZE_UNIT("G", 30), SIZE_UNIT("T", 40), {0}};
    return read_quantity(text, units, member) || expected(error, "a size such as 256M or 4G", text);
}

/* Leaves 0 for `auto`, which depends on other settings. */
static bool parse_memory(Arena *arena, const char *text, void *member, Error *error)
{
    uint64_t *bytes = member;
    *bytes = 0;
    return g_ascii_strcasecmp(text, "auto") == 0 ||
           (parse_size(arena, text, bytes, error) && *bytes >= MEMORY_MIN_BYTES) ||
           expected(error, "auto or a size of at least 1M, such as 512M or 4G", text);
}

/* A month and a year are at their longest, so that retention never drops a row early. */
#define TIME_UNITS \
    {"ms", 1}, {"s", 1000}, {"min", 60000}, {"h", 3600000}, {"d", DAY_MS}, {"w", 7 * DAY_MS}, {"mo", 31 * DAY_MS}, \
    { \
        "y", 366 * DAY_MS \
    }

static bool parse_duration(G_GNUC_UNUSED Arena *arena, const char *text, void *member, Error *error)
{
    static const Word units[] = {TIME_UNITS, {"m", 60000}, {"", 1000}, {0}};
    return (read_quantity(text, units, member) && *(int64_t *)member < DURATION_MAX_MS) ||
           expected(error, "a time such as 500ms, 10s, 5m, 2h or 7d", text);
}

/* 0 is at once, as Impala has it, but `none` still means no limit. */
static bool parse_deadline(Arena *arena, const char *text, void *member, Error *error)
{
    if (!parse_duration(arena, text, member, error))
        return false;
    if (g_ascii_isalpha(*text))
        *(int64_t *)member = DURATION_MAX_MS;
    return true;
}

/* "6m" or "30", if misread, would delete rows. */
static bool parse_retention(Arena *arena, const char *text, void *member, Error *error)
{
    static const Word units[] = {TIME_UNITS, {0}};
    return (read_quantity(text, units, member) && parse_duration(arena, text, member, error)) ||
           expected(error, "forever or a time such as 90min, 12h, 30d, 6mo or 2y", text);
}

static bool parse_ratio(G_GNUC_UNUSED Arena *arena, const char *text, void *member, Error *error)
{
    const char *rest = read_number(text, member);
    return (rest && !*rest) || expected(error, "a number such as 0.5 or 2", text);
}

static bool parse_count(G_GNUC_UNUSED Arena *arena, const char *text, void *member, Error *error)
{
    guint64 count;
    if (!g_ascii_string_to_unsigned(text, 10, 1, COUNT_MAX, &count, NULL))
        return expected(error, "a whole number from 1 to 1024", text);
    *(unsigned *)member = (unsigned)count;
    return true;
}

static bool parse_threads(Arena *arena, const char *text, void *member, Error *error)
{
    *(unsigned *)member = 0;
    return g_ascii_strcasecmp(text, "auto") == 0 || parse_count(arena, text, member, error);
}

static bool parse_bool(G_GNUC_UNUSED Arena *arena, const char *text, void *member, Error *error)
{
    return ini_parse_bool(text, member) || expected(error, "true or false", text);
}

/* The member is an enum. `listed` names the words for the error. */
static bool parse_choice(const Word *words, const char *listed, const char *text, void *member, Error *error)
{
    int64_t value;
    if (!find_word(words, text, &value))
        return expected(error, listed, text);
    *(int *)member = (int)value;
    return true;
}

#define CHOICE_PARSER(name, listed, ...) \
    static bool name(G_GNUC_UNUSED Arena *arena, const char *text, void *member, Error *error) \
    { \
        return parse_choice((const Word[]){__VA_ARGS__, {0}}, listed, text, member, error); \
    }

/* clang-format off */
CHOICE_PARSER(parse_algorithm, "auto, layer or inmem",
              {"auto", ALGORITHM_AUTO}, {"layer", ALGORITHM_LAYER}, {"inmem", ALGORITHM_INMEM})
CHOICE_PARSER(parse_engine, "local or spark", {"local", ENGINE_LOCAL}, {"spark", ENGINE_SPARK})
CHOICE_PARSER(parse_period, "auto, hour, day, month or year",
              {"auto", GRAIN_NONE}, {"hour", GRAIN_HOUR}, {"day", GRAIN_DAY}, {"month", GRAIN_MONTH}, {"year", GRAIN_YEAR})
CHOICE_PARSER(parse_lock, "file or zookeeper", {"file", LOCK_KIND_FILE}, {"zookeeper", LOCK_KIND_ZOOKEEPER})
/* clang-format on */

static bool parse_codec(G_GNUC_UNUSED Arena *arena, const char *text, void *member, Error *error)
{
    return codec_parse(text, member, error);
}

static bool parse_zone(G_GNUC_UNUSED Arena *arena, const char *text, void *member, Error *error)
{
    const Zone **zone = member;
    *zone = NULL;
    if (g_ascii_strcasecmp(text, "auto") == 0)
        return true;
    *zone = zone_find(text, error);
    return *zone != NULL;
}

static bool parse_text(G_GNUC_UNUSED Arena *arena, const char *text, void *member, G_GNUC_UNUSED Error *error)
{
    *(const char **)member = text;
    return true;
}

static bool parse_name(Arena *arena, const char *text, void *member, Error *error)
{
    return *text ? parse_text(arena, text, member, error) : expected(error, "a name", text);
}

static bool parse_list(Arena *arena, const char *text, void *member, G_GNUC_UNUSED Error *error)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    const char **items = ARENA_NEW(arena, const char *, g_strv_length(parts) + 1);
    *(const char ***)member = items;
    for (char **part = parts; *part; part++)
        if (*g_strstrip(*part))
            *items++ = arena_strdup(arena, *part);
    return true;
}

#define AT(member) offsetof(Settings, member)

/* clang-format off */
const SettingRow setting_rows[] = {
    {"query.timezone", parse_zone, AT(query.timezone), "auto", 0,
     "The zone of filters and results. auto is the cube's zone unless that is UTC, else the host's."},
    {"query.shift_time", parse_bool, AT(query.shift_time), "true", 0,
     "false shows times in UTC."},
    {"query.cache", parse_size, AT(query.cache_bytes), "256M", 0,
     "Room for recent results. 0 turns the cache off."},
    {"query.timeout", parse_duration, AT(query.timeout_ms), "5m", 0,
     "A query that runs longer fails."},
    {"query.max_result", parse_size, AT(query.max_result_bytes), "4G", 0,
     "A query with a larger result fails."},
    {"query.max_age", parse_duration, AT(query.max_age_ms), "none", 0,
     "Queries fail when the newest row is older."},
    {"build.algorithm", parse_algorithm, AT(build.algorithm), "auto", 0,
     "inmem fills all cuboids from the flat table, layer each from its smallest ancestor; auto samples."},
    {"build.memory", parse_memory, AT(build.memory_bytes), "auto", 0,
     "A build spills to disk past this. auto is half of server.memory."},
    {"build.threads", parse_threads, AT(build.threads), "auto", 0,
     "auto is every core."},
    {"build.queue", parse_name, AT(build.queue), "default", 0,
     "The queue that a cube's jobs wait in. Naming a queue creates it."},
    {"build.watch", parse_bool, AT(build.watch), "false", 0,
     "true builds whenever a source file changes."},
    {"build.spill_codec", parse_codec, AT(build.spill_codec), "lz4", 0,
     "Compresses spill files: none, lz4, zstd, gzip or snappy."},
    {"build.engine", parse_engine, AT(build.engine), "local", SETTING_PRIVILEGED,
     "local, or spark to read sources and make cuboids through spark-submit."},
    {"spark.split_size", parse_size, AT(spark.split_bytes), "512M", 0,
     "How much of the source one Spark task reads."},
    {SPARK_CONF_PREFIX "*", parse_text, 0, NULL, SETTING_PRIVILEGED | SETTING_VERBATIM,
     "spark-conf.KEY: passed to spark-submit as --conf KEY=VALUE."},
    {"queue.*.jobs", parse_count, 0, NULL, SETTING_PRIVILEGED,
     "queue.NAME.jobs: how many jobs of that queue run at once; 1 unless set."},
    {"planner.budget", parse_ratio, AT(planner.budget), "1", 0,
     "Planned cuboids may take this many times the flat table's size."},
    {"segment.period", parse_period, AT(segment.period), "auto", 0,
     "The time that one segment covers: auto, hour, day, month or year."},
    {"segment.retention", parse_retention, AT(segment.retention_ms), "forever", 0,
     "Builds drop older rows, counted back from the newest row or now, whichever is earlier."},
    {"storage.shard_size", parse_size, AT(storage.shard_bytes), "256M", 0,
     "Stored tables are cut into files of about this size."},
    {"storage.codec", parse_codec, AT(storage.codec), "lz4", 0,
     "Compresses cuboids: none, lz4, zstd, gzip or snappy."},
    {"storage.flat_codec", parse_codec, AT(storage.flat_codec), "lz4", 0,
     "Compresses the flat table, with the same choices."},
    {SOURCE_CONF_PREFIX "mapreduce.job.queuename", parse_text, AT(source_queue), "", 0,
     "A second queue, which jobs that read sources also wait in."},
    {SOURCE_CONF_PREFIX "*", parse_text, 0, NULL, SETTING_PRIVILEGED | SETTING_VERBATIM,
     "source-conf.KEY: passed to the source's client, librdkafka or a PostgreSQL session."},
    {"access.read", parse_list, AT(access.read), "", SETTING_PRIVILEGED,
     "Users and @groups who may read, besides the mounting user. Needs -o allow_other."},
    {"access.build", parse_list, AT(access.build), "", SETTING_PRIVILEGED,
     "Those who may also run jobs and write to ingest."},
    {"access.edit", parse_list, AT(access.edit), "", SETTING_PRIVILEGED,
     "Those who may also edit definitions, and purge or drop cubes."},
    {"server.memory", parse_memory, AT(server.memory_bytes), "auto", SETTING_GLOBAL,
     "For all queries and jobs together. auto is half of the host's or the control group's memory."},
    {"server.source_roots", parse_list, AT(server.source_roots), ".", SETTING_GLOBAL,
     "The folders from which editors other than the mounting user may take sources. . is the store."},
    {"server.lock", parse_lock, AT(server.lock), "file", SETTING_GLOBAL,
     "What lets one engine at a time build a cube: file or zookeeper."},
    {"server.zookeeper", parse_name, AT(server.zookeeper), "localhost:2181", SETTING_GLOBAL,
     "HOST:PORT, or several between commas."},
    {"mail.enabled", parse_bool, AT(mail.enabled), "false", SETTING_GLOBAL,
     "true sends a mail when a job ends."},
    {"mail.host", parse_text, AT(mail.host), "", SETTING_GLOBAL,
     "HOST, HOST:PORT or smtps://HOST."},
    {"mail.username", parse_text, AT(mail.username), "", SETTING_GLOBAL,
     "If the server asks for a login."},
    {"mail.password", parse_text, AT(mail.password), "", SETTING_GLOBAL | SETTING_VERBATIM,
     "Never shown in logs or in effective.ini."},
    {"mail.sender", parse_text, AT(mail.sender), "", SETTING_GLOBAL,
     "The From address; cuboidfs at this host unless set."},
    {"mail.admins", parse_list, AT(mail.admins), "", SETTING_GLOBAL,
     "Addresses that hear of every job."},
    {"mail.starttls", parse_bool, AT(mail.starttls), "true", SETTING_GLOBAL,
     "true uses STARTTLS where it is offered, and never logs in without it."},
    {"mail.ca_file", parse_text, AT(mail.ca_file), "", SETTING_GLOBAL,
     "Certificates to trust in place of the host's."},
    {"shutdown.deadline", parse_deadline, AT(shutdown.deadline_ms), "10s", SETTING_GLOBAL,
     "The daemon exits this long after it is told to, whatever still runs."},
    {"shutdown.query_cancel_period", parse_duration, AT(shutdown.query_cancel_period_ms), "60s", SETTING_GLOBAL,
     "Running work is cancelled this long before the deadline, but at most 20% of it. 0 never cancels."},
};
/* clang-format on */

const size_t setting_row_count = G_N_ELEMENTS(setting_rows);

const SettingRow *setting_find(const char *key)
{
    for (const SettingRow *row = setting_rows; row < setting_rows + setting_row_count; row++)
        if (setting_is_pattern(row) ? g_pattern_match_simple(row->key, key) : g_ascii_strcasecmp(row->key, key) == 0)
            return row;
    return NULL;
}
