#include "base/calendar.h"

#include "base/cpu.h"

#include <glib.h>

/* Years are counted from March, so that the leap day ends them, in eras of 400 years. */
enum { ERA_DAYS = 146097, EPOCH_DAYS = 719468 };

static const struct {
    const char *name;
    int64_t length_us; /* either this... */
    int months;        /* ...or this */
} grains[] = {
    [GRAIN_NONE] = {"none", 1, 0},
    [GRAIN_SECOND] = {"second", SECOND_US, 0},
    [GRAIN_MINUTE] = {"minute", MINUTE_US, 0},
    [GRAIN_HOUR] = {"hour", HOUR_US, 0},
    [GRAIN_DAY] = {"day", DAY_US, 0},
    [GRAIN_WEEK] = {"week", 7 * DAY_US, 0},
    [GRAIN_MONTH] = {"month", 0, 1},
    [GRAIN_QUARTER] = {"quarter", 0, 3},
    [GRAIN_YEAR] = {"year", 0, 12},
};

int64_t calendar_days(CivilDate date)
{
    int64_t year = (int64_t)date.year - (date.month <= 2);
    int64_t era = floor_divide(year, 400);
    uint32_t year_of_era = (uint32_t)(year - era * 400);
    uint32_t month = (uint32_t)(date.month > 2 ? date.month - 3 : date.month + 9);
    uint32_t day_of_era = year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + (153 * month + 2) / 5;
    return era * ERA_DAYS + day_of_era + date.day - 1 - EPOCH_DAYS;
}

CivilDate calendar_date(int64_t days)
{
    int64_t era = floor_divide(days + EPOCH_DAYS, ERA_DAYS);
    uint32_t day_of_era = (uint32_t)(days + EPOCH_DAYS - era * ERA_DAYS);
    uint32_t century = (4 * day_of_era + 3) / ERA_DAYS;
    uint32_t quarter_days = (4 * day_of_era + 3) % ERA_DAYS | 3;
    uint32_t day_of_year = quarter_days % 1461 / 4;
    uint32_t month = (5 * day_of_year + 2) / 153;
    return (CivilDate){
        .year = (int)(era * 400 + (century * 100 + quarter_days / 1461 + (month >= 10))),
        .month = (int)(month < 10 ? month + 3 : month - 9),
        .day = (int)(day_of_year - (153 * month + 2) / 5 + 1),
    };
}

int calendar_month_length(int year, int month)
{
    if (month == 2)
        return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    return 30 + ((month + month / 8) & 1);
}

int calendar_weekday(int64_t days)
{
    return (int)(days + 3 - floor_divide(days + 3, 7) * 7) + 1;
}

const char *grain_name(Grain grain)
{
    return grains[grain].name;
}

Grain grain_find(Slice name)
{
    for (Grain grain = GRAIN_SECOND; grain <= GRAIN_YEAR; grain++) {
        if (strlen(grains[grain].name) == name.length &&
            g_ascii_strncasecmp(grains[grain].name, name.data, name.length) == 0)
            return grain;
    }
    return GRAIN_NONE;
}

/* No vector instruction divides integers. The float's quotient is at most one off, and the remainder shows which way.
 */
VECTORIZED static void count_units(const int64_t *times_us, size_t count, int64_t unit_us, int64_t factor,
                                   int64_t *restrict results)
{
    double inverse = 1 / (double)unit_us;
    for (size_t row = 0; row < count; row++) {
        int64_t units = (int64_t)((double)times_us[row] * inverse) - (times_us[row] < 0);
        int64_t rest = (int64_t)((uint64_t)times_us[row] - (uint64_t)units * (uint64_t)unit_us);
        results[row] = (int64_t)((uint64_t)(units + (rest >= unit_us) - (rest < 0)) * (uint64_t)factor);
    }
}

void calendar_count_units(const int64_t *times_us, size_t count, int64_t unit_us, int64_t factor, int64_t *results)
{
    count_units(times_us, count, unit_us, factor, results);
}

int64_t calendar_floor(int64_t time_us, Grain grain)
{
    /* Each divisor is spelled out, because dividing by a constant is a multiplication. */
    int64_t days = floor_divide(time_us, DAY_US);
    switch (grain) {
    case GRAIN_NONE:
        return time_us;
    case GRAIN_SECOND:
        return floor_divide(time_us, SECOND_US) * SECOND_US;
    case GRAIN_MINUTE:
        return floor_divide(time_us, MINUTE_US) * MINUTE_US;
    case GRAIN_HOUR:
        return floor_divide(time_us, HOUR_US) * HOUR_US;
    case GRAIN_DAY:
        return days * DAY_US;
    case GRAIN_WEEK:
        return (days + 1 - calendar_weekday(days)) * DAY_US;
    case GRAIN_MONTH:
        return (days + 1 - calendar_date(days).day) * DAY_US;
    default: {
        CivilDate date = calendar_date(days);
        int month = grain == GRAIN_YEAR ? 1 : date.month - (date.month - 1) % 3;
        return calendar_days((CivilDate){date.year, month, 1}) * DAY_US;
    }
    }
}

