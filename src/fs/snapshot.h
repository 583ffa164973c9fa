/* Query results and generated files.
 *
 * 1. The content is made in the lookup, so that the size is true. The kernel looks the name up at each use.
 * 2. An inode's size never changes, nor does its content while it is open: other content gets another inode.
 * 3. An inode serves one user, as generated files differ between users.
 * 4. A node keeps its result while it is open, and for a second after a lookup. An open that comes later gets ESTALE,
 *    at which the kernel looks the name up again; for half a minute, all results then wait that long.
 * 5. A lookup never replaces the result of one that began later, whose caller may be about to open it. */
#pragma once

#include "fs/entry.h"

/* Makes the entry that of `result`, which it takes over. NULL stands for the failure in `call->error`. */
int snapshot_describe(Entry *entry, const Call *call, const CuboidfsResult *result);

/* The attributes of the call's node. False if it is no snapshot. */
bool snapshot_stat(const Call *call, Entry *entry);

/* As entry_attach. */
Node *snapshot_attach(Entry *entry, const Call *call);

/* When the lookup of a name that the kernel knows fails or gives another inode, the kernel asks again at once. The
 * answer is kept for that, or a query would run twice, and a cancelled one start again.
 * Returns the failure to reply with. */
int snapshot_note_failure(const Call *call, int failure);
bool snapshot_take_repeat(const Call *call, Entry *entry, int *failure);
void snapshot_drop_repeats(Filesystem *fs);

int snapshot_open(Call *call, struct fuse_file_info *file);

/* Releases the results that nobody came for. Returns whether any are left. */
bool snapshot_expire(Filesystem *fs);

/* Whether a query's result is being read, or about to be. */
bool snapshot_has_readers(Filesystem *fs);
