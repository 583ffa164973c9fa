/* One change of a cube in the making, which every stage of a build is given. */
#pragma once

#include "build/build.h"
#include "build/cuboids.h"
#include "source/source.h"

typedef struct {
    const BuildRequest *request;
    Task *task;
    Folder *folder;
    Arena *arena; /* of the calling thread; lasts until the commit */
    const Definition *definition;
    const Definition *old_definition; /* NULL if the cube is not built */
    const CubeState *old;             /* as last committed; empty if the cube is not built */
    Generation *generation;           /* that it started from, or NULL */
    Slice old_content;                /* the same, encoded */
    CubeState *state;                 /* what will be committed */
    Spark *spark;                     /* NULL for a local build */

    /* While streamed lines are absorbed: those that must become rejects in the next attempt. Otherwise NULL. */
    GHashTable *refusals;

    bool has_new_definition, has_damage;
    bool has_new_names; /* of files */
    bool may_have_unused_texts;
    bool has_lost_rows, has_lost_open_rows; /* rows of `old` were removed, by FlatState.is_open */
    /* What was derived from the rows of `old`, such as an extended column, may differ for other reasons: a new
     * definition, lookup or type. */
    bool has_new_meaning;
} Build;

void build_log(const Build *build, const char *format, ...) G_GNUC_PRINTF(2, 3);
void build_step(const Build *build, const char *name);
/* Whether a chore that would rewrite so many rows is left to BUILD_TIDY, which the state then asks for. */
bool build_defers(const Build *build, uint64_t row_count);
/* Of reading the sources, and of the cuboid stage: each from 0 to 1. */
void build_progress_reading(const Build *build, double fraction);
void build_progress_cuboids(const Build *build, double fraction);

/* For the fact's or a lookup's keys; the first has no settings. */
Source site_source(const BuildSite *site, const SourceSpec *spec, Task *task);
Source build_source(const Build *build, const SourceSpec *spec);

/* Causes by line number. */
GHashTable *refusals_new(void);
void refusals_add(GHashTable *refusals, uint64_t line, const char *cause);

/* It is closed with the arena. */
Table *build_open_table(Arena *arena, Folder *folder, const char *const *files, Error *error);
Dictionary *build_open_dictionary(Arena *arena, Folder *folder, const char *const *files, Error *error);

/* A list that ends with NULL, copied; and such a list as Names. */
const char *const *texts_copy(Arena *arena, const char *const *texts);
Names texts_as_names(const char *const *texts);

/* The column that holds event times, or NULL. */
const StoredColumn *build_time_column(const StoredColumn *columns, size_t count);
