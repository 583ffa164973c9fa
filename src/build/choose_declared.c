#include "build/choose.h"

enum { GROUP_CUBOIDS_MAX = 4096, BUCKETS_MAX = 256, BUCKETS_DEFAULT = 8 };

static bool add_measures(const Stage *stage, ColumnNames names, Shape *shape, Error *error)
{
    if (names.count == 0)
        shape_add_measures(stage, shape, true);
    for (size_t i = 0; i < names.count; i++) {
        const CubeMeasure *measure = cube_find_measure(stage->cube, names.items[i].name, error);
        if (!measure)
            return error_place(error, stage->cube->definition->file, names.items[i].line);
        shape_add_aggregates(stage, shape, measure->expr);
    }
    return true;
}

static bool add_dimension(const Stage *stage, ColumnName name, Shape *shape, Error *error)
{
    CubeColumn column;
    if (!cube_resolve(stage->cube, name, &column, error))
        return false;
    shape_add_key(stage, shape, column.field, cube_column_grain(&column));
    return true;
}

/* A number of buckets with no column cuts by the first key, which keeps each group whole. */
static bool set_buckets(const Stage *stage, const CuboidSpec *spec, Shape *shape, Error *error)
{
    if (spec->buckets > BUCKETS_MAX) {
        error_set(error, ERROR_LIMIT, "a cuboid may have at most %d buckets", BUCKETS_MAX);
        return error_place(error, stage->cube->definition->file, spec->line);
    }
    Shape by = {0};
    if (spec->bucket_key.name && !add_dimension(stage, spec->bucket_key, &by, error))
        return false;
    if (by.key_count > 0 || (spec->buckets > 0 && shape->key_count > 0)) {
        shape->bucket_key = by.key_count > 0 ? by.keys[0] : shape->keys[0];
        shape->bucket_count = spec->buckets ? spec->buckets : BUCKETS_DEFAULT;
    }
    return true;
}

/* A table needs a column. */
static bool is_empty(const Shape *shape)
{
    return shape->key_count + shape->aggregate_count == 0;
}

static bool add_cuboid(const Stage *stage, const CuboidSpec *spec, Shapes *shapes, Error *error)
{
    Shape shape = {.name = spec->name, .origin = CUBOID_DECLARED};
    for (size_t i = 0; i < spec->dimensions.count; i++) {
        if (!add_dimension(stage, spec->dimensions.items[i], &shape, error))
            return false;
    }
    if (!add_measures(stage, spec->measures, &shape, error) || !set_buckets(stage, spec, &shape, error))
        return false;
    if (!is_empty(&shape))
        shapes_add(stage, shapes, shape);
    return true;
}

/* Every rule of a group says that one dimension brings another with it. */
typedef struct {
    size_t dimension, brought;
} Rule;

typedef enum { UNDECIDED, TAKEN, LEFT_OUT } Choice;

typedef struct {
    const Stage *stage;
    const GroupSpec *spec;
    CubeColumn *columns;
    Rule *rules;
    size_t rule_count;
    Shape measures;
    Shapes *shapes;
    GHashTable *fingerprints; /* of the shapes so far */
    size_t combination_count;
    Error *error;
} Group;

static bool find_member(const Group *group, ColumnName name, size_t *position)
{
    CubeColumn column;
    if (!cube_resolve(group->stage->cube, name, &column, group->error))
        return false;
    for (*position = 0; *position < group->spec->dimensions.count; (*position)++) {
        const CubeColumn *member = &group->columns[*position];
        if (member->field == column.field && member->op == column.op && member->grain == column.grain)
            return true;
    }
    error_set(group->error, ERROR_INVALID, "\"%s\" is not among the dimensions of group \"%s\"", name.name,
              group->spec->name);
    error_hint(group->error, "add it to that group's dimensions");
    return error_place(group->error, group->stage->cube->definition->file, name.line);
}

/* Each member of a set brings the one before it; in a joint, the first also brings the last. */
static bool add_rules(Group *group, ColumnSets sets, bool is_joint)
{
    for (size_t i = 0; i < sets.count; i++) {
        ColumnNames set = sets.items[i];
        for (size_t member = is_joint ? 0 : 1; member < set.count; member++) {
            Rule rule;
            if (!find_member(group, set.items[member], &rule.dimension) ||
                !find_member(group, set.items[(member + set.count - 1) % set.count], &rule.brought))
                return false;
            ARENA_PUSH(group->stage->arena, group->rules, group->rule_count, rule);
        }
    }
    return true;
}

