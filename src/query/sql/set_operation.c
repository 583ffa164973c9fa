/* UNION, INTERSECT and EXCEPT. The last two group a UNION ALL and ask which sides each group came from. */
#include "query/sql/lower.h"

typedef struct {
    Block *items;
    size_t count;
} Sides;

/* A chain of UNIONs becomes one, unless a link has clauses of its own or would lose its DISTINCT. */
static bool continues_chain(const Select *whole, const Select *part)
{
    return whole->kind == SELECT_UNION && part->kind == SELECT_UNION && (whole->is_distinct || !part->is_distinct) &&
           !part->with_count && !part->limit && !part->offset && !part->order.count;
}

static bool lower_sides(Block *block, const Select *whole, const Select *part, Sides *sides)
{
    if (part == whole || continues_chain(whole, part))
        return lower_sides(block, whole, part->left, sides) && lower_sides(block, whole, part->right, sides);
    Block side = block_new(block->sql, block->outer, &block->withs);
    if (!select_lower(&side, part))
        return false;
    if (sides->count && side.outputs.count != sides->items[0].outputs.count)
        return lowering_fail(block->sql, part->position, ERROR_INVALID,
                             "this SELECT has %zu columns, but the first has %zu", side.outputs.count,
                             sides->items[0].outputs.count);
    ARENA_PUSH(block->sql->arena, sides->items, sides->count, side);
    return true;
}

static bool is_text_literal(const Expr *tree)
{
    return tree->kind == EXPR_CONSTANT && tree->type.kind == TYPE_TEXT;
}

/* A text literal makes the column text, as in SELECT year ... UNION ALL SELECT 'total'. */
static bool unify_column(Lowering *sql, Sides sides, size_t column, int position)
{
    Type common = {TYPE_NULL, 0};
    bool has_literal = false;
    for (size_t i = 0; i < sides.count; i++) {
        const Expr *tree = sides.items[i].outputs.items[column].tree;
        Type before = common;
        has_literal = has_literal || is_text_literal(tree);
        if (!is_text_literal(tree) && !expr_common_type(before, tree->type, &common))
            return lowering_fail(sql, position, ERROR_INVALID, "column %zu is %s in one SELECT and %s in another",
                                 column + 1, type_name(before), type_name(tree->type));
    }
    for (size_t i = 0; i < sides.count; i++) {
        const Expr **tree = &sides.items[i].outputs.items[column].tree;
        *tree = expr_cast(sql->arena, *tree, has_literal ? (Type){TYPE_TEXT, 0} : common, sql->error);
        if (!*tree)
            return lowering_locate(sql, position);
    }
    return true;
}

static ExprList output_trees(const Block *block)
{
    ExprList trees = {0};
    for (size_t i = 0; i < block->outputs.count; i++)
        list_add(block->sql->arena, &trees, block->outputs.items[i].tree);
    return trees;
}

/* For INTERSECT and EXCEPT a side also gives whether it is the right one. With ALL it first numbers each row's copies,
 * which makes them distinct. */
static Branch make_branch(const Select *select, Block *side, bool is_right)
{
    Arena *arena = side->sql->arena;
    ExprList trees = output_trees(side);
    if (select->kind != SELECT_UNION && !select->is_distinct) {
        list_add(arena, &trees, window_number_rows(side, WINDOW_ROW_NUMBER, trees, NULL));
        block_attach(side, trees.items[trees.count - 1]);
    }
    if (select->kind != SELECT_UNION)
        list_add(arena, &trees, expr_constant(arena, (Value){.type = {TYPE_BOOL, 0}, .integer = is_right}));
    return (Branch){side->node, trees};
}

static const Expr *comes_from_sides(Lowering *sql, const Select *select, const Expr *is_right)
{
    const Expr *any = expr_aggregate(sql->arena, AGGREGATE_MAX, &is_right, 1, NULL, sql->error);
    const Expr *all = expr_aggregate(sql->arena, AGGREGATE_MIN, &is_right, 1, NULL, sql->error);
    if (select->kind == SELECT_EXCEPT)
        return expr_call(sql->arena, OP_NOT, &any, 1, sql->error);
    return expr_call(sql->arena, OP_NOT_EQUAL, (const Expr *[]){any, all}, 2, sql->error);
}

static void unite(Block *block, const Select *select, Sides sides)
{
    Lowering *sql = block->sql;
    Branch *branches = ARENA_ARRAY(sql->arena, Branch, sides.count);
    for (size_t i = 0; i < sides.count; i++)
        branches[i] = make_branch(select, &sides.items[i], i > 0);
    Node *node = lowering_node(sql, NODE_UNION, NULL, branches[0].trees.count);
    node->branches = branches;
    node->branch_count = sides.count;
    block->node = node;
    block->outputs = sides.items[0].outputs;
    for (size_t i = 0; i < node->variable_count; i++) {
        const Expr *variable = node_variable(sql->arena, node, i, branches[0].trees.items[i]->type);
        if (i < block->outputs.count)
            block->outputs.items[i].tree = variable;
        if (select->kind != SELECT_UNION && i + 1 == node->variable_count)
            block->having = comes_from_sides(sql, select, variable);
        else if (select->kind != SELECT_UNION || select->is_distinct)
            list_add(sql->arena, &block->keys, variable);
    }
}

bool set_operation_lower(Block *block, const Select *select)
{
    Sides sides = {0};
    if (!lower_sides(block, select, select, &sides))
        return false;
    for (size_t i = 0; i < sides.items[0].outputs.count; i++) {
        if (!unify_column(block->sql, sides, i, select->position))
            return false;
    }
    unite(block, select, sides);
    if (block->keys.count && !grouping_lower(block, NULL, 1, select->position))
        return false;
    block_filter(block, g_steal_pointer(&block->having));
    ARENA_PUSH(block->sql->arena, block->ranges, block->range_count, (Range){.columns = block->outputs});
    return true;
}
