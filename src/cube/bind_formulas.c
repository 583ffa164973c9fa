/* The expressions of cube.ini as trees over fields: dimensions, the filter and measures. */
#include "cube/bound.h"

typedef struct Binding Binding;
struct Binding {
    BoundCube *bound;
    Arena *arena;
    const Formula *formula;
    Reach reach;
    bool reads_raw;       /* extended columns as each row has them: the filter decides which rows their table sees */
    const Binding *outer; /* the measure that names this one */
};

static const Expr *resolve_in_row(void *context, const Expr *name, G_GNUC_UNUSED bool in_aggregate, Error *error)
{
    const Binding *binding = context;
    const Cube *cube = &binding->bound->cube;
    CubeColumn column;
    ColumnName spelled = {name->qualifier, name->name, binding->formula->line};
    if (!bound_resolve(binding->bound, spelled, binding->reach, &column, error))
        return NULL;
    const CubeExtended *extended = cube_extended_of(cube, column.field);
    if (extended && binding->reads_raw)
        column.field = extended->raw_field;
    return cube_column_expr(binding->arena, cube, &column, cube->definition->zone);
}

static const Expr *bind_formula(Binding *binding, Scope scope, Error *error)
{
    scope.context = binding;
    const Definition *definition = binding->bound->cube.definition;
    scope.zone = definition->zone;
    const Expr *parsed = binding->formula->expr;
    const Expr *expr = binding->formula == &definition->filter
                           ? expr_bind_condition(binding->arena, parsed, &scope, error)
                           : expr_bind(binding->arena, parsed, &scope, error);
    if (!expr)
        error_place(error, definition->file, binding->formula->line);
    return expr;
}

static Dictionary *open_computed_dictionary(BoundCube *bound, const char *field, Error *error)
{
    const CubeState *state = bound->cube.state;
    const char *const *files = NULL;
    for (size_t i = 0; i < state->dictionary_count; i++) {
        if (strcmp(state->dictionaries[i].field, field) == 0)
            files = state->dictionaries[i].files;
    }
    Dictionary *saved = bound_open_dictionary(bound, files, error);
    if (!saved || !bound->writer)
        return saved;
    return bound_own_dictionary(bound, dictionary_new(saved, bound->folder, bound->writer));
}

/* Reuses the field of an equal expression. */
static bool add_computed_field(BoundCube *bound, const char *name, const Expr *expr, uint32_t *index, Error *error)
{
    for (*index = 0; *index < bound->cube.field_count; (*index)++) {
        if (bound->fields[*index].expr && expr_equal(bound->fields[*index].expr, expr))
            return true;
    }
    *index = bound_add_field(bound, (Field){.name = name, .type = expr->type, .expr = expr});
    Field *field = &bound->fields[*index];
    if (expr->type.kind == TYPE_TEXT)
        field->dictionary = open_computed_dictionary(bound, field->name, error);
    return expr->type.kind != TYPE_TEXT || field->dictionary;
}

static bool bind_dimension(BoundCube *bound, size_t index, Error *error)
{
    const Formula *formula = &bound->cube.definition->dimensions[index];
    Binding binding = {bound, bound->arena, formula, {bound->cube.lookup_count, index, true, false}, false, NULL};
    CubeColumn *column = &bound->dimensions[index];
    if (formula->expr->kind != EXPR_NAME) {
        const Expr *expr = bind_formula(&binding, (Scope){.resolve = resolve_in_row}, error);
        if (!expr)
            return false;
        *column = (CubeColumn){.name = formula->name, .role = COLUMN_DIMENSION, .type = expr->type};
        return add_computed_field(bound, formula->name, expr, &column->field, error);
    }
    ColumnName name = {formula->expr->qualifier, formula->expr->name, formula->line};
    if (!bound_resolve(bound, name, binding.reach, column, error))
        return false;
    if (column->role == COLUMN_SOURCE || column->role == COLUMN_LOOKUP)
        column->role = COLUMN_DIMENSION;
    if (!name_equal(column->name, formula->name))
        column->lookup = NULL;
    column->name = formula->name;
    return true;
}

