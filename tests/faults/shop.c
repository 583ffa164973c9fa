#include "shop.h"

#include "base/file.h"
#include "cuboidfs/control.h"
#include "cuboidfs/query.h"

#include <stdio.h>
#include <stdlib.h>

static const char DEFINITION[] = "[source]\npath = orders-*.csv\n"
                                 "[lookup shops]\npath = shops.csv\non = shop = shop_id\n"
                                 "[time]\ncolumn = t\nzone = UTC\n"
                                 "[dimensions]\nshop\nregion\nitem\nbuyer\n"
                                 "[extended]\nurl = item\n"
                                 "[cuboid regions]\ndimensions = region, month_start\n"
                                 "[cuboid items]\ndimensions = item\n"
                                 "[measures]\nn = count(*)\ntotal = sum(price)\nbuyers = count(distinct buyer)\n";

static const char *const QUERIES[] = {
    "select/n,total/total.csv",
    "by/region,month_start.csv",
    "sort/-total/by/item,url.csv",
    "not/buyer/bo/by/buyer,shop,t.csv",
};

static const char SAVED_QUERY[] = "select buyer, rank() over (order by sum(price)) from shop group by 1 order by 1";

Shop shop_open(const char *path)
{
    CuboidfsStore *store = cuboidfs_open(path, &(CuboidfsOptions){0}, &test_error);
    ASSERT_OK(store);
    return (Shop){path, store, cuboidfs_request_new(store, geteuid())};
}

void shop_write(const Shop *shop, const char *name, const char *mode, const char *text)
{
    g_autofree char *path = g_build_filename(shop->path, name, NULL), *parent = g_path_get_dirname(path);
    FILE *file = g_mkdir_with_parents(parent, 0700) == 0 ? fopen(path, mode) : NULL;
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

void shop_create(const char *path)
{
    ASSERT_OK(file_remove_tree(path, &test_error));
    Shop files = {.path = path};
    shop_write(&files, "config.ini", "w", "query.timezone = UTC\nquery.cache = 0\nsegment.period = month\n");
    shop_write(&files, "cubes/shop/cube.ini", "w", DEFINITION);
    shop_write(&files, "queries/ranks.sql", "w", SAVED_QUERY);
    shop_write(&files, "shops.csv", "w", "shop_id,region\n1,north\n2,south\n");
    shop_write(&files, "orders-1.csv", "w",
               "t,shop,item,url,buyer,price\n"
               "2024-01-05 10:00:00,1,7,http://x/7,al,1.00\n"
               "2024-02-05 10:00:00,2,8,http://x/8,bo,10.00\n"
               "2024-02-06 10:00:00,3,7,http://x/7,al,100.00\n");
}

void shop_close(Shop *shop)
{
    g_clear_pointer(&shop->request, cuboidfs_request_free);
    g_clear_pointer(&shop->store, cuboidfs_close);
}

bool shop_control(const Shop *shop, const char *line)
{
    return cuboidfs_control(shop->request, "shop", line, &test_error);
}

bool shop_ingest(const Shop *shop, const char *lines)
{
    CuboidfsIngest *ingest = cuboidfs_ingest_open(shop->request, "shop", &test_error);
    if (!ingest)
        return false;
    bool is_durable =
        cuboidfs_ingest_write(ingest, lines, strlen(lines), &test_error) && cuboidfs_ingest_sync(ingest, &test_error);
    cuboidfs_ingest_close(ingest);
    return is_durable;
}

static void keep_fault(void *kept, const CuboidfsError *fault)
{
    *(Error *)kept = *fault;
}

bool shop_check(const Shop *shop)
{
    Error fault = {0};
    bool is_sound = cuboidfs_check(shop->request, keep_fault, &fault, &test_error);
    if (fault.code != ERROR_NONE)
        test_error = fault;
    return is_sound;
}

static const char *take_text(const CuboidfsResult *result)
{
    const char *text = result ? arena_string(test_arena, (Slice){result->data, result->size_bytes}) : NULL;
    cuboidfs_result_unref(result);
    return text;
}

const char *shop_query(const Shop *shop, const char *path)
{
    const CuboidfsResult *result = NULL;
    cuboidfs_query_lookup(shop->request, "shop", path, &result, &test_error);
    return take_text(result);
}

const char *shop_answers(const Shop *shop)
{
    g_autoptr(GString) answers = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(QUERIES); i++) {
        const char *answer = shop_query(shop, QUERIES[i]);
        if (!answer)
            return test_error.code == ERROR_NOT_BUILT ? "not built" : NULL;
        g_string_append(answers, answer);
    }
    const char *saved = take_text(cuboidfs_saved(shop->request, "ranks.csv", &test_error));
    return saved ? arena_printf(test_arena, "%s%s", answers->str, saved) : NULL;
}

static void collect_files(const char *path, const char *pattern, GPtrArray *files)
{
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    if (!listing && g_pattern_match_simple(pattern, path))
        g_ptr_array_add(files, g_strdup(path));
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        collect_files(child, pattern, files);
    }
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *shop_stored_files(const char *path, const char *pattern)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *engine_path = g_build_filename(path, ".cuboidfs", NULL);
    collect_files(engine_path, pattern, files);
    g_ptr_array_sort(files, compare_paths);
    return files;
}

int64_t effort(int64_t usual, int64_t thorough)
{
    return getenv("THOROUGH") ? thorough : usual;
}
