#include "../support.h"
#include "base/calendar.h"

static Period period(const char *text)
{
    Period result;
    ck_assert_msg(period_parse(slice_of(text), &result), "%s", text);
    return result;
}

static int64_t at(const char *text)
{
    return period(text).start_us;
}

TEST(every_day_matches_glib)
{
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_dmy(&date, 1, 1, 1);
    for (int64_t days = -719162; g_date_get_year(&date) < 2500; days++, g_date_add_days(&date, 1)) {
        CivilDate civil = calendar_date(days);
        if (civil.year != g_date_get_year(&date) || civil.month != (int)g_date_get_month(&date) ||
            civil.day != g_date_get_day(&date) || calendar_days(civil) != days ||
            calendar_weekday(days) != (int)g_date_get_weekday(&date) ||
            calendar_month_length(civil.year, civil.month) != g_date_get_days_in_month(civil.month, civil.year))
            ck_abort_msg("day %" G_GINT64_FORMAT, days);
    }
}

TEST(floors_work_before_the_epoch)
{
    int64_t time_us = at("1969-11-30 23:59:59.5");
    ck_assert_int_eq(calendar_floor(time_us, GRAIN_HOUR), at("1969-11-30T23"));
    ck_assert_int_eq(calendar_floor(time_us, GRAIN_WEEK), at("1969-11-24"));
    ck_assert_int_eq(calendar_floor(time_us, GRAIN_MONTH), at("1969-11"));
    ck_assert_int_eq(calendar_floor(time_us, GRAIN_QUARTER), at("1969-10"));
    ck_assert_int_eq(calendar_floor(time_us, GRAIN_YEAR), at("1969"));
}

TEST(a_missing_day_becomes_the_last)
{
    ck_assert_int_eq(calendar_add(at("2024-01-31 10:00"), GRAIN_MONTH, 1), at("2024-02-29 10:00"));
    ck_assert_int_eq(calendar_add(at("2024-02-29"), GRAIN_YEAR, -1), at("2023-02-28"));
}

TEST(a_period_is_as_wide_as_it_is_written)
{
    ck_assert_int_eq(period("2024-Q1").end_us, at("2024-04-01"));
    ck_assert_int_eq(period("2024-03-10T12").end_us, at("2024-03-10 13:00:00"));
    ck_assert_int_eq(period("2024-03-10T12:30:05.25").end_us, at("2024-03-10 12:30:05") + 260000);
    ck_assert_int_eq(period("2024-03-10 12:30-05:30").offset_s, -19800);
    ck_assert(period("2024-03-10T12:30:05Z").has_offset && !period("2024-03-10T12:30:05").has_offset);
}

TEST(impossible_times_are_refused)
{
    const char *texts[] = {"",           "24",          "2024-13",       "2023-02-29",          "2024-Q5",
                           "2024-03T12", "2024-03-10T", "2024-03-10T24", "2024-03-10 12:00:60", "2024-03-10 12:00 x"};
    Period result;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        ck_assert_msg(!period_parse(slice_of(texts[i]), &result), "%s", texts[i]);
}

TEST(units_are_counted_exactly_on_both_sides_of_each_edge)
{
    const int64_t units_us[] = {SECOND_US, MINUTE_US, HOUR_US, DAY_US};
    for (size_t i = 0; i < G_N_ELEMENTS(units_us); i++) {
        for (int64_t edge = 0; edge < INT64_MAX / units_us[i] / 2; edge += edge / 7 + 1) {
            int64_t at_us = edge * units_us[i];
            int64_t times_us[] = {at_us - 1, at_us, at_us + 1, -at_us - 1, -at_us, 1 - at_us}, counts[6];
            calendar_count_units(times_us, 6, units_us[i], 1, counts);
            for (size_t time = 0; time < 6; time++)
                if (counts[time] != floor_divide(times_us[time], units_us[i]))
                    ck_abort_msg("%" G_GINT64_FORMAT " is miscounted", times_us[time]);
        }
    }
}
