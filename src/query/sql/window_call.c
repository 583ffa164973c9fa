/* Binding f(...) OVER (...). Each call becomes a pending node, and its value that node's variable. */
#include "query/sql/fold.h"
#include "query/sql/lower.h"

static const struct Signature {
    const char *name;
    size_t least, most; /* operands */
    WindowFunction function;
    TypeKind gives; /* TYPE_NULL for the first operand's type */
} signatures[] = {
    {"row_number", 0, 0, WINDOW_ROW_NUMBER, TYPE_INT},
    {"rank", 0, 0, WINDOW_RANK, TYPE_INT},
    {"dense_rank", 0, 0, WINDOW_DENSE_RANK, TYPE_INT},
    {"percent_rank", 0, 0, WINDOW_PERCENT_RANK, TYPE_FLOAT},
    {"cume_dist", 0, 0, WINDOW_CUME_DIST, TYPE_FLOAT},
    {"ntile", 1, 1, WINDOW_NTILE, TYPE_INT},
    {"lag", 1, 3, WINDOW_LAG, TYPE_NULL},
    {"lead", 1, 3, WINDOW_LEAD, TYPE_NULL},
    {"first_value", 1, 1, WINDOW_FIRST_VALUE, TYPE_NULL},
    {"last_value", 1, 1, WINDOW_LAST_VALUE, TYPE_NULL},
    {"nth_value", 2, 2, WINDOW_NTH_VALUE, TYPE_NULL},
};

/* A call's window, to which its function and operands are still to be added. */
typedef struct {
    Block *block;
    WindowCall call;
    ExprList columns;
    ExprList operands;
    bool has_failed;
} Draft;

static bool add_bound(Block *block, const Expr *parsed, ExprList *list)
{
    const Expr *tree = block_bind(block, parsed, block->clause);
    list_add(block->sql->arena, list, tree);
    return tree;
}

/* Casts the trees to the type that they have together. */
static bool make_alike(Lowering *sql, const Expr **trees, size_t count)
{
    const Expr *together = expr_function(sql->arena, "coalesce", trees, count, sql->error);
    for (size_t i = 0; together && i < count; i++) {
        trees[i] = expr_cast(sql->arena, trees[i], together->type, sql->error);
        if (!trees[i])
            return false;
    }
    return together;
}

static bool read_offset(Block *block, FrameEnd end, int64_t *offset)
{
    uint64_t count = 0;
    bool ok = !end.offset || block_read_count(block, end.offset, "a frame's offset", &count);
    *offset = end.reach == FRAME_PRECEDING ? -(int64_t)count : (int64_t)count;
    return ok;
}

static bool bind_frame(Draft *draft, const Window *window)
{
    Block *block = draft->block;
    WindowCall *call = &draft->call;
    call->unit = window->unit;
    call->start = window->start.reach;
    call->end = window->end.reach;
    if (window->unit != FRAME_RANGE)
        return read_offset(block, window->start, &call->start_offset) &&
               read_offset(block, window->end, &call->end_offset);
    if (!window->start.offset && !window->end.offset)
        return true;
    const Expr *ordering = window->order.items[0].expr;
    const Expr *parsed[] = {ordering, window->start.offset, window->end.offset};
    for (size_t i = 0; i < G_N_ELEMENTS(parsed); i++) {
        if (!add_bound(block, parsed[i] ? parsed[i] : ordering, &draft->columns))
            return false;
    }
    return make_alike(block->sql, draft->columns.items + call->key_count, G_N_ELEMENTS(parsed));
}

static bool bind_window(Draft *draft, const Window *window)
{
    WindowCall *call = &draft->call;
    call->ignores_nulls = window->ignores_nulls;
    call->partition_count = window->partition.count;
    call->key_count = window->partition.count + window->order.count;
    SortKey *keys = ARENA_NEW(draft->block->sql->arena, SortKey, call->key_count);
    call->keys = keys;
    for (size_t i = 0; i < call->key_count; i++) {
        OrderItem item = i < call->partition_count ? (OrderItem){.expr = window->partition.items[i]}
                                                   : window->order.items[i - call->partition_count];
        keys[i] = (SortKey){i, item.descending, item.nulls_first};
        if (!add_bound(draft->block, item.expr, &draft->columns))
            return false;
    }
    return bind_frame(draft, window);
}

static const Expr *add_call(const Draft *draft, WindowFunction function, Type type, const Expr *aggregate,
                            ExprList operands)
{
    Block *block = draft->block;
    Arena *arena = block->sql->arena;
    Node *node = lowering_node(block->sql, NODE_WINDOW, NULL, 1);
    node->call = draft->call;
    node->call.function = function;
    node->call.type = type;
    node->call.aggregate = aggregate;
    node->call.first_operand = draft->columns.count;
    node->trees = list_join(arena, draft->columns, operands);
    ARENA_PUSH(arena, block->pending, block->pending_count, node);
    return node_variable(arena, node, 0, type);
}

