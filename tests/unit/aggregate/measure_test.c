#include "../support.h"

#include "aggregate/measure.h"

#include <math.h>
#include <roaring/roaring.h>
#include <stdlib.h>

static const Type INT = {TYPE_INT, 0}, FLOAT = {TYPE_FLOAT, 0}, TEXT = {TYPE_TEXT, 0}, CENTS = {TYPE_DECIMAL, 2};

typedef struct {
    Aggregate aggregate;
    Type result, operands[2];
    Value constant;
    const int64_t *columns[2];
    const Dictionary *dictionary;
    size_t count;
} Case;

static Slice reduce_rows(const MeasureCall *call, const Case *given, size_t first, size_t count)
{
    const Measure *measure = measure_find(call->aggregate);
    MeasureInput inputs[MEASURE_INPUTS_MAX] = {{.dictionary = given->dictionary}};
    for (size_t i = 0; i < measure->input_count; i++)
        inputs[i].codes = arena_copy(call->scratch, given->columns[i] + first, count * sizeof(int64_t));
    Slice state;
    ASSERT_OK(measure->reduce(call, inputs, count, &state, &test_error));
    arena_reset(call->scratch);
    return state;
}

/* Reduces the rows in parts, merges the first half of those, and finishes what is left. */
static Value compute(const Case *given, size_t part_rows)
{
    Expr operands[] = {{.type = given->operands[0]}, {.type = given->operands[1], .value = given->constant}};
    const Expr *args[] = {&operands[0], &operands[1], &operands[1]};
    Expr aggregate = {.kind = EXPR_AGGREGATE, .aggregate = given->aggregate, .type = given->result, .args = args};
    g_autoptr(Arena) scratch = arena_new(test_task);
    MeasureCall call = {&aggregate, test_task, scratch, test_arena};
    Slice *states = ARENA_NEW(test_arena, Slice, given->count / part_rows + 1);
    size_t count = 0, merged = 0;
    for (size_t first = 0; first < given->count; first += part_rows)
        states[count++] = reduce_rows(&call, given, first, MIN(part_rows, given->count - first));
    if (count > 2) {
        Slice state;
        merged = count / 2;
        ASSERT_OK(measure_find(&aggregate)->merge(&call, states, merged + 1, &state, &test_error));
        states[merged] = state;
    }
    Value value;
    ASSERT_OK(measure_find(&aggregate)->finish(&call, states + merged, count - merged, &value, &test_error));
    return value;
}

static int compare_codes(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t *sorted_copy(const int64_t *codes, size_t count)
{
    int64_t *sorted = arena_copy(test_arena, codes, count * sizeof *codes);
    qsort(sorted, count, sizeof *sorted, compare_codes);
    return sorted;
}

static int64_t count_distinct(const int64_t *codes, size_t count)
{
    const int64_t *sorted = sorted_copy(codes, count);
    int64_t distinct = count > 0;
    for (size_t i = 1; i < count; i++)
        distinct += sorted[i] != sorted[i - 1];
    return distinct;
}

/* Dense, sparse and consecutive stretches around zero, the ends of the range, and 32-bit boundaries. */
static int64_t *clustered_codes(GRand *random, size_t count)
{
    static const uint64_t centres[] = {0, 0, 100000, 1ULL << 32, 1ULL << 63, 1000000000000};
    int64_t *codes = ARENA_ARRAY(test_arena, int64_t, count);
    for (size_t row = 0; row < count;) {
        uint64_t centre = centres[g_rand_int(random) % G_N_ELEMENTS(centres)];
        uint64_t width = 1ULL << g_rand_int(random) % (g_rand_int(random) % 4 ? 22 : 64);
        bool is_consecutive = g_rand_int(random) % 4 == 0;
        for (size_t left = g_rand_int(random) % count + 1; left && row < count; left--)
            codes[row++] =
                (int64_t)(centre - width / 2 +
                          (is_consecutive ? left : ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) % width));
    }
    return codes;
}

TEST(distinct_counts_are_exact_however_rows_are_split)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (size_t round = 0; round < 160; round++) {
        size_t count = (size_t)1 << round % 17;
        Case given = {AGGREGATE_COUNT_DISTINCT, INT, .columns = {clustered_codes(random, count)}, .count = count};
        int64_t expected = count_distinct(given.columns[0], count);
        ck_assert_int_eq(compute(&given, count / (round % 9 + 1) + 1).integer, expected);
        given.aggregate = AGGREGATE_APPROX_DISTINCT;
        Int128 estimate = compute(&given, count).integer;
        ck_assert_int_eq(compute(&given, count / 40 + 1).integer, estimate);
        ck_assert_double_eq_tol((double)estimate, (double)expected, expected <= 2048 ? 0.5 : 0.03 * (double)expected);
    }
}

