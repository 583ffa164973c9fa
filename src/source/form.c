#include "source/form.h"

#include "base/number.h"
#include "source/cell.h"

#include <math.h>

enum { MONEY_SCALE = 4 };

static const char *const null_words[] = {"NA", "N/A", "NULL", "\\N", "#N/A", NULL};

int form_whole_digits(Int128 units, int scale)
{
    int digits = MAX(scale, 0);
    while (digits < DECIMAL_DIGITS_MAX && (units >= decimal_power(digits) || units <= -decimal_power(digits)))
        digits++;
    return digits - scale;
}

static Fit fit_bool(const FormRules *rules, CellSetting setting, Slice cell, int64_t *value)
{
    static const char *const words[2][6] = {{"false", "f", "no", "n", "0", NULL}, {"true", "t", "yes", "y", "1", NULL}};
    bool is_lenient = rules->origin == FORM_DECLARED || setting.is_typed;
    for (*value = 0; *value < 2; ++*value) {
        if (is_lenient ? cell_is_any_word(cell, words[*value]) : cell_is_word(cell, words[*value][0]))
            return FIT_VALUE;
    }
    return FIT_BAD_TYPE;
}

/* Only if no digit is lost. */
static bool store_exactly(const SpelledNumber *number, Type type, int64_t *value)
{
    Int128 units = number->units;
    int shift = type.scale - number->scale;
    if (number->is_cut || abs(shift) > DECIMAL_DIGITS_MAX ||
        (shift < 0 && number->units % decimal_power(-shift) != 0) ||
        (shift && !decimal_rescale(number->units, number->scale, type.scale, &units)))
        return false;
    Int128 largest = type.kind == TYPE_INT ? INT64_MAX : decimal_power(FORM_DIGITS_MAX) - 1;
    *value = (int64_t)units;
    return units <= largest && units >= -largest - (type.kind == TYPE_INT);
}

static bool widen_scale(const SpelledNumber *number, ColumnForm *form, int64_t *value)
{
    if (number->has_exponent)
        return false;
    if (number->scale <= form->type.scale)
        return store_exactly(number, form->type, value);
    Type wider = {TYPE_DECIMAL, number->scale};
    if (form->whole_digits + wider.scale > FORM_DIGITS_MAX || !store_exactly(number, wider, value))
        return false;
    form->type = wider;
    return true;
}

static Fit fit_float(const FormRules *rules, const SpelledNumber *number, ColumnForm *form, int64_t *value)
{
    double real = spelling_to_float(number);
    bool loses_stored_digits = rules->origin == FORM_RECORDED && form->type.kind != TYPE_FLOAT &&
                               form->whole_digits + MIN(form->type.scale, MONEY_SCALE) > FLOAT_DIGITS;
    if (!isfinite(real))
        return FIT_BAD_TYPE;
    if (loses_stored_digits || (rules->origin != FORM_DECLARED && !spelling_is_float(number, real)))
        return FIT_BAD_DIGITS;
    form->type = (Type){TYPE_FLOAT, 0};
    memcpy(value, &real, sizeof real);
    return FIT_VALUE;
}

static Fit learn_marks(const FormRules *rules, const SpelledNumber *number, ColumnForm *form)
{
    if (number->is_code && rules->demand == DEMAND_NONE && rules->origin != FORM_DECLARED)
        return FIT_BAD_CODE;
    if (number->decimal_mark && form->decimal_mark && number->decimal_mark != form->decimal_mark)
        return FIT_BAD_MARK;
    if (number->currency && form->currency && number->currency != form->currency)
        return FIT_BAD_CURRENCY;
    if (number->decimal_mark == ',' && !form->decimal_mark && rules->origin != FORM_DECLARED)
        form->type = (Type){TYPE_INT, 0}; /* any scale so far came from taking 1.234 for a fraction */
    if (number->decimal_mark)
        form->decimal_mark = number->decimal_mark;
    if (number->currency)
        form->currency = number->currency;
    return FIT_VALUE;
}