bool bind_dimensions(BoundCube *bound, Error *error)
{
    const Definition *definition = bound->cube.definition;
    bound->dimensions = ARENA_NEW(bound->arena, CubeColumn, definition->dimension_count);
    for (size_t i = 0; i < definition->dimension_count; i++) {
        if (!bind_dimension(bound, i, error))
            return false;
    }
    return true;
}

bool bind_filter(BoundCube *bound, Error *error)
{
    Cube *cube = &bound->cube;
    const Definition *definition = cube->definition;
    if (definition->filter.expr) {
        Binding binding = {bound, bound->arena, &definition->filter, reach_everything(definition, false), true, NULL};
        cube->row_filter = bind_formula(&binding, (Scope){.resolve = resolve_in_row}, error);
        if (!cube->row_filter)
            return false;
    }
    for (size_t i = 0; i < cube->lookup_count; i++) {
        if (definition->lookups[i].join == JOIN_INNER)
            cube->row_filter = expr_and(bound->arena, cube->row_filter,
                                        cube_field_expr(bound->arena, cube, cube->lookups[i].matched_field));
    }
    return true;
}

static const Expr *bind_measure(BoundCube *bound, size_t index, const Binding *outer, Error *error);

static const Expr *resolve_in_measure(void *context, const Expr *name, bool in_aggregate, Error *error)
{
    if (in_aggregate)
        return resolve_in_row(context, name, true, error);
    const Binding *binding = context;
    const Definition *definition = binding->bound->cube.definition;
    size_t index =
        resolve_measure(definition, (ColumnName){name->qualifier, name->name, binding->formula->line}, error);
    if (index == SIZE_MAX)
        return NULL;
    for (const Binding *user = binding; user; user = user->outer) {
        if (user->formula == &definition->measures[index]) {
            error_set(error, ERROR_INVALID, "measure \"%s\" is defined by itself", name->name);
            error_hint(error, "outside an aggregate a name is a measure; for the column, write sum(%s)", name->name);
            return NULL;
        }
    }
    return bind_measure(binding->bound, index, binding, error);
}

static bool claim_previous(void *context, const Expr *call, const Expr **claimed, Error *error);

static const Scope measure_scope = {.resolve = resolve_in_measure, .claim = claim_previous, .allows_aggregates = true};

static bool claim_previous(void *context, const Expr *call, const Expr **claimed, Error *error)
{
    if (call->kind != EXPR_CALL || call->op != OP_FUNCTION || !call->name || !name_equal(call->name, "previous"))
        return true;
    const Binding *binding = context;
    if (call->arg_count != 1)
        return error_set(error, ERROR_INVALID, "previous takes one measure");
    if (!binding->bound->cube.has_time) {
        error_set(error, ERROR_INVALID, "previous needs a time column");
        return error_hint(error, "add [time] and column = COLUMN");
    }
    Scope scope = measure_scope;
    scope.context = context;
    const Expr *measure = expr_bind(binding->arena, call->args[0], &scope, error);
    if (!measure)
        return false;
    Expr previous = {.kind = EXPR_CALL, .type = measure->type, .name = "previous", .arg_count = 1};
    previous.weight = measure->weight + 1;
    previous.depth = measure->depth + 1;
    previous.args = arena_copy(binding->arena, (const void *)&measure, sizeof(Expr *));
    *claimed = arena_copy(binding->arena, &previous, sizeof previous);
    return true;
}

typedef struct {
    BoundCube *bound;
    Error *error;
    bool failed;
} Storing;

