#include "service/keeper.h"

#include "service/follower.h"
#include "service/job.h"
#include "service/run.h"
#include "service/watcher.h"

/* A stream makes a new view several times a second, and warming each would be wasted. */
#define WARMING_DELAY_US (2 * SECOND_US)
#define NEVER_US INT64_MAX

enum { RETRY_MS = 250, WARMED_BYTES_MAX = 256 << 20 };

struct Keeper {
    CuboidfsStore *store;
    pthread_t thread;
    Task *task; /* cancelled to stop it */
    int64_t warming_due_us;
};

static bool notice_job(G_GNUC_UNUSED void *context, const char *name, G_GNUC_UNUSED uint32_t mask)
{
    return !name || !g_str_has_suffix(name, ".log");
}

static bool notice_departure(void *store, G_GNUC_UNUSED const char *name, G_GNUC_UNUSED uint32_t mask)
{
    ((CuboidfsStore *)store)->has_lost_engine = true;
    return true;
}

static bool is_new(const View *view)
{
    uint64_t tended_version = view->entry->tended_version;
    view->entry->tended_version = view->version;
    return tended_version != view->version;
}

static bool goes_on(const Keeper *keeper)
{
    Error ignored;
    return task_check(keeper->task, &ignored);
}

static void warm_cubes(Keeper *keeper, const GPtrArray *entries)
{
    keeper->warming_due_us = NEVER_US;
    uint64_t bytes_left = WARMED_BYTES_MAX;
    for (unsigned i = 0; i < entries->len && goes_on(keeper); i++) {
        g_autoptr(View) view = entry_tend(entries->pdata[i], &(bool){false});
        if (view->cube)
            cube_warm(view->cube, &bytes_left, keeper->task);
    }
}

/* True if it should be done again soon. */
static bool tend(Keeper *keeper)
{
    CuboidfsStore *store = keeper->store;
    bool is_unsettled = false, has_lost_engine = atomic_exchange(&store->has_lost_engine, false);
    g_autoptr(View) top = entry_tend(store->top, &is_unsettled);
    if (is_new(top))
        catalog_discover(top);
    uint64_t cache_bytes = settings_cache_bytes(top->settings);
    g_autoptr(GPtrArray) entries = catalog_entries(store);
    for (unsigned i = 0; i < entries->len && goes_on(keeper); i++) {
        g_autoptr(View) view = entry_tend(entries->pdata[i], &is_unsettled);
        bool has_changed = is_new(view);
        if (has_changed || has_lost_engine)
            followers_start(view);
        if (has_changed && view->cube)
            keeper->warming_due_us = MIN(keeper->warming_due_us, g_get_monotonic_time() + WARMING_DELAY_US);
        cache_bytes = MAX(cache_bytes, settings_cache_bytes(view->settings));
    }
    is_unsettled |= jobs_tend(store->jobs);
    if (g_get_monotonic_time() >= keeper->warming_due_us)
        warm_cubes(keeper, entries);
    return cache_trim(store->cache, cache_bytes) || is_unsettled || keeper->warming_due_us != NEVER_US;
}

static void *run(void *argument)
{
    Keeper *keeper = argument;
    CuboidfsStore *store = keeper->store;
    g_autofree char *jobs = g_build_filename(store->data_path, "jobs", NULL);
    watcher_add(store->watcher, jobs, IN_CREATE | IN_MOVED_TO, notice_job, NULL);
    g_autofree char *servers = g_build_filename(store->data_path, "servers", NULL);
    watcher_add(store->watcher, servers, IN_CLOSE_WRITE, notice_departure, store);
    while (goes_on(keeper))
        watcher_wait(store->watcher, tend(keeper) ? RETRY_MS : -1);
    return NULL;
}

static void keeper_free(Keeper *keeper)
{
    task_free(keeper->task);
    g_free(keeper);
}

Keeper *keeper_start(CuboidfsStore *store, Error *error)
{
    Keeper *keeper = g_new0(Keeper, 1);
    keeper->store = store;
    keeper->task = task_new(&(TaskOptions){0});
    jobs_tend(store->jobs);
    if (!thread_start(&keeper->thread, run, keeper, error))
        g_clear_pointer(&keeper, keeper_free);
    return keeper;
}

void keeper_stop(Keeper *keeper)
{
    if (!keeper)
        return;
    task_cancel(keeper->task);
    watcher_wake(keeper->store->watcher);
    pthread_join(keeper->thread, NULL);
    keeper_free(keeper);
}
