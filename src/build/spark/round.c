/* The folder holds `setup`; the driver's `ready`, with its number of slots; for each round N a file of that name, with
 * a line for the driver and then the order; and for each of its tasks N.INDEX, with an Error and then the result. */
#include "build/spark/round.h"

#include "base/file.h"
#include "build/spark/application.h"
#include "build/spark/spark.h"
#include "cuboidfs/spark.h"

#include <unistd.h>

enum { POLL_US = 5000, MESSAGE_MAX_BYTES = 1 << 30 };

static const SparkStep *const steps[] = {&spark_measure_step, &spark_scan_step, &spark_merge_step, &spark_recode_step,
                                         &spark_cuboid_step};

/* What all tasks of a build share. */
typedef struct {
    const char *version;
    const char *name, *store_path, *folder_path;
    const char *definition_file, *definition;
    Settings settings;
} Setup;

/* clang-format off */
static const RecordType setup_record = RECORD_TYPE(Setup,
    RECORD_TEXT(Setup, version),
    RECORD_TEXT(Setup, name),
    RECORD_TEXT(Setup, store_path),
    RECORD_TEXT(Setup, folder_path),
    RECORD_TEXT(Setup, definition_file),
    RECORD_TEXT(Setup, definition),
    RECORD_NUMBER(Setup, settings.build.memory_bytes),
    RECORD_NUMBER(Setup, settings.build.spill_codec),
    RECORD_NUMBER(Setup, settings.storage.shard_bytes),
    RECORD_NUMBER(Setup, settings.storage.codec),
    RECORD_NUMBER(Setup, settings.storage.flat_codec),
);
/* clang-format on */

struct Spark {
    const Build *build;
    const char *folder;
    Application *application; /* NULL before the first round */
    size_t slot_count;
    unsigned round_count;
};

static bool save_message(const char *path, Slice head, const RecordType *type, const void *record, Error *error)
{
    g_autoptr(Arena) arena = arena_new(NULL);
    Slice body = record_encode(arena, type, record);
    g_autoptr(GString) message = g_string_new_len(head.data, (gssize)head.length);
    g_string_append_len(message, body.data, (gssize)body.length);
    return file_save(path, message->str, message->len, error);
}

static bool load_message(Arena *arena, const char *path, Slice *message, Error *error)
{
    message->data = arena_own(arena, file_load(path, MESSAGE_MAX_BYTES, &message->length, error), g_free);
    return message->data;
}

static void *decode_after(Arena *arena, const RecordType *type, Slice message, size_t head_bytes, Error *error)
{
    head_bytes = MIN(head_bytes, message.length);
    return record_decode(arena, type, (Slice){message.data + head_bytes, message.length - head_bytes}, error);
}

Spark *spark_new(const Build *build)
{
    if (build->request->settings->build.engine != ENGINE_SPARK)
        return NULL;
    Spark spark = {build, .folder = folder_desk_path(build->folder)};
    return arena_copy(build->arena, &spark, sizeof spark);
}

static bool wait_for(const Spark *spark, const char *path, Error *error)
{
    while (task_check(spark->build->task, error)) {
        if (access(path, F_OK) == 0)
            return true;
        if (!application_check(spark->application, error))
            return false;
        g_usleep(POLL_US);
    }
    return false;
}

static double seconds_since(int64_t start_us)
{
    return (double)(g_get_monotonic_time() - start_us) / SECOND_US;
}

static bool start(Spark *spark, Error *error)
{
    const Build *build = spark->build;
    const BuildSite *site = &build->request->site;
    Setup setup = {PACKAGE_VERSION,          site->name,
                   site->store_path,         folder_path(build->folder),
                   build->definition->file,  build->definition->text,
                   *build->request->settings};
    int64_t start_us = g_get_monotonic_time();
    if (!save_message(arena_printf(build->arena, "%s/setup", spark->folder), slice_of(""), &setup_record, &setup,
                      error))
        return false;
    spark->application = application_start(build, spark->folder, error);
    const char *ready_path = arena_printf(build->arena, "%s/ready", spark->folder);
    Slice ready;
    if (!spark->application || !wait_for(spark, ready_path, error) ||
        !load_message(build->arena, ready_path, &ready, error))
        return false;
    spark->slot_count = g_ascii_strtoull(ready.data, NULL, 10);
    build_log(build, "spark: starting took %.3f s", seconds_since(start_us));
    return true;
}

