/* Numbers and times as people write them. The text has no spaces around it. */
#pragma once

#include "source/source.h"

typedef struct {
    Int128 units;
    int scale; /* negative, or past 38, only with an exponent */
    bool has_exponent;
    bool is_cut;        /* digits past the 38th were dropped */
    bool is_code;       /* written as codes and labels also are: 007, +4930123, (1), 123 456, CAD5 */
    char decimal_mark;  /* the one that it proves, or 0 */
    char doubtful_mark; /* the mark of "1,234" or "1.234", which may be either kind, if `decimal_mark` was not given */
    gunichar currency;
} SpelledNumber;

/* `decimal_mark` is '.', ',' or 0 for either. It settles only what the text itself leaves open. */
bool spelling_read_number(Slice text, char decimal_mark, SpelledNumber *number);
double spelling_to_float(const SpelledNumber *number);
/* Whether a double holds every digit that was written. */
bool spelling_is_float(const SpelledNumber *number, double real);

typedef struct {
    int64_t time_us; /* in UTC if it has an offset */
    bool has_clock, has_offset;
    DateOrder order;  /* the one that it proves */
    bool is_doubtful; /* day and month could be swapped, and `order` was not given */
} SpelledTime;

static inline bool spelling_is_date(CivilDate date)
{
    return date.year >= 1 && date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           (date.day <= 28 || date.day <= calendar_month_length(date.year, date.month));
}

/* `order` settles only what the text itself leaves open. */
bool spelling_read_time(Slice text, DateOrder order, SpelledTime *time);
/* The same in two steps. The first takes the date off the front of `text`, and the second is given the rest. */
bool spelling_take_date(Slice *text, DateOrder order, SpelledTime *time);
bool spelling_add_clock(Slice rest, SpelledTime *time);

/* A `date_format`, as strftime has them. */
typedef struct {
    const char *text; /* or NULL */
    DateOrder order;
    bool is_unusual; /* spelling_read_time would take its dates for others, as with %y/%m/%d */
    bool has_clock, has_offset;
} TimeFormat;

TimeFormat spelling_time_format(const char *text);
bool spelling_read_formatted_time(Slice text, const TimeFormat *format, SpelledTime *time);
