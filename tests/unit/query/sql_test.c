/* SQL that needs no cube. tests/cases and tests/property cover the rest. */
#include "../support.h"
#include "query/sql/sql.h"

#define TABLES \
    "with t(k, v) as (values (1, 10), (1, 20), (2, 5), (null, 7)), " \
    "u(k, name) as (values (1, 'one'), (3, 'three'), (null, 'none')) "

static bool append_bytes(void *context, const void *data, size_t bytes, Error *error G_GNUC_UNUSED)
{
    g_string_append_len(context, data, (gssize)bytes);
    return true;
}

/* The rows, separated by spaces. NULL on failure. */
static const char *answer_in(Task *task, const char *text)
{
    Query query = {.task = task, .arena = test_arena, .zone = zone_utc(), .now_us = 86400 * SECOND_US};
    const Statement *statement = statement_parse(test_arena, text, &test_error);
    Plan *plan = statement ? sql_plan(&query, statement, &(SqlCatalog){0}, &test_error) : NULL;
    g_autoptr(GString) csv = g_string_new(NULL);
    if (!plan || !query_write(plan, ending_find(slice_of(".raw.csv")), (Output){append_bytes, csv, 0}, &test_error))
        return NULL;
    char *rows = arena_strdup(test_arena, strchr(csv->str, '\n') + 1);
    rows[MAX(strlen(rows), 1) - 1] = '\0';
    return g_strdelimit(rows, "\n", ' ');
}

static const char *answer(const char *text)
{
    return answer_in(test_task, text);
}

#define ASSERT_ANSWER(text, expected) \
    do { \
        const char *rows = answer(TABLES text); \
        ck_assert_msg(rows, "%s: %s", text, test_error_text()); \
        ck_assert_msg(strcmp(rows, expected) == 0, "%s gave %s", text, rows); \
    } while (0)

TEST(joins_keep_what_they_promise)
{
    ASSERT_ANSWER("select v, name from t join u on t.k = u.k order by 1", "10,one 20,one");
    ASSERT_ANSWER("select * from t full join u using (k) order by 1, 2, 3",
                  "1,10,one 1,20,one 2,5, 3,,three ,7, ,,none");
    ASSERT_ANSWER("select v, name from t left join u on t.k = u.k and v > 10 order by 1", "5, 7, 10, 20,one");
    ASSERT_ANSWER("select v, one from t left join (select k, 1 as one from u) s on t.k = s.k order by 1",
                  "5, 7, 10,1 20,1");
    ASSERT_ANSWER("select name from t, u where t.k is not distinct from u.k and v = 7", "none");
    ASSERT_ANSWER("select name from t join u on t.k = u.k or (t.k is null and u.k is null) where v < 11 order by v",
                  "none one");
    ASSERT_ANSWER("select count(*) from t natural join u, t b where b.v < t.v", "5");
}

TEST(subqueries_follow_null_rules)
{
    ASSERT_ANSWER("select k in (select k from u) from t order by v", "  true true");
    ASSERT_ANSWER("select v from t where k not in (select k from u where k > 0)", "5");
    ASSERT_ANSWER("select count(*) from t where k not in (select k from u where false)", "4");
    ASSERT_ANSWER("select v from t where v >= all (select v from t)", "20");
    ASSERT_ANSWER("select v from t where not exists (select 1 from t b where b.v < t.v limit 1)", "5");
}

TEST(a_correlated_count_of_no_rows_is_zero)
{
    ASSERT_ANSWER("select (select count(*) + 1 from t where t.k = u.k) from u order by k", "3 1 1");
    ASSERT_ANSWER("select (select count(*) from t where t.k = u.k having count(*) < 2) from u order by k", " 0 0");
    ASSERT_ANSWER("select k, sum(v), (select name from u where u.k = t.k) from t group by k", "1,30,one 2,5, ,7,");
    ASSERT_ANSWER("select (select coalesce(name, '') || v from u where u.k = t.k) from t order by v", "  one10 one20");
    ASSERT_FAILS(answer(TABLES "select (select v from t where t.k = u.k) from u"), "more than one row");
}

