/* A row that is streamed in while a build runs is committed beside it. Whatever stops either, it counts once. */
#include "inject.h"
#include "power.h"
#include "shop.h"

enum { POLL_US = 2000, FAULTY_POLLS = 100, SURE_POLLS = 30000 };

static const char OLD[] = "n,total\n4,111.25\n", NEW[] = "n,total\n5,1111.25\n";

/* What the held build's thread does. */
static struct {
    Shop shop;
    FaultKind kind; /* FAULT_NONE for power cuts */
    int64_t skipped;
    bool lasts;
    bool has_committed;
} held;

static char *newest_generation(void)
{
    g_autoptr(GPtrArray) files = shop_stored_files(held.shop.path, "*/generations/*");
    return g_strdup(files->pdata[files->len - 1]);
}

static void stream_a_row(void)
{
    g_autofree char *before = newest_generation();
    ASSERT_OK(shop_ingest(&held.shop, "2024-02-08 10:00:00,2,5,http://x/5,di,0.25\n"));
    if (held.kind)
        inject_start(held.kind, held.skipped, held.lasts);
    else
        power_start_cuts(held.shop.path, arena_printf(test_arena, "%s/cuts", test_folder));
    held.has_committed = false;
    for (int polls = held.kind ? FAULTY_POLLS : SURE_POLLS; polls > 0 && !held.has_committed; polls--) {
        usleep(POLL_US);
        g_autofree char *now = newest_generation();
        held.has_committed = !g_str_equal(now, before);
    }
}

static bool build_with_a_streamed_row(void)
{
    const char *path = arena_printf(test_arena, "%s/store", test_folder);
    shop_create(path);
    held.shop = shop_open(path);
    ASSERT_OK(shop_control(&held.shop, "build"));
    shop_write(&held.shop, "orders-1.csv", "a", "2024-02-07 10:00:00,1,9,http://x/9,cy,1000.00\n");
    inject_at_open("orders-1.csv", stream_a_row);
    return shop_control(&held.shop, "build");
}

static void assert_recovers(const char *path, bool is_done, const char *right, const char *trial)
{
    g_auto(Shop) shop = shop_open(path);
    const char *answers = shop_answers(&shop);
    ck_assert_msg(answers && (g_str_has_prefix(answers, NEW) || (!is_done && g_str_has_prefix(answers, OLD))), "%s: %s",
                  trial, answers ? answers : test_error_text());
    answers = shop_check(&shop) && shop_control(&shop, "build") ? shop_answers(&shop) : NULL;
    ck_assert_msg(g_strcmp0(answers, right) == 0, "%s, again: %s", trial, answers ? answers : test_error_text());
}

static const char *right_answers(void)
{
    const char *answers = shop_answers(&held.shop);
    ck_assert(answers && g_str_has_prefix(answers, NEW));
    shop_close(&held.shop);
    return answers;
}

TEST(the_power_may_fail_while_a_build_and_a_stream_overlap)
{
    power_start();
    ASSERT_OK(build_with_a_streamed_row());
    g_autoptr(GPtrArray) copies = power_stop();
    ck_assert(held.has_committed);
    const char *right = right_answers();
    for (size_t cut = 0; cut < copies->len; cut += (size_t)effort(3, 1))
        assert_recovers(copies->pdata[cut], cut + 2 >= copies->len, right, copies->pdata[cut]);
}

TEST(anything_may_fail_while_a_build_and_a_stream_overlap)
{
    held.kind = FAULT_MEMORY;
    held.skipped = INT32_MAX;
    ASSERT_OK(build_with_a_streamed_row());
    inject_stop();
    const char *right = right_answers();
    for (held.kind = FAULT_MEMORY; held.kind <= FAULT_FULL_DISK; held.kind++) {
        bool has_struck = true;
        for (held.skipped = effort(20, 0); has_struck; held.skipped += effort(199, 1)) {
            held.lasts = held.skipped % 2;
            bool is_done = build_with_a_streamed_row();
            has_struck = inject_stop();
            shop_close(&held.shop);
            const char *trial = arena_printf(test_arena, "fault %d of kind %d", (int)held.skipped, held.kind);
            assert_recovers(held.shop.path, is_done, right, trial);
        }
    }
}
