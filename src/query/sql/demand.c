/* Passing a demand down to a node's input, and meeting it from the plan that comes back. */
#include "query/sql/node.h"

/* A variable that is missing belongs to an outer query: lowering could not bring its use up to a join. */
static bool refuse_outer_reference(const Expr *variable, Error *error)
{
    return error_set(error, ERROR_UNSUPPORTED, "a subquery's use of the outer column \"%s\" is not supported there",
                     variable->name ? variable->name : "?");
}

bool demand_substitute(Arena *arena, const Node *node, ExprList definitions, Demand *demand, Error *error)
{
    ExprList outputs = {0};
    for (size_t i = 0; i < demand->outputs.count; i++) {
        list_add(arena, &outputs, node_substitute(arena, node, definitions, demand->outputs.items[i]));
        if (!expr_check_size(outputs.items[i], error))
            return false;
    }
    demand->outputs = outputs;
    demand->filter = node_substitute(arena, node, definitions, demand->filter);
    return !demand->filter || expr_check_size(demand->filter, error);
}

typedef struct {
    Arena *arena;
    const Node *node;
    bool takes_aggregates;
    ExprList *leaves;
} Collector;

static bool collect(void *context, const Expr *tree)
{
    const Collector *collector = context;
    bool is_aggregate = tree->kind == EXPR_AGGREGATE;
    if (!is_aggregate && !tree_is_plain(tree))
        return true;
    if (is_aggregate ? collector->takes_aggregates : node_gives(collector->node, tree))
        list_include(collector->arena, collector->leaves, tree);
    return false;
}

void demand_collect(Arena *arena, const Demand *demand, const Node *node, ExprList *leaves)
{
    Collector collector = {arena, node, demand->may_merge, leaves};
    for (size_t i = 0; i < demand->outputs.count; i++)
        expr_walk(demand->outputs.items[i], collect, &collector);
    expr_walk(demand->filter, collect, &collector);
}

typedef struct {
    Arena *arena;
    ExprList layout;
    const Node *scan;
    const Expr *missing;
} Mapping;

static const Expr *map_to_layout(void *context, const Expr *tree)
{
    Mapping *mapping = context;
    size_t index = list_find(mapping->layout, tree);
    if (index != SIZE_MAX)
        return expr_column(mapping->arena, (uint32_t)index, tree->name, tree->type);
    if (tree->kind == EXPR_COLUMN)
        mapping->missing = tree;
    return NULL;
}

const Expr *layout_apply(Arena *arena, ExprList layout, const Expr *tree, Error *error)
{
    Mapping mapping = {arena, layout, NULL, NULL};
    const Expr *mapped = expr_rewrite(arena, tree, map_to_layout, &mapping);
    return !mapping.missing || refuse_outer_reference(mapping.missing, error) ? mapped : NULL;
}

Plan *demand_meet(Plan *plan, ExprList layout, Demand demand, Error *error)
{
    if (!plan)
        return NULL;
    Arena *arena = plan->query->arena;
    const Expr *filter = layout_apply(arena, layout, demand.filter, error);
    if (demand.filter && !filter)
        return NULL;
    size_t count = demand.outputs.count;
    const Expr **columns = ARENA_ARRAY(arena, const Expr *, count);
    const char **names = ARENA_ARRAY(arena, const char *, count);
    bool is_same = count == plan->column_count;
    for (size_t i = 0; i < count; i++) {
        names[i] = "";
        columns[i] = layout_apply(arena, layout, demand.outputs.items[i], error);
        if (!columns[i])
            return NULL;
        is_same = is_same && columns[i]->kind == EXPR_COLUMN && columns[i]->column == i;
    }
    plan = plan_filter(plan, filter);
    return is_same ? plan : plan_project(plan, columns, names, count);
}

static const Expr *map_to_field(void *context, const Expr *tree)
{
    Mapping *mapping = context;
    const Node *scan = mapping->scan;
    if (tree->kind != EXPR_COLUMN)
        return NULL;
    uint32_t index = tree->column - scan->first_variable;
    if (index >= scan->variable_count)
        return mapping->missing = tree;
    const Field *fields = scan->lookup ? scan->lookup->relation.fields : scan->cube->fields;
    return expr_column(mapping->arena, index, fields[index].name, tree->type);
}

/* What cube.ini computes under a name is found in cuboids by that name. */
static const Expr *map_to_computed_field(void *context, const Expr *tree)
{
    const Mapping *mapping = context;
    const Cube *cube = mapping->scan->cube;
    for (uint32_t i = 0; tree->kind == EXPR_CALL && i < cube->field_count; i++) {
        if (cube->fields[i].expr && expr_equal(cube->fields[i].expr, tree))
            return expr_column(mapping->arena, i, cube->fields[i].name, tree->type);
    }
    return NULL;
}

static const Expr *translate(Mapping *mapping, const Expr *tree)
{
    tree = expr_rewrite(mapping->arena, tree, map_to_field, mapping);
    return mapping->scan->lookup ? tree : expr_rewrite(mapping->arena, tree, map_to_computed_field, mapping);
}

bool scan_translate(Arena *arena, const Node *scan, Demand *demand, Error *error)
{
    Mapping mapping = {.arena = arena, .scan = scan};
    ExprList outputs = {0};
    for (size_t i = 0; i < demand->outputs.count; i++)
        list_add(arena, &outputs, translate(&mapping, demand->outputs.items[i]));
    demand->outputs = outputs;
    demand->filter = translate(&mapping, demand->filter);
    return !mapping.missing || refuse_outer_reference(mapping.missing, error);
}
