/* From the values of a filter step to a condition: lists, ranges, periods and the words that start with "@". */
#include "base/number.h"
#include "query/path.h"

enum { LAST_DAYS_MAX = 1000000 };

typedef struct {
    const Path *path;
    const PathItem *filter;
    const Expr *subject;
    Arena *arena;
} Step;

/* The ends of a range that a value stands for. */
typedef enum { END_LOWER = 1, END_UPPER = 2, END_BOTH = 3 } Ends;

static bool is_word(Slice text, const char *word)
{
    return slice_equal(text, slice_of(word));
}

static const Expr *compare(const Step *step, Operator op, const Expr *subject, Value value, Error *error)
{
    const Expr *args[] = {subject, expr_constant(step->arena, value)};
    return expr_call(step->arena, op, args, 2, error);
}

static bool refuse_value(const Step *step, Slice text, const char *needed, Error *error)
{
    return error_set(error, ERROR_INVALID, "%s \"%s\" needs %s, found \"%.*s\"",
                     step->filter->column ? "column" : "measure", step->filter->name, needed, SLICE_SHOWN(text));
}

static bool read_value(const Step *step, Slice typed, Value *value, Error *error)
{
    Slice text = path_decode(step->arena, typed);
    *value = (Value){.type = step->subject->type};
    if (value->type.kind == TYPE_TEXT) {
        value->text = is_word(typed, "@empty") ? slice_of("") : text;
        return true;
    }
    if (value->type.kind != TYPE_BOOL)
        return number_parse(text, value) || refuse_value(step, text, "a number", error);
    value->integer = g_ascii_strcasecmp(text.data, "true") == 0;
    return value->integer || g_ascii_strcasecmp(text.data, "false") == 0 ||
           refuse_value(step, text, "true or false", error);
}

static bool find_last_days(const char *text, int *days)
{
    if (!g_str_has_prefix(text, "@last-") || !g_str_has_suffix(text, "d"))
        return false;
    g_autofree char *digits = g_strndup(text + strlen("@last-"), strlen(text) - strlen("@last-d"));
    guint64 number = 0;
    bool found = g_ascii_string_to_unsigned(digits, 10, 1, LAST_DAYS_MAX, &number, NULL);
    *days = (int)number;
    return found;
}

static bool find_relative_period(const Path *path, const char *text, Period *period)
{
    static const struct {
        const char *word;
        Grain grain;
        int back;
    } words[] = {
        {"@today", GRAIN_DAY, 0},
        {"@yesterday", GRAIN_DAY, 1},
        {"@this-week", GRAIN_WEEK, 0},
        {"@last-week", GRAIN_WEEK, 1},
        {"@this-month", GRAIN_MONTH, 0},
        {"@last-month", GRAIN_MONTH, 1},
        {"@this-quarter", GRAIN_QUARTER, 0},
        {"@last-quarter", GRAIN_QUARTER, 1},
        {"@this-year", GRAIN_YEAR, 0},
        {"@last-year", GRAIN_YEAR, 1},
    };
    size_t found = 0;
    while (found < G_N_ELEMENTS(words) && strcmp(text, words[found].word) != 0)
        found++;
    Grain grain = GRAIN_DAY;
    int back = 0, length = 1;
    if (found < G_N_ELEMENTS(words)) {
        grain = words[found].grain;
        back = words[found].back;
    } else if (find_last_days(text, &back)) {
        length = back;
    } else {
        return false;
    }
    int64_t local_us;
    zone_to_local(path_zone(path), &path->query->now_us, 1, &local_us);
    int64_t start_us = calendar_add(calendar_floor(local_us, grain), grain, -back);
    *period = (Period){.start_us = start_us, .end_us = calendar_add(start_us, grain, length), .grain = grain};
    path->query->uses_clock = true;
    return true;
}

/* A column of buckets takes its own values, and periods whose ends, as far as they count, are those of buckets. */
static bool check_buckets(const Step *step, Slice text, const Period *period, Ends ends, Error *error)
{
    const CubeColumn *column = step->filter->column;
    Grain grain = column && column->op == OP_TRUNCATE ? column->grain : GRAIN_NONE;
    if (step->subject->type.kind == TYPE_DATE)
        grain = MAX(grain, GRAIN_DAY);
    bool starts_well = calendar_floor(period->start_us, grain) == period->start_us;
    bool ends_well = calendar_floor(period->end_us, grain) == period->end_us;
    bool is_own_value = starts_well && period->grain <= GRAIN_DAY && text.data[0] != '@';
    if (is_own_value || ((starts_well || !(ends & END_LOWER)) && (ends_well || !(ends & END_UPPER))))
        return true;
    error_set(error, ERROR_INVALID, "\"%s\" is not made of whole %ss, as \"%s\" needs", text.data, grain_name(grain),
              step->filter->name);
    if (column && column->op == OP_TRUNCATE)
        error_hint(error, "filter on the time column: %s/%s", step->path->cube->fields[column->field].name, text.data);
    return false;
}

