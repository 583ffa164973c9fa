/* Takes requests from the kernel and runs them.
 *
 * 1. A request runs to its end on the thread that read it, however long it blocks: nothing is handed over.
 * 2. At most one thread waits for requests, so that one caller talks to one warm thread.
 * 3. Each millisecond a watchdog looks whether requests wait while no thread does, and then summons another.
 * 4. With no requests, no thread runs. */
#pragma once

#include <fuse_lowlevel.h>
#include <semaphore.h>

enum { LOOP_WRITE_BYTES = 1 << 20 }; /* the largest write that the kernel may send */

typedef struct Loop Loop;

/* The session must be mounted and greeted. `ended` is posted if the kernel ends it. */
Loop *loop_start(struct fuse_session *session, sem_t *ended);

/* Waits for the requests that are running, and frees the loop. */
void loop_stop(Loop *loop);
