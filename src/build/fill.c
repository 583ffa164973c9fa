#include "build/fill.h"

#include "build/context.h"
#include "build/sample.h"
#include "build/spark/spark.h"

enum {
    PASS_RUNS_MAX = 64, /* each holds an open file and its own buffers */
    /* Reading a parent costs more for each row than joining a pass over the flat table that runs anyway. */
    PARENT_SHRINK_MIN = 3,
};

void targets_add(const Stage *stage, Targets *targets, Shape *shape, uint64_t source_rows)
{
    for (uint64_t bucket = 0; bucket < MAX(shape->bucket_count, 1); bucket++)
        ARENA_PUSH(stage->arena, targets->items, targets->count, (Target){shape, bucket, source_rows, false});
}

static const Expr *int_constant(Arena *arena, uint64_t integer)
{
    return expr_constant(arena, (Value){.type = {TYPE_INT, 0}, .integer = integer});
}

static const Expr *bucket_filter(const Stage *stage, Target target, Error *error)
{
    Arena *arena = stage->arena;
    const Expr *operands[] = {shape_key_expr(stage, target.shape, target.shape->bucket_key),
                              int_constant(arena, target.shape->bucket_count)};
    const Expr *sides[] = {expr_call(arena, OP_BUCKET, operands, 2, error), int_constant(arena, target.bucket)};
    return sides[0] ? expr_call(arena, OP_EQUAL, sides, 2, error) : NULL;
}

TableWriter *fill_start_run(const Stage *stage, Arena *arena, size_t column_count, Error *error)
{
    const Settings *settings = stage->job->settings;
    TableOptions options = {.codec = settings->storage.codec, .shard_bytes = settings->storage.shard_bytes};
    return arena_own(arena, table_writer_new(cube_folder(stage->cube), column_count, &options, stage->job->task, error),
                     (GDestroyNotify)table_writer_free);
}

bool fill_finish_run(const Stage *stage, TableWriter *writer, RunState *run, Error *error)
{
    g_autoptr(Table) table = table_writer_finish(writer, error);
    if (!table)
        return false;
    run->files = texts_copy(stage->arena, table_files(table));
    run->rows = table_row_count(table);
    run->bytes = table_bytes(table);
    return true;
}

static bool start_grouping(const Stage *stage, Arena *scratch, Target target, Grouping *grouping, Error *error)
{
    const Shape *shape = target.shape;
    const Expr **keys = ARENA_ARRAY(scratch, const Expr *, shape->key_count);
    for (size_t i = 0; i < shape->key_count; i++)
        keys[i] = target.is_merge ? cube_field_expr(scratch, stage->cube, shape->keys[i])
                                  : shape_key_expr(stage, shape, shape->keys[i]);
    *grouping = (Grouping){.keys = keys,
                           .key_count = shape->key_count,
                           .aggregates = shape->aggregates,
                           .aggregate_count = shape->aggregate_count};
    if (shape->bucket_count > 0 && !target.is_merge) {
        grouping->filter = bucket_filter(stage, target, error);
        if (!grouping->filter)
            return false;
    }
    grouping->writer = fill_start_run(stage, scratch, aggregate_column_count(grouping), error);
    return grouping->writer;
}

static bool has_bucket(const Shape *shape, uint64_t bucket)
{
    for (size_t i = 0; i < shape->run_count; i++) {
        if (shape->runs[i].bucket == bucket)
            return true;
    }
    return false;
}

static void add_run(const Stage *stage, Target target, RunState run)
{
    if (run.rows > 0 || !has_bucket(target.shape, target.bucket))
        ARENA_PUSH(stage->arena, target.shape->runs, target.shape->run_count, run);
}

