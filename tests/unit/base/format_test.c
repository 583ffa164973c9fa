#include "../support.h"

#include "base/format.h"
#include "base/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char *shown(Value value)
{
    char text[FORMAT_MAX];
    return arena_string(test_arena, format_value(text, value));
}

static const char *exact(TypeKind kind, int scale, Int128 integer)
{
    return shown((Value){.type = {kind, scale}, .integer = integer});
}

static const char *real(double number)
{
    return shown((Value){.type = {.kind = TYPE_FLOAT}, .real = number});
}

static uint64_t random_bits(GRand *random)
{
    return (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
}

TEST(integers_print_as_printf_prints_them)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 100000; i++) {
        int64_t integer = (int64_t)random_bits(random) >> i % 64;
        char ours[FORMAT_MAX], theirs[FORMAT_MAX];
        *format_integer(ours, integer) = '\0';
        g_snprintf(theirs, sizeof theirs, "%" PRId64, integer);
        if (strcmp(ours, theirs) != 0)
            ck_abort_msg("%s is not %s", ours, theirs);
    }
    ck_assert_str_eq(exact(TYPE_INT, 0, INT64_MIN), "-9223372036854775808");
}

TEST(decimals_print_at_their_scale)
{
    ck_assert_str_eq(exact(TYPE_DECIMAL, 2, 530), "5.30");
    ck_assert_str_eq(exact(TYPE_DECIMAL, 2, -5), "-0.05");
    ck_assert_str_eq(exact(TYPE_DECIMAL, 3, 0), "0.000");
    ck_assert_str_eq(exact(TYPE_DECIMAL, 38, 1 - decimal_power(38)), "-0.99999999999999999999999999999999999999");
    ck_assert_str_eq(exact(TYPE_INT, 0, decimal_power(30)), "1000000000000000000000000000000");
}

TEST(numerals_equal_cells_of_every_length_and_scale)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int scale = 0; scale < NUMERAL_DIGITS; scale++) {
        int64_t units[NUMERALS_MAX];
        for (int row = 0; row < NUMERALS_MAX; row++) {
            int64_t power = (int64_t)decimal_power(row % NUMERAL_DIGITS);
            int64_t magnitudes[] = {power, power - 1, 10 * power - 1, (int64_t)(random_bits(random) % (10 * power))};
            units[row] = magnitudes[row / NUMERAL_DIGITS % 4] * (row < NUMERALS_MAX / 2 ? 1 : -1);
        }
        Numerals numerals;
        ck_assert(numerals_make(&numerals, &(Vector){.type = {TYPE_DECIMAL, scale}, .integers = units}, NUMERALS_MAX));
        for (int row = 0; row < NUMERALS_MAX; row++) {
            char text[FORMAT_MAX];
            *numerals_put(text, &numerals, row) = '\0';
            ck_assert_str_eq(text, exact(TYPE_DECIMAL, scale, units[row]));
        }
    }
}

TEST(longer_numbers_have_no_numerals)
{
    Numerals numerals;
    int64_t units[] = {-(int64_t)decimal_power(NUMERAL_DIGITS), INT64_MIN, 1};
    ck_assert(!numerals_make(&numerals, &(Vector){.type = {TYPE_INT, 0}, .integers = &units[0]}, 1));
    ck_assert(!numerals_make(&numerals, &(Vector){.type = {TYPE_INT, 0}, .integers = &units[1]}, 1));
    ck_assert(!numerals_make(&numerals, &(Vector){.type = {TYPE_DECIMAL, NUMERAL_DIGITS}, .integers = &units[2]}, 1));
}

TEST(times_print_without_needless_fractions)
{
    ck_assert_str_eq(exact(TYPE_DATE, 0, -719162), "0001-01-01");
    ck_assert_str_eq(exact(TYPE_TIMESTAMP, 0, 1710072000000000), "2024-03-10 12:00:00");
    ck_assert_str_eq(exact(TYPE_TIMESTAMP, 0, -750000), "1969-12-31 23:59:59.25");
    ck_assert_str_eq(exact(TYPE_BOOL, 0, 1), "true");
}

TEST(floats_are_spelled_as_postgresql_spells_them)
{
    ck_assert_str_eq(real(6.5), "6.5");
    ck_assert_str_eq(real(100), "100");
    ck_assert_str_eq(real(-0.0), "0");
    ck_assert_str_eq(real(0.1 + 0.2), "0.30000000000000004");
    ck_assert_str_eq(real(-0.0001), "-0.0001");
    ck_assert_str_eq(real(0.00001), "1e-05");
    ck_assert_str_eq(real(1e15), "1e+15");
    ck_assert_str_eq(real(1.5e300), "1.5e+300");
    ck_assert_str_eq(real(5e-324), "5e-324");
    ck_assert_str_eq(real(-INFINITY), "-Infinity");
}

static int significant_digits(const char *text)
{
    const char *first = text + strspn(text, "0."), *last = first + strcspn(first, "e");
    while (last[-1] == '0' || last[-1] == '.')
        last--;
    return (int)(last - first) - (memchr(first, '.', last - first) != NULL);
}

TEST(floats_read_back_and_are_nearest_and_have_no_digit_to_spare)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < 100000; i++) {
        double number = i % 3 ? ldexp((double)(random_bits(random) >> i % 64 | 1), g_rand_int_range(random, -120, 30))
                              : g_rand_int_range(random, 1, 1000000) / pow(10, i % 20);
        char ours[FORMAT_MAX], shorter[FORMAT_MAX], nearest[FORMAT_MAX];
        *format_float(ours, number) = '\0';
        int digits = significant_digits(ours);
        g_snprintf(shorter, sizeof shorter, "%.*g", digits - 1, number);
        g_snprintf(nearest, sizeof nearest, "%.*g", digits, number);
        if (strtod(ours, NULL) != number || (digits > 1 && strtod(shorter, NULL) == number) ||
            (strtod(nearest, NULL) == number && strtold(nearest, NULL) != strtold(ours, NULL)))
            ck_abort_msg("%.17g printed as %s", number, ours);
    }
}

TEST(json_strings_are_escaped)
{
    g_auto(Buffer) buffer = {0};
    ASSERT_OK(format_json_string(&buffer, (Slice){"é\"\\\n\x01\0", 7}, &test_error));
    ck_assert_str_eq(arena_string(test_arena, (Slice){buffer.data, buffer.length}), "\"é\\\"\\\\\\n\\u0001\\u0000\"");
}
