#include "base/format.h"

#include "base/calendar.h"
#include "base/cpu.h"
#include "base/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned __int128 UInt128;

enum {
    EIGHT_DIGITS = 100000000,
    FLOAT_DIGITS_MAX = 17,
    /* Floats are written without an exponent between these powers of ten, as PostgreSQL writes them. */
    PLAIN_EXPONENT_MIN = -4,
    PLAIN_EXPONENT_MAX = 14,
    /* The largest power of five that fits 128 bits when it is multiplied by a mantissa of 55. */
    FIVES_MAX = 31,
};

#define ASCII_ZEROS UINT64_C(0x3030303030303030)

/* Each digit of a number below 10^8 in a byte of its own, the first in the lowest. */
static inline uint64_t spread_digits(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - tens * 10) << 8;
}

/* Writes the last `width` of the spread digits, and may write on up to eight bytes in all. */
static inline char *put_digits(char *out, uint64_t digits, int width)
{
    uint64_t bytes = GUINT64_TO_LE((digits | ASCII_ZEROS) >> (64 - 8 * width));
    memcpy(out, &bytes, sizeof bytes);
    return out + width;
}

static inline char *put_padded(char *out, uint32_t number, int width)
{
    return put_digits(out, spread_digits(number), width);
}

static inline char *put_small(char *out, uint32_t number)
{
    uint64_t digits = spread_digits(number);
    return put_digits(out, digits, 8 - __builtin_ctzll(digits | UINT64_C(1) << 56) / 8);
}

static inline char *put_unsigned(char *out, uint64_t number)
{
    if (number < EIGHT_DIGITS)
        return put_small(out, (uint32_t)number);
    uint64_t high = number / EIGHT_DIGITS;
    if (high < EIGHT_DIGITS)
        out = put_small(out, (uint32_t)high);
    else
        out = put_padded(put_small(out, (uint32_t)(high / EIGHT_DIGITS)), high % EIGHT_DIGITS, 8);
    return put_padded(out, number % EIGHT_DIGITS, 8);
}

static char *put_wide(char *out, UInt128 number)
{
    if (number <= UINT64_MAX)
        return put_unsigned(out, (uint64_t)number);
    return put_padded(put_wide(out, number / EIGHT_DIGITS), (uint32_t)(number % EIGHT_DIGITS), 8);
}

static inline uint64_t magnitude_of(int64_t integer)
{
    return integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
}

char *format_integer(char *out, int64_t integer)
{
    *out = '-';
    return put_unsigned(out + (integer < 0), magnitude_of(integer));
}

/* Puts a point before the last `scale` of the digits from `start` to `end`, adding zeros in front as needed. */
static char *insert_point(char *start, char *end, int scale)
{
    int length = (int)(end - start);
    if (length > scale) {
        for (int i = 0; i < scale; i++)
            end[-i] = end[-i - 1];
        end[-scale] = '.';
        return end + 1;
    }
    memmove(start + 2 + scale - length, start, length);
    memset(start, '0', 2 + scale - length);
    start[1] = '.';
    return start + 2 + scale;
}

char *format_decimal(char *out, Int128 units, int scale)
{
    *out = '-';
    out += units < 0;
    char *end = put_wide(out, units < 0 ? -(UInt128)units : (UInt128)units);
    return scale ? insert_point(out, end, scale) : end;
}

/* `halves` holds two numbers below 10^8 for each row. */
VECTORIZED static void spell_halves(const uint32_t *halves, size_t count, uint64_t *restrict digits)
{
    for (size_t i = 0; i < 2 * count; i++)
        digits[i] = GUINT64_TO_LE(spread_digits(halves[i]) | ASCII_ZEROS);
}

VECTORIZED static void count_digits(const uint32_t *halves, size_t count, uint32_t least, uint8_t *restrict lengths)
{
    for (size_t row = 0; row < count; row++) {
        uint32_t high = halves[2 * row], low = halves[2 * row + 1], leading = high ? high : low;
        uint32_t length = (high ? 9 : 1) + (leading >= 10) + (leading >= 100) + (leading >= 1000) + (leading >= 10000) +
                          (leading >= 100000) + (leading >= 1000000) + (leading >= 10000000);
        lengths[row] = (uint8_t)MAX(length, least);
    }
}