static bool fill_pass(const Stage *stage, const Relation *relation, ScanSlice slice, Targets targets, Error *error)
{
    g_autoptr(Arena) scratch = arena_new(stage->job->task);
    Grouping *groupings = ARENA_NEW(scratch, Grouping, targets.count);
    for (size_t i = 0; i < targets.count; i++) {
        if (!start_grouping(stage, scratch, targets.items[i], &groupings[i], error))
            return false;
    }
    Scan scan = {.relation = relation,
                 .filter = relation->is_rollup ? NULL : stage->cube->row_filter,
                 .task = stage->job->task,
                 .spill_folder = cube_folder(stage->cube),
                 .spill_codec = stage->job->settings->build.spill_codec,
                 .slice = slice};
    if (!aggregate_run(&scan, groupings, targets.count, error))
        return false;
    if (scan.spill_count > 0)
        stage_log(stage,
                  "spilled %" G_GUINT64_FORMAT " bytes in %" G_GUINT64_FORMAT " spills, to stay within build.memory",
                  scan.spilled_bytes, scan.spill_count);
    for (size_t i = 0; i < targets.count; i++) {
        RunState run = {.bucket = targets.items[i].bucket, .source_rows = targets.items[i].source_rows};
        if (!fill_finish_run(stage, groupings[i].writer, &run, error))
            return false;
        add_run(stage, targets.items[i], run);
    }
    return true;
}

bool fill_here(const Stage *stage, const Relation *relation, ScanSlice slice, Targets targets, Error *error)
{
    for (size_t first = 0; first < targets.count; first += PASS_RUNS_MAX) {
        Targets some = {targets.items + first, MIN(targets.count - first, PASS_RUNS_MAX)};
        if (!fill_pass(stage, relation, slice, some, error))
            return false;
    }
    return true;
}

bool fill_runs(const Stage *stage, const Relation *relation, Targets targets, Error *error)
{
    if (!stage->job->spark || targets.items[0].is_merge)
        return fill_here(stage, relation, (ScanSlice){0}, targets, error);
    const RunState *runs = spark_fill(stage, relation, targets, error);
    for (size_t i = 0; runs && i < targets.count; i++)
        add_run(stage, targets.items[i], runs[i]);
    return runs;
}

bool fill_from_cuboid(const Stage *stage, const Shape *source, Targets targets, Error *error)
{
    g_autoptr(Arena) scratch = arena_new(stage->job->task);
    Relation relation;
    return shape_open(stage, source, scratch, &relation, error) && fill_runs(stage, &relation, targets, error);
}

typedef struct {
    const Stage *stage;
    Shapes shapes;
    bool *may_be_parent;
    size_t to_build, built;
} Lattice;

bool fill_must_read_rows(const Shape *shape)
{
    for (size_t i = 0; i < shape->aggregate_count; i++) {
        if (shape->aggregates[i]->aggregate == AGGREGATE_TOP_N)
            return true;
    }
    return false;
}

/* Of two unbuilt shapes that give each other, the earlier is the parent. */
static bool is_parent(const Lattice *lattice, size_t parent, size_t child)
{
    const Shape *whole = &lattice->shapes.items[parent], *part = &lattice->shapes.items[child];
    return parent != child && lattice->may_be_parent[parent] && shape_gives(lattice->stage, whole, part) &&
           !fill_must_read_rows(part) &&
           (parent < child || whole->run_count > 0 || !shape_gives(lattice->stage, part, whole));
}

static size_t count_children(const Lattice *lattice)
{
    size_t children = 0;
    for (size_t child = 0; child < lattice->shapes.count; child++) {
        size_t parent = lattice->shapes.items[child].run_count > 0 ? lattice->shapes.count : 0;
        while (parent < lattice->shapes.count && !is_parent(lattice, parent, child))
            parent++;
        children += parent < lattice->shapes.count;
    }
    return children;
}

/* `auto` takes as parents only the cuboids that are much shorter than the flat table. */
static bool sample_parents(Lattice *lattice, Error *error)
{
    const Stage *stage = lattice->stage;
    if (count_children(lattice) == 0) {
        stage_log(stage, "algorithm: inmem, as no cuboid can be made from another");
        return true;
    }
    Sample *sample = sample_take_keys(stage, lattice->shapes, error);
    if (!sample)
        return false;
    for (size_t i = 0; i < lattice->shapes.count; i++) {
        const Shape *shape = &lattice->shapes.items[i];
        double rows = shape->run_count ? (double)shape_rows(shape) : sample_shape_rows(sample, shape);
        lattice->may_be_parent[i] = rows * PARENT_SHRINK_MIN <= (double)stage->flat_rows;
    }
    size_t children = count_children(lattice);
    stage_log(stage,
              "algorithm: %s, as by a sample of %zu rows, %zu of %zu cuboids have an ancestor with at most 1/%d of the "
              "flat table's rows",
              children ? "layer" : "inmem", sample_size(sample), children, lattice->to_build, PARENT_SHRINK_MIN);
    return true;
}

