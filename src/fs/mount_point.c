#include "fs/mount_point.h"

#include "fs/fs.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

char *mount_point_resolve(const char *folder)
{
    g_autofree char *resolved = realpath(folder, NULL);
    if (resolved)
        return g_strdup(resolved);
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    g_autofree char *parent = g_path_get_dirname(absolute), *name = g_path_get_basename(absolute);
    g_autofree char *resolved_parent = strcmp(parent, absolute) == 0 ? g_strdup(parent) : mount_point_resolve(parent);
    return g_build_filename(resolved_parent, name, NULL);
}

bool mount_point_is_mounted(const char *path)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return false;
    bool mounted = false;
    for (const struct mntent *mount; (mount = getmntent(table));)
        if (strcmp(mount->mnt_dir, path) == 0)
            mounted = strcmp(mount->mnt_type, "fuse." FS_SUBTYPE) == 0; /* the last is on top */
    endmntent(table);
    return mounted;
}

bool mount_point_is_stale(const char *path)
{
    struct statx attributes;
    return statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_MODE, &attributes) != 0 &&
           (errno == ENOTCONN || errno == ECONNABORTED);
}

bool mount_point_detach(const char *path)
{
    const char *command[] = {"fusermount3", "-u", "-z", "--", path, NULL};
    g_autofree char *complaint = NULL;
    g_autoptr(GError) error = NULL;
    g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &complaint, NULL, &error);
    if (!mount_point_is_mounted(path))
        return true;
    warnx("cannot unmount %s: %s", path, error ? error->message : g_strchomp(complaint));
    return false;
}
