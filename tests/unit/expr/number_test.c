#include "table.h"

TEST(exact_arithmetic_keeps_scales)
{
    ASSERT_GIVES("i + 1", "2|-6|1|~");
    ASSERT_GIVES("1 - price", "0.90|3.55|~|-12.50");
    ASSERT_GIVES("price * price * i", "0.0100|-45.5175|~|~");
    ASSERT_GIVES("-price + 0.005", "-0.095|2.555|~|-13.495");
    ASSERT_GIVES("price + f", "1.6|-2.8|~|~");
    ASSERT_GIVES("i % 4", "1|-3|0|~");
    ASSERT_GIVES("mod(7, i)", "0|0|~|~");
}

TEST(exact_arithmetic_widens_and_then_fails)
{
    ASSERT_GIVES("big + big", "18000000000000000000|-18000000000000000000|6|~");
    ASSERT_GIVES("0 - big - big", "-18000000000000000000|18000000000000000000|-6|~");
    ASSERT_GIVES("big * -2 + big", "-9000000000000000000|9000000000000000000|-3|~");
    ASSERT_GIVES("big * big > 9", "true|true|false|~");
    ASSERT_GIVES("(i + 4294967295) * 2147483648", "9223372036854775808|9223372019674906624|9223372034707292160|~");
    ASSERT_GIVES("(i - 4294967297) * -2147483648", "9223372036854775808|9223372054034644992|9223372039002259456|~");
    ASSERT_REFUSED("big * big * 2", "more than 38 digits");
    ASSERT_REFUSED("f * 1e308 * 10", "out of range");
}

TEST(division_is_true_and_null_for_zero)
{
    ASSERT_GIVES("7 / i = 7", "true|false|~|~");
    ASSERT_GIVES("1 / 2", "0.5");
    ASSERT_GIVES("0.3 / 0.1 = 3", "true");
    ASSERT_GIVES("price / 4", "0.025|-0.6375|~|3.375");
    ASSERT_GIVES("i / f > 1", "false|true|~|~");
}

TEST(rounding_is_exact_for_decimals)
{
    ASSERT_GIVES("round(price, 1)", "0.1|-2.6|~|13.5");
    ASSERT_GIVES("round(price)", "0|-3|~|14");
    ASSERT_GIVES("floor(price)", "0|-3|~|13");
    ASSERT_GIVES("ceil(price)", "1|-2|~|14");
    ASSERT_GIVES("trunc(price, 1)", "0.1|-2.5|~|13.5");
    ASSERT_GIVES("round(1250, -2)", "1300");
    ASSERT_GIVES("round(f, 1) = -0.3", "false|true|false|~");
}

TEST(functions_of_numbers)
{
    ASSERT_GIVES("abs(price)", "0.10|2.55|~|13.50");
    ASSERT_GIVES("sign(f)", "1|-1|0|~");
    ASSERT_GIVES("power(2, -1) + sqrt(0.0625) + log(100)", "2.75");
    ASSERT_GIVES("greatest(i, price)", "1.00|-2.55|0.00|13.50");
    ASSERT_REFUSED("ln(f)", "undefined");
}

TEST(casts)
{
    ASSERT_GIVES("cast(price as int)", "0|-3|~|14");
    ASSERT_GIVES("cast(f as decimal(10, 1))", "1.5|-0.3|0.0|~");
    ASSERT_GIVES("cast(price as varchar(3))", "0.1|-2.|~|13.");
    ASSERT_GIVES("cast(price as char)", "0.10|-2.55|~|13.50");
    ASSERT_GIVES("cast(' 1.5 ' as double)", "1.5");
    ASSERT_GIVES("cast(cast(2.5 as float) as int) * 10 + cast(cast(-3.5 as float) as int)", "16");
    ASSERT_GIVES("cast(cast(1e19 as float) as int)", "10000000000000000000");
    ASSERT_GIVES("b::int", "1|0|~|1");
    ASSERT_GIVES("{fn convert(price, SQL_BIGINT)}", "0|-3|~|14");
    ASSERT_REFUSED("cast(s as int)", "\"Ärger\" is not a number");
    ASSERT_REFUSED("cast(d as int)", "cannot be cast");
}
