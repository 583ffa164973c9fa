/* Functions of dates and timestamps.
 *
 * A part of a time, such as its month, is taken from the time truncated to the coarsest grain that decides it.
 * So routing has only OP_TRUNCATE to look for to see which cuboids can serve. */
#include "expr/function.h"
#include "expr/tokens.h"

#define FIRST_US (-719162 * DAY_US) /* 0001-01-01 */
#define END_US (2932897 * DAY_US)   /* 10000-01-01 */

static int64_t unit_us(Type type)
{
    return type.kind == TYPE_DATE ? DAY_US : 1;
}

static int64_t time_of(Value value)
{
    return (int64_t)value.integer * unit_us(value.type);
}

static bool set_time(const Batch *batch, int64_t time_us, Value *result)
{
    result->integer = floor_divide(time_us, unit_us(result->type));
    return (time_us >= FIRST_US && time_us < END_US) ||
           error_set(batch->error, ERROR_INVALID, "a time falls outside the years 1 to 9999");
}

static bool zone_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    result->integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
    if (call->op == OP_TO_LOCAL)
        zone_to_local(call->zone, args[0].values.integers, batch->count, result->integers);
    else
        zone_floor(call->zone, call->grain, args[0].values.integers, batch->count, result->integers);
    return true;
}

static bool truncate_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    const int64_t *times = args[0].values.integers;
    int64_t *floors = result->integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
    if (call->type.kind == TYPE_DATE) {
        for (size_t row = 0; row < batch->count; row++)
            floors[row] = calendar_floor(times[row] * DAY_US, call->grain) / DAY_US;
        return true;
    }
    if (call->grain != GRAIN_NONE && call->grain <= GRAIN_DAY) {
        int64_t length_us = calendar_add(0, call->grain, 1);
        calendar_count_units(times, batch->count, length_us, length_us, floors);
        return true;
    }
    /* Rows mostly come in order of time, and the calendar is slow. */
    for (size_t row = 0; row < batch->count; row++) {
        bool is_same_day = row && floor_divide(times[row], DAY_US) == floor_divide(times[row - 1], DAY_US);
        floors[row] = is_same_day ? floors[row - 1] : calendar_floor(times[row], call->grain);
    }
    return true;
}

const Expr *bind_truncated(Binder *binder, const Expr *time, Grain grain)
{
    if (!time || (time->kind == EXPR_CALL && time->op == OP_TRUNCATE && time->grain == grain))
        return time;
    return expr_time_call(binder->arena, OP_TRUNCATE, time, grain, NULL);
}

const Expr *expr_time_call(Arena *arena, Operator op, const Expr *time, Grain grain, const Zone *zone)
{
    bool has_grain = op == OP_TRUNCATE || op == OP_ZONE_FLOOR;
    bool has_zone = op == OP_TO_LOCAL || op == OP_ZONE_FLOOR;
    if (has_zone && time->type.kind != TYPE_TIMESTAMP)
        return has_grain ? expr_time_call(arena, OP_TRUNCATE, time, grain, NULL) : time;
    Error unused;
    return bind_call(&(Binder){arena, NULL, &unused}, &(Expr){.function = function_of(op),
                                                              .grain = has_grain ? grain : GRAIN_NONE,
                                                              .zone = has_zone ? zone : NULL,
                                                              OPERANDS(time)});
}

static int64_t part_of_day(int64_t time_us, int64_t part_us, int64_t whole_us)
{
    return (time_us - floor_divide(time_us, whole_us) * whole_us) / part_us;
}

static CivilDate date_of(int64_t time_us)
{
    return calendar_date(floor_divide(time_us, DAY_US));
}

static int64_t year_of(int64_t time_us)
{
    return date_of(time_us).year;
}

static int64_t quarter_of(int64_t time_us)
{
    return (date_of(time_us).month + 2) / 3;
}

static int64_t month_of(int64_t time_us)
{
    return date_of(time_us).month;
}

