#include "base/thread.h"

#include "base/calendar.h"

#include <errno.h>

enum { THREAD_STACK_BYTES = 8 << 20 };

static void (*_Atomic current_hook)(void);

void thread_set_hook(void (*hook)(void))
{
    current_hook = hook;
}

void thread_call_hook(void)
{
    void (*hook)(void) = current_hook;
    if (hook)
        hook();
}

void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_us)
{
    struct timespec until = {until_us / SECOND_US, until_us % SECOND_US * 1000};
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument, Error *error)
{
    thread_call_hook();
    pthread_t detached;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, thread ? PTHREAD_CREATE_JOINABLE : PTHREAD_CREATE_DETACHED);
    int failure = pthread_create(thread ? thread : &detached, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    errno = failure;
    return !failure || error_set_errno(error, "cannot start a thread");
}
