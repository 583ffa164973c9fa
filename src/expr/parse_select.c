/* SELECT and its clauses. */
#include "expr/parser.h"

typedef struct {
    ExprList *items;
    size_t count;
} GroupingSets;

static NameList parse_names(Parser *parser, Node *const *nodes, size_t count)
{
    NameList names = {ARENA_ARRAY(parser->arena, const char *, count), count};
    for (size_t i = 0; i < count; i++)
        names.items[i] = arena_strdup(parser->arena, nodes[i]->string->sval);
    return names;
}

/* The last token of the item of a select list that starts at `token`. */
static const Token *end_of_target(const Token *token)
{
    for (int depth = token_bracket(token);; depth += token_bracket(++token)) {
        const Token *next = token + 1;
        bool ends =
            token_is(next, ", ; from where group having window order limit offset fetch union intersect except") &&
            !token_is(token, ". as distinct");
        if (next->kind == TOKEN_END || (depth <= 0 && (ends || token_bracket(next) < 0)))
            return token;
    }
}

/* With one space wherever there were blanks. */
static const char *text_as_typed(Parser *parser, const Token *first, const Token *last)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const Token *token = first; token <= last; token++) {
        if (token > first && token[-1].text.data + token[-1].text.length != token->text.data)
            g_string_append_c(text, ' ');
        g_string_append_len(text, token->text.data, (gssize)token->text.length);
    }
    return arena_strdup(parser->arena, text->str);
}

static bool parse_target(Parser *parser, const PgQuery__ResTarget *node, Target *target)
{
    const Token *first = parser_move(parser, node->location);
    const PgQuery__ColumnRef *column = NODE_IS(node->val, COLUMN_REF) ? node->val->column_ref : NULL;
    target->position = parser->position;
    if (column && NODE_IS(column->fields[column->n_fields - 1], A_STAR)) {
        if (column->n_fields > 1)
            target->qualifier =
                token_name(parser->arena, parser_move(parser, column->location) + 2 * (column->n_fields - 2));
        return true;
    }
    target->expr = parse_expr(parser, node->val);
    if (!target->expr)
        return false;
    if (*node->name)
        target->name = token_name(parser->arena, end_of_target(first));
    else
        target->name = column ? target->expr->name : text_as_typed(parser, first, end_of_target(first));
    return true;
}

static const From *parse_from(Parser *parser, const Node *node);

