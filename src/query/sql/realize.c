/* From nodes to operators. */
#include "query/sql/fold.h"
#include "query/sql/node.h"

bool planning_check(Query *query, Error *error)
{
    if (arena_used_bytes(query->arena) > SQL_PLAN_BYTES_MAX)
        return error_set(error, ERROR_LIMIT, "the plan for the SQL takes more than %d MiB", SQL_PLAN_BYTES_MAX >> 20);
    return task_check(query->task, error);
}

static const Expr *constant_true(Arena *arena)
{
    return expr_constant(arena, (Value){.type = {TYPE_BOOL, 0}, .integer = 1});
}

typedef struct {
    Arena *arena;
    ExprList *keys;
} KeyParts;

static bool add_key_part(void *context, const Expr *tree)
{
    const KeyParts *parts = context;
    if (tree_looks_wide(tree))
        return true;
    if (tree->kind != EXPR_AGGREGATE && tree->kind != EXPR_CONSTANT)
        list_include(parts->arena, parts->keys, tree);
    return false;
}

/* Whether the source columns among the keys could tell each row of the flat table from all others. */
static bool may_be_unique(const Cube *cube, ExprList keys)
{
    double combinations = 1;
    for (size_t i = 0; i < keys.count; i++) {
        const Expr *key = keys.items[i];
        double widest = 1;
        for (size_t run = 0;
             key->kind == EXPR_COLUMN && key->column < cube->state->column_count && run < cube->flat.run_count; run++) {
            Bounds bounds = table_bounds(cube->flat.runs[run], key->column);
            widest = MAX(widest, ((double)bounds.max - (double)bounds.min) / (double)bounds.stride + 1);
        }
        combinations *= widest;
    }
    return combinations > 16 * (double)MAX(relation_row_count(&cube->flat), BATCH_ROWS);
}

/* What the demand's aggregates are over each row alone. They are running ones. */
static Plan *realize_single_rows(Query *query, const Cube *cube, Demand demand, Error *error)
{
    Arena *arena = query->arena;
    ExprList trees = {0};
    for (size_t i = 0; i < demand.outputs.count; i++) {
        const Expr *tree = demand.outputs.items[i];
        if (tree->kind != EXPR_AGGREGATE)
            list_add(arena, &trees, tree);
        else if (!fold_operands(arena, tree, &trees, error))
            return NULL;
        if (tree->kind == EXPR_AGGREGATE && tree->aggregate == AGGREGATE_COUNT) {
            const Expr *is_null = expr_call(arena, OP_IS_NULL, &trees.items[i], 1, error);
            trees.items[i] = expr_cast(arena, expr_call(arena, OP_NOT, &is_null, 1, error), tree->type, error);
        }
        if (!trees.items[i])
            return NULL;
    }
    return plan_rows(query, cube, NULL, demand.filter, trees.items, trees.count);
}

/* A cuboid can give merged rows. So can the flat table, but where few would merge that only costs time. */
Plan *realize_merged_scan(Query *query, const Cube *cube, Demand demand, bool must_merge, Error *error)
{
    ExprList layout = {0};
    for (size_t i = 0; i < demand.outputs.count; i++)
        expr_walk(demand.outputs.items[i], add_key_part, &(KeyParts){query->arena, &layout});
    size_t key_count = layout.count;
    for (size_t i = 0; i < demand.outputs.count; i++) {
        if (demand.outputs.items[i]->kind == EXPR_AGGREGATE)
            list_include(query->arena, &layout, demand.outputs.items[i]);
    }
    /* Without aggregates, the rows may be on their way to be held. */
    must_merge = must_merge || layout.count == key_count;
    const Expr *filter = g_steal_pointer(&demand.filter);
    if (key_count == 0) {
        /* With no keys there is a row even if no rows were merged. */
        const Expr *count = expr_aggregate(query->arena, AGGREGATE_COUNT, NULL, 0, NULL, error);
        list_include(query->arena, &layout, count);
        demand.filter = expr_cast(query->arena, count, (Type){TYPE_BOOL, 0}, error);
    }
    CubeRequest request = {cube,
                           filter,
                           layout.items,
                           key_count,
                           .aggregates = layout.items + key_count,
                           .aggregate_count = layout.count - key_count};
    Plan *plan = plan_aggregate(query, &request, error);
    if (!plan || must_merge || query->reads[query->read_count - 1]->cuboid ||
        !may_be_unique(cube, (ExprList){layout.items, key_count}))
        return demand_meet(plan, layout, demand, error);
    /* The read keeps the request, so that optimize learns of it. */
    const CubeRequest *wanted = query->reads[--query->read_count]->request;
    demand.filter = filter;
    plan = realize_single_rows(query, cube, demand, error);
    if (plan)
        query->reads[query->read_count - 1]->request = wanted;
    return plan;
}

