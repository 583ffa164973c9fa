/* A model of what a disk holds after a power cut: only bytes that were synced, and either only the names that were
 * synced or all of them. */
#pragma once

#include <glib.h>

/* From now on, remembers each sync. */
void power_start(void);
void power_note_sync(int fd);

/* From now on, each power_cut copies `store` twice into `folder`, with its .cuboidfs as the disk would hold it. */
void power_start_cuts(const char *store, const char *folder);
void power_cut(void);
/* Cuts once more, and returns the paths of all copies; the last two are that cut's. */
GPtrArray *power_stop(void);
