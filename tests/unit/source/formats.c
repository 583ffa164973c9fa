/* Paths, JSON Lines, web logs, Hive's layout and events. */
#include "reader.h"

#include <unistd.h>

static const char *list(Reader *reader)
{
    Source source = reader_source(reader);
    SourceFile *files;
    size_t count;
    if (!source_list(&source, test_arena, &files, &count, &test_error))
        return test_error_text();
    const char *names = "";
    for (size_t i = 0; i < count; i++)
        names = arena_printf(test_arena, "%s%s%s", names, i ? " " : "", files[i].name);
    return names;
}

#define ASSERT_LISTS(pattern, expected) ck_assert_str_eq(list(&(Reader){.spec.path = (pattern)}), expected)

static void link_to(const char *target, const char *name)
{
    ck_assert_int_eq(symlink(target, arena_printf(test_arena, "%s/%s", test_folder, name)), 0);
}

TEST(paths)
{
    static const char *const names[] = {"d/b.csv",     "d/a.csv",     "d/a.csv~",  "d/.hidden", "d/_SUCCESS",
                                        "d/s/t/c.csv", "x [1]/e.csv", "d/#a.csv#", "u/_1.csv"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        test_write_file(names[i], "");
    link_to("..", "d/s/loop");
    ASSERT_LISTS("d", "d/a.csv d/b.csv d/s/t/c.csv");
    ASSERT_LISTS("./d/?.csv*", "d/a.csv d/b.csv");
    ASSERT_LISTS("d/**/c.csv", "d/s/t/c.csv");
    ASSERT_LISTS("x [1]/*.csv", "x [1]/e.csv");
    ASSERT_LISTS("d/_SUCCESS", "d/_SUCCESS");
    ASSERT_LISTS("u/*.csv", "u/_1.csv");
    ASSERT_LISTS("none/*.csv", "");
}

TEST(roots_hold_for_links_too)
{
    const char *const roots[] = {arena_printf(test_arena, "%s/open", test_folder), NULL};
    test_write_file("open/a.csv", "");
    test_write_file("open/config.ini", "");
    test_write_file("open-not/b.csv", "");
    link_to("../open-not/b.csv", "open/b.csv");
    ck_assert_str_eq(list(&(Reader){.spec.path = "open/a.csv", .roots = roots}), "open/a.csv");
    ASSERT_HOLDS(list(&(Reader){.spec.path = "open/b.csv", .roots = roots}), "server.source_roots");
    ASSERT_HOLDS(list(&(Reader){.spec.path = "open/config.ini", .roots = roots}), "server.source_roots");
}

TEST(columns_match_by_name_across_files)
{
    g_autoptr(GString) expected = g_string_new("a:int b:decimal(1)\n");
    for (int i = 0; i < 60; i++) {
        test_write_file(
            arena_printf(test_arena, "d/%02d", i),
            arena_printf(test_arena, i % 2 ? "B;a\n%2$s;%1$d\n" : "a,b\n%d,%s\n", i, i == 50 ? "0.5" : "1"));
        g_string_append_printf(expected, "%d|%s\n", i, i == 50 ? "0.5" : "1.0");
    }
    ck_assert_str_eq(reader_read(&(Reader){.spec.path = "d"}), expected->str);
}

TEST(a_file_may_have_fewer_columns_but_not_other_ones)
{
    test_write_file("d/1", "A\n1\n");
    test_write_file("d/2", "b,a\n2024-01-31,2\n");
    ck_assert_str_eq(reader_read(&(Reader){.spec.path = "d"}), "A:int b:date\n1|~\n2|2024-01-31\n");
    ASSERT_HOLDS(reader_read(&(Reader){.spec.path = "d", COLUMNS({.name = "b", .demand = DEMAND_TIME})}),
                 "d/1: the file has no column \"b\"");
    test_write_file("d/3", "renamed,a\n2024-02-01,3\n");
    ASSERT_HOLDS(reader_read(&(Reader){.spec.path = "d", COLUMNS({.name = "b"})}), "d/3: the file has no column \"b\"");
}

TEST(json_lines)
{
    ASSERT_READS("{\"a\":1,\"u\":{\"id\":\"x\\n\\u00e9\\ud83d\\ude00\",\"at\":{\"z\":true}},\"l\":[1,{\"a\":[]}]}\r\n\n"
                 " { \"u\" : { \"id\" : \"\" } , \"A\" : -2.5, \"l\": null, \"new\": \"2024-01-31\" }\n{}\n",
                 "a:decimal(1) u.id:text u.at.z:bool l:text new:date\n"
                 "1: 1.0|x\né😀|true|[1,{\"a\":[]}]|~\n3: -2.5||~|~|2024-01-31\n4: ~|~|~|~|~\n",
                 .shows_lines = true);
    ASSERT_READS("{\"u\":{\"a\":1}}\n", "u:text\n{\"a\":1}\n", COLUMNS({.name = "u"}));
    ASSERT_READS("{\"a\":9007199254740993}\n", "a:int\n9007199254740993\n");
    ASSERT_READS("{\"a\":1}\n{\"a\":",
                 "a:int\n1\n2! the line is not one JSON object: a value is missing at byte 6...\n");
}

TEST(bad_json)
{
    static const char *const lines[] = {
        "{\"a\":1,}", "{\"a\" 1}",   "{a:1}",        "{\"a\":1} x",         "[1]",
        "{\"a\":\"x", "{\"b\":nul}", "{\"b\":[1,]}", "{\"a\":\"\\ud83d\"}", "{\"a\":\"\\"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        ASSERT_REFUSES(arena_printf(test_arena, "{\"a\":0}\n%s\n{\"a\":\"2\"}\n", lines[i]),
                       "error: data:2: the line is not one JSON object");
    g_autofree char *brackets = g_strnfill(100000, '[');
    ASSERT_REFUSES(arena_printf(test_arena, "{\"a\":%s\n", brackets), "nested too deeply");
    ASSERT_REFUSES("[\n{\"a\":1}\n]\n", "data: the file is one JSON array, not JSON Lines");
    ASSERT_REFUSES("{\n \"a\": 1\n}\n", "laid out over several lines");
}

TEST(combined_logs)
{
    ASSERT_READS(
        "10.0.0.1 - ann [10/Oct/2023:13:55:36 -0700] \"GET /a?b=1 HTTP/1.1\" 200 2326 \"-\" \"Fox \\\"1\\\"\" 0.2\n"
        "::1 - - [10/Oct/2023:13:55:37 +0000] \"\\x16\\x03\" 400 -\n",
        "remote_addr:text remote_user:text time:timestamp method:text path:text query_string:text "
        "protocol:text status:int bytes:int referer:text user_agent:text\n"
        "10.0.0.1|ann|2023-10-10 20:55:36|GET|/a|b=1|HTTP/1.1|200|2326|~|Fox \\\"1\\\"\n"
        "::1|~|2023-10-10 13:55:37|~|\\x16\\x03|~|~|400|~|~|~\n");
    ASSERT_REFUSES("hello\n", "data:1: the line is not in the combined log format",
                   .spec.format = SOURCE_FORMAT_COMBINED);
}

TEST(hive_layout)
{
    static const char rows[] = "\"x\0011\n\\N\001\\N\n\0012\n";
    test_write_file("t/day=2024-01-01/land=a%2Fb/000000_0", rows);
    test_write_file("t/day=2024-01-02/land=__HIVE_DEFAULT_PARTITION__/000000_0", rows);
    Reader reader = {.spec = {.path = "t", .columns = NAMES("s", "n")}};
    ck_assert_str_eq(reader_read(&reader), "s:text n:int day:date land:text\n"
                                           "\"x|1|2024-01-01|a/b\n~|~|2024-01-01|a/b\n|2|2024-01-01|a/b\n"
                                           "\"x|1|2024-01-02|~\n~|~|2024-01-02|~\n|2|2024-01-02|~\n");
    ck_assert_uint_ne(reader.parts[0].whole.hash, reader.parts[1].whole.hash);
}

TEST(packings_that_are_not_read_are_named)
{
    ASSERT_REFUSES("PK\x03\x04 and so on",
                   "data: the file is a zip archive or a spreadsheet's workbook; save it as CSV");
}

TEST(a_bad_event_takes_no_other_with_it)
{
    Reader reader = {COLUMNS({.name = "g"}, {.name = "v", .demand = DEMAND_NUMBER}), .shows_lines = true};
    SourceLayout layout = {(const char *[]){"g", "v"}, 2, .delimiter = ','};
    ck_assert_str_eq(reader_read_events(&reader, &layout,
                                        "G,V\na,1\n{\"v\": 2.5, \"g\": \"b\"}\n\"open,3\nc,4\n\"d\ne\",5\nhello\n"
                                        "f,x\n{\"v\":\n\"g\",6\n"),
                     "g:text v:decimal(1)\n2: a|1.0\n3: b|2.5\n4! a quote is left open\n5: c|4.0\n6: d\ne|5.0\n"
                     "8! the row has 1 cells for 2 columns\n9! column \"v\" needs a number, found \"x\"\n"
                     "10! the line is not one JSON object: a value is missing at byte 6\n11: g|6.0\n");
}

TEST(json_events_use_points_in_a_cube_with_decimal_commas)
{
    Reader reader = {COLUMNS({.name = "v", .origin = FORM_RECORDED, .form = {{TYPE_DECIMAL, 3}, .decimal_mark = ','}})};
    SourceLayout layout = {(const char *[]){"v"}, 1, .delimiter = ';'};
    ck_assert_str_eq(reader_read_events(&reader, &layout, "1.234\n{\"v\":1.234}\n"), "v:decimal(3)\n1234.000\n1.234\n");
}

TEST(csv_events_may_lack_a_column_only_if_allowed)
{
    Reader reader = {COLUMNS({.name = "v"}, {.name = "later"})};
    SourceLayout layout = {(const char *[]){"v"}, 1, .delimiter = ','};
    ASSERT_HOLDS(reader_read_events(&reader, &layout, "1\n"), "1! the line is no JSON object");
    layout.allows_missing = true;
    ck_assert_str_eq(reader_read_events(&reader, &layout, "1\n"), "v:int later:null\n1|~\n");
}
