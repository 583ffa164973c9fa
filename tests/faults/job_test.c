/* Whatever stops a job, the store holds the old state or the new one, and the job can be run again. */
#include "inject.h"
#include "power.h"
#include "shop.h"

#include "base/file.h"

static const char NEW_ROWS[] = "2024-02-07 10:00:00,1,9,http://x/9,cy,1000.00\n"
                               "2024-03-07 10:00:00,2,7,http://x/7,al,10000.00\n";

typedef struct {
    const char *name;
    void (*prepare)(const Shop *shop);
    const char *command; /* NULL: ingest NEW_ROWS; "": query */
    const char *total;   /* afterwards */
} Job;

static void leave_unbuilt(const Shop *shop G_GNUC_UNUSED)
{
}

static void build(const Shop *shop)
{
    ASSERT_OK(shop_control(shop, "build"));
}

static void grow_source(const Shop *shop)
{
    build(shop);
    shop_write(shop, "orders-1.csv", "a", NEW_ROWS);
}

static void build_twice(const Shop *shop)
{
    grow_source(shop);
    build(shop);
}

static void change_model(const Shop *shop)
{
    build(shop);
    shop_write(shop, "shops.csv", "a", "3,west\n");
    shop_write(shop, "cubes/shop/cube.ini", "a", "least = min(price)\n");
}

/* The store then has the only copy of the first file's rows. */
static void replace_source(const Shop *shop)
{
    build(shop);
    ASSERT_OK(file_remove(arena_printf(test_arena, "%s/orders-1.csv", shop->path), &test_error));
    shop_write(shop, "orders-2.csv", "w", "t,shop,item,url,buyer,price\n2024-04-07 10:00:00,1,9,http://x/9,cy,0.50\n");
}

static void build_replaced(const Shop *shop)
{
    replace_source(shop);
    build(shop);
}

static void rewrite_source(const Shop *shop)
{
    build(shop);
    shop_write(shop, "orders-1.csv", "w", "t,shop,item,url,buyer,price\n");
    shop_write(shop, "orders-1.csv", "a", "2024-01-20 10:00:00,2,8,http://x/8,di,0.25\n");
}

static void stream_rows(const Shop *shop)
{
    build(shop);
    ASSERT_OK(shop_ingest(shop, NEW_ROWS));
}

static const Job JOBS[] = {
    {"first build", leave_unbuilt, "build", "3,111.00"},
    {"grown file", grow_source, "build", "5,11111.00"},
    {"changed model", change_model, "build", "3,111.00"},
    {"vanished file", replace_source, "build", "4,111.50"},
    {"rewritten file", rewrite_source, "build", "1,0.25"},
    {"forget", build_replaced, "forget orders-1.csv", "1,0.50"},
    {"refresh", grow_source, "refresh", "5,11111.00"},
    {"refresh of a month", grow_source, "refresh 2024-02", "4,1111.00"},
    {"merge", build_twice, "merge", "5,11111.00"},
    {"streamed rows", stream_rows, "build", "5,11111.00"},
    {"ingest", build, NULL, "5,11111.00"},
    {"query", build_twice, "", "5,11111.00"},
};

typedef struct {
    const Job *job;
    const char *old, *new; /* the answers */
    const char *trial;     /* for messages */
} Outcomes;

static Shop prepare(const Job *job)
{
    const char *path = arena_printf(test_arena, "%s/store", test_folder);
    shop_create(path);
    Shop shop = shop_open(path);
    job->prepare(&shop);
    shop_close(&shop);
    return shop_open(path);
}

static bool run(const Shop *shop, const Outcomes *outcomes)
{
    const char *command = outcomes->job->command;
    if (!command || *command)
        return command ? shop_control(shop, command) : shop_ingest(shop, NEW_ROWS);
    const char *answers = shop_answers(shop);
    ck_assert_msg(!answers || g_str_equal(answers, outcomes->old), "%s: answered\n%s", outcomes->trial, answers);
    return answers;
}

/* Streamed rows are sure to count only after a build. */
static const char *settled_answers(const Shop *shop, const Outcomes *outcomes)
{
    const char *answers = outcomes->job->command || shop_control(shop, "build") ? shop_answers(shop) : NULL;
    ck_assert_msg(answers, "%s: %s", outcomes->trial, test_error_text());
    return answers;
}

static Outcomes find_outcomes(const Job *job)
{
    g_auto(Shop) shop = prepare(job);
    Outcomes outcomes = {job, shop_answers(&shop), NULL, job->name};
    ASSERT_OK(outcomes.old && run(&shop, &outcomes));
    outcomes.new = settled_answers(&shop, &outcomes);
    ck_assert_msg(g_str_has_prefix(outcomes.new, arena_printf(test_arena, "n,total\n%s\n", job->total)), "%s: %s",
                  job->name, outcomes.new);
    return outcomes;
}

