/* From a whole path to a plan: aggregate, add earlier periods, filter, compute the measures, sort, limit. */
#include "query/path.h"
#include "query/previous.h"

/* The aggregates that are needed from one period: the group's own, the one before it, and so on. */
typedef struct {
    const Expr **aggregates;
    size_t count;
} Level;

typedef struct {
    const Path *path;
    Arena *arena;
    const CubeColumn **columns; /* the grouping, without repeats */
    const Expr **keys;
    size_t key_count;
    size_t period_key; /* the finest time among them */
    Grain grain;       /* of that key, or GRAIN_NONE */
    Level *levels;
    size_t level_count;
    size_t level; /* of the tree that is being looked at */
} Lowering;

static Grain column_grain(const CubeColumn *column)
{
    if (column->role != COLUMN_TIME)
        return GRAIN_NONE;
    return column->op == OP_TRUNCATE ? column->grain : column->type.kind == TYPE_DATE ? GRAIN_DAY : GRAIN_NONE;
}

/* Whether the column says which bucket of this grain a row is in, and so differs in an earlier one. */
static bool follows_period(const CubeColumn *column, Grain grain)
{
    if (column->role != COLUMN_TIME || grain == GRAIN_NONE)
        return false;
    return column->op == OP_FUNCTION || column->op == OP_TRUNCATE || grain <= cube_column_grain(column);
}

bool path_filter(const Path *path, Grain previous_grain, const Expr **filter, Error *error)
{
    *filter = NULL;
    for (size_t i = 0; i < path->filters.count; i++) {
        const PathItem *item = &path->filters.items[i];
        if (!item->column || !item->values || follows_period(item->column, previous_grain))
            continue;
        const Expr *condition = path_condition(path, item, path_column_expr(path, item->column), error);
        if (!condition)
            return false;
        *filter = expr_and(path->query->arena, *filter, condition);
    }
    return true;
}

static size_t find_key(const Lowering *lowering, const CubeColumn *column)
{
    size_t key = 0;
    while (key < lowering->key_count && lowering->columns[key] != column)
        key++;
    return key;
}

static void add_keys(Lowering *lowering)
{
    const PathItems *typed = &lowering->path->keys;
    lowering->columns = ARENA_ARRAY(lowering->arena, const CubeColumn *, typed->count);
    lowering->keys = ARENA_ARRAY(lowering->arena, const Expr *, typed->count);
    for (size_t i = 0; i < typed->count; i++) {
        const CubeColumn *column = typed->items[i].column;
        if (find_key(lowering, column) < lowering->key_count)
            continue;
        Grain grain = column_grain(column);
        if (grain != GRAIN_NONE && (lowering->grain == GRAIN_NONE || grain < lowering->grain)) {
            lowering->grain = grain;
            lowering->period_key = lowering->key_count;
        }
        lowering->columns[lowering->key_count] = column;
        lowering->keys[lowering->key_count++] = path_column_expr(lowering->path, column);
    }
}

static bool is_previous(const Expr *tree)
{
    return tree->kind == EXPR_CALL && tree->op == OP_FUNCTION && strcmp(tree->name, "previous") == 0;
}

static size_t find_aggregate(const Level *level, const Expr *aggregate)
{
    size_t index = 0;
    while (index < level->count && !expr_equal(level->aggregates[index], aggregate))
        index++;
    return index;
}

static bool collect_aggregates(void *context, const Expr *tree)
{
    Lowering *lowering = context;
    if (is_previous(tree)) {
        if (++lowering->level == lowering->level_count)
            ARENA_PUSH(lowering->arena, lowering->levels, lowering->level_count, (Level){0});
        expr_walk(tree->args[0], collect_aggregates, lowering);
        lowering->level--;
        return false;
    }
    Level *level = &lowering->levels[lowering->level];
    if (tree->kind == EXPR_AGGREGATE && find_aggregate(level, tree) == level->count)
        ARENA_PUSH(lowering->arena, level->aggregates, level->count, tree);
    return tree->kind != EXPR_AGGREGATE;
}

static bool collect_named(Lowering *lowering, const PathItems *list, Error *error)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].measure)
            expr_walk(list->items[i].measure->expr, collect_aggregates, lowering);
        if (lowering->level_count > 1 && lowering->grain == GRAIN_NONE) {
            error_set(error, ERROR_INVALID, "measure \"%s\" looks at the previous period, but the grouping has none",
                      list->items[i].name);
            return error_hint(error, "group by a time column such as month_start");
        }
    }
    return true;
}

