/* Hears of changes to files, so that a request need not look at them. Every function accepts a NULL watcher, which
 * hears nothing. */
#pragma once

#include "service/service.h"

#include <sys/inotify.h>

/* Runs under the watcher's lock. `name` is NULL if the event concerns the folder itself, or if events were lost.
 * Returns whether the event matters. */
typedef bool WatchHandler(void *context, const char *name, uint32_t mask);

Watcher *watcher_new(Error *error);
void watcher_free(Watcher *watcher);

/* Replaces any handler that the folder had. False if it cannot be watched. */
bool watcher_add(Watcher *watcher, const char *folder, uint32_t mask, WatchHandler *handler, void *context);

/* Once this returns, every change made before the call has been handled. One system call if there was none. */
void watcher_catch_up(Watcher *watcher);

/* For one thread: sleeps until an event that matters, watcher_wake, or the timeout, which is -1 for none. */
void watcher_wait(Watcher *watcher, int timeout_ms);
void watcher_wake(Watcher *watcher);
