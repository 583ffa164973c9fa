/* Converting Apache Kylin's metadata. */
#pragma once

#include "cuboidfs/error.h"

#include <stdbool.h>

/* Writes a cube.ini for each cube whose JSON is below `folder`, and adds kylin.properties to the store's config.ini.
 * It replaces no file. `report` gets a line for each file that it writes and for all that it cannot carry over. */
bool cuboidfs_import_kylin(const char *folder, const char *store, void (*report)(void *context, const char *line),
                           void *context, CuboidfsError *error);