/* Of lines that were never confirmed, the first may have been kept alone. */
static bool is_partly_ingested(const Outcomes *outcomes, const char *answers)
{
    return !outcomes->job->command && g_str_has_prefix(answers, "n,total\n4,1111.00\n");
}

/* Returns whether it is the new state. */
static bool assert_old_or_new(const Shop *shop, const Outcomes *outcomes, bool is_done)
{
    const char *answers = settled_answers(shop, outcomes);
    bool is_new = g_str_equal(answers, outcomes->new);
    ck_assert_msg(is_new ||
                      (!is_done && (g_str_equal(answers, outcomes->old) || is_partly_ingested(outcomes, answers))),
                  "%s, %s: answered\n%s", outcomes->trial, is_done ? "done" : "not done", answers);
    return is_new;
}

static void assert_recovers(const char *path, const Outcomes *outcomes, bool is_done)
{
    g_auto(Shop) shop = shop_open(path);
    bool is_new = assert_old_or_new(&shop, outcomes, is_done);
    ck_assert_msg(shop_check(&shop), "%s: %s", outcomes->trial, test_error_text());
    if (outcomes->job->command) {
        bool is_finished = is_new && !g_str_has_prefix(outcomes->job->command, "refresh ");
        ck_assert_msg(is_finished ? shop_control(&shop, "build") : run(&shop, outcomes), "%s, again: %s",
                      outcomes->trial, test_error_text());
        assert_old_or_new(&shop, outcomes, true);
    }
}

static const char *list_files(const Shop *shop, const char *pattern)
{
    g_autoptr(GPtrArray) files = shop_stored_files(shop->path, pattern);
    g_ptr_array_add(files, NULL);
    return arena_own(test_arena, g_strjoinv(" ", (char **)files->pdata), g_free);
}

/* False once the job has fewer operations than are skipped. */
static bool try_fault(Outcomes outcomes, FaultKind kind, int64_t skipped, bool lasts)
{
    outcomes.trial = arena_printf(test_arena, "%s, fault %d%s", outcomes.job->name, (int)skipped, lasts ? " on" : "");
    g_auto(Shop) shop = prepare(outcomes.job);
    const char *tables = list_files(&shop, "*.table"), *generations = list_files(&shop, "*/generations/*");
    inject_start(kind, skipped, lasts);
    bool is_done = run(&shop, &outcomes), has_struck = inject_stop();
    ck_assert_msg(is_done || (has_struck && test_error.code != ERROR_DAMAGED), "%s: %s", outcomes.trial,
                  test_error_text());
    assert_old_or_new(&shop, &outcomes, is_done);
    shop_close(&shop);
    /* With no commit there must be no new table. But a failed file operation may have been a removal. */
    if (kind != FAULT_FILE && g_str_equal(list_files(&shop, "*/generations/*"), generations))
        ck_assert_msg(g_str_equal(list_files(&shop, "*.table"), tables), "%s: tables are left", outcomes.trial);
    assert_recovers(shop.path, &outcomes, is_done);
    return has_struck;
}

static void try_faults(FaultKind kind, int64_t usual_step)
{
    int64_t step = effort(usual_step, 1), struck = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(JOBS); i++) {
        Outcomes outcomes = find_outcomes(&JOBS[i]);
        for (int64_t lasts = 0; lasts < 2; lasts++)
            for (int64_t skipped = ((int64_t)i * 5 + lasts * step / 2) % step;
                 try_fault(outcomes, kind, skipped, lasts); skipped += step)
                struck++;
    }
    ck_assert_int_gt(struck, 10);
}

TEST(any_allocation_may_fail)
{
    try_faults(FAULT_MEMORY, 97);
}

TEST(any_file_operation_may_fail)
{
    try_faults(FAULT_FILE, 53);
}

TEST(the_disk_may_fill_at_any_time)
{
    try_faults(FAULT_FULL_DISK, 23);
}

TEST(the_power_may_fail_at_any_time)
{
    const char *folder = arena_printf(test_arena, "%s/cuts", test_folder);
    for (size_t i = 0; i < G_N_ELEMENTS(JOBS); i++) {
        Outcomes outcomes = find_outcomes(&JOBS[i]);
        power_start();
        g_auto(Shop) shop = prepare(&JOBS[i]);
        power_start_cuts(shop.path, folder);
        ASSERT_OK(run(&shop, &outcomes));
        g_autoptr(GPtrArray) copies = power_stop();
        for (size_t cut = 0; cut < copies->len; cut++) {
            bool is_done = cut + 2 >= copies->len;
            outcomes.trial = arena_printf(test_arena, "%s, power cut %zu of %u", JOBS[i].name, cut, copies->len);
            if (is_done || (int64_t)cut % effort(5, 1) == 0)
                assert_recovers(copies->pdata[cut], &outcomes, is_done);
        }
        ASSERT_OK(file_remove_tree(folder, &test_error));
    }
}
