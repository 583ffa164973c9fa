#include "aggregate/tally.h"

#include "aggregate/moments.h"
#include "base/cpu.h"
#include "base/number.h"

#include <math.h>

/* Runs the statement for each `row`, with `state` set to that of its slot. */
#define FOR_EACH_SLOT(statement) \
    _Pragma("GCC unroll 4") for (size_t row = 0; row < count; row++) \
    { \
        __builtin_prefetch(states.first + slots[row + LOOKAHEAD] * states.stride, 1); \
        Word *state = states.first + slots[row] * states.stride; \
        statement; \
    }

/* `step` takes a state, and a value of type Input. */
#define DEFINE_ADD(name, Input, step) \
    static void name(States states, const uint32_t *slots, const void *values, size_t count) \
    { \
        const __typeof__(Input) *inputs = values; \
        if (!slots) { \
            for (size_t row = 0; row < count; row++) \
                step(states.first, inputs[row]); \
            return; \
        } \
        FOR_EACH_SLOT(step(state, inputs[row])) \
    }

VECTORIZED static uint64_t unite_magnitudes(const int64_t *values, size_t count)
{
    uint64_t bits = 0;
    for (size_t row = 0; row < count; row++)
        bits |= values[row] < 0 ? -(uint64_t)values[row] : (uint64_t)values[row];
    return bits;
}

uint64_t magnitude_bound(const int64_t *values, size_t count)
{
    return unite_magnitudes(values, count);
}

VECTORIZED static int64_t add_up(const int64_t *values, size_t count)
{
    uint64_t total = 0;
    for (size_t row = 0; row < count; row++)
        total += (uint64_t)values[row];
    return (int64_t)total;
}

static void count_add(States states, const uint32_t *slots, const void *values, size_t count)
{
    const Word *counts = values;
    if (!slots)
        *states.first += values ? (Word)add_up(values, count) : count;
    else if (values)
        FOR_EACH_SLOT(*state += counts[row])
    else
        FOR_EACH_SLOT(++*state)
}

static void count_add_unless(States states, const uint32_t *slots, const void *values, const uint8_t *skipped,
                             size_t count)
{
    const Word *counts = values;
    if (values)
        FOR_EACH_SLOT(*state += counts[row] & ((Word)skipped[row] - 1))
    else
        FOR_EACH_SLOT(*state += skipped[row] ^ 1)
}

static void count_combine(Word *state, const Word *other)
{
    *state += *other;
}

static bool count_read(States states, size_t count, Vector *values)
{
    for (size_t row = 0; row < count; row++)
        values->integers[row] = (int64_t)states.first[row * states.stride];
    memset(values->nulls, 0, count);
    return true;
}

/* A sum's two lowest bits tell 0 from NULL, and a group of skipped rows from none, without a second word. */
enum { SUM_HAS_VALUE = 1, SUM_HAS_ROW = 2, SUM_FLAGS = 3, SUM_SHIFT = 2 };

static inline void sum_step(Word *state, int64_t value)
{
    *state = (*state + ((Word)value << SUM_SHIFT)) | SUM_FLAGS;
}

static inline void sum_combine(Word *state, const Word *other)
{
    *state = (*state + (*other & ~(Word)SUM_FLAGS)) | (*other & SUM_FLAGS);
}

DEFINE_ADD(add_sums, int64_t, sum_step)

static void sum_add(States states, const uint32_t *slots, const void *values, size_t count)
{
    if (slots)
        add_sums(states, slots, values, count);
    else
        sum_combine(states.first, &(Word){count ? (Word)add_up(values, count) << SUM_SHIFT | SUM_FLAGS : SUM_HAS_ROW});
}

VECTORIZED static void make_sums(const Word *restrict values, const uint8_t *restrict skipped, size_t count,
                                 Word *restrict sums)
{
    for (size_t row = 0; row < count; row++)
        sums[row] = ((values[row] << SUM_SHIFT | SUM_HAS_VALUE) & ((Word)skipped[row] - 1)) | SUM_HAS_ROW;
}

static void sum_add_unless(States states, const uint32_t *slots, const void *values, const uint8_t *skipped,
                           size_t count)
{
    Word sums[BATCH_ROWS];
    make_sums(values, skipped, count, sums);
    FOR_EACH_SLOT(sum_combine(state, &sums[row]))
}

/* `decode` turns `word` into the value, if it has any of the bits of `value_bits`. */
#define DEFINE_READ(name, value_bits, decode) \
    static bool name(States states, size_t count, Vector *values) \
    { \
        int64_t *restrict integers = values->integers; \
        uint8_t *restrict nulls = values->nulls; \
        for (size_t row = 0; row < count; row++) { \
            Word word = states.first[row * states.stride]; \
            nulls[row] = !(word & (value_bits)); \
            integers[row] = nulls[row] ? 0 : (int64_t)(decode); \
        } \
        return true; \
    }

DEFINE_READ(sum_read, SUM_HAS_VALUE, (int64_t)word >> SUM_SHIFT)

/* Both keep the largest word: a maximum offset so that it is above zero, a minimum also inverted. */
static void keep_larger(Word *state, const Word *other)
{
    *state = MAX(*state, *other);
}

static inline void max_step(Word *state, int64_t value)
{
    keep_larger(state, &(Word){(Word)value ^ SIGN_BIT});
}

static inline void min_step(Word *state, int64_t value)
{
    max_step(state, ~value);
}

DEFINE_ADD(max_add, int64_t, max_step)
DEFINE_ADD(min_add, int64_t, min_step)
DEFINE_READ(max_read, UINT64_MAX, word ^ SIGN_BIT)
DEFINE_READ(min_read, UINT64_MAX, ~(word ^ SIGN_BIT))