static Plan *realize_scan(Query *query, const Node *node, Demand demand, Error *error)
{
    if (!scan_translate(query->arena, node, &demand, error))
        return NULL;
    if (demand.may_merge && !node->lookup)
        return realize_merged_scan(query, node->cube, demand, false, error);
    return plan_rows(query, node->cube, node->lookup, demand.filter, demand.outputs.items, demand.outputs.count);
}

static Plan *realize_order(Query *query, const Node *node, Demand demand, Error *error)
{
    Demand below = {.filter = node_has_limit(node) ? NULL : g_steal_pointer(&demand.filter)};
    demand_collect(query->arena, &demand, node, &below.outputs);
    SortKey *keys = ARENA_ARRAY(query->arena, SortKey, node->trees.count);
    for (size_t i = 0; i < node->trees.count; i++) {
        keys[i] = node->sort_keys[i];
        keys[i].column = list_include(query->arena, &below.outputs, node->trees.items[i]);
    }
    Plan *plan = realize(query, node->input, below, error);
    if (!plan)
        return NULL;
    if (node->trees.count)
        plan = plan_sort(plan, keys, node->trees.count);
    return demand_meet(plan_limit(plan, node->offset, node->limit), below.outputs, demand, error);
}

/* Whether the tree is a text column that comes straight from a scan. */
static bool is_scanned_text(Arena *arena, const Node *node, const Expr *tree)
{
    for (; tree->kind == EXPR_COLUMN && (node->kind == NODE_FILTER || node->kind == NODE_DEFINE); node = node->input)
        tree = node->kind == NODE_DEFINE ? node_substitute(arena, node, node->trees, tree) : tree;
    return node->kind == NODE_SCAN && tree->kind == EXPR_COLUMN && tree->type.kind == TYPE_TEXT &&
           node_gives(node, tree);
}

/* Partitions need only be told apart, which codes do without a look at any text. */
static WindowCall place_call(Arena *arena, const Node *node, const Node *input, ExprList *layout)
{
    WindowCall call = node->call;
    size_t *columns = ARENA_ARRAY(arena, size_t, node->trees.count);
    bool *is_constant = ARENA_ARRAY(arena, bool, node->trees.count);
    for (size_t i = 0; i < node->trees.count; i++) {
        Error ignored;
        const Expr *tree = node->trees.items[i];
        if (i < call.partition_count && is_scanned_text(arena, input, tree))
            tree = expr_call(arena, OP_CODE, &tree, 1, &ignored);
        columns[i] = list_include(arena, layout, tree);
        is_constant[i] = tree->kind == EXPR_CONSTANT;
    }
    call.is_constant = is_constant;
    call.columns = columns;
    call.column_count = node->trees.count;
    return call;
}

/* The first node below these windows that is no window, or whose result one of them reads. */
static const Node *find_window_input(const Node *top)
{
    const Node *node = top->input;
    for (; node->kind == NODE_WINDOW; node = node->input) {
        Node result = {.first_variable = node->first_variable, .variable_count = 1};
        for (const Node *above = top; above != node; above = above->input)
            for (size_t i = 0; i < above->trees.count; i++)
                if (node_gives_any(&result, above->trees.items[i]))
                    return node;
    }
    return node;
}

