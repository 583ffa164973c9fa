#include "fs/filesystem.h"
#include "fs/fs.h"
#include "fs/mount_point.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ask_to_shut_down(const char *path, pid_t *daemon)
{
    int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return errno;
    int failure = ioctl(root, FILESYSTEM_IOCTL_SHUTDOWN, daemon) == 0 ? 0 : errno;
    close(root);
    return failure;
}

static void wait_for_exit(pid_t process)
{
    int fd = syscall(SYS_pidfd_open, process, 0);
    if (fd < 0)
        return;
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
    close(fd);
}

int fs_unmount(const char *folder)
{
    g_autofree char *path = mount_point_resolve(folder);
    if (!mount_point_is_mounted(path)) {
        warnx("no cuboidfs is mounted on %s", folder);
        return EXIT_FAILURE;
    }
    pid_t daemon = 0;
    int failure = ask_to_shut_down(path, &daemon);
    if (!failure)
        wait_for_exit(daemon);
    /* What is left is the mount of a daemon that died or may not unmount, or one that does not let the caller in.
     * That one shuts down when it loses its mount. */
    return !mount_point_is_mounted(path) || mount_point_detach(path) ? EXIT_SUCCESS : EXIT_FAILURE;
}
