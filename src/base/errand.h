/* A call into a library that may wait long and cannot be interrupted, made so that its task can still stop. */
#pragma once

#include "base/task.h"

/* Runs `call(context)` on a thread of its own, whether or not the task has stopped, and waits for it.
 * False if the task stops and the call does not end soon. `context` then belongs to that thread, which passes it to
 * `discard`, unless that is NULL. So neither function may touch anything that ends with the task. */
bool errand_run(Task *task, void (*call)(void *), void (*discard)(void *), void *context, Error *error);
