/* Whether a cell fits a column's form, and how the form must widen if it does not.
 * A form only ever moves up: unknown, then int < decimal < float, or date < timestamp, or bool; then text. */
#pragma once

#include "source/spelling.h"

/* What a decimal holds in 64 bits. */
enum { FORM_DIGITS_MAX = 18 };
/* What a double always holds. */
enum { FLOAT_DIGITS = 15 };

/* The years 1 to 9999. */
#define TIME_MIN_US (INT64_C(-62135596800) * SECOND_US)
#define TIME_END_US (INT64_C(253402300800) * SECOND_US)

/* What stays the same for a column during a read. */
typedef struct {
    const char *name;
    FormOrigin origin;
    ColumnDemand demand;
    const Zone *zone;
    TimeFormat time_format;
} FormRules;

/* What the cell's file says about it. */
typedef struct {
    bool is_plain;      /* a point is the decimal mark, as in JSON */
    bool is_typed;      /* a database wrote it */
    bool doubts_points; /* "1.234" may well be a thousand, as where semicolons separate */
    bool is_unfinished; /* it may be half written, and so proves nothing to be text */
    bool may_grow;      /* it ends a line that has no line end */
} CellSetting;

typedef enum {
    FIT_VALUE,
    FIT_INSTANT, /* a time in UTC */
    FIT_NULL,
    /* Other cells must settle these. */
    FIT_DOUBT_WORD, /* NA, in a column that has shown nothing else */
    FIT_DOUBT_MARK,
    FIT_DOUBT_ORDER,
    /* Bad rows. */
    FIT_BAD_TYPE,
    FIT_BAD_CODE,
    FIT_BAD_DIGITS,
    FIT_BAD_MARK,
    FIT_BAD_CURRENCY,
    FIT_BAD_ORDER,
    FIT_BAD_ZONE,
    FIT_BAD_ENCODING,
} Fit;

static inline bool fit_is_bad(Fit fit)
{
    return fit >= FIT_BAD_TYPE;
}

/* Widens `form` as far as the rules allow; it is unchanged if the fit is bad. A float's `value` is its bits.
 * Where the form is or becomes text, there is no value. */
Fit form_fit(const FormRules *rules, CellSetting setting, Slice cell, ColumnForm *form, int64_t *value);

/* Says what a doubtful or bad fit means, and what cures it. */
void form_explain(const FormRules *rules, const ColumnForm *form, Slice cell, Fit fit, Error *error);

/* The digits before the point. */
int form_whole_digits(Int128 units, int scale);
