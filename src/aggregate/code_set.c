#include "aggregate/code_set.h"

#include "base/cpu.h"

#include <stdlib.h>

/* A larger dictionary is not sorted for the sake of one comparison. */
enum { SORTED_TEXTS_MAX = 1 << 16 };

/* In this order AND is the least and OR the greatest. */
typedef enum { TRUTH_FALSE, TRUTH_UNKNOWN, TRUTH_TRUE } Truth;

typedef struct {
    CodeSet set;
    Truth for_null;
} Outcome;

CodeSet code_set_of_range(Arena *arena, int64_t low, int64_t high)
{
    return (CodeSet){arena_copy(arena, &(CodeRange){low, high}, sizeof(CodeRange)), low <= high, .has_null = false};
}

CodeSet code_set_intersect(Arena *arena, CodeSet a, CodeSet b)
{
    CodeSet both = {ARENA_ARRAY(arena, CodeRange, a.count + b.count), .has_null = a.has_null && b.has_null};
    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        CodeRange shared = {MAX(a.ranges[i].low, b.ranges[j].low), MIN(a.ranges[i].high, b.ranges[j].high)};
        if (shared.low <= shared.high)
            both.ranges[both.count++] = shared;
        if (a.ranges[i].high < b.ranges[j].high)
            i++;
        else
            j++;
    }
    return both;
}

static CodeSet complement(Arena *arena, CodeSet set)
{
    CodeSet rest = {ARENA_ARRAY(arena, CodeRange, set.count + 1), .count = 0};
    Int128 low = INT64_MIN;
    for (size_t i = 0; i < set.count; low = (Int128)set.ranges[i++].high + 1)
        if (low < set.ranges[i].low)
            rest.ranges[rest.count++] = (CodeRange){(int64_t)low, set.ranges[i].low - 1};
    if (low <= INT64_MAX)
        rest.ranges[rest.count++] = (CodeRange){(int64_t)low, INT64_MAX};
    return rest;
}

static int compare_lows(const void *a, const void *b)
{
    int64_t left = ((const CodeRange *)a)->low, right = ((const CodeRange *)b)->low;
    return (left > right) - (left < right);
}

/* Adds a range that starts at or after the last one's start. There is room. */
static void append(CodeSet *set, CodeRange range)
{
    CodeRange *last = set->count ? &set->ranges[set->count - 1] : NULL;
    if (last && (Int128)last->high + 1 >= range.low)
        last->high = MAX(last->high, range.high);
    else
        set->ranges[set->count++] = range;
}

CodeSet code_set_of_ranges(CodeRange *ranges, size_t count)
{
    CodeSet set = {.ranges = ranges};
    if (count > 1)
        qsort(ranges, count, sizeof *ranges, compare_lows);
    for (size_t i = 0; i < count; i++)
        append(&set, ranges[i]);
    return set;
}

static bool is_comparable_constant(const Operand *operand, const Expr *node)
{
    bool same_units =
        type_equal(node->type, operand->type) ||
        (type_is_exact(node->type) && type_is_exact(operand->type) && node->type.scale == operand->type.scale);
    return node->kind == EXPR_CONSTANT && !node->value.is_null && same_units;
}

static Int128 number_code(const Expr *constant)
{
    return constant->type.kind == TYPE_FLOAT ? float_to_code(constant->value.real) : constant->value.integer;
}

static bool equal_to_any(Arena *arena, const Operand *operand, const Expr *const *constants, size_t count, CodeSet *set)
{
    CodeRange *ranges = ARENA_ARRAY(arena, CodeRange, count);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_comparable_constant(operand, constants[i]))
            return false;
        int64_t code = 0;
        bool exists;
        if (operand->type.kind == TYPE_TEXT) {
            Error ignored;
            if (!dictionary_find(operand->dictionary, &constants[i]->value.text, 1, &code, &ignored))
                return false;
            exists = code >= 0;
        } else {
            code = (int64_t)number_code(constants[i]);
            exists = code == number_code(constants[i]);
        }
        if (exists)
            ranges[found++] = (CodeRange){code, code};
    }
    *set = code_set_of_ranges(ranges, found);
    return true;
}

static int compare_text(const Dictionary *dictionary, int64_t code, Slice text, bool *failed)
{
    Error ignored;
    Slice held = text;
    *failed |= !dictionary_decode(dictionary, &code, NULL, 1, &held, &ignored);
    return slice_compare(held, text);
}

static bool texts_below(Arena *arena, const Dictionary *dictionary, Slice limit, bool or_equal, CodeSet *set)
{
    Error ignored;
    size_t count = dictionary_count(dictionary);
    bool sortable = count <= SORTED_TEXTS_MAX && !dictionary_is_writable(dictionary);
    const uint32_t *sorted = sortable ? dictionary_sorted_codes(dictionary, arena_task(arena), &ignored) : NULL;
    if (!sorted)
        return false;
    bool failed = false;
    size_t below = PARTITION_POINT(count, compare_text(dictionary, sorted[at], limit, &failed) < or_equal);
    uint8_t *passes = arena_zalloc(arena, count);
    for (size_t rank = 0; rank < below; rank++)
        passes[sorted[rank]] = 1;
    Bounds every_code = {.max = (int64_t)count - 1, .stride = 1};
    return !failed && code_set_of_digits(arena, &every_code, passes, SIZE_MAX, set, &ignored);
}

