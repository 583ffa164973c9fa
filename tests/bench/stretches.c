/* Linked into a copy of cuboidfs with --wrap, for cancel.py: finds the longest stretch of processor time that any
 * thread spends on a task without checking it. Other programs on the machine do not disturb that figure.
 * At exit it prints the milliseconds, and the addresses of a stack from the middle of that stretch. */
#include "base/lock.h"
#include "base/task.h"

#include <execinfo.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/time.h>

enum { FRAMES_MAX = 12, SAMPLE_PERIOD_US = 4000, SAMPLES_MAX = 64 };

typedef struct {
    void *frames[FRAMES_MAX];
    int depth;
} Stack;

static _Thread_local int64_t checked_ns; /* 0 while the thread has no task */
static _Thread_local Stack samples[SAMPLES_MAX];
static _Thread_local volatile sig_atomic_t sample_count;

static _Atomic int64_t longest_ns;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards the stack */
static Stack longest_stack;

static void take_sample(G_GNUC_UNUSED int number)
{
    if (sample_count < SAMPLES_MAX) {
        samples[sample_count].depth = backtrace(samples[sample_count].frames, FRAMES_MAX);
        sample_count++;
    }
}

static void end_stretch(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    int64_t now_ns = now.tv_sec * 1000000000 + now.tv_nsec;
    if (!checked_ns) {
        sigset_t profiling;
        sigemptyset(&profiling);
        sigaddset(&profiling, SIGPROF);
        pthread_sigmask(SIG_UNBLOCK, &profiling, NULL);
    } else if (now_ns - checked_ns > longest_ns) {
        LOCK_SCOPE(&mutex);
        longest_ns = MAX(longest_ns, now_ns - checked_ns);
        longest_stack = sample_count ? samples[sample_count / 2] : (Stack){0};
    }
    checked_ns = now_ns;
    sample_count = 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(task_new) __real_task_new, __wrap_task_new;
__typeof__(task_check) __real_task_check, __wrap_task_check;
__typeof__(task_free) __real_task_free, __wrap_task_free;
extern const char __executable_start[];

Task *__wrap_task_new(const TaskOptions *options)
{
    end_stretch();
    return __real_task_new(options);
}

bool __wrap_task_check(Task *task, Error *error)
{
    end_stretch();
    return __real_task_check(task, error);
}

void __wrap_task_free(Task *task)
{
    end_stretch();
    checked_ns = 0;
    __real_task_free(task);
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "stretch %.1f", (double)longest_ns / 1e6);
    for (int i = 0; i < longest_stack.depth; i++)
        fprintf(stderr, " %#tx", (const char *)longest_stack.frames[i] - __executable_start - 1);
    fputc('\n', stderr);
}
/* NOLINTEND(bugprone-reserved-identifier) */

__attribute__((constructor)) static void start_sampling(void)
{
    take_sample(0); /* the first backtrace loads a library, which a signal handler may not */
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = take_sample, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, SAMPLE_PERIOD_US}, {0, SAMPLE_PERIOD_US}}, NULL);
}
