/* A mapped page that was cut off its file, or cannot be read, holds zeros instead of ending the process. */
#pragma once

#include <stdint.h>

/* Holds from the first call on, in threads that do not block SIGBUS. */
void mapping_catch_faults(void);

uint64_t mapping_lost_pages(void);
