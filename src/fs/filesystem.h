/* The state of one mount, which every file of this folder shares.
 * Functions here that return an int return 0 or an errno. */
#pragma once

#include "cuboidfs/store.h"
#include "fs/chore.h"

#include <fuse_lowlevel.h>
#include <glib.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

/* Asked of the root folder: starts the shutdown, and gives the daemon's process id. */
#define FILESYSTEM_IOCTL_SHUTDOWN _IOR('c', 0xF5, pid_t)

typedef struct Node Node;

typedef struct {
    bool shared; /* other users may come in */
    bool read_only;
    bool maps_direct_files; /* see connection.h */
    struct fuse_session *session;
    sem_t *stop; /* posted to start the shutdown */

    CuboidfsStore *store;
    int store_fd;
    char *inner_mount; /* the mount point as a path in STORE, if it is one */
    uid_t owner;
    gid_t group;
    struct timespec started;
    Chore *janitor;
    Chore *signal_watch;
    atomic_uint running_calls;
    atomic_bool stopping;
    atomic_bool reads_cancelled;

    pthread_mutex_t lock; /* guards what follows, and every node. Never held while anything slow runs */
    Node *root;
    GHashTable *named_nodes;
    GQueue nodes; /* all but the root, least recently used first */
    GQueue spare_nodes;
    GQueue unopened;          /* nodes that keep a result for an open that may come, oldest first */
    GQueue repeats;           /* answers that the kernel is about to ask for again */
    GQueue handles;           /* open files and folders */
    GQueue interrupted_calls; /* whose callers got a signal */
    /* Of queries, not of generated files, which can be polled while a shutdown waits. */
    unsigned open_results;
    int64_t result_found_us;
    int64_t result_used_us;
    int64_t patient_until_us; /* an open has come too late for its result */
} Filesystem;

extern const struct fuse_lowlevel_ops filesystem_operations;

/* Starts the threads of a filesystem whose fields up to `stop` are set, and the rest zero. */
void filesystem_start(Filesystem *fs, CuboidfsStore *store, const char *mount_point);

/* The one shutdown: refuses, drains, cancels. Requests are still answered afterwards. False if work is still running
 * at the deadline. */
bool filesystem_shut_down(Filesystem *fs);

/* Once no request runs. */
void filesystem_clear(Filesystem *fs);

static inline pthread_mutex_t *filesystem_lock(Filesystem *fs)
{
    pthread_mutex_lock(&fs->lock);
    return &fs->lock;
}

static inline void filesystem_unlock(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

/* Holds the lock until the end of the block. */
#define FILESYSTEM_LOCKED(fs) \
    G_GNUC_UNUSED __attribute__((cleanup(filesystem_unlock))) pthread_mutex_t *held_lock = filesystem_lock(fs)
