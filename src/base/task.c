#include "base/task.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

enum { BACKGROUND_NICENESS = 19, LOCK_WAIT_US = 10000 };

struct Task {
    Budget *budget;
    int64_t timeout_ms, deadline_us;
    unsigned threads;
    bool background;
    _Atomic(Error *) failure; /* set once */
};

static unsigned core_count(void)
{
    static _Atomic unsigned count;
    if (!count)
        count = g_get_num_processors();
    return count;
}

Task *task_new(const TaskOptions *options)
{
    Task *task = g_new(Task, 1);
    *task = (Task){
        .budget = budget_new(options->parent_budget, options->memory_setting, options->memory_bytes),
        .timeout_ms = options->timeout_ms,
        .deadline_us = options->timeout_ms ? g_get_monotonic_time() + options->timeout_ms * 1000 : 0,
        .threads = options->threads ? options->threads : core_count(),
        .background = options->background,
    };
    return task;
}

void task_free(Task *task)
{
    if (!task)
        return;
    budget_free(task->budget);
    g_free(task->failure);
    g_free(task);
}

Budget *task_budget(const Task *task)
{
    return task->budget;
}

unsigned task_threads(const Task *task)
{
    return task->threads;
}

bool task_is_background(const Task *task)
{
    return task->background;
}

void task_fail(Task *task, const Error *error)
{
    Error *none = NULL, *copy = g_memdup2(error, sizeof *error);
    if (!atomic_compare_exchange_strong(&task->failure, &none, copy))
        g_free(copy);
}

void task_cancel(Task *task)
{
    Error error;
    error_set(&error, ERROR_CANCELLED, "cancelled");
    task_fail(task, &error);
}

bool task_check(Task *task, Error *error)
{
    const Error *failure = task->failure;
    if (failure) {
        *error = *failure;
        return false;
    }
    if (task->deadline_us && g_get_monotonic_time() > task->deadline_us) {
        error_set(error, ERROR_TIMEOUT, "the query ran longer than query.timeout (%g s)",
                  (double)task->timeout_ms / 1e3);
        return error_hint(error, "add a cuboid for it, or raise query.timeout");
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

void task_enter_background(void)
{
    setpriority(PRIO_PROCESS, (id_t)gettid(), BACKGROUND_NICENESS);
}
