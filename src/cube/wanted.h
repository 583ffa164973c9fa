/* The cuboids that queries would have liked, which `optimize` learns from. */
#pragma once

#include "cube/cube.h"

/* By name, so that it outlives a build. Lists end with NULL. */
typedef struct {
    const char *const *picked;     /* Field.name of what is filtered to a few values... */
    const char *const *ranged;     /* ...filtered otherwise... */
    const char *const *grouped;    /* ...or only grouped */
    const char *const *aggregates; /* expr_text */
    Grain time_grain;              /* the coarsest that serves, if the time field is among them */
    const Zone *time_zone;         /* in which the query cuts time, or NULL */
    uint64_t count;                /* of queries */
} WantedCuboid;

/* The last thousand or so shapes of one cube's queries. Thread-safe. */
typedef struct WantedLog WantedLog;

WantedLog *wanted_log_new(void);
void wanted_log_free(WantedLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WantedLog, wanted_log_free)

/* Adds what wanted_log_save left there. It only guides `optimize`, so a missing or damaged file counts as empty. */
void wanted_log_load(WantedLog *log, const char *path);
bool wanted_log_verify(const char *path, Error *error);
/* Unless nothing was noted since it was made or loaded. */
bool wanted_log_save(WantedLog *log, const char *path, Error *error);

/* Notes a group-by over the cube's fields, whether a cuboid serves it or not. `filter` may be NULL, and leaves out
 * the cube's row_filter. Does nothing if `log` is NULL. */
void wanted_note(WantedLog *log, const Cube *cube, const Expr *filter, const Expr *const *keys, size_t key_count,
                 const Expr *const *aggregates, size_t aggregate_count);

/* A copy, most often wanted first. */
const WantedCuboid *wanted_list(Arena *arena, WantedLog *log, size_t *count);
