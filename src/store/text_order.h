/* Sorting many texts by their bytes. */
#pragma once

#include "base/memory.h"

/* The texts' indexes, in order of the texts; memory_free it. */
uint32_t *text_order(const Slice *texts, size_t count, Budget *budget, Error *error);
