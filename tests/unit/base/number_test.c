#include "../support.h"
#include "base/number.h"

static Value parsed(const char *text)
{
    Value value;
    ck_assert_msg(number_parse(slice_of(text), &value), "%s", text);
    return value;
}

TEST(spelling_gives_the_type)
{
    ck_assert(parsed("12").type.kind == TYPE_INT && parsed("+12").integer == 12);
    ck_assert(parsed("-0.10").type.scale == 2 && parsed("-0.10").integer == -10);
    ck_assert(parsed(".5").integer == 5 && parsed("5.").type.kind == TYPE_INT);
    ck_assert(parsed("1e3").type.kind == TYPE_FLOAT && parsed("1.5E-1").real == 0.15);
    ck_assert(parsed("99999999999999999999999999999999999999").integer == decimal_power(38) - 1);
}

TEST(other_text_is_no_number)
{
    const char *texts[] = {"", "-", ".", "1e", "e1", "1 ", "1.2.3", "0x10", "1e999", "nan", "1,5"};
    Value value;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        ck_assert_msg(!number_parse(slice_of(texts[i]), &value), "%s", texts[i]);
    ck_assert(!number_parse(slice_of("100000000000000000000000000000000000000"), &value));
}

TEST(rescaling_rounds_half_away_from_zero)
{
    Int128 units;
    ck_assert(decimal_rescale(-125, 2, 1, &units) && units == -13);
    ck_assert(decimal_rescale(124, 2, 1, &units) && units == 12);
    ck_assert(decimal_rescale(9, 0, 37, &units) && units == 9 * decimal_power(37));
    ck_assert(!decimal_rescale(10, 0, 37, &units));
}

TEST(floats_are_those_of_strtod)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        char text[64];
        int digits = g_rand_int_range(random, 1, 39);
        int scale = g_rand_int_range(random, 0, 39);
        for (int i = 0; i < digits; i++)
            text[i] = (char)('0' + g_rand_int_range(random, 0, 10));
        text[digits] = '\0';
        double real = decimal_to_float(parsed(text).integer, scale);
        g_snprintf(text + digits, 8, "e-%d", scale);
        if (real != g_ascii_strtod(text, NULL))
            ck_abort_msg("%s became %.17g", text, real);
    }
}