static Fit fit_number(const FormRules *rules, CellSetting setting, Slice cell, ColumnForm *form, int64_t *value)
{
    SpelledNumber number;
    bool is_plain = setting.is_plain && !memchr(cell.data, ',', cell.length);
    if (!spelling_read_number(cell, (char)(is_plain ? '.' : form->decimal_mark), &number))
        return FIT_BAD_TYPE;
    if (is_plain && form->decimal_mark == ',')
        number.decimal_mark = 0;
    Fit fit = learn_marks(rules, &number, form);
    if (fit != FIT_VALUE)
        return fit;
    if (number.doubtful_mark == ',' || (number.doubtful_mark && setting.doubts_points))
        return FIT_DOUBT_MARK;
    if (form->type.kind != TYPE_FLOAT && rules->origin == FORM_DECLARED)
        return store_exactly(&number, form->type, value) ? FIT_VALUE : FIT_BAD_TYPE;
    if (form->type.kind != TYPE_FLOAT && widen_scale(&number, form, value))
        return FIT_VALUE;
    return fit_float(rules, &number, form, value);
}

static bool read_epoch(Slice cell, int64_t unit_us, SpelledTime *time)
{
    SpelledNumber number;
    Int128 time_us;
    if (!spelling_read_number(cell, '.', &number) || number.currency ||
        !decimal_rescale(number.units, number.scale, unit_us == SECOND_US ? 6 : 3, &time_us))
        return false;
    *time = (SpelledTime){.time_us = (int64_t)time_us, .has_clock = true, .has_offset = true};
    return time_us >= TIME_MIN_US && time_us < TIME_END_US;
}

/* Spellings that could as well be codes or numbers, and so count only where a time is demanded. */
static bool read_demanded_time(const FormRules *rules, Slice cell, ColumnForm *form, SpelledTime *time)
{
    static const struct {
        size_t length;
        TimeFormat format;
    } spellings[] = {
        {7, {.text = "%Y-%m"}},
        {8, {.text = "%Y%m%d"}},
        {14, {.text = "%Y%m%d%H%M%S", .has_clock = true}},
        {15, {.text = "%Y%m%dT%H%M%S", .has_clock = true}},
        {16, {.text = "%Y%m%dT%H%M%S%z", .has_clock = true, .has_offset = true}},
        {24, {.text = "%a %b %d %T %Y", .has_clock = true}},
        {30, {.text = "%a %b %d %T %z %Y", .has_clock = true, .has_offset = true}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (cell.length == spellings[i].length && spelling_read_formatted_time(cell, &spellings[i].format, time))
            return true;
    }
    size_t digits = 0;
    while (digits < cell.length && g_ascii_isdigit(cell.data[digits]))
        digits++;
    if ((digits != 10 && digits != 13) || rules->origin != FORM_OPEN || form->has_local_times || form->epoch_unit_us)
        return false;
    /* 2024013113 may be an hour in January as well as a second in 2034. */
    if (memcmp(cell.data, "20", 2) == 0 && spelling_read_formatted_time(cell, &(TimeFormat){.text = "%Y%m%d%H"}, time))
        return false;
    form->epoch_unit_us = digits == 10 ? SECOND_US : 1000;
    return read_epoch(cell, form->epoch_unit_us, time);
}

static bool read_time(const FormRules *rules, Slice cell, ColumnForm *form, SpelledTime *time)
{
    const TimeFormat *format = &rules->time_format;
    if (form->epoch_unit_us && read_epoch(cell, form->epoch_unit_us, time))
        return true;
    if (format->is_unusual)
        return spelling_read_formatted_time(cell, format, time) ||
               (cell.data[4] == '-' && spelling_read_time(cell, form->date_order, time));
    if (spelling_read_time(cell, form->date_order, time) || spelling_read_formatted_time(cell, format, time))
        return true;
    return (rules->demand == DEMAND_TIME || rules->origin == FORM_DECLARED) && !format->text &&
           read_demanded_time(rules, cell, form, time);
}

static Fit fit_time(const FormRules *rules, Slice cell, ColumnForm *form, int64_t *value)
{
    SpelledTime time;
    if (!read_time(rules, cell, form, &time))
        return FIT_BAD_TYPE;
    if (time.order && form->date_order && time.order != form->date_order)
        return FIT_BAD_ORDER;
    if (time.order)
        form->date_order = time.order;
    if (time.has_clock && rules->origin == FORM_OPEN)
        form->type.kind = TYPE_TIMESTAMP;
    if (form->type.kind == TYPE_DATE && (time.has_offset || time.time_us % DAY_US))
        return FIT_BAD_TYPE;
    form->has_instants |= time.has_offset;
    form->has_local_times |= !time.has_offset;
    if (form->has_instants && form->has_local_times && !rules->zone)
        return FIT_BAD_ZONE;
    *value = form->type.kind == TYPE_DATE ? time.time_us / DAY_US : time.time_us;
    if (time.is_doubtful)
        return FIT_DOUBT_ORDER;
    return time.has_offset ? FIT_INSTANT : FIT_VALUE;
}

static Fit fit_as(const FormRules *rules, CellSetting setting, Slice cell, TypeKind kind, ColumnForm *form,
                  int64_t *value)
{
    ColumnForm wider = *form;
    Fit fit;
    wider.type.kind = kind;
    if (kind == TYPE_BOOL)
        fit = fit_bool(rules, setting, cell, value);
    else if (kind == TYPE_DATE || kind == TYPE_TIMESTAMP)
        fit = fit_time(rules, cell, &wider, value);
    else
        fit = fit_number(rules, setting, cell, &wider, value);
    if (!fit_is_bad(fit))
        *form = wider;
    return fit;
}

static Fit fit_first_value(const FormRules *rules, CellSetting setting, Slice cell, ColumnForm *form, int64_t *value)
{
    static const TypeKind kinds[] = {TYPE_INT, TYPE_BOOL, TYPE_DATE};
    if (rules->demand == DEMAND_TIME)
        return fit_as(rules, setting, cell, TYPE_DATE, form, value);
    Fit fit = FIT_BAD_TYPE;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds) && fit == FIT_BAD_TYPE; i++) {
        if (kinds[i] != TYPE_BOOL || rules->demand == DEMAND_NONE)
            fit = fit_as(rules, setting, cell, kinds[i], form, value);
    }
    return fit;
}