static const Expr *replace_aggregate(void *context, const Expr *tree)
{
    Lowering *lowering = context;
    if (is_previous(tree)) {
        if (lowering->grain == GRAIN_NONE)
            return expr_constant(lowering->arena, (Value){.type = tree->type, .is_null = true});
        lowering->level++;
        const Expr *earlier = expr_rewrite(lowering->arena, tree->args[0], replace_aggregate, lowering);
        lowering->level--;
        return earlier;
    }
    if (tree->kind != EXPR_AGGREGATE)
        return NULL;
    size_t column = lowering->key_count + find_aggregate(&lowering->levels[lowering->level], tree);
    for (size_t level = 0; level < lowering->level; level++)
        column += lowering->levels[level].count;
    return expr_column(lowering->arena, (uint32_t)column, "", tree->type);
}

/* The measure as a tree over what plan_groups gives. */
static const Expr *lower_measure(Lowering *lowering, const CubeMeasure *measure)
{
    return expr_rewrite(lowering->arena, measure->expr, replace_aggregate, lowering);
}

static Plan *add_earlier_periods(const Lowering *lowering, Plan *plan, Error *error)
{
    const Expr **keys = ARENA_ARRAY(lowering->arena, const Expr *, lowering->key_count);
    size_t *input_columns = ARENA_ARRAY(lowering->arena, size_t, lowering->key_count);
    Previous previous = {{lowering->path->cube, .keys = keys, .key_count = 1}, input_columns, .grain = lowering->grain};
    input_columns[0] = lowering->period_key;
    for (size_t key = 0; key < lowering->key_count; key++)
        if (!follows_period(lowering->columns[key], lowering->grain))
            input_columns[previous.request.key_count++] = key;
    for (size_t i = 0; i < previous.request.key_count; i++)
        keys[i] = lowering->keys[input_columns[i]];
    if (!path_filter(lowering->path, lowering->grain, &previous.request.filter, error))
        return NULL;
    for (size_t level = 1; level < lowering->level_count; level++) {
        previous.request.aggregates = lowering->levels[level].aggregates;
        previous.request.aggregate_count = lowering->levels[level].count;
        previous.periods_back = (int)level;
        plan = plan_previous(plan, &previous);
    }
    return plan;
}

/* The keys, and then the aggregates of each level. */
static Plan *plan_groups(const Lowering *lowering, Error *error)
{
    const Path *path = lowering->path;
    CubeRequest request = {path->cube, .keys = lowering->keys, .key_count = lowering->key_count,
                           .aggregates = lowering->levels[0].aggregates, .aggregate_count = lowering->levels[0].count};
    Plan *plan =
        path_filter(path, GRAIN_NONE, &request.filter, error) ? plan_aggregate(path->query, &request, error) : NULL;
    if (plan && lowering->level_count > 1 && lowering->grain != GRAIN_NONE)
        return add_earlier_periods(lowering, plan, error);
    return plan;
}

static Plan *add_having(Lowering *lowering, Plan *plan, Error *error)
{
    const Path *path = lowering->path;
    const Expr *having = NULL;
    for (size_t i = 0; i < path->filters.count; i++) {
        const PathItem *item = &path->filters.items[i];
        if (!item->measure)
            continue;
        const Expr *condition = path_condition(path, item, lower_measure(lowering, item->measure), error);
        if (!condition)
            return NULL;
        having = expr_and(lowering->arena, having, condition);
    }
    return plan_filter(plan, having);
}

/* The result's columns, followed by the measures that are only sorted by. */
typedef struct {
    const Expr **trees;
    const char **names;
    size_t count;
} Outputs;

static void add_output(Outputs *outputs, const Expr *tree, const char *name)
{
    outputs->trees[outputs->count] = tree;
    outputs->names[outputs->count++] = name;
}

