/* Making and removing a cube's folder. */
#pragma once

#include "service/catalog.h"

/* The `create` verb: makes a cube whose definition is drafted from the source at `path`. */
bool cube_create(CuboidfsRequest *request, const char *name, const char *path, Error *error);

/* Removes the editable files and the folder, but no data. */
bool cube_remove(Entry *entry, Error *error);
