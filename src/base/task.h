/* One query or job: its memory budget, its threads, and the means to stop it. */
#pragma once

#include "base/memory.h"

#include <pthread.h>

typedef struct {
    Budget *parent_budget;
    const char *memory_setting; /* names `memory_bytes` in errors */
    size_t memory_bytes;        /* 0: only the parent limits it */
    int64_t timeout_ms;         /* 0: none */
    unsigned threads;           /* 0: every core */
    bool background;            /* its helper threads yield the processor to queries */
} TaskOptions;

Task *task_new(const TaskOptions *options);
void task_free(Task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

Budget *task_budget(const Task *task);
unsigned task_threads(const Task *task);
bool task_is_background(const Task *task);

/* The task that the arena counts against, or NULL. */
Task *arena_task(const Arena *arena);

/* From any thread. */
void task_cancel(Task *task);

/* Makes every later task_check fail with `error`. The first failure wins. */
void task_fail(Task *task, const Error *error);

/* False once the task is cancelled, late or out of memory. Every long loop calls it at least each 50 ms. */
bool task_check(Task *task, Error *error);

/* For just before the task's work is shown or stored. Fails if any mapped page has turned to zeros since the task
 * began or last asked, which may have been after the page passed its checksum. */
bool task_check_pages(Task *task, Error *error);

/* For a loop whose turns take under a microsecond: checks in the first turn, and then now and again. */
static inline bool task_check_at(Task *task, size_t turn, Error *error)
{
    return G_LIKELY(turn % (1 << 14)) || task_check(task, error);
}

/* Has the kernel supply a fresh block's pages, with checks in between. For a loop that scatters its writes, and would
 * otherwise wait for all of them within its first few turns. */
bool task_fault_in(Task *task, void *block, size_t bytes, Error *error);

/* Takes a mutex under which another task may work for long, unless this task stops first. */
bool task_lock(Task *task, pthread_mutex_t *mutex, Error *error);

/* Lowers the calling thread's priority for good, as a background task's helpers have it. */
void task_enter_background(void);

/* `worker` is below task_threads, and no two calls of one task_parallel run at once with the same. */
typedef bool TaskStep(void *context, size_t index, unsigned worker, Error *error);

/* Calls `step` for each index below `count`. Indexes start in order, on the calling thread and on helpers.
 * After a failure no new index starts, and the error is that of the lowest index that failed.
 * Helpers may never come, so a step may wait only for lower indexes. Calls may nest. */
bool task_parallel(Task *task, size_t count, TaskStep *step, void *context, Error *error);

/* As task_parallel, on at most `workers` threads. */
bool task_parallel_on(Task *task, unsigned workers, size_t count, TaskStep *step, void *context, Error *error);

/* As task_parallel with `prepare`; after each call, the same worker calls `deliver` for that index. Those calls come
 * one at a time and in order, and end at the first failure. */
bool task_parallel_in_order(Task *task, size_t count, TaskStep *prepare, TaskStep *deliver, void *context,
                            Error *error);
