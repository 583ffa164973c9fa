/* Sorting many texts by their bytes. */
#pragma once

#include "base/task.h"

/* The texts' indexes, in order of the texts; memory_free it. */
uint32_t *text_order(const Slice *texts, size_t count, Budget *budget, Task *task, Error *error);
