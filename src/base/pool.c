/* The helper threads behind task_parallel. They start when first needed and sleep when there is no work.
 * Background tasks have a pool of their own, because a thread cannot take back the priority that it gave up. */
#include "base/task.h"
#include "base/thread.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

typedef struct Loop {
    Task *task;
    TaskStep *step;
    void *context;
    size_t count;
    _Atomic size_t next_index;
    atomic_uint helpers_busy; /* changed under the pool's lock */
    /* The rest is under that lock. */
    struct Loop *next;
    unsigned worker_limit, workers_joined;
    size_t failed_index;
    Error *error;
} Loop;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t work_added, helper_left;
    Loop *loops;
    unsigned thread_count;
} Pool;

static Pool pools[2] = {
    {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, 0},
    {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, 0},
};
static Pool *const background_pool = &pools[1];

static void work(Pool *pool, Loop *loop, unsigned worker)
{
    Error error;
    /* The check comes before an index is taken: a step may be waiting for every lower one to run. */
    size_t index = loop->count;
    while (task_check(loop->task, &error)) {
        index = loop->next_index++;
        if (index >= loop->count)
            return;
        if (!loop->step(loop->context, index, worker, &error))
            break;
        index = loop->count;
    }
    loop->next_index = loop->count;
    pthread_mutex_lock(&pool->lock);
    if (index < loop->failed_index) {
        loop->failed_index = index;
        *loop->error = error;
    }
    pthread_mutex_unlock(&pool->lock);
}

static Loop *find_work(const Pool *pool)
{
    Loop *loop = pool->loops;
    while (loop && (loop->workers_joined == loop->worker_limit || loop->next_index >= loop->count))
        loop = loop->next;
    return loop;
}

static void *help(void *context)
{
    Pool *pool = context;
    if (pool == background_pool)
        task_enter_background();
    pthread_mutex_lock(&pool->lock);
    for (;;) {
        Loop *loop = find_work(pool);
        if (!loop) {
            pthread_cond_wait(&pool->work_added, &pool->lock);
            continue;
        }
        unsigned worker = loop->workers_joined++;
        loop->helpers_busy++;
        pthread_mutex_unlock(&pool->lock);
        work(pool, loop, worker);
        pthread_mutex_lock(&pool->lock);
        if (--loop->helpers_busy == 0)
            pthread_cond_broadcast(&pool->helper_left);
    }
    return NULL;
}

/* A thread that cannot start only makes the work slower. */
static void start_helpers(Pool *pool, unsigned count)
{
    if (pool->thread_count >= count)
        return;
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    for (; pool->thread_count < count && pthread_create(&thread, NULL, help, pool) == 0; pool->thread_count++)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void offer(Pool *pool, Loop *loop)
{
    thread_call_hook();
    pthread_mutex_lock(&pool->lock);
    start_helpers(pool, loop->worker_limit - 1);
    loop->next = pool->loops;
    pool->loops = loop;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->work_added);
}

/* A helper's last step often ends sooner than this thread could fall asleep and wake. */
static void wait_briefly(const Loop *loop)
{
    enum { SPIN_US = 30 };
    for (int64_t end_us = g_get_monotonic_time() + SPIN_US; loop->helpers_busy && g_get_monotonic_time() < end_us;)
        continue;
}

static void withdraw(Pool *pool, Loop *loop)
{
    wait_briefly(loop);
    pthread_mutex_lock(&pool->lock);
    Loop **link = &pool->loops;
    while (*link != loop)
        link = &(*link)->next;
    *link = loop->next;
    while (loop->helpers_busy)
        pthread_cond_wait(&pool->helper_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

bool task_parallel_on(Task *task, unsigned workers, size_t count, TaskStep *step, void *context, Error *error)
{
    Pool *pool = &pools[task_is_background(task)];
    Loop loop = {
        .task = task,
        .step = step,
        .context = context,
        .count = count,
        .worker_limit = (unsigned)MIN(count, MIN(workers, task_threads(task))),
        .workers_joined = 1,
        .failed_index = SIZE_MAX,
        .error = error,
    };
    bool shared = loop.worker_limit > 1;
    if (shared)
        offer(pool, &loop);
    work(pool, &loop, 0);
    if (shared)
        withdraw(pool, &loop);
    return loop.failed_index == SIZE_MAX;
}

bool task_parallel(Task *task, size_t count, TaskStep *step, void *context, Error *error)
{
    return task_parallel_on(task, task_threads(task), count, step, context, error);
}

typedef struct {
    TaskStep *prepare, *deliver;
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    size_t turn;
    bool has_failed;
} Relay;

static bool run_leg(void *context, size_t index, unsigned worker, Error *error)
{
    Relay *relay = context;
    bool ok = relay->prepare(relay->context, index, worker, error);
    pthread_mutex_lock(&relay->lock);
    while (relay->turn != index)
        pthread_cond_wait(&relay->turn_ended, &relay->lock);
    pthread_mutex_unlock(&relay->lock);

    ok = ok && (relay->has_failed || relay->deliver(relay->context, index, worker, error));
    relay->has_failed |= !ok;

    pthread_mutex_lock(&relay->lock);
    relay->turn++;
    pthread_cond_broadcast(&relay->turn_ended);
    pthread_mutex_unlock(&relay->lock);
    return ok;
}

bool task_parallel_in_order(Task *task, size_t count, TaskStep *prepare, TaskStep *deliver, void *context, Error *error)
{
    Relay relay = {prepare, deliver, context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, false};
    return task_parallel(task, count, run_leg, &relay, error);
}
