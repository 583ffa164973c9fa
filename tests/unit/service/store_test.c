#include "../support.h"
#include "cuboidfs/query.h"
#include "service/work.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define OVERRIDE "cubes/c/override.ini"

static CuboidfsStore *store;
static CuboidfsRequest *request;

static void open_store(bool serve)
{
    ASSERT_OK(store = cuboidfs_open(test_folder, &(CuboidfsOptions){.serve = serve}, &test_error));
    request = cuboidfs_request_new(store, getuid());
}

static void close_store(void)
{
    cuboidfs_request_free(request);
    cuboidfs_close(store);
}

static void start(const char *config)
{
    test_write_file("config.ini", config);
    test_write_file("data.csv", "g,v\na,1\nb,2\n");
    test_write_file("cubes/c/cube.ini", "[source]\npath = data.csv\n[dimensions]\ng\n[measures]\nv = sum(v)\n");
    open_store(true);
}

static const char *text_of(const CuboidfsResult *result)
{
    ASSERT_OK(result);
    const char *text = arena_string(test_arena, (Slice){result->data, result->size_bytes});
    cuboidfs_result_unref(result);
    return text;
}

static void assert_codec(const char *codec)
{
    const char *text = text_of(cuboidfs_report(request, "c", "effective.ini", &test_error));
    ck_assert_msg(strstr(text, arena_printf(test_arena, "\nstorage.codec = %s\n", codec)), "the codec is not %s",
                  codec);
}

static CuboidfsResult total(void)
{
    const CuboidfsResult *result;
    ASSERT_OK(cuboidfs_query_lookup(request, "c", "total.csv", &result, &test_error));
    CuboidfsResult copy = *result;
    copy.data = text_of(result);
    return copy;
}

static const char *path_of(const char *name)
{
    return arena_printf(test_arena, "%s/%s", test_folder, name);
}

static void put(int fd, const char *text)
{
    ck_assert_int_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
}

TEST(every_edit_applies_to_the_very_next_request)
{
    start("");
    for (int i = 0; i < 20; i++) {
        const char *codec = i % 2 ? "zstd" : "gzip";
        test_write_file(i % 4 < 2 ? "config.ini" : OVERRIDE, arena_printf(test_arena, "storage.codec = %s", codec));
        if (i % 4 < 2)
            test_write_file(OVERRIDE, "# nothing");
        assert_codec(codec);
    }
    close_store();
}

TEST(a_half_written_file_never_becomes_the_last_valid_one)
{
    test_write_file(OVERRIDE, "storage.codec = zstd\n");
    start("");
    assert_codec("zstd");
    int fd = open(path_of(OVERRIDE), O_WRONLY | O_TRUNC);
    put(fd, "storage.codec = gzip\n");
    assert_codec("gzip");
    put(fd, "nonsense\n");
    close(fd);
    assert_codec("zstd");
    ck_assert(strstr(text_of(cuboidfs_file_error(request, OVERRIDE, &test_error)), OVERRIDE ":2: "));
    close_store();
    open_store(false);
    assert_codec("zstd");
    ASSERT_FAILS(cuboidfs_control(request, "c", "build", &test_error), OVERRIDE ":2: ");
    close_store();
}

TEST(a_file_that_is_moved_away_and_saved_invalid_keeps_its_last_valid_version)
{
    test_write_file(OVERRIDE, "storage.codec = zstd\n");
    start("");
    assert_codec("zstd");
    ck_assert_int_eq(rename(path_of(OVERRIDE), path_of(OVERRIDE "~")), 0);
    ASSERT_OK(cuboidfs_permits(request, "c", CUBOIDFS_READ, &test_error));
    test_write_file(OVERRIDE, "nonsense\n");
    assert_codec("zstd");
    ck_assert_int_eq(unlink(path_of(OVERRIDE)), 0);
    assert_codec("lz4");
    close_store();
}

TEST(a_result_is_cached_until_its_data_or_settings_change)
{
    start("");
    ASSERT_OK(cuboidfs_control(request, "c", "build", &test_error));
    CuboidfsResult first = total();
    ASSERT_OK(cuboidfs_control(request, "c", "build", &test_error));
    ASSERT_OK(cuboidfs_cube_make(request, "unrelated", &test_error));
    ck_assert_uint_eq(total().id, first.id);

    test_write_file("data.csv", "g,v\na,1\nb,2\nc,4\n");
    CuboidfsStore *other = cuboidfs_open(test_folder, &(CuboidfsOptions){0}, &test_error);
    CuboidfsRequest *other_request = cuboidfs_request_new(other, getuid());
    ASSERT_OK(cuboidfs_control(other_request, NULL, "build c", &test_error));
    CuboidfsResult second = total();
    ck_assert_str_eq(second.data, "v\n7\n");
    ck_assert(memcmp(&first.mtime, &second.mtime, sizeof first.mtime) != 0);
    cuboidfs_request_free(other_request);
    cuboidfs_close(other);

    test_write_file(OVERRIDE, "query.cache = 0");
    uint64_t uncached_id = total().id;
    ck_assert(uncached_id != second.id && total().id != uncached_id);
    close_store();
}

static CuboidfsResult sql(const char *text)
{
    const CuboidfsResult *result = cuboidfs_sql(request, text, ".csv", &test_error);
    ASSERT_OK(result);
    CuboidfsResult copy = *result;
    copy.data = text_of(result);
    return copy;
}

