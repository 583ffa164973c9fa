/* One task for each cuboid, or for each bucket of one that has a bucket_key, writes its run. */
#include "build/spark/round.h"
#include "build/spark/spark.h"

typedef struct {
    CuboidState cuboid;
    uint64_t bucket, source_rows;
} SentTarget;

typedef struct {
    CubeState state;
    const char *zone; /* the executor's host may have another. NULL if times do not shift */
    /* What is read: the runs of a cuboid, or flat tables in their place. */
    CuboidState input;
    bool is_rollup, groups_are_whole;
    SentTarget *targets;
    size_t target_count;
} CuboidOrder;

/* clang-format off */
static const RecordType target_record = RECORD_TYPE(SentTarget,
    RECORD_STRUCT(SentTarget, cuboid, cuboid_record),
    RECORD_NUMBER(SentTarget, bucket),
    RECORD_NUMBER(SentTarget, source_rows),
);

static const RecordType order_record = RECORD_TYPE(CuboidOrder,
    RECORD_STRUCT(CuboidOrder, state, state_record),
    RECORD_TEXT(CuboidOrder, zone),
    RECORD_STRUCT(CuboidOrder, input, cuboid_record),
    RECORD_NUMBER(CuboidOrder, is_rollup),
    RECORD_NUMBER(CuboidOrder, groups_are_whole),
    RECORD_LIST(CuboidOrder, targets, target_count, target_record),
);
/* clang-format on */

static bool refuse_shape(const char *name, Error *error)
{
    error_set(error, ERROR_UNSUPPORTED, "an executor understands cuboid \"%s\" in another way", name);
    return error_hint(error, "install the same version of cuboidfs on every host");
}

static bool open_input(const Stage *stage, const CuboidOrder *order, Relation *relation, Error *error)
{
    Cuboid parent = {.relation = stage->cube->flat};
    if (order->is_rollup && !cube_describe_cuboid(stage->arena, stage->cube, &order->input, &parent))
        return refuse_shape("parent", error);
    Table **runs = ARENA_NEW(stage->arena, Table *, order->input.run_count);
    for (size_t i = 0; i < order->input.run_count; i++) {
        runs[i] = build_open_table(stage->arena, cube_folder(stage->cube), order->input.runs[i].files, error);
        if (!runs[i])
            return false;
    }
    *relation = parent.relation;
    relation->runs = runs;
    relation->run_count = order->input.run_count;
    relation->groups_are_whole = order->groups_are_whole;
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

static bool write_run(const Build *build, void *given, size_t index, void *result, Error *error)
{
    const CuboidOrder *order = given;
    const SentTarget *sent = &order->targets[index];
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
    Relation input;
    Shape shape;
    Target target = {&shape, sent->bucket, .source_rows = sent->source_rows};
    if (!open_input(&stage, order, &input, error) || !receive_shape(&stage, &sent->cuboid, &shape, error) ||
        !fill_pass(&stage, &input, (Targets){&target, 1}, error))
        return false;
    *(RunState *)result = shape.runs[0];
    return true;
}

const SparkStep spark_cuboid_step = {"cuboid", &order_record, &run_record, .run = write_run};

bool spark_can_fill(const Stage *stage)
{
    for (size_t i = 0; i < stage->cube->field_count; i++) {
        const Field *field = &stage->cube->fields[i];
        if (field->expr && field->dictionary) {
            stage_log(stage, "spark: cuboids are made on this machine, since they share the codes of \"%s\"",
                      field->name);
            return false;
        }
    }
    return true;
}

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

RunState *spark_fill(const Stage *stage, const Relation *relation, Targets targets, Error *error)
{
    Arena *arena = stage->arena;
    CuboidOrder order = {.state = *stage->cube->state,
                         .zone = stage->zone ? zone_name(stage->zone) : NULL,
                         .input = describe_input(stage, relation),
                         .is_rollup = relation->is_rollup,
                         .groups_are_whole = relation->groups_are_whole};
    for (const Target *target = targets.items; target < targets.items + targets.count; target++)
        ARENA_PUSH(arena, order.targets, order.target_count,
                   (SentTarget){shape_to_state(stage, target->shape), target->bucket, target->source_rows});
    void **results = ARENA_NEW(arena, void *, targets.count);
    if (!spark_round(stage->job->spark, &spark_cuboid_step, &order, targets.count, arena, results, error))
        return NULL;
    RunState *runs = ARENA_ARRAY(arena, RunState, targets.count);
    for (size_t i = 0; i < targets.count; i++)
        runs[i] = *(RunState *)results[i];
    return runs;
}