static Outputs find_outputs(Lowering *lowering, const PathItems *selected)
{
    const PathItems *keys = &lowering->path->keys;
    size_t most = keys->count + selected->count + lowering->path->sorts.count;
    Outputs outputs = {ARENA_ARRAY(lowering->arena, const Expr *, most),
                       ARENA_ARRAY(lowering->arena, const char *, most), 0};
    for (const PathItem *item = keys->items; outputs.count < keys->count; item++) {
        size_t key = find_key(lowering, item->column);
        add_output(&outputs, expr_column(lowering->arena, (uint32_t)key, item->name, lowering->keys[key]->type),
                   item->name);
    }
    for (size_t i = 0; i < selected->count; i++)
        add_output(&outputs, lower_measure(lowering, selected->items[i].measure), selected->items[i].name);
    return outputs;
}

/* A name means a selected measure, or else a grouping column, or else any measure. */
static bool find_sort_column(Lowering *lowering, const PathItem *sort, const PathItems *selected, Outputs *outputs,
                             size_t *column, Error *error)
{
    const PathItems *keys = &lowering->path->keys;
    for (*column = keys->count; *column < keys->count + selected->count; ++*column)
        if (selected->items[*column - keys->count].measure == sort->measure)
            return true;
    for (*column = 0; *column < keys->count; ++*column)
        if (keys->items[*column].column == sort->column || name_equal(keys->items[*column].name, sort->name))
            return true;
    if (!sort->measure) {
        error_set(error, ERROR_INVALID, "cannot sort by column \"%s\", which is not in the grouping", sort->name);
        return error_hint(error, "add it after by/");
    }
    *column = outputs->count;
    add_output(outputs, lower_measure(lowering, sort->measure), sort->name);
    return true;
}

static Plan *keep_first_columns(Plan *plan, const Outputs *outputs, size_t count)
{
    if (count == outputs->count)
        return plan;
    const Expr **trees = ARENA_ARRAY(plan->query->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        trees[i] = expr_column(plan->query->arena, (uint32_t)i, outputs->names[i], outputs->trees[i]->type);
    return plan_project(plan, trees, outputs->names, count);
}

static Plan *add_order(Lowering *lowering, Plan *plan, const PathItems *selected, Error *error)
{
    const Path *path = lowering->path;
    Outputs outputs = find_outputs(lowering, selected);
    size_t shown_count = outputs.count, key_count = path->sorts.count + path->keys.count;
    SortKey *keys = ARENA_NEW(lowering->arena, SortKey, key_count);
    for (size_t i = 0; i < path->sorts.count; i++) {
        keys[i].descending = path->sorts.items[i].is_reversed;
        if (!find_sort_column(lowering, &path->sorts.items[i], selected, &outputs, &keys[i].column, error))
            return NULL;
    }
    for (size_t i = 0; i < path->keys.count; i++)
        keys[path->sorts.count + i].column = i;
    plan = plan_sort(plan_project(plan, outputs.trees, outputs.names, outputs.count), keys, key_count);
    return keep_first_columns(plan_limit(plan, 0, path->limit), &outputs, shown_count);
}

static PathItems select_all(Lowering *lowering)
{
    const Cube *cube = lowering->path->cube;
    PathItems all = {ARENA_NEW(lowering->arena, PathItem, cube->measure_count), cube->measure_count};
    for (size_t i = 0; i < all.count; i++) {
        all.items[i] = (PathItem){.name = cube->measures[i].name, .measure = &cube->measures[i]};
        expr_walk(cube->measures[i].expr, collect_aggregates, lowering);
    }
    return all;
}

Plan *path_plan(const Path *path, Error *error)
{
    Lowering lowering = {.path = path, .arena = path->query->arena};
    ARENA_PUSH(lowering.arena, lowering.levels, lowering.level_count, (Level){0});
    add_keys(&lowering);
    if (!collect_named(&lowering, &path->selected, error) || !collect_named(&lowering, &path->filters, error) ||
        !collect_named(&lowering, &path->sorts, error))
        return NULL;
    PathItems selected = path->selected.count ? path->selected : select_all(&lowering);
    if (selected.count + path->keys.count == 0) {
        error_set(error, ERROR_INVALID, "cube \"%s\" has no measures to total", path->cube->name);
        error_hint(error, "add one such as rows = count(*) under [measures], and build");
        return NULL;
    }
    Plan *plan = plan_groups(&lowering, error);
    plan = plan ? add_having(&lowering, plan, error) : NULL;
    return plan ? add_order(&lowering, plan, &selected, error) : NULL;
}
