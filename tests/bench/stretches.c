/* Linked into a copy of cuboidfs with --wrap, for cancel.py: finds the longest stretch of processor time that any
 * thread spends on a task without checking it. Other programs on the machine do not disturb that figure.
 * At exit it prints a line with the milliseconds and the addresses of a stack from the middle of that stretch, and
 * another such line for the time outside the kernel. The linker does not reach calls from within task.c. */
#include "base/lock.h"
#include "base/task.h"

#include <execinfo.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/time.h>

enum { FRAMES_MAX = 48, SAMPLE_PERIOD_US = 4000, SAMPLES_MAX = 64 };

typedef struct {
    void *frames[FRAMES_MAX];
    int depth;
} Stack;

/* Linux's number for the calling thread's time outside the kernel, which it counts in ticks. */
#define CLOCK_THREAD_USER_TIME (-3)

static struct {
    clockid_t clock;
    _Atomic int64_t longest_ns;
    Stack stack;
} records[] = {{.clock = CLOCK_THREAD_CPUTIME_ID}, {.clock = CLOCK_THREAD_USER_TIME}};
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards their stacks */

static _Thread_local bool has_task;
static _Thread_local int64_t checked_ns[G_N_ELEMENTS(records)];
static _Thread_local Stack samples[SAMPLES_MAX];
static _Thread_local volatile sig_atomic_t sample_count;

static void take_sample(G_GNUC_UNUSED int number)
{
    if (sample_count < SAMPLES_MAX) {
        samples[sample_count].depth = backtrace(samples[sample_count].frames, FRAMES_MAX);
        sample_count++;
    }
}

static void allow_samples(void)
{
    sigset_t profiling;
    sigemptyset(&profiling);
    sigaddset(&profiling, SIGPROF);
    pthread_sigmask(SIG_UNBLOCK, &profiling, NULL);
}

static void end_stretch(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
        struct timespec now;
        clock_gettime(records[i].clock, &now);
        int64_t stretch_ns = now.tv_sec * 1000000000 + now.tv_nsec - checked_ns[i];
        checked_ns[i] += stretch_ns;
        if (has_task && stretch_ns > records[i].longest_ns) {
            LOCK_SCOPE(&mutex);
            records[i].longest_ns = MAX(records[i].longest_ns, stretch_ns);
            records[i].stack = sample_count ? samples[sample_count / 2] : (Stack){0};
        }
    }
    if (!has_task)
        allow_samples();
    has_task = true;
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
    has_task = false;
    __real_task_free(task);
}

__attribute__((destructor)) static void report(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
        const Stack *stack = &records[i].stack;
        fprintf(stderr, "stretch %.1f", (double)records[i].longest_ns / 1e6);
        for (int frame = 0; frame < stack->depth; frame++)
            fprintf(stderr, " %#tx", (const char *)stack->frames[frame] - __executable_start - 1);
        fputc('\n', stderr);
    }
}
/* NOLINTEND(bugprone-reserved-identifier) */

__attribute__((constructor)) static void start_sampling(void)
{
    take_sample(0); /* the first backtrace loads a library, which a signal handler may not */
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = take_sample, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, SAMPLE_PERIOD_US}, {0, SAMPLE_PERIOD_US}}, NULL);
}