bool numerals_make(Numerals *numerals, const Vector *vector, size_t count)
{
    if (!type_is_exact(vector->type) || vector->wide || vector->type.scale >= NUMERAL_DIGITS ||
        integers_magnitude(vector->integers, count) >= (uint64_t)EIGHT_DIGITS * EIGHT_DIGITS)
        return false;
    uint32_t halves[2 * NUMERALS_MAX];
    for (size_t row = 0; row < count; row++) {
        halves[2 * row] = (uint32_t)(magnitude_of(vector->integers[row]) / EIGHT_DIGITS);
        halves[2 * row + 1] = (uint32_t)(magnitude_of(vector->integers[row]) % EIGHT_DIGITS);
    }
    spell_halves(halves, count, numerals->digits);
    count_digits(halves, count, (uint32_t)vector->type.scale + 1, numerals->lengths);
    numerals->units = vector->integers;
    numerals->scale = vector->type.scale;
    return true;
}

/* digits x 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} Shortest;

static UInt128 power_of_five(int exponent)
{
    UInt128 power = 1;
    for (UInt128 square = 5; exponent; exponent >>= 1, square *= square)
        if (exponent & 1)
            power *= square;
    return power;
}

/* Scales the float and the two ends of the interval that rounds to it up to integers of 17 or 18 digits, exactly,
 * then drops digits while the interval still holds a number. False if that would not fit 128 bits. */
static bool find_shortest_exactly(double real, Shortest *shortest)
{
    int binary_exponent;
    uint64_t mantissa = (uint64_t)(frexp(real, &binary_exponent) * 0x1p53);
    int tens = FLOAT_DIGITS_MAX - (int)floor(binary_exponent * 0.30102999566398120);
    int shift = 55 - binary_exponent - tens;
    if (tens < 0 || tens > FIVES_MAX || shift < 1)
        return false;
    UInt128 fives = power_of_five(tens);
    UInt128 middle = fives * (mantissa << 2);
    bool ends_read_back = mantissa % 2 == 0;
    UInt128 below = middle - (mantissa == UINT64_C(1) << 52 ? fives : 2 * fives);
    uint64_t low = (uint64_t)((below - ends_read_back) >> shift) + 1;
    uint64_t high = (uint64_t)((middle + 2 * fives - !ends_read_back) >> shift);

    uint64_t unit = 1;
    int dropped = 0;
    for (; (low + 9) / 10 <= high / 10; dropped++, unit *= 10) {
        low = (low + 9) / 10;
        high /= 10;
    }
    uint64_t digits = (uint64_t)(middle >> shift) / unit;
    UInt128 half_way = (UInt128)((2 * digits + 1) * unit) << (shift - 1);
    digits += middle > half_way || (middle == half_way && digits % 2);
    *shortest = (Shortest){CLAMP(digits, low, high), dropped - tens};
    return true;
}

/* For the very large and the very small. */
static Shortest find_shortest_by_trial(double real)
{
    char text[FORMAT_MAX];
    int decimals = -1;
    do
        (void)snprintf(text, sizeof text, "%.*e", ++decimals, real);
    while (decimals < FLOAT_DIGITS_MAX - 1 && strtod(text, NULL) != real);
    Shortest shortest = {0};
    const char *at = text;
    for (; *at != 'e'; at++)
        if (g_ascii_isdigit(*at))
            shortest.digits = shortest.digits * 10 + (*at - '0');
    shortest.exponent = (int)strtol(at + 1, NULL, 10) - decimals;
    return shortest;
}

