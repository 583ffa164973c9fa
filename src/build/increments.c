#include "build/increments.h"

#include "aggregate/subtract.h"
#include "build/fill.h"

enum {
    /* A run is merged with the newer ones once it stands for at most so many times their source rows, or is small.
     * Going by source rows keeps the cost of merging in step with that of adding them. */
    MERGE_RATIO = 4,
    SMALL_RUN_ROWS = 32768,
    SMALL_RUN_BYTES = 4 << 20,
    SMALL_ADDITION_ROWS = 1 << 17, /* larger ones are rare, so their runs can wait until the cube is quiet */
    WAITING_RUNS_MAX = 5,          /* unless the bucket has more than these */
    STATE_BYTES_A_ROW = 32,        /* merging so many bytes of bitmaps takes as long as merging a row */
    /* Subtracting may read all the older sets, which streamed rows cannot always wait for. */
    HURRIED_SET_BYTES_MAX = 512 << 20,
};

static void add_run(const Stage *stage, Shape *shape, RunState run)
{
    ARENA_PUSH(stage->arena, shape->runs, shape->run_count, run);
}

static Shape without_runs(const Shape *shape)
{
    Shape bare = *shape;
    bare.runs = NULL;
    bare.run_count = 0;
    return bare;
}

/* The shape with just the runs of a bucket that come before this position. */
static Shape runs_before(const Stage *stage, const Shape *shape, uint64_t bucket, size_t end)
{
    Shape older = without_runs(shape);
    for (size_t i = 0; i < end; i++) {
        if (shape->runs[i].bucket == bucket)
            add_run(stage, &older, shape->runs[i]);
    }
    return older;
}

static bool make_disjoint(const Stage *stage, const Shape *older, RunState *run, Error *error)
{
    Relation sets = shape_relation(stage, older);
    if (run->is_disjoint || !older->run_count || !subtract_applies(&sets) ||
        (stage->job->is_hurried && shape_bytes(older) > HURRIED_SET_BYTES_MAX))
        return true;
    g_autoptr(Arena) scratch = arena_new(stage->job->task);
    g_autoptr(Table) table = table_open(cube_folder(stage->cube), run->files, error);
    TableWriter *writer = table ? fill_start_run(stage, scratch, table_column_count(table), error) : NULL;
    run->is_disjoint = true;
    return writer && shape_open(stage, older, scratch, &sets, error) &&
           subtract_rollups(table, &sets, writer, stage->job->task, error) &&
           fill_finish_run(stage, writer, run, error);
}

static Relation added_rows(const Stage *stage)
{
    Relation added = stage->cube->flat;
    added.runs = stage->job->added;
    added.run_count = stage->job->added_count;
    return added;
}

/* The position from which a bucket's runs are due to be merged. */
static size_t first_run_to_merge(const Stage *stage, const Shape *shape, uint64_t bucket)
{
    const CuboidJob *job = stage->job;
    size_t first = shape->run_count;
    Relation added = added_rows(stage);
    bool merges_small = added.run_count > 0 && relation_row_count(&added) <= SMALL_ADDITION_ROWS;
    bool may_wait = relation_row_count(&added) > SMALL_ADDITION_ROWS &&
                    runs_before(stage, shape, bucket, shape->run_count).run_count <= WAITING_RUNS_MAX;
    uint64_t newer_rows = 0, work_rows = 0;
    for (size_t i = shape->run_count; i-- > 0;) {
        const RunState *run = &shape->runs[i];
        if (run->bucket != bucket)
            continue;
        bool is_small = run->rows <= SMALL_RUN_ROWS && run->bytes <= SMALL_RUN_BYTES;
        bool is_due =
            job->merge || (merges_small && is_small) || (!may_wait && run->source_rows <= MERGE_RATIO * newer_rows);
        work_rows += MAX(run->rows, run->bytes / STATE_BYTES_A_ROW);
        if (first < shape->run_count && (!is_due || job->defers(job->context, work_rows)))
            break;
        first = i;
        newer_rows += run->source_rows;
    }
    return first;
}