TEST(a_subquery_may_use_outer_columns_anywhere)
{
    ASSERT_ANSWER("select (select sum(v) from t where t.k < u.k) from u order by k", " 35 ");
    ASSERT_ANSWER("select (select v from t where t.k = u.k order by v desc limit 1) from u order by k", "20  ");
    ASSERT_ANSWER("select (select max(v + u.k) from t) from u order by k", "21 23 ");
    ASSERT_ANSWER("select k, (select count(*) from u where u.k <= t.k) from t group by k", "1,1 2,1 ,0");
    ASSERT_ANSWER("select v from t where exists (select 1 from u where exists (select 1 where v = u.k * 5))", "5");
    ASSERT_ANSWER("select name, v from u left join lateral (select v from t where t.k <= u.k order by v limit 1) s on "
                  "true order by 1",
                  "none, one,10 three,5");
}

TEST(recursion_ends_when_no_row_is_new)
{
    ASSERT_ANSWER("select * from generate_series(5, 1, -2)", "5 3 1");
    ASSERT_ANSWER("select k, g from u, generate_series(2, k) g", "3,2 3,3");
    ck_assert_str_eq(answer("with recursive r(x) as (select 0 union select (x + 1) % 3 from r) select x from r"),
                     "0 1 2");
    ck_assert_str_eq(
        answer("with recursive r(x) as (select 1 union all select x + 0.5 from r) select x from r limit 2"), "1.0 1.5");
}

TEST(aggregates_that_sort)
{
    ASSERT_ANSWER("select median(v), percentile_disc(0.5) within group (order by v desc), mode(k), max_by(k, v) from t",
                  "8.5,10,1,1");
    ASSERT_ANSWER("select string_agg(v, '-' order by k nulls first, v desc), string_agg(distinct k, '') from t",
                  "7-20-10-5,12");
    ASSERT_ANSWER("select median(v), string_agg(v, '') from t where false", ",");
    ASSERT_ANSWER("select median(v) over (order by v rows 1 preceding) from t order by v", "5 6 8.5 15");
}

TEST(windows_choose_rows)
{
    ASSERT_ANSWER("select distinct on (k) v from t order by k, v desc", "20 5 7");
    ASSERT_ANSWER("select v, count(*) over () from t qualify rank() over (order by v) = 2", "7,4");
    ASSERT_ANSWER("select k from t order by k fetch first 1 row with ties", "1 1");
    ASSERT_ANSWER("select lag(k) ignore nulls over w, lead(k, 1, 0) ignore nulls over w from t window w as (order by "
                  "v) order by v",
                  ",1 2,1 2,1 1,0");
}

TEST(grouping_sets_tell_totals_from_nulls)
{
    ASSERT_ANSWER("select k, grouping(k), sum(v) from t group by rollup (k) order by 2, 1", "1,0,30 2,0,5 ,0,7 ,1,42");
    ASSERT_ANSWER("select count(*), sum(v) from t where false group by cube (k)", "0,");
    ASSERT_ANSWER("select k, sum(v) as v from t group by k having v > 6 and k is not null", "1,30");
    ASSERT_ANSWER("select sum(distinct k), avg(distinct k), count(distinct k, v), sum(1) from t", "3,1.5,3,4");
    ASSERT_ANSWER("select not (k not in (1, 3)) from t group by k not in (1, 3)", "true false ");
    ASSERT_ANSWER("select 'all' as c, sum(v) from t group by rollup (c)", "all,42 ,42");
    ASSERT_ANSWER("select k + 1 as n from t where k = 2 group by grouping sets (n, 1, t.k + 1, ())", "3 3 3 ");
    ASSERT_ANSWER("select count(distinct (k, v)) from t", "4");
    ASSERT_ANSWER("select intersect_count(k, v, array[10, 20]), approx_percentile(v, 0.5) from t", "1,8.5");
}

TEST(set_operations_count_copies)
{
    ASSERT_ANSWER("select k from t union select k from u", "1 2 3 ");
    ASSERT_ANSWER("select k from t intersect select k from u", "1 ");
    ASSERT_ANSWER("select k from t except all select k from u order by k desc", "2 1");
    ASSERT_ANSWER("select max(v) from t union all select 'all'", "20 all");
}

TEST(windows_read_their_frames)
{
    ASSERT_ANSWER("select sum(v) over (order by v rows 1 preceding) from t order by v", "5 12 17 30");
    ASSERT_ANSWER("select count(*) over (order by v desc range between 3 preceding and current row) from t order by v",
                  "2 2 1 1");
    ASSERT_ANSWER("select rank() over w, lag(v, 1, 0.5) over w from t window w as (order by k, v) order by v",
                  "3,20.0 4,5.0 1,0.5 2,10.0");
    ASSERT_ANSWER("select avg(sum(v)) over (order by k) from t group by k limit 2", "30 17.5");
}

