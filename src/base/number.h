/* Exact numbers of up to 38 digits, and numbers in their plain spelling. */
#pragma once

#include "base/vector.h"

enum { DECIMAL_DIGITS_MAX = 38 };

/* 10^exponent, for 0 to 38. */
Int128 decimal_power(int exponent);

static inline bool decimal_fits(Int128 units)
{
    const Int128 limit = (Int128)10000000000000000000ULL * 10000000000000000000ULL;
    return units > -limit && units < limit;
}

/* Rounds half away from zero when the scale shrinks. False past 38 digits. */
bool decimal_rescale(Int128 units, int from_scale, int to_scale, Int128 *result);

static inline uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b && a != 1) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The nearest double. */
double decimal_to_float(Int128 units, int scale);

/* "12" is an int, "-0.10" a decimal(2), "1e3" a float. False if it is no number or has over 38 digits. */
bool number_parse(Slice text, Value *value);

/* With no values, min > max. */
typedef struct {
    int64_t min, max;
} IntegerRange;

/* Leaves out the rows that `nulls`, which may be NULL, marks. */
IntegerRange integers_range(const int64_t *values, const uint8_t *nulls, size_t count);
/* The largest absolute value, or 0. */
uint64_t integers_magnitude(const int64_t *values, size_t count);
/* `offset`, and then `factor` more each time. */
void integers_count_up(size_t count, uint32_t factor, uint32_t offset, uint32_t *numbers);

/* The first position below `count` at which `is_before`, an expression of `at`, is false. */
#define PARTITION_POINT(count, is_before) \
    ({ \
        size_t low_ = 0, high_ = (count); \
        while (low_ < high_) { \
            size_t at = low_ + (high_ - low_) / 2; \
            if (is_before) \
                low_ = at + 1; \
            else \
                high_ = at; \
        } \
        low_; \
    })
