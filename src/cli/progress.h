/* A progress bar on standard error. */
#pragma once

#include "cuboidfs/control.h"

/* Does nothing unless standard error is a terminal. */
void progress_attach(CuboidfsRequest *request);
void progress_clear(void);
