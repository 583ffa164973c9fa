#include "shop.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { FILE_SHOP = 4, STREAM_SHOP = 5 };

/* Rows that must be there, and rows that may be. */
typedef struct {
    atomic_long confirmed, attempted;
} Tally;

/* Shared by the test and the processes that it kills. */
typedef struct {
    Tally streamed, appended;
    atomic_long next_buyer;
    atomic_bool has_verified;
} Ledger;

static long count_rows(const Shop *shop, int shop_id)
{
    const char *result = shop_query(shop, arena_printf(test_arena, "shop/%d/select/n,buyers/total.csv", shop_id));
    ASSERT_OK(result);
    char *end;
    long rows = strtol(strchr(result, '\n'), &end, 10);
    ck_assert_msg(rows == strtol(end + 1, NULL, 10), "a row counts twice: %s", result);
    return rows;
}

static void verify(Tally *tally, long rows)
{
    ck_assert_int_ge(rows, tally->confirmed);
    ck_assert_int_le(rows, tally->attempted);
    tally->attempted = tally->confirmed = rows;
}

static const char *new_row(Ledger *ledger, int shop_id)
{
    long buyer = ledger->next_buyer++;
    return arena_printf(test_arena, "2024-%02ld-07 10:00:00,%d,7,http://x/7,b%ld,1.00\n", buyer % 3 + 1, shop_id,
                        buyer);
}

static void work_until_killed(const char *path, Ledger *ledger)
{
    Shop shop = shop_open(path);
    ASSERT_OK(shop_control(&shop, "build") && shop_check(&shop));
    verify(&ledger->streamed, count_rows(&shop, STREAM_SHOP));
    verify(&ledger->appended, count_rows(&shop, FILE_SHOP));
    const char *from_cuboid = shop_query(&shop, "item/7/select/n/total.csv");
    ASSERT_OK(from_cuboid);
    ck_assert_int_eq(strtol(from_cuboid + 1, NULL, 10), 2 + ledger->streamed.confirmed + ledger->appended.confirmed);
    ledger->has_verified = true;
    for (long turn = ledger->next_buyer;; turn++) {
        ledger->streamed.attempted++;
        ASSERT_OK(shop_ingest(&shop, new_row(ledger, STREAM_SHOP)));
        ledger->streamed.confirmed++;
        ledger->appended.attempted++;
        shop_write(&shop, "orders-1.csv", "a", new_row(ledger, FILE_SHOP));
        ledger->appended.confirmed++;
        ASSERT_OK(shop_control(&shop, turn % 5 ? "build" : "merge"));
    }
}

/* Only the children open the store, because a process that has threads must not fork. */
TEST(a_kill_at_any_moment_loses_and_repeats_nothing)
{
    Ledger *ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    shop_create(test_folder);
    for (int64_t round = 0; round < effort(20, 1000); round++) {
        ledger->has_verified = false;
        pid_t child = fork();
        if (child == 0)
            work_until_killed(test_folder, ledger);
        int status = 0;
        for (; !ledger->has_verified; usleep(500))
            if (waitpid(child, &status, WNOHANG) != 0)
                _exit(EXIT_FAILURE); /* leaves the child's message as the test's last */
        usleep(g_rand_int(random) % 8000);
        if (kill(child, SIGKILL) != 0 || waitpid(child, &status, 0) != child || !WIFSIGNALED(status) ||
            WTERMSIG(status) != SIGKILL)
            _exit(EXIT_FAILURE);
    }
    ck_assert_int_gt(ledger->streamed.confirmed, 0);
}
