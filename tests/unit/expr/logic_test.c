#include "table.h"

TEST(logic_has_three_values)
{
    ASSERT_GIVES("b and i > 0", "true|false|false|~");
    ASSERT_GIVES("b or i > 0", "true|false|~|true");
    ASSERT_GIVES("not b", "false|true|~|false");
    ASSERT_GIVES("b is not true", "false|true|true|false");
    ASSERT_GIVES("b is false", "false|true|false|false");
    ASSERT_GIVES("b is unknown", "false|false|true|false");
    ASSERT_GIVES("i is distinct from 1", "false|true|true|true");
    ASSERT_GIVES("b and null", "~|false|~|~");
}

TEST(in_follows_null_rules)
{
    ASSERT_GIVES("i in (1, 0)", "true|false|true|~");
    ASSERT_GIVES("i not in (1, null)", "false|~|~|~");
    ASSERT_GIVES("i in (1.5, -7.0, price * 10)", "true|true|~|~");
    ASSERT_GIVES("i in (2, 3, 4, 5, 6, 7, 8, 9, 10, -7, 18446744073709551617)", "false|true|false|~");
    ASSERT_GIVES("i in (2, 3, 4, 5, 6, 7, 8, 9, 10, -7)", "false|true|false|~");
    ASSERT_GIVES("s in ('12', '')", "false|true|true|~");
    ASSERT_GIVES("(i, s) in ((1, 'x'), (0, ''))", "false|false|true|~");
}

TEST(branches_that_are_not_taken_cannot_fail)
{
    ASSERT_GIVES("case when s = '12' then cast(s as int) else -1 end", "-1|12|-1|-1");
    ASSERT_GIVES("s = '12' and cast(s as int) > 5", "false|true|false|~");
    ASSERT_GIVES("f <= 0 or ln(f) > 0", "true|true|true|~");
    ASSERT_GIVES("coalesce(i, cast(s as int), 5)", "1|-7|0|5");
    ASSERT_GIVES("case when big = 3 then big * big * big end", "~|~|27|~");
}

TEST(branches_share_a_type)
{
    ASSERT_GIVES("case i when 1 then price when 0 then 2 else big * 2 end", "0.10|-18000000000000000000.00|2.00|~");
    ASSERT_GIVES("case when b then s else 'no' end", "Ärger|no|no|~");
    ck_assert(table_bind("case when b then case when false then 'x' end end")->type.kind == TYPE_TEXT);
    ASSERT_GIVES("nullif(i, 0)", "1|-7|~|~");
    ASSERT_GIVES("coalesce(d, '2000-01-01')", "2024-01-31|1969-12-31|2021-01-03|2000-01-01");
    ASSERT_GIVES("case when b then 'all' else d end", "all|1969-12-31|2021-01-03|all");
    ASSERT_GIVES("case when '2' = '1' then i else d end > '2022-01-01'", "true|false|false|~");
    ASSERT_REFUSED("case when b then s else i end", "cannot mix");
}

TEST(constants_are_converted_so_that_columns_stay_bare)
{
    ASSERT_BINDS_TO("2.5 > i", "(i < 3)");
    ASSERT_BINDS_TO("i <= -2.5", "(i <= -3)");
    ASSERT_BINDS_TO("price between 1 and '2.999'", "((price >= 1.00) and (price <= 2.99))");
    ASSERT_BINDS_TO("d >= '2024-01-01 10:00:00'", "(d >= date '2024-01-02')");
    ASSERT_BINDS_TO("t < date '2024-01-01' + interval '1' month", "(t < timestamp '2024-02-01 00:00:00')");
    ASSERT_BINDS_TO("i = 1 or i in ('2', 3.0, 1)", "(i in (1, 2, 3))");
    ASSERT_GIVES("length(s) = 2 and s in (12.0, 3)", "false|true|false|~");
    ASSERT_REFUSED("s = 1234567890123456789", "single quotes");
    ASSERT_GIVES("i = 0.5", "false|false|false|~");
}

TEST(aggregates_are_lowered)
{
    ASSERT_BINDS_TO("avg(price) filter (where b)", "(sum(price) filter (where b) / count(price) filter (where b))");
    ASSERT_BINDS_TO("stddev(f)", "sqrt(var_samp(f))");
    ASSERT_BINDS_TO("count(1) + count(distinct s)", "(count(*) + count(distinct s))");
    ASSERT_BINDS_TO("intersect_count(s, i, array[1, '2', 1])",
                    "intersect_count(s, case when (i = 1) then 0 when (i = 2) then 1 else null end, 2)");
    ASSERT_FAILS(table_bind("sum(s)"), "\"sum\" needs a number, but s is text");
    ASSERT_FAILS(table_bind("sum(max(i))"), "inside another");
    ASSERT_FAILS(table_bind("approx_percentile(i, 2)"), "from 0 to 1");
}
