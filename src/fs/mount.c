/* The life of the daemon. Whatever ends it posts `stop`, and the main thread then runs the one shutdown. */
#include "fs/connection.h"
#include "fs/escort.h"
#include "fs/fs.h"
#include "fs/loop.h"
#include "fs/mount_point.h"
#include "fs/stored.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct {
    const char *store;
    char *path;
    GPtrArray *options; /* for libfuse */
    bool read_only;
    bool shared;
    int ready_fd; /* -1 in the foreground */
} Daemon;

static sem_t stop;

static void on_signal(G_GNUC_UNUSED int number)
{
    sem_post(&stop);
}

static void on_shutdown_verb(G_GNUC_UNUSED void *context)
{
    sem_post(&stop);
}

/* Handlers, as the programs that jobs start would inherit a signal mask. */
static void catch_signals(void)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    sem_init(&stop, 0, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max});
}

static void read_options(Daemon *daemon, const char *text)
{
    g_auto(GStrv) options = g_strsplit(text, ",", 0);
    for (char **option = options; *option; option++) {
        if (strcmp(*option, "ro") == 0 || strcmp(*option, "rw") == 0)
            daemon->read_only = strcmp(*option, "ro") == 0;
        daemon->shared |= strcmp(*option, "allow_other") == 0 || strcmp(*option, "allow_root") == 0;
        if (**option && strcmp(*option, "dev") != 0 && strcmp(*option, "suid") != 0)
            g_ptr_array_add(daemon->options, g_strdup(*option));
    }
}

static struct fuse_session *new_session(const Daemon *daemon, Filesystem *fs)
{
    g_autofree char *source = g_strconcat("fsname=", daemon->store, NULL);
    g_autofree char *options = NULL;
    fuse_opt_add_opt_escaped(&options, source);
    for (unsigned i = 0; i < daemon->options->len; i++)
        fuse_opt_add_opt(&options, daemon->options->pdata[i]);
    fuse_opt_add_opt(&options, "nosuid,nodev,auto_unmount,subtype=" FS_SUBTYPE);
    char *words[] = {FS_SUBTYPE, "-o", options, NULL};
    struct fuse_args arguments = FUSE_ARGS_INIT(G_N_ELEMENTS(words) - 1, words);
    struct fuse_session *session =
        fuse_session_new(&arguments, &filesystem_operations, sizeof filesystem_operations, fs);
    fuse_opt_free_args(&arguments);
    return session;
}

static void redirect(int fd, int to)
{
    if (dup2(to, fd) < 0)
        err(EXIT_FAILURE, "cannot redirect descriptor %d", fd);
}

static void silence(int fd)
{
    int null = open("/dev/null", O_RDWR);
    redirect(fd, null);
    if (null != fd)
        close(null);
}

static void report_ready(const Daemon *daemon)
{
    if (daemon->ready_fd < 0)
        return;
    silence(STDERR_FILENO);
    if (chdir("/") != 0 || write(daemon->ready_fd, "", 1) != 1)
        sem_post(&stop);
    close(daemon->ready_fd);
}

static void serve_store(const Daemon *daemon, Filesystem *fs, CuboidfsStore *store)
{
    filesystem_start(fs, store, daemon->path);
    if (!fs->read_only)
        stored_make_fixed_folders(fs);
    Loop *loop = loop_start(fs->session, &stop);
    report_ready(daemon);
    while (sem_wait(&stop) != 0)
        continue;
    if (!filesystem_shut_down(fs)) {
        if (mount_point_is_mounted(daemon->path))
            mount_point_detach(daemon->path);
        _exit(EXIT_FAILURE);
    }
    loop_stop(loop);
    fuse_session_unmount(fs->session);
    filesystem_clear(fs);
    cuboidfs_close(store);
}