/* False if it brings a dimension that was left out. */
static bool take(const Group *group, Choice *choices, size_t dimension)
{
    if (choices[dimension] != UNDECIDED)
        return choices[dimension] == TAKEN;
    choices[dimension] = TAKEN;
    for (size_t i = 0; i < group->rule_count; i++) {
        if (group->rules[i].dimension == dimension && !take(group, choices, group->rules[i].brought))
            return false;
    }
    return true;
}

static bool is_small_enough(const Group *group, const Choice *choices)
{
    uint64_t taken = 0;
    for (size_t i = 0; i < group->spec->dimensions.count; i++)
        taken += choices[i] == TAKEN;
    return group->spec->max_dimensions == 0 || taken <= group->spec->max_dimensions;
}

static bool refuse_group(const Group *group, ErrorCode code, const char *fault, const char *hint)
{
    error_set(group->error, code, "group \"%s\" %s", group->spec->name, fault);
    error_hint(group->error, "%s", hint);
    return error_place(group->error, group->stage->cube->definition->file, group->spec->line);
}

static bool add_combination(Group *group, const Choice *choices)
{
    const Stage *stage = group->stage;
    if (++group->combination_count > GROUP_CUBOIDS_MAX)
        return refuse_group(group, ERROR_LIMIT, arena_printf(stage->arena, "makes over %d cuboids", GROUP_CUBOIDS_MAX),
                            "narrow it with mandatory, hierarchy, joint or max_dimensions, or leave it to the planner");
    Shape shape = group->measures;
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t i = 0; i < group->spec->dimensions.count; i++) {
        if (choices[i] != TAKEN)
            continue;
        shape_add_key(stage, &shape, group->columns[i].field, cube_column_grain(&group->columns[i]));
        g_string_append_printf(name, "%s%s", name->len ? "+" : "", group->spec->dimensions.items[i].name);
    }
    shape.name = arena_printf(stage->arena, "%s:%s", group->spec->name, name->len ? name->str : "total");
    if (!is_empty(&shape) && g_hash_table_add(group->fingerprints, (char *)shape_fingerprint(stage, &shape)))
        shapes_add(stage, group->shapes, shape);
    return true;
}

/* `choices` obeys the rules as it stands, so every call yields a combination. */
static bool add_combinations(Group *group, Choice *choices)
{
    size_t count = group->spec->dimensions.count;
    if (!add_combination(group, choices))
        return false;
    for (size_t next = 0; next < count; next++) {
        if (choices[next] != UNDECIDED)
            continue;
        g_autofree Choice *with = g_memdup2(choices, count * sizeof *choices);
        if (take(group, with, next) && is_small_enough(group, with) && !add_combinations(group, with))
            return false;
        choices[next] = LEFT_OUT;
    }
    return true;
}

static bool add_group(Group *group)
{
    const Stage *stage = group->stage;
    const GroupSpec *spec = group->spec;
    group->columns = ARENA_NEW(stage->arena, CubeColumn, spec->dimensions.count);
    for (size_t i = 0; i < spec->dimensions.count; i++) {
        if (!cube_resolve(stage->cube, spec->dimensions.items[i], &group->columns[i], group->error))
            return false;
    }
    if (!add_rules(group, spec->hierarchies, false) || !add_rules(group, spec->joints, true) ||
        !add_measures(stage, spec->measures, &group->measures, group->error))
        return false;
    Choice *choices = ARENA_NEW(stage->arena, Choice, spec->dimensions.count);
    for (size_t i = 0; i < spec->mandatory.count; i++) {
        size_t member = 0;
        if (!find_member(group, spec->mandatory.items[i], &member))
            return false;
        take(group, choices, member);
    }
    if (!is_small_enough(group, choices))
        return refuse_group(group, ERROR_INVALID, "has more mandatory dimensions than max_dimensions allows",
                            "raise max_dimensions, which counts every dimension of a cuboid");
    return add_combinations(group, choices);
}

bool choose_declared(const Stage *stage, Shapes *shapes, Error *error)
{
    const Definition *definition = stage->cube->definition;
    g_autoptr(GHashTable) fingerprints = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < definition->cuboid_count; i++) {
        if (!add_cuboid(stage, &definition->cuboids[i], shapes, error))
            return false;
    }
    for (size_t i = 0; i < shapes->count; i++)
        g_hash_table_add(fingerprints, (char *)shape_fingerprint(stage, &shapes->items[i]));
    for (size_t i = 0; i < definition->group_count; i++) {
        Group group = {.stage = stage,
                       .spec = &definition->groups[i],
                       .shapes = shapes,
                       .fingerprints = fingerprints,
                       .error = error};
        if (!add_group(&group))
            return false;
    }
    return true;
}