static bool merge_runs(const Stage *stage, Shape *shape, uint64_t bucket, size_t first, Error *error)
{
    Shape kept = without_runs(shape), merged = kept;
    for (size_t i = 0; i < shape->run_count; i++)
        add_run(stage, i >= first && shape->runs[i].bucket == bucket ? &merged : &kept, shape->runs[i]);
    if (merged.run_count < 2)
        return true;
    stage_log(stage, "cuboid %s: merging %zu runs, %" G_GUINT64_FORMAT " rows", shape->name, merged.run_count,
              shape_rows(&merged));
    *shape = kept;
    Target target = {shape, bucket, 0, true};
    bool is_disjoint = true;
    for (size_t i = 0; i < merged.run_count; i++) {
        target.source_rows += merged.runs[i].source_rows;
        is_disjoint &= merged.runs[i].is_disjoint;
    }
    if (!fill_from_cuboid(stage, &merged, (Targets){&target, 1}, error))
        return false;
    shape->runs[shape->run_count - 1].is_disjoint = is_disjoint;
    return true;
}

/* Runs that are about to be merged need not be disjoint from each other. */
static bool settle_bucket(const Stage *stage, Shape *shape, uint64_t bucket, Error *error)
{
    size_t first = first_run_to_merge(stage, shape, bucket);
    for (size_t i = 0; i < shape->run_count; i++) {
        if (shape->runs[i].bucket != bucket)
            continue;
        Shape older = runs_before(stage, shape, bucket, MIN(i, first));
        if (!make_disjoint(stage, &older, &shape->runs[i], error))
            return false;
    }
    return merge_runs(stage, shape, bucket, first, error);
}

static bool add_closed_rows(const Stage *stage, Shapes shapes, Error *error)
{
    Relation added = added_rows(stage);
    uint64_t row_count = relation_row_count(&added);
    Targets targets = {0};
    for (size_t i = 0; i < shapes.count; i++) {
        if (shapes.items[i].run_count > 0)
            targets_add(stage, &targets, &shapes.items[i], row_count);
    }
    if (row_count > 0 && targets.count > 0) {
        stage_log(stage, "adding %" G_GUINT64_FORMAT " rows to the built cuboids", row_count);
        if (!fill_runs(stage, &added, targets, error))
            return false;
    }
    for (size_t i = 0; i < targets.count; i++) {
        if (!settle_bucket(stage, targets.items[i].shape, targets.items[i].bucket, error))
            return false;
    }
    return true;
}

/* Returns the shape with just those runs. */
static Shape take_open_runs(const Stage *stage, Shape *shape)
{
    Shape closed = without_runs(shape), open = closed;
    for (size_t i = 0; i < shape->run_count; i++)
        add_run(stage, shape->runs[i].is_open ? &open : &closed, shape->runs[i]);
    *shape = closed;
    return open;
}

static bool add_open_rows(const Stage *stage, Shapes shapes, Error *error)
{
    if (stage->open.run_count == 0)
        return true;
    size_t *closed_counts = ARENA_ARRAY(stage->arena, size_t, shapes.count);
    Targets targets = {0};
    for (size_t i = 0; i < shapes.count; i++) {
        closed_counts[i] = shapes.items[i].run_count;
        targets_add(stage, &targets, &shapes.items[i], relation_row_count(&stage->open));
    }
    if (!fill_here(stage, &stage->open, (ScanSlice){0}, targets, error))
        return false;
    for (size_t i = 0; i < shapes.count; i++) {
        const Shape *shape = &shapes.items[i];
        for (RunState *run = shape->runs + closed_counts[i]; run < shape->runs + shape->run_count; run++) {
            Shape older = runs_before(stage, shape, run->bucket, closed_counts[i]);
            run->is_open = true;
            if (!make_disjoint(stage, &older, run, error))
                return false;
        }
    }
    return true;
}

bool increments_apply(const Stage *stage, Shapes shapes, Error *error)
{
    Shape *open = ARENA_ARRAY(stage->arena, Shape, shapes.count);
    bool renews_open = stage->job->added_count > 0 || stage->job->has_new_open_rows;
    for (size_t i = 0; i < shapes.count; i++) {
        renews_open |= shapes.items[i].run_count == 0;
        open[i] = take_open_runs(stage, &shapes.items[i]);
    }
    if (!add_closed_rows(stage, shapes, error) || !fill_unbuilt(stage, shapes, error))
        return false;
    if (renews_open)
        return add_open_rows(stage, shapes, error);
    for (size_t i = 0; i < shapes.count; i++) {
        for (size_t run = 0; run < open[i].run_count; run++)
            add_run(stage, &shapes.items[i], open[i].runs[run]);
    }
    return true;
}
