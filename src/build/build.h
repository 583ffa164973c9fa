/* Everything that changes a cube's stored data. Each request ends in one commit, or changes nothing;
 * streamed rows go in with commits of their own, also while it runs. */
#pragma once

#include "config/definition.h"
#include "config/settings.h"
#include "cube/wanted.h"

typedef enum {
    BUILD_UPDATE,  /* the `build` verb */
    BUILD_REFRESH, /* `argument` is a range of times, or NULL */
    BUILD_MERGE,   /* likewise */
    BUILD_FORGET,  /* `argument` is a source, as sources.csv names it */
    BUILD_PURGE,
    BUILD_OPTIMIZE,
    /* The rest are no user's verbs. */
    BUILD_ABSORB,  /* adds what the streams hold, and looks at no file. Does nothing if the cube was never built */
    BUILD_TIDY,    /* does the chores that a hurried request left. Likewise */
    BUILD_COMPACT, /* the same, and leaves one run in each cuboid */
} BuildVerb;

/* Each is optional, and may be called from any of the task's threads, but never from two at once. */
typedef struct {
    void (*log)(void *context, const char *line);
    /* A step starts, which ends the one before it. */
    void (*step)(void *context, const char *name);
    /* Of the whole request, from 0 to 1. */
    void (*progress)(void *context, double fraction);
    void *context;
} BuildObserver;

/* Where a cube's data comes from and goes to. */
typedef struct {
    const char *name;
    const char *store_path;  /* relative source paths start here */
    const char *ingest_path; /* a folder for the ingest log, outside `folder`; made when first needed */
    Folder *folder;
    /* A source whose `path` is one of these must lie below one of `roots`. Both end with NULL, or are NULL. */
    const char *const *confined_paths, *const *roots;
} BuildSite;

/* Each commit costs some syncs, so streamed rows gather for this long between two; and for longer after a failure. */
#define STREAM_ROUND_US (SECOND_US / 5)
#define STREAM_RETRY_US (2 * SECOND_US)

typedef struct Feed Feed;

typedef struct {
    BuildVerb verb;
    const char *argument;
    bool force;      /* goes on although rows that cannot be read again are lost */
    bool is_hurried; /* for BUILD_ABSORB: long chores are left undone, as CubeState.has_chores then says */
    BuildSite site;
    /* For BUILD_UPDATE and BUILD_REFRESH. The other verbs keep the definition that was last built. */
    const Definition *definition;
    const Settings *settings;
    WantedLog *recent, *saved; /* for BUILD_OPTIMIZE, as in CuboidJob */
    const Feed *feed;          /* for BUILD_ABSORB: messages from Kafka (build/feed.h), or NULL */
    Task *task;
    BuildObserver observer;
} BuildRequest;

/* Takes the folder's lock, waiting for any other builder. Commits nothing if there is nothing to do.
 * BUILD_PURGE also removes the ingest log, and leaves a cube that is not built; `drop` starts with it. */
bool build_run(const BuildRequest *request, Error *error);

/* What BUILD_COMPACT would rewrite. */
uint64_t build_bytes_to_compact(const Cube *cube);

/* Whether the definition or a source file differs from what `cube` was built from. Reads no file's content. */
bool build_is_stale(const BuildSite *site, const Cube *cube, const Definition *definition);
