/* Function calls, with their windows. */
#include "expr/parser.h"

/* PostgreSQL's bits of WindowDef.frame_options. Each bit for a frame's end is twice that for its start. */
enum {
    OPTION_ROWS = 0x4,
    OPTION_GROUPS = 0x8,
    OPTION_CURRENT = 0x200,
    OPTION_PRECEDING = 0x800,
    OPTION_FOLLOWING = 0x2000,
    OPTION_EXCLUSION = 0x38000,
};

bool parse_order(Parser *parser, Node *const *nodes, size_t count, OrderList *order)
{
    for (size_t i = 0; i < count; i++) {
        const PgQuery__SortBy *node = nodes[i]->sort_by;
        if (node->n_use_op)
            return parser_refuse(parser, "ORDER BY ... USING");
        OrderItem item = {parse_expr(parser, node->node), node->sortby_dir == PG_QUERY__SORT_BY_DIR__SORTBY_DESC,
                          node->sortby_nulls == PG_QUERY__SORT_BY_NULLS__SORTBY_NULLS_FIRST};
        if (!item.expr)
            return false;
        ARENA_PUSH(parser->arena, order->items, order->count, item);
    }
    return true;
}

static bool parse_frame_end(Parser *parser, const Window *window, unsigned options, const Node *offset, FrameEnd *end)
{
    if (!(options & (OPTION_PRECEDING | OPTION_FOLLOWING))) {
        *end = (FrameEnd){options & OPTION_CURRENT ? FRAME_CURRENT : FRAME_UNBOUNDED, NULL};
        return true;
    }
    end->reach = options & OPTION_PRECEDING ? FRAME_PRECEDING : FRAME_FOLLOWING;
    if (window->unit == FRAME_RANGE && window->order.count != 1)
        return parser_fail(parser, "RANGE with an offset needs exactly one ORDER BY column");
    const OrderItem *order = window->order.items;
    end->offset = window->unit == FRAME_RANGE
                      ? parse_sum(parser, order->expr, (end->reach == FRAME_PRECEDING) != order->descending, offset)
                      : parse_expr(parser, offset);
    return end->offset;
}

static const PgQuery__WindowDef *find_window(Parser *parser, const char *name)
{
    for (size_t i = 0; parser->select && i < parser->select->n_window_clause; i++) {
        const PgQuery__WindowDef *window = parser->select->window_clause[i]->window_def;
        if (strcmp(window->name, name) == 0)
            return *window->refname ? parser_refuse(parser, "a named window that builds on another") : window;
    }
    return parser_fail(parser, arena_printf(parser->scratch, "there is no window \"%s\"", name));
}

static bool add_window_clauses(Parser *parser, const PgQuery__WindowDef *node, Window *window)
{
    if (!parse_exprs(parser, node->partition_clause, node->n_partition_clause, &window->partition) ||
        !parse_order(parser, node->order_clause, node->n_order_clause, &window->order))
        return false;
    unsigned options = (unsigned)node->frame_options;
    if (options & OPTION_EXCLUSION)
        return parser_refuse(parser, "EXCLUDE in a window's frame");
    if (options & (OPTION_ROWS | OPTION_GROUPS))
        window->unit = options & OPTION_ROWS ? FRAME_ROWS : FRAME_GROUPS;
    return parse_frame_end(parser, window, options, node->start_offset, &window->start) &&
           parse_frame_end(parser, window, options >> 1, node->end_offset, &window->end);
}

/* OVER w, OVER (w ...) or OVER (...). */
static const Window *parse_window(Parser *parser, const PgQuery__WindowDef *node)
{
    const char *name = *node->name ? node->name : node->refname;
    const PgQuery__WindowDef *named = *name ? find_window(parser, name) : NULL;
    if (*name && !named)
        return NULL;
    /* Hiding the named windows keeps one from naming itself. */
    const PgQuery__SelectStmt *select = g_steal_pointer(&parser->select);
    Window *window = ARENA_NEW(parser->arena, Window, 1);
    bool ok = (!named || add_window_clauses(parser, named, window)) &&
              (*node->name || add_window_clauses(parser, node, window));
    parser->select = select;
    return ok ? window : NULL;
}

