#include "../support.h"

#include "base/errand.h"
#include "base/lock.h"

#include <semaphore.h>
#include <stdatomic.h>

static bool add_index(void *context, size_t index, unsigned worker, Error *error G_GNUC_UNUSED)
{
    ((size_t *)context)[worker] += index;
    return true;
}

static bool fail_from_100(void *context, size_t index, unsigned worker G_GNUC_UNUSED, Error *error)
{
    ++*(_Atomic size_t *)context;
    return index < 100 || error_set(error, ERROR_INVALID, "index %zu.", index);
}

TEST(parallel_runs_each_index_once)
{
    size_t sums[2] = {0};
    ASSERT_OK(task_parallel(test_task, 100000, add_index, sums, &test_error));
    ck_assert_uint_eq(sums[0] + sums[1], UINT64_C(100000) * 99999 / 2);
}

TEST(parallel_stops_at_the_lowest_failure)
{
    _Atomic size_t calls = 0;
    ASSERT_FAILS(task_parallel(test_task, 100000, fail_from_100, &calls, &test_error), "index 100.");
    ck_assert_uint_le(calls, 102);
}

TEST(a_cancelled_task_runs_nothing)
{
    size_t sums[2] = {0};
    task_cancel(test_task);
    ASSERT_FAILS(task_parallel(test_task, 10, add_index, sums, &test_error), "cancelled");
    ck_assert_uint_eq(sums[0] + sums[1], 0);
}

TEST(a_late_task_names_the_timeout)
{
    g_autoptr(Task) task = task_new(&(TaskOptions){.timeout_ms = 1});
    g_usleep(3000);
    ASSERT_FAILS(task_check(task, &test_error), "query.timeout");
}

TEST(waiting_for_a_lock_ends_with_the_task)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    LOCK_SCOPE(&mutex);
    g_autoptr(Task) task = task_new(&(TaskOptions){.timeout_ms = 1});
    ASSERT_FAILS(task_lock(task, &mutex, &test_error), "query.timeout");
}

static sem_t may_end, discarded;

static void wait_to_end(void *context G_GNUC_UNUSED)
{
    sem_wait(&may_end);
}

static void note_discarded(void *context G_GNUC_UNUSED)
{
    sem_post(&discarded);
}

TEST(a_cancelled_task_leaves_its_errand_to_clean_up)
{
    sem_init(&may_end, 0, 1);
    sem_init(&discarded, 0, 0);
    ASSERT_OK(errand_run(test_task, wait_to_end, note_discarded, NULL, &test_error));
    task_cancel(test_task);
    ASSERT_CANCELLED(errand_run(test_task, wait_to_end, note_discarded, NULL, &test_error));
    ck_assert_int_eq(sem_trywait(&discarded), -1);
    sem_post(&may_end);
    sem_wait(&discarded);
}