/* A stored state holds codes, so a text that an aggregate makes for itself needs a dictionary that lasts. */
static const Expr *give_text_a_field(void *context, const Expr *node)
{
    Storing *storing = context;
    if (node->kind != EXPR_AGGREGATE)
        return NULL;
    if (node->arg_count == 0 || node->args[0]->type.kind != TYPE_TEXT || node->args[0]->kind == EXPR_COLUMN)
        return node;
    Arena *arena = storing->bound->arena;
    uint32_t field = 0;
    if (!add_computed_field(storing->bound, expr_text(arena, node->args[0]), node->args[0], &field, storing->error)) {
        storing->failed = true;
        return node;
    }
    const Expr **args = arena_copy(arena, (const void *)node->args, node->arg_count * sizeof(Expr *));
    args[0] = cube_field_expr(arena, &storing->bound->cube, field);
    Expr *aggregate = arena_copy(arena, node, sizeof *node);
    aggregate->args = args;
    return aggregate;
}

static const Expr *bind_measure(BoundCube *bound, size_t index, const Binding *outer, Error *error)
{
    const Definition *definition = bound->cube.definition;
    CubeMeasure *measure = (CubeMeasure *)&bound->cube.measures[index];
    if (measure->expr)
        return measure->expr;
    Binding binding = {bound, bound->arena, &definition->measures[index], reach_everything(definition, false),
                       false, outer};
    const Expr *expr = bind_formula(&binding, measure_scope, error);
    if (!expr)
        return NULL;
    Storing storing = {bound, error, false};
    *measure = (CubeMeasure){binding.formula->name, expr_rewrite(bound->arena, expr, give_text_a_field, &storing)};
    return storing.failed ? NULL : measure->expr;
}

static bool note_aggregate(void *context, const Expr *node)
{
    BoundCube *bound = context;
    if (node->kind == EXPR_AGGREGATE)
        g_hash_table_insert(bound->aggregates_by_text, (char *)expr_text(bound->arena, node), (Expr *)node);
    return node->kind != EXPR_AGGREGATE;
}

bool bind_measures(BoundCube *bound, Error *error)
{
    Cube *cube = &bound->cube;
    cube->measure_count = cube->definition->measure_count;
    cube->measures = ARENA_NEW(bound->arena, CubeMeasure, cube->measure_count);
    for (size_t i = 0; i < cube->measure_count; i++) {
        if (!bind_measure(bound, i, NULL, error))
            return false;
        g_hash_table_insert(bound->measures_by_name, (char *)cube->measures[i].name, (void *)&cube->measures[i]);
        expr_walk(cube->measures[i].expr, note_aggregate, bound);
    }
    return true;
}

typedef struct {
    Arena *arena;
    const Cube *cube;
} FieldScope;

static const Expr *resolve_field(void *context, const Expr *name, G_GNUC_UNUSED bool in_aggregate, Error *error)
{
    const FieldScope *scope = context;
    uint32_t field = 0;
    const char *whole = name->qualifier ? arena_printf(scope->arena, "%s.%s", name->qualifier, name->name) : name->name;
    if (cube_find_field(scope->cube, whole, &field))
        return cube_field_expr(scope->arena, scope->cube, field);
    error_set(error, ERROR_UNKNOWN_NAME, "there is no field \"%s\"", whole);
    return NULL;
}

const Expr *cube_find_aggregate(Arena *arena, const Cube *cube, const char *text)
{
    const Expr *aggregate = g_hash_table_lookup(bound_of(cube)->aggregates_by_text, text);
    if (aggregate)
        return aggregate;
    Error ignored;
    FieldScope fields = {arena, cube};
    const Expr *parsed = expr_parse(arena, text, &ignored);
    Scope scope = {.resolve = resolve_field, .context = &fields, .allows_aggregates = true};
    aggregate = parsed ? expr_bind(arena, parsed, &scope, &ignored) : NULL;
    bool is_same = aggregate && aggregate->kind == EXPR_AGGREGATE && strcmp(expr_text(arena, aggregate), text) == 0;
    return is_same ? aggregate : NULL;
}
