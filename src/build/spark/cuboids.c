/* Sharing out cuboids. Each cuboid, or each bucket of one that has a bucket_key, is a task.
 *
 * Where that would leave executors idle, the rows are cut into slices as well. A task then groups one slice for all
 * buckets of one cuboid, and in a second round each bucket's runs are merged. */
#include "build/spark/fills.h"
#include "build/spark/round.h"
#include "build/spark/spark.h"

typedef struct {
    Fill *items;
    size_t count;
} Fills;

/* The targets from `first` on that have its shape. */
static Targets buckets_from(Targets targets, size_t first)
{
    Targets buckets = {targets.items + first, 1};
    while (first + buckets.count < targets.count && buckets.items[buckets.count].shape == buckets.items->shape)
        buckets.count++;
    return buckets;
}

/* Each slice adds to the merging, so there are only enough to fill the slots, and none under spark.split_size. */
static size_t count_slices(const Stage *stage, const Relation *relation, Targets targets, size_t slot_count)
{
    uint64_t bytes = 0, split_bytes = stage->job->settings->spark.split_bytes;
    for (size_t i = 0; i < relation->run_count; i++)
        bytes += table_bytes(relation->runs[i]);
    size_t shape_count = 0;
    for (size_t first = 0; first < targets.count; first += buckets_from(targets, first).count)
        shape_count++;
    return split_bytes && shape_count ? MIN(slot_count / shape_count, bytes / split_bytes) : 1;
}

static void plan_shape(Arena *arena, const Relation *relation, Targets buckets, size_t slice_count, Fills *fills)
{
    bool is_sliced = slice_count > 1 && !fill_must_read_rows(buckets.items->shape);
    for (size_t i = 0; i < (is_sliced ? slice_count : buckets.count); i++)
        ARENA_PUSH(arena, fills->items, fills->count,
                   is_sliced ? (Fill){relation, {i, slice_count}, .targets = buckets}
                             : (Fill){relation, .targets = {&buckets.items[i], 1}});
}

/* `slices` are all of one shape's; the merge is for the target at this place among theirs. */
static bool plan_merge(const Stage *stage, const Fill *slices, size_t place, Fills *merges, Error *error)
{
    Arena *arena = stage->arena;
    Table **runs = ARENA_NEW(arena, Table *, slices->slice.count);
    for (size_t i = 0; i < slices->slice.count; i++) {
        runs[i] = build_open_table(arena, cube_folder(stage->cube), slices[i].runs[place].files, error);
        if (!runs[i])
            return false;
    }
    Target *target = arena_copy(arena, &slices->targets.items[place], sizeof *target);
    target->is_merge = true;
    Relation *relation = ARENA_NEW(arena, Relation, 1);
    *relation = shape_relation(stage, target->shape);
    relation->runs = runs;
    relation->run_count = slices->slice.count;
    ARENA_PUSH(arena, merges->items, merges->count, (Fill){relation, .targets = {target, 1}});
    return true;
}

static bool merge_slices(const Stage *stage, Fills fills, Fills *merges, Error *error)
{
    for (const Fill *fill = fills.items; fill < fills.items + fills.count; fill += MAX(fill->slice.count, 1))
        for (size_t place = 0; fill->slice.count && place < fill->targets.count; place++)
            if (!plan_merge(stage, fill, place, merges, error))
                return false;
    return fills_run(stage, merges->items, merges->count, error);
}

RunState *spark_fill(const Stage *stage, const Relation *relation, Targets targets, Error *error)
{
    size_t slot_count;
    if (!spark_count_slots(stage->job->spark, &slot_count, error))
        return NULL;
    size_t slice_count = count_slices(stage, relation, targets, slot_count);
    Fills fills = {0}, merges = {0};
    for (size_t first = 0; first < targets.count; first += buckets_from(targets, first).count)
        plan_shape(stage->arena, relation, buckets_from(targets, first), slice_count, &fills);
    if (!fills_run(stage, fills.items, fills.count, error) || !merge_slices(stage, fills, &merges, error))
        return NULL;
    RunState *runs = ARENA_ARRAY(stage->arena, RunState, targets.count), *next = runs;
    for (const Fill *fill = fills.items; fill < fills.items + fills.count; fill += MAX(fill->slice.count, 1))
        for (size_t place = 0; place < fill->targets.count; place++)
            *next++ = *(fill->slice.count ? merges.items++ : fill)->runs;
    return runs;
}