static bool parse_join(Parser *parser, const PgQuery__JoinExpr *node, From *from)
{
    static const JoinKeeps kinds[] = {[PG_QUERY__JOIN_TYPE__JOIN_INNER] = KEEP_MATCHES,
                                      [PG_QUERY__JOIN_TYPE__JOIN_LEFT] = KEEP_LEFT,
                                      [PG_QUERY__JOIN_TYPE__JOIN_FULL] = KEEP_BOTH,
                                      [PG_QUERY__JOIN_TYPE__JOIN_RIGHT] = KEEP_RIGHT};
    if (node->alias || node->join_using_alias)
        return parser_refuse(parser, "an alias for a join");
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

static const From *parse_from(Parser *parser, const Node *node)
{
    From *from = ARENA_NEW(parser->arena, From, 1);
    const PgQuery__Alias *alias = NULL;
    if (NODE_IS(node, JOIN_EXPR))
        return parse_join(parser, node->join_expr, from) ? from : NULL;
    if (NODE_IS(node, RANGE_VAR)) {
        parse_table(parser, node->range_var, from);
        alias = node->range_var->alias;
    } else if (!NODE_IS(node, RANGE_SUBSELECT)) {
        return parser_refuse(parser, NODE_IS(node, RANGE_TABLE_SAMPLE) ? "TABLESAMPLE" : "a function in FROM");
    } else if (node->range_subselect->lateral) {
        return parser_refuse(parser, "LATERAL");
    } else {
        from->kind = FROM_SUBQUERY;
        from->subquery = parse_select(parser, node->range_subselect->subquery->select_stmt);
        if (!from->subquery)
            return NULL;
        from->position = from->subquery->position;
        alias = node->range_subselect->alias;
    }
    if (alias) {
        from->alias = arena_strdup(parser->arena, alias->aliasname);
        from->column_names = parse_names(parser, alias->colnames, alias->n_colnames);
    }
    return from;
}

static bool parse_from_list(Parser *parser, const PgQuery__SelectStmt *node, Select *select)
{
    if (node->n_from_clause > SQL_NESTING_MAX)
        return parser_fail(parser, "FROM lists too many tables");
    for (size_t i = 0; i < node->n_from_clause; i++) {
        const From *item = parse_from(parser, node->from_clause[i]);
        if (!item)
            return false;
        From comma = {.kind = FROM_JOIN, .position = item->position, .left = select->from, .right = item};
        select->from = i ? arena_copy(parser->arena, &comma, sizeof comma) : item;
    }
    return true;
}

static bool add_set(Parser *parser, GroupingSets *sets, ExprList set)
{
    if (sets->count == SQL_GROUPING_SETS_MAX) {
        error_set(parser->error, ERROR_LIMIT, "GROUP BY makes more than %d grouping sets", SQL_GROUPING_SETS_MAX);
        return expr_locate(parser->error, parser->tokens.text, parser->position);
    }
    ARENA_PUSH(parser->arena, sets->items, sets->count, set);
    return true;
}

ExprList list_join(Arena *arena, ExprList head, ExprList tail)
{
    ExprList list = {ARENA_ARRAY(arena, const Expr *, head.count + tail.count), head.count + tail.count};
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = i < head.count ? head.items[i] : tail.items[i - head.count];
    return list;
}

/* Replaces `sets` by each of them joined with each of `choices`. */
static bool multiply_sets(Parser *parser, GroupingSets *sets, GroupingSets choices)
{
    GroupingSets product = {0};
    for (size_t i = 0; i < sets->count * choices.count; i++) {
        ExprList set = list_join(parser->arena, sets->items[i / choices.count], choices.items[i % choices.count]);
        if (set.count > SQL_COLUMNS_MAX)
            return parser_fail(parser, "GROUP BY lists too many columns");
        if (!add_set(parser, &product, set))
            return false;
    }
    *sets = product;
    return true;
}

/* A column, or several in brackets. */
static bool parse_group(Parser *parser, Node *node, ExprList *set)
{
    *set = (ExprList){0};
    return NODE_IS(node, ROW_EXPR) ? parse_exprs(parser, node->row_expr->args, node->row_expr->n_args, set)
                                   : parse_exprs(parser, &node, 1, set);
}

/* ROLLUP and CUBE, built from the last column back so that the fullest set comes first. */
static bool parse_subsets(Parser *parser, const PgQuery__GroupingSet *node, GroupingSets *sets)
{
    GroupingSets subsets = {&(ExprList){0}, 1};
    for (size_t i = node->n_content; i-- > 0;) {
        ExprList choices[2] = {0};
        bool is_cube = node->kind == PG_QUERY__GROUPING_SET_KIND__GROUPING_SET_CUBE;
        GroupingSets product = {choices, is_cube ? 2 : 1};
        if (!parse_group(parser, node->content[i], &choices[0]) || !multiply_sets(parser, &product, subsets) ||
            (!is_cube && !add_set(parser, &product, choices[1])))
            return false;
        subsets = product;
    }
    for (size_t i = 0; i < subsets.count; i++) {
        if (!add_set(parser, sets, subsets.items[i]))
            return false;
    }
    return true;
}

/* Appends the sets that one item of GROUP BY stands for. */
static bool parse_grouping(Parser *parser, Node *node, GroupingSets *sets)
{
    ExprList set = {0};
    if (!NODE_IS(node, GROUPING_SET))
        return parse_group(parser, node, &set) && add_set(parser, sets, set);
    const PgQuery__GroupingSet *grouping = node->grouping_set;
    parser_move(parser, grouping->location);
    if (grouping->kind != PG_QUERY__GROUPING_SET_KIND__GROUPING_SET_SETS)
        return parse_subsets(parser, grouping, sets);
    for (size_t i = 0; i < grouping->n_content; i++) {
        if (!parse_grouping(parser, grouping->content[i], sets))
            return false;
    }
    return true;
}

static bool parse_group_by(Parser *parser, const PgQuery__SelectStmt *node, Select *select)
{
    if (node->group_distinct)
        return parser_refuse(parser, "GROUP BY DISTINCT");
    GroupingSets sets = {&(ExprList){0}, 1};
    for (size_t i = 0; i < node->n_group_clause; i++) {
        GroupingSets choices = {0};
        if (!parse_grouping(parser, node->group_clause[i], &choices) || !multiply_sets(parser, &sets, choices))
            return false;
        select->grouping_sets = sets.items;
        select->grouping_set_count = sets.count;
    }
    return true;
}

static bool parse_optional(Parser *parser, const Node *node, const Expr **expr)
{
    *expr = node ? parse_expr(parser, node) : NULL;
    return *expr || !node;
}

static bool parse_plain_select(Parser *parser, const PgQuery__SelectStmt *node, Select *select)
{
    if (node->n_target_list == 0 || node->n_target_list > SQL_COLUMNS_MAX)
        return parser_fail(parser, node->n_target_list ? "SELECT lists too many columns" : "SELECT lists no column");
    select->target_count = node->n_target_list;
    select->targets = ARENA_NEW(parser->arena, Target, node->n_target_list);
    for (size_t i = 0; i < node->n_target_list; i++) {
        if (!parse_target(parser, node->target_list[i]->res_target, &select->targets[i]))
            return false;
    }
    select->position = select->targets[0].position;
    select->is_distinct = node->n_distinct_clause > 0;
    if (select->is_distinct && !NODE_IS(node->distinct_clause[0], _NOT_SET))
        return parser_refuse(parser, "DISTINCT ON");
    return parse_from_list(parser, node, select) && parse_optional(parser, node->where_clause, &select->where) &&
           parse_group_by(parser, node, select) && parse_optional(parser, node->having_clause, &select->having);
}

static bool parse_values_row(Parser *parser, const PgQuery__List *row, Select *select)
{
    select->position = parser->position;
    select->target_count = row->n_items;
    select->targets = ARENA_NEW(parser->arena, Target, row->n_items);
    for (size_t i = 0; i < row->n_items; i++) {
        select->targets[i].name = arena_printf(parser->arena, "column%zu", i + 1);
        if (!parse_optional(parser, row->items[i], &select->targets[i].expr))
            return false;
    }
    return true;
}

/* VALUES is the UNION ALL of its rows, halved so that the tree stays shallow. */
static bool parse_values(Parser *parser, Node *const *rows, size_t count, Select *select)
{
    if (count == 1)
        return parse_values_row(parser, rows[0]->list, select);
    Select *halves = ARENA_NEW(parser->arena, Select, 2);
    select->kind = SELECT_UNION;
    select->position = parser->position;
    select->left = &halves[0];
    select->right = &halves[1];
    return parse_values(parser, rows, count / 2, &halves[0]) &&
           parse_values(parser, rows + count / 2, count - count / 2, &halves[1]);
}

static bool parse_set_operation(Parser *parser, const PgQuery__SelectStmt *node, Select *select)
{
    static const SelectKind kinds[] = {[PG_QUERY__SET_OPERATION__SETOP_UNION] = SELECT_UNION,
                                       [PG_QUERY__SET_OPERATION__SETOP_INTERSECT] = SELECT_INTERSECT,
                                       [PG_QUERY__SET_OPERATION__SETOP_EXCEPT] = SELECT_EXCEPT};
    select->kind = kinds[node->op];
    select->is_distinct = !node->all;
    select->left = parse_select(parser, node->larg);
    select->right = select->left ? parse_select(parser, node->rarg) : NULL;
    select->position = select->right ? select->right->position : 0;
    return select->right;
}

static bool parse_with(Parser *parser, const PgQuery__WithClause *node, Select *select)
{
    parser_move(parser, node->location);
    if (node->recursive)
        return parser_refuse(parser, "WITH RECURSIVE");
    for (size_t i = 0; i < node->n_ctes; i++) {
        const PgQuery__CommonTableExpr *named = node->ctes[i]->common_table_expr;
        NamedSelect item = {.name = token_name(parser->arena, parser_move(parser, named->location)),
                            .column_names = parse_names(parser, named->aliascolnames, named->n_aliascolnames)};
        if (!NODE_IS(named->ctequery, SELECT_STMT))
            return parser_refuse(parser, "WITH around anything but a SELECT");
        item.select = parse_select(parser, named->ctequery->select_stmt);
        if (!item.select)
            return false;
        ARENA_PUSH(parser->arena, select->with, select->with_count, item);
    }
    return true;
}

static bool parse_body(Parser *parser, const PgQuery__SelectStmt *node, Select *select)
{
    if (node->into_clause || node->n_locking_clause)
        return parser_refuse(parser, node->into_clause ? "SELECT INTO" : "FOR UPDATE or FOR SHARE");
    if (node->limit_option == PG_QUERY__LIMIT_OPTION__LIMIT_OPTION_WITH_TIES)
        return parser_refuse(parser, "WITH TIES");
    if (node->with_clause && !parse_with(parser, node->with_clause, select))
        return false;
    if (node->n_values_lists)
        return parse_values(parser, node->values_lists, node->n_values_lists, select);
    return node->larg ? parse_set_operation(parser, node, select) : parse_plain_select(parser, node, select);
}

const Select *parse_select(Parser *parser, const PgQuery__SelectStmt *node)
{
    const PgQuery__SelectStmt *outer = parser->select;
    parser->select = node;
    Select *select = ARENA_NEW(parser->arena, Select, 1);
    bool ok = parse_body(parser, node, select) &&
              parse_order(parser, node->sort_clause, node->n_sort_clause, &select->order) &&
              parse_optional(parser, node->limit_count, &select->limit) &&
              parse_optional(parser, node->limit_offset, &select->offset);
    parser->select = outer;
    return ok ? select : NULL;
}