static int64_t day_of(int64_t time_us)
{
    return date_of(time_us).day;
}

static int64_t day_of_year(int64_t time_us)
{
    return (time_us - calendar_floor(time_us, GRAIN_YEAR)) / DAY_US + 1;
}

/* An ISO week belongs to the year of its Thursday. */
static int64_t thursday_of(int64_t time_us)
{
    return calendar_floor(time_us, GRAIN_WEEK) + 3 * DAY_US;
}

static int64_t week_of(int64_t time_us)
{
    return (day_of_year(thursday_of(time_us)) + 6) / 7;
}

static int64_t iso_year_of(int64_t time_us)
{
    return year_of(thursday_of(time_us));
}

static int64_t weekday_from_monday(int64_t time_us)
{
    return calendar_weekday(floor_divide(time_us, DAY_US));
}

static int64_t days_after_sunday(int64_t time_us)
{
    return weekday_from_monday(time_us) % 7;
}

static int64_t weekday_from_sunday(int64_t time_us)
{
    return days_after_sunday(time_us) + 1;
}

static int64_t hour_of(int64_t time_us)
{
    return part_of_day(time_us, HOUR_US, DAY_US);
}

static int64_t minute_of(int64_t time_us)
{
    return part_of_day(time_us, MINUTE_US, HOUR_US);
}

static int64_t second_of(int64_t time_us)
{
    return part_of_day(time_us, SECOND_US, MINUTE_US);
}

static int64_t epoch_of(int64_t time_us)
{
    return floor_divide(time_us, SECOND_US);
}

static bool part_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    int64_t unit = unit_us(call->args[0]->type);
    const int64_t *times = args[0].values.integers;
    int64_t *parts = result->integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        parts[row] = row && times[row] == times[row - 1] ? parts[row - 1] : call->function->part(times[row] * unit);
    return true;
}

static const Expr *bind_part(Binder *binder, Expr *call, const Expr **args)
{
    if (args[0]->type.kind != TYPE_DATE || call->function->grain > GRAIN_DAY)
        args[0] = bind_truncated(binder, args[0], call->function->grain);
    return call;
}

static bool is_local_time(const Expr *time)
{
    return time->kind == EXPR_CALL && time->op == OP_TO_LOCAL;
}

/* The time column has its true seconds since 1970; other times are taken as UTC. */
static const Expr *bind_epoch(Binder *binder G_GNUC_UNUSED, Expr *call, const Expr **args)
{
    if (is_local_time(args[0]))
        args[0] = args[0]->args[0];
    return call;
}

const char *bind_constant_text(Binder *binder, const Expr *call, const Expr *operand, const char *noun)
{
    if (expr_is_text_literal(operand) && !expr_is_null(operand))
        return operand->value.text.data;
    error_set(binder->error, ERROR_INVALID, "the %s of \"%s\" must be written out", noun, call->name);
    return NULL;
}

static const Expr *bind_extract(Binder *binder, Expr *call, const Expr **args)
{
    const char *field = bind_constant_text(binder, call, args[0], "field");
    if (!field)
        return NULL;
    g_autofree char *name = g_ascii_strdown(field, -1);
    const Function *function = function_find(name);
    if (function && (function->part || word_is(name, "decade century millisecond microsecond")))
        return CALL(binder, name, args[1]);
    error_set(binder->error, ERROR_UNSUPPORTED, "the field \"%s\" is not supported", field);
    error_hint(binder->error, "use year, quarter, month, week, day, doy, dow, isodow, hour, minute, second or epoch");
    return NULL;
}

/* A unit such as 'day', 'days' or ODBC's SQL_TSI_DAY, without those additions. */
static Slice bare_unit(const char *unit)
{
    Slice name = slice_of(g_ascii_strncasecmp(unit, "sql_tsi_", 8) == 0 ? unit + 8 : unit);
    name.length -= name.length && g_ascii_tolower(name.data[name.length - 1]) == 's';
    return name;
}