const Expr *window_number_rows(Block *block, WindowFunction function, ExprList partition, const OrderItem *order)
{
    ExprList columns = list_join(block->sql->arena, partition, order ? block->order : (ExprList){0});
    SortKey *keys = ARENA_NEW(block->sql->arena, SortKey, columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        OrderItem item = order && i >= partition.count ? order[i - partition.count] : (OrderItem){0};
        keys[i] = (SortKey){i, item.descending, item.nulls_first};
    }
    Draft draft = {
        block, {.keys = keys, .partition_count = partition.count, .key_count = columns.count}, .columns = columns};
    return add_call(&draft, function, (Type){TYPE_INT, 0}, NULL, (ExprList){0});
}

static const Expr *aggregate_over_window(void *context, const Expr *tree)
{
    Draft *draft = context;
    Lowering *sql = draft->block->sql;
    if (tree->kind != EXPR_AGGREGATE)
        return NULL;
    ExprList operands = {0};
    draft->has_failed |= !fold_operands(sql->arena, tree, &operands, sql->error);
    for (size_t i = 0; i < operands.count; i++)
        operands.items[i] = node_substitute(sql->arena, &(Node){0}, draft->operands, operands.items[i]);
    return add_call(draft, WINDOW_AGGREGATE, tree->type, tree, operands);
}

/* The operands may hold the grouping's own aggregates, as in sum(sum(x)) OVER (), so the call is bound over numbered
 * stand-ins for them. It may turn into several aggregates, as avg does. */
static const Expr *bind_aggregate_call(Draft *draft, const Expr *parsed)
{
    Lowering *sql = draft->block->sql;
    if (parsed->filter && !add_bound(draft->block, parsed->filter, &draft->operands))
        return NULL;
    ExprList stand_ins = {0};
    for (size_t i = 0; i < draft->operands.count; i++) {
        const Expr *operand = draft->operands.items[i];
        list_add(sql->arena, &stand_ins,
                 operand->kind == EXPR_CONSTANT
                     ? operand
                     : expr_column(sql->arena, (uint32_t)i, expr_text(sql->arena, operand), operand->type));
    }
    Expr call = *parsed;
    call.window = NULL;
    call.args = stand_ins.items;
    call.filter = stand_ins.count > parsed->arg_count ? stand_ins.items[stand_ins.count - 1] : NULL;
    const Expr *bound =
        expr_bind(sql->arena, &call, &(Scope){.allows_aggregates = true, .allows_sorting = true}, sql->error);
    bound = expr_rewrite(sql->arena, bound, aggregate_over_window, draft);
    return draft->has_failed ? NULL : bound;
}

static bool check_count_operand(Lowering *sql, const char *name, const Expr **count)
{
    if ((*count)->type.kind != TYPE_INT && (*count)->type.kind != TYPE_NULL)
        return error_set(sql->error, ERROR_INVALID, "\"%s\" needs a whole number, not %s", name,
                         type_name((*count)->type));
    *count = expr_cast(sql->arena, *count, (Type){TYPE_INT, 0}, sql->error);
    return true;
}

static bool complete_shift(Lowering *sql, ExprList *operands)
{
    if (operands->count < 2)
        list_add(sql->arena, operands, expr_constant(sql->arena, (Value){.type = {TYPE_INT, 0}, .integer = 1}));
    if (operands->count < 3)
        list_add(sql->arena, operands, expr_constant(sql->arena, (Value){.is_null = true}));
    const Expr *values[] = {operands->items[0], operands->items[2]};
    if (!make_alike(sql, values, 2))
        return false;
    operands->items[0] = values[0];
    operands->items[2] = values[1];
    return true;
}

static const Expr *bind_function_call(Draft *draft, const Expr *parsed)
{
    Lowering *sql = draft->block->sql;
    ExprList *operands = &draft->operands;
    const struct Signature *signature = signatures;
    while (signature < signatures + G_N_ELEMENTS(signatures) && strcmp(signature->name, parsed->name) != 0)
        signature++;
    if (signature == signatures + G_N_ELEMENTS(signatures)) {
        error_set(sql->error, ERROR_UNSUPPORTED, "the window function \"%s\" is not supported", parsed->name);
        return NULL;
    }
    if (operands->count < signature->least || operands->count > signature->most || parsed->filter ||
        parsed->is_distinct) {
        error_set(sql->error, ERROR_INVALID, "\"%s\" takes from %zu to %zu arguments, and no DISTINCT or FILTER",
                  parsed->name, signature->least, signature->most);
        return NULL;
    }
    size_t counted = signature->function == WINDOW_NTILE ? 0 : 1;
    if ((signature->most == 3 && !complete_shift(sql, operands)) ||
        (counted < operands->count && !check_count_operand(sql, parsed->name, &operands->items[counted])))
        return NULL;
    Type type =
        signature->gives == TYPE_NULL && operands->count ? operands->items[0]->type : (Type){signature->gives, 0};
    return add_call(draft, signature->function, type, NULL, *operands);
}

const Expr *window_bind(Block *block, const Expr *call)
{
    Draft draft = {.block = block};
    for (size_t i = 0; i < call->arg_count; i++) {
        if (!add_bound(block, call->args[i], &draft.operands))
            return NULL;
    }
    if (!bind_window(&draft, call->window))
        return NULL;
    return expr_names_aggregate(call) ? bind_aggregate_call(&draft, call) : bind_function_call(&draft, call);
}
