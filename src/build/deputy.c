#include "build/deputy.h"

#include "base/lock.h"
#include "base/thread.h"
#include "build/absorb.h"
#include "build/feed.h"

struct Deputy {
    BuildRequest request; /* with a task and a folder of its own */
    bool has_topic;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t stopped;
    bool is_running; /* changed under the mutex, by the change's thread */
};

/* False once it is stopped. */
static bool rest(Deputy *deputy, int64_t until_us)
{
    LOCK_SCOPE(&deputy->mutex);
    while (deputy->is_running && g_get_monotonic_time() < until_us)
        condition_wait_until(&deputy->stopped, &deputy->mutex, until_us);
    return deputy->is_running;
}

/* Lines that cannot go in wait, and whoever absorbs them after the change reports why. */
static void *run(void *argument)
{
    Deputy *deputy = argument;
    const BuildRequest *request = &deputy->request;
    g_autoptr(Feed) feed = feed_new(request->task);
    Error ignored;
    for (int64_t next_us = g_get_monotonic_time() + STREAM_ROUND_US / 2; rest(deputy, next_us);) {
        next_us = g_get_monotonic_time() + STREAM_ROUND_US;
        bool has_news = false;
        if (!absorb_ingested(request, &ignored))
            next_us = g_get_monotonic_time() + STREAM_RETRY_US;
        if (deputy->has_topic)
            absorb_poll(request, feed, &has_news, &ignored);
        folder_sweep(request->site.folder);
    }
    return NULL;
}

Deputy *deputy_start(const Build *build)
{
    if (!build->old_definition)
        return NULL;
    const Settings *settings = build->request->settings;
    TaskOptions options = {folder_budget(build->folder), "build.memory", settings->build.memory_bytes,
                           .threads = settings->build.threads};
    g_autoptr(Deputy) deputy = g_new(Deputy, 1);
    *deputy = (Deputy){
        .request = {BUILD_ABSORB, .is_hurried = true, build->request->site, .settings = settings,
                    .task = task_new(&options)},
        .has_topic = build->old_definition->source.kafka,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .stopped = PTHREAD_COND_INITIALIZER,
        .is_running = true,
    };
    deputy->request.site.folder = folder_new_deputy(build->folder);
    Error ignored;
    if (thread_start(&deputy->thread, run, deputy, &ignored))
        return g_steal_pointer(&deputy);
    deputy->is_running = false;
    return NULL;
}

static void stop(Deputy *deputy)
{
    if (!deputy->is_running)
        return;
    task_cancel(deputy->request.task);
    pthread_mutex_lock(&deputy->mutex);
    deputy->is_running = false;
    pthread_cond_signal(&deputy->stopped);
    pthread_mutex_unlock(&deputy->mutex);
    pthread_join(deputy->thread, NULL);
}

static bool sync_files(const Build *build, Error *error)
{
    return folder_sync_files(build->folder, state_files(build->arena, build->state), error);
}

/* The streams wait only for the last round of catching up. Rounds get shorter, unless the streams outrun them. */
bool deputy_relieve(Deputy *deputy, Build *build, Error *error)
{
    if (!deputy)
        return true;
    if (!sync_files(build, error))
        return false;
    for (int64_t limit_us = INT64_MAX, took_us = 0;; limit_us = took_us / 4 * 3) {
        int64_t started_us = g_get_monotonic_time();
        if (!absorb_missed(build, error) || !sync_files(build, error))
            return false;
        took_us = g_get_monotonic_time() - started_us;
        if (took_us < STREAM_ROUND_US || took_us > limit_us)
            break;
    }
    stop(deputy);
    return absorb_missed(build, error);
}

void deputy_free(Deputy *deputy)
{
    if (!deputy)
        return;
    stop(deputy);
    folder_unref(deputy->request.site.folder);
    task_free(deputy->request.task);
    g_free(deputy);
}