enum { HAS_VALUE = 1, HAS_OVERFLOWED = 2 };

typedef struct __attribute__((packed, aligned(8), may_alias)) {
    Int128 value;
    Word flags;
} WideState;

static inline void wide_sum_step(Word *words, Int128 value)
{
    WideState *state = (WideState *)words;
    Int128 sum;
    state->flags |= __builtin_add_overflow(state->value, value, &sum) ? HAS_OVERFLOWED | HAS_VALUE : HAS_VALUE;
    state->value = sum;
}

static inline void wide_min_step(Word *words, Int128 value)
{
    WideState *state = (WideState *)words;
    if (!state->flags || value < state->value)
        *state = (WideState){value, HAS_VALUE};
}

static inline void wide_max_step(Word *words, Int128 value)
{
    WideState *state = (WideState *)words;
    if (!state->flags || value > state->value)
        *state = (WideState){value, HAS_VALUE};
}

#define DEFINE_WIDE(name) \
    DEFINE_ADD(name##_add, Int128, name##_step) \
    static void name##_combine(Word *state, const Word *words) \
    { \
        const WideState *other = (const WideState *)words; \
        if (other->flags) \
            name##_step(state, other->value); \
        ((WideState *)state)->flags |= other->flags; \
    }

DEFINE_WIDE(wide_sum)
DEFINE_WIDE(wide_min)
DEFINE_WIDE(wide_max)

static bool wide_read(States states, size_t count, Vector *values)
{
    bool fits = true;
    for (size_t row = 0; row < count; row++) {
        const WideState *state = (const WideState *)(states.first + row * states.stride);
        values->wides[row] = state->value;
        values->nulls[row] = !state->flags;
        fits &= !(state->flags & HAS_OVERFLOWED) && decimal_fits(state->value);
    }
    return fits;
}

/* What rounding drops from the sum is kept in `rest`, so that the order of the rows hardly ever shows. Once the sum
 * is not finite, the rest means nothing. */
typedef struct __attribute__((may_alias)) {
    double sum, rest;
    Word flags;
} FloatState;

static inline void float_sum_step(Word *words, double value)
{
    FloatState *state = (FloatState *)words;
    double sum = state->sum + value, taken = sum - state->sum;
    state->rest += (state->sum - (sum - taken)) + (value - taken);
    state->sum = sum;
    state->flags = HAS_VALUE;
}

DEFINE_ADD(float_sum_add, double, float_sum_step)

static void float_sum_combine(Word *state, const Word *words)
{
    const FloatState *other = (const FloatState *)words;
    if (other->flags)
        float_sum_step(state, other->sum);
    ((FloatState *)state)->rest += other->rest;
}

static bool float_sum_read(States states, size_t count, Vector *values)
{
    for (size_t row = 0; row < count; row++) {
        const FloatState *state = (const FloatState *)(states.first + row * states.stride);
        double rounded = state->sum + (isfinite(state->rest) ? state->rest : 0);
        values->reals[row] = rounded;
        values->reals[count + row] =
            isfinite(rounded) && isfinite(state->rest) ? (state->sum - rounded) + state->rest : 0;
        values->nulls[row] = !state->flags;
    }
    return true;
}

enum { VARIANCE_WORDS = 3, CORR_WORDS = sizeof(Moments) / sizeof(Word) };

/* Inlined, so that what variance lacks is not worked out. */
static inline __attribute__((always_inline)) void add_moments(Word *words, Moments other, size_t word_count)
{
    Moments moments = {0};
    memcpy(&moments, words, word_count * sizeof *words);
    moments = moments_add(moments, other);
    memcpy(words, &moments, word_count * sizeof *words);
}

static inline void variance_step(Word *state, double x)
{
    add_moments(state, (Moments){.count = 1, .mean_x = x}, VARIANCE_WORDS);
}

static inline void corr_step(Word *state, FloatPair pair)
{
    add_moments(state, (Moments){.count = 1, .mean_x = pair.x, .mean_y = pair.y}, CORR_WORDS);
}

#define DEFINE_MOMENTS(name, Input, word_count) \
    DEFINE_ADD(name##_add, Input, name##_step) \
    static void name##_combine(Word *state, const Word *words) \
    { \
        Moments other = {0}; \
        memcpy(&other, words, (word_count) * sizeof *words); \
        if (other.count > 0) \
            add_moments(state, other, word_count); \
    }

DEFINE_MOMENTS(variance, double, VARIANCE_WORDS)
DEFINE_MOMENTS(corr, FloatPair, CORR_WORDS)

const Tally tallies[] = {
    [TALLY_COUNT] = {1, count_add, count_combine, count_read, count_add_unless},
    [TALLY_SUM] = {1, sum_add, sum_combine, sum_read, sum_add_unless},
    [TALLY_MIN] = {1, min_add, keep_larger, min_read, NULL},
    [TALLY_MAX] = {1, max_add, keep_larger, max_read, NULL},
    [TALLY_WIDE_SUM] = {3, wide_sum_add, wide_sum_combine, wide_read, NULL},
    [TALLY_WIDE_MIN] = {3, wide_min_add, wide_min_combine, wide_read, NULL},
    [TALLY_WIDE_MAX] = {3, wide_max_add, wide_max_combine, wide_read, NULL},
    [TALLY_FLOAT_SUM] = {3, float_sum_add, float_sum_combine, float_sum_read, NULL},
    [TALLY_VARIANCE] = {VARIANCE_WORDS, variance_add, variance_combine, NULL, NULL},
    [TALLY_CORR] = {CORR_WORDS, corr_add, corr_combine, NULL, NULL},
};
