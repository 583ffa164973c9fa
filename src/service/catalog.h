/* The cubes of a store, and what is in force for each.
 *
 * A request works with a view, which never changes. Getting one costs a single system call while the watcher has
 * heard of nothing. Otherwise, and at least twice a second for the sake of links and network filesystems, the files
 * are read again. */
#pragma once

#include "build/build.h"
#include "build/report.h"
#include "service/document.h"

/* The top level has config.ini in the place of override.ini, and no definition. */
typedef enum { FILE_SETTINGS, FILE_DEFINITION, FILE_COUNT } EditableFile;

typedef struct {
    Entry *entry;
    uint64_t version;   /* no two views have the same */
    bool exists;        /* its folder does */
    int64_t changed_us; /* the instant when its answers last may have changed */

    const char *texts[FILE_COUNT];   /* in force, or NULL */
    const Error *faults[FILE_COUNT]; /* NULL for a valid file */
    const Settings *settings;
    bool admits_guests; /* false if invalid settings have no valid version to stand in for them */
    BuildSite site;
    char **cube_names; /* of the top level: the names in cubes/ */

    Cube *cube; /* NULL if it is not built or cannot be opened, as `cube_error` says */
    const Error *cube_error;
    ReportTotals totals;

    Arena *arena;
    uint64_t config_version; /* of the top level's view when config.ini last changed */
    _Atomic unsigned references;
} View;

typedef enum { FOLLOW_INGEST, FOLLOW_TOPIC, FOLLOW_FILES, FOLLOW_RUNS, FOLLOWER_ROLE_COUNT } FollowerRole;

typedef struct {
    bool is_running;
    bool is_called; /* since its round began */
    char *error;    /* of its last round, or NULL */
} FollowerState;

struct Entry {
    CuboidfsStore *store;
    char *name; /* NULL for the top level */
    char *path; /* of the folder with its editable files */
    char *ingest_path;
    Folder *folder;
    WantedLog *wanted;
    _Atomic uint64_t change_count;
    _Atomic uint64_t listing_count; /* of the top level: changes in cubes/, which concern no other cube */
    _Atomic bool has_backlog;       /* ingested rows that an earlier process left */

    uint64_t tended_version; /* the keeper's own */

    pthread_mutex_t refresh_lock;
    Document documents[FILE_COUNT]; /* guarded by that lock */

    /* Guarded by the store's lock. */
    View *view;
    uint64_t seen_change_count;
    int64_t trusted_until_us;
    DocumentState state;
    FollowerState followers[FOLLOWER_ROLE_COUNT];
    Task *compaction; /* while one runs */
};

typedef enum {
    VIEW_NOW,     /* for an editor's own steps */
    VIEW_WRITTEN, /* for a lookup beside the files, which may keep an editor from making a missing one anew */
    VIEW_SAVED,   /* first gives any save that is under way a moment to end */
} ViewTiming;

void catalog_open(CuboidfsStore *store);
void catalog_close(CuboidfsStore *store);

View *entry_view(Entry *entry, ViewTiming timing);

/* `name` may be NULL for the top level. ERROR_UNKNOWN_NAME if there is no such cube. */
View *catalog_view(CuboidfsStore *store, const char *name, ViewTiming timing, Error *error);

/* Of every cube, in order of name. */
GPtrArray *catalog_views(CuboidfsStore *store, ViewTiming timing);

/* For the keeper: the view, read anew only if the entry is known to have changed. Sets `is_unsettled` if a file will
 * need another look though no event says so. */
View *entry_tend(Entry *entry, bool *is_unsettled);

/* .cuboidfs/cubes/NAME/PART; g_free it. */
char *catalog_data_path(const CuboidfsStore *store, const char *name, const char *part);

/* Makes an entry for each cube that the top level lists. */
void catalog_discover(const View *top);
/* Of every cube that was ever seen. */
GPtrArray *catalog_entries(CuboidfsStore *store);

void view_unref(View *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_unref)

/* The definition in force, which may be newer than the built one. */
const Definition *view_definition(const View *view, Arena *arena, Error *error);

/* Fails with the fault of config.ini, override.ini or cube.ini, if any is invalid. */
bool view_check_valid(const View *view, Error *error);
