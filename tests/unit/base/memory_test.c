#include "../support.h"

TEST(the_tightest_budget_is_named)
{
    Budget *server = budget_new(NULL, "server.memory", 8 << 20), *build = budget_new(server, "build.memory", 6 << 20);
    ASSERT_FAILS(memory_alloc(build, 7 << 20, &test_error), "build.memory");
    void *other = memory_alloc(server, 4 << 20, &test_error);
    ASSERT_FAILS(memory_alloc(build, 5 << 20, &test_error), "server.memory");
    ck_assert_uint_eq(budget_used_bytes(build), 0);
    memory_free(other);
    ck_assert_uint_eq(budget_free_bytes(build), 6 << 20);
    budget_free(build);
    budget_free(server);
}

TEST(resizing_keeps_content_and_zeroes_the_rest)
{
    char *block = memory_alloc(NULL, 100, &test_error);
    block[99] = 7;
    AUTO_MEMORY char *grown = memory_resize(NULL, block, 3 << 20, &test_error);
    ck_assert_int_eq(grown[99], 7);
    ck_assert_int_eq(grown[100] | grown[(3 << 20) - 1], 0);
}

TEST(an_overdrawn_arena_fails_its_task)
{
    g_autoptr(Task) task = task_new(&(TaskOptions){.memory_setting = "build.memory", .memory_bytes = 100000});
    g_autoptr(Arena) arena = arena_new(task);
    arena_zalloc(arena, 1000);
    ASSERT_OK(task_check(task, &test_error));
    arena_zalloc(arena, 200000);
    ASSERT_FAILS(task_check(task, &test_error), "build.memory");
}

TEST(pushed_items_survive_growth)
{
    int *items = NULL;
    size_t count = 0;
    for (int i = 0; i < 1000; i++)
        ARENA_PUSH(test_arena, items, count, i);
    for (int i = 0; i < 1000; i++)
        ck_assert_int_eq(items[i], i);
}
