#include "table.h"

TEST(like_tells_apart_texts_that_lie_end_to_end)
{
    const char *bytes = "xabcabcxxabcxabcabxczabc";
    const size_t lengths[] = {6, 3, 0, 3, 2, 2, 4, 4};
    const char *const cases[][2] = {
        {"%abc%", "10010001"}, {"%abc", "00010001"}, {"%ab_c%", "00000010"}, {"%x%c%", "10000010"}};
    Type type = {TYPE_TEXT, 0};
    Vector texts = vector_new(test_arena, type, false, G_N_ELEMENTS(lengths)), truths;
    for (size_t row = 0; row < G_N_ELEMENTS(lengths); bytes += lengths[row++])
        texts.texts[row] = (Slice){bytes, lengths[row]};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const Expr *args[] = {expr_column(test_arena, 0, "s", type),
                              expr_constant(test_arena, (Value){type, .text = slice_of(cases[i][0])})};
        const Expr *like = expr_function(test_arena, "like", args, 2, &test_error);
        ASSERT_OK(like && expr_evaluate(like, &texts, G_N_ELEMENTS(lengths), test_arena, &truths, &test_error));
        for (size_t row = 0; row < G_N_ELEMENTS(lengths); row++)
            ck_assert_int_eq(truths.integers[row], cases[i][1][row] - '0');
    }
}