/* Takes in the windows right below this one too, so that the rows are held once. */
static Plan *realize_windows(Query *query, const Node *node, Demand demand, Error *error)
{
    Arena *arena = query->arena;
    Demand below = {0};
    WindowCall *calls = NULL;
    size_t count = 0;
    ExprList results = {0};
    for (const Node *last = find_window_input(node); node != last; node = node->input) {
        ARENA_PUSH(arena, calls, count, place_call(arena, node, last, &below.outputs));
        list_add(arena, &results, node_variable(arena, node, 0, node->call.type));
    }
    demand_collect(arena, &demand, node, &below.outputs);
    Plan *input = realize(query, node, below, error);
    if (!input)
        return NULL;
    ExprList layout = {0};
    for (size_t i = 0; i < input->column_count; i++)
        list_add(arena, &layout, i < below.outputs.count ? below.outputs.items[i] : NULL);
    for (size_t i = 0; i < count; i++)
        list_add(arena, &layout, results.items[i]);
    return demand_meet(plan_window(input, calls, count), layout, demand, error);
}

static Plan *realize_union(Query *query, const Node *node, Demand demand, Error *error)
{
    Plan **inputs = ARENA_ARRAY(query->arena, Plan *, node->branch_count);
    for (size_t i = 0; i < node->branch_count; i++) {
        Demand own = demand;
        if (!demand_substitute(query->arena, node, node->branches[i].trees, &own, error))
            return NULL;
        inputs[i] = realize(query, node->branches[i].node, own, error);
        if (!inputs[i])
            return NULL;
    }
    return plan_concatenate(inputs, node->branch_count);
}

static Plan *realize_recursion(Query *query, const Node *node, Demand demand, Error *error)
{
    Plan *sides[2];
    ExprList layout = {0};
    for (size_t i = 0; i < 2; i++) {
        sides[i] = realize(query, node->branches[i].node, (Demand){.outputs = node->branches[i].trees}, error);
        if (!sides[i])
            return NULL;
    }
    for (size_t i = 0; i < node->variable_count; i++)
        list_add(query->arena, &layout, node_variable(query->arena, node, i, sides[0]->columns[i].type));
    return demand_meet(plan_recursion(sides[0], sides[1], node->last_rows, node->key_count), layout, demand, error);
}

static Plan *realize_last_rows(Query *query, const Node *node, Demand demand, Error *error)
{
    PlanColumn *columns = ARENA_ARRAY(query->arena, PlanColumn, node->trees.count);
    for (size_t i = 0; i < node->trees.count; i++)
        columns[i] = (PlanColumn){.name = "", .type = node->trees.items[i]->type};
    Plan *plan = plan_held(&(Plan){NULL, query, columns, node->trees.count}, node->last_rows);
    return demand_meet(plan, node->trees, demand, error);
}

Plan *realize(Query *query, const Node *node, Demand demand, Error *error)
{
    if (!planning_check(query, error))
        return NULL;
    if (demand.outputs.count == 0)
        list_add(query->arena, &demand.outputs, constant_true(query->arena));
    switch (node->kind) {
    case NODE_SCAN:
        return realize_scan(query, node, demand, error);
    case NODE_ONE_ROW:
        return demand_meet(plan_one_row(query), (ExprList){0}, demand, error);
    case NODE_FILTER:
        demand.filter = expr_and(query->arena, node->condition, demand.filter);
        return realize(query, node->input, demand, error);
    case NODE_DEFINE:
        return demand_substitute(query->arena, node, node->trees, &demand, error)
                   ? realize(query, node->input, demand, error)
                   : NULL;
    case NODE_JOIN:
        return realize_join(query, node, demand, error);
    case NODE_WINDOW:
        return realize_windows(query, node, demand, error);
    case NODE_ORDER:
        return realize_order(query, node, demand, error);
    case NODE_GROUP:
        return realize_group(query, node, demand, error);
    case NODE_RECURSION:
        return realize_recursion(query, node, demand, error);
    case NODE_LAST_ROWS:
        return realize_last_rows(query, node, demand, error);
    default:
        return realize_union(query, node, demand, error);
    }
}
