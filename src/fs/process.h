/* What /proc tells of a caller. Each takes the id of a thread, which may be gone or in another namespace. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool process_is_named(pid_t thread, const char *program);

/* Whether it is ls without -L, which follows a link only to learn how to colour it. */
bool process_is_plain_ls(pid_t thread);

/* Whether a signal that means "stop" waits for it. One that cannot be seen is taken to have such a signal. */
bool process_wants_to_stop(pid_t thread);

/* Where it last ran, or -1. */
int process_processor(pid_t thread);
