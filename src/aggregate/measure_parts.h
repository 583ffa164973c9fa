/* What the measures share. Private to measure*.c. */
#pragma once

#include "aggregate/measure.h"

extern const Measure MEASURE_DISTINCT, MEASURE_INTERSECT, MEASURE_APPROX_DISTINCT, MEASURE_PERCENTILE, MEASURE_TOP_N,
    MEASURE_VARIANCE, MEASURE_CORR, MEASURE_QUANTILE;

#define SCRATCH_ARRAY(call, Type, count, error) \
    ((Type *)arena_try_alloc((call)->scratch, sizeof(Type) * (count), error))

/* Copies a finished state to the results. */
bool measure_keep(const MeasureCall *call, Slice made, Slice *state, Error *error);
bool measure_fail_malformed(Error *error);

static inline Value measure_integer(const MeasureCall *call, uint64_t integer)
{
    return (Value){.type = call->aggregate->type, .integer = integer};
}

/* States hold numbers in seven bits to a byte, low bits first. */
enum { VARINT_BYTES_MAX = 10 };

static inline char *varint_put(char *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (char)(number | 0x80);
    *out++ = (char)number;
    return out;
}

/* Takes a number off the front of `bytes`, and never reads past their end. */
static inline uint64_t varint_take(Slice *bytes)
{
    uint64_t number = 0;
    for (unsigned shift = 0; bytes->length; shift += 7) {
        unsigned char byte = (unsigned char)*bytes->data++;
        bytes->length--;
        number |= (uint64_t)(byte & 0x7f) << shift % 64;
        if (byte < 0x80)
            break;
    }
    return number;
}

static inline char *varint_put_signed(char *out, int64_t number)
{
    return varint_put(out, (uint64_t)number << 1 ^ (uint64_t)(number >> 63));
}

static inline int64_t varint_take_signed(Slice *bytes)
{
    uint64_t number = varint_take(bytes);
    return (int64_t)(number >> 1 ^ -(number & 1));
}

/* Takes `length` bytes off the front, or as many as there are. */
static inline Slice slice_take(Slice *bytes, uint64_t length)
{
    Slice taken = {bytes->data, MIN(length, bytes->length)};
    *bytes = (Slice){bytes->data + taken.length, bytes->length - taken.length};
    return taken;
}

typedef struct {
    int64_t *items;
    size_t count;
} Codes;

/* Ascending and stable. `companions`, which may be NULL, move with their codes. */
bool codes_sort(const MeasureCall *call, Codes codes, int64_t *companions, Error *error);
/* May move them to the scratch. */
bool codes_sort_unique(const MeasureCall *call, Codes *codes, Error *error);

enum { CODES_FROM_BITS_SLACK = 3 };
/* Appends the place of each set bit plus `base`, and returns the end. It overwrites up to the slack after that. */
int64_t *codes_from_bits(const uint64_t *words, size_t word_count, int64_t base, int64_t *codes);

/* An exact set of codes as bytes. `codes` ascend, are unique and are overwritten. Results are in the scratch. */
bool codeset_encode(const MeasureCall *call, Codes codes, Slice *set, Error *error);
bool codeset_unite(const MeasureCall *call, const Slice *sets, size_t count, Codes *codes, Error *error);
bool codeset_count(const MeasureCall *call, const Slice *sets, size_t count, uint64_t *code_count, Error *error);
/* Removes from `codes`, which ascend, those that the set has. */
bool codeset_sift(const MeasureCall *call, Slice set, Codes *codes, Error *error);
