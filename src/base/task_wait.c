/* Waiting for pages and for locks in a way that a task's end can cut short. */
#include "base/task.h"

enum { LOCK_WAIT_US = 10000, PAGE_BYTES = 4096, FAULTED_BYTES_MAX = 2 << 20 };

bool task_fault_in(Task *task, void *block, size_t bytes, Error *error)
{
    volatile char *pages = block;
    for (size_t offset = 0; bytes > FAULTED_BYTES_MAX && offset < bytes; offset += PAGE_BYTES) {
        if (offset % FAULTED_BYTES_MAX == 0 && !task_check(task, error))
            return false;
        __atomic_fetch_or(&pages[offset], 0, __ATOMIC_RELAXED); /* a read first would cost a fault of its own */
    }
    return true;
}

bool task_lock(Task *task, pthread_mutex_t *mutex, Error *error)
{
    while (task_check(task, error)) {
        int64_t until_us = g_get_real_time() + LOCK_WAIT_US;
        struct timespec until = {until_us / G_USEC_PER_SEC, until_us % G_USEC_PER_SEC * 1000};
        if (pthread_mutex_timedlock(mutex, &until) == 0)
            return true;
    }
    return false;
}
