/* A join whose right side reads the left's columns in ways that no condition can stand for. The right side is
 * planned and run anew, with constants in their place, for each distinct row of those columns. */
#include "query/sql/keys.h"
#include "query/sql/node.h"

typedef struct {
    Plan plan;
    Plan *left;
    const Node *node;
    Demand demand; /* of the right side */
    Match match;
    const Plan *sample; /* of the right side */
} Apply;

typedef struct {
    Arena *arena;
    ExprList parameters;
    const Expr **values;
} Binding;

/* Casts and comparisons are bound again, so that scans find plain constants on the right. */
static const Expr *put_value(void *context, const Expr *tree)
{
    const Binding *binding = context;
    size_t index = list_find(binding->parameters, tree);
    if (index != SIZE_MAX)
        return binding->values[index];
    bool is_cast = tree->op == OP_CAST && !tree->zone;
    if (tree->kind != EXPR_CALL || (!is_cast && (tree->op < OP_EQUAL || tree->op > OP_GREATER_EQUAL)))
        return NULL;
    const Expr *args[2] = {0};
    for (size_t i = 0; i < tree->arg_count; i++)
        args[i] = expr_rewrite(binding->arena, tree->args[i], put_value, context);
    Error ignored;
    const Expr *bound = is_cast ? expr_cast(binding->arena, args[0], tree->type, &ignored)
                                : expr_call(binding->arena, tree->op, args, 2, &ignored);
    if (bound)
        return bound;
    Expr *unfolded = arena_copy(binding->arena, tree, sizeof *tree);
    unfolded->args = (const Expr **)arena_copy(binding->arena, (void *)args, sizeof args);
    return unfolded;
}

static Plan *plan_right(Query *query, const Apply *apply, const Expr **values, Error *error)
{
    Binding binding = {query->arena, apply->node->parameters, values};
    Demand demand = apply->demand;
    demand.filter = expr_rewrite(query->arena, demand.filter, put_value, &binding);
    demand.outputs = list_rewrite(query->arena, demand.outputs, put_value, &binding);
    Plan *plan = realize(query, node_rewrite(query->arena, apply->node->right, put_value, &binding), demand, error);
    bool one_will_do = apply->match.mode == MATCH_MARK && !apply->match.condition &&
                       apply->match.key_count == binding.parameters.count;
    return plan && one_will_do ? plan_limit(plan, 0, 1) : plan;
}

static bool run_right(const Apply *apply, const Rows *keys, size_t row, Arena *scratch, Rows *right, Error *error)
{
    Query query = *apply->plan.query;
    query.arena = scratch;
    query.reads = NULL;
    query.read_count = 0;
    arena_reset(scratch);
    const Expr **values = ARENA_ARRAY(scratch, const Expr *, keys->column_count);
    for (size_t i = 0; i < keys->column_count; i++)
        values[i] = expr_constant(scratch, vector_get(&keys->columns[i], row));
    Plan *plan = plan_right(&query, apply, values, error);
    return plan && plan_run(plan, rows_sink(right), error);
}

static bool note_keys(void *keys, const Vector *columns, size_t count, Error *error)
{
    uint32_t numbers[BATCH_ROWS];
    return key_set_add(keys, columns, NULL, count, numbers, error);
}

static bool apply_run(Plan *plan, Sink sink, Error *error)
{
    const Apply *apply = (const Apply *)plan;
    Task *task = plan->query->task;
    g_autoptr(Rows) left = rows_collect(apply->left, error);
    g_autoptr(Rows) right = rows_new(task, apply->sample->columns, apply->sample->column_count);
    g_autoptr(KeySet) keys = key_set_new(task, apply->left->columns, apply->node->parameters.count);
    g_autoptr(Arena) scratch = arena_new(task);
    if (!left || !rows_send(left, NULL, left->count, (Sink){note_keys, keys}, error))
        return false;
    for (size_t row = 0; row < key_set_rows(keys)->count; row++) {
        if (!run_right(apply, key_set_rows(keys), row, scratch, right, error))
            return false;
    }
    const Rows *held = left;
    return join_rows(plan_held(apply->left, &held), right, apply->match, sink, error);
}

Plan *plan_apply(Plan *left, const Node *node, Demand right, Match match, Error *error)
{
    static const PlanKind kind = {apply_run, NULL, NULL};
    Arena *arena = left->query->arena;
    Apply apply = {.left = left, .node = node, .demand = right, .match = match};
    /* With any values it shows its columns, its errors and its cuboids. */
    const Expr **values = ARENA_ARRAY(arena, const Expr *, node->parameters.count);
    for (size_t i = 0; i < node->parameters.count; i++)
        values[i] = expr_constant(arena, (Value){.type = node->parameters.items[i]->type});
    Plan *sample = plan_right(left->query, &apply, values, error);
    if (!sample)
        return NULL;
    apply.sample = sample;
    apply.plan = *plan_join(left, sample, match);
    apply.plan.kind = &kind;
    return arena_copy(arena, &apply, sizeof apply);
}
