#include "build/shape.h"

#include "build/context.h"

#include "aggregate/measure.h"

void shapes_add(const Stage *stage, Shapes *shapes, Shape shape)
{
    ARENA_PUSH(stage->arena, shapes->items, shapes->count, shape);
}

const char *shapes_free_name(const Stage *stage, Shapes shapes, CuboidOrigin origin)
{
    g_autoptr(GHashTable) taken = name_table_new();
    for (size_t i = 0; i < shapes.count; i++)
        g_hash_table_add(taken, (char *)shapes.items[i].name);
    for (size_t number = 1;; number++) {
        const char *name = arena_printf(stage->arena, "%s-%zu", cuboid_origin_name(origin), number);
        if (!g_hash_table_contains(taken, name))
            return name;
    }
}

double shapes_planner_bytes(const Stage *stage, Shapes shapes)
{
    double bytes = stage_budget_bytes(stage);
    for (size_t i = 0; i < shapes.count; i++)
        bytes -= shapes.items[i].origin == CUBOID_LEARNED ? (double)shape_bytes(&shapes.items[i]) : 0;
    return bytes;
}

static bool is_time(const Stage *stage, uint32_t field)
{
    return stage->cube->has_time && field == stage->cube->time_field;
}

bool shape_has_key(const Shape *shape, uint32_t field)
{
    for (size_t i = 0; i < shape->key_count; i++) {
        if (shape->keys[i] == field)
            return true;
    }
    return false;
}

void shape_add_key(const Stage *stage, Shape *shape, uint32_t field, Grain grain)
{
    const CubeExtended *extended = cube_extended_of(stage->cube, field);
    field = extended ? extended->host_field : field;
    bool is_new = !shape_has_key(shape, field);
    if (is_new)
        ARENA_PUSH(stage->arena, shape->keys, shape->key_count, field);
    if (!is_time(stage, field))
        return;
    shape->time_grain = is_new ? grain : grain_shared(shape->time_grain, grain);
    if (stage->cube->fields[field].type.kind == TYPE_DATE && shape->time_grain <= GRAIN_DAY)
        shape->time_grain = GRAIN_NONE;
}

static bool has_aggregate(const Shape *shape, const Expr *aggregate)
{
    for (size_t i = 0; i < shape->aggregate_count; i++) {
        if (expr_equal(shape->aggregates[i], aggregate))
            return true;
    }
    return false;
}

typedef struct {
    Arena *arena;
    Shape *shape;
    bool with_states;
} Gathering;

static bool gather_aggregate(void *context, const Expr *node)
{
    const Gathering *gathering = context;
    Shape *shape = gathering->shape;
    if (node->kind != EXPR_AGGREGATE)
        return true;
    if ((gathering->with_states || !measure_find(node)) && !has_aggregate(shape, node))
        ARENA_PUSH(gathering->arena, shape->aggregates, shape->aggregate_count, node);
    return false;
}

void shape_add_aggregates(const Stage *stage, Shape *shape, const Expr *expr)
{
    expr_walk(expr, gather_aggregate, &(Gathering){stage->arena, shape, true});
}

void shape_add_measures(const Stage *stage, Shape *shape, bool with_states)
{
    for (size_t i = 0; i < stage->cube->measure_count; i++)
        expr_walk(stage->cube->measures[i].expr, gather_aggregate, &(Gathering){stage->arena, shape, with_states});
}

const Expr *shape_key_expr(const Stage *stage, const Shape *shape, uint32_t field)
{
    const Expr *expr = cube_field_expr(stage->arena, stage->cube, field);
    if (!is_time(stage, field) || shape->time_grain == GRAIN_NONE)
        return expr;
    return expr_time_call(stage->arena, stage->zone ? OP_ZONE_FLOOR : OP_TRUNCATE, expr, shape->time_grain,
                          stage->zone);
}

Relation shape_relation(const Stage *stage, const Shape *shape)
{
    return (Relation){.fields = stage->cube->fields,
                      .field_count = stage->cube->field_count,
                      .held = shape->keys,
                      .held_count = shape->key_count,
                      .is_rollup = true,
                      .aggregates = shape->aggregates,
                      .aggregate_count = shape->aggregate_count};
}

bool shape_open(const Stage *stage, const Shape *shape, Arena *arena, Relation *relation, Error *error)
{
    Table **runs = ARENA_NEW(arena, Table *, shape->run_count);
    for (size_t i = 0; i < shape->run_count; i++) {
        runs[i] = build_open_table(arena, cube_folder(stage->cube), shape->runs[i].files, error);
        if (!runs[i])
            return false;
    }
    *relation = shape_relation(stage, shape);
    relation->runs = runs;
    relation->run_count = shape->run_count;
    relation->groups_are_whole = shape->run_count == 1;
    return true;
}

