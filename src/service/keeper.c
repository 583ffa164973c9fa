#include "service/keeper.h"

#include "service/follower.h"
#include "service/job.h"
#include "service/run.h"
#include "service/watcher.h"

enum { RETRY_MS = 250, WARMED_BYTES_MAX = 256 << 20 };

struct Keeper {
    CuboidfsStore *store;
    pthread_t thread;
    _Atomic bool is_stopped;
    uint64_t warm_bytes_left; /* only what a mount finds built is warmed; a build leaves its own files in the cache */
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
    for (unsigned i = 0; i < entries->len && !keeper->is_stopped; i++) {
        g_autoptr(View) view = entry_tend(entries->pdata[i], &is_unsettled);
        if (is_new(view) || has_lost_engine)
            followers_start(view);
        if (view->cube && keeper->warm_bytes_left)
            cube_warm(view->cube, &keeper->warm_bytes_left);
        cache_bytes = MAX(cache_bytes, settings_cache_bytes(view->settings));
    }
    keeper->warm_bytes_left = 0;
    is_unsettled |= jobs_tend(store->jobs);
    return cache_trim(store->cache, cache_bytes) || is_unsettled;
}

static void *run(void *argument)
{
    Keeper *keeper = argument;
    CuboidfsStore *store = keeper->store;
    g_autofree char *jobs = g_build_filename(store->data_path, "jobs", NULL);
    watcher_add(store->watcher, jobs, IN_CREATE | IN_MOVED_TO, notice_job, NULL);
    g_autofree char *servers = g_build_filename(store->data_path, "servers", NULL);
    watcher_add(store->watcher, servers, IN_CLOSE_WRITE, notice_departure, store);
    while (!keeper->is_stopped)
        watcher_wait(store->watcher, tend(keeper) ? RETRY_MS : -1);
    return NULL;
}

Keeper *keeper_start(CuboidfsStore *store, Error *error)
{
    Keeper *keeper = g_new0(Keeper, 1);
    keeper->store = store;
    keeper->warm_bytes_left = WARMED_BYTES_MAX;
    jobs_tend(store->jobs);
    if (!thread_start(&keeper->thread, run, keeper, error))
        g_clear_pointer(&keeper, g_free);
    return keeper;
}

void keeper_stop(Keeper *keeper)
{
    if (!keeper)
        return;
    keeper->is_stopped = true;
    watcher_wake(keeper->store->watcher);
    pthread_join(keeper->thread, NULL);
    g_free(keeper);
}
