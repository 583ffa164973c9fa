/* Texts that expressions make have codes that all cuboids share, and only the build gives them out. A task that meets
 * a text with no code reports it, and its runs do not count: it runs again once the build has added all such texts. */
#include "build/spark/fills.h"

#include "build/spark/round.h"
#include "build/spark/scans.h"

typedef struct {
    /* What is read: the runs of a cuboid, or flat tables in their place. */
    CuboidState input;
    bool is_rollup, groups_are_whole, is_merge;
    ScanSlice slice;
    CuboidState cuboid; /* its runs have no files, and stand for the targets */
} SentFill;

typedef struct {
    CubeState state;
    const char *zone; /* the executor's host may have another. NULL if times do not shift */
    SentFill *fills;
    size_t fill_count;
} FillOrder;

typedef struct {
    RunState *runs;
    size_t run_count;
    CubeState grown; /* has nothing but dictionaries, and those only if the task met new texts */
} FillResult;

/* clang-format off */
static const RecordType fill_record = RECORD_TYPE(SentFill,
    RECORD_STRUCT(SentFill, input, cuboid_record),
    RECORD_NUMBER(SentFill, is_rollup),
    RECORD_NUMBER(SentFill, groups_are_whole),
    RECORD_NUMBER(SentFill, is_merge),
    RECORD_NUMBER(SentFill, slice.index),
    RECORD_NUMBER(SentFill, slice.count),
    RECORD_STRUCT(SentFill, cuboid, cuboid_record),
);

static const RecordType order_record = RECORD_TYPE(FillOrder,
    RECORD_STRUCT(FillOrder, state, state_record),
    RECORD_TEXT(FillOrder, zone),
    RECORD_LIST(FillOrder, fills, fill_count, fill_record),
);

static const RecordType result_record = RECORD_TYPE(FillResult,
    RECORD_LIST(FillResult, runs, run_count, run_record),
    RECORD_STRUCT(FillResult, grown, state_record),
);
/* clang-format on */

static bool refuse_shape(const char *name, Error *error)
{
    error_set(error, ERROR_UNSUPPORTED, "an executor understands cuboid \"%s\" in another way", name);
    return error_hint(error, "install the same version of cuboidfs on every host");
}

static bool open_input(const Stage *stage, const SentFill *fill, Relation *relation, Error *error)
{
    Cuboid parent = {.relation = stage->cube->flat};
    if (fill->is_rollup && !cube_describe_cuboid(stage->arena, stage->cube, &fill->input, &parent))
        return refuse_shape("parent", error);
    Table **runs = ARENA_NEW(stage->arena, Table *, fill->input.run_count);
    for (size_t i = 0; i < fill->input.run_count; i++) {
        runs[i] = build_open_table(stage->arena, cube_folder(stage->cube), fill->input.runs[i].files, error);
        if (!runs[i])
            return false;
    }
    *relation = parent.relation;
    relation->runs = runs;
    relation->run_count = fill->input.run_count;
    relation->groups_are_whole = fill->groups_are_whole;
    return true;
}

static bool receive_shape(const Stage *stage, const CuboidState *state, Shape *shape, Error *error)
{
    if (!shape_from_state(stage, state, shape) ||
        (state->bucket_key && !cube_find_field(stage->cube, state->bucket_key, &shape->bucket_key)))
        return refuse_shape(state->name, error);
    shape->bucket_count = state->bucket_count;
    return strcmp(shape_fingerprint(stage, shape), state->fingerprint) == 0 || refuse_shape(state->name, error);
}

/* Each target has a shape of its own, which then holds just its run. */
static bool write_runs(const Stage *stage, const SentFill *fill, FillResult *result, Error *error)
{
    Relation input;
    Shape shape;
    if (!open_input(stage, fill, &input, error) || !receive_shape(stage, &fill->cuboid, &shape, error))
        return false;
    Targets targets = {0};
    for (const RunState *run = fill->cuboid.runs; run < fill->cuboid.runs + fill->cuboid.run_count; run++)
        ARENA_PUSH(
            stage->arena, targets.items, targets.count,
            (Target){arena_copy(stage->arena, &shape, sizeof shape), run->bucket, run->source_rows, fill->is_merge});
    if (!fill_here(stage, &input, fill->slice, targets, error))
        return false;
    for (size_t i = 0; i < targets.count; i++)
        ARENA_PUSH(stage->arena, result->runs, result->run_count, targets.items[i].shape->runs[0]);
    return true;
}

