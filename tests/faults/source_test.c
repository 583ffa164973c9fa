/* A source that changes at any moment of a build gives an error or the rows of one version, never those of two. */
#include "inject.h"
#include "shop.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 6000 }; /* several pieces */

static const char HEADER[] = "t,shop,item,url,buyer,price\n";

static Shop files;

static char *source_path(const char *name)
{
    return g_build_filename(files.path, name, NULL);
}

static void write_rows(const char *name, const char *mode, int count, int price)
{
    g_autoptr(GString) text = g_string_new(*mode == 'a' ? "" : HEADER);
    for (int row = 0; row < count; row++)
        g_string_append_printf(text, "2024-01-05 10:00:00,1,7,http://x/7,al,%d\n", price);
    shop_write(&files, name, mode, text->str);
}

static void cut_short(void)
{
    write_rows("orders-1.csv", "w", ROWS / 2, 1);
}

static void rewrite_longer(void)
{
    write_rows("orders-1.csv", "r+", 2 * ROWS, 2);
}

static void replace(void)
{
    g_autofree char *from = source_path("new"), *to = source_path("orders-1.csv");
    write_rows("new", "w", ROWS, 2);
    ck_assert_int_eq(rename(from, to), 0);
}

static void append(void)
{
    write_rows("orders-1.csv", "a", 10, 1);
}

static void assert_one_version(const Shop *shop, int64_t moment)
{
    const char *result = shop_query(shop, "select/n,total/total.csv");
    ASSERT_OK(result);
    char *end;
    long rows = strtol(strchr(result, '\n'), &end, 10), total = strtol(end + 1, NULL, 10);
    ck_assert_msg(rows >= ROWS / 2 && (total == rows || total == 2 * rows), "moment %d: %s", (int)moment, result);
}

/* Returns how many builds failed. */
static int meddle_at_each_moment(void (*meddler)(void))
{
    int failures = 0;
    files.path = arena_printf(test_arena, "%s/store", test_folder);
    inject_meddler = meddler;
    for (int64_t moment = 0;; moment += effort(7, 1)) {
        shop_create(files.path);
        write_rows("orders-1.csv", "w", ROWS, 1);
        g_auto(Shop) shop = shop_open(files.path);
        inject_start(FAULT_MEDDLING, moment, false);
        bool is_built = shop_control(&shop, "build");
        if (!inject_stop())
            return failures;
        if (!is_built) {
            ASSERT_FAILS(is_built, "orders-1.csv: the file was cut short, rewritten or replaced");
            ASSERT_OK(shop_control(&shop, "build"));
            failures++;
        }
        assert_one_version(&shop, moment);
    }
}

TEST(a_source_may_be_cut_short_at_any_moment)
{
    ck_assert_int_gt(meddle_at_each_moment(cut_short), 0);
}

TEST(a_source_may_be_rewritten_longer_at_any_moment)
{
    ck_assert_int_gt(meddle_at_each_moment(rewrite_longer), 0);
}

TEST(a_source_may_be_replaced_at_any_moment)
{
    ck_assert_int_gt(meddle_at_each_moment(replace), 0);
}

TEST(a_source_that_only_grows_fails_no_build)
{
    ck_assert_int_eq(meddle_at_each_moment(append), 0);
}
