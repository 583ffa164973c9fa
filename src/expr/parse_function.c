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

/* A window may build on one of the first `count` that the SELECT names. */
static bool add_named_window(Parser *parser, const PgQuery__SelectStmt *select, size_t count, const char *name,
                             Window *window)
{
    while (count-- > 0) {
        const PgQuery__WindowDef *named = select->window_clause[count]->window_def;
        if (strcmp(named->name, name) != 0)
            continue;
        if (count >= SQL_NESTING_MAX)
            return parser_exceed(parser, "WINDOW names too many windows", SQL_NESTING_MAX);
        return (!*named->refname || add_named_window(parser, select, count, named->refname, window)) &&
               add_window_clauses(parser, named, window);
    }
    return parser_fail(parser, arena_printf(parser->scratch, "there is no window \"%s\"", name));
}

/* OVER w, OVER (w ...) or OVER (...). */
static Window *parse_window(Parser *parser, const PgQuery__WindowDef *node)
{
    const char *name = *node->name ? node->name : node->refname;
    /* Hiding the named windows keeps one from naming itself. */
    const PgQuery__SelectStmt *select = g_steal_pointer(&parser->select);
    Window *window = ARENA_NEW(parser->arena, Window, 1);
    bool ok = (!*name || add_named_window(parser, select, select ? select->n_window_clause : 0, name, window)) &&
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
    bool has_unit = count > 1 && bare_word(node->args[0]) &&
                    word_is(name, count == 3 ? "timestampadd timestampdiff dateadd datediff date_diff" : "datepart");
    if (has_unit)
        ARENA_PUSH(parser->arena, args->items, args->count, parser_text(parser, bare_word(node->args[0])));
    if (strcmp(name, "intersect_count") != 0)
        return parse_exprs(parser, node->args + has_unit, count - has_unit, args);
    if (count != 3 || !NODE_IS(node->args[2], A_ARRAY_EXPR))
        return parser_fail(parser, "write intersect_count(column_to_count, column_to_filter, array[value, ...])");
    const PgQuery__AArrayExpr *array = node->args[2]->a_array_expr;
    return parse_exprs(parser, node->args, 2, args) && parse_exprs(parser, array->elements, array->n_elements, args);
}

/* Puts the operands of an aggregate with ORDER BY or WITHIN GROUP in the order that expr.h gives. */
static bool add_ordering(Parser *parser, const char *name, const PgQuery__FuncCall *node, ExprList *args)
{
    OrderList order = {0};
    if (!parse_order(parser, node->agg_order, node->n_agg_order, &order))
        return false;
    bool is_joined = word_is(name, "string_agg listagg group_concat");
    bool is_mode = strcmp(name, "mode") == 0;
    if (is_joined
            ? args->count == 0 || args->count > 2
            : !word_is(name, "percentile_cont percentile_disc mode") || args->count + is_mode != 1 || order.count != 1)
        return parser_refuse(parser, arena_printf(parser->scratch, "this \"%s\" with ORDER BY or WITHIN GROUP", name));
    const Expr *given = args->count > is_joined ? args->items[is_joined] : parser_text(parser, ",");
    ExprList ordered = {0};
    ARENA_PUSH(parser->arena, ordered.items, ordered.count, is_joined ? args->items[0] : order.items[0].expr);
    ARENA_PUSH(parser->arena, ordered.items, ordered.count, given);
    for (const OrderItem *item = order.items; item < order.items + order.count; item++) {
        ARENA_PUSH(parser->arena, ordered.items, ordered.count, item->expr);
        ARENA_PUSH(parser->arena, ordered.items, ordered.count,
                   expr_integer(parser->arena, INT_TYPE, item->descending + 2 * item->nulls_first));
    }
    *args = ordered;
    return true;
}

static const Expr *parse_difference(Parser *parser, const char *unit, const Node *node)
{
    if (!parse_is_difference(node))
        return parser_refuse(parser, "a unit after anything but a difference of times");
    return PARSED(parser, "timestampdiff", parser_text(parser, unit), parse_expr(parser, node->a_expr->rexpr),
                  parse_expr(parser, node->a_expr->lexpr));
}

/* The calls of two operands of which one is no value. False if this is none of them. */
static bool parse_special_pair(Parser *parser, const char *name, Node *first, Node *second, const Expr **call)
{
    const char *unit = NODE_IS(second, NAMED_ARG_EXPR) ? bare_word(second->named_arg_expr->arg) : NULL;
    if (bare_word(second) && strcmp(name, "convert") == 0)
        *call = parse_cast(parser, "cast", parse_expr(parser, first),
                           &(PgQuery__TypeName){.names = second->column_ref->fields, .n_names = 1});
    else if (unit && word_is(name, "floor ceil ceiling"))
        *call = PARSED(parser, *name == 'f' ? "date_trunc" : "date_ceil", parser_text(parser, unit),
                       parse_expr(parser, first));
    else if (word_is(name, "extract date_part") && node_text(first) && word_is(node_text(first), "epoch") &&
             parse_is_difference(second))
        *call = parse_difference(parser, "second", second);
    else if (strcmp(name, CALL_DIFFERENCE) == 0 && node_text(second))
        *call = parse_difference(parser, node_text(second), first);
    else if (word_is(name, "date_add date_sub") && parse_is_interval(second))
        *call = parse_sum(parser, parse_expr(parser, first), strcmp(name, "date_sub") == 0, second);
    else
        return false;
    return true;
}

static const Expr *parse_plain_call(Parser *parser, const char *name, const PgQuery__FuncCall *node)
{
    ExprList args = {0};
    if (!parse_arguments(parser, name, node, &args) || (node->n_agg_order && !add_ordering(parser, name, node, &args)))
        return NULL;
    Expr call = {.name = name, .args = args.items, .arg_count = args.count, .is_distinct = node->agg_distinct};
    bool ignores_nulls = node->over && node_call(node->agg_filter, CALL_IGNORE_NULLS);
    if (node->agg_filter && !ignores_nulls && !(call.filter = parse_expr(parser, node->agg_filter)))
        return NULL;
    Window *window = node->over ? parse_window(parser, node->over) : NULL;
    if (window)
        window->ignores_nulls = ignores_nulls;
    call.window = window;
    if (window && strcmp(name, "ratio_to_report") == 0 && args.count == 1) {
        call.name = "sum";
        return PARSED(parser, "/", args.items[0], parser_call(parser, call));
    }
    return window || !node->over ? parser_call(parser, call) : NULL;
}

const Expr *parse_function(Parser *parser, const PgQuery__FuncCall *node)
{
    parser_move(parser, node->location);
    g_autofree char *name = g_ascii_strdown(last_name(node->funcname, node->n_funcname), -1);
    const Expr *call = NULL;
    if (node->n_args == 2 && parse_special_pair(parser, name, node->args[0], node->args[1], &call))
        return call;
    if (!word_is(name, "cast try_cast"))
        return parse_plain_call(parser, name, node);
    if (*name == 'c' || node->n_args != 1 || !NODE_IS(node->args[0], TYPE_CAST))
        return parser_fail(parser, "write cast(value as type)");
    const PgQuery__TypeCast *cast = node->args[0]->type_cast;
    return parse_cast(parser, name, parse_expr(parser, cast->arg), cast->type_name);
}
