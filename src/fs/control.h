/* The files `control` and `ingest`. A write that blocks holds up all writers of its inode, so each lookup gets its
 * own. */
#pragma once

#include "fs/entry.h"

int control_file_find(Call *call, Entry *entry);
int control_file_open(Call *call, struct fuse_file_info *file);

int ingest_file_find(Call *call, Entry *entry);
int ingest_file_open(Call *call, struct fuse_file_info *file);
