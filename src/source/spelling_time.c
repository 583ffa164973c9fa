#include "source/spelling.h"

#include <locale.h>
#include <time.h>

enum { CENTURY_PIVOT = 69 }; /* two-digit years from here on are 19xx, as in POSIX */

typedef struct {
    const char *at, *end;
} Reader;

/* One of a date's three parts. */
typedef struct {
    int value;
    int digits; /* 0 for the name of a month */
} Part;

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool is_letter(char byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static inline char peek(const Reader *reader)
{
    return (char)(reader->at < reader->end ? *reader->at : '\0');
}

static inline bool skip(Reader *reader, char wanted)
{
    bool is_there = peek(reader) == wanted;
    reader->at += is_there;
    return is_there;
}

static inline void skip_spaces(Reader *reader)
{
    while (skip(reader, ' '))
        continue;
    if (peek(reader) == '\xe2' && reader->end - reader->at > 3 && memcmp(reader->at, "\u202f", 3) == 0)
        reader->at += 3; /* as newer systems write before AM and PM */
}

static inline Part take_digits(Reader *reader, int most)
{
    Part part = {0};
    for (; part.digits < most && is_digit(peek(reader)); part.digits++)
        part.value = part.value * 10 + (*reader->at++ - '0');
    return part;
}

/* Takes the next word if it is one of `names`, or at least `least` letters of one. Returns its place from 1, or 0. */
static int take_name(Reader *reader, const char *const *names, size_t least)
{
    size_t length = 0;
    while (reader->at + length < reader->end && is_letter(reader->at[length]))
        length++;
    for (int i = 0; length >= least && names[i]; i++) {
        size_t same = 0;
        while (same < length && (reader->at[same] | 0x20) == names[i][same])
            same++;
        if (same == length) {
            reader->at += length;
            return i + 1;
        }
    }
    return 0;
}

static inline Part take_part(Reader *reader)
{
    static const char *const months[] = {"january", "february",  "march",   "april",    "may",      "june", "july",
                                         "august",  "september", "october", "november", "december", NULL};
    static const char *const ordinals[] = {"st", "nd", "rd", "th", NULL};
    if (is_letter(peek(reader)))
        return (Part){take_name(reader, months, 3), 0};
    Part part = take_digits(reader, 4);
    if (peek(reader) >= 'a')
        take_name(reader, ordinals, 2);
    return part;
}

/* Returns its first byte, or 0. */
static inline char take_date_separator(Reader *reader)
{
    char first = peek(reader);
    if (first != '-' && first != '/' && first != '.' && first != ',' && first != ' ')
        return 0;
    reader->at++;
    skip_spaces(reader);
    return first;
}

static int full_year(Part year)
{
    if (year.digits == 2)
        return year.value + (year.value < CENTURY_PIVOT ? 2000 : 1900);
    return year.digits == 4 ? year.value : 0;
}

/* With dashes, as in 24-01-15, it is as usual for the year to come first. */
static bool may_start_with_year(const Part parts[3], char separator)
{
    return separator == '-' && parts[2].digits == 2 && parts[1].value <= 12 && parts[2].value <= 31;
}

static CivilDate order_day_and_month(const Part parts[3], char separator, DateOrder order, SpelledTime *time)
{
    if (order == DATE_ORDER_UNKNOWN && may_start_with_year(parts, separator)) {
        time->is_doubtful = true;
        return (CivilDate){full_year(parts[2]), parts[1].value, parts[0].value};
    }
    if (parts[0].value > 12 || parts[1].value > 12)
        order = time->order = parts[0].value > 12 ? DATE_ORDER_DAY_FIRST : DATE_ORDER_MONTH_FIRST;
    time->is_doubtful = order == DATE_ORDER_UNKNOWN && parts[0].value != parts[1].value;
    bool is_day_first = order == DATE_ORDER_DAY_FIRST;
    return (CivilDate){full_year(parts[2]), parts[is_day_first].value, parts[!is_day_first].value};
}

static bool take_date(Reader *reader, DateOrder order, CivilDate *date, SpelledTime *time)
{
    Part parts[3];
    parts[0] = take_part(reader);
    char first = take_date_separator(reader);
    parts[1] = take_part(reader);
    char second = take_date_separator(reader);
    parts[2] = take_digits(reader, 4);
    bool has_name = !parts[0].digits || !parts[1].digits;
    if (!first || !second || parts[1].digits > 2 || (!has_name && (first != second || first == ' ' || first == ',')))
        return false;
    if (parts[0].digits == 4) {
        *date = (CivilDate){parts[0].value, parts[1].value, parts[2].digits <= 2 ? parts[2].value : 0};
    } else if (parts[0].digits == 3 || (!parts[0].digits && !parts[1].digits)) {
        return false;
    } else if (has_name) {
        *date = (CivilDate){full_year(parts[2]), parts[!parts[1].digits].value, parts[!parts[0].digits].value};
    } else if (first != '/' && parts[0].digits + parts[1].digits + parts[2].digits < 6) {
        return false; /* 1.2.10 is a version */
    } else {
        *date = order_day_and_month(parts, first, order, time);
    }
    return spelling_is_date(*date);
}

/* Digits past a microsecond are dropped. */
static int64_t take_fraction_us(Reader *reader)
{
    Part fraction = take_digits(reader, 6);
    for (; fraction.digits < 6; fraction.digits++)
        fraction.value *= 10;
    while (is_digit(peek(reader)))
        reader->at++;
    return fraction.value;
}

/* 1 for AM, 2 for PM, or 0. */
static int take_half_of_day(Reader *reader)
{
    Reader ahead = {reader->at + 1, reader->end};
    int half = (peek(reader) | 0x20) == 'a' ? 1 : (peek(reader) | 0x20) == 'p' ? 2 : 0;
    bool has_dots = half && skip(&ahead, '.');
    if (!half || !(skip(&ahead, 'M') || skip(&ahead, 'm')) || (has_dots && !skip(&ahead, '.')))
        return 0;
    *reader = ahead;
    return half;
}

static bool take_clock(Reader *reader, int64_t *clock_us)
{
    Part hour = take_digits(reader, 2);
    Part minute = {0, 2};
    Part second = {0, 2};
    bool has_minute = skip(reader, ':');
    *clock_us = 0;
    if (has_minute)
        minute = take_digits(reader, 2);
    if (skip(reader, ':')) {
        second = take_digits(reader, 2);
        if (skip(reader, '.') || skip(reader, ','))
            *clock_us = take_fraction_us(reader);
    }
    skip_spaces(reader);
    int half = take_half_of_day(reader);
    if (!hour.digits || !(has_minute || half) || hour.value > (half ? 12 : 23) || minute.digits != 2 ||
        minute.value > 59 || second.digits != 2 || second.value > 59)
        return false;
    int hours = half ? hour.value % 12 + 12 * (half - 1) : hour.value;
    *clock_us += hours * HOUR_US + minute.value * MINUTE_US + second.value * SECOND_US;
    return true;
}

static bool take_offset(Reader *reader, SpelledTime *time)
{
    static const char *const greenwich[] = {"utc", "gmt", NULL};
    skip_spaces(reader);
    time->has_offset = skip(reader, 'Z') || skip(reader, 'z') || take_name(reader, greenwich, 3);
    bool is_west = skip(reader, '-');
    if (!is_west && !skip(reader, '+'))
        return time->has_offset;
    Part hours = take_digits(reader, 2);
    bool has_minutes = skip(reader, ':') || is_digit(peek(reader));
    Part minutes = take_digits(reader, 2);
    Part seconds = skip(reader, ':') ? take_digits(reader, 2) : (Part){0};
    int64_t offset_us = hours.value * HOUR_US + minutes.value * MINUTE_US + seconds.value * SECOND_US;
    time->time_us += is_west ? offset_us : -offset_us;
    time->has_offset = true;
    if (skip(reader, ' ')) /* Go adds the name of the zone */
        while (g_ascii_isupper(peek(reader)))
            reader->at++;
    return hours.digits && hours.value <= 18 && minutes.digits == 2 * has_minutes && minutes.value <= 59;
}

bool spelling_take_date(Slice *text, DateOrder order, SpelledTime *time)
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};
    Reader reader = {text->data, text->data + text->length};
    CivilDate date;
    *time = (SpelledTime){0};
    if (is_letter(peek(&reader)) && take_name(&reader, weekdays, 3))
        take_date_separator(&reader);
    if (!take_date(&reader, order, &date, time))
        return false;
    time->time_us = calendar_days(date) * DAY_US;
    *text = (Slice){reader.at, (size_t)(reader.end - reader.at)};
    return true;
}

