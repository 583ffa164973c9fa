/* Times as text, by PostgreSQL's patterns or by strftime's. */
#include "expr/function.h"

#include <time.h>

/* No pattern is the start of a later one. `grain` is the coarsest that decides the field. */
static const struct Field {
    const char *pattern, *directive;
    Grain grain;
} fields[] = {
    {"YYYY", "%Y", GRAIN_YEAR}, {"YY", "%y", GRAIN_YEAR},       {"IYYY", "%G", GRAIN_WEEK}, {"IW", "%V", GRAIN_WEEK},
    {"MM", "%m", GRAIN_MONTH},  {"FMMonth", "%B", GRAIN_MONTH}, {"Mon", "%b", GRAIN_MONTH}, {"DDD", "%j", GRAIN_DAY},
    {"DD", "%d", GRAIN_DAY},    {"FMDay", "%A", GRAIN_DAY},     {"Dy", "%a", GRAIN_DAY},    {"ID", "%u", GRAIN_DAY},
    {"HH24", "%H", GRAIN_HOUR}, {"HH12", "%I", GRAIN_HOUR},     {"AM", "%p", GRAIN_HOUR},   {"MI", "%M", GRAIN_MINUTE},
    {"SS", "%S", GRAIN_SECOND}, {"%", "%%", GRAIN_YEAR},
};

static const struct Field *find_field(const char *at, bool is_strftime)
{
    for (const struct Field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        if (g_str_has_prefix(at, is_strftime ? field->directive : field->pattern))
            return field;
    }
    return NULL;
}

/* A week does not lie within one month or year. */
static Grain finer_grain(Grain a, Grain b)
{
    return MIN(a, b) == GRAIN_WEEK && a != b ? GRAIN_DAY : MIN(a, b);
}

/* Gives strftime's format, and the coarsest grain that decides the text. */
static bool read_format(const Expr *call, const char *at, GString *format, Grain *grain, Error *error)
{
    bool is_strftime = strcmp(call->name, "strftime") == 0;
    while (*at) {
        const struct Field *field = find_field(at, is_strftime);
        if (field) {
            g_string_append(format, field->directive);
            *grain = *grain == GRAIN_NONE ? field->grain : finer_grain(*grain, field->grain);
            at += strlen(is_strftime ? field->directive : field->pattern);
        } else if (is_strftime ? *at == '%' : g_ascii_isalpha(*at) || *at == '"') {
            return error_set(error, ERROR_UNSUPPORTED, "\"%s\" does not support the pattern at \"%.20s\"", call->name,
                             at);
        } else {
            g_string_append_c(format, *at++);
        }
    }
    return true;
}

static const Expr *bind_format(Binder *binder, Expr *call, const Expr **args)
{
    const char *pattern = bind_constant_text(binder, call, args[1], "format");
    g_autoptr(GString) format = g_string_new(NULL);
    Grain grain = GRAIN_NONE;
    if (!pattern || !read_format(call, pattern, format, &grain, binder->error))
        return NULL;
    args[0] = grain == GRAIN_NONE ? args[0] : bind_truncated(binder, args[0], grain);
    args[1] = expr_string(binder->arena, slice_of(format->str));
    call->function = function_find("strftime");
    call->name = call->function->name;
    return call;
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

const Function time_text_functions[] = {
    {"strftime", "ts", 's', bind_format, .row = strftime_row},
    {"to_char", "ts", 's', .bind = bind_format},
    {"monthname", "t", .bind = bind_name_of, .grain = GRAIN_MONTH},
    {"dayname", "t", .bind = bind_name_of, .grain = GRAIN_DAY},
    {0},
};
