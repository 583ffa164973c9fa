/* A store, and the requests that are made of it.
 *
 * Every function of this API may be called from any thread. One that takes an error last returns false or NULL once
 * it has filled it, and has already noted the failure in errors.log. A list of names is sorted, ends with NULL, and is
 * freed with g_strfreev. */
#pragma once

#include "cuboidfs/error.h"

#include <stdbool.h>
#include <sys/types.h>

typedef struct CuboidfsStore CuboidfsStore;

typedef struct {
    /* For a mount: makes the folder and a commented config.ini if they are missing, follows edits and streams, and
     * logs to syslog. It starts threads, so fork first. Otherwise the store does only what it is asked. */
    bool serve;
    bool read_only; /* answers queries, and refuses jobs and edits with EROFS */
    /* Called by the `shutdown` verb. It must not block: have another thread call cuboidfs_shutdown. */
    void (*on_shutdown)(void *context);
    void *context;
    /* Called on a thread that is about to start others or to share work with them. It holds for the whole process. */
    void (*before_threads)(void);
} CuboidfsOptions;

CuboidfsStore *cuboidfs_open(const char *path, const CuboidfsOptions *options, CuboidfsError *error);

/* Absolute, with links resolved. */
const char *cuboidfs_path(const CuboidfsStore *store);

/* Refuses new work, lets running work finish, then cancels it. Returns true as soon as nothing runs. Returns false at
 * the deadline if something still does: then exit without cuboidfs_close. Several threads may call it. */
bool cuboidfs_shutdown(CuboidfsStore *store);

/* How long a shutdown lets work run before it cancels it. */
int64_t cuboidfs_drain_ms(CuboidfsStore *store);

/* Shuts down, if that is still to do. Free every request and ingest first; results may outlive the store. */
void cuboidfs_close(CuboidfsStore *store);

/* Who asks, and the means to stop them. It is cheap, and serves one call at a time. */
typedef struct CuboidfsRequest CuboidfsRequest;

/* The user who opened the store may do everything; others what the `access` settings give them. */
CuboidfsRequest *cuboidfs_request_new(CuboidfsStore *store, uid_t uid);
void cuboidfs_request_free(CuboidfsRequest *request);

/* Makes the request's running call, and every later one, fail with ERROR_CANCELLED. Does not wait. */
void cuboidfs_request_cancel(CuboidfsRequest *request);
