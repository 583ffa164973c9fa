#include "fs/filesystem.h"

#include "fs/call.h"
#include "fs/handle.h"
#include "fs/snapshot.h"

#include <err.h>
#include <unistd.h>

enum {
    JANITOR_PERIOD_US = 100000,
    SIGNAL_WATCH_PERIOD_US = 10000,
    READER_POLL_US = 2000,
    CANCELLED_READER_GRACE_US = 200000,
};

static bool tidy_up(void *context)
{
    Filesystem *fs = context;
    bool holds_results = snapshot_expire(fs);
    return node_trim(fs) || holds_results;
}

void filesystem_start(Filesystem *fs, CuboidfsStore *store, const char *mount_point)
{
    fs->store = store;
    fs->inner_mount = g_strdup(place_below(mount_point, cuboidfs_path(store)));
    fs->owner = geteuid();
    fs->group = getegid();
    pthread_mutex_init(&fs->lock, NULL);
    fs->store_fd = open(cuboidfs_path(store), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fs->store_fd < 0)
        err(EXIT_FAILURE, "cannot open %s", cuboidfs_path(store));
    clock_gettime(CLOCK_REALTIME, &fs->started);
    node_table_init(fs);
    fs->janitor = chore_new("janitor", JANITOR_PERIOD_US, tidy_up, fs);
    fs->signal_watch = chore_new("signal watch", SIGNAL_WATCH_PERIOD_US, call_watch_signals, fs);
}

static void wait_for_readers(Filesystem *fs, int64_t end_us)
{
    while ((fs->running_calls > 0 || snapshot_has_readers(fs)) && g_get_monotonic_time() < end_us)
        g_usleep(READER_POLL_US);
}

bool filesystem_shut_down(Filesystem *fs)
{
    int64_t drain_end_us = g_get_monotonic_time() + cuboidfs_drain_ms(fs->store) * 1000;
    /* The janitor may wait in the kernel for a lookup, which only a running daemon can end. */
    fs->stopping = true;
    if (!cuboidfs_shutdown(fs->store))
        return false;
    chore_stop(fs->janitor);
    /* A query that ended in time is of no use until its result is read. */
    wait_for_readers(fs, drain_end_us);
    fs->reads_cancelled = true;
    wait_for_readers(fs, g_get_monotonic_time() + CANCELLED_READER_GRACE_US);
    return true;
}

void filesystem_clear(Filesystem *fs)
{
    chore_stop(fs->janitor);
    handle_abandon_all(fs);
    snapshot_drop_repeats(fs);
    node_table_clear(fs);
    chore_free(fs->signal_watch);
    chore_free(fs->janitor);
    close(fs->store_fd);
    g_free(fs->inner_mount);
}
