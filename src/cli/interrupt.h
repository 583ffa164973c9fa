/* Turns Ctrl-C and SIGTERM into the cancellation of a request, so that its job cleans up. */
#pragma once

#include "cuboidfs/store.h"

void interrupt_watch(CuboidfsRequest *request);
/* Before the request is freed. */
void interrupt_unwatch(void);
/* If a signal came, ends the process by it, which tells a shell to stop its script too. */
void interrupt_pass_on(void);
