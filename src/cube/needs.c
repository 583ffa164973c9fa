#include "cube/needs.h"

#include "cube/resolve.h"

typedef struct {
    Headers headers;
    ColumnNeed *fact;
    ColumnNeed **lookups;
    Error *error;
} Survey;

static const ColumnNeed any_use = {.is_used = true};
static const ColumnNeed number_use = {.is_used = true, .must_be_number = true};

static bool need_expr(Survey *survey, const Expr *expr, uint64_t line, Reach reach, ColumnNeed use);

static bool need_dimension(Survey *survey, size_t index, ColumnNeed use)
{
    const Definition *definition = survey->headers.definition;
    Reach earlier = {definition->lookup_count, index, true, false};
    return need_expr(survey, definition->dimensions[index].expr, definition->dimensions[index].line, earlier, use);
}

static bool need_column(Survey *survey, ColumnName name, Reach reach, ColumnNeed use)
{
    Referent referent = {0};
    if (!resolve_column(&survey->headers, name, reach, &referent, survey->error))
        return false;
    if (referent.kind == REFERENT_DIMENSION)
        return !(use.must_be_number || use.must_not_be_text) || need_dimension(survey, referent.index, use);
    if (referent.kind == REFERENT_TIME_PART)
        return true;
    ColumnNeed *need =
        &(referent.kind == REFERENT_FACT ? survey->fact : survey->lookups[referent.lookup])[referent.index];
    need->is_used = true;
    need->must_be_number |= use.must_be_number;
    need->must_not_be_text |= use.must_not_be_text;
    need->is_time |= use.is_time;
    return true;
}

static ColumnNeed operand_use(const Expr *call, ColumnNeed use)
{
    if (call->kind != EXPR_CALL || !(use.must_be_number || use.must_not_be_text))
        return any_use;
    if (call->op == OP_MULTIPLY || call->op == OP_DIVIDE)
        return number_use;
    return (ColumnNeed){.is_used = true, .must_not_be_text = call->op == OP_ADD || call->op == OP_SUBTRACT};
}

static bool need_expr(Survey *survey, const Expr *expr, uint64_t line, Reach reach, ColumnNeed use)
{
    if (expr->kind == EXPR_NAME)
        return need_column(survey, (ColumnName){expr->qualifier, expr->name, line}, reach, use);
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!need_expr(survey, expr->args[i], line, reach, operand_use(expr, use)))
            return false;
    }
    return true;
}

static bool takes_number(const Expr *aggregate, size_t operand)
{
    static const char *const parts[] = {"sum", "avg", "stddev", "var", "corr", "percentile"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (strstr(aggregate->name, parts[i]))
            return true;
    }
    return operand == 1 && strcmp(aggregate->name, "top_n") == 0;
}

/* Outside an aggregate, names are measures. */
static bool need_measure(Survey *survey, const Expr *expr, uint64_t line)
{
    const Definition *definition = survey->headers.definition;
    if (expr->kind == EXPR_NAME)
        return resolve_measure(definition, (ColumnName){expr->qualifier, expr->name, line}, survey->error) != SIZE_MAX;
    Reach reach = reach_everything(definition, false);
    bool is_aggregate = expr_names_aggregate(expr);
    for (size_t i = 0; i < expr->arg_count; i++) {
        ColumnNeed use = is_aggregate && takes_number(expr, i) ? number_use : any_use;
        if (is_aggregate ? !need_expr(survey, expr->args[i], line, reach, use)
                         : !need_measure(survey, expr->args[i], line))
            return false;
    }
    return !expr->filter || need_expr(survey, expr->filter, line, reach, any_use);
}

static bool need_listed(Survey *survey, ColumnNames dimensions, ColumnNames measures)
{
    const Definition *definition = survey->headers.definition;
    for (size_t i = 0; i < dimensions.count; i++) {
        if (!need_column(survey, dimensions.items[i], reach_everything(definition, true), any_use))
            return false;
    }
    for (size_t i = 0; i < measures.count; i++) {
        if (resolve_measure(definition, measures.items[i], survey->error) == SIZE_MAX)
            return false;
    }
    return true;
}

static bool need_lookups(Survey *survey)
{
    const Definition *definition = survey->headers.definition;
    for (size_t i = 0; i < definition->lookup_count; i++) {
        for (size_t k = 0; k < definition->lookups[i].key_count; k++) {
            const LookupKey *key = &definition->lookups[i].keys[k];
            size_t column = 0;
            if (!need_column(survey, key->left, (Reach){.lookup_count = i}, any_use) ||
                !resolve_lookup_key(&survey->headers, i, key, &column, survey->error))
                return false;
            survey->lookups[i][column].is_used = true;
        }
    }
    return true;
}

