/* How one Grouping is computed. Each group is a row of words: its packed key, a state for each tally, and a list of
 * states for each measure. */
#pragma once

#include "aggregate/aggregate.h"
#include "aggregate/filter.h"
#include "aggregate/keys.h"
#include "aggregate/measure.h"
#include "aggregate/tally.h"

/* Every state of one measure that a group has so far. None is empty. */
typedef struct __attribute__((may_alias)) {
    Slice *states;
    size_t count;
} StateList;

enum { STATE_LIST_WORDS = sizeof(StateList) / sizeof(Word) };

/* One aggregate. */
typedef struct {
    const Expr *expr;
    const Measure *measure;
    TallyKind kind; /* if there is no measure */
    size_t word;    /* where its state starts in a row */
    Operand *filter;
    /* The aggregate's operands, or the columns of a rollup that hold its words. */
    Operand *inputs[MEASURE_INPUTS_MAX];
    size_t input_count;
    bool reads_states;
    size_t state_column;
    const Dictionary *ranked; /* if not NULL, its input is the rank of a text among these */
} Term;

typedef struct {
    Grouping *grouping;
    Scan *scan;
    const Operands *operands;
    Filter filter;
    Keys keys;
    Term *terms; /* the grouping's aggregates, in order; then perhaps a count that tells which groups exist */
    size_t term_count, measure_count;
    Shape shape;
    size_t tally_words;
    bool rows_are_groups; /* no two of the rows that pass have the same key */
    bool rows_seldom_meet;
} Plan;

/* With `wide`, sums take 128 bits from the start. */
bool plan_make(Operands *operands, Scan *scan, const Filter *scan_filter, Grouping *grouping, bool wide, Plan *plan,
               Error *error);

/* Adds a count, unless every row leaves a trace in some state anyway. */
void plan_mark_presence(Plan *plan);

/* How many columns of a rollup hold this aggregate. An exact number of two has its low 64 bits, signed, and then
 * the multiple of 2^64 that remains; a float sum has what rounding took from it; a measure may have its value. */
size_t state_column_count(const Expr *aggregate);

static inline StateList *term_list(const Term *term, const Word *row)
{
    return (StateList *)(row + term->word);
}