static char *put_shortest(char *out, Shortest shortest)
{
    char *end = put_unsigned(out, shortest.digits);
    int decimals = (int)(end - out) - 1;
    int exponent = shortest.exponent + decimals;
    if (exponent < PLAIN_EXPONENT_MIN || exponent > PLAIN_EXPONENT_MAX) {
        end = decimals ? insert_point(out, end, decimals) : end;
        *end++ = 'e';
        *end++ = exponent < 0 ? '-' : '+';
        return put_padded(end, abs(exponent), abs(exponent) < 100 ? 2 : 3);
    }
    if (shortest.exponent < 0)
        return insert_point(out, end, -shortest.exponent);
    memset(end, '0', shortest.exponent);
    return end + shortest.exponent;
}

char *format_float(char *out, double real)
{
    if (isnan(real))
        return stpcpy(out, "NaN");
    if (real == 0)
        return stpcpy(out, "0");
    *out = '-';
    out += real < 0;
    if (isinf(real))
        return stpcpy(out, "Infinity");
    Shortest shortest;
    if (!find_shortest_exactly(fabs(real), &shortest))
        shortest = find_shortest_by_trial(fabs(real));
    return put_shortest(out, shortest);
}

static inline char *put_field(char *out, char separator, uint32_t two_digits)
{
    out[0] = separator;
    out[1] = (char)('0' + two_digits / 10);
    out[2] = (char)('0' + two_digits % 10);
    return out + 3;
}

char *format_date(char *out, int64_t days)
{
    CivilDate date = calendar_date(days);
    *out = '-';
    out += date.year < 0;
    uint32_t year = abs(date.year);
    out = year < 10000 ? put_padded(out, year, 4) : put_unsigned(out, year);
    return put_field(put_field(out, '-', date.month), '-', date.day);
}

char *format_timestamp(char *out, int64_t time_us)
{
    int64_t within_us = time_us % DAY_US + (time_us % DAY_US < 0 ? DAY_US : 0);
    uint32_t seconds = (uint32_t)(within_us / SECOND_US);
    out = put_field(format_date(out, floor_divide(time_us, DAY_US)), ' ', seconds / 3600);
    out = put_field(put_field(out, ':', seconds / 60 % 60), ':', seconds % 60);
    if (within_us % SECOND_US == 0)
        return out;
    *out = '.';
    out = put_padded(out + 1, (uint32_t)(within_us % SECOND_US), 6);
    while (out[-1] == '0')
        out--;
    return out;
}

char *format_cell(char *out, const Vector *vector, size_t row)
{
    switch (vector->type.kind) {
    case TYPE_BOOL:
        return stpcpy(out, vector->integers[row] ? "true" : "false");
    case TYPE_FLOAT:
        return format_float(out, vector->reals[row]);
    case TYPE_DATE:
        return format_date(out, vector->integers[row]);
    case TYPE_TIMESTAMP:
        return format_timestamp(out, vector->integers[row]);
    default:
        return format_decimal(out, vector->wide ? vector->wides[row] : vector->integers[row], vector->type.scale);
    }
}

Slice format_value(char out[FORMAT_MAX], Value value)
{
    if (value.is_null)
        return (Slice){out, 0};
    if (value.type.kind == TYPE_TEXT)
        return value.text;
    int64_t narrow = (int64_t)value.integer;
    Vector one = {.type = value.type, .wide = type_is_exact(value.type), .integers = &narrow};
    if (value.type.kind == TYPE_FLOAT)
        one.reals = &value.real;
    else if (one.wide)
        one.wides = &value.integer;
    return (Slice){out, format_cell(out, &one, 0) - out};
}

bool format_json_string(Buffer *buffer, Slice text, Error *error)
{
    if (!buffer_reserve(buffer, text.length * strlen("\\u0000") + 2, error))
        return false;
    static const char letters[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    char *out = buffer->data + buffer->length;
    *out++ = '"';
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = text.data[i];
        if (byte < sizeof letters && letters[byte]) {
            *out++ = '\\';
            *out++ = letters[byte];
        } else if (byte < ' ') {
            out += snprintf(out, sizeof "\\u0000", "\\u%04x", byte);
        } else {
            *out++ = (char)byte;
        }
    }
    *out++ = '"';
    buffer->length = out - buffer->data;
    return true;
}