static bool gives_field(const Stage *stage, const Shape *whole, const Shape *part, uint32_t field)
{
    if (is_time(stage, field) && whole->time_grain != GRAIN_NONE)
        return grain_shared(whole->time_grain, part->time_grain) == whole->time_grain;
    if (shape_has_key(whole, field))
        return true;
    if (stage->reads_time[field] && whole->time_grain != GRAIN_NONE)
        return false;
    const Field *derived = &stage->cube->fields[field];
    Relation relation = shape_relation(stage, whole);
    Expr column = {.kind = EXPR_COLUMN, .type = derived->type, .column = field, .name = derived->name};
    return (derived->expr || derived->join) && relation_gives(&relation, &column);
}

bool shape_gives(const Stage *stage, const Shape *whole, const Shape *part)
{
    for (size_t i = 0; i < part->key_count; i++) {
        if (!gives_field(stage, whole, part, part->keys[i]))
            return false;
    }
    for (size_t i = 0; i < part->aggregate_count; i++) {
        if (!has_aggregate(whole, part->aggregates[i]))
            return false;
    }
    return part->bucket_count == 0 || gives_field(stage, whole, part, part->bucket_key);
}

uint64_t shape_rows(const Shape *shape)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < shape->run_count; i++)
        rows += shape->runs[i].rows;
    return rows;
}

uint64_t shape_bytes(const Shape *shape)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < shape->run_count; i++)
        bytes += shape->runs[i].bytes;
    return bytes;
}

static const char *zone_of(const Stage *stage, const Shape *shape)
{
    return stage->zone && shape->time_grain != GRAIN_NONE ? zone_name(stage->zone) : NULL;
}

const char *shape_fingerprint(const Stage *stage, const Shape *shape)
{
    g_autoptr(GString) text = g_string_new(zone_of(stage, shape));
    g_string_append_printf(text, " %d %" G_GUINT64_FORMAT " %s", shape->time_grain, shape->bucket_count,
                           shape->bucket_count ? stage->fingerprints[shape->bucket_key] : "");
    for (size_t i = 0; i < shape->key_count; i++)
        g_string_append_printf(text, " %s", stage->fingerprints[shape->keys[i]]);
    for (size_t i = 0; i < shape->aggregate_count; i++)
        g_string_append_printf(text, " %s", stage_fingerprint(stage, "", shape->aggregates[i]));
    return stage_fingerprint(stage, text->str, stage->cube->row_filter);
}

static const char *column_name(const Stage *stage, const Shape *shape, uint32_t field)
{
    const Cube *cube = stage->cube;
    Grain grain = is_time(stage, field) ? shape->time_grain : GRAIN_NONE;
    if (grain != GRAIN_NONE)
        return arena_printf(stage->arena, "%s_start", grain_name(grain));
    for (size_t i = 0; i < cube->column_count; i++) {
        const CubeColumn *column = &cube->columns[i];
        if (column->field == field && column->op == OP_FUNCTION && !column->needs_lookup)
            return column->name;
    }
    return cube->fields[field].name;
}

static const char *const *measure_names(const Stage *stage, const Shape *shape)
{
    const char **names = ARENA_NEW(stage->arena, const char *, stage->cube->measure_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < stage->cube->measure_count; i++) {
        Shape measure = {0};
        shape_add_aggregates(stage, &measure, stage->cube->measures[i].expr);
        if (shape_gives(stage, shape, &measure))
            names[count++] = stage->cube->measures[i].name;
    }
    return names;
}

CuboidState shape_to_state(const Stage *stage, const Shape *shape)
{
    Arena *arena = stage->arena;
    const Field *fields = stage->cube->fields;
    const char **keys = ARENA_NEW(arena, const char *, shape->key_count + 1);
    const char **dimensions = ARENA_NEW(arena, const char *, shape->key_count + 1);
    for (size_t i = 0; i < shape->key_count; i++) {
        keys[i] = fields[shape->keys[i]].name;
        dimensions[i] = column_name(stage, shape, shape->keys[i]);
    }
    const char **aggregates = ARENA_NEW(arena, const char *, shape->aggregate_count + 1);
    for (size_t i = 0; i < shape->aggregate_count; i++)
        aggregates[i] = expr_text(arena, shape->aggregates[i]);
    return (CuboidState){.name = shape->name,
                         .origin = shape->origin,
                         .dimensions = dimensions,
                         .measures = measure_names(stage, shape),
                         .keys = keys,
                         .aggregates = aggregates,
                         .time_grain = shape->time_grain,
                         .time_zone = zone_of(stage, shape),
                         .bucket_key = shape->bucket_count ? fields[shape->bucket_key].name : NULL,
                         .bucket_count = shape->bucket_count,
                         .fingerprint = shape_fingerprint(stage, shape),
                         .runs = shape->runs,
                         .run_count = shape->run_count};
}

bool shape_from_state(const Stage *stage, const CuboidState *state, Shape *shape)
{
    Cuboid cuboid;
    if (!cube_describe_cuboid(stage->arena, stage->cube, state, &cuboid))
        return false;
    *shape = (Shape){.name = state->name, .origin = state->origin};
    for (size_t i = 0; i < cuboid.relation.held_count; i++)
        shape_add_key(stage, shape, cuboid.relation.held[i], state->time_grain);
    for (size_t i = 0; i < cuboid.relation.aggregate_count; i++)
        shape_add_aggregates(stage, shape, cuboid.relation.aggregates[i]);
    return true;
}
