/* Forms in words: for the manifest, and for users when a cell does not fit. */
#include "source/form.h"

#include "base/number.h"

#include <stdio.h>

static const char *const order_names[] = {"-", "day-first", "month-first"};
/* By has_instants + 2 * has_local_times. */
static const char *const time_names[] = {"-", "instants", "local", "mixed"};

const char *column_form_print(const ColumnForm *form, char text[COLUMN_FORM_TEXT_MAX])
{
    snprintf(text, COLUMN_FORM_TEXT_MAX, "%s %d %c %u %s %s %d%s",
             form->type.kind == TYPE_NULL ? "-" : type_name(form->type), form->whole_digits,
             form->decimal_mark ? form->decimal_mark : '-', form->currency, order_names[form->date_order],
             time_names[form->has_instants + 2 * form->has_local_times], (int)form->epoch_unit_us,
             form->is_provisional ? " provisional" : "");
    return text;
}

static Type find_type(const char *name)
{
    for (TypeKind kind = TYPE_BOOL; kind <= TYPE_TIMESTAMP; kind++) {
        for (int scale = 0; scale <= (kind == TYPE_DECIMAL ? DECIMAL_DIGITS_MAX : 0); scale++) {
            if (strcmp(name, type_name((Type){kind, scale})) == 0)
                return (Type){kind, scale};
        }
    }
    return (Type){TYPE_NULL, 0};
}

static int find_name(const char *name, const char *const *names, int count)
{
    while (count > 1 && strcmp(name, names[count - 1]) != 0)
        count--;
    return count - 1;
}

bool column_form_parse(const char *text, ColumnForm *form, Error *error)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    *form = (ColumnForm){0};
    if (g_strv_length(words) >= 7) {
        int times = find_name(words[5], time_names, G_N_ELEMENTS(time_names));
        *form = (ColumnForm){.type = find_type(words[0]),
                             .whole_digits = (uint8_t)g_ascii_strtoull(words[1], NULL, 10),
                             .decimal_mark = (char)(strchr(".,", *words[2]) ? *words[2] : 0),
                             .currency = (gunichar)g_ascii_strtoull(words[3], NULL, 10),
                             .date_order = (DateOrder)find_name(words[4], order_names, G_N_ELEMENTS(order_names)),
                             .has_instants = times & 1,
                             .has_local_times = times & 2,
                             .epoch_unit_us = g_ascii_strtoll(words[6], NULL, 10),
                             .is_provisional = words[7]};
    }
    char printed[COLUMN_FORM_TEXT_MAX];
    return strcmp(column_form_print(form, printed), text) == 0 ||
           error_set(error, ERROR_DAMAGED, "\"%s\" is not the form of a column", text);
}

static const char *needed_value(const FormRules *rules, const ColumnForm *form)
{
    switch (form->type.kind) {
    case TYPE_BOOL:
        return "true or false";
    case TYPE_INT:
        return rules->origin == FORM_DECLARED ? "a whole number" : "a number";
    case TYPE_DECIMAL:
        return rules->origin == FORM_DECLARED ? type_name(form->type) : "a number";
    case TYPE_FLOAT:
        return "a number";
    case TYPE_DATE:
        return rules->origin == FORM_OPEN ? "a date or a time" : "a date";
    case TYPE_NULL:
        return rules->demand == DEMAND_TIME ? "a date or a time" : "a number or a time";
    default:
        if (form->epoch_unit_us)
            return form->epoch_unit_us == SECOND_US ? "seconds since 1970" : "milliseconds since 1970";
        return "a date or a time";
    }
}

static void explain_type(const FormRules *rules, const ColumnForm *form, Slice cell, Error *error)
{
    error_set(error, ERROR_INVALID, "column \"%s\" needs %s, found \"%.*s\"", rules->name, needed_value(rules, form),
              SLICE_SHOWN(cell));
    SpelledNumber number;
    if (form->type.kind == TYPE_DECIMAL && spelling_read_number(cell, form->decimal_mark, &number))
        error_hint(error,
                   "a decimal keeps %d digits in all and never rounds: give it another scale in [columns], or "
                   "declare it as float",
                   FORM_DIGITS_MAX);
    else if (form->type.kind == TYPE_NULL && rules->demand == DEMAND_TIME)
        error_hint(error, "set date_format, declare it as epoch_s or epoch_ms in [columns], or set bad_rows = reject");
    else if (rules->origin != FORM_OPEN && rules->demand == DEMAND_NONE)
        error_hint(error, "fix the row, give the column another type in [columns], or set bad_rows = reject");
}

void form_explain(const FormRules *rules, const ColumnForm *form, Slice cell, Fit fit, Error *error)
{
    static const struct {
        const char *flaw, *cure;
    } texts[] = {
        [FIT_DOUBT_MARK] = {"whose mark may set off either decimals or thousands", "set decimal = . or decimal = ,"},
        [FIT_DOUBT_ORDER] = {"and no date shows in which order day, month and year come",
                             "set date_format, such as %d/%m/%Y, %m/%d/%Y or %y-%m-%d"},
        [FIT_BAD_CODE] = {"which is written like a code, among numbers", "declare it in [columns] as text or int"},
        [FIT_BAD_DIGITS] = {"and with it the column needs more than the 18 digits that a number keeps",
                            "declare it in [columns] as float to round it, or as text"},
        [FIT_BAD_MARK] = {"whose decimal mark is not that of the other values", "fix the row, or set decimal"},
        [FIT_BAD_CURRENCY] = {"in another currency than the other values",
                              "convert the amounts, or declare it in [columns] as text"},
        [FIT_BAD_ORDER] = {"whose day and month are not in the order of the other dates",
                           "fix the row, or set date_format"},
        [FIT_BAD_ZONE] = {"and only some of its times have an offset",
                          "set zone in [time] to where the others were written"},
        [FIT_BAD_ENCODING] = {"which is not UTF-8 text", "set encoding, for example encoding = windows-1252"},
    };
    if (!texts[fit].flaw) {
        explain_type(rules, form, cell, error);
    } else if (memchr(cell.data, '\0', cell.length)) {
        error_set(error, ERROR_INVALID, "column \"%s\" holds a NUL byte", rules->name);
        error_hint(error, "remove it; or if the file is UTF-16, set encoding = utf-16le");
    } else {
        g_autofree char *shown = g_utf8_make_valid(cell.data, (gssize)MIN(cell.length, 200));
        error_set(error, ERROR_INVALID, "column \"%s\" holds \"%s\", %s", rules->name, shown, texts[fit].flaw);
        error_hint(error, "%s", texts[fit].cure);
    }
}