/* A time with an offset is an instant, so it is compared with the stored time and not with the wall clock. */
static const Expr *subject_of_instant(const Step *step, Slice text, Period *period, Error *error)
{
    const CubeColumn *column = step->filter->column;
    const Cube *cube = step->path->cube;
    if (!column || column->role != COLUMN_TIME || column->op != OP_FUNCTION || !cube->time_shifts) {
        refuse_value(step, text, "a time without an offset", error);
        return NULL;
    }
    period->start_us -= period->offset_s * SECOND_US;
    period->end_us -= period->offset_s * SECOND_US;
    return cube_column_expr(step->arena, cube, column, zone_utc());
}

static const Expr *compare_time(const Step *step, Operator op, const Expr *subject, int64_t time_us, Error *error)
{
    int64_t time = subject->type.kind == TYPE_DATE ? -floor_divide(-time_us, DAY_US) : time_us;
    return compare(step, op, subject, (Value){.type = subject->type, .integer = time}, error);
}

static const Expr *bound_by_period(const Step *step, Slice typed, Ends ends, Error *error)
{
    Slice text = path_decode(step->arena, typed);
    Period period;
    if (!period_parse(text, &period) && !find_relative_period(step->path, text.data, &period)) {
        refuse_value(step, text, "a time", error);
        error_hint(error, "write 2024, 2024-Q1, 2024-03, 2024-03-10, 2024-03-10T12:30, @today, @yesterday, @last-7d, "
                          "@this-month or @last-month");
        return NULL;
    }
    const Expr *subject = period.has_offset ? subject_of_instant(step, text, &period, error) : step->subject;
    if (!subject || !check_buckets(step, text, &period, ends, error))
        return NULL;
    const Expr *from = NULL, *until = NULL;
    if ((ends & END_LOWER && !(from = compare_time(step, OP_GREATER_EQUAL, subject, period.start_us, error))) ||
        (ends & END_UPPER && !(until = compare_time(step, OP_LESS, subject, period.end_us, error))))
        return NULL;
    return expr_and(step->arena, from, until);
}

static bool takes_periods(const Step *step)
{
    return step->subject->type.kind == TYPE_DATE || step->subject->type.kind == TYPE_TIMESTAMP;
}

static const Expr *read_end(const Step *step, Slice typed, Ends end, Error *error)
{
    if (is_word(typed, "@null")) {
        refuse_value(step, typed, "values at the ends of a range", error);
        return NULL;
    }
    if (takes_periods(step))
        return bound_by_period(step, typed, end, error);
    Value value;
    if (!read_value(step, typed, &value, error))
        return NULL;
    return compare(step, end == END_LOWER ? OP_GREATER_EQUAL : OP_LESS_EQUAL, step->subject, value, error);
}

static const Expr *read_range(const Step *step, const char *item, const char *dots, Error *error)
{
    Slice lower = {item, dots - item}, upper = slice_of(dots + 2);
    const Expr *from = NULL, *until = NULL;
    if ((lower.length && !(from = read_end(step, lower, END_LOWER, error))) ||
        (upper.length && !(until = read_end(step, upper, END_UPPER, error))))
        return NULL;
    return expr_and(step->arena, from, until);
}

typedef struct {
    const Expr **trees;
    size_t count;
} Trees;

/* A single value goes to `listed`, which becomes one IN; anything else is a condition of its own. */
static bool read_item(const Step *step, const char *item, Trees *listed, Trees *conditions, Error *error)
{
    const char *dots = strstr(item, "..");
    const Expr *condition;
    Value value;
    if (!*item || strcmp(item, "..") == 0) {
        refuse_value(step, slice_of(step->filter->values), "a value in each place of a list", error);
        return error_hint(error, "write @empty for the empty string, and %%2C for a comma in a value");
    }
    if (dots) {
        condition = read_range(step, item, dots, error);
    } else if (strcmp(item, "@null") == 0) {
        condition = expr_call(step->arena, OP_IS_NULL, &step->subject, 1, error);
    } else if (takes_periods(step)) {
        condition = bound_by_period(step, slice_of(item), END_BOTH, error);
    } else {
        if (!read_value(step, slice_of(item), &value, error))
            return false;
        ARENA_PUSH(step->arena, listed->trees, listed->count, expr_constant(step->arena, value));
        return true;
    }
    ARENA_PUSH(step->arena, conditions->trees, conditions->count, condition);
    return condition;
}

