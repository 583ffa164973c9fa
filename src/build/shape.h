/* A cuboid as the cuboid stage sees it: by fields and trees, where the manifest has names. */
#pragma once

#include "build/cuboids.h"

/* One run of the cuboid stage. */
typedef struct {
    Arena *arena;
    const Cube *cube;
    const CuboidJob *job;
    const Zone *zone; /* in which instants are floored; NULL if times do not shift */
    uint64_t flat_rows, flat_bytes;
    Relation closed, open;     /* the flat table, divided by FlatState.is_open */
    const char **fingerprints; /* for each field: of all but the source rows that its values depend on */
    bool *reads_time;          /* for each field: it is the time field, or is derived from it */
} Stage;

void stage_start(Stage *stage, Arena *arena, const Cube *cube, const CuboidJob *job);
void stage_log(const Stage *stage, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Of a text and of what the tree, which may be NULL, depends on. */
const char *stage_fingerprint(const Stage *stage, const char *text, const Expr *expr);
/* Gives the state the dictionaries of the texts that expressions make, as they are now. */
bool stage_save_dictionaries(const Stage *stage, CubeState *state, Error *error);
/* The bytes that the cuboids which nobody declared may take. */
double stage_budget_bytes(const Stage *stage);

/* Its lists are grown only by the functions below. */
typedef struct {
    const char *name;
    CuboidOrigin origin;
    uint32_t *keys; /* fields, in sort order */
    size_t key_count;
    Grain time_grain;
    const Expr **aggregates;
    size_t aggregate_count;
    uint32_t bucket_key;
    uint64_t bucket_count; /* 0: its own key */

    RunState *runs;
    size_t run_count;
} Shape;

typedef struct {
    Shape *items;
    size_t count;
} Shapes;

void shapes_add(const Stage *stage, Shapes *shapes, Shape shape);
/* "planned-3": the origin and the first number that no shape has. */
const char *shapes_free_name(const Stage *stage, Shapes shapes, CuboidOrigin origin);

/* What the learned ones among them leave of the budget. */
double shapes_planner_bytes(const Stage *stage, Shapes shapes);

/* Adds nothing twice, and an extended column's host in its place. `grain` counts only for the time field. */
void shape_add_key(const Stage *stage, Shape *shape, uint32_t field, Grain grain);
/* Adds each aggregate in the tree, if the shape lacks it. */
void shape_add_aggregates(const Stage *stage, Shape *shape, const Expr *expr);
/* Of every measure; without `with_states`, only those that are held in machine words. */
void shape_add_measures(const Stage *stage, Shape *shape, bool with_states);

bool shape_has_key(const Shape *shape, uint32_t field);
/* The value that it stores for a field, as a tree over exact or more finely floored fields. */
const Expr *shape_key_expr(const Stage *stage, const Shape *shape, uint32_t field);
/* With no runs. */
Relation shape_relation(const Stage *stage, const Shape *shape);
/* With its runs, which stay open as long as the arena. */
bool shape_open(const Stage *stage, const Shape *shape, Arena *arena, Relation *relation, Error *error);
/* Whether `part` can be made from `whole`, with the same content as from the flat table. */
bool shape_gives(const Stage *stage, const Shape *whole, const Shape *part);
uint64_t shape_rows(const Shape *shape);
uint64_t shape_bytes(const Shape *shape);

/* Equal for two shapes that hold the same, given the same source rows. */
const char *shape_fingerprint(const Stage *stage, const Shape *shape);
CuboidState shape_to_state(const Stage *stage, const Shape *shape);
/* Without its runs. False if the cube no longer has what it names. */
bool shape_from_state(const Stage *stage, const CuboidState *state, Shape *shape);