static Fit fit_cell(const FormRules *rules, CellSetting setting, Slice cell, ColumnForm *form, int64_t *value)
{
    TypeKind kind = form->type.kind;
    bool may_be_text = rules->origin == FORM_OPEN && rules->demand == DEMAND_NONE;
    if (kind == TYPE_TEXT)
        return FIT_VALUE;
    Slice written = cell;
    cell = cell_trim(cell);
    if (cell.length == 0 || (!g_ascii_isdigit(cell.data[cell.length - 1]) && cell_is_any_word(cell, null_words)))
        return kind == TYPE_NULL && may_be_text && !cell_is_null(written) ? FIT_DOUBT_WORD : FIT_NULL;

    Fit fit = kind == TYPE_NULL ? fit_first_value(rules, setting, cell, form, value)
                                : fit_as(rules, setting, cell, kind, form, value);
    if (!fit_is_bad(fit))
        return fit;
    if (!g_utf8_validate_len(cell.data, cell.length, NULL))
        return FIT_BAD_ENCODING;
    if (!may_be_text || (setting.is_unfinished && kind != TYPE_NULL))
        return fit;
    *form = (ColumnForm){.type = {TYPE_TEXT, 0}};
    return FIT_VALUE;
}

/* More digits can only widen a scale, which needs no second look. */
Fit form_fit(const FormRules *rules, CellSetting setting, Slice cell, ColumnForm *form, int64_t *value)
{
    ColumnForm before = *form;
    Fit fit = fit_cell(rules, setting, cell, form, value);
    form->is_provisional |=
        setting.may_grow && (form->type.kind != before.type.kind || form->decimal_mark != before.decimal_mark ||
                             form->date_order != before.date_order);
    return fit;
}

bool column_form_equal(const ColumnForm *a, const ColumnForm *b)
{
    return type_equal(a->type, b->type) && a->epoch_unit_us == b->epoch_unit_us && a->has_instants == b->has_instants &&
           a->has_local_times == b->has_local_times && a->decimal_mark == b->decimal_mark &&
           a->date_order == b->date_order && a->currency == b->currency && a->whole_digits == b->whole_digits &&
           a->is_provisional == b->is_provisional;
}
