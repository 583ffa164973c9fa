/* The codes of one operand that satisfy a condition. */
#pragma once

#include "aggregate/operand.h"

typedef struct {
    int64_t low, high; /* both included */
} CodeRange;

typedef struct {
    CodeRange *ranges; /* ascending, and apart */
    size_t count;
    bool has_null;
    bool is_loose; /* the ranges hold other codes too */
} CodeSet;

CodeSet code_set_of_range(Arena *arena, int64_t low, int64_t high);
/* They may overlap and come in any order. The set keeps the array. */
CodeSet code_set_of_ranges(CodeRange *ranges, size_t count);
CodeSet code_set_intersect(Arena *arena, CodeSet a, CodeSet b);

/* For comparisons of `operand`, the tree's only column, with constants, under AND, OR and NOT. False for any
 * other tree, and if a dictionary cannot be read: evaluating the tree then reports that. */
bool code_set_of_condition(Arena *arena, const Operand *operand, const Expr *condition, CodeSet *set);

/* From a byte for each digit. If that takes more than `ranges_max`, it is one loose range. */
bool code_set_of_digits(Arena *arena, const Bounds *bounds, const uint8_t *passes, size_t ranges_max, CodeSet *set,
                        Error *error);

/* The first range that ends at or after `code`, or NULL. */
static inline const CodeRange *code_set_seek(const CodeSet *set, int64_t code)
{
    size_t found = PARTITION_POINT(set->count, set->ranges[at].high < code);
    return found < set->count ? &set->ranges[found] : NULL;
}
