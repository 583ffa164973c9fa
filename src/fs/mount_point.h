/* The folder that is mounted on, as seen from outside. */
#pragma once

#include <stdbool.h>

/* Absolute, with links resolved, even if it is missing or a stale mount is in the way. g_free it. */
char *mount_point_resolve(const char *folder);

/* Whether a cuboidfs is mounted there, alive or not. */
bool mount_point_is_mounted(const char *path);
bool mount_point_is_stale(const char *path);

/* Unmounts, whoever is still inside. Prints why it could not. */
bool mount_point_detach(const char *path);
