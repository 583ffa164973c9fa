/* Times as text and text as times, by the patterns of PostgreSQL, strftime, Java or MySQL. */
#include "expr/function.h"

#include <time.h>

typedef enum { STYLE_POSTGRES, STYLE_STRFTIME, STYLE_JAVA, STYLE_MYSQL, STYLE_COUNT } Style;

#define FRACTION ".%f"

/* No pattern is the start of a later one in its style. A field that strftime lacks has a formula. */
static const struct Field {
    const char *patterns[STYLE_COUNT];
    Grain grain; /* the coarsest that decides it */
    const char *formula;
} fields[] = {
    {{"YYYY", "%Y", "yyyy", "%Y"}, .grain = GRAIN_YEAR},
    {{"YY", "%y", "yy", "%y"}, .grain = GRAIN_YEAR},
    {{"IYYY", "%G", NULL, "%x"}, .grain = GRAIN_WEEK},
    {{"IW", "%V", NULL, "%v"}, .grain = GRAIN_WEEK},
    {{"Q", NULL, NULL, NULL}, .formula = "quarter(a)"},
    {{"FMMonth", "%B", "MMMM", "%M"}, .grain = GRAIN_MONTH},
    {{"Month", NULL, NULL, NULL}, .formula = "rpad(monthname(a), 9)"},
    {{"Mon", "%b", "MMM", "%b"}, .grain = GRAIN_MONTH},
    {{"MM", "%m", "MM", "%m"}, .grain = GRAIN_MONTH},
    {{"DDD", "%j", "DDD", "%j"}, .grain = GRAIN_DAY},
    {{"DD", "%d", "dd", "%d"}, .grain = GRAIN_DAY},
    {{"FMDay", "%A", "EEEE", "%W"}, .grain = GRAIN_DAY},
    {{"Day", NULL, NULL, NULL}, .formula = "rpad(dayname(a), 9)"},
    {{"Dy", "%a", "EEE", "%a"}, .grain = GRAIN_DAY},
    {{"ID", "%u", NULL, NULL}, .grain = GRAIN_DAY},
    {{"HH24", "%H", "HH", "%H"}, .grain = GRAIN_HOUR},
    {{"HH12", "%I", "hh", "%h"}, .grain = GRAIN_HOUR},
    {{"AM", "%p", "a", "%p"}, .grain = GRAIN_HOUR},
    {{"MI", "%M", "mm", "%i"}, .grain = GRAIN_MINUTE},
    {{"SS", "%S", "ss", "%s"}, .grain = GRAIN_SECOND},
    {{".US", FRACTION, ".SSSSSS", ".%f"}, .formula = "'.' || lpad(microsecond(a) % 1000000, 6, '0')"},
    {{".MS", FRACTION, ".SSS", NULL}, .formula = "'.' || lpad(millisecond(a) % 1000, 3, '0')"},
    {{"%", "%%", "%", "%%"}, .grain = GRAIN_YEAR},
};

/* PostgreSQL's patterns for numbers have no letter case; that of the others shows in the result. */
static bool starts_with_pattern(const char *at, const char *pattern, Style style)
{
    bool has_case = style != STYLE_POSTGRES || strpbrk(pattern, "Aoy");
    return (has_case ? strncmp : g_ascii_strncasecmp)(at, pattern, strlen(pattern)) == 0;
}

typedef struct {
    const Expr *call;
    Style style;
    const char *at;
    GString *format; /* strftime's */
    Grain grain;     /* the coarsest that decides it */
    bool is_quoted;
} Reader;

/* A week does not lie within one month or year. */
static Grain finer_grain(Grain a, Grain b)
{
    return MIN(a, b) == GRAIN_WEEK && a != b ? GRAIN_DAY : MIN(a, b);
}

static const struct Field *take_field(Reader *reader)
{
    for (const struct Field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        const char *pattern = field->patterns[reader->style];
        if (pattern && (!reader->is_quoted || *pattern == '%') &&
            starts_with_pattern(reader->at, pattern, reader->style)) {
            reader->at += strlen(pattern);
            return field;
        }
    }
    return NULL;
}

static bool refuse_pattern(const Reader *reader, const char *at, Error *error)
{
    return error_set(error, ERROR_UNSUPPORTED, "\"%s\" does not support the pattern at \"%.20s\"", reader->call->name,
                     at);
}

/* Adds to the format, up to the end or to a field that has a formula, which it gives. */
static bool read_format(Reader *reader, const struct Field **special, Error *error)
{
    static const char quotes[STYLE_COUNT] = {[STYLE_POSTGRES] = '"', [STYLE_JAVA] = '\''};
    for (*special = NULL; *reader->at && !*special;) {
        const struct Field *field = take_field(reader);
        if (field && field->formula) {
            *special = field;
        } else if (field) {
            g_string_append(reader->format, field->patterns[STYLE_STRFTIME]);
            reader->grain = reader->grain == GRAIN_NONE ? field->grain : finer_grain(reader->grain, field->grain);
        } else if (*reader->at == quotes[reader->style]) {
            reader->is_quoted = !reader->is_quoted;
            reader->at++;
        } else if (quotes[reader->style] ? g_ascii_isalpha(*reader->at) && !reader->is_quoted : *reader->at == '%') {
            return refuse_pattern(reader, reader->at, error);
        } else {
            g_string_append_c(reader->format, *reader->at++);
        }
    }
    return true;
}

static Reader reader_new(Binder *binder, const Expr *call, GString *format)
{
    Reader reader = {call, STYLE_POSTGRES, bind_constant_text(binder, call, call->args[1], "format"), .format = format};
    if (g_str_has_prefix(call->name, "str"))
        reader.style = STYLE_STRFTIME;
    else if (reader.at && strcmp(call->name, "date_format") == 0)
        reader.style = strchr(reader.at, '%') ? STYLE_MYSQL : STYLE_JAVA;
    return reader;
}

