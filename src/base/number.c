#include "base/number.h"

#include "base/cpu.h"

#include <math.h>

typedef unsigned __int128 Magnitude;

/* C has no literals of 128 bits. */
#define E13 ((Int128)10000000000000)
#define THIRTEEN_POWERS(first) \
    first, 10 * first, 100 * first, 1000 * first, 10000 * first, 100000 * first, 1000000 * first, 10000000 * first, \
        100000000 * first, 1000000000 * first, 10000000000 * first, 100000000000 * first, 1000000000000 * first
#define E26 (10000000000000 * E13)

static const Int128 powers[DECIMAL_DIGITS_MAX + 1] = {THIRTEEN_POWERS(1), THIRTEEN_POWERS(E13), THIRTEEN_POWERS(E26)};

Int128 decimal_power(int exponent)
{
    return powers[exponent];
}

static Magnitude magnitude_of(Int128 units)
{
    return units < 0 ? -(Magnitude)units : (Magnitude)units;
}

bool decimal_rescale(Int128 units, int from_scale, int to_scale, Int128 *result)
{
    int digits = abs(to_scale - from_scale);
    if (digits > DECIMAL_DIGITS_MAX) {
        *result = 0;
        return units == 0 || to_scale < from_scale;
    }
    if (to_scale >= from_scale)
        return !__builtin_mul_overflow(units, powers[digits], result) && decimal_fits(*result);
    Int128 rounded = (Int128)((magnitude_of(units) + (Magnitude)powers[digits] / 2) / (Magnitude)powers[digits]);
    *result = units < 0 ? -rounded : rounded;
    return decimal_fits(rounded);
}

/* Long division by 5^scale to at least 64 bits. The last bit records a remainder, so that it is rounded only once. */
static double divide_exactly(Magnitude dividend, int scale)
{
    uint64_t high = (uint64_t)(dividend >> 64);
    int shift = high ? __builtin_clzll(high) : 64 + __builtin_clzll((uint64_t)dividend);
    Magnitude divisor = (Magnitude)powers[scale];
    divisor >>= scale;
    Magnitude quotient = (dividend << shift) / divisor;
    Magnitude remainder = (dividend << shift) - quotient * divisor;
    if (quotient >> 64 == 0) {
        quotient = quotient << 32 | (remainder << 32) / divisor;
        remainder = (remainder << 32) % divisor;
        shift += 32;
    }
    return ldexp((double)(quotient | (remainder != 0)), -shift - scale);
}

double decimal_to_float(Int128 units, int scale)
{
    Magnitude magnitude = magnitude_of(units);
    if (magnitude >> 53 == 0 && scale <= 18)
        return (double)(int64_t)units / (double)(int64_t)powers[scale];
    if (units == 0)
        return 0;
    double real = divide_exactly(magnitude, scale);
    return units < 0 ? -real : real;
}

static const char *skip_sign(const char *at, const char *end)
{
    return at + (at < end && (*at == '-' || *at == '+'));
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

static bool append_digits(const char *at, const char *end, Int128 *units)
{
    for (; at < end; at++) {
        if (*units >= powers[DECIMAL_DIGITS_MAX - 1])
            return false;
        *units = *units * 10 + (*at - '0');
    }
    return true;
}

static bool parse_float(Slice text, const char *exponent, Value *value)
{
    const char *end = text.data + text.length;
    const char *digits = skip_sign(exponent + 1, end);
    char copy[128];
    if ((*exponent | 0x20) != 'e' || digits == end || skip_digits(digits, end) != end || text.length >= sizeof copy)
        return false;
    memcpy(copy, text.data, text.length);
    copy[text.length] = '\0';
    *value = (Value){.type = {TYPE_FLOAT, 0}, .real = g_ascii_strtod(copy, NULL) + 0.0};
    return isfinite(value->real);
}

bool number_parse(Slice text, Value *value)
{
    if (text.length == 0)
        return false;
    const char *end = text.data + text.length;
    const char *whole = skip_sign(text.data, end);
    const char *whole_end = skip_digits(whole, end);
    const char *fraction = whole_end + (whole_end < end && *whole_end == '.');
    const char *fraction_end = skip_digits(fraction, end);
    if (whole == whole_end && fraction == fraction_end)
        return false;
    if (fraction_end < end)
        return parse_float(text, fraction_end, value);

    Int128 units = 0;
    if (fraction_end - fraction > DECIMAL_DIGITS_MAX || !append_digits(whole, whole_end, &units) ||
        !append_digits(fraction, fraction_end, &units))
        return false;
    int scale = (int)(fraction_end - fraction);
    *value = (Value){.type = {scale ? TYPE_DECIMAL : TYPE_INT, scale}, .integer = *text.data == '-' ? -units : units};
    return true;
}

VECTORIZED static IntegerRange find_range(const int64_t *values, const uint8_t *nulls, size_t count)
{
    int64_t min = INT64_MAX, max = INT64_MIN;
    for (size_t row = 0; row < count; row++) {
        int64_t value = values[row], null = nulls ? -(int64_t)nulls[row] : 0;
        min = MIN(min, (value & ~null) | (INT64_MAX & null));
        max = MAX(max, (value & ~null) | (INT64_MIN & null));
    }
    return (IntegerRange){min, max};
}

IntegerRange integers_range(const int64_t *values, const uint8_t *nulls, size_t count)
{
    return find_range(values, nulls, count);
}

uint64_t integers_magnitude(const int64_t *values, size_t count)
{
    IntegerRange range = find_range(values, NULL, count);
    return MAX(-(uint64_t)MIN(range.min, 0), (uint64_t)MAX(range.max, 0));
}

VECTORIZED static void count_up(size_t count, uint32_t factor, uint32_t offset, uint32_t *numbers)
{
    for (size_t row = 0; row < count; row++, offset += factor)
        numbers[row] = offset;
}

void integers_count_up(size_t count, uint32_t factor, uint32_t offset, uint32_t *numbers)
{
    count_up(count, factor, offset, numbers);
}
