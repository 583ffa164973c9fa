#include "build/cuboids.h"

#include "build/choose.h"
#include "build/context.h"
#include "build/increments.h"

/* The planner chooses again once the flat table has grown or shrunk so many times. */
enum { REPLAN_GROWTH = 2 };

void cuboids_invalidate(CubeState *state)
{
    for (size_t i = 0; i < state->cuboid_count; i++) {
        state->cuboids[i].runs = NULL;
        state->cuboids[i].run_count = 0;
    }
    state->dictionaries = NULL;
    state->dictionary_count = 0;
}

/* Gives each shape that has none the runs of the state's cuboid with the same content. No two get the same. */
static void inherit_runs(const Stage *stage, CubeState *state, Shapes shapes)
{
    for (size_t i = 0; i < shapes.count; i++) {
        Shape *shape = &shapes.items[i];
        const char *fingerprint = shape_fingerprint(stage, shape);
        for (size_t old = 0; old < state->cuboid_count && shape->run_count == 0; old++) {
            CuboidState *cuboid = &state->cuboids[old];
            if (strcmp(cuboid->fingerprint, fingerprint) != 0)
                continue;
            for (size_t run = 0; run < cuboid->run_count; run++)
                ARENA_PUSH(stage->arena, shape->runs, shape->run_count, cuboid->runs[run]);
            cuboid->run_count = 0;
        }
    }
}

static void keep_chosen(const Stage *stage, const CubeState *state, CuboidOrigin origin, Shapes *shapes)
{
    for (size_t i = 0; i < state->cuboid_count; i++) {
        Shape shape;
        if (state->cuboids[i].origin == origin && shape_from_state(stage, &state->cuboids[i], &shape))
            shapes_add(stage, shapes, shape);
    }
}

static bool plan(const Stage *stage, CubeState *state, Shapes *shapes, Error *error)
{
    const char *fingerprint = planner_fingerprint(stage);
    bool is_current = g_strcmp0(state->plan_fingerprint, fingerprint) == 0 &&
                      stage->flat_rows <= REPLAN_GROWTH * state->plan_rows &&
                      state->plan_rows <= REPLAN_GROWTH * stage->flat_rows;
    if (is_current || stage->job->defers(stage->job->context, stage->flat_rows)) {
        keep_chosen(stage, state, CUBOID_PLANNED, shapes);
        return true;
    }
    state->plan_fingerprint = fingerprint;
    state->plan_rows = stage->flat_rows;
    inherit_runs(stage, state, *shapes);
    return choose_planned(stage, shapes, error);
}

static bool choose(const Stage *stage, CubeState *state, Shapes *shapes, Error *error)
{
    const Definition *definition = stage->cube->definition;
    if (!choose_declared(stage, shapes, error))
        return false;
    keep_chosen(stage, state, CUBOID_SAVED, shapes);
    keep_chosen(stage, state, CUBOID_LEARNED, shapes);
    if (definition->cuboid_count + definition->group_count > 0)
        state->plan_fingerprint = NULL;
    else if (!plan(stage, state, shapes, error))
        return false;
    inherit_runs(stage, state, *shapes);
    return !stage->job->recent || choose_learned(stage, shapes, error);
}

/* Estimates can be wrong, and cuboids grow; so the planned ones are held to the budget by their true size. */
static Shapes within_budget(const Stage *stage, Shapes shapes)
{
    Shapes kept = {0};
    double free_bytes = shapes_planner_bytes(stage, shapes);
    for (size_t i = 0; i < shapes.count; i++) {
        const Shape *shape = &shapes.items[i];
        double bytes = shape->origin == CUBOID_PLANNED ? (double)shape_bytes(shape) : 0;
        if (bytes > 0 && bytes > free_bytes) {
            stage_log(stage, "cuboid %s is dropped, as it is larger than planner.budget leaves room for", shape->name);
            continue;
        }
        free_bytes -= bytes;
        shapes_add(stage, &kept, *shape);
    }
    return kept;
}

bool cuboids_update(Arena *arena, const Cube *cube, CubeState *state, const CuboidJob *job, Error *error)
{
    g_autoptr(Arena) scratch = arena_new(job->task);
    Stage stage;
    stage_start(&stage, scratch, cube, job);
    CubeState *next = state_copy(scratch, state);
    Shapes shapes = {0};
    if (!choose(&stage, next, &shapes, error) || !increments_apply(&stage, shapes, error) ||
        !stage_save_dictionaries(&stage, next, error))
        return false;
    shapes = within_budget(&stage, shapes);
    next->cuboids = ARENA_NEW(scratch, CuboidState, shapes.count);
    next->cuboid_count = shapes.count;
    for (size_t i = 0; i < shapes.count; i++)
        next->cuboids[i] = shape_to_state(&stage, &shapes.items[i]);
    next->has_chores = state->has_chores;
    *state = *state_copy(arena, next);
    return true;
}
