/* Values as users read them. Each function writes at `out`, which has FORMAT_MAX bytes, and returns the end. */
#pragma once

#include "base/vector.h"

enum { FORMAT_MAX = 64 };

char *format_integer(char *out, int64_t integer);
char *format_decimal(char *out, Int128 units, int scale);
/* The shortest form that reads back. */
char *format_float(char *out, double real);
char *format_date(char *out, int64_t days);
char *format_timestamp(char *out, int64_t time_us);
/* One row that is neither text nor NULL. */
char *format_cell(char *out, const Vector *vector, size_t row);

enum { NUMERAL_DIGITS = 16, NUMERALS_MAX = 128 };

/* The digits of some exact numbers, which are far quicker to work out side by side than one by one. */
typedef struct {
    uint64_t digits[2 * (NUMERALS_MAX + 1)]; /* of each magnitude, after leading zeros; then room to read past them */
    uint8_t lengths[NUMERALS_MAX];
    const int64_t *units;
    int scale;
} Numerals;

/* For up to NUMERALS_MAX rows. False if they are not exact numbers of few enough digits. */
bool numerals_make(Numerals *numerals, const Vector *vector, size_t count);

/* As format_cell. */
static inline char *numerals_put(char *out, const Numerals *numerals, size_t row)
{
    const char *end = (const char *)&numerals->digits[2 * row] + NUMERAL_DIGITS;
    int length = numerals->lengths[row], scale = numerals->scale;
    *out = '-';
    out += numerals->units[row] < 0;
    memcpy(out, end - length, NUMERAL_DIGITS);
    if (!scale)
        return out + length;
    out[length - scale] = '.';
    memcpy(out + length - scale + 1, end - scale, NUMERAL_DIGITS);
    return out + length + 1;
}

/* Any value; text is returned as it is, and NULL is empty. */
Slice format_value(char out[FORMAT_MAX], Value value);

/* Appends `text` as a JSON string, quotes included. */
bool format_json_string(Buffer *buffer, Slice text, Error *error);