bool spelling_add_clock(Slice rest, SpelledTime *time)
{
    Reader reader = {rest.data, rest.data + rest.length};
    if (rest.length == 0)
        return true;
    if (!skip(&reader, ' ') && !skip(&reader, 'T') && !skip(&reader, ':') && !skip(&reader, ','))
        return false;
    skip_spaces(&reader);
    int64_t clock_us;
    if (!take_clock(&reader, &clock_us))
        return false;
    time->time_us += clock_us;
    time->has_clock = true;
    return reader.at == reader.end || (take_offset(&reader, time) && reader.at == reader.end);
}

bool spelling_read_time(Slice text, DateOrder order, SpelledTime *time)
{
    return spelling_take_date(&text, order, time) && spelling_add_clock(text, time);
}

/* Where the first conversion with one of `letters` stands, or NULL. */
static const char *find_conversion(const char *format, const char *letters)
{
    for (const char *at = format; (at = strchr(at, '%'));) {
        at += 1 + strspn(at + 1, "-_0EO");
        if (*at && strchr(letters, *at))
            return at;
        at += *at != '\0';
    }
    return NULL;
}

TimeFormat spelling_time_format(const char *text)
{
    TimeFormat format = {.text = text};
    if (!text)
        return format;
    const char *day = find_conversion(text, "de");
    const char *month = find_conversion(text, "m");
    const char *year = find_conversion(text, "Yy");
    bool is_year_first = year && day && year < day;
    if (day && month && !is_year_first)
        format.order = day < month ? DATE_ORDER_DAY_FIRST : DATE_ORDER_MONTH_FIRST;
    else if (find_conversion(text, "D"))
        format.order = DATE_ORDER_MONTH_FIRST;
    format.is_unusual = is_year_first && (*year == 'y' || (month && day < month));
    format.has_clock = find_conversion(text, "HIklMSTRrcXs");
    format.has_offset = find_conversion(text, "zs");
    return format;
}