int64_t calendar_add(int64_t time_us, Grain grain, int64_t count)
{
    if (!grains[grain].months)
        return time_us + count * grains[grain].length_us;
    int64_t days = floor_divide(time_us, DAY_US);
    CivilDate date = calendar_date(days);
    int64_t months = (int64_t)date.year * 12 + date.month - 1 + count * grains[grain].months;
    date.year = (int)floor_divide(months, 12);
    date.month = (int)(months - (int64_t)date.year * 12) + 1;
    date.day = MIN(date.day, calendar_month_length(date.year, date.month));
    return time_us + (calendar_days(date) - days) * DAY_US;
}

typedef struct {
    const char *at, *end;
} Cursor;

static inline bool take(Cursor *cursor, char wanted)
{
    bool found = cursor->at < cursor->end && *cursor->at == wanted;
    cursor->at += found;
    return found;
}

static inline bool at_digit(const Cursor *cursor)
{
    return cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';
}

static inline bool take_number(Cursor *cursor, int digits, int low, int high, int *number)
{
    int value = 0;
    for (int i = 0; i < digits; i++) {
        if (!at_digit(cursor))
            return false;
        value = value * 10 + (*cursor->at++ - '0');
    }
    *number = value;
    return value >= low && value <= high;
}

static bool take_date(Cursor *cursor, CivilDate *date, Grain *grain)
{
    *date = (CivilDate){0, 1, 1};
    *grain = GRAIN_YEAR;
    if (!take_number(cursor, 4, 1, 9999, &date->year))
        return false;
    if (!take(cursor, '-'))
        return true;
    if (take(cursor, 'Q') || take(cursor, 'q')) {
        int quarter = 0;
        bool found = take_number(cursor, 1, 1, 4, &quarter);
        date->month = quarter * 3 - 2;
        *grain = GRAIN_QUARTER;
        return found;
    }
    *grain = GRAIN_MONTH;
    if (!take_number(cursor, 2, 1, 12, &date->month))
        return false;
    if (!take(cursor, '-'))
        return true;
    *grain = GRAIN_DAY;
    return take_number(cursor, 2, 1, calendar_month_length(date->year, date->month), &date->day);
}

/* Digits past a microsecond are dropped. */
static bool take_fraction(Cursor *cursor, Period *period)
{
    if (!at_digit(cursor))
        return false;
    int64_t width_us = SECOND_US;
    for (; at_digit(cursor); cursor->at++) {
        if (width_us > 1) {
            width_us /= 10;
            period->start_us += (*cursor->at - '0') * width_us;
        }
    }
    period->grain = GRAIN_NONE;
    period->end_us = period->start_us + width_us;
    return true;
}

static bool take_clock(Cursor *cursor, Period *period)
{
    do {
        int number = 0;
        period->grain--;
        if (!take_number(cursor, 2, 0, period->grain == GRAIN_HOUR ? 23 : 59, &number))
            return false;
        period->start_us += number * grains[period->grain].length_us;
    } while (period->grain > GRAIN_SECOND && take(cursor, ':'));
    period->end_us = period->start_us + grains[period->grain].length_us;
    return period->grain != GRAIN_SECOND || !take(cursor, '.') || take_fraction(cursor, period);
}

static bool take_offset(Cursor *cursor, Period *period)
{
    period->has_offset = true;
    take(cursor, ' ');
    if (take(cursor, 'Z') || take(cursor, 'z'))
        return true;
    if (take(cursor, 'U'))
        return take(cursor, 'T') && take(cursor, 'C');
    bool is_west = take(cursor, '-');
    int hours = 0;
    int minutes = 0;
    if (!(is_west || take(cursor, '+')) || !take_number(cursor, 2, 0, 18, &hours))
        return false;
    if ((take(cursor, ':') || at_digit(cursor)) && !take_number(cursor, 2, 0, 59, &minutes))
        return false;
    period->offset_s = (is_west ? -60 : 60) * (hours * 60 + minutes);
    return true;
}

bool period_parse(Slice text, Period *period)
{
    if (text.length == 0)
        return false;
    Cursor cursor = {text.data, text.data + text.length};
    CivilDate date;
    *period = (Period){0};
    if (!take_date(&cursor, &date, &period->grain))
        return false;
    period->start_us = calendar_days(date) * DAY_US;
    if (cursor.at == cursor.end) {
        period->end_us = calendar_add(period->start_us, period->grain, 1);
        return true;
    }
    if (period->grain != GRAIN_DAY || !(take(&cursor, ' ') || take(&cursor, 'T') || take(&cursor, 't')) ||
        !take_clock(&cursor, period))
        return false;
    return cursor.at == cursor.end || (take_offset(&cursor, period) && cursor.at == cursor.end);
}
