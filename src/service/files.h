/* Making and removing a cube's folder. */
#pragma once

#include "service/catalog.h"

bool cube_check_makeable(CuboidfsRequest *request, const char *name, Error *error);
bool cube_make(CuboidfsStore *store, const char *name, const char *definition, Error *error);

/* Removes the editable files and the folder, but no data. */
bool cube_remove(Entry *entry, Error *error);
