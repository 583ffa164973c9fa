/* Columns of codes, and their digits: a bounded column's codes renumbered from 0, with NULL last. */
#pragma once

#include "base/number.h"
#include "store/table.h"

typedef struct {
    int64_t *values; /* zero where NULL */
    uint8_t *nulls;  /* NULL if there are none */
} Codes;

/* NULL's digit, which is also how many others there are. */
static inline uint64_t null_digit(const Bounds *bounds)
{
    return ((uint64_t)bounds->max - (uint64_t)bounds->min) / bounds->stride + 1;
}

/* False if the code is not within the bounds. */
static inline bool bounds_find_digit(const Bounds *bounds, int64_t code, uint64_t *digit)
{
    uint64_t distance = (uint64_t)code - (uint64_t)bounds->min;
    *digit = bounds->stride > 1 ? distance / bounds->stride : distance;
    return code >= bounds->min && code <= bounds->max && *digit * bounds->stride == distance;
}

/* 0 if there are too many to count in 63 bits. */
uint64_t bounds_digit_count(const Bounds *bounds);

/* The first leaves the stride at 1. */
Bounds codes_range(Codes codes, size_t count);
Bounds codes_bounds(Codes codes, size_t count);
void codes_to_digits(Codes codes, size_t count, const Bounds *bounds, uint32_t *digits);
void codes_to_long_digits(Codes codes, size_t count, const Bounds *bounds, uint64_t *digits);
Codes codes_from_digits(Arena *arena, const uint32_t *digits, size_t count, const Bounds *bounds);
Codes codes_gather(Arena *arena, Codes codes, const uint32_t *rows, size_t count);
void digits_gather(const uint32_t *digits, const uint32_t *rows, size_t count, uint32_t *gathered);

double *codes_to_floats(Arena *arena, const int64_t *codes, size_t count);
int64_t *codes_of_floats(Arena *arena, const double *reals, size_t count);

void digits_map(const uint16_t *map, const uint32_t *digits, size_t count, uint32_t *mapped);

bool codes_read(const Table *table, size_t block, size_t column, Arena *arena, Codes *codes, Error *error);
/* Copies `count` codes to row `first` of `to`, which has nulls. */
void codes_copy(Codes to, size_t first, Codes from, size_t count);

/* The positions of the bytes that are 1. `rows` has room for `count` + 8. */
size_t mask_to_rows(const uint8_t *mask, size_t count, uint32_t *rows);
/* How many bytes of a batch's mask are 1. */
size_t mask_count(const uint8_t *mask, size_t count);
