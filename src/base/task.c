#include "base/task.h"

#include "base/mapping.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BACKGROUND_NICENESS = 3, BACKGROUND_SLICE_NS = 20000000 };

struct Task {
    Budget *budget;
    int64_t timeout_ms, deadline_us;
    unsigned threads;
    bool background;
    uint64_t lost_pages;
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
        .lost_pages = mapping_lost_pages(),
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

bool task_check_pages(Task *task, Error *error)
{
    uint64_t before = task->lost_pages;
    task->lost_pages = mapping_lost_pages();
    if (task->lost_pages == before)
        return true;
    error_set(error, ERROR_DAMAGED, "a stored file was cut short, or became unreadable, while it was in use");
    return error_hint(error, "try again; `cuboidfs check` names the file");
}

/* The kernel's struct sched_attr, which glibc long lacked. */
typedef struct {
    uint32_t bytes, policy;
    uint64_t flags;
    int32_t niceness;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
} Scheduling;

/* Three steps of niceness halve a thread's share, where many more would starve it on a busy host. What lets a query
 * in at once is the long slice: since Linux 6.12, a thread that wakes with a shorter one goes first. */
void task_enter_background(void)
{
    Scheduling scheduling = {
        .bytes = sizeof scheduling,
        .policy = (uint32_t)sched_getscheduler(0),
        .niceness = getpriority(PRIO_PROCESS, (id_t)getpid()) + BACKGROUND_NICENESS,
        .slice_ns = BACKGROUND_SLICE_NS,
    };
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}
