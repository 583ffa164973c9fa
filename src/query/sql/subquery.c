/* Subqueries in expressions. Each becomes a join, whose condition is the part of its WHERE that uses outer columns.
 * One that uses them in any other way has them as parameters. */
#include "query/sql/lower.h"

enum { LISTED_VALUES_MAX = 20000 };

typedef struct {
    uint32_t first_variable;
    bool is_correlated;
} OuterSearch;

static bool find_outer_variable(void *context, const Expr *tree)
{
    OuterSearch *search = context;
    search->is_correlated |= tree->kind == EXPR_COLUMN && tree->column < search->first_variable;
    return true;
}

bool block_is_correlated(const Block *block, const Expr *tree)
{
    OuterSearch search = {block->first_variable, false};
    expr_walk(tree, find_outer_variable, &search);
    return search.is_correlated;
}

typedef struct {
    const Block *block;
    uint32_t first;
    ExprList *parameters;
    bool has_own, has_outer_aggregate;
} ParameterSearch;

static bool note_own_variable(void *context, const Expr *tree)
{
    ParameterSearch *search = context;
    search->has_own |= tree->kind == EXPR_COLUMN && tree->column >= search->block->first_variable;
    return true;
}

static const Expr *note_parameter(void *context, const Expr *tree)
{
    ParameterSearch *search = context;
    if (tree->kind == EXPR_AGGREGATE && block_is_correlated(search->block, tree)) {
        search->has_own = false;
        expr_walk(tree, note_own_variable, search);
        search->has_outer_aggregate |= !search->has_own;
    }
    if (!tree_is_plain(tree))
        return NULL;
    if (block_is_correlated(search->block, tree) &&
        !block_is_correlated(&(Block){.first_variable = search->first}, tree))
        list_include(search->block->sql->arena, search->parameters, tree);
    return tree;
}

bool block_find_parameters(const Block *block, uint32_t first, ExprList *parameters)
{
    ParameterSearch search = {block, first, .parameters = parameters};
    if (block->sql->outer_name_count)
        node_rewrite(block->sql->arena, block->node, note_parameter, &search);
    if (!planning_check(block->sql->query, block->sql->error))
        return false;
    return !search.has_outer_aggregate ||
           error_set(block->sql->error, ERROR_UNSUPPORTED,
                     "in a subquery, an aggregate of only the outer query's columns is not supported");
}

static const Node *add_join(Block *block, const Block *inner, MatchMode mode, const Expr *condition)
{
    Lowering *sql = block->sql;
    Node *join = lowering_node(sql, NODE_JOIN, NULL, mode == MATCH_MARK);
    join->right = inner->node;
    join->parameters = inner->parameters;
    join->trees = list_join(sql->arena, inner->parameters, (ExprList){0});
    join->mode = mode;
    join->condition = expr_and(sql->arena, list_conjunction(sql->arena, inner->correlations), condition);
    ARENA_PUSH(sql->arena, block->pending, block->pending_count, join);
    return join;
}

static const Expr *truth(Arena *arena, bool value)
{
    return expr_constant(arena, (Value){.type = {TYPE_BOOL, 0}, .integer = value});
}

/* Whether the subquery has a row for which the condition, if any, is true. */
static const Expr *has_row(Block *block, const Block *inner, const Expr *condition)
{
    return node_variable(block->sql->arena, add_join(block, inner, MATCH_MARK, condition), 0, (Type){TYPE_BOOL, 0});
}

static const Expr *is_null(Lowering *sql, const Expr *tree)
{
    return expr_call(sql->arena, OP_IS_NULL, &tree, 1, sql->error);
}

/* Whether some row makes the test NULL. For one column that needs no look at each pair of rows. */
static const Expr *has_unknown(Block *block, const Block *inner, const Expr *test, const Expr *operand)
{
    Lowering *sql = block->sql;
    if (inner->outputs.count > 1)
        return has_row(block, inner, is_null(sql, test));
    const Expr *reasons[] = {has_row(block, inner, is_null(sql, inner->outputs.items[0].tree)),
                             expr_and(sql->arena, is_null(sql, operand), has_row(block, inner, NULL))};
    return expr_call(sql->arena, OP_OR, reasons, 2, sql->error);
}

static const Expr *bind_test(Block *block, const Block *inner, const Expr *call, const Expr **operand)
{
    const Expr *test = NULL;
    for (size_t i = 0; i < call->arg_count; i++) {
        *operand = block_bind(block, call->args[i], block->clause);
        const Expr *pair[] = {*operand, inner->outputs.items[i].tree};
        const Expr *term = expr_call(block->sql->arena, call->op, pair, 2, block->sql->error);
        if (!term)
            return NULL;
        test = expr_and(block->sql->arena, test, term);
    }
    return test;
}

/* `value` if the one row passes HAVING, else `otherwise`. */
static const Expr *of_one_row(Block *block, const Block *inner, const Expr *value, const Expr *otherwise)
{
    add_join(block, inner, MATCH_SINGLE, NULL);
    const Expr *args[] = {inner->having, value, otherwise};
    return inner->having ? expr_function(block->sql->arena, "case", args, otherwise ? 3 : 2, block->sql->error) : value;
}

