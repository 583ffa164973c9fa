#include "../support.h"

TEST(an_error_is_one_clean_line)
{
    error_set(&test_error, ERROR_INVALID, "found \"%s\"", "a\nb\xff\x1b");
    error_place(&test_error, "orders.csv", 12);
    error_place(&test_error, "cube.ini", 3);
    error_hint(&test_error, "fix the row");
    ck_assert_str_eq(test_error_text(), "orders.csv:12: found \"a b? \"; fix the row");
}

TEST(an_error_shows_no_password)
{
    error_set(&test_error, ERROR_INVALID, "\"db://ann:se@c\"et@host:1/a\", x://h:2/b, %s",
              "user=a Password=secret port=1 sslpassword='a b' ?password=x&y");
    ck_assert_str_eq(test_error_text(),
                     "\"db://ann:***@host:1/a\", x://h:2/b, user=a Password=*** port=1 sslpassword=***' ?password=*&y");
}

TEST(only_near_names_are_suggested)
{
    const char *names[] = {"revenue", "region", "nation"};
    error_set(&test_error, ERROR_UNKNOWN_NAME, "no such column");
    error_suggest(&test_error, "quantity", names, 3);
    ck_assert_str_eq(test_error.hint, "");
    error_suggest(&test_error, "Regoin", names, 3);
    ck_assert_str_eq(test_error.hint, "did you mean \"region\"?");
}