TEST(a_sparse_bitmap_has_the_bytes_that_the_library_would_write)
{
    int64_t codes[100];
    roaring_bitmap_t *bitmap = roaring_bitmap_create();
    for (uint32_t i = 0; i < 100; i++) {
        codes[i] = i * i * 100;
        roaring_bitmap_add(bitmap, i * i * 100);
    }
    char expected[1000];
    size_t bytes = roaring_bitmap_portable_serialize(bitmap, expected);
    roaring_bitmap_free(bitmap);
    g_autoptr(Arena) scratch = arena_new(test_task);
    MeasureCall call = {&(Expr){.aggregate = AGGREGATE_COUNT_DISTINCT}, test_task, scratch, test_arena};
    Slice state = reduce_rows(&call, &(Case){.columns = {codes}}, 0, 100);
    ck_assert_ptr_nonnull(memmem(state.data, state.length, expected, bytes));
}

TEST(intersect_counts_what_has_every_label)
{
    enum { COUNT = 30000 };
    int64_t *users = ARENA_ARRAY(test_arena, int64_t, COUNT), *labels = ARENA_ARRAY(test_arena, int64_t, COUNT);
    for (int64_t row = 0; row < COUNT; row++) {
        labels[row] = row % 3;
        users[row] = row / 3 * (labels[row] + 1) - 6;
    }
    Case given = {AGGREGATE_INTERSECT, INT, .constant.integer = 3, .columns = {users, labels}, .count = COUNT};
    ck_assert_int_eq(compute(&given, 7001).integer, 1667);
    given.constant.integer = 4;
    ck_assert_int_eq(compute(&given, 7001).integer, 0);
}

static int64_t *float_codes(const double *reals, size_t count)
{
    int64_t *codes = ARENA_ARRAY(test_arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        codes[i] = float_to_code(reals[i]);
    return codes;
}

TEST(percentiles_of_few_values_are_exact)
{
    Case given = {AGGREGATE_PERCENTILE, FLOAT, .columns = {float_codes((double[]){4, -1, 2, 2, 10}, 5)}, .count = 5};
    const double shares[] = {0, 0.125, 0.5, 0.875, 1}, expected[] = {-1, 0.5, 2, 7, 10};
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
        given.constant.real = shares[i];
        ck_assert_double_eq(compute(&given, i + 1).real, expected[i]);
    }
}