/* strptime, and %f for a fraction of a second, as Python and DuckDB have it. */
static bool parse_format(const char *text, const char *format, struct tm *fields, int64_t *fraction_us)
{
    locale_t english = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const char *fraction = strstr(format, "%f");
    g_autofree char *before = fraction ? g_strndup(format, (size_t)(fraction - format)) : NULL;
    const char *rest = strptime_l(text, before ? before : format, fields, english);
    if (rest && fraction) {
        Reader reader = {rest, rest + strlen(rest)};
        *fraction_us = take_fraction_us(&reader);
        rest = strptime_l(reader.at, fraction + 2, fields, english);
    }
    freelocale(english);
    return rest && !*rest;
}

bool spelling_read_formatted_time(Slice text, const TimeFormat *format, SpelledTime *time)
{
    char copy[128];
    struct tm fields = {.tm_mday = 1, .tm_year = 70};
    int64_t fraction_us = 0;
    if (!format->text || text.length >= sizeof copy || memchr(text.data, '\0', text.length))
        return false;
    memcpy(copy, text.data, text.length);
    copy[text.length] = '\0';
    if (!parse_format(copy, format->text, &fields, &fraction_us))
        return false;
    CivilDate date = {fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday};
    int64_t clock_s = fields.tm_hour * 3600 + fields.tm_min * 60 + fields.tm_sec - fields.tm_gmtoff;
    if (date.year < 1000 || date.year > 9999 || !spelling_is_date(date)) /* %Y also takes "24" */
        return false;
    *time = (SpelledTime){.time_us = calendar_days(date) * DAY_US + clock_s * SECOND_US + fraction_us,
                          .has_clock = format->has_clock,
                          .has_offset = format->has_offset};
    return true;
}
