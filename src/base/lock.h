/* A mutex that is held to the end of a scope. */
#pragma once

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