static Grain find_unit(const char *unit)
{
    static const char *const abbreviations[] = {
        [GRAIN_SECOND] = "sec", [GRAIN_MINUTE] = "min mi", [GRAIN_HOUR] = "hr hh",   [GRAIN_DAY] = "dd",
        [GRAIN_WEEK] = "wk iw", [GRAIN_MONTH] = "mon mm",  [GRAIN_QUARTER] = "q qq", [GRAIN_YEAR] = "yr yy yyyy"};
    Token word = {.kind = TOKEN_WORD, .text = bare_unit(unit)};
    for (Grain grain = GRAIN_SECOND; grain <= GRAIN_YEAR; grain++) {
        if (token_is(&word, abbreviations[grain]))
            return grain;
    }
    return grain_find(word.text);
}

/* The length of a unit that is finer than any grain, or NULL. */
static const Expr *fine_unit_us(Binder *binder, const Expr *unit)
{
    Token word = {.kind = TOKEN_WORD, .text = bare_unit(expr_is_text_literal(unit) ? unit->value.text.data : "")};
    if (!token_is(&word, "millisecond microsecond"))
        return NULL;
    return expr_integer(binder->arena, INT_TYPE, token_is(&word, "millisecond") ? 1000 : 1);
}

/* Takes the first operand, a unit, as the call's grain. */
static bool take_grain(Binder *binder, Expr *call, const Expr **args)
{
    const char *unit = bind_constant_text(binder, call, args[0], "unit");
    if (!unit)
        return false;
    call->grain = find_unit(unit);
    call->args++;
    call->arg_count--;
    if (call->grain != GRAIN_NONE)
        return true;
    error_set(binder->error, ERROR_UNSUPPORTED, "the unit \"%s\" is not supported", unit);
    return error_hint(binder->error, "use year, quarter, month, week, day, hour, minute or second");
}

static const Expr *bind_date_trunc(Binder *binder, Expr *call, const Expr **args)
{
    return take_grain(binder, call, args) ? bind_truncated(binder, args[1], call->grain) : NULL;
}

static const Expr *bind_date_ceil(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args)
{
    const Expr *floor = CALL(binder, "date_trunc", args[0], args[1]);
    return CALL(binder, "case", OPERATE(binder, OP_EQUAL, floor, args[1]), args[1],
                CALL(binder, "timestampadd", args[0], expr_integer(binder->arena, INT_TYPE, 1), floor));
}

ROW(to_microseconds_row)
{
    result->integer = time_of(args[0]);
    return true;
}

ROW(from_microseconds_row)
{
    return set_time(batch, (int64_t)CLAMP(args[0].integer, FIRST_US - 1, END_US), result);
}

static const Expr *bind_timestampadd(Binder *binder, Expr *call, const Expr **args)
{
    const Expr *unit = fine_unit_us(binder, args[0]);
    if (unit)
        return CALL(binder, "from microseconds",
                    OPERATE(binder, OP_ADD, CALL(binder, "to microseconds", args[2]),
                            OPERATE(binder, OP_MULTIPLY, args[1], unit)));
    if (!take_grain(binder, call, args))
        return NULL;
    if (call->grain < GRAIN_DAY)
        args[2] = bind_cast(binder, args[2], TIMESTAMP_TYPE);
    call->type = args[2]->type;
    return call;
}

ROW(timestampadd_row)
{
    /* More than this leaves the calendar, but cannot overflow. */
    int64_t most = (END_US - FIRST_US) / calendar_add(0, call->grain, 1) * 2;
    int64_t count = (int64_t)CLAMP(args[0].integer, -most, most);
    return set_time(batch, calendar_add(time_of(args[1]), call->grain, count), result);
}

