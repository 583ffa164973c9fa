/* Making and removing a cube's folder. */
#pragma once

#include "service/catalog.h"

/* The `create` verb makes a cube's folder at once. Its job then drafts the definition from the source at `path`, as
 * far as `uid` may read it, or else unmakes the cube. Neither touches a definition that was saved meanwhile. */
bool cube_make(CuboidfsRequest *request, const char *name, Error *error);
bool cube_draft(Entry *entry, uid_t uid, const char *path, Task *task, Error *error);
void cube_unmake(Entry *entry);

/* Removes the editable files and the folder, but no data. */
bool cube_remove(Entry *entry, Error *error);
