/* JSON Lines. A nested field is the column "outer.inner"; an array or object that is asked for whole is its text. */
#pragma once

#include "source/input.h"

enum { JSON_DEPTH_MAX = 64, JSON_NAME_MAX_BYTES = 1024 };

/* The names of the fields in `lines` that hold no object, in order of their first use. Bad lines are passed over. */
size_t json_find_names(Arena *arena, Slice lines, const char ***names);