/* The call of strftime for what has been read. */
static const Expr *take_piece(Binder *binder, Reader *reader, const Expr *time)
{
    const Function *function = function_find("strftime");
    const Expr *args[] = {reader->grain == GRAIN_NONE ? time : bind_truncated(binder, time, reader->grain),
                          expr_string(binder->arena, slice_of(reader->format->str))};
    g_string_truncate(reader->format, 0);
    reader->grain = GRAIN_NONE;
    return bind_fold(binder, &(Expr){EXPR_CALL, TEXT_TYPE, .name = function->name, .function = function,
                                     .args = (const Expr **)arena_copy(binder->arena, (void *)args, sizeof args),
                                     .arg_count = 2});
}

static const Expr *bind_format(Binder *binder, Expr *call, const Expr **args)
{
    g_autoptr(GString) format = g_string_new(NULL);
    Reader reader = reader_new(binder, call, format);
    const Expr *text = NULL;
    do {
        const struct Field *special = NULL;
        if (!reader.at || !read_format(&reader, &special, binder->error))
            return NULL;
        const Expr *piece = take_piece(binder, &reader, args[0]);
        piece = special ? CALL(binder, "||", piece, bind_formula(binder, special->formula, args)) : piece;
        text = text ? CALL(binder, "||", text, piece) : piece;
    } while (text && *reader.at);
    return text;
}

ROW(strftime_row)
{
    int64_t time = (int64_t)args[0].integer;
    time_t seconds = args[0].type.kind == TYPE_DATE ? time * (DAY_US / SECOND_US) : floor_divide(time, SECOND_US);
    struct tm parts;
    size_t room = 5 * args[1].text.length + 1; /* %B may be September */
    char *out = arena_try_alloc(batch->scratch, room, batch->error);
    if (out)
        result->text = (Slice){out, strftime(out, room, call->args[1]->value.text.data, gmtime_r(&seconds, &parts))};
    return out;
}

static const Expr *bind_name_of(Binder *binder, Expr *call, const Expr **args)
{
    const char *format = call->function->grain == GRAIN_MONTH ? "%B" : "%A";
    return CALL(binder, "strftime", args[0], expr_string(binder->arena, slice_of(format)));
}

/* Of the fields that strptime lacks, a fraction of a second may come last. It passes over ISO weeks. */
static const Expr *bind_reading(Binder *binder, Expr *call, const Expr **args)
{
    g_autoptr(GString) format = g_string_new(NULL);
    Reader reader = reader_new(binder, call, format);
    const struct Field *special = NULL;
    if (!reader.at || !read_format(&reader, &special, binder->error))
        return NULL;
    if ((special && (*reader.at || !special->patterns[STYLE_STRFTIME])) || strstr(format->str, "%G") ||
        strstr(format->str, "%V")) {
        refuse_pattern(&reader, args[1]->value.text.data, binder->error);
        return NULL;
    }
    call->prepared = arena_strdup(binder->arena, format->str);
    args[1] = expr_string(binder->arena, slice_of(g_string_append(format, special ? FRACTION : "")->str));
    call->function = function_find("strptime");
    call->name = call->function->name;
    call->type = TIMESTAMP_TYPE;
    return call;
}

ROW(strptime_row)
{
    struct tm parts = {.tm_year = 1 - 1900, .tm_mday = 1};
    const char *rest = strptime(arena_string(batch->scratch, args[0].text), call->prepared, &parts);
    int64_t fraction_us = 0;
    if (rest && *rest == '.' && strlen(call->prepared) < args[1].text.length) {
        for (int64_t unit_us = SECOND_US / 10; g_ascii_isdigit(*++rest); unit_us /= 10)
            fraction_us += (*rest - '0') * unit_us;
    }
    CivilDate date = {parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday};
    if (!rest || *rest || date.year < 1 || date.month > 12 || date.day > calendar_month_length(date.year, date.month))
        return error_set(batch->error, ERROR_INVALID, "\"%.*s\" is no time in the format \"%.*s\"",
                         SLICE_SHOWN(args[0].text), SLICE_SHOWN(args[1].text));
    result->integer = calendar_days(date) * DAY_US + parts.tm_hour * HOUR_US + parts.tm_min * MINUTE_US +
                      parts.tm_sec * SECOND_US + fraction_us;
    return true;
}

/* A number counts seconds since 1970. */
static const Expr *bind_to_timestamp(Binder *binder, Expr *call, const Expr **args)
{
    if (call->arg_count == 2)
        return bind_operands(binder, call->name, "ss", args, 2) ? bind_reading(binder, call, args) : NULL;
    if (!type_is_number(args[0]->type))
        return bind_cast(binder, args[0], TIMESTAMP_TYPE);
    const Expr *instant =
        bind_formula(binder, "timestampadd(microsecond, round(a * 1000000), date '1970-01-01')", args);
    const Zone *zone = binder->scope ? binder->scope->zone : NULL;
    return instant && zone ? expr_time_call(binder->arena, OP_TO_LOCAL, instant, GRAIN_NONE, zone) : instant;
}

const Function time_text_functions[] = {
    {"strftime", "ts", 's', bind_format, .row = strftime_row},
    {"to_char", "ts", .bind = bind_format},
    {"date_format", "ts", .bind = bind_format},
    {"monthname", "t", .bind = bind_name_of, .grain = GRAIN_MONTH},
    {"dayname", "t", .bind = bind_name_of, .grain = GRAIN_DAY},
    {"strptime", "ss", 0, bind_reading, .row = strptime_row},
    {"to_timestamp", "a?s", .bind = bind_to_timestamp},
    {0},
};
