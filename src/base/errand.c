#include "base/errand.h"

#include "base/lock.h"
#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_US = 20000 };

/* Whichever side is done with it last frees it. */
typedef struct {
    void (*call)(void *), (*discard)(void *);
    void *context;
    bool has_ended, is_abandoned;
} Errand;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards every errand's flags, and the count */
static pthread_cond_t one_ended = PTHREAD_COND_INITIALIZER;

static unsigned abandoned_count; /* that still run */

/* Libraries' destructors must not run under an errand that is still inside them. */
static void leave_at_once(int status, G_GNUC_UNUSED void *unused)
{
    LOCK_SCOPE(&mutex);
    if (abandoned_count) {
        fflush(NULL);
        _exit(status);
    }
}

/* The latest handler runs first, and a library may have added its own since the last errand. */
static void abandon(Errand *errand)
{
    errand->is_abandoned = true;
    if (abandoned_count++ == 0)
        on_exit(leave_at_once, NULL);
}

/* False if nobody waits any more. */
static bool report_end(Errand *errand)
{
    LOCK_SCOPE(&mutex);
    errand->has_ended = true;
    pthread_cond_broadcast(&one_ended);
    return !errand->is_abandoned;
}

static void *run(void *argument)
{
    Errand *errand = argument;
    errand->call(errand->context);
    if (report_end(errand))
        return NULL;
    if (errand->discard)
        errand->discard(errand->context);
    g_free(errand);
    LOCK_SCOPE(&mutex);
    abandoned_count--;
    return NULL;
}

bool errand_run(Task *task, void (*call)(void *), void (*discard)(void *), void *context, Error *error)
{
    Errand *errand = g_new(Errand, 1);
    *errand = (Errand){call, discard, context, false, false};
    if (!thread_start(NULL, run, errand, error))
        run(errand);
    LOCK_SCOPE(&mutex);
    while (!errand->has_ended) {
        condition_wait_until(&one_ended, &mutex, g_get_monotonic_time() + PATIENCE_US);
        if (!errand->has_ended && !task_check(task, error)) {
            abandon(errand);
            return false;
        }
    }
    g_free(errand);
    return true;
}
