#include "build/periods.h"

enum { STAMP_DIGITS = 14 };

Clock clock_of_cube(const Definition *definition, const CubeState *state)
{
    const StoredColumn *time = build_time_column(state->columns, state->column_count);
    return (Clock){
        .zone = time && time->is_instant && definition->zone ? definition->zone : zone_utc(),
        .finest = time && time->type.kind == TYPE_DATE ? GRAIN_DAY : GRAIN_HOUR,
    };
}

int64_t clock_local(Clock clock, int64_t time_us)
{
    zone_to_local(clock.zone, &time_us, 1, &time_us);
    return time_us;
}

int64_t clock_floor(Clock clock, Grain grain, int64_t time_us)
{
    zone_floor(clock.zone, MAX(grain, clock.finest), &time_us, 1, &time_us);
    return time_us;
}

/* Clocks that change make periods of odd lengths, so it searches rather than adds. */
int64_t clock_next(Clock clock, Grain grain, int64_t time_us)
{
    int64_t start_us = clock_floor(clock, grain, time_us);
    int64_t beyond_us = calendar_add(start_us, MAX(grain, clock.finest), 2) + 2 * HOUR_US;
    int64_t next_us = clock_floor(clock, grain, beyond_us);
    for (int64_t earlier_us = 0; (earlier_us = clock_floor(clock, grain, next_us - 1)) > start_us;)
        next_us = earlier_us;
    return next_us;
}

static const char *stamp_text(Arena *arena, int64_t local_us)
{
    int64_t days = floor_divide(local_us, DAY_US);
    int minutes = (int)((local_us - days * DAY_US) / MINUTE_US);
    CivilDate date = calendar_date(days);
    return arena_printf(arena, "%04d%02d%02d%02d%02d00", date.year, date.month, date.day, minutes / 60, minutes % 60);
}

const char *segment_name(Arena *arena, Clock clock, const FlatState *segment)
{
    TimeSpan times = flat_times(segment);
    if (span_is_empty(times))
        return "undated";
    Grain grain = segment->period == GRAIN_NONE ? GRAIN_DAY : segment->period;
    const char *start = stamp_text(arena, clock_local(clock, clock_floor(clock, grain, times.first_us)));
    const char *end = stamp_text(arena, clock_local(clock, clock_next(clock, grain, times.last_us)));
    return arena_printf(arena, "%s_%s", start, end);
}

/* The first instant at which clocks show this time or a later one. */
static int64_t first_instant(Clock clock, const Period *period, int64_t local_us)
{
    if (period->has_offset)
        return local_us - period->offset_s * SECOND_US;
    for (int64_t at_us = local_us - DAY_US;;) {
        ZoneSpan span = zone_span(clock.zone, at_us);
        if (local_us - span.offset_us < span.end_us)
            return MAX(local_us - span.offset_us, span.start_us);
        at_us = span.end_us;
    }
}

static bool parse_period(Clock clock, Slice text, TimeSpan *span)
{
    Period period;
    if (!period_parse(text, &period))
        return false;
    *span =
        (TimeSpan){first_instant(clock, &period, period.start_us), first_instant(clock, &period, period.end_us) - 1};
    return true;
}

static bool parse_stamp(Clock clock, const char *at, TimeSpan *span)
{
    g_autofree char *iso =
        g_strdup_printf("%.4s-%.2s-%.2sT%.2s:%.2s:%.2s", at, at + 4, at + 6, at + 8, at + 10, at + 12);
    return parse_period(clock, slice_of(iso), span);
}

static bool parse_range(Clock clock, const char *text, TimeSpan *range)
{
    TimeSpan from = TIME_SPAN_ALL, to = TIME_SPAN_ALL;
    if (strlen(text) == 2 * STAMP_DIGITS + 1 && text[STAMP_DIGITS] == '_') {
        if (!parse_stamp(clock, text, &from) || !parse_stamp(clock, text + STAMP_DIGITS + 1, &to))
            return false;
        *range = (TimeSpan){from.first_us, to.first_us - 1};
        return true;
    }
    const char *dots = strstr(text, "..");
    if (!dots)
        return parse_period(clock, slice_of(text), range);
    if ((dots > text && !parse_period(clock, (Slice){text, (size_t)(dots - text)}, &from)) ||
        (dots[2] && !parse_period(clock, slice_of(dots + 2), &to)))
        return false;
    *range = (TimeSpan){from.first_us, to.last_us};
    return true;
}

bool clock_parse_range(Clock clock, const char *text, TimeSpan *range, Error *error)
{
    if (parse_range(clock, text, range) && !span_is_empty(*range))
        return true;
    error_set(error, ERROR_INVALID, "\"%s\" is no range of times", text);
    return error_hint(error, "write 2024-03, 2024-01..2024-03 or a segment's name");
}
