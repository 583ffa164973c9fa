#include "fs/escort.h"

#include "fs/process.h"

#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    STREAK_MIN = 8, /* a move to another processor costs about what this many requests save */
    CHECK_PERIOD_US = 5000,
    PAUSE_US = 500,    /* after one, the caller may have moved, or the watchdog stepped in */
    SLOW_WAIT_US = 20, /* a caller on the same processor sends its next step sooner */
    LATE_US = 2000,    /* the watchdog may have gone to rest since a request this old */
    STAY_MS = 5,
    SPIN_US = 200,
    TIGHT_SPIN_US = 20, /* past it, the caller may be waiting for this very processor */
    UNDECIDED = -1,
    NOWHERE = -1,
};

static int load_fd;
static cpu_set_t processors;
static bool may_escort;
static _Atomic pid_t escort_thread;
static atomic_bool has_moved; /* since the watchdog's last round */

static _Thread_local struct {
    pid_t thread, caller;
    unsigned streak;
    int processor; /* where to join the caller, if the streak is long enough */
    bool is_escort;
    int64_t checked_us, asked_us;
    unsigned slow_waits;   /* a bit for each request, the latest lowest */
    int64_t spin_start_us; /* 0 if it should not spin */
    bool has_looked;       /* for the caller's processor, since the last request */
    bool is_beside_caller; /* at the latest look */
} own;

/* Leaving SCHED_IDLE takes the same right as a better nice value, and trying that cannot starve the thread. */
static bool may_regain_priority(void)
{
    id_t thread = (id_t)gettid();
    int niceness = getpriority(PRIO_PROCESS, thread);
    return niceness > PRIO_MIN && setpriority(PRIO_PROCESS, thread, niceness - 1) == 0 &&
           setpriority(PRIO_PROCESS, thread, niceness) == 0;
}

void escort_start(void)
{
    load_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    may_escort = sched_getaffinity(0, sizeof processors, &processors) == 0 && sched_getscheduler(0) == SCHED_OTHER &&
                 may_regain_priority();
}

void escort_stop(void)
{
    close(load_fd);
}

/* On a busy machine a thread that spins or yields waits for its turn, while a sleeping one is woken ahead of others. */
static bool has_spare_processor(void)
{
    char load[128] = "";
    if (pread(load_fd, load, sizeof load - 1, 0) <= 0 || !strchr(load, '/'))
        return false;
    *strchr(load, '/') = '\0'; /* it follows the number of runnable threads */
    return strtol(strrchr(load, ' '), NULL, 10) <= CPU_COUNT(&processors);
}

static void restore(pid_t thread)
{
    sched_setscheduler(thread, SCHED_OTHER, &(struct sched_param){0});
    sched_setaffinity(thread, sizeof processors, &processors);
}

void escort_leave(void)
{
    if (!own.is_escort)
        return;
    restore(0);
    own.is_escort = false;
    escort_thread = 0;
}

void escort_join(void)
{
    if (own.is_escort || own.streak < STREAK_MIN || own.processor == NOWHERE ||
        g_get_monotonic_time() - own.asked_us > LATE_US ||
        !atomic_compare_exchange_strong(&escort_thread, &(pid_t){0}, own.thread))
        return;
    own.is_escort = true;
    has_moved = true;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(own.processor, &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0 ||
        sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) != 0) {
        own.processor = NOWHERE;
        escort_leave();
    }
}

static void end_streak(void)
{
    escort_leave();
    own.is_beside_caller = false;
    own.streak = 0;
    own.checked_us = 0;
}

static bool is_check_due(int64_t now_us)
{
    bool seems_apart = (own.slow_waits & 3) == 3;
    return seems_apart || now_us - own.checked_us > CHECK_PERIOD_US || now_us - own.asked_us > PAUSE_US;
}

static void find_caller(void)
{
    int processor = has_spare_processor() ? process_processor(own.caller) : NOWHERE;
    if (processor < 0 || !CPU_ISSET(processor, &processors))
        processor = NOWHERE;
    if (processor != own.processor || sched_getscheduler(0) != SCHED_IDLE)
        escort_leave();
    own.processor = processor;
    own.thread = gettid();
}

void escort_note_request(pid_t caller)
{
    own.spin_start_us = UNDECIDED;
    own.has_looked = false;
    if (own.is_escort)
        has_moved = true;
    if (!caller)
        return;
    if (caller != own.caller)
        end_streak();
    own.caller = caller;
    if (!may_escort)
        return;
    own.streak += own.streak < STREAK_MIN;
    int64_t now_us = g_get_monotonic_time();
    if (own.streak == STREAK_MIN && is_check_due(now_us)) {
        own.checked_us = now_us;
        own.slow_waits = 0;
        find_caller();
    }
    own.asked_us = now_us;
    own.slow_waits <<= 1;
}

static bool spin(void)
{
    if (own.spin_start_us == UNDECIDED)
        own.spin_start_us = has_spare_processor() ? g_get_monotonic_time() : 0;
    int64_t spun_us = g_get_monotonic_time() - own.spin_start_us;
    if (spun_us >= SPIN_US)
        return false;
    /* Yielding does not hand the processor to a caller who has had more than their share of it. */
    if (!own.has_looked && (spun_us >= TIGHT_SPIN_US || own.is_beside_caller)) {
        own.has_looked = true;
        own.is_beside_caller = own.caller && process_processor(own.caller) == sched_getcpu();
    } else if (spun_us >= TIGHT_SPIN_US) {
        sched_yield();
    }
    return !own.is_beside_caller;
}

void escort_wait(struct pollfd *sources, size_t count)
{
    if (!own.is_escort && spin())
        return;
    if (own.is_escort || own.is_beside_caller) {
        int64_t start_us = g_get_monotonic_time();
        if (poll(sources, count, STAY_MS) == 0)
            end_streak();
        own.slow_waits |= g_get_monotonic_time() - start_us > SLOW_WAIT_US;
    } else {
        end_streak();
        poll(sources, count, -1);
    }
}

EscortState escort_watch(void)
{
    static unsigned still_rounds;
    still_rounds = atomic_exchange(&has_moved, false) ? 0 : still_rounds + 1;
    pid_t thread = escort_thread;
    if (thread && still_rounds > 0)
        restore(thread);
    return !thread ? ESCORT_NONE : still_rounds > 1 ? ESCORT_STALLED : ESCORT_ACTIVE;
}
