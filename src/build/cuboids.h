/* The last stage of a build: choosing cuboids and bringing them up to date with the flat table. */
#pragma once

#include "config/settings.h"
#include "cube/cube.h"
#include "cube/wanted.h"

typedef struct Spark Spark;

typedef struct {
    Task *task;
    const Settings *settings;
    /* Tables laid out as the flat ones, with just the closed rows that the state's cuboids lack.
     * The cube's flat table has these rows too. */
    Table *const *added;
    size_t added_count;
    bool has_new_open_rows; /* or has lost some */

    bool merge;      /* leave one run in each cuboid or bucket */
    bool is_hurried; /* streamed rows wait for it */
    /* For `optimize`, both: the cube's recent queries, and those that are saved. Otherwise NULL. */
    WantedLog *recent, *saved;

    Spark *spark; /* NULL for a local build */

    /* Either may be NULL. Called on the calling thread. */
    void (*log)(void *context, const char *line);
    void (*progress)(void *context, double fraction);
    /* Whether to leave undone what only tidies up, and would rewrite so many rows. */
    bool (*defers)(void *context, uint64_t row_count);
    void *context;
} CuboidJob;

/* Forgets what the cuboids hold, but not which they are. Call it before cube_bind if rows were removed from the flat
 * table, its codes changed, or a cuboid is damaged. Changes of definition, type, lookup or zone need no call. */
void cuboids_invalidate(CubeState *state);

/* `cube` is `state` as cube_bind gave it, with its lookups and extended tables, and the folder is locked. What it
 * adds to the state lives in `arena`. With nothing to do it reads no table and leaves state_encode's bytes alone. */
bool cuboids_update(Arena *arena, const Cube *cube, CubeState *state, const CuboidJob *job, Error *error);
