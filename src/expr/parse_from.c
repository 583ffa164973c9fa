/* The items of FROM. */
#include "expr/parser.h"

#define SERIES_VALUE "(value)"

static const From *parse_from(Parser *parser, const Node *node);

static bool parse_join(Parser *parser, const PgQuery__JoinExpr *node, From *from)
{
    static const JoinKeeps kinds[] = {[PG_QUERY__JOIN_TYPE__JOIN_INNER] = KEEP_MATCHES,
                                      [PG_QUERY__JOIN_TYPE__JOIN_LEFT] = KEEP_LEFT,
                                      [PG_QUERY__JOIN_TYPE__JOIN_FULL] = KEEP_BOTH,
                                      [PG_QUERY__JOIN_TYPE__JOIN_RIGHT] = KEEP_RIGHT};
    if (node->join_using_alias)
        return parser_refuse(parser, "an alias for USING");
    *from = (From){.kind = FROM_JOIN, .keeps = kinds[node->jointype], .is_natural = node->is_natural};
    from->using_names = parse_names(parser, node->using_clause, node->n_using_clause);
    from->left = parse_from(parser, node->larg);
    from->right = from->left ? parse_from(parser, node->rarg) : NULL;
    from->position = parser->position;
    from->on = from->right && node->quals ? parse_expr(parser, node->quals) : NULL;
    return from->right && (from->on || !node->quals);
}

static void parse_table(Parser *parser, const PgQuery__RangeVar *node, From *from)
{
    const Token *token = parser_move(parser, node->location);
    for (; token_is(token + 1, "."); token += 2)
        from->schema = token_name(parser->arena, token);
    from->table = token_name(parser->arena, token);
    from->position = parser->position;
}

/* With no value, it selects a star. */
static Select *select_from(Parser *parser, const From *from, const Expr *value, const Expr *condition)
{
    Target target = {value, .name = SERIES_VALUE, .position = parser->position};
    Select select = {.position = parser->position,
                     .targets = arena_copy(parser->arena, &target, sizeof target),
                     .target_count = 1,
                     .from = from ? arena_copy(parser->arena, from, sizeof *from) : NULL,
                     .where = condition};
    return arena_copy(parser->arena, &select, sizeof select);
}

static const Expr *step_from(Parser *parser, const Expr *value, const PgQuery__FuncCall *call)
{
    return call->n_args == 3 ? parse_sum(parser, value, false, call->args[2])
                             : PARSED(parser, "+", value, expr_integer(parser->arena, INT_TYPE, 1));
}

static const Expr *is_within(Parser *parser, const Expr *value, const Expr *stop, const PgQuery__FuncCall *call)
{
    const Expr *next = step_from(parser, value, call);
    return PARSED(parser, "case", PARSED(parser, ">", next, value), PARSED(parser, "<=", value, stop),
                  PARSED(parser, "and", PARSED(parser, "<", next, value), PARSED(parser, ">=", value, stop)));
}

/* generate_series(start, stop, step), as WITH RECURSIVE. */
static Select *parse_series(Parser *parser, const PgQuery__FuncCall *call)
{
    ExprList ends = {0};
    if (!parse_exprs(parser, call->args, 2, &ends))
        return NULL;
    const Expr *value = expr_new(parser->arena, &(Expr){.kind = EXPR_NAME, .name = SERIES_VALUE});
    From series = {FROM_TABLE, parser->position, .table = "(series)"};
    const Expr *next = step_from(parser, value, call);
    Select *first = select_from(parser, NULL, ends.items[0], is_within(parser, ends.items[0], ends.items[1], call));
    Select *step = select_from(parser, &series, next, is_within(parser, next, ends.items[1], call));
    Select *whole = select_from(parser, &series, value, NULL);
    Select both = {SELECT_UNION, parser->position, .left = first, .right = step};
    NamedSelect named = {series.table, .select = arena_copy(parser->arena, &both, sizeof both), .may_recur = true};
    whole->with = arena_copy(parser->arena, &named, sizeof named);
    whole->with_count = 1;
    return first->where && step->where ? whole : NULL;
}

static Select *parse_unnest(Parser *parser, const PgQuery__AArrayExpr *array)
{
    Select *select = ARENA_NEW(parser->arena, Select, 1);
    return parse_values(parser, array->elements, array->n_elements, select) ? select : NULL;
}

/* Its one column has the name of its alias, or else its own. */
static bool parse_table_function(Parser *parser, const PgQuery__RangeFunction *node, From *from)
{
    const Node *function = node->n_functions == 1 && !node->ordinality ? node->functions[0]->list->items[0] : NULL;
    const PgQuery__FuncCall *series = node_call(function, "generate_series"), *unnest = node_call(function, "unnest");
    if (series && (series->n_args == 2 || series->n_args == 3))
        from->subquery = parse_series(parser, series);
    else if (unnest && unnest->n_args == 1 && NODE_IS(unnest->args[0], A_ARRAY_EXPR) &&
             unnest->args[0]->a_array_expr->n_elements)
        from->subquery = parse_unnest(parser, unnest->args[0]->a_array_expr);
    else
        return parser_refuse(parser, "a function in FROM other than generate_series or unnest(array[value, ...])");
    from->alias = series ? "generate_series" : "unnest";
    from->column_names = (NameList){&from->alias, 1};
    from->is_lateral = true;
    return from->subquery;
}

static const From *parse_from(Parser *parser, const Node *node)
{
    From *from = ARENA_NEW(parser->arena, From, 1);
    const PgQuery__Alias *alias = NULL;
    if (NODE_IS(node, JOIN_EXPR)) {
        alias = node->join_expr->alias;
        if (!parse_join(parser, node->join_expr, from))
            return NULL;
        if (!alias)
            return from;
        *from = (From){.subquery = select_from(parser, from, NULL, NULL)};
    } else if (NODE_IS(node, RANGE_VAR)) {
        parse_table(parser, node->range_var, from);
        alias = node->range_var->alias;
    } else if (NODE_IS(node, RANGE_SUBSELECT)) {
        from->subquery = parse_select(parser, node->range_subselect->subquery->select_stmt);
        from->is_lateral = node->range_subselect->lateral;
        alias = node->range_subselect->alias;
    } else if (!NODE_IS(node, RANGE_FUNCTION)) {
        return parser_refuse(parser, NODE_IS(node, RANGE_TABLE_SAMPLE) ? "TABLESAMPLE" : "XMLTABLE");
    } else if (parse_table_function(parser, node->range_function, from)) {
        alias = node->range_function->alias;
    }
    if (from->subquery) {
        from->kind = FROM_SUBQUERY;
        from->position = from->subquery->position;
    }
    if (alias)
        from->alias = tokens_find_name(parser->arena, &parser->tokens, alias->aliasname);
    if (alias && alias->n_colnames)
        from->column_names = parse_names(parser, alias->colnames, alias->n_colnames);
    return from->table || from->subquery ? from : NULL;
}

bool parse_from_item(Parser *parser, const Node *node, Select *select)
{
    const From *item = parse_from(parser, node);
    if (!item)
        return false;
    From comma = {.kind = FROM_JOIN, .position = item->position, .left = select->from, .right = item};
    select->from = select->from ? arena_copy(parser->arena, &comma, sizeof comma) : item;
    return true;
}
