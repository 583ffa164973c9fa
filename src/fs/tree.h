/* What each kind of place does when it is looked up, listed or opened. */
#pragma once

#include "fs/entry.h"

/* Finds the call's place, without making it a node. The entry must be zeroed; release its result afterwards. */
int tree_find(Call *call, Entry *entry);
int tree_open(Call *call, struct fuse_file_info *file);
int tree_open_folder(Call *call, struct fuse_file_info *file);
int tree_access(Call *call, int mask);
int tree_read_link(Call *call, char target[PATH_MAX]);
