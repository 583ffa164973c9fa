/* A mutex that is held to the end of a scope. */
#pragma once

#include <glib.h>
#include <pthread.h>

static inline pthread_mutex_t *lock_take(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_release_at(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define LOCK_SCOPE(mutex) \
    __attribute__((cleanup(lock_release_at), unused)) pthread_mutex_t *held_mutex = lock_take(mutex)

/* For pthread's timed waits. */
static inline struct timespec time_of_day_after(int64_t wait_us)
{
    int64_t until_us = g_get_real_time() + wait_us;
    return (struct timespec){until_us / G_USEC_PER_SEC, until_us % G_USEC_PER_SEC * 1000};
}
