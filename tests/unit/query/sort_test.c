#include "../support.h"
#include "given.h"

#include <stdlib.h>

enum { TEXTS, INTEGERS, WIDES, REALS, NUMBERS, COLUMN_COUNT };

static Value random_value(GRand *random, Type type, int spread)
{
    static const char *const starts[] = {"", "a", "abcdefg", "abcdefgh", "abcdefghijklmn", "\xc3\xa9"};
    int number = g_rand_int_range(random, -spread, spread);
    Value value = {.type = type, .is_null = g_rand_int_range(random, 0, 20) == 0};
    if (type.kind == TYPE_TEXT)
        value.text = slice_of(
            arena_printf(test_arena, "%s%.0d", starts[g_rand_int_range(random, 0, G_N_ELEMENTS(starts))], number));
    else if (type.kind == TYPE_FLOAT)
        value.real = number / 7.0;
    else
        value.integer = type.kind == TYPE_DECIMAL ? number * ((Int128)1 << 62) + number % 3 : number;
    return value;
}

/* The last column numbers the rows. */
static Vector *random_columns(GRand *random, size_t count)
{
    static const Type types[] = {{TYPE_TEXT, 0}, {TYPE_INT, 0}, {TYPE_DECIMAL, 2}, {TYPE_FLOAT, 0}, {TYPE_INT, 0}};
    Vector *columns = ARENA_ARRAY(test_arena, Vector, COLUMN_COUNT);
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        int spread = 1 << g_rand_int_range(random, 0, 24);
        columns[i] = vector_new(test_arena, types[i], i == WIDES, count);
        columns[i].nulls = i == NUMBERS ? NULL : arena_zalloc(test_arena, count);
        for (size_t row = 0; row < count; row++)
            vector_set(&columns[i], row,
                       i == NUMBERS ? (Value){.type = types[i], .integer = row}
                                    : random_value(random, types[i], spread));
    }
    return columns;
}

typedef struct {
    const Vector *columns;
    const SortKey *keys;
    size_t key_count;
} Order;

static int compare_slowly(const void *a, const void *b, void *context)
{
    const Order *order = context;
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    for (const SortKey *key = order->keys; key < order->keys + order->key_count; key++) {
        Value x = vector_get(&order->columns[key->column], left), y = vector_get(&order->columns[key->column], right);
        bool is_reversed = x.is_null || y.is_null ? key->nulls_first : key->descending;
        if (value_compare(x, y))
            return is_reversed ? value_compare(y, x) : value_compare(x, y);
    }
    return left < right ? -1 : 1;
}

static void check_sort(Order order, size_t count, uint64_t offset, uint64_t limit)
{
    int64_t *expected = arena_copy(test_arena, order.columns[NUMBERS].integers, count * sizeof *expected);
    qsort_r(expected, count, sizeof *expected, compare_slowly, &order);
    Plan *sort = plan_sort(given_plan(NULL, order.columns, COLUMN_COUNT, count), order.keys, order.key_count);
    g_autoptr(Rows) rows = rows_collect(plan_limit(sort, offset, limit), &test_error);
    ASSERT_OK(rows);
    ck_assert_uint_eq(rows->count, MIN(count - MIN(offset, count), limit));
    if (rows->count)
        ck_assert(memcmp(rows->columns[NUMBERS].integers, expected + offset, rows->count * sizeof *expected) == 0);
}

TEST(sorting_and_limiting_agree_with_a_slow_stable_sort)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 120; round++) {
        size_t count = round == 0 ? 140000 : g_rand_int_range(random, 0, round % 10 == 1 ? 30000 : 300);
        SortKey keys[3];
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
            keys[i] = (SortKey){g_rand_int_range(random, 0, NUMBERS), g_rand_boolean(random), g_rand_boolean(random)};
        Order order = {random_columns(random, count), keys, g_rand_int_range(random, 1, 4)};
        check_sort(order, count, round % 3, round % 2 ? (uint64_t)g_rand_int_range(random, 0, 200) : PLAN_ALL_ROWS);
    }
}

TEST(texts_that_share_ever_longer_starts_do_not_exhaust_the_stack)
{
    enum { COUNT = 3000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    Vector *columns = random_columns(random, COUNT);
    const char *letters = memset(arena_alloc(test_arena, COUNT), 'a', COUNT);
    columns[TEXTS].nulls = NULL;
    for (size_t row = 0; row < COUNT; row++)
        columns[TEXTS].texts[row] = (Slice){letters, row * 7 % COUNT};
    check_sort((Order){columns, &(SortKey){.column = TEXTS}, 1}, COUNT, 0, PLAN_ALL_ROWS);
}

TEST(a_column_turns_wide_or_nullable_when_a_later_batch_is)
{
    Type type = {TYPE_INT, 0};
    g_autoptr(Rows) rows = rows_new(test_task, &(PlanColumn){.type = type}, 1);
    const Value values[] = {
        {type, .integer = -1}, {type, .integer = (Int128)1 << 90}, {type, .is_null = true}, {type, .integer = -2}};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        Vector one = vector_repeat(test_arena, values[i], 1);
        ASSERT_OK(rows_append(rows, &one, 1, &test_error));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        ck_assert_int_eq(value_compare(vector_get(rows->columns, i), values[i]), 0);
}

TEST(a_cancelled_sort_fails)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(Rows) rows =
        rows_collect(given_plan(NULL, random_columns(random, 9000), COLUMN_COUNT, 9000), &test_error);
    task_cancel(test_task);
    ck_assert_ptr_null(rows_sort(rows, &(SortKey){.column = INTEGERS}, 1, PLAN_ALL_ROWS, &test_error));
    ck_assert_int_eq(test_error.code, ERROR_CANCELLED);
}

TEST(other_text_at_an_address_seen_before_is_copied_anew)
{
    enum { COUNT = 70000 };
    Type type = {TYPE_TEXT, 0};
    g_autoptr(Rows) rows = rows_new(test_task, &(PlanColumn){.type = type}, 1);
    char letter = 'a';
    Vector texts = vector_repeat(test_arena, (Value){type, .text = {&letter, 1}}, COUNT);
    for (size_t row = 0; row < COUNT; row++)
        texts.texts[row].data = &letter;
    for (int round = 0; round < 3; round++, letter++)
        ASSERT_OK(rows_append(rows, &texts, COUNT, &test_error));
    for (size_t i = 0; i < 3; i++)
        ck_assert_int_eq(rows->columns->texts[i * COUNT].data[0], 'a' + (int)i);
}