static CuboidfsStore *open_store(const Daemon *daemon, Filesystem *fs)
{
    if (!connection_greet(fs->session, &fs->maps_direct_files)) {
        warnx("the kernel does not answer on %s", daemon->path);
        return NULL;
    }
    CuboidfsOptions options = {
        .serve = true, .read_only = daemon->read_only, .on_shutdown = on_shutdown_verb, .before_threads = escort_leave};
    CuboidfsError error;
    CuboidfsStore *store = cuboidfs_open(daemon->store, &options, &error);
    if (!store)
        warnx("%s", cuboidfs_error_text(&error, (char[CUBOIDFS_ERROR_TEXT_MAX]){0}));
    return store;
}

/* The mount comes before any thread, as libfuse forks for it and allocates in the child. */
static int serve(const Daemon *daemon)
{
    catch_signals();
    raise_file_limit();
    Filesystem fs = {.shared = daemon->shared, .read_only = daemon->read_only, .stop = &stop};
    fs.session = new_session(daemon, &fs);
    if (!fs.session)
        return EXIT_FAILURE;
    bool mounted = fuse_session_mount(fs.session, daemon->path) == 0;
    CuboidfsStore *store = mounted ? open_store(daemon, &fs) : NULL;
    if (store)
        serve_store(daemon, &fs, store);
    else if (mounted)
        fuse_session_unmount(fs.session);
    fuse_session_destroy(fs.session);
    return store ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int wait_until_ready(int ready_fd, int messages_fd)
{
    char byte;
    bool ready = read(ready_fd, &byte, 1) == 1;
    char messages[4096];
    ssize_t bytes = pread(messages_fd, messages, sizeof messages, 0);
    if (bytes > 0)
        fwrite(messages, 1, bytes, stderr);
    else if (!ready)
        warnx("the daemon ended before it had mounted");
    return ready ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The fusermount3 that watches over the mount inherits the daemon's standard streams. Were they the caller's, a
 * `$(cuboidfs ...)` would never end. So messages go to a file in memory, which the parent prints. */
static int serve_in_background(Daemon *daemon)
{
    int ready[2];
    int messages_fd = memfd_create("messages", MFD_CLOEXEC);
    pid_t child = messages_fd < 0 || pipe2(ready, O_CLOEXEC) != 0 ? -1 : fork();
    if (child < 0)
        err(EXIT_FAILURE, "cannot start the daemon");
    close(ready[child ? 1 : 0]);
    if (child)
        return wait_until_ready(ready[0], messages_fd);
    setsid();
    silence(STDIN_FILENO);
    silence(STDOUT_FILENO);
    redirect(STDERR_FILENO, messages_fd);
    close(messages_fd);
    daemon->ready_fd = ready[1];
    return serve(daemon);
}

static char *prepare_mount_point(const char *folder)
{
    if (g_str_has_prefix(folder, "/dev/fd/")) /* mount.fuse3 has mounted already, for drop_privileges */
        return g_strdup(folder);
    g_autofree char *path = mount_point_resolve(folder);
    if (mount_point_is_stale(path) && mount_point_is_mounted(path) && !mount_point_detach(path))
        return NULL;
    if (mount_point_is_mounted(path)) {
        warnx("a cuboidfs is already mounted on %s", folder);
        return NULL;
    }
    g_autofree char *data = g_build_filename(path, ".cuboidfs", NULL);
    if (g_file_test(data, G_FILE_TEST_IS_DIR)) {
        warnx("%s is a store; to mount it, name it first, and then a folder to mount it on", folder);
        return NULL;
    }
    if (g_mkdir_with_parents(path, 0777) != 0) {
        warn("cannot make the folder %s", folder);
        return NULL;
    }
    return mount_point_resolve(path);
}

int fs_mount(const FsMount *mount)
{
    g_autofree char *path = prepare_mount_point(mount->folder);
    if (!path)
        return EXIT_FAILURE;
    g_autofree char *store = mount_point_resolve(mount->store);
    if (place_below(store, path)) {
        warnx("a mount on %s would hide the store %s; choose another folder", path, store);
        return EXIT_FAILURE;
    }
    g_autoptr(GPtrArray) options = g_ptr_array_new_with_free_func(g_free);
    Daemon daemon = {.store = store, .path = path, .options = options, .ready_fd = -1};
    read_options(&daemon, mount->options);
    return mount->foreground ? serve(&daemon) : serve_in_background(&daemon);
}
