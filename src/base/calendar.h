/* The proleptic Gregorian calendar, with no zones. */
#pragma once

#include "base/slice.h"

#include <stddef.h>
#include <stdint.h>

#define SECOND_US INT64_C(1000000)
#define MINUTE_US (60 * SECOND_US)
#define HOUR_US (60 * MINUTE_US)
#define DAY_US (24 * HOUR_US)

/* From fine to coarse. Weeks start on Monday. */
typedef enum {
    GRAIN_NONE,
    GRAIN_SECOND,
    GRAIN_MINUTE,
    GRAIN_HOUR,
    GRAIN_DAY,
    GRAIN_WEEK,
    GRAIN_MONTH,
    GRAIN_QUARTER,
    GRAIN_YEAR,
} Grain;

typedef struct {
    int year, month, day;
} CivilDate;

static inline int64_t floor_divide(int64_t dividend, int64_t positive_divisor)
{
    return dividend / positive_divisor - (dividend % positive_divisor < 0);
}

/* Each time's number of whole units since 1970, times `factor`. A unit is at least a second. */
void calendar_count_units(const int64_t *times_us, size_t count, int64_t unit_us, int64_t factor, int64_t *results);

int64_t calendar_days(CivilDate date);
CivilDate calendar_date(int64_t days);
int calendar_month_length(int year, int month);
/* Monday is 1. */
int calendar_weekday(int64_t days);

/* "minute", "day", ... */
const char *grain_name(Grain grain);
/* GRAIN_NONE if it names none. */
Grain grain_find(Slice name);
/* The start of the bucket that holds `time_us`. */
int64_t calendar_floor(int64_t time_us, Grain grain);
/* Moves by whole grains; a day that the month lacks becomes its last. */
int64_t calendar_add(int64_t time_us, Grain grain, int64_t count);

/* An ISO time, as wide as it was written: "2024", "2024-Q1", "2024-03-10", "2024-03-10T12:30:05.25+01:00". */
typedef struct {
    int64_t start_us, end_us; /* as written, before any offset; the end is excluded */
    Grain grain;              /* GRAIN_NONE for fractions of a second */
    bool has_offset;
    int32_t offset_s;
} Period;

bool period_parse(Slice text, Period *period);
