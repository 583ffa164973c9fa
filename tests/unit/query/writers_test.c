#include "../support.h"
#include "given.h"

static bool append(void *text, const void *data, size_t bytes, Error *error)
{
    (void)error;
    return g_string_append_len(text, data, (gssize)bytes);
}

static const char *written_within(Plan *plan, const char *suffix, uint64_t limit_bytes)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!query_write(plan, ending_find(slice_of(suffix)), (Output){append, text, limit_bytes}, &test_error))
        return NULL;
    return arena_strdup(test_arena, text->str);
}

static const char *written(Plan *plan, const char *suffix)
{
    const char *text = written_within(plan, suffix, 0);
    ASSERT_OK(text);
    return text;
}

/* Texts, and beside each its row's number in tenths. */
static Plan *numbered(const char *const *texts, size_t count)
{
    Vector columns[] = {vector_new(test_arena, (Type){TYPE_TEXT, 0}, false, count),
                        vector_new(test_arena, (Type){TYPE_DECIMAL, 1}, false, count)};
    columns[0].nulls = arena_alloc(test_arena, count);
    for (size_t row = 0; row < count; row++) {
        columns[0].nulls[row] = !texts[row];
        columns[0].texts[row] = slice_of(texts[row] ? texts[row] : "");
        columns[1].integers[row] = -(int64_t)row;
    }
    return given_plan((const char *[]){"=t", "n"}, columns, 2, count);
}

static Plan *repeated(const char *text, size_t count, const char *last)
{
    const char **texts = ARENA_ARRAY(test_arena, const char *, count);
    for (size_t row = 0; row < count; row++)
        texts[row] = row + 1 < count ? text : last;
    return numbered(texts, count);
}

#define TEXTS(...) numbered((const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

TEST(csv_quotes_only_where_needed)
{
    ck_assert_str_eq(written(TEXTS("a b", NULL, "", "a,b", "a\"b", "a\nb", "a\rb", "a\tb"), ".raw.csv"),
                     "=t,n\na b,0.0\n,-0.1\n\"\",-0.2\n\"a,b\",-0.3\n\"a\"\"b\",-0.4\n\"a\nb\",-0.5\n\"a\rb\",-0.6\n"
                     "a\tb,-0.7\n");
    ck_assert_str_eq(written(TEXTS("a,b", "a\tb"), ".tsv"), "'=t\tn\na,b\t0.0\n\"a\tb\"\t-0.1\n");
}

TEST(one_comma_among_many_plain_rows_is_quoted)
{
    ck_assert(g_str_has_suffix(written(repeated("plain", 20001, "a,b"), ".csv"), "plain,-1999.9\n\"a,b\",-2000.0\n"));
}

/* Batches of short texts are written ahead, side by side; those of long ones in their turn. */
TEST(many_rows_keep_their_order_whatever_their_length)
{
    enum { COUNT = 9 * BATCH_ROWS + 7 };
    g_autofree char *long_text = g_strnfill(2100, 'x');
    const char **texts = ARENA_ARRAY(test_arena, const char *, COUNT);
    g_autoptr(GString) expected = g_string_new("=t,n\n");
    for (size_t row = 0; row < COUNT; row++) {
        texts[row] = row / BATCH_ROWS == 3 ? long_text : row / BATCH_ROWS == 5 ? "a" : long_text + 2070;
        g_string_append_printf(expected, "%s,%s%zu.%zu\n", texts[row], row ? "-" : "", row / 10, row % 10);
    }
    ck_assert(strcmp(written(numbered(texts, COUNT), ".raw.csv"), expected->str) == 0);
}

TEST(formulas_are_guarded_and_numbers_are_not)
{
    const char *const cases[][2] = {
        {"=1", "'=1"},         {"+a", "'+a"},     {"-1-1", "'-1-1"}, {"@a", "'@a"},   {"\ta", "'\ta"},
        {"-e5", "'-e5"},       {"-", "-"},        {"+1.5", "+1.5"},  {"-1e", "'-1e"}, {"-1.5e-3", "-1.5e-3"},
        {"=a,b", "\"'=a,b\""}, {"\r", "\"'\r\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        ck_assert_str_eq(written(TEXTS(cases[i][0]), ".csv"), arena_printf(test_arena, "'=t,n\n%s,0.0\n", cases[i][1]));
}

TEST(a_small_table_is_written_like_a_result)
{
    g_auto(Buffer) buffer = {0};
    ASSERT_OK(csv_append_row(&buffer, (const char *[]){"a,b", NULL, "=1", "-5"}, 4, &test_error));
    ck_assert(slice_equal((Slice){buffer.data, buffer.length}, slice_of("\"a,b\",,'=1,-5\n")));
}

TEST(json_lines_keep_null_apart_from_empty)
{
    ck_assert_str_eq(written(TEXTS("\"", NULL, ""), ".jsonl"),
                     "{\"=t\":\"\\\"\",\"n\":0.0}\n{\"=t\":null,\"n\":-0.1}\n{\"=t\":\"\",\"n\":-0.2}\n");
}

TEST(aligned_text_counts_what_a_terminal_shows)
{
    ck_assert_str_eq(written(TEXTS("東京", "e\xcc\x81", "a\x1b[\n"), ".txt"),
                     "=t       n\n東京   0.0\ne\xcc\x81     -0.1\na [   -0.2\n");
}

TEST(a_chart_keeps_text_as_text)
{
    const char *svg = written(TEXTS("<script>&\x01", NULL), ".svg");
    ck_assert_ptr_nonnull(strstr(svg, ">&#60;script&#62;&#38; <"));
    ck_assert_ptr_nonnull(strstr(svg, ">(null)<"));
}

TEST(what_does_not_fit_is_refused)
{
    ASSERT_OK(written_within(TEXTS("a"), ".raw.csv", strlen("=t,n\na,0.0\n")));
    ASSERT_FAILS(written_within(TEXTS("a"), ".raw.csv", strlen("=t,n\na,0.0")), "query.max_result");
    ASSERT_FAILS(written_within(repeated("a", 1001, "b"), ".svg", 0), "at most 1000 bars");
#ifdef HAVE_XLSXWRITER_H
    ASSERT_FAILS(written_within(repeated("a", 1 << 20, "b"), ".xlsx", 0), "1048575 rows");
    g_autofree char *long_text = g_strnfill(32768, 'a');
    ASSERT_FAILS(written_within(TEXTS(long_text), ".xlsx", 0), "32,767");
#endif
}