static const Expr *bind_timestampdiff(Binder *binder, Expr *call, const Expr **args)
{
    const Expr *unit = fine_unit_us(binder, args[0]);
    if (unit)
        return CALL(binder, "div",
                    OPERATE(binder, OP_SUBTRACT, CALL(binder, "to microseconds", args[2]),
                            CALL(binder, "to microseconds", args[1])),
                    unit);
    return take_grain(binder, call, args) ? call : NULL;
}

/* Whole grains from the first time to the second. */
ROW(timestampdiff_row)
{
    int64_t from_us = MIN(time_of(args[0]), time_of(args[1]));
    int64_t to_us = MAX(time_of(args[0]), time_of(args[1]));
    int64_t count = (to_us - from_us) / calendar_add(0, call->grain, 1);
    if (call->grain >= GRAIN_MONTH) {
        int64_t months = (year_of(to_us) - year_of(from_us)) * 12 + month_of(to_us) - month_of(from_us);
        months -= calendar_add(from_us, GRAIN_MONTH, months) > to_us;
        static const int grain_months[] = {[GRAIN_MONTH] = 1, [GRAIN_QUARTER] = 3, [GRAIN_YEAR] = 12};
        count = months / grain_months[call->grain];
    }
    result->integer = from_us == time_of(args[0]) ? count : -count;
    return true;
}

/* The boundaries between two times; or with no unit, the days from the second to the first. */
static const Expr *bind_datediff(Binder *binder, Expr *call, const Expr **args)
{
    if (call->arg_count == 2)
        return CALL(binder, "datediff", expr_string(binder->arena, slice_of("day")), args[1], args[0]);
    return CALL(binder, "timestampdiff", args[0], CALL(binder, "date_trunc", args[0], args[1]),
                CALL(binder, "date_trunc", args[0], args[2]));
}

static const Expr *bind_add_months(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args)
{
    return CALL(binder, "timestampadd", expr_string(binder->arena, slice_of("month")), args[1], args[0]);
}

static const Expr *bind_last_day(Binder *binder, Expr *call G_GNUC_UNUSED, const Expr **args)
{
    const Expr *one = expr_integer(binder->arena, INT_TYPE, 1);
    const Expr *first = bind_cast(binder, bind_truncated(binder, args[0], GRAIN_MONTH), DATE_TYPE);
    return OPERATE(binder, OP_SUBTRACT, CALL(binder, "add_months", first, one), one);
}

ROW(make_date_row)
{
    CivilDate date = {(int)CLAMP(args[0].integer, 0, 10000), (int)CLAMP(args[1].integer, 0, 13),
                      (int)CLAMP(args[2].integer, 0, 32)};
    if (date.month < 1 || date.month > 12 || date.day < 1 || date.day > calendar_month_length(date.year, date.month))
        return error_set(batch->error, ERROR_INVALID, "month %d of %d has no day %d", date.month, date.year, date.day);
    return set_time(batch, calendar_days(date) * DAY_US, result);
}

static const Expr *bind_now(Binder *binder, Expr *call, const Expr **args G_GNUC_UNUSED)
{
    if (!binder->scope || !binder->scope->allows_now) {
        error_set(binder->error, ERROR_INVALID, "%s() is not allowed here: its value changes after the build",
                  call->name);
        error_hint(binder->error, "filter by time in the query instead");
        return NULL;
    }
    const Expr *now = expr_integer(binder->arena, TIMESTAMP_TYPE, binder->scope->now_us);
    return call->function->grain == GRAIN_DAY ? bind_cast(binder, now, DATE_TYPE) : now;
}

static const Expr *bind_at_time_zone(Binder *binder, Expr *call, const Expr **args)
{
    const char *name = bind_constant_text(binder, call, args[0], "zone");
    const Zone *zone = name ? zone_find(name, binder->error) : NULL;
    if (zone && is_local_time(args[1]))
        return expr_time_call(binder->arena, OP_TO_LOCAL, args[1]->args[0], GRAIN_NONE, zone);
    if (zone)
        error_set(binder->error, ERROR_UNSUPPORTED, "AT TIME ZONE is supported only on a time column that has a zone");
    return NULL;
}