/* Runs the subquery now, and gives the test against its values; with too many, leaves `test` NULL. */
static bool test_against_list(Lowering *sql, const Block *inner, const Expr *operand, const Expr **test)
{
    Demand demand = {.outputs = {&inner->outputs.items[0].tree, 1}, .may_merge = true};
    Plan *plan = realize(sql->query, inner->node, demand, sql->error);
    g_autoptr(Rows) rows = plan ? rows_collect(plan_limit(plan, 0, LISTED_VALUES_MAX + 1), sql->error) : NULL;
    if (!rows || rows->count > LISTED_VALUES_MAX)
        return rows;
    ExprList args = {0};
    list_add(sql->arena, &args, operand);
    for (size_t row = 0; row < rows->count; row++)
        list_add(sql->arena, &args, expr_constant(sql->arena, vector_get(&rows->columns[0], row)));
    *test = rows->count ? expr_call(sql->arena, OP_IN, args.items, args.count, sql->error) : truth(sql->arena, false);
    return *test;
}

static const Expr *bind_any(Block *block, const Block *inner, const Expr *call)
{
    Arena *arena = block->sql->arena;
    bool null_is_false = block->clause == CLAUSE_WHERE && call == block->where_term;
    const Expr *operand = NULL;
    const Expr *test = bind_test(block, inner, call, &operand);
    if (!test || inner->is_one_row)
        return test ? of_one_row(block, inner, test, truth(arena, false)) : NULL;
    if (block->clause == CLAUSE_WHERE && call->op == OP_EQUAL && call->arg_count == 1 && !inner->correlations.count &&
        !inner->parameters.count && !block->sql->has_recursion &&
        !block_is_correlated(inner, inner->outputs.items[0].tree)) {
        const Expr *listed = NULL;
        block->sql->has_lists = true;
        if (block->sql->runs_lists && (!test_against_list(block->sql, inner, operand, &listed) || listed))
            return listed;
    }
    if (null_is_false)
        return has_row(block, inner, test);
    const Expr *args[] = {has_row(block, inner, test), truth(arena, true), has_unknown(block, inner, test, operand),
                          expr_constant(arena, (Value){.is_null = true}), truth(arena, false)};
    return expr_function(arena, "case", args, G_N_ELEMENTS(args), block->sql->error);
}

static const Expr *bind_value(Block *block, Block *inner)
{
    if (inner->is_one_row)
        return of_one_row(block, inner, inner->outputs.items[0].tree, NULL);
    const Expr *value = inner->outputs.items[0].tree;
    if (!block_is_correlated(inner, value)) {
        block_seal(inner);
        add_join(block, inner, MATCH_SINGLE, NULL);
        return inner->outputs.items[0].tree;
    }
    /* The value is computed after the join, where a sealed constant tells whether there was a row. */
    inner->outputs.items[0].tree = truth(block->sql->arena, true);
    block_seal(inner);
    inner->having = inner->outputs.items[0].tree;
    return of_one_row(block, inner, value, NULL);
}

/* To EXISTS, a limit above 0, DISTINCT and order make no difference. */
static Select for_existence(const Select *select)
{
    Select plain = *select;
    const Expr *limit = select->limit;
    if (select->kind == SELECT_PLAIN && !select->offset &&
        (!limit || (limit->kind == EXPR_CONSTANT && limit->type.kind == TYPE_INT && limit->value.integer > 0))) {
        plain.limit = NULL;
        plain.is_distinct = plain.keeps_ties = false;
    }
    return plain;
}

static bool lower_inner(Block *block, const Select *select, bool asks_existence, bool defers_terms, Block *inner)
{
    *inner = block_new(block->sql, block, &block->withs);
    inner->is_subquery = defers_terms;
    inner->may_lack_columns = asks_existence;
    return select_lower(inner, select) && block_find_parameters(inner, 0, &inner->parameters);
}

const Expr *subquery_bind(Block *block, const Expr *call)
{
    Arena *arena = block->sql->arena;
    bool asks_existence = strcmp(call->name, "exists") == 0;
    Select select = asks_existence ? for_existence(call->subquery) : *call->subquery;
    Block inner;
    bool ok = lower_inner(block, &select, asks_existence, true, &inner);
    if (ok ? inner.parameters.count && inner.correlations.count : inner.needs_parameters)
        ok = lower_inner(block, &select, asks_existence, false, &inner);
    if (!ok)
        return NULL;
    if (asks_existence)
        return inner.is_one_row ? of_one_row(block, &inner, truth(arena, true), truth(arena, false))
                                : has_row(block, &inner, NULL);
    if (inner.outputs.count == MAX(call->arg_count, 1))
        return call->arg_count ? bind_any(block, &inner, call) : bind_value(block, &inner);
    error_set(block->sql->error, ERROR_INVALID, "the subquery gives %zu columns, not %zu", inner.outputs.count,
              MAX(call->arg_count, 1));
    return NULL;
}
