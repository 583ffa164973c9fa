#include "expr/statement.h"
#include "table.h"

#include <limits.h>
#include <pthread.h>

static const char *repeated(const char *head, const char *middle, const char *tail, int count)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; i < 2 * count + 1; i++)
        g_string_append(text, i == count ? middle : (const char *[]){head, tail}[i > count]);
    return arena_own(test_arena, g_string_free(text, false), g_free);
}

static const Select *parsed(const char *text)
{
    const Statement *statement = statement_parse(test_arena, text, &test_error);
    return statement ? statement->select : NULL;
}

TEST(keywords_can_be_columns)
{
    ASSERT_GIVES("group", "1|2|3|4");
    ASSERT_GIVES("user + `Order Date` + \"group\"", "3|6|9|12");
    ASSERT_REFUSED("group + 1", "write it in double quotes: \"group\"");
    ASSERT_REFUSED("sum(order)", "write it in double quotes: \"order\"");
}

TEST(errors_say_where)
{
    ASSERT_REFUSED("'é' ||\n  nothing", "no column \"nothing\"");
    ck_assert(test_error.line == 2 && test_error.column == 3);
    ASSERT_REFUSED("'é' + * 2", "syntax error at \"*\"");
    ck_assert(test_error.line == 1 && test_error.column == 7);
    ASSERT_REFUSED("i +", "ends too soon");
    ASSERT_REFUSED("i) from (x", "never opened");
    ASSERT_REFUSED("s = 'x", "never closed");
    ASSERT_REFUSED("lenght(s)", "length");
    ASSERT_REFUSED("left(s)", "takes 2 arguments, not 1");
    ASSERT_REFUSED("i << 1", "operator \"<<\" is not supported");
}

TEST(depth_is_limited_before_parsing)
{
    ASSERT_GIVES(repeated("1 + ", "1", "", 900), "901");
    ASSERT_GIVES(repeated("i = 5 and b or ", "b", "", 3000), "true|false|~|true");
    ASSERT_REFUSED(repeated("1 + ", "1", "", 5000), "nests too deeply");
    ASSERT_REFUSED(repeated("(", "1", ")", 5000), "nests too deeply");
    ASSERT_REFUSED(repeated("(", "1", "+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1)", 150), "nests too deeply");
    ASSERT_REFUSED(repeated("case when b then ", "1", " end", 5000), "nests too deeply");
    ASSERT_REFUSED(repeated("", "b", " between b and b is null", 5000), "nests too deeply");
    ASSERT_REFUSED(repeated("(", "b", " between b and b)", 40), "terms");
    ASSERT_REFUSED(repeated("abs(", "i", ")", 40), "terms");
    ASSERT_REFUSED(repeated("b or ", "b", "", 150000), "tokens");
    ASSERT_FAILS(parsed(repeated("select 1, 2 union ", "select 1, 2", "", 5000)), "nests too deeply");
}

TEST(headers_are_as_typed)
{
    const Select *select = parsed("select t.Price, sum(price) Price, SUM( a\n+1), 1 as \"a\"\"b\", t.* from t");
    ASSERT_OK(select);
    const char *names[] = {"Price", "Price", "SUM( a +1)", "a\"b"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        ck_assert_str_eq(select->targets[i].name, names[i]);
    ck_assert_str_eq(select->targets[4].qualifier, "t");
    select = parsed("select mode() within group (order by a) High, mode() within group (order by a) from t");
    ck_assert_str_eq(select->targets[0].name, "High");
    ck_assert_str_eq(select->targets[1].name, "mode() within group (order by a)");
    const char *name = repeated("x", "", "", 100);
    ck_assert_str_eq(parsed(arena_printf(test_arena, "select %s", name))->targets[0].expr->name, name);
}

TEST(grouping_sets_are_written_out)
{
    const Select *select = parsed("select 1 from (select 1) group by a, rollup (b, (c, d)), cube (e, f)");
    ASSERT_OK(select);
    ck_assert_uint_eq(select->grouping_set_count, 12);
    ck_assert_uint_eq(select->grouping_sets[0].count, 6);
    ck_assert_uint_eq(select->grouping_sets[11].count, 1);
    ASSERT_FAILS(parsed("select 1 group by cube (a, b, c, d, e, f, g, h, i, j, k)"), "grouping sets");
}

TEST(other_statements_are_refused_by_name)
{
    ASSERT_FAILS(parsed("set time zone 'UTC'; drop table t"), "\"drop\" is not supported");
    ASSERT_FAILS(parsed("select 1 from t tablesample system (1)"), "TABLESAMPLE");
    ASSERT_FAILS(parsed("select 1; select 2"), "after the SELECT");
    ASSERT_FAILS(parsed(" -- nothing"), "no SELECT");
}

static void *parse_once(void *arena)
{
    return (void *)expr_parse(arena, "'é' || a", &test_error);
}

TEST(many_threads_that_parse_use_up_no_keys)
{
    for (int i = 0; i <= PTHREAD_KEYS_MAX; i++) {
        pthread_t thread;
        void *tree = NULL;
        ck_assert(pthread_create(&thread, NULL, parse_once, test_arena) == 0 && pthread_join(thread, &tree) == 0);
        ASSERT_OK(tree);
    }
    pthread_key_t key;
    ck_assert_int_eq(pthread_key_create(&key, NULL), 0);
}