/* SQL reaches the operators on instants only as expr_text spells them, with the zone last. */
static const Expr *bind_zoned(Binder *binder, Expr *call, const Expr **args)
{
    if (call->zone)
        return call;
    bool has_grain = call->op == OP_ZONE_FLOOR;
    if (!bind_operands(binder, call->name, has_grain ? "sts" : "ts", args, call->arg_count) ||
        (has_grain && !take_grain(binder, call, args)))
        return NULL;
    const char *name = bind_constant_text(binder, call, call->args[1], "zone");
    const Zone *zone = name ? zone_find(name, binder->error) : NULL;
    return zone ? expr_time_call(binder->arena, call->op, call->args[0], call->grain, zone) : NULL;
}

const Function time_functions[] = {
    {"to local", "a*", '=', bind_zoned, .kernel = zone_kernel, .op = OP_TO_LOCAL},
    {"zone floor", "a*", '=', bind_zoned, .kernel = zone_kernel, .op = OP_ZONE_FLOOR},
    {"time floor", "t", '=', .kernel = truncate_kernel, .op = OP_TRUNCATE},
    {"hour", "t", 'i', .kernel = part_kernel, .op = OP_HOUR_OF_DAY, .part = hour_of},
    {"isodow", "t", 'i', .kernel = part_kernel, .op = OP_DAY_OF_WEEK, .part = weekday_from_monday},
    {"year", "t", 'i', bind_part, .kernel = part_kernel, .grain = GRAIN_YEAR, .part = year_of},
    {"quarter", "t", 'i', bind_part, .kernel = part_kernel, .grain = GRAIN_QUARTER, .part = quarter_of},
    {"month", "t", 'i', bind_part, .kernel = part_kernel, .grain = GRAIN_MONTH, .part = month_of},
    {"week", "t", 'i', bind_part, .kernel = part_kernel, .grain = GRAIN_WEEK, .part = week_of},
    {"isoyear", "t", 'i', bind_part, .kernel = part_kernel, .grain = GRAIN_WEEK, .part = iso_year_of},
    {"day", "t", 'i', bind_part, .kernel = part_kernel, .grain = GRAIN_DAY, .part = day_of},
    {"dayofyear", "t", 'i', bind_part, .kernel = part_kernel, .grain = GRAIN_DAY, .part = day_of_year},
    {"dow", "t", 'i', bind_part, .kernel = part_kernel, .grain = GRAIN_DAY, .part = days_after_sunday},
    {"dayofweek", "t", 'i', bind_part, .kernel = part_kernel, .grain = GRAIN_DAY, .part = weekday_from_sunday},
    {"minute", "t", 'i', bind_part, .kernel = part_kernel, .grain = GRAIN_MINUTE, .part = minute_of},
    {"second", "t", 'i', .kernel = part_kernel, .part = second_of},
    {"epoch", "t", 'i', bind_epoch, .kernel = part_kernel, .part = epoch_of},
    {"extract", "st", .bind = bind_extract},
    {"date_trunc", "st", .bind = bind_date_trunc},
    {"date_ceil", "st", .bind = bind_date_ceil},
    {"timestampadd", "sit", 0, bind_timestampadd, .row = timestampadd_row},
    {"timestampdiff", "stt", 'i', bind_timestampdiff, .row = timestampdiff_row},
    {"datediff", "aa?a", .bind = bind_datediff},
    {"add_months", "ti", .bind = bind_add_months},
    {"last_day", "t", .bind = bind_last_day},
    {"make_date", "iii", 'd', .row = make_date_row},
    {"to microseconds", "t", 'i', .row = to_microseconds_row},
    {"from microseconds", "i", 't', .row = from_microseconds_row},
    {"now", "", .bind = bind_now},
    {"current_date", "", .bind = bind_now, .grain = GRAIN_DAY},
    {"timezone", "st", .bind = bind_at_time_zone},
    {0},
};
