/* Variance and correlation. A state is Moments less the zeros at its end, so variance and single rows take less room.
 */
#include "aggregate/measure_parts.h"

#include "aggregate/moments.h"
#include "base/cpu.h"

#include <math.h>

static bool keep_moments(const MeasureCall *call, const Moments *moments, Slice *state, Error *error)
{
    Slice bytes = {(const char *)moments, sizeof *moments};
    while (bytes.length > 1 && bytes.data[bytes.length - 1] == 0)
        bytes.length--;
    return measure_keep(call, bytes, state, error);
}

/* Sums are kept in this many lanes, so that they can be vectorized and no addition waits for the last. */
enum { LANES = 16 };

/* `term` is an expression of `row`. */
#define SUM_OVER_ROWS(count, term) \
    ({ \
        double sum_ = 0; \
        size_t done_ = (count) / LANES * LANES; \
        if (done_) { \
            double lanes_[LANES] = {0}; \
            for (size_t first_ = 0; first_ < done_; first_ += LANES) \
                for (size_t lane_ = 0, row = first_; lane_ < LANES; lane_++, row++) \
                    lanes_[lane_] += (term); \
            for (size_t lane_ = 0; lane_ < LANES; lane_++) \
                sum_ += lanes_[lane_]; \
        } \
        for (size_t row = done_; row < (count); row++) \
            sum_ += (term); \
        sum_; \
    })

/* Exact if the values are all equal. */
VECTORIZED static double mean_of(const int64_t *codes, size_t count)
{
    double first = float_from_code(codes[0]);
    return first + SUM_OVER_ROWS(count, float_from_code(codes[row]) - first) / (double)count;
}

VECTORIZED static double sum_products(const int64_t *a, double mean_a, const int64_t *b, double mean_b, size_t count)
{
    return SUM_OVER_ROWS(count, (float_from_code(a[row]) - mean_a) * (float_from_code(b[row]) - mean_b));
}

static bool reduce(const MeasureCall *call, const MeasureInput *inputs, size_t count, Slice *state, Error *error)
{
    const int64_t *x = inputs[0].codes;
    Moments moments = {.count = (double)count, .mean_x = mean_of(x, count)};
    moments.squares_x = sum_products(x, moments.mean_x, x, moments.mean_x, count);
    if (call->aggregate->aggregate == AGGREGATE_CORR) {
        const int64_t *y = inputs[1].codes;
        moments.mean_y = mean_of(y, count);
        moments.squares_y = sum_products(y, moments.mean_y, y, moments.mean_y, count);
        moments.products = sum_products(x, moments.mean_x, y, moments.mean_y, count);
    }
    return keep_moments(call, &moments, state, error);
}

static Moments unite(const Slice *states, size_t count)
{
    Moments all = {0};
    for (size_t i = 0; i < count; i++) {
        Moments moments = {0};
        memcpy(&moments, states[i].data, MIN(states[i].length, sizeof moments));
        all = moments_add(all, moments);
    }
    return all;
}

static bool merge(const MeasureCall *call, const Slice *states, size_t count, Slice *state, Error *error)
{
    Moments moments = unite(states, count);
    return keep_moments(call, &moments, state, error);
}

static bool check_range(const Moments *moments, Error *error)
{
    return (isfinite(moments->squares_x) && isfinite(moments->squares_y)) ||
           error_set(error, ERROR_LIMIT, "a variance is too large for a float");
}

static bool finish_variance(const MeasureCall *call, const Slice *states, size_t count, Value *value, Error *error)
{
    Moments moments = unite(states, count);
    double divisor = moments.count - (call->aggregate->aggregate == AGGREGATE_VAR_SAMP);
    *value = (Value){.type = call->aggregate->type, .is_null = divisor <= 0};
    if (!value->is_null)
        value->real = moments.squares_x / divisor;
    return check_range(&moments, error);
}

static bool finish_corr(const MeasureCall *call, const Slice *states, size_t count, Value *value, Error *error)
{
    Moments moments = unite(states, count);
    double product = moments.squares_x * moments.squares_y;
    double divisor = isnormal(product) ? sqrt(product) : sqrt(moments.squares_x) * sqrt(moments.squares_y);
    *value = (Value){.type = call->aggregate->type, .is_null = divisor == 0};
    if (!value->is_null)
        value->real = CLAMP(moments.products / divisor, -1, 1);
    return check_range(&moments, error);
}

const Measure MEASURE_VARIANCE = {.input_count = 1, .reduce = reduce, .merge = merge, .finish = finish_variance};
const Measure MEASURE_CORR = {.input_count = 2, .reduce = reduce, .merge = merge, .finish = finish_corr};
