/* The table of aggregates that are held in machine words: counts, sums, minima, maxima and moments.
 * A state of all zeros stands for no rows, so fresh memory needs no setting up. */
#pragma once

#include "aggregate/words.h"
#include "base/vector.h"

typedef enum {
    TALLY_COUNT,
    TALLY_SUM, /* these three are one word each, and right only while no input is too large */
    TALLY_MIN,
    TALLY_MAX,
    TALLY_WIDE_SUM,
    TALLY_WIDE_MIN,
    TALLY_WIDE_MAX,
    TALLY_FLOAT_SUM,
    TALLY_VARIANCE, /* the words of these two are a state of their Measure, which reads them */
    TALLY_CORR,
} TallyKind;

static inline bool tally_takes_floats(TallyKind kind)
{
    return kind >= TALLY_FLOAT_SUM;
}

typedef struct {
    double x, y;
} FloatPair;

/* The state of slot `i` starts at `first + i * stride`. */
typedef struct {
    Word *first;
    size_t stride;
} States;

typedef struct {
    size_t words;
    /* Adds each value, none of them NULL, to its slot's state; with no `slots`, to slot 0. The values are
     * int64_t, or for the wide kinds Int128, or double, or for corr a pair of them. A count takes NULL for ones. */
    void (*add)(States states, const uint32_t *slots, const void *values, size_t count);
    void (*combine)(Word *state, const Word *other);
    /* Fills `values`, which is wide for the wide kinds and has nulls. A float sum gives `count` sums,
     * then what rounding took from each.
     * False if a sum is past 38 digits. */
    bool (*read)(States states, size_t count, Vector *values);
    /* Optional: as `add` with slots, but passes over the rows whose byte in `skipped` is 1. */
    void (*add_unless)(States states, const uint32_t *slots, const void *values, const uint8_t *skipped, size_t count);
} Tally;

extern const Tally tallies[];

/* At least the largest magnitude among them, and at most twice that. */
uint64_t magnitude_bound(const int64_t *values, size_t count);

/* The magnitudes that one-word states take must add up to less than this. */
#define NARROW_MAGNITUDE_LIMIT (UINT64_C(1) << 61)