/* 90,000 rows: x counts from 0, and k has 300 texts. */
#define MANY \
    "with s as (select * from generate_series(0, 299) n), m as (select a.n * 300 + b.n as x, 'k' || b.n as k from s " \
    "a, s b) "

TEST(threads_share_large_inputs)
{
    ck_assert_str_eq(answer(MANY "select count(*), sum(a.x - b.x) from m a join m b on a.x = b.x + 300 and a.k = b.k"),
                     "89700,26910000");
    ck_assert_str_eq(answer(MANY "select count(*), count(x) from s left join m on k = 'k' || n * 2"), "45150,45000");
    ck_assert_str_eq(answer(MANY "select count(*), max(n) from (select x % 70000, count(*) n from m group by 1)"),
                     "70000,2");
    ck_assert_str_eq(
        answer(MANY "select count(*) from (select x, k, row_number() over w r, x - lag(x, 1, x - 300) over w step, "
                    "sum(1) over w n from m window w as (partition by k order by x)) "
                    "where r = div(x, 300) + 1 and step = 300 and n = r"),
        "90000");
    ck_assert_str_eq(answer(MANY "select median(x), percentile_cont(0.25) within group (order by x % 3 desc) from m"),
                     "44999.5,2");
}

TEST(held_rows_count_against_the_budget)
{
    const char *texts[] = {MANY "select count(*) from m a join m b using (x)", MANY "select distinct x, k from m",
                           MANY "select rank() over (partition by k order by x) from m", MANY "select median(x) from m",
                           "with recursive r(x) as (select 1 union select x * 2 + n from r, generate_series(0, 1) n) "
                           "select max(x) from r"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(Task) task = task_new(&(TaskOptions){.memory_setting = "server.memory", .memory_bytes = 2 << 20});
        ASSERT_FAILS(answer_in(task, texts[i]), "server.memory");
        ck_assert_uint_eq(budget_used_bytes(task_budget(task)), 0);
    }
}

TEST(the_clock_is_the_querys)
{
    ck_assert_str_eq(answer("set time zone 'Asia/Tokyo'; select now(), current_date - 1"),
                     "1970-01-02 09:00:00,1970-01-01");
}

TEST(what_cannot_be_answered_is_refused)
{
    ASSERT_FAILS(answer(TABLES "select v from t group by k"), "\"v\" is neither grouped nor aggregated");
    ASSERT_FAILS(answer(TABLES "select k from t, u"), "ambiguous");
    ASSERT_FAILS(answer(TABLES "select nmae from u"), "name");
    ASSERT_FAILS(answer(TABLES "select (select max(u.k) from t) from u"), "only the outer query's columns");
    ASSERT_FAILS(answer(TABLES "select 1 from t right join lateral (select v) s on true"), "LATERAL");
    ASSERT_FAILS(answer(TABLES "select 1 from t left join u on exists (select 1 where v = u.k)"), "both sides");
    ASSERT_FAILS(answer("with recursive r(x) as (select 1 union select x * 0.5 from r) select x from r"), "grows");
    ASSERT_FAILS(answer("with recursive r(x) as (select 1 union select 2 from r, r b) select x from r"), "only once");
    ASSERT_FAILS(answer(TABLES "select sum(rank() over (order by v)) from t"), "inside an aggregate");
    ASSERT_FAILS(answer(TABLES "select v from t where sum(v) > 1"), "not allowed here");
    ASSERT_FAILS(answer(TABLES "select (k > 0 or true) is null from t group by cube (k > 0 or true)"), "same for all");
    ASSERT_FAILS(answer(TABLES "select k from t group by cube (k, case when true then k end)"), "two spellings");
    ASSERT_FAILS(answer(TABLES "select distinct k from t order by v"), "DISTINCT");
}

TEST(with_cannot_expand_without_bound)
{
    const char *steps[] = {"select * from t%d union all select * from t%d", "select x + x as x from t%d",
                           "select x from t0 where x not in (select x from t%d)"};
    const char *causes[] = {"too many SELECTs", "terms", "MiB"};
    for (size_t kind = 0; kind < G_N_ELEMENTS(steps); kind++) {
        g_autoptr(GString) text = g_string_new("with t0(x) as (values (1), (2))");
        for (int i = 0; i < 60; i++) {
            g_string_append_printf(text, ", t%d as (", i + 1);
            g_string_append_printf(text, steps[kind], i, i);
            g_string_append(text, ")");
        }
        g_string_append(text, " select * from t60");
        ASSERT_FAILS(answer(text->str), causes[kind]);
    }
}
