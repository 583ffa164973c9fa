#include "source/spelling.h"

#include "base/format.h"
#include "base/number.h"

#include <math.h>
#include <stdio.h>

enum { EXPONENT_MAX = 400, SPACE_MARK = ' ', OTHER_MARK = '\'' };

typedef struct {
    const char *at, *end;
    int signs;
    bool is_negative, has_plus, has_brackets, has_trailing_sign, has_currency_name;
    gunichar currency;
} Reader;

/* The digits, and how marks cut them into groups. */
typedef struct {
    int count, dropped;
    int marks;
    char first_mark, last_mark;
    int first_group, last_group;
    int group_before_last;
    bool has_odd_group; /* the marks before the last differ, or a group between two of them is no group of thousands */
    bool starts_with_zero;
} Groups;

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* 0 if the bytes are not UTF-8. */
static inline gunichar peek(const Reader *reader)
{
    if ((signed char)*reader->at >= 0)
        return (gunichar)*reader->at;
    gunichar letter = g_utf8_get_char_validated(reader->at, reader->end - reader->at);
    return g_unichar_validate(letter) ? letter : 0;
}

static inline bool is_fixed_space(gunichar letter)
{
    return letter == 0xa0 || letter == 0x202f || letter == 0x2009;
}

/* A currency that is written with letters. Each is known by its bytes, which make no character. */
static bool take_currency_name(Reader *reader)
{
    static const char names[][4] = {"USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD",
                                    "BRL", "MXN", "SEK", "NOK", "DKK", "PLN", "CZK", "US$", "CA$",
                                    "R$",  "A$",  "C$",  "kr",  "zł",  "Kč",  "Ft"};
    for (size_t i = 0; i < G_N_ELEMENTS(names) && !reader->currency; i++) {
        size_t length = *reader->at == names[i][0] ? strlen(names[i]) : 0;
        if (length && length <= (size_t)(reader->end - reader->at) && memcmp(reader->at, names[i], length) == 0) {
            for (size_t j = 0; j < 4; j++)
                reader->currency = reader->currency << 8 | (unsigned char)names[i][j];
            reader->at += length;
            reader->has_currency_name = true;
            return true;
        }
    }
    return false;
}

/* Signs, brackets, spaces and a currency, before or after the digits. */
static void take_affixes(Reader *reader, bool is_before)
{
    while (reader->at < reader->end && !is_digit(*reader->at)) {
        gunichar letter = peek(reader);
        if (g_ascii_isalpha(*reader->at) && take_currency_name(reader))
            continue;
        if (letter == '-' || letter == 0x2212 || (letter == '(' && is_before)) {
            reader->signs++;
            reader->is_negative = true;
            reader->has_brackets = letter == '(';
            reader->has_trailing_sign = !is_before || letter == '(';
        } else if (letter == '+' && is_before) {
            reader->signs++;
            reader->has_plus = true;
        } else if (letter == ')' && !is_before && reader->has_brackets) {
            reader->has_brackets = false;
        } else if (!reader->currency &&
                   (letter == '$' || (letter > 127 && g_unichar_type(letter) == G_UNICODE_CURRENCY_SYMBOL))) {
            reader->currency = letter;
        } else if (letter != ' ' && !is_fixed_space(letter)) {
            return;
        }
        reader->at = g_utf8_next_char(reader->at);
    }
}

/* Takes a mark that stands before a digit; 0 if there is none. */
static char take_mark(Reader *reader)
{
    gunichar letter = peek(reader);
    if (!letter)
        return 0;
    const char *next = g_utf8_next_char(reader->at);
    bool is_point = letter == '.' && (next == reader->end || (*next | 0x20) == 'e'); /* as in "5." */
    if (!is_point && (next == reader->end || !is_digit(*next)))
        return 0;
    char mark = 0;
    if (letter == '.' || letter == ',' || letter == SPACE_MARK)
        mark = (char)letter;
    else if (letter == '\'' || letter == 0x2019 || is_fixed_space(letter))
        mark = OTHER_MARK;
    reader->at = mark ? next : reader->at;
    return mark;
}

static int take_digits(Reader *reader, Groups *groups, Int128 *units)
{
    const char *start = reader->at;
    const char *at = start;
    uint64_t small = (uint64_t)*units;
    for (; at < reader->end && is_digit(*at) && groups->count + (at - start) < 19; at++)
        small = small * 10 + (uint64_t)(*at - '0');
    if (groups->count < 19)
        *units = small;
    for (; at < reader->end && is_digit(*at); at++) {
        if (*units < decimal_power(DECIMAL_DIGITS_MAX - 1))
            *units = *units * 10 + (*at - '0');
        else
            groups->dropped++;
    }
    reader->at = at;
    groups->count += (int)(at - start);
    return (int)(at - start);
}

