/* One SELECT, clause by clause. */
#include "query/sql/lower.h"

Block block_new(Lowering *sql, const Block *outer, const Withs *withs)
{
    return (Block){sql, outer, {.outer = withs, .around = outer}, .first_variable = sql->variable_count};
}

void block_seal(Block *block)
{
    Arena *arena = block->sql->arena;
    Node *define = lowering_node(block->sql, NODE_DEFINE, block->node, block->outputs.count);
    for (size_t i = 0; i < block->outputs.count; i++) {
        Column *output = &block->outputs.items[i];
        list_add(arena, &define->trees, output->tree);
        output->tree = expr_column(arena, define->first_variable + (uint32_t)i, output->name, output->tree->type);
    }
    block->node = define;
}

void block_filter(Block *block, const Expr *condition)
{
    if (!condition)
        return;
    block_attach(block, condition);
    Node *filter = lowering_node(block->sql, NODE_FILTER, block->node, 0);
    filter->condition = condition;
    block->node = filter;
}

static bool attach_owner(void *context, const Expr *tree)
{
    Block *block = context;
    for (size_t i = 0; tree->kind == EXPR_COLUMN && i < block->pending_count; i++) {
        Node *node = block->pending[i];
        if (node->input || !node_find_owner(node, tree->column))
            continue;
        node->input = block->node; /* so that its own trees do not attach it again */
        block_attach(block, node->condition);
        for (size_t k = 0; k < node->trees.count; k++)
            block_attach(block, node->trees.items[k]);
        node->input = block->node;
        block->node = node;
    }
    return true;
}

void block_attach(Block *block, const Expr *tree)
{
    if (block->pending_count)
        expr_walk(tree, attach_owner, block);
}

bool block_read_count(Block *block, const Expr *parsed, const char *clause, uint64_t *count)
{
    Block empty = block_new(block->sql, NULL, NULL);
    const Expr *bound = block_bind(&empty, parsed, CLAUSE_COUNT);
    if (!bound || bound->value.is_null)
        return bound;
    *count = (uint64_t)MIN(bound->value.integer, INT64_MAX / 2);
    return (bound->type.kind == TYPE_INT && bound->value.integer >= 0) ||
           lowering_fail(block->sql, parsed->position, ERROR_INVALID, "%s needs a whole number, 0 or more", clause);
}

static bool bind_targets(Block *block, const Select *select)
{
    for (const Target *target = select->targets; target < select->targets + select->target_count; target++) {
        Column column = {target->name, target->expr ? block_bind(block, target->expr, CLAUSE_TARGET) : NULL};
        if (target->expr ? !column.tree : !block_add_star(block, target, &block->outputs))
            return false;
        if (column.tree)
            ARENA_PUSH(block->sql->arena, block->outputs.items, block->outputs.count, column);
    }
    return (block->may_lack_columns && !select->is_distinct) || block_check_whole(block, select->position);
}

const Expr *block_bind_item(Block *block, const Expr *parsed, Clause clause)
{
    if (parsed->kind != EXPR_CONSTANT || parsed->type.kind != TYPE_INT)
        return block_bind(block, parsed, clause);
    if (!block_check_whole(block, parsed->position))
        return NULL;
    if (parsed->value.integer >= 1 && parsed->value.integer <= (Int128)block->outputs.count)
        return block->outputs.items[parsed->value.integer - 1].tree;
    lowering_fail(block->sql, parsed->position, ERROR_INVALID, "a column's number must be from 1 to %zu",
                  block->outputs.count);
    return NULL;
}

static const Expr *bind_like_order(Block *block, const Expr *parsed)
{
    const Expr *output = block_find_output(block, parsed);
    return output ? output : block_bind_item(block, parsed, CLAUSE_AFTER);
}

static bool bind_order(Block *block, const Select *select)
{
    for (size_t i = 0; i < select->order.count; i++) {
        Expr parsed = *select->order.items[i].expr;
        if (select->kind != SELECT_PLAIN)
            parsed.qualifier = NULL; /* it has no tables, but people name the first side's */
        const Expr *tree = bind_like_order(block, &parsed);
        if (!tree)
            return false;
        list_add(block->sql->arena, &block->order, tree);
    }
    return true;
}

/* What must be worked out anew for each outer row cannot leave its terms to a join. */
static bool check_correlated(Block *block, const Select *select)
{
    block->needs_parameters = select->grouping_set_count > 1 || select->limit || select->offset;
    for (size_t i = 0; i < block->pending_count; i++) {
        const Node *node = block->pending[i];
        block->needs_parameters |= !node->input && (node->kind == NODE_WINDOW || block->is_one_row);
    }
    return !block->needs_parameters;
}

static const Expr *is_at_most(Lowering *sql, const Expr *number, uint64_t most)
{
    const Expr *args[] = {number, expr_constant(sql->arena, (Value){.type = number->type, .integer = most})};
    return expr_call(sql->arena, OP_LESS_EQUAL, args, 2, sql->error);
}

