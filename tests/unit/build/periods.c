#include "../support.h"

#include "build/periods.h"

static Clock clock_in(const char *zone)
{
    return (Clock){zone_find(zone, &test_error), GRAIN_HOUR};
}

static int64_t instant(const char *utc)
{
    Period period;
    ck_assert(period_parse(slice_of(utc), &period));
    return period.start_us;
}

static void assert_range(const char *zone, const char *text, const char *start, const char *end)
{
    TimeSpan range;
    ASSERT_OK(clock_parse_range(clock_in(zone), text, &range, &test_error));
    ck_assert_int_eq(range.first_us, start ? instant(start) : INT64_MIN);
    ck_assert_int_eq(range.last_us, end ? instant(end) - 1 : INT64_MAX);
}

TEST(ranges_are_read_in_the_zone)
{
    assert_range("Asia/Kolkata", "2024-01..2024-Q2", "2023-12-31T18:30", "2024-06-30T18:30");
    assert_range("Asia/Kolkata", "20240101000000_20240102060000", "2023-12-31T18:30", "2024-01-02T00:30");
    assert_range("Asia/Kolkata", "2024-01-01T10:00Z..", "2024-01-01T10:00", NULL);
    assert_range("UTC", "..2024", NULL, "2025");
}

TEST(a_range_covers_the_hours_that_clocks_skip_or_repeat)
{
    assert_range("America/Sao_Paulo", "2018-11-04", "2018-11-04T03", "2018-11-05T02");
    assert_range("Europe/Berlin", "2024-10-27T02", "2024-10-27T00", "2024-10-27T02");
}

TEST(bad_ranges_are_refused)
{
    const char *const texts[] = {"soon", "2024-03..2024-01", "2024-13", "20240101000000_2024010200000x"};
    TimeSpan range;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        ASSERT_FAILS(clock_parse_range(clock_in("UTC"), texts[i], &range, &test_error), "is no range");
}

TEST(the_next_period_starts_where_this_one_ends)
{
    Clock clock = clock_in("Australia/Lord_Howe");
    for (Grain grain = GRAIN_HOUR; grain <= GRAIN_YEAR; grain++) {
        for (int64_t at_us = instant("2024"); at_us < instant("2025");) {
            int64_t next_us = clock_next(clock, grain, at_us);
            ck_assert(clock_floor(clock, grain, next_us) == next_us &&
                      clock_floor(clock, grain, next_us - 1) == clock_floor(clock, grain, at_us));
            at_us = next_us;
        }
    }
}