static void build_sums(const char *cube, const char *table, const char *rows)
{
    test_write_file(arena_printf(test_arena, "%s.csv", cube), rows);
    test_write_file(arena_printf(test_arena, "cubes/%s/cube.ini", cube),
                    arena_printf(test_arena,
                                 "[source]\npath = %s.csv\ntable = %s\nhistory = mirror\n"
                                 "[measures]\nv = sum(v)\n",
                                 cube, table));
    ASSERT_OK(cuboidfs_control(request, cube, "build", &test_error));
}

TEST(sql_is_cached_until_a_cube_that_it_looked_at_changes)
{
    start("");
    build_sums("a", "facts", "v\n1\n");
    build_sums("b", "other", "v\n2\n");
    uint64_t id = sql("select sum(v) v from a").id;
    ck_assert_str_eq(sql("select sum(v) v from facts").data, "v\n1\n");
    build_sums("b", "facts", "v\n2\n");
    ck_assert_uint_eq(sql("select sum(v) v from a").id, id);
    ASSERT_FAILS(cuboidfs_sql(request, "select sum(v) v from facts", ".csv", &test_error), "2 cubes");

    ASSERT_OK(cuboidfs_control(request, "a", "drop", &test_error));
    ck_assert_str_eq(sql("select sum(v) v from facts").data, "v\n2\n");
    build_sums("a", "a", "v\n4\n");
    ck_assert_str_eq(sql("select sum(v) v from a").data, "v\n4\n");
    build_sums("facts", "facts", "v\n8\n");
    ck_assert_str_eq(sql("select sum(v) v from facts").data, "v\n8\n");
    close_store();
}

TEST(data_outlives_its_folder)
{
    start("");
    ASSERT_OK(cuboidfs_control(request, "c", "build", &test_error));
    ASSERT_FAILS(cuboidfs_permits_rename(request, "c", &test_error), "holds data");
    ck_assert_int_eq(rename(path_of("cubes/c"), path_of("cubes/d")), 0);
    ASSERT_OK(cuboidfs_permits_rename(request, "d", &test_error));
    ASSERT_FAILS(cuboidfs_permits(request, "c", CUBOIDFS_READ, &test_error), "no cube");
    ck_assert(g_str_has_prefix(text_of(cuboidfs_report(request, "d", "status", &test_error)), "state: empty"));
    ck_assert_int_eq(rename(path_of("cubes/d"), path_of("cubes/c")), 0);
    ck_assert_str_eq(total().data, "v\n3\n");
    test_write_file(OVERRIDE, "storage.codec = zstd\n");
    assert_codec("zstd");
    close_store();
}

static int64_t drain_ms(const char *config)
{
    test_write_file("config.ini", config);
    return cuboidfs_drain_ms(store);
}

TEST(the_cancel_period_is_at_most_a_fifth_of_the_deadline)
{
    start("# defaults");
    ck_assert_int_eq(cuboidfs_drain_ms(store), 8000);
    ck_assert_int_eq(drain_ms("shutdown.deadline = 10m"), 540000);
    ck_assert_int_eq(drain_ms("shutdown.query_cancel_period = 1s"), 9000);
    ck_assert_int_eq(drain_ms("shutdown.query_cancel_period = 0"), 10000);
    close_store();
}

/* Returns whether work that never ends was cancelled. */
static bool shut_down_on_stuck_work(const char *config)
{
    start(config);
    g_autoptr(Task) task = task_new(&(TaskOptions){0});
    Work work = {.kind = WORK_JOB, .task = task};
    ASSERT_OK(work_begin(store, &work, &test_error));
    ck_assert(!cuboidfs_shutdown(store));
    const CuboidfsResult *result;
    ASSERT_FAILS(cuboidfs_query_lookup(request, "c", "total.csv", &result, &test_error), "shutting down");
    ASSERT_FAILS(cuboidfs_control(request, "c", "build", &test_error), "shutting down");
    ASSERT_FAILS(cuboidfs_ingest_open(request, "c", &test_error), "shutting down");
    work_end(store, &work);
    ck_assert(cuboidfs_shutdown(store));
    close_store();
    return !task_check(task, &test_error);
}

TEST(a_shutdown_cancels_and_then_gives_up)
{
    ck_assert(shut_down_on_stuck_work("shutdown.deadline = 50ms"));
    ck_assert(!shut_down_on_stuck_work("shutdown.deadline = 50ms\nshutdown.query_cancel_period = 0"));
}

TEST(a_shutdown_absorbs_the_last_ingested_rows)
{
    start("");
    ASSERT_OK(cuboidfs_control(request, "c", "build", &test_error));
    CuboidfsIngest *ingest = cuboidfs_ingest_open(request, "c", &test_error);
    ASSERT_OK(cuboidfs_ingest_write(ingest, "a,10\nb,100", 10, &test_error));
    cuboidfs_ingest_close(ingest);
    close_store();
    ASSERT_OK(store = cuboidfs_open(test_folder, &(CuboidfsOptions){.read_only = true}, &test_error));
    request = cuboidfs_request_new(store, getuid());
    ck_assert_str_eq(total().data, "v\n113\n");
    close_store();
}
