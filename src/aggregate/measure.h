/* The table of aggregates whose state is a byte string: distinct counts, sketches, moments, and min and max of
 * text. Counts, sums and other minima and maxima are machine words that the group-by adds up itself.
 *
 * The group-by brings a group's inputs together, so every function here sees one group. All are pure and may run
 * on several threads. A state is never changed, is stored as it is, and may be empty, which stands for no rows. */
#pragma once

#include "expr/expr.h"
#include "store/dictionary.h"

enum { MEASURE_INPUTS_MAX = 2 };

typedef struct {
    const Expr *aggregate; /* types and constant operands come from here */
    Task *task;
    Arena *scratch; /* reset between groups */
    Arena *results; /* for the state or value that is returned */
} MeasureCall;

/* One operand's codes for one group: 64-bit integers, float_to_code, or codes of `dictionary`. Rows with a NULL in
 * any operand are left out. The codes may be overwritten. */
typedef struct {
    int64_t *codes;
    const Dictionary *dictionary;
} MeasureInput;

typedef struct {
    size_t input_count; /* the first operands; the rest are constants */
    /* Repeating a row changes nothing, so it can be computed from a rollup's keys. */
    bool ignores_repeats;
    /* Its value is an int that a rollup stores beside each state, so that a whole group needs no state read. */
    bool stores_value;
    /* It sees only each text's DIGEST_HASH, so it takes that as well as a code, if there is then no dictionary. */
    bool takes_hashes;
    /* `count` is at least 1. */
    bool (*reduce)(const MeasureCall *call, const MeasureInput *inputs, size_t count, Slice *state, Error *error);
    /* `count` is at least 2, and no state is empty. NULL if no rollup may hold the measure. */
    bool (*merge)(const MeasureCall *call, const Slice *states, size_t count, Slice *state, Error *error);
    /* The value of all these states together. `count` may be 0, and no state is empty. */
    bool (*finish)(const MeasureCall *call, const Slice *states, size_t count, Value *value, Error *error);
} Measure;

/* NULL for an aggregate that is held in machine words. */
const Measure *measure_find(const Expr *aggregate);
