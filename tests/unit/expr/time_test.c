#include "table.h"

TEST(parts_of_times)
{
    ASSERT_GIVES("extract(year from t) * 100 + month(t)", "202403|196912|202401|~");
    ASSERT_GIVES("week(d)", "5|1|53|~");
    ASSERT_GIVES("extract(dow from d) || '' || dayofweek(d) || extract(isodow from d)", "343|343|017|~");
    ASSERT_GIVES("hour(t) * 10000 + minute(t) * 100 + second(t)", "123045|235959|0|~");
    ASSERT_GIVES("extract(doy from t) + quarter(d)", "71|369|2|~");
    ASSERT_REFUSED("extract(timezone from t)", "\"timezone\" is not supported");
}

TEST(truncating_keeps_the_type)
{
    ASSERT_GIVES("date_trunc('week', d)", "2024-01-29|1969-12-29|2020-12-28|~");
    ASSERT_GIVES("floor(t to hour)", "2024-03-10 12:00:00|1969-12-31 23:00:00|2024-01-01 00:00:00|~");
    ASSERT_GIVES("cast(ceil(t to month) as date)", "2024-04-01|1970-01-01|2024-01-01|~");
    ASSERT_GIVES("last_day(t)", "2024-03-31|1969-12-31|2024-01-31|~");
}

TEST(adding_and_subtracting)
{
    ASSERT_GIVES("d + interval '1' month", "2024-02-29|1970-01-31|2021-02-03|~");
    ASSERT_GIVES("d - i * interval 1 week", "2024-01-24|1970-02-18|2021-01-03|~");
    ASSERT_GIVES("{d '2024-01-01'} + interval '1 day 2 hours'", "2024-01-02 02:00:00");
    ASSERT_GIVES("date '2024-1-2' - cast(i as interval day)", "2024-01-01|2024-01-09|2024-01-02|~");
    ASSERT_GIVES("d - 1 - date '2024-01-01'", "29|-19725|-1094|~");
    ASSERT_GIVES("timestampadd(SQL_TSI_QUARTER, 1, d)", "2024-04-30|1970-03-31|2021-04-03|~");
    ASSERT_GIVES("timestampdiff(month, t, '2024-04-10')", "0|651|3|~");
    ASSERT_GIVES("datediff('month', t, '2024-04-10')", "1|652|3|~");
    ASSERT_REFUSED("d + 99999999999999999999", "outside the years");
}

TEST(differences_of_times)
{
    ASSERT_GIVES("extract(epoch from t - d)", "3414645|86399|94435200|~");
    ASSERT_GIVES("t - d > interval '23 hours 59 minutes 59 seconds'", "true|false|true|~");
    ASSERT_REFUSED("t - d > interval '1' month", "other units than");
    ASSERT_REFUSED("t - d", "timestampdiff");
}

TEST(times_as_text)
{
    ASSERT_GIVES("to_char(t, 'YYYY-MM-DD HH24:MI%')", "2024-03-10 12:30%|1969-12-31 23:59%|2024-01-01 00:00%|~");
    ASSERT_GIVES("strftime(d, '%Y week %V')", "2024 week 05|1969 week 01|2021 week 53|~");
    ASSERT_GIVES("dayname(d) || monthname(t)", "WednesdayMarch|WednesdayDecember|SundayJanuary|~");
    ASSERT_BINDS_TO("to_char(t, 'Mon YY')", "strftime(date_trunc('month', t), '%b %y')");
    ASSERT_REFUSED("to_char(t, 'WW')", "pattern at \"WW\"");
}

TEST(zoned_trees_read_back)
{
    const Zone *zone = zone_find("Asia/Kolkata", &test_error);
    const Expr *floor = expr_time_call(test_arena, OP_ZONE_FLOOR, table_bind("t"), GRAIN_DAY, zone);
    const char *text = expr_text(test_arena, expr_time_call(test_arena, OP_TO_LOCAL, floor, GRAIN_NONE, zone));
    ASSERT_GIVES(text, "2024-03-10 00:00:00|1970-01-01 00:00:00|2024-01-01 00:00:00|~");
    ASSERT_REFUSED("\"to local\"(t)", "takes 2 arguments");
}

TEST(literals_must_be_whole_times)
{
    ASSERT_GIVES("t = '2024-03-10T13:30:45+01:00'", "true|false|false|~");
    ASSERT_REFUSED("t > '2024-03'", "is not a");
    ASSERT_REFUSED("t > \"2024-03-01\"", "single quotes");
    ASSERT_REFUSED("t > now()", "not allowed here");
}

TEST(patterns_of_each_style_write_and_read_times)
{
    ASSERT_GIVES("to_char(d, 'yyyy-\"Q\"Q Day.')", "2024-Q1 Wednesday.|1969-Q4 Wednesday.|2021-Q1 Sunday   .|~");
    ASSERT_GIVES("date_format(t, 'yy/MM''h''HH:mm') = date_format(t, '%y/%mh%H:%i')", "true|true|true|~");
    ASSERT_GIVES("to_timestamp('10.03.2024 12:30:45.25', 'DD.MM.YYYY HH24:MI:SS.US')", "2024-03-10 12:30:45.25");
    ASSERT_GIVES("to_date(to_char(t, 'DD Mon YYYY'), 'DD Mon YYYY')", "2024-03-10|1969-12-31|2024-01-01|~");
    ASSERT_REFUSED("to_date('2023-02-29', 'YYYY-MM-DD')", "no time in the format");
    ASSERT_REFUSED("to_timestamp(s, 'yyyy-MM-dd HH:mm:ss')", "pattern at \"HH:");
}

TEST(an_intervals_months_are_added_at_once)
{
    ASSERT_GIVES("date '2024-02-29' + interval '1 year 1 month'", "2025-03-29");
    ASSERT_GIVES("date '2024-01-30' + interval '1 day 1 month'", "2024-03-01");
    ASSERT_GIVES("date '2024-02-29' + interval '-1-2' year to month", "2022-12-29");
}