static Groups take_groups(Reader *reader, Int128 *units)
{
    Groups groups = {.starts_with_zero = reader->at < reader->end && *reader->at == '0'};
    groups.first_group = groups.last_group = take_digits(reader, &groups, units);
    for (char mark; reader->at < reader->end && (mark = take_mark(reader)); groups.marks++) {
        if (groups.marks == 0)
            groups.first_mark = mark;
        bool is_lakh = groups.group_before_last == 2 && groups.first_mark == ','; /* 12,34,567 */
        if (groups.marks >= 2)
            groups.has_odd_group |=
                groups.last_mark != groups.first_mark || !(groups.group_before_last == 3 || is_lakh);
        groups.last_mark = mark;
        groups.group_before_last = groups.last_group;
        groups.last_group = take_digits(reader, &groups, units);
    }
    return groups;
}

static bool take_exponent(Reader *reader, SpelledNumber *number)
{
    if (reader->end - reader->at < 2 || (*reader->at | 0x20) != 'e' || reader->at[1] == 'U') /* as in 5EUR */
        return true;
    const char *at = reader->at + 1;
    bool is_negative = at < reader->end && *at == '-';
    at += at < reader->end && (*at == '-' || *at == '+');
    int exponent = 0;
    for (reader->at = at; reader->at < reader->end && is_digit(*reader->at) && exponent <= EXPONENT_MAX; reader->at++)
        exponent = exponent * 10 + (*reader->at - '0');
    number->has_exponent = true;
    number->scale += is_negative ? exponent : -exponent;
    return reader->at > at && exponent <= EXPONENT_MAX;
}

static char other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}

/* Tells thousands marks from the decimal mark, which can only be the last. */
static bool read_marks(const Groups *groups, char decimal_mark, SpelledNumber *number)
{
    char first = groups->first_mark;
    char last = groups->last_mark;
    bool may_be_grouped = groups->first_group >= 1 && groups->first_group <= 3 && !groups->starts_with_zero;
    bool may_be_decimal = last == '.' || last == ',';
    bool ends_in_fraction = may_be_decimal && (groups->marks == 1 || first != last);
    if (groups->marks == 1 && may_be_decimal && may_be_grouped && groups->last_group == 3) {
        if (!decimal_mark)
            number->doubtful_mark = last;
        number->scale = last == (decimal_mark ? decimal_mark : '.') ? 3 : 0;
        return true;
    }
    number->scale = ends_in_fraction ? groups->last_group : 0;
    if (ends_in_fraction)
        number->decimal_mark = last;
    else if (may_be_decimal)
        number->decimal_mark = other_mark(last);
    if (groups->marks == 1 && ends_in_fraction)
        return true;
    number->is_code |= first == SPACE_MARK && !ends_in_fraction;
    int before = groups->group_before_last;
    bool ends_well = ends_in_fraction ? before == 3
                                      : groups->last_group == 3 && last == first &&
                                            (groups->marks == 1 || before == 3 || (before == 2 && first == ','));
    return may_be_grouped && ends_well && !groups->has_odd_group;
}

bool spelling_read_number(Slice text, char decimal_mark, SpelledNumber *number)
{
    Reader reader = {.at = text.data, .end = text.data + text.length};
    *number = (SpelledNumber){0};
    take_affixes(&reader, true);
    Groups groups = take_groups(&reader, &number->units);
    if (groups.count == 0 || (groups.marks && !read_marks(&groups, decimal_mark, number)))
        return false;
    number->scale -= groups.dropped;
    if (!take_exponent(&reader, number))
        return false;
    take_affixes(&reader, false);
    if (number->has_exponent && number->doubtful_mark == '.') {
        number->decimal_mark = '.';
        number->doubtful_mark = 0;
    }
    bool is_bare = !groups.marks && !reader.currency;
    number->is_code |=
        (reader.has_currency_name && !groups.marks) || (groups.starts_with_zero && groups.first_group > 1) ||
        (is_bare && (reader.has_plus || reader.has_trailing_sign)) || (groups.marks && groups.last_group == 0);
    number->is_cut = groups.dropped;
    number->currency = reader.currency;
    number->units = reader.is_negative ? -number->units : number->units;
    return reader.at == reader.end && reader.signs <= 1 && !reader.has_brackets;
}

double spelling_to_float(const SpelledNumber *number)
{
    if (number->scale >= 0 && number->scale <= DECIMAL_DIGITS_MAX)
        return decimal_to_float(number->units, number->scale);
    char text[2 * FORMAT_MAX];
    snprintf(format_decimal(text, number->units, 0), FORMAT_MAX, "e%d", -number->scale);
    return g_ascii_strtod(text, NULL) + 0.0;
}

bool spelling_is_float(const SpelledNumber *number, double real)
{
    Int128 magnitude = number->units < 0 ? -number->units : number->units;
    if (number->has_exponent || magnitude < INT64_C(1000000000000000))
        return true;
    if (number->scale <= 0 || number->scale > DECIMAL_DIGITS_MAX)
        return number->scale > 0 || (number->scale == 0 && (Int128)real == number->units && magnitude >> 53 == 0);
    /* The double, printed with as many digits, must give them back. A long double has 11 bits to spare for that. */
    long double written = (long double)magnitude;
    long double printed = fabsl((long double)real) * (long double)decimal_power(number->scale);
    return fabsl(printed - written) <= MAX(0.75L, written * 0x1p-61L);
}
