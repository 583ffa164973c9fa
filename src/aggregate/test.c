/* Testing a batch of codes against a set. */
#include "aggregate/filter.h"

#include "base/cpu.h"

/* Up to this many ranges are compared with every row; that beats a look-up for each. */
enum { COMPARED_RANGES_MAX = 4 };

typedef struct {
    uint32_t first, count;
} DigitRange;

static DigitRange digits_of_range(const Bounds *bounds, CodeRange range)
{
    if (range.high < bounds->min || range.low > bounds->max)
        return (DigitRange){0};
    uint64_t low = (uint64_t)MAX(range.low, bounds->min) - (uint64_t)bounds->min;
    uint64_t high = (uint64_t)MIN(range.high, bounds->max) - (uint64_t)bounds->min;
    uint64_t first = low / bounds->stride + (low % bounds->stride != 0);
    return (DigitRange){(uint32_t)first, (uint32_t)(high / bounds->stride + 1 - first)};
}

static bool has_few_ranges(const Test *test)
{
    return !test->set.is_loose && test->set.count + test->set.has_null <= COMPARED_RANGES_MAX;
}

bool test_prepare(Operands *operands, Test *test, Error *error)
{
    const Operand *operand = test->operand;
    /* Clearing a byte costs a hundredth of searching the ranges for a row. */
    if (test->passes || has_few_ranges(test) || !operand_has_digits(operand) ||
        operand->digit_count > MIN(operands->row_count * 100, 1 << 25))
        return true;
    uint8_t *passes = arena_try_alloc(operands->arena, operand->digit_count + 1, error);
    if (!passes)
        return false;
    memset(passes, 0, operand->digit_count);
    for (size_t i = 0; i < test->set.count; i++) {
        DigitRange range = digits_of_range(&operand->bounds, test->set.ranges[i]);
        memset(passes + range.first, 1, range.count);
    }
    passes[null_digit(&operand->bounds)] = test->set.has_null;
    test->passes = passes;
    return true;
}

VECTORIZED static void keep_in_ranges(const uint32_t *restrict digits, size_t count, const DigitRange *ranges,
                                      uint8_t *restrict mask)
{
    DigitRange a = ranges[0], b = ranges[1], c = ranges[2], d = ranges[3];
    if (!b.count && !c.count && !d.count) {
        for (size_t row = 0; row < count; row++)
            mask[row] &= digits[row] - a.first < a.count;
        return;
    }
    for (size_t row = 0; row < count; row++)
        mask[row] &= (digits[row] - a.first < a.count) | (digits[row] - b.first < b.count) |
                     (digits[row] - c.first < c.count) | (digits[row] - d.first < d.count);
}

static void test_digits(const Test *test, const uint32_t *restrict digits, size_t count, uint8_t *restrict mask)
{
    if (!has_few_ranges(test)) {
        const uint8_t *restrict passes = test->passes;
#pragma GCC unroll 8
        for (size_t row = 0; row < count; row++)
            mask[row] &= passes[digits[row]];
        return;
    }
    DigitRange ranges[COMPARED_RANGES_MAX] = {0};
    for (size_t i = 0; i < test->set.count; i++)
        ranges[i] = digits_of_range(&test->operand->bounds, test->set.ranges[i]);
    if (test->set.has_null)
        ranges[test->set.count] = (DigitRange){(uint32_t)null_digit(&test->operand->bounds), 1};
    keep_in_ranges(digits, count, ranges, mask);
}

VECTORIZED static void keep_in_range(const int64_t *restrict values, size_t count, CodeRange range,
                                     uint8_t *restrict mask)
{
    for (size_t row = 0; row < count; row++)
        mask[row] &= (values[row] >= range.low) & (values[row] <= range.high);
}

static void test_codes(const CodeSet *set, const Codes *codes, size_t count, uint8_t *mask)
{
    if (set->count == 1 && !set->has_null) {
        keep_in_range(codes->values, count, set->ranges[0], mask);
        for (size_t row = 0; codes->nulls && row < count; row++)
            mask[row] &= !codes->nulls[row];
        return;
    }
    for (size_t row = 0; row < count; row++) {
        const CodeRange *range = code_set_seek(set, codes->values[row]);
        mask[row] &= codes->nulls && codes->nulls[row] ? set->has_null : range && range->low <= codes->values[row];
    }
}

bool test_apply(const Test *test, Frame *frame, uint8_t *mask)
{
    if (operand_has_digits(test->operand) && (test->passes || has_few_ranges(test))) {
        const uint32_t *digits = frame_digits(frame, test->operand);
        if (digits)
            test_digits(test, digits, frame->count, mask);
        return digits != NULL;
    }
    const Codes *codes = frame_codes(frame, test->operand);
    if (codes)
        test_codes(&test->set, codes, frame->count, mask);
    return codes != NULL;
}