static bool need_formulas(Survey *survey)
{
    const Definition *definition = survey->headers.definition;
    const Formula *filter = &definition->filter;
    if (filter->expr && !need_expr(survey, filter->expr, filter->line, reach_everything(definition, false), any_use))
        return false;
    for (size_t i = 0; i < definition->dimension_count; i++) {
        if (!need_dimension(survey, i, any_use))
            return false;
    }
    for (size_t i = 0; i < definition->extended_count; i++) {
        const ExtendedSpec *extended = &definition->extended[i];
        if (!need_column(survey, extended->column, (Reach){0}, any_use) ||
            !need_column(survey, extended->host, reach_everything(definition, true), any_use))
            return false;
    }
    for (size_t i = 0; i < definition->measure_count; i++) {
        if (!need_measure(survey, definition->measures[i].expr, definition->measures[i].line))
            return false;
    }
    return true;
}

static bool need_cuboids(Survey *survey)
{
    const Definition *definition = survey->headers.definition;
    for (size_t i = 0; i < definition->cuboid_count; i++) {
        CuboidSpec *cuboid = &definition->cuboids[i];
        ColumnNames bucket_key = {&cuboid->bucket_key, cuboid->bucket_key.name != NULL};
        if (!need_listed(survey, cuboid->dimensions, cuboid->measures) ||
            !need_listed(survey, bucket_key, (ColumnNames){0}))
            return false;
    }
    for (size_t i = 0; i < definition->group_count; i++) {
        if (!need_listed(survey, definition->groups[i].dimensions, definition->groups[i].measures))
            return false;
    }
    return true;
}

static bool is_declared_in(const Survey *survey, const DeclaredColumn *declared, const char *lookup, Names header)
{
    for (size_t i = 0; i < header.count; i++) {
        if (definition_declares(survey->headers.definition, declared, lookup, header.items[i]))
            return true;
    }
    return false;
}

/* A type for a misspelt name would otherwise be ignored in silence. */
static bool check_declared(const Survey *survey, const DeclaredColumn *declared)
{
    const Headers *headers = &survey->headers;
    bool is_found = is_declared_in(survey, declared, NULL, headers->fact);
    for (size_t i = 0; i < headers->definition->lookup_count && !is_found; i++)
        is_found = is_declared_in(survey, declared, headers->definition->lookups[i].name, headers->lookups[i]);
    if (is_found)
        return true;
    ColumnName name = {declared->qualifier, declared->name, declared->line};
    Referent referent = {0};
    if (!resolve_column(headers, name, (Reach){.lookup_count = headers->definition->lookup_count}, &referent,
                        survey->error))
        return false;
    error_set(survey->error, ERROR_INVALID, "only a lookup's name may stand before a column here");
    error_hint(survey->error, "write %s = TYPE", declared->name);
    return error_place(survey->error, headers->definition->file, declared->line);
}

bool needs_find(Arena *arena, const Definition *definition, const char *cube, Names fact, const Names *lookups,
                Needs *needs, Error *error)
{
    if (fact.count == 0 && definition->measure_count + definition->dimension_count == 0) {
        error_set(error, ERROR_INVALID, "there is no source to build from");
        error_hint(error, "set path under [source], then add dimensions and measures");
        return error_place(error, definition->file, definition->source.line);
    }
    Survey survey = {{definition, cube, fact, lookups},
                     ARENA_NEW(arena, ColumnNeed, fact.count),
                     ARENA_NEW(arena, ColumnNeed *, definition->lookup_count),
                     error};
    for (size_t i = 0; i < definition->lookup_count; i++)
        survey.lookups[i] = ARENA_NEW(arena, ColumnNeed, lookups[i].count);
    *needs = (Needs){survey.fact, (const ColumnNeed *const *)survey.lookups};
    for (size_t i = 0; i < definition->column_count; i++) {
        if (!check_declared(&survey, &definition->columns[i]))
            return false;
    }
    Reach stored = {.lookup_count = definition->lookup_count};
    return need_lookups(&survey) &&
           (!definition->time.name || need_column(&survey, definition->time, stored, (ColumnNeed){.is_time = true})) &&
           need_formulas(&survey) && need_cuboids(&survey);
}
