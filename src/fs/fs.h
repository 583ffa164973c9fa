/* The store as a FUSE filesystem. Both functions print their own failures, and return an exit status. */
#pragma once

#include <stdbool.h>

#define FS_SUBTYPE "cuboidfs"

typedef struct {
    const char *store;
    const char *folder;
    const char *options; /* as after `-o` */
    bool foreground;
} FsMount;

/* Returns once the mount answers; in the foreground, once it is gone. */
int fs_mount(const FsMount *mount);

/* Returns once the daemon is gone. Also removes the mount that a killed daemon left. */
int fs_unmount(const char *folder);
