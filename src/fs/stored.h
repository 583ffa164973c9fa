/* The files and folders of STORE, passed through so that every way to save works. The engine validates afterwards.
 *
 * The daemon never follows a link: it shows it, and the kernel follows it with the caller's rights. Users other than
 * the owner work on plain files only. */
#pragma once

#include "cuboidfs/files.h"
#include "fs/entry.h"

/* Makes cubes/ and queries/ if it can. */
void stored_make_fixed_folders(const Filesystem *fs);

int stored_find(Call *call, Entry *entry);
/* The attributes of the call's node. False unless it is an open file of STORE, which may have lost its name. */
bool stored_stat_open(const Call *call, Entry *entry);
int stored_access(Call *call, int mask);
int stored_list(Call *call, Listing *listing);
int stored_read_link(Call *call, char target[PATH_MAX]);

int stored_open(Call *call, struct fuse_file_info *file);
/* Also attaches the entry. */
int stored_create(Call *call, mode_t mode, struct fuse_file_info *file, Entry *entry);
/* `file` may be NULL. */
int stored_set_attributes(Call *call, const struct stat *attributes, int which, const struct fuse_file_info *file);

int stored_make_folder(Call *call, mode_t mode);
int stored_make_link(Call *call, const char *target);
/* `flags` as for unlinkat. */
int stored_remove(Call *call, int flags);
int stored_rename(Call *call, Node *folder, const char *name, unsigned flags);
