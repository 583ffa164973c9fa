/* The store and its requests, as the rest of this folder sees them.
 *
 * Locks are taken in this order: the jobs', a cube's refresh lock, the top level's, the watcher's, the store's.
 * The cache, the journal and the identities have locks of their own, under which no other is taken. */
#pragma once

#include "base/file.h"
#include "base/format.h"
#include "base/lock.h"
#include "base/task.h"
#include "base/thread.h"
#include "base/zone.h"
#include "cuboidfs/control.h"
#include "cuboidfs/files.h"

#include <stdatomic.h>

typedef struct Cache Cache;
typedef struct Entry Entry;
typedef struct GuestEdit GuestEdit;
typedef struct Identities Identities;
typedef struct Jobs Jobs;
typedef struct Journal Journal;
typedef struct Keeper Keeper;
typedef struct Presence Presence;
typedef struct Watcher Watcher;

typedef struct {
    _Atomic uint64_t queries, cache_hits, query_failures, query_us, ingested_bytes;
} Counters;

struct CuboidfsStore {
    CuboidfsOptions options;
    char *path;
    char *data_path; /* STORE/.cuboidfs */
    char *server;    /* names this process among those that use the store */
    uid_t owner;
    Budget *budget;
    Counters counters;

    Cache *cache;
    Cache *pages; /* the latest content of each generated file */
    Identities *identities;
    Jobs *jobs;
    Journal *journal;
    Entry *top;
    Watcher *watcher; /* these three only for a mount */
    Keeper *keeper;
    Presence *presence;
    _Atomic bool has_lost_engine; /* for the keeper: it may have left ingested rows that it had not absorbed */

    _Atomic int64_t stopping_since_us;   /* 0 until a shutdown starts */
    _Atomic int64_t cancelling_since_us; /* 0 until it cancels all work; set under the lock */

    pthread_mutex_t lock; /* guards what follows, and is never held across a system call that may wait */
    pthread_cond_t changed;
    GHashTable *entries;    /* by name; an entry lasts as long as the store */
    GHashTable *statements; /* parsed SQL, by its text */
    size_t statement_bytes;
    GQueue works;
    uint64_t last_work_id;
};

struct CuboidfsRequest {
    CuboidfsStore *store;
    uid_t uid;
    _Atomic bool is_cancelled;
    Task *task; /* of the running call; guarded by the store's lock */
    void (*show_progress)(void *context, const CuboidfsProgress *progress);
    void *progress_context;
    GuestEdit *edit;
};

/* A guest is any user but the one who opened the store. */
static inline bool request_is_guest(const CuboidfsRequest *request)
{
    return request->uid != request->store->owner;
}

/* False once the request is cancelled. */
bool request_check(const CuboidfsRequest *request, Error *error);

/* False once a shutdown has started. */
bool store_check_open(const CuboidfsStore *store, Error *error);
/* False then too, and if the store is read-only. */
bool store_check_writable(const CuboidfsStore *store, Error *error);

/* An instant as a clock in `zone` shows it, to the second. Returns `text`. */
const char *clock_text(char text[FORMAT_MAX], int64_t instant_us, const Zone *zone);

/* When the file or its attributes last changed, as an instant; 0 if it is missing. */
int64_t file_changed_us(const char *path);

/* The names in a folder, sorted, without those that start with a dot. None if it cannot be read. */
char **folder_names(const char *path);

/* Sorts the array's texts, and makes a list of them. */
char **names_finish(GPtrArray *names);
