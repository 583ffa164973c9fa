#include "fs/chore.h"

#include <err.h>
#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>

struct Chore {
    int64_t period_us;
    ChoreWork *work;
    void *context;
    pthread_t thread;
    atomic_bool due;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool stopping; /* under `lock` */
};

/* False once the chore is stopped. */
static bool wait_until_due(Chore *chore)
{
    pthread_mutex_lock(&chore->lock);
    while (!chore->stopping && !chore->due)
        pthread_cond_wait(&chore->changed, &chore->lock);
    int64_t end_us = g_get_monotonic_time() + chore->period_us;
    struct timespec end = {.tv_sec = end_us / G_USEC_PER_SEC, .tv_nsec = end_us % G_USEC_PER_SEC * 1000};
    if (!chore->stopping)
        pthread_cond_clockwait(&chore->changed, &chore->lock, CLOCK_MONOTONIC, &end);
    bool goes_on = !chore->stopping;
    pthread_mutex_unlock(&chore->lock);
    return goes_on;
}

static void *run(void *argument)
{
    Chore *chore = argument;
    while (wait_until_due(chore)) {
        chore->due = false;
        if (chore->work(chore->context))
            chore->due = true;
    }
    return NULL;
}

Chore *chore_new(const char *name, int64_t period_us, ChoreWork *work, void *context)
{
    Chore *chore = g_new(Chore, 1);
    *chore = (Chore){.period_us = period_us,
                     .work = work,
                     .context = context,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    errno = pthread_create(&chore->thread, NULL, run, chore);
    if (errno)
        err(EXIT_FAILURE, "cannot start a thread");
    pthread_setname_np(chore->thread, name);
    return chore;
}

void chore_wake(Chore *chore)
{
    if (chore->due)
        return;
    pthread_mutex_lock(&chore->lock);
    chore->due = true;
    pthread_mutex_unlock(&chore->lock);
    pthread_cond_signal(&chore->changed);
}

void chore_stop(Chore *chore)
{
    pthread_mutex_lock(&chore->lock);
    bool was_running = !chore->stopping;
    chore->stopping = true;
    pthread_mutex_unlock(&chore->lock);
    pthread_cond_signal(&chore->changed);
    if (was_running)
        pthread_join(chore->thread, NULL);
}

void chore_free(Chore *chore)
{
    chore_stop(chore);
    g_free(chore);
}
