#include "targets.h"

#include "base/format.h"
#include "base/number.h"
#include "cuboidfs/control.h"
#include "cuboidfs/query.h"
#include "source/spelling.h"

static const char *write_file(const Bench *bench, const char *name, Slice content)
{
    const char *path = arena_printf(bench->arena, "%s/%s", bench->folder, name);
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0700);
    if (!g_file_set_contents_full(path, content.data, (gssize)content.length, G_FILE_SET_CONTENTS_NONE, 0600, NULL))
        g_error("cannot write %s", path);
    return path;
}

static bool take_rows(void *column_count, const SourceBatch *batch, Error *error G_GNUC_UNUSED)
{
    for (size_t column = 0; column < *(size_t *)column_count; column++) {
        for (size_t row = 0; row < batch->count; row++) {
            char room[FORMAT_MAX];
            Slice text = format_value(room, vector_get(&batch->columns[column], row));
            g_assert(!text.length || memchr(text.data, 0, text.length) ||
                     g_utf8_validate_len(text.data, text.length, NULL));
        }
    }
    return true;
}

static bool take_reject(void *context G_GNUC_UNUSED, const SourceReject *reject, Error *error G_GNUC_UNUSED)
{
    g_assert(reject->line > 0 && *reject->cause);
    return true;
}

static void read_source(const Bench *bench, SourceFormat format, Slice content)
{
    enum { PASSES_MAX = 20 };
    SourceSpec spec = {.path = write_file(bench, "input", content), .format = format, .bad_rows = content.length % 2};
    Source source = {.spec = &spec, .folder = bench->folder, .task = bench->task};
    SourceFile *file;
    SourceLayout layout;
    size_t count;
    Error error;
    if (!source_list(&source, bench->arena, &file, &count, &error) || count != 1 ||
        !source_describe(&source, bench->arena, file, 1, true, &layout, &error))
        return;
    SourceColumn *columns = ARENA_NEW(bench->arena, SourceColumn, layout.count);
    for (size_t i = 0; i < layout.count; i++)
        columns[i].name = layout.names[i];
    SourceReceiver receiver = {columns, layout.count, take_rows, take_reject, &layout.count, true, NULL};
    /* Without a guess, every type is found by reading again. */
    if (content.length % 3 && !source_guess(&source, file, 1, columns, layout.count, &error))
        return;
    for (size_t pass = 0; source_read(&source, &(SourcePart){.file = file}, 1, &receiver, &error) == SOURCE_AGAIN;
         pass++)
        g_assert(pass < PASSES_MAX);
}

static void fuzz_csv(const Bench *bench, Slice input)
{
    read_source(bench, SOURCE_FORMAT_CSV, input);
}

static void fuzz_lines(const Bench *bench, Slice input)
{
    read_source(bench, input.length && *input.data == '{' ? SOURCE_FORMAT_JSONL : SOURCE_FORMAT_COMBINED, input);
}

/* Only parsed: a definition may name any file or server. */
static void fuzz_definition(const Bench *bench, Slice input)
{
    Error error;
    const Definition *definition = definition_parse(bench->arena, "cube.ini", input, &error);
    const Definition *again =
        definition ? definition_parse(bench->arena, "cube.ini", slice_of(definition->text), &error) : NULL;
    g_assert(!definition || (again && definition_equal(definition, again)));
}

static void assert_reads_back(Value value)
{
    char room[FORMAT_MAX];
    Value again;
    if (type_is_exact(value.type))
        g_assert(number_parse(format_value(room, value), &again) && again.integer == value.integer);
}

static void fuzz_values(const Bench *bench, Slice input)
{
    Slice text = {arena_string(bench->arena, input), input.length};
    SpelledNumber number;
    SpelledTime time;
    Value value;
    char room[FORMAT_MAX];
    for (size_t hint = 0; hint < 3; hint++) {
        if (spelling_read_number(text, ".,"[hint], &number))
            spelling_is_float(&number, spelling_to_float(&number));
        if (spelling_read_time(text, (DateOrder)hint, &time))
            format_timestamp(room, time.time_us);
    }
    if (number_parse(text, &value))
        assert_reads_back(value);
    /* A NUL parts a date_format from its date. */
    size_t start = strlen(text.data) + 1;
    TimeFormat format = spelling_time_format(text.data);
    if (start <= text.length)
        spelling_read_formatted_time((Slice){text.data + start, text.length - start}, &format, &time);
}

static const char ROWS[] =
    "t,g,k,v,f,ok\n2024-03-10 07:30:00,a,1,1.50,1e3,true\n2024-11-03 06:00:00,\"b,c\",2,-2.25,,false\n"
    ",,9000000000000000000,,-0.5,\n";
static const char DEFINITION[] = "[source]\npath = rows.csv\n[lookup l]\npath = l.csv\non = k = id\n"
                                 "[time]\ncolumn = t\nzone = UTC\n[dimensions]\ng\nk\nf\nok\n"
                                 "[measures]\nn = count(*)\ns = sum(v)\nu = count(distinct g)\np = previous(s)\n"
                                 "[cuboid days]\ndimensions = day_start, g\n";

/* Built at the first call, and never closed. */
static CuboidfsRequest *request_of_cube(const Bench *bench)
{
    static CuboidfsRequest *request;
    Error error;
    if (request)
        return request;
    write_file(bench, "config.ini", slice_of("query.cache = 0\nquery.timeout = 2s\nserver.memory = 512M\n"));
    write_file(bench, "rows.csv", slice_of(ROWS));
    write_file(bench, "l.csv", slice_of("id,name\n1,one\n"));
    write_file(bench, "cubes/c/cube.ini", slice_of(DEFINITION));
    CuboidfsStore *store = cuboidfs_open(bench->folder, &(CuboidfsOptions){0}, &error);
    if (!store || !cuboidfs_control(request = cuboidfs_request_new(store, geteuid()), "c", "build", &error))
        g_error("%s", error.message);
    return request;
}

static void visit_entry(void *context G_GNUC_UNUSED, const char *name, CuboidfsEntryKind kind G_GNUC_UNUSED)
{
    g_assert(*name && !strchr(name, '/'));
}

static void fuzz_path(const Bench *bench, Slice input)
{
    CuboidfsRequest *request = request_of_cube(bench);
    const char *path = arena_string(bench->arena, input);
    const CuboidfsResult *result = NULL;
    Error error;
    if (cuboidfs_query_lookup(request, "c", path, &result, &error) && !result)
        cuboidfs_query_list(request, "c", path, visit_entry, NULL, &error);
    cuboidfs_result_unref(result);
}

static void fuzz_sql(const Bench *bench, Slice input)
{
    Error error;
    cuboidfs_result_unref(cuboidfs_sql(request_of_cube(bench), arena_string(bench->arena, input), ".csv", &error));
}

const Target targets[] = {
    {"csv", fuzz_csv},       {"lines", fuzz_lines}, {"definition", fuzz_definition},
    {"values", fuzz_values}, {"path", fuzz_path},   {"sql", fuzz_sql},
    {"block", fuzz_block},   {"state", fuzz_state}, {NULL, NULL},
};

void target_run(const Target *target, const char *folder, Slice input)
{
    g_autoptr(Task) task =
        task_new(&(TaskOptions){.memory_setting = "fuzzing", .memory_bytes = 256 << 20, .threads = 1});
    g_autoptr(Arena) arena = arena_new(task);
    target->run(&(Bench){task, arena, folder}, input);
}