static bool bind_distinct_on(Block *block, const Select *select)
{
    ExprList partition = {0};
    for (size_t i = 0; i < select->distinct_on.count; i++) {
        list_add(block->sql->arena, &partition, bind_like_order(block, select->distinct_on.items[i]));
        if (!partition.items[i])
            return false;
    }
    if (partition.count)
        block->is_first =
            is_at_most(block->sql, window_number_rows(block, WINDOW_ROW_NUMBER, partition, select->order.items), 1);
    return true;
}

static bool bind_optional(Block *block, const Expr *parsed, const Expr **condition)
{
    *condition = parsed ? block_bind_condition(block, parsed, CLAUSE_AFTER) : NULL;
    return *condition || !parsed;
}

static bool lower_plain(Block *block, const Select *select)
{
    ExprList *sets = NULL;
    if (!from_lower(block, select))
        return false;
    block->pending_count = 0; /* any that are left were folded away */
    if (!grouping_define_constants(block, select) || !bind_targets(block, select) ||
        !grouping_bind_keys(block, select, &sets) || !bind_optional(block, select->having, &block->having) ||
        !bind_optional(block, select->qualify, &block->qualify) || !bind_order(block, select) ||
        !bind_distinct_on(block, select))
        return false;

    if ((sets || block->has_aggregates || block->having) &&
        !grouping_lower(block, sets ? sets : &(ExprList){0}, MAX(select->grouping_set_count, 1), select->position))
        return false;
    if (block->correlations.count && !check_correlated(block, select))
        return false;
    if (!block->is_one_row)
        block_filter(block, g_steal_pointer(&block->having));
    return true;
}

/* Groups are ordered by their keys, which also break ties, so that no choice of cuboid changes what LIMIT keeps. */
static void add_sort_keys(Block *block, const Select *select, bool breaks_ties, Node *node)
{
    Arena *arena = block->sql->arena;
    SortKey *keys = ARENA_NEW(arena, SortKey, block->order.count + block->keys.count);
    for (size_t i = 0; i < block->order.count + (breaks_ties ? block->keys.count : 0); i++) {
        bool is_stated = i < block->order.count;
        const Expr *tree = is_stated ? block->order.items[i] : block->keys.items[i - block->order.count];
        if (tree->kind == EXPR_CONSTANT || list_find(node->trees, tree) != SIZE_MAX)
            continue;
        if (is_stated)
            keys[node->trees.count] =
                (SortKey){0, select->order.items[i].descending, select->order.items[i].nulls_first};
        list_add(arena, &node->trees, tree);
    }
    node->sort_keys = keys;
}

static bool lower_order(Block *block, const Select *select)
{
    Node *node = lowering_node(block->sql, NODE_ORDER, block->node, 0);
    if ((select->limit && !block_read_count(block, select->limit, "LIMIT", &node->limit)) ||
        (select->offset && !block_read_count(block, select->offset, "OFFSET", &node->offset)))
        return false;
    if (select->keeps_ties && node->limit && node->limit != PLAN_ALL_ROWS) {
        const Expr *rank = window_number_rows(block, WINDOW_RANK, (ExprList){0}, select->order.items);
        block_filter(block, is_at_most(block->sql, rank, node->offset + node->limit));
        node->input = block->node;
        node->limit = PLAN_ALL_ROWS;
    }
    bool has_limit = node_has_limit(node);
    if (has_limit || !block->is_subquery)
        add_sort_keys(block, select, has_limit || select == block->sql->statement->select, node);
    if (has_limit || node->trees.count)
        block->node = node;
    return true;
}

static bool lower_clauses(Block *block, const Select *select)
{
    bool is_plain = select->kind == SELECT_PLAIN;
    if (is_plain ? !lower_plain(block, select) : !set_operation_lower(block, select) || !bind_order(block, select))
        return false;
    if (!is_plain && block->has_aggregates)
        return lowering_fail(block->sql, select->position, ERROR_INVALID,
                             "after a set operation, order by its columns");
    for (size_t i = 0; i < block->outputs.count; i++)
        block_attach(block, block->outputs.items[i].tree);
    for (size_t i = 0; i < block->order.count; i++)
        block_attach(block, block->order.items[i]);
    block_attach(block, block->having);
    block_filter(block, g_steal_pointer(&block->qualify));
    block_filter(block, g_steal_pointer(&block->is_first));
    if (is_plain && select->is_distinct && !block->is_one_row && !grouping_make_distinct(block, select->position))
        return false;
    return lower_order(block, select);
}

bool select_lower(Block *block, const Select *select)
{
    Lowering *sql = block->sql;
    sql->select_count++;
    block->withs.items = select->with;
    block->withs.count = select->with_count;
    sql->depth++;
    bool ok = lowering_check(sql, select->position) && lower_clauses(block, select);
    sql->depth--;
    return ok;
}