bool spark_count_slots(Spark *spark, size_t *count, Error *error)
{
    bool is_started = spark->application || start(spark, error);
    *count = spark->slot_count;
    return is_started;
}

static void *take_result(const Spark *spark, const SparkStep *step, const char *path, Arena *arena, Error *error)
{
    Slice message;
    if (!wait_for(spark, path, error) || !load_message(arena, path, &message, error))
        return NULL;
    void *result = decode_after(arena, step->result, message, sizeof *error, error);
    if (!result)
        return NULL;
    memcpy(error, message.data, sizeof *error);
    return error->code == ERROR_NONE ? result : NULL;
}

bool spark_round(Spark *spark, const SparkStep *step, const void *order, size_t task_count, Arena *arena,
                 void **results, Error *error)
{
    memset((void *)results, 0, task_count * sizeof *results);
    if (!task_count)
        return true;
    if (!spark->application && !start(spark, error))
        return false;
    int64_t start_us = g_get_monotonic_time();
    const char *path = arena_printf(arena, "%s/%u", spark->folder, ++spark->round_count);
    if (!save_message(path, slice_of(arena_printf(arena, "%s %zu\n", step->name, task_count)), step->order, order,
                      error))
        return false;
    for (size_t i = 0; i < task_count; i++) {
        results[i] = take_result(spark, step, arena_printf(arena, "%s.%zu", path, i), arena, error);
        if (!results[i])
            return false;
        if (step->shows_progress)
            build_progress_reading(spark->build, (double)(i + 1) / (double)task_count);
    }
    build_log(spark->build, "spark: %zu %s tasks took %.3f s", task_count, step->name, seconds_since(start_us));
    return true;
}

static const Setup *load_setup(Arena *arena, const char *round_path, Error *error)
{
    g_autofree char *folder = g_path_get_dirname(round_path);
    Slice message;
    if (!load_message(arena, arena_printf(arena, "%s/setup", folder), &message, error))
        return NULL;
    const Setup *setup = record_decode(arena, &setup_record, message, error);
    if (!setup || g_strcmp0(setup->version, PACKAGE_VERSION) == 0)
        return setup;
    error_set(error, ERROR_UNSUPPORTED, "this executor has cuboidfs %s, but the build has %s", PACKAGE_VERSION,
              setup->version);
    error_hint(error, "install the same version on every host");
    return NULL;
}

static const SparkStep *find_step(Slice message, Error *error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        if (g_str_has_prefix(message.data, steps[i]->name))
            return steps[i];
    }
    error_set(error, ERROR_INVALID, "the round names no step");
    return NULL;
}

static bool run_task(const Setup *setup, const char *round_path, size_t index, Task *task, Error *error)
{
    g_autoptr(Folder) folder = folder_new(setup->folder_path, task_budget(task));
    g_autoptr(Arena) arena = arena_new(task);
    BuildRequest request = {
        .site = {setup->name, setup->store_path, .folder = folder}, .settings = &setup->settings, .task = task};
    Build build = {&request, task, folder, .arena = arena};
    build.definition = definition_parse(arena, setup->definition_file, slice_of(setup->definition), error);
    Slice message;
    if (!build.definition || !load_message(arena, round_path, &message, error))
        return false;
    const SparkStep *step = find_step(message, error);
    void *order = step ? decode_after(arena, step->order, message, strcspn(message.data, "\n") + 1, error) : NULL;
    if (!order)
        return false;
    void *result = arena_zalloc(arena, step->result->bytes);
    Error outcome = {0};
    if (step->run(&build, order, index, result, &outcome) && task_check_pages(task, &outcome))
        outcome.code = ERROR_NONE;
    return save_message(arena_printf(arena, "%s.%zu", round_path, index), (Slice){(char *)&outcome, sizeof outcome},
                        step->result, result, error);
}

bool cuboidfs_spark_task(const char *round_path, size_t index, unsigned threads, CuboidfsError *error)
{
    g_autoptr(Arena) arena = arena_new(NULL);
    const Setup *setup = load_setup(arena, round_path, error);
    if (!setup)
        return false;
    g_autoptr(Task) task = task_new(&(TaskOptions){
        .memory_setting = "build.memory", .memory_bytes = setup->settings.build.memory_bytes, .threads = threads});
    return run_task(setup, round_path, index, task, error);
}
