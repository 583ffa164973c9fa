/* Keeps a thread at hand for a caller who sends request after request, as each step of a path is one.
 *
 * Waking another processor takes longer than answering most requests. So while the machine has one to spare:
 *
 * 1. One thread stays on that caller's processor, under SCHED_IDLE. The kernel takes a processor with only such threads
 *    for idle, so it wakes the caller there and not elsewhere.
 * 2. The thread leaves before it shares work, or starts threads, which would inherit all this.
 * 3. If other threads starve it, or a request takes long, a watchdog gives it its priority back.
 * 4. A process that may not take priority back, for want of CAP_SYS_NICE or RLIMIT_NICE, spins for a moment instead,
 *    unless the caller needs that very processor. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <sys/types.h>

void escort_start(void);
void escort_stop(void);

/* For each request that the calling thread takes. `caller` is 0 if nobody waits for the reply. */
void escort_note_request(pid_t caller);

/* Just before a reply. */
void escort_join(void);

/* Makes the calling thread an ordinary one, until its next reply. */
void escort_leave(void);

/* Returns when a source is ready, or earlier. */
void escort_wait(struct pollfd *sources, size_t count);

/* For a watchdog, which must call it at short intervals from each request on, until it returns ESCORT_NONE. */
typedef enum { ESCORT_NONE, ESCORT_ACTIVE, ESCORT_STALLED } EscortState;
EscortState escort_watch(void);