static bool choose_algorithm(Lattice *lattice, Error *error)
{
    BuildAlgorithm algorithm = lattice->stage->job->settings->build.algorithm;
    for (size_t i = 0; i < lattice->shapes.count; i++)
        lattice->may_be_parent[i] = algorithm != ALGORITHM_INMEM;
    if (algorithm == ALGORITHM_AUTO)
        return sample_parents(lattice, error);
    stage_log(lattice->stage, "algorithm: %s, as build.algorithm says",
              algorithm == ALGORITHM_LAYER ? "layer" : "inmem");
    return true;
}

/* The built parent with the fewest rows; `shapes.count` for the flat table; SIZE_MAX while a parent is unbuilt. */
static size_t find_source(const Lattice *lattice, size_t child)
{
    const Shape *shapes = lattice->shapes.items;
    size_t count = lattice->shapes.count, best = count;
    for (size_t parent = 0; parent < count; parent++) {
        if (!is_parent(lattice, parent, child))
            continue;
        if (shapes[parent].run_count == 0)
            return SIZE_MAX;
        if (best == count || shape_rows(&shapes[parent]) < shape_rows(&shapes[best]))
            best = parent;
    }
    return best;
}

static bool build_from(Lattice *lattice, size_t source, Targets targets, Error *error)
{
    const Stage *stage = lattice->stage;
    const Shape *parent = source < lattice->shapes.count ? &lattice->shapes.items[source] : NULL;
    if (parent ? !fill_from_cuboid(stage, parent, targets, error) : !fill_runs(stage, &stage->closed, targets, error))
        return false;
    for (size_t i = 0; i < targets.count; i++) {
        const Shape *shape = targets.items[i].shape;
        if (targets.items[i].bucket > 0)
            continue;
        stage_log(stage, "cuboid %s: %" G_GUINT64_FORMAT " rows, from %s", shape->name, shape_rows(shape),
                  parent ? parent->name : "the flat table");
        lattice->built++;
    }
    if (stage->job->progress)
        stage->job->progress(stage->job->context, (double)lattice->built / (double)lattice->to_build);
    return true;
}

/* Makes every shape whose parents are all built, with one pass over each source. */
static bool build_layer(Lattice *lattice, Error *error)
{
    const Stage *stage = lattice->stage;
    size_t count = lattice->shapes.count;
    Targets *by_source = ARENA_NEW(stage->arena, Targets, count + 1);
    for (size_t i = 0; i < count; i++) {
        size_t source = lattice->shapes.items[i].run_count == 0 ? find_source(lattice, i) : SIZE_MAX;
        if (source != SIZE_MAX)
            targets_add(stage, &by_source[source], &lattice->shapes.items[i], stage->flat_rows);
        if (!task_check(stage->job->task, error))
            return false;
    }
    for (size_t source = 0; source <= count; source++) {
        if (by_source[source].count > 0 && !build_from(lattice, source, by_source[source], error))
            return false;
    }
    return true;
}

bool fill_unbuilt(const Stage *stage, Shapes shapes, Error *error)
{
    Lattice lattice = {.stage = stage, .shapes = shapes, .may_be_parent = ARENA_NEW(stage->arena, bool, shapes.count)};
    for (size_t i = 0; i < shapes.count; i++)
        lattice.to_build += shapes.items[i].run_count == 0;
    if (lattice.to_build > 0 && !choose_algorithm(&lattice, error))
        return false;
    while (lattice.built < lattice.to_build) {
        if (!build_layer(&lattice, error))
            return false;
    }
    return true;
}
