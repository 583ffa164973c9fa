#include "service/cache.h"

#include "../support.h"
#include "service/result.h"

#include <unistd.h>

enum { ITEM_BYTES = 10000, LIMIT_BYTES = 35000 };

static void add(Cache *cache, const char *text, size_t bytes, int64_t expires_us)
{
    const CuboidfsResult *result = result_of_text(arena_zalloc(test_arena, bytes), bytes);
    cache_add(cache, (CacheKey){1, text}, result, expires_us, LIMIT_BYTES);
    cuboidfs_result_unref(result);
}

static bool has(Cache *cache, uint64_t version, const char *text)
{
    const CuboidfsResult *result = cache_find(cache, (CacheKey){version, text});
    cuboidfs_result_unref(result);
    return result != NULL;
}

static Cache *new_cache(void)
{
    return arena_own(test_arena, cache_new(), (void (*)(void *))cache_free);
}

TEST(the_least_recently_used_goes_first)
{
    Cache *cache = new_cache();
    add(cache, "a", ITEM_BYTES, 0);
    add(cache, "b", ITEM_BYTES, 0);
    add(cache, "c", ITEM_BYTES, 0);
    ck_assert(has(cache, 1, "a") && !has(cache, 2, "a"));
    add(cache, "d", ITEM_BYTES, 0);
    ck_assert(has(cache, 1, "a") && !has(cache, 1, "b") && has(cache, 1, "c") && has(cache, 1, "d"));
    ck_assert(!cache_trim(cache, 0));
    ck_assert_uint_eq(cache_used_bytes(cache), 0);
}

TEST(a_smaller_limit_leaves_the_room_that_others_have)
{
    Cache *cache = new_cache();
    cache_trim(cache, 4 * (uint64_t)LIMIT_BYTES);
    for (int i = 0; i < 20; i++)
        add(cache, arena_printf(test_arena, "%d", i), ITEM_BYTES, 0);
    ck_assert(!has(cache, 1, "6") && has(cache, 1, "7"));
}

TEST(empty_results_count_too)
{
    Cache *cache = new_cache();
    for (int i = 0; i < 1000; i++)
        add(cache, arena_printf(test_arena, "%d", i), 0, 0);
    ck_assert(!has(cache, 1, "0") && has(cache, 1, "999"));
}

TEST(a_result_expires_with_its_clock)
{
    Cache *cache = new_cache();
    add(cache, "today", 1, g_get_real_time() + HOUR_US);
    add(cache, "yesterday", 1, g_get_real_time() - 1);
    ck_assert(has(cache, 1, "today") && !has(cache, 1, "yesterday"));
}

TEST(an_oversize_result_displaces_only_another)
{
    Cache *cache = new_cache();
    add(cache, "small", ITEM_BYTES, 0);
    add(cache, "large", LIMIT_BYTES, 0);
    add(cache, "larger", LIMIT_BYTES + 1, 0);
    ck_assert(has(cache, 1, "small") && !has(cache, 1, "large") && has(cache, 1, "larger"));
}

TEST(a_large_result_moves_to_a_nameless_file)
{
    enum { PIECE_BYTES = 1 << 20, PIECES = 6 };
    g_auto(ResultWriter) writer = {.store = &(CuboidfsStore){.data_path = (char *)test_folder}};
    char *piece = arena_alloc(test_arena, PIECE_BYTES);
    for (int i = 0; i < PIECES; i++)
        ASSERT_OK(result_write(&writer, memset(piece, 'a' + i, PIECE_BYTES), PIECE_BYTES, &test_error));
    const CuboidfsResult *result = result_finish(&writer, 0);
    ck_assert_uint_eq(result->size_bytes, (uint64_t)PIECES * PIECE_BYTES);
    for (int i = 0; i < PIECES; i++) {
        ck_assert_int_eq(pread(result->fd, piece, 1, (off_t)i * PIECE_BYTES), 1);
        ck_assert_int_eq(*piece, 'a' + i);
    }
    g_auto(GStrv) names = folder_names(test_folder);
    ck_assert_ptr_null(names[0]);
    cuboidfs_result_unref(result);
}