static bool less_than(Arena *arena, const Operand *operand, const Expr *constant, bool or_equal, CodeSet *set)
{
    if (!is_comparable_constant(operand, constant))
        return false;
    if (operand->type.kind == TYPE_TEXT)
        return texts_below(arena, operand->dictionary, constant->value.text, or_equal, set);
    Int128 high = number_code(constant) - !or_equal;
    *set = high < INT64_MIN ? (CodeSet){0} : code_set_of_range(arena, INT64_MIN, (int64_t)MIN(high, INT64_MAX));
    return true;
}

static bool compared(Arena *arena, const Operand *operand, const Expr *call, CodeSet *set)
{
    bool flipped = call->op != OP_IN && call->args[1]->kind == EXPR_COLUMN;
    if (call->args[flipped]->kind != EXPR_COLUMN)
        return false;
    bool negated = call->op == OP_NOT_EQUAL, known;
    if (call->op == OP_EQUAL || call->op == OP_NOT_EQUAL || call->op == OP_IN) {
        known = equal_to_any(arena, operand, call->args + !flipped, call->arg_count - 1, set);
    } else {
        bool or_equal = call->op == OP_LESS_EQUAL || call->op == OP_GREATER_EQUAL;
        negated = (call->op == OP_GREATER || call->op == OP_GREATER_EQUAL) != flipped;
        known = less_than(arena, operand, call->args[!flipped], or_equal != negated, set);
    }
    if (known && negated)
        *set = complement(arena, *set);
    return known;
}

static bool analyse(Arena *arena, const Operand *operand, const Expr *node, Outcome *outcome);

static Outcome negate(Arena *arena, Outcome outcome)
{
    return (Outcome){complement(arena, outcome.set), TRUTH_TRUE - outcome.for_null};
}

/* AND is NOT of the OR of the NOTs. */
static bool connected(Arena *arena, const Operand *operand, const Expr *call, Outcome *outcome)
{
    CodeRange *ranges = NULL;
    size_t count = 0;
    Truth for_null = TRUTH_FALSE;
    for (size_t i = 0; i < call->arg_count; i++) {
        Outcome part;
        if (!analyse(arena, operand, call->args[i], &part))
            return false;
        if (call->op == OP_AND)
            part = negate(arena, part);
        for_null = MAX(for_null, part.for_null);
        for (size_t j = 0; j < part.set.count; j++)
            ARENA_PUSH(arena, ranges, count, part.set.ranges[j]);
    }
    *outcome = (Outcome){code_set_of_ranges(ranges, count), for_null};
    if (call->op != OP_OR)
        *outcome = negate(arena, *outcome);
    return true;
}

static bool analyse(Arena *arena, const Operand *operand, const Expr *node, Outcome *outcome)
{
    if (node->kind != EXPR_CALL)
        return false;
    switch (node->op) {
    case OP_AND:
    case OP_OR:
    case OP_NOT:
        return connected(arena, operand, node, outcome);
    case OP_IS_NULL:
        *outcome = (Outcome){.for_null = TRUTH_TRUE};
        return node->args[0]->kind == EXPR_COLUMN;
    case OP_EQUAL:
    case OP_NOT_EQUAL:
    case OP_LESS:
    case OP_LESS_EQUAL:
    case OP_GREATER:
    case OP_GREATER_EQUAL:
    case OP_IN:
        outcome->for_null = TRUTH_UNKNOWN;
        return compared(arena, operand, node, &outcome->set);
    default:
        return false;
    }
}

bool code_set_of_condition(Arena *arena, const Operand *operand, const Expr *condition, CodeSet *set)
{
    Outcome outcome;
    if (operand->kind == OPERAND_COMPUTED || !analyse(arena, operand, condition, &outcome))
        return false;
    *set = outcome.set;
    set->has_null = outcome.for_null == TRUTH_TRUE;
    return true;
}

VECTORIZED static size_t count_ranges(const uint8_t *passes, size_t count)
{
    uint32_t range_count = count && passes[0];
    for (size_t digit = 1; digit < count; digit++)
        range_count += passes[digit] > passes[digit - 1];
    return range_count;
}

bool code_set_of_digits(Arena *arena, const Bounds *bounds, const uint8_t *passes, size_t ranges_max, CodeSet *set,
                        Error *error)
{
    size_t count = null_digit(bounds), range_count = count_ranges(passes, count);
    *set = (CodeSet){.has_null = bounds->has_nulls && passes[count], .is_loose = range_count > ranges_max};
    set->ranges = arena_try_alloc(arena, (set->is_loose ? 1 : range_count) * sizeof(CodeRange), error);
    if (!set->ranges)
        return false;
    for (const uint8_t *end = passes, *start; (start = memchr(end, 1, count - (size_t)(end - passes)));) {
        end = set->is_loose ? (const uint8_t *)memrchr(passes, 1, count) + 1
                            : memchr(start, 0, count - (size_t)(start - passes));
        end = end ? end : passes + count;
        uint64_t low = (uint64_t)bounds->min + (uint64_t)(start - passes) * bounds->stride;
        set->ranges[set->count++] =
            (CodeRange){(int64_t)low, (int64_t)(low + (uint64_t)(end - start - 1) * bounds->stride)};
    }
    return true;
}
