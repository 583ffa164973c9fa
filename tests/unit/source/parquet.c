#include "reader.h"

#ifdef DUCKDB_LIBRARY

#include "base/library.h"

#include <duckdb.h>

#define WRITER_FUNCTIONS(X) X(duckdb_open) X(duckdb_connect) X(duckdb_query) X(duckdb_disconnect) X(duckdb_close)
LIBRARY_DEFINE(writer, DUCKDB_LIBRARY, WRITER_FUNCTIONS)

#ifdef __SANITIZE_THREAD__
/* ThreadSanitizer cannot see the atomics within libduckdb. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race:libduckdb.so";
}
#endif

static void write_parquet(const char *name, const char *query)
{
    duckdb_database database;
    duckdb_connection connection;
    ASSERT_OK(library_load(&writer_library, &test_error));
    ck_assert(!writer.duckdb_open(NULL, &database) && !writer.duckdb_connect(database, &connection));
    const char *copy = arena_printf(test_arena, "set threads = 1; copy (%s) to '%s' (format parquet)", query,
                                    test_write_file(name, ""));
    ck_assert_int_eq(writer.duckdb_query(connection, copy, NULL), DuckDBSuccess);
    writer.duckdb_disconnect(&connection);
    writer.duckdb_close(&database);
}

TEST(parquet_keeps_its_types)
{
    write_parquet("t/k=1/a",
                  "from (values (1::int, 1.5::decimal(9, 2), 0.1::double, '12', date '2024-01-02', "
                  "timestamptz '2024-01-02 03:04:05+02', true, {'x': 'a text of some length'}, 2.5::decimal(38, 1)),"
                  "(null, null, null, '', null, null, null, null, null)) t(i, d, f, s, day, at, b, o, wide)");
    ck_assert_str_eq(reader_read(&(Reader){.spec.path = "t"}),
                     "i:int d:decimal(2) f:float s:text day:date at:timestamp b:bool o.x:text wide:decimal(1) k:int\n"
                     "1|1.50|0.1|12|2024-01-02|2024-01-02 01:04:05|true|a text of some length|2.5|1\n"
                     "~|~|~||~|~|~|~|~|1\n");
}

TEST(parquet_files_of_different_types_widen)
{
    write_parquet("t/a", "select i as v, timestamp '2024-07-01 12:00:00' as t from range(10000) r(i)");
    write_parquet("t/b", "select 0.5 as v, null::timestamp as t");
    Reader reader = {.spec.path = "t",
                     .shows_lines = true,
                     COLUMNS({.name = "v"}, {.name = "t", .zone = zone_find("Europe/Berlin", &test_error)})};
    ASSERT_HOLDS(reader_read(&reader), "\n10000: 9999.0|2024-07-01 10:00:00\n1: 0.5|~\n");
    Source source = reader_source(&reader);
    SourceMatch match;
    ASSERT_OK(source_match(&source, reader.parts->file, &reader.parts->whole, 1, &match, &test_error));
    ck_assert(match.is_whole);
}

/* The second name would hide the row numbers by which the file is shared out. */
TEST(parquet_of_several_row_groups_gives_each_row_once_with_its_number)
{
    enum { ROW_COUNT = 260000 };
    const char *const names[] = {"v", "File_Row_Number"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        write_parquet(names[i], arena_printf(test_arena, "select -i as %s from range(%d) r(i)", names[i], ROW_COUNT));
        const char *lines = reader_read(&(Reader){.spec.path = names[i], .shows_lines = true});
        uint8_t *seen = arena_zalloc(test_arena, ROW_COUNT);
        size_t count = 0;
        for (char *at = strchr(lines, '\n') + 1; *at; at++) {
            int64_t line = g_ascii_strtoll(at, &at, 10), value = g_ascii_strtoll(at + 1, &at, 10);
            count += line == 1 - value && !seen[line - 1]++ ? 1 : ROW_COUNT;
        }
        ck_assert_uint_eq(count, ROW_COUNT);
    }
    write_parquet("none", "select 1 as v where false");
    ck_assert_str_eq(reader_read(&(Reader){.spec.path = "none"}), "v:int\n");
}

TEST(bad_parquet)
{
    write_parquet("nan", "select 'nan'::double as v");
    ASSERT_HOLDS(reader_read(&(Reader){.spec.path = "nan", COLUMNS({.name = "v", .demand = DEMAND_NUMBER})}),
                 "nan:1: column \"v\" needs a number, found \"NaN\"");
    ASSERT_REFUSES("PAR1\x15 and no more of it", "data: cannot read it as Parquet");
}

#else

TEST(parquet_is_refused_by_name)
{
    ASSERT_REFUSES("PAR1\x15", "built without Parquet");
}

#endif
