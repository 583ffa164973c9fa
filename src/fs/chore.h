/* A thread that does some work once a period while there is any, and otherwise sleeps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Chore Chore;

/* Returns whether to run again after another period. */
typedef bool ChoreWork(void *context);

Chore *chore_new(const char *name, int64_t period_us, ChoreWork *work, void *context);
/* Has the work run within a period. Costs one load if it is due anyway. */
void chore_wake(Chore *chore);
/* Waits for the thread. Waking a stopped chore does nothing. */
void chore_stop(Chore *chore);
void chore_free(Chore *chore);
