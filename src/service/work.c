/* A shutdown has three phases:
 *
 * 1. From its start, new work is refused, and queued jobs fail.
 * 2. At the deadline less the cancel period, whatever still runs is cancelled. A period of 0 skips this.
 * 3. At the deadline it gives up. It ends earlier, in any phase, as soon as nothing runs. */
#include "service/work.h"

#include "service/catalog.h"

enum { CANCEL_PERIOD_MAX_PERCENT = 20 };

bool work_begin(CuboidfsStore *store, Work *work, Error *error)
{
    work->started_us = g_get_real_time();
    LOCK_SCOPE(&store->lock);
    if ((work->kind != WORK_STREAM || store->cancelling_since_us) && !store_check_open(store, error))
        return false;
    if (work->request) {
        if (!request_check(work->request, error))
            return false;
        work->request->task = work->task;
        work->id = ++store->last_work_id;
    }
    work->link = (GList){.data = work};
    g_queue_push_tail_link(&store->works, &work->link);
    return true;
}

void work_end(CuboidfsStore *store, Work *work)
{
    LOCK_SCOPE(&store->lock);
    if (work->request)
        work->request->task = NULL;
    g_queue_unlink(&store->works, &work->link);
    if (store->stopping_since_us)
        pthread_cond_broadcast(&store->changed);
}

bool work_start_thread(CuboidfsStore *store, Work *work, void *(*run)(void *), void *argument, Error *error)
{
    if (!work_begin(store, work, error))
        return false;
    if (thread_start(NULL, run, argument, error))
        return true;
    work_end(store, work);
    return false;
}

static Task *take_task(CuboidfsStore *store, Work *work)
{
    LOCK_SCOPE(&store->lock);
    return g_steal_pointer(&work->task);
}

void work_end_with_task(CuboidfsStore *store, Work *work)
{
    task_free(take_task(store, work));
    work_end(store, work);
}

const RunningQuery *queries_list(CuboidfsStore *store, Arena *arena)
{
    LOCK_SCOPE(&store->lock);
    RunningQuery *queries = ARENA_NEW(arena, RunningQuery, store->works.length + 1), *next = queries;
    for (const GList *link = store->works.head; link; link = link->next) {
        const Work *work = link->data;
        if (work->kind == WORK_QUERY)
            *next++ = (RunningQuery){arena_printf(arena, "q%" G_GUINT64_FORMAT, work->id),
                                     work->cube ? arena_strdup(arena, work->cube) : NULL,
                                     arena_strdup(arena, work->text), work->request->uid, work->started_us};
    }
    return queries;
}

void query_cancel(CuboidfsStore *store, const char *id)
{
    uint64_t number = g_ascii_strtoull(id + 1, NULL, 10);
    LOCK_SCOPE(&store->lock);
    for (const GList *link = store->works.head; link; link = link->next) {
        const Work *work = link->data;
        if (work->kind == WORK_QUERY && work->id == number)
            task_cancel(work->task);
    }
}

/* What only listens and, in the second phase, all the rest. */
static void cancel_works(CuboidfsStore *store, bool cancels_all)
{
    Error error;
    error_set(&error, ERROR_CANCELLED, "cancelled, because the engine is shutting down");
    if (cancels_all && !store->cancelling_since_us)
        store->cancelling_since_us = g_get_monotonic_time();
    for (const GList *link = store->works.head; link; link = link->next) {
        const Work *work = link->data;
        if (work->task && (cancels_all || work->kind == WORK_LISTENING))
            task_fail(work->task, &error);
    }
}

static bool wait_until_idle(CuboidfsStore *store, int64_t until_us)
{
    while (store->works.length && g_get_monotonic_time() < until_us)
        condition_wait_until(&store->changed, &store->lock, until_us);
    return !store->works.length;
}

void works_end_all(CuboidfsStore *store)
{
    LOCK_SCOPE(&store->lock);
    cancel_works(store, true);
    while (store->works.length)
        pthread_cond_wait(&store->changed, &store->lock);
}

static int64_t drain_ms(const Settings *settings)
{
    int64_t deadline_ms = settings->shutdown.deadline_ms;
    return deadline_ms - MIN(settings->shutdown.query_cancel_period_ms, deadline_ms * CANCEL_PERIOD_MAX_PERCENT / 100);
}

int64_t cuboidfs_drain_ms(CuboidfsStore *store)
{
    g_autoptr(View) top = entry_view(store->top, VIEW_NOW);
    return drain_ms(top->settings);
}

bool cuboidfs_shutdown(CuboidfsStore *store)
{
    g_autoptr(View) top = entry_view(store->top, VIEW_NOW);
    LOCK_SCOPE(&store->lock);
    if (!store->stopping_since_us)
        store->stopping_since_us = g_get_monotonic_time();
    cancel_works(store, false);
    pthread_cond_broadcast(&store->changed);
    int64_t cancel_us = store->stopping_since_us + drain_ms(top->settings) * 1000;
    int64_t deadline_us = store->stopping_since_us + top->settings->shutdown.deadline_ms * 1000;
    if (!wait_until_idle(store, cancel_us) && cancel_us < deadline_us)
        cancel_works(store, true);
    return wait_until_idle(store, deadline_us);
}
