/* Threads that do a job of their own, where task_parallel shares one. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* Waits for a signal, but not past this value of g_get_monotonic_time. */
void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_us);

/* The thread has a stack that is deep enough for the SQL parser. With `thread` NULL it is detached. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument, Error *error);

/* Has thread_start and task_parallel call this before they involve another thread. */
void thread_set_hook(void (*hook)(void));
void thread_call_hook(void);
