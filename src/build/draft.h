/* A first cube.ini for a source, from what its columns are called and hold. */
#pragma once

#include "base/task.h"

/* Reads every row, so that the draft builds as it is; g_free it. A relative `path` starts at `store_path`.
 * `roots` is as in Source. */
char *draft_definition(const char *store_path, const char *path, const char *const *roots, Task *task, Error *error);