TEST(percentiles_of_many_values_are_close_in_rank_and_do_not_depend_on_splits)
{
    enum { COUNT = 50000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    int64_t *codes = ARENA_ARRAY(test_arena, int64_t, COUNT);
    for (int shape = 0; shape < 3; shape++) {
        for (size_t row = 0; row < COUNT; row++) {
            double share = g_rand_double(random);
            codes[row] = float_to_code((double[]){share - 0.3, 1e9 + share, exp(20 * share)}[shape]);
        }
        const int64_t *sorted = sorted_copy(codes, COUNT);
        for (size_t rank = 500; rank < COUNT; rank += 7000) {
            Case given = {AGGREGATE_PERCENTILE, FLOAT, .constant.real = (double)rank / COUNT, .columns = {codes},
                          .count = COUNT};
            double result = compute(&given, COUNT).real;
            ck_assert(result >= float_from_code(sorted[rank - 100]) && result <= float_from_code(sorted[rank + 100]));
            ck_assert_double_eq(compute(&given, rank / 5).real, result);
        }
    }
}

TEST(moments_keep_their_digits_far_from_zero)
{
    const int64_t *x = float_codes((double[]){1e9 + 4, 1e9 + 7, 1e9 + 13, 1e9 + 16}, 4);
    const int64_t *flat = float_codes((double[]){0.1, 0.1, 0.1, 0.1}, 4), *y = float_codes((double[]){1, 3, 2, 4}, 4);
    for (size_t part = 1; part <= 4; part++) {
        ck_assert_double_eq_tol(compute(&(Case){AGGREGATE_VAR_SAMP, FLOAT, .columns = {x}, .count = 4}, part).real, 30,
                                1e-9);
        ck_assert_double_eq(compute(&(Case){AGGREGATE_VAR_POP, FLOAT, .columns = {flat}, .count = 4}, part).real, 0);
        ck_assert_double_eq_tol(compute(&(Case){AGGREGATE_CORR, FLOAT, .columns = {x, y}, .count = 4}, part).real,
                                M_SQRT1_2, 1e-9);
        ck_assert(compute(&(Case){AGGREGATE_CORR, FLOAT, .columns = {x, flat}, .count = 4}, part).is_null);
    }
    ck_assert(compute(&(Case){AGGREGATE_VAR_SAMP, FLOAT, .columns = {x}, .count = 1}, 1).is_null);
}

static const char *text_of(Value value)
{
    return value.is_null ? "(null)" : arena_string(test_arena, value.text);
}

TEST(texts_are_ranked_by_their_bytes_not_their_codes)
{
    g_autoptr(Dictionary) dictionary = dictionary_new(NULL, NULL, test_task);
    int64_t codes[4];
    const Slice texts[] = {{"m\"", 2}, {"z", 1}, {"", 0}, {"m\"", 2}};
    ASSERT_OK(dictionary_intern(dictionary, texts, NULL, 4, codes, &test_error));
    Case given = {AGGREGATE_MIN, TEXT, {TEXT, CENTS}, {.integer = 2}, {codes, (int64_t[]){150, 5, 5, -25}},
                  dictionary,    4};
    for (size_t part = 1; part <= 4; part++) {
        given.aggregate = AGGREGATE_MIN;
        ck_assert_str_eq(text_of(compute(&given, part)), "");
        given.aggregate = AGGREGATE_MAX;
        ck_assert_str_eq(text_of(compute(&given, part)), "z");
        given.aggregate = AGGREGATE_TOP_N;
        ck_assert_str_eq(text_of(compute(&given, part)), "[{\"value\":\"m\\\"\",\"weight\":1.25,\"error\":0.00},"
                                                         "{\"value\":\"\",\"weight\":0.05,\"error\":0.00}]");
    }
}

TEST(top_n_weights_are_within_their_stated_error)
{
    enum { COUNT = 200000, VALUES = 100000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    int64_t *values = ARENA_ARRAY(test_arena, int64_t, COUNT), *weights = ARENA_ARRAY(test_arena, int64_t, COUNT);
    int64_t *sums = ARENA_NEW(test_arena, int64_t, VALUES), bounds = 0;
    for (size_t row = 0; row < COUNT; row++) {
        values[row] = (int64_t)pow(VALUES, sqrt(g_rand_double(random)));
        weights[row] = g_rand_int_range(random, -20, 100);
        sums[values[row]] += weights[row];
    }
    Case given = {AGGREGATE_TOP_N, TEXT, {INT, INT}, {.integer = 20}, {values, weights}, NULL, COUNT};
    g_auto(GStrv) members = g_strsplit(text_of(compute(&given, 1400)), ":", -1);
    ck_assert_uint_eq(g_strv_length(members), 61);
    for (size_t i = 1; members[i]; i += 3) {
        int64_t truth = sums[strtol(members[i], NULL, 10)], bound = strtol(members[i + 2], NULL, 10);
        ck_assert_int_le(labs(truth - strtol(members[i + 1], NULL, 10)), bound);
        bounds += bound;
    }
    ck_assert_int_gt(bounds, 0);
}

TEST(top_n_owns_up_to_a_value_that_it_may_have_missed)
{
    enum { PART_ROWS = 1001, COUNT = 3 * PART_ROWS };
    int64_t values[COUNT], weights[COUNT];
    for (int64_t row = 0; row < COUNT; row++) {
        values[row] = row % PART_ROWS < 2 ? row % PART_ROWS : row; /* 0 is dropped from every part, and 1 from none */
        weights[row] = values[row] == 0 ? 4 : values[row] == 1 && row > 1 ? 5 : 6;
    }
    Case given = {AGGREGATE_TOP_N, TEXT, {INT, INT}, {.integer = 2}, {values, weights}, NULL, COUNT};
    const char *json = text_of(compute(&given, PART_ROWS));
    ck_assert_msg(g_str_has_prefix(json, "[{\"value\":1,\"weight\":16,\"error\":"), "%s", json);
    ck_assert_int_ge(6 + strtol(strrchr(json, ':') + 1, NULL, 10), 12);
    weights[1] = 1;
    ck_assert_ptr_null(strstr(text_of(compute(&given, PART_ROWS)), "\"error\":0"));
}

TEST(no_rows_give_zero_or_null)
{
    for (Aggregate aggregate = AGGREGATE_MIN; aggregate <= AGGREGATE_INTERSECT; aggregate++) {
        bool is_count = aggregate == AGGREGATE_COUNT_DISTINCT || aggregate == AGGREGATE_APPROX_DISTINCT ||
                        aggregate == AGGREGATE_INTERSECT;
        Value value = compute(&(Case){aggregate, is_count ? INT : TEXT, .constant.integer = 1}, 1);
        ck_assert(is_count ? !value.is_null && value.integer == 0 : value.is_null);
    }
}