static const Expr *read_list(const Step *step, Error *error)
{
    Trees listed = {0}, conditions = {0};
    ARENA_PUSH(step->arena, listed.trees, listed.count, step->subject);
    char *rest = arena_strdup(step->arena, step->filter->values);
    for (const char *item; (item = strsep(&rest, ","));)
        if (!read_item(step, item, &listed, &conditions, error))
            return NULL;
    if (listed.count > 1) {
        const Expr *in =
            expr_call(step->arena, listed.count == 2 ? OP_EQUAL : OP_IN, listed.trees, listed.count, error);
        if (!in)
            return NULL;
        ARENA_PUSH(step->arena, conditions.trees, conditions.count, in);
    }
    return conditions.count == 1 ? conditions.trees[0]
                                 : expr_call(step->arena, OP_OR, conditions.trees, conditions.count, error);
}

typedef struct {
    const Slice *texts;
    size_t count;
    bool *found;
} Sought;

static bool mark_found(void *context, const Vector *columns, size_t count, Error *error)
{
    (void)error;
    const Sought *sought = context;
    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < sought->count; i++)
            sought->found[i] |= slice_equal(sought->texts[i], columns->texts[row]);
    return true;
}

static bool search_rows(const Path *path, const CubeColumn *column, Sought *sought, Error *error)
{
    Query aside = {.task = path->query->task, .arena = path->query->arena};
    const Expr **list = ARENA_ARRAY(aside.arena, const Expr *, sought->count + 1);
    list[0] = path_column_expr(path, column);
    for (size_t i = 0; i < sought->count; i++)
        list[i + 1] = expr_constant(aside.arena, (Value){.type = column->type, .text = sought->texts[i]});
    CubeRequest request = {path->cube, expr_call(aside.arena, OP_IN, list, sought->count + 1, error), list,
                           .key_count = 1};
    Plan *plan = request.filter ? plan_aggregate(&aside, &request, error) : NULL;
    return plan && plan_run(plan, (Sink){mark_found, sought}, error);
}

const bool *path_find_values(const Path *path, const CubeColumn *column, const Slice *texts, size_t count, Error *error)
{
    const Field *field = &path->cube->fields[column->field];
    Sought sought = {texts, count, ARENA_NEW(path->query->arena, bool, count)};
    /* No dictionary is sure to hold all that an expression gives. */
    if (field->expr || !field->dictionary)
        return search_rows(path, column, &sought, error) ? sought.found : NULL;
    int64_t *codes = ARENA_ARRAY(path->query->arena, int64_t, count);
    if (!dictionary_find(field->dictionary, texts, count, codes, error))
        return NULL;
    for (size_t i = 0; i < count; i++)
        sought.found[i] = codes[i] >= 0;
    return sought.found;
}

/* A step with the marks of a list, a range or an escape may be one value all the same. */
static const Expr *read_text_step(const Step *step, Error *error)
{
    const char *values = step->filter->values;
    if (!strpbrk(values, ",%") && !strstr(values, ".."))
        return read_list(step, error);
    Slice readings[] = {slice_of(values), path_decode(step->arena, slice_of(values))};
    const bool *found = path_find_values(step->path, step->filter->column, readings, 2, error);
    if (!found)
        return NULL;
    if (!found[0] && !found[1])
        return read_list(step, error);
    return compare(step, OP_EQUAL, step->subject, (Value){.type = step->subject->type, .text = readings[!found[0]]},
                   error);
}

const Expr *path_condition(const Path *path, const PathItem *filter, const Expr *subject, Error *error)
{
    Step step = {path, filter, subject, path->query->arena};
    const Expr *condition =
        filter->column && subject->type.kind == TYPE_TEXT ? read_text_step(&step, error) : read_list(&step, error);
    return condition && filter->is_reversed ? expr_call(step.arena, OP_NOT, &condition, 1, error) : condition;
}