/* A unit or a type that is written like a column: timestampadd(DAY, ...), convert(x, SQL_DOUBLE). */
static const char *bare_word(const Node *node)
{
    if (!NODE_IS(node, COLUMN_REF) || node->column_ref->n_fields != 1 || !NODE_IS(node->column_ref->fields[0], STRING))
        return NULL;
    return node->column_ref->fields[0]->string->sval;
}

/* Unlike count(DISTINCT a, b), count(DISTINCT (a, b)) counts rows that hold NULLs. */
static bool parse_counted_row(Parser *parser, const PgQuery__RowExpr *row, ExprList *args)
{
    if (!parse_exprs(parser, row->args, row->n_args, args))
        return false;
    for (size_t i = 0; i < args->count; i++)
        args->items[i] = PARSED(parser, "coalesce", PARSED(parser, "||", parser_text(parser, "="), args->items[i]),
                                parser_text(parser, ""));
    return true;
}

static bool parse_arguments(Parser *parser, const char *name, const PgQuery__FuncCall *node, ExprList *args)
{
    size_t count = node->n_args;
    if (node->agg_distinct && count == 1 && NODE_IS(node->args[0], ROW_EXPR) && strcmp(name, "count") == 0)
        return parse_counted_row(parser, node->args[0]->row_expr, args);
    bool has_unit = count == 3 && bare_word(node->args[0]) &&
                    word_is(name, "timestampadd timestampdiff dateadd datediff date_diff");
    if (has_unit)
        ARENA_PUSH(parser->arena, args->items, args->count, parser_text(parser, bare_word(node->args[0])));
    if (strcmp(name, "intersect_count") != 0)
        return parse_exprs(parser, node->args + has_unit, count - has_unit, args);
    if (count != 3 || !NODE_IS(node->args[2], A_ARRAY_EXPR))
        return parser_fail(parser, "write intersect_count(column_to_count, column_to_filter, array[value, ...])");
    const PgQuery__AArrayExpr *array = node->args[2]->a_array_expr;
    return parse_exprs(parser, node->args, 2, args) && parse_exprs(parser, array->elements, array->n_elements, args);
}

static bool is_text(const Node *node, const char *text)
{
    return NODE_IS(node, A_CONST) && node->a_const->val_case == PG_QUERY__A__CONST__VAL_SVAL &&
           word_is(node->a_const->sval->sval, text);
}

const Expr *parse_function(Parser *parser, const PgQuery__FuncCall *node)
{
    parser_move(parser, node->location);
    g_autofree char *name = g_ascii_strdown(last_name(node->funcname, node->n_funcname), -1);
    const Node *second = node->n_args == 2 ? node->args[1] : NULL;
    if (second && bare_word(second) && strcmp(name, "convert") == 0)
        return parse_cast(parser, parse_expr(parser, node->args[0]), bare_word(second), NULL, 0);
    if (second && NODE_IS(second, NAMED_ARG_EXPR) && bare_word(second->named_arg_expr->arg) &&
        word_is(name, "floor ceil ceiling"))
        return PARSED(parser, *name == 'f' ? "date_trunc" : "date_ceil",
                      parser_text(parser, bare_word(second->named_arg_expr->arg)), parse_expr(parser, node->args[0]));
    if (second && word_is(name, "extract date_part") && is_text(node->args[0], "epoch") && parse_is_difference(second))
        return PARSED(parser, "timestampdiff", parser_text(parser, "second"), parse_expr(parser, second->a_expr->rexpr),
                      parse_expr(parser, second->a_expr->lexpr));
    if (strcmp(name, "cast") == 0)
        return parser_fail(parser, "write cast(value as type)");
    if (node->n_agg_order)
        return parser_refuse(parser, arena_printf(parser->scratch, "\"%s\" with ORDER BY or WITHIN GROUP", name));

    ExprList args = {0};
    if (!parse_arguments(parser, name, node, &args))
        return NULL;
    Expr call = {.name = name, .args = args.items, .arg_count = args.count, .is_distinct = node->agg_distinct};
    call.filter = node->agg_filter ? parse_expr(parser, node->agg_filter) : NULL;
    if (node->agg_filter && !call.filter)
        return NULL;
    call.window = node->over ? parse_window(parser, node->over) : NULL;
    return call.window || !node->over ? parser_call(parser, call) : NULL;
}
