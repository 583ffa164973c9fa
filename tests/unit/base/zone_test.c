#include "../support.h"

#include "base/format.h"
#include "base/zone.h"

static const Zone *zone_named(const char *name)
{
    const Zone *zone = zone_find(name, &test_error);
    ASSERT_OK(zone);
    return zone;
}

static int64_t time_us(const char *text)
{
    Period period;
    ck_assert(period_parse(slice_of(text), &period));
    return period.start_us;
}

static const char *shown(int64_t us)
{
    char text[FORMAT_MAX];
    return arena_string(test_arena, (Slice){text, format_timestamp(text, us) - text});
}

static const char *to_utc(const char *zone, const char *local)
{
    int64_t us = time_us(local);
    zone_to_utc(zone_named(zone), &us, 1, &us);
    return shown(us);
}

static const char *floored(const char *zone, Grain grain, const char *instant)
{
    int64_t us = time_us(instant);
    zone_floor(zone_named(zone), grain, &us, 1, &us);
    return shown(us);
}

TEST(offsets_are_east_of_greenwich)
{
    ck_assert_int_eq(zone_span(zone_named("GMT+8"), 0).offset_us, 8 * HOUR_US);
    ck_assert_int_eq(zone_span(zone_named("UTC-03:30"), 0).offset_us, -210 * MINUTE_US);
    ck_assert_int_eq(zone_span(zone_named("+0545"), 0).offset_us, 345 * MINUTE_US);
    ck_assert_int_eq(zone_span(zone_named("Etc/GMT+8"), 0).offset_us, -8 * HOUR_US);
    ck_assert_ptr_eq(zone_named("+00:00"), zone_utc());
    ck_assert_ptr_eq(zone_named("europe/berlin"), zone_named("Europe/Berlin"));
}

TEST(only_zones_are_found)
{
    ASSERT_FAILS(zone_find("Asia/Kolkota", &test_error), "Asia/Kolkata");
    const char *const names[] = {"",     "Asia", "GMT+",        "GMT+25",         "+5:7",
                                 "+123", "ABC5", "/etc/passwd", "../zoneinfo/UTC"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        ASSERT_FAILS(zone_find(names[i], &test_error), "no time zone");
}

TEST(names_are_listed_by_their_start)
{
    size_t count;
    const char *const *names = zone_names("america/north_dakota/", &count);
    ck_assert_uint_eq(count, 3);
    ck_assert_str_eq(names[0], "America/North_Dakota/Beulah");
    ck_assert_str_eq(zone_name(zone_named("est")), "EST");
    ck_assert_ptr_null(zone_names("Europe/Berlin/", &count));
}

TEST(each_of_many_instants_gets_its_own_offset)
{
    enum { COUNT = 1000, SUMMER_FROM = 601 };
    int64_t change_us = time_us("2024-03-31 01:00"), times_us[COUNT];
    /* Steps of 1 go in order of time, and those of 7 do not. */
    for (int step = 1; step <= 7; step += 6) {
        for (int i = 0; i < COUNT; i++)
            times_us[i] = change_us + i * step % COUNT - SUMMER_FROM;
        zone_to_local(zone_named("Europe/Berlin"), times_us, COUNT, times_us);
        for (int i = 0; i < COUNT; i++) {
            int after_us = i * step % COUNT - SUMMER_FROM;
            ck_assert_int_eq(times_us[i], change_us + after_us + (after_us < 0 ? HOUR_US : 2 * HOUR_US));
        }
    }
}

TEST(a_span_ends_where_the_offset_changes)
{
    ZoneSpan summer = zone_span(zone_named("Europe/Berlin"), time_us("2024-07"));
    ck_assert_str_eq(shown(summer.start_us), "2024-03-31 01:00:00");
    ck_assert_str_eq(shown(summer.end_us), "2024-10-27 01:00:00");
    ck_assert_int_eq(summer.offset_us, 2 * HOUR_US);
    ck_assert_int_eq(zone_span(zone_named("Asia/Kolkata"), time_us("9999")).end_us, INT64_MAX);
    ck_assert_int_eq(zone_span(zone_named("Asia/Kolkata"), time_us("0001")).start_us, INT64_MIN);
}

TEST(irish_winters_stay_on_greenwich_time)
{
    ck_assert_int_eq(zone_span(zone_named("Europe/Dublin"), time_us("2040-01")).offset_us, 0);
    ck_assert_int_eq(zone_span(zone_named("Europe/Dublin"), time_us("2040-07")).offset_us, HOUR_US);
}

TEST(skipped_and_repeated_times_are_read_as_postgresql_does)
{
    ck_assert_str_eq(to_utc("Europe/Berlin", "2024-03-31 02:30"), "2024-03-31 01:30:00");
    ck_assert_str_eq(to_utc("Europe/Berlin", "2024-10-27 01:59"), "2024-10-26 23:59:00");
    ck_assert_str_eq(to_utc("Europe/Berlin", "2024-10-27 02:30"), "2024-10-27 01:30:00");
    ck_assert_str_eq(to_utc("GMT+8", "2024-01-01"), "2023-12-31 16:00:00");
}

TEST(floors_follow_the_wall_clock)
{
    ck_assert_str_eq(floored("Europe/Berlin", GRAIN_HOUR, "2024-10-27 01:30"), "2024-10-27 01:00:00");
    ck_assert_str_eq(floored("Europe/Berlin", GRAIN_DAY, "2024-10-27 20:00"), "2024-10-26 22:00:00");
    ck_assert_str_eq(floored("Europe/Berlin", GRAIN_YEAR, "2024-12-01"), "2023-12-31 23:00:00");
    ck_assert_str_eq(floored("America/Sao_Paulo", GRAIN_DAY, "2018-11-04 12:00"), "2018-11-04 03:00:00");
    ck_assert_str_eq(floored("America/Havana", GRAIN_DAY, "2023-11-05 12:00"), "2023-11-05 04:00:00");
    ck_assert_str_eq(floored("Australia/Lord_Howe", GRAIN_HOUR, "2024-04-06 15:10"), "2024-04-06 15:00:00");
}