static bool has_new_texts(const Cube *cube)
{
    for (const Field *field = cube->fields; field < cube->fields + cube->field_count; field++)
        if (field->expr && field->dictionary &&
            dictionary_count(field->dictionary) > dictionary_stored_count(field->dictionary))
            return true;
    return false;
}

static bool run_fill(const Build *build, void *given, size_t index, void *answer, Error *error)
{
    const FillOrder *order = given;
    FillResult *result = answer;
    Settings settings = *build->request->settings;
    settings.query.shift_time = true;
    settings.query.timezone = order->zone ? zone_find(order->zone, error) : zone_utc();
    if (!settings.query.timezone)
        return false;
    g_autoptr(Cube) cube = cube_bind(build->folder, build->request->site.name, &order->state, build->task, error);
    if (!cube)
        return false;
    CuboidJob job = {build->task, .settings = &settings};
    Stage stage;
    stage_start(&stage, build->arena, cube, &job);
    return write_runs(&stage, &order->fills[index], result, error) &&
           (!has_new_texts(cube) || stage_save_dictionaries(&stage, &result->grown, error));
}

const SparkStep spark_cuboid_step = {"cuboid", &order_record, &result_record, .run = run_fill};

static CuboidState describe_input(const Stage *stage, const Relation *relation)
{
    Shape input = {0};
    if (relation->is_rollup)
        input = (Shape){.keys = (uint32_t *)relation->held,
                        .key_count = relation->held_count,
                        .aggregates = (const Expr **)relation->aggregates,
                        .aggregate_count = relation->aggregate_count};
    for (size_t i = 0; i < relation->run_count; i++)
        ARENA_PUSH(stage->arena, input.runs, input.run_count, (RunState){.files = table_files(relation->runs[i])});
    return shape_to_state(stage, &input);
}

static SentFill describe_fill(const Stage *stage, const Fill *fill)
{
    const Relation *relation = fill->relation;
    const Target *targets = fill->targets.items;
    Shape wanted = *targets->shape;
    wanted.runs = NULL;
    wanted.run_count = 0;
    for (size_t i = 0; i < fill->targets.count; i++)
        ARENA_PUSH(stage->arena, wanted.runs, wanted.run_count,
                   (RunState){.bucket = targets[i].bucket, .source_rows = targets[i].source_rows});
    return (SentFill){describe_input(stage, relation),
                      relation->is_rollup,
                      relation->groups_are_whole,
                      targets->is_merge,
                      fill->slice,
                      shape_to_state(stage, &wanted)};
}

static bool add_texts(const Stage *stage, const FillResult *result, Error *error)
{
    const Cube *cube = stage->cube;
    for (size_t i = 0; i < result->grown.dictionary_count; i++) {
        uint32_t field = 0;
        cube_find_field(cube, result->grown.dictionaries[i].field, &field);
        Dictionary *shared = cube->fields[field].dictionary;
        g_autoptr(Dictionary) own = dictionary_open(cube_folder(cube), result->grown.dictionaries[i].files, error);
        if (!own || !texts_match(stage->job->task, own, dictionary_stored_count(shared), shared, NULL, error))
            return false;
    }
    return true;
}

/* For those that have no runs yet. */
static bool run_round(const Stage *stage, Fill *fills, size_t count, bool *is_settled, Error *error)
{
    Arena *arena = stage->arena;
    FillOrder order = {.state = *stage->cube->state, .zone = stage->zone ? zone_name(stage->zone) : NULL};
    for (const Fill *fill = fills; fill < fills + count; fill++)
        if (!fill->runs)
            ARENA_PUSH(arena, order.fills, order.fill_count, describe_fill(stage, fill));
    void **results = ARENA_NEW(arena, void *, order.fill_count);
    if (!stage_save_dictionaries(stage, &order.state, error) ||
        !spark_round(stage->job->spark, &spark_cuboid_step, &order, order.fill_count, arena, results, error))
        return false;
    *is_settled = true;
    for (Fill *fill = fills; fill < fills + count; fill++) {
        if (fill->runs)
            continue;
        const FillResult *result = *results++;
        fill->runs = result->grown.dictionary_count ? NULL : result->runs;
        *is_settled &= fill->runs != NULL;
        if (!add_texts(stage, result, error))
            return false;
    }
    return true;
}

bool fills_run(const Stage *stage, Fill *fills, size_t count, Error *error)
{
    for (bool is_settled = count == 0; !is_settled;) {
        if (!run_round(stage, fills, count, &is_settled, error))
            return false;
        if (!is_settled)
            stage_log(stage, "spark: grouping again, now that the texts which expressions make have codes");
    }
    return true;
}
