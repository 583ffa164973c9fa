#include "shop.h"

#include "base/file.h"
#include "cuboidfs/files.h"

#include <stdio.h>

static Shop build_shop(void)
{
    const char *path = arena_printf(test_arena, "%s/store", test_folder);
    shop_create(path);
    Shop shop = shop_open(path);
    ASSERT_OK(shop_control(&shop, "build"));
    shop_write(&shop, "orders-2.csv", "w", "t,shop,item,url,buyer,price\n2024-04-07 10:00:00,1,9,http://x/9,cy,0.50\n");
    ASSERT_OK(shop_control(&shop, "build"));
    return shop;
}

/* Returns the place. */
static size_t flip_bit(const char *path, GRand *random)
{
    size_t bytes;
    g_autofree char *content = file_load(path, SIZE_MAX, &bytes, &test_error);
    ASSERT_OK(content);
    size_t place = g_rand_int(random) % bytes;
    FILE *file = fopen(path, "r+");
    ck_assert(file && fseek(file, (long)place, SEEK_SET) == 0);
    ck_assert(fputc(content[place] ^ 1 << g_rand_int(random) % 8, file) != EOF && fclose(file) == 0);
    return place;
}

/* Mostly flips a bit; sometimes cuts the file short or removes it. */
static void damage(const char *path, GRand *random)
{
    size_t place = flip_bit(path, random);
    unsigned way = strstr(path, "/generations/") ? 2 : g_rand_int(random) % 10;
    if (way < 2)
        ck_assert_int_eq(way ? truncate(path, (off_t)place) : unlink(path), 0);
}

static const char *pick_file(const Shop *shop, GRand *random)
{
    static const char *const patterns[] = {"*.table", "*.table", "*.table", "*.dictionary", "*/generations/*"};
    g_autoptr(GPtrArray) files = shop_stored_files(shop->path, patterns[g_rand_int(random) % G_N_ELEMENTS(patterns)]);
    return arena_strdup(test_arena, files->pdata[g_rand_int(random) % files->len]);
}

static void reopen(Shop *shop)
{
    shop_close(shop);
    *shop = shop_open(shop->path);
}

TEST(a_damaged_last_valid_version_never_comes_into_force)
{
    g_auto(Shop) shop = build_shop();
    const char *right = shop_answers(&shop);
    shop_write(&shop, "cubes/shop/override.ini", "w", "query.timezone = Etc/GMT+1\n");
    ck_assert_str_ne(shop_answers(&shop), right);
    shop_close(&shop);
    const char *kept = arena_printf(test_arena, "%s/.cuboidfs/valid/cubes/shop/override.ini", shop.path);
    FILE *file = fopen(kept, "r+");
    ck_assert(file && fseek(file, -2, SEEK_END) == 0 && fputc('3', file) != EOF && fclose(file) == 0);
    shop_write(&shop, "cubes/shop/override.ini", "w", "[broken\n");
    shop = shop_open(shop.path);
    ASSERT_FAILS(shop_check(&shop), kept);
    ck_assert_str_eq(shop_answers(&shop), right);
    ASSERT_OK(shop_check(&shop));
}

/* Until its first build, a cube leaves ingested lines in their log. */
TEST(damaged_lines_of_the_ingest_log_are_rejected)
{
    for (int64_t round = 0; round < effort(6, 200); round++) {
        g_autoptr(GRand) random = g_rand_new_with_seed((guint32)round);
        const char *path = arena_printf(test_arena, "%s/store", test_folder);
        shop_create(path);
        g_auto(Shop) shop = shop_open(path);
        for (int i = 0; i < 3; i++)
            ASSERT_OK(shop_ingest(&shop, "2024-04-07 10:00:00,1,9,http://x/9,cy,1000.00\n"));
        shop_close(&shop);
        g_autoptr(GPtrArray) logs = shop_stored_files(path, "*/ingest/*");
        flip_bit(logs->pdata[0], random);
        shop = shop_open(path);
        ASSERT_FAILS(shop_check(&shop), (char *)logs->pdata[0]);
        ASSERT_OK(shop_control(&shop, "build"));
        ASSERT_OK(shop_check(&shop));
        ck_assert_pstr_eq(shop_query(&shop, "select/n,total/total.csv"), "n,total\n5,2111.00\n");
        const CuboidfsResult *rejects = cuboidfs_report(shop.request, "shop", "rejects.csv", &test_error);
        ck_assert(rejects && g_strstr_len(rejects->data, (gssize)rejects->size_bytes, "or damaged"));
        cuboidfs_result_unref(rejects);
    }
}

TEST(damage_gives_no_wrong_answer_and_is_named_and_mended)
{
    for (int64_t round = 0; round < effort(24, 1500); round++) {
        g_autoptr(GRand) random = g_rand_new_with_seed((guint32)round);
        g_auto(Shop) shop = build_shop();
        const char *right = shop_answers(&shop), *file = pick_file(&shop, random);
        ASSERT_OK(right);
        damage(file, random);
        if (round % 2)
            reopen(&shop);
        const char *answers = shop_answers(&shop);
        ck_assert_msg(answers ? g_str_equal(answers, right) : test_error.code == ERROR_DAMAGED, "round %d: %s",
                      (int)round, answers ? answers : test_error_text());
        if (round % 3)
            ASSERT_FAILS(shop_check(&shop), file);
        answers = shop_control(&shop, "build") && shop_check(&shop) ? shop_answers(&shop) : NULL;
        ck_assert_msg(g_strcmp0(answers, right) == 0, "round %d, mended: %s", (int)round,
                      answers ? answers : test_error_text());
    }
}
