/* SELECT and its clauses. */
#include "expr/parser.h"

typedef struct {
    ExprList *items;
    size_t count;
} GroupingSets;

NameList parse_names(Parser *parser, Node *const *nodes, size_t count)
{
    NameList names = {ARENA_ARRAY(parser->arena, const char *, count), count};
    for (size_t i = 0; i < count; i++)
        names.items[i] = tokens_find_name(parser->arena, &parser->tokens, nodes[i]->string->sval);
    return names;
}

/* The last token of the item of a select list that starts at `token`. */
static const Token *end_of_target(const Token *token)
{
    for (int depth = token_bracket(token);; depth += token_bracket(++token)) {
        const Token *next = token + 1;
        bool ends =
            (token_is(next, ", ; from where group having window order limit offset fetch union intersect except") ||
             (token_is(next, "minus qualify") && next->replacement)) &&
            !token_is(token, ". as distinct") && !(token_is(next, "group") && token_is(next + 1, "("));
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

/* The parser knows the alias, but has lowered its letters. */
static const char *spell_alias(Parser *parser, const char *parsed, const Token *last)
{
    const char *alias = tokens_find_name(parser->arena, &parser->tokens, parsed);
    const char *typed = token_name(parser->arena, last);
    return g_ascii_strcasecmp(alias, typed) == 0 ? typed : alias;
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
        target->name = spell_alias(parser, node->name, end_of_target(first));
    else
        target->name = column ? target->expr->name : text_as_typed(parser, first, end_of_target(first));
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
            return parser_exceed(parser, "GROUP BY lists too many columns", SQL_COLUMNS_MAX);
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

typedef struct {
    bool has_name, is_later;
} Contents;

static bool note_contents(void *context, const Expr *tree)
{
    Contents *contents = context;
    contents->has_name |= tree->kind == EXPR_NAME;
    contents->is_later |= tree->window || expr_names_aggregate(tree);
    return true;
}

/* GROUP BY ALL: the selected items that read a column and hold no aggregate. */
static bool group_by_targets(Parser *parser, Select *select)
{
    ExprList *set = select->grouping_sets = ARENA_NEW(parser->arena, ExprList, 1);
    for (const Target *target = select->targets; target < select->targets + select->target_count; target++) {
        Contents contents = {0};
        if (!target->expr)
            return parser_refuse(parser, "GROUP BY ALL with a star");
        expr_walk(target->expr, note_contents, &contents);
        if (contents.has_name && !contents.is_later)
            ARENA_PUSH(parser->arena, set->items, set->count,
                       expr_integer(parser->arena, INT_TYPE, target - select->targets + 1));
    }
    select->grouping_set_count = set->count > 0;
    return true;
}

static bool parse_group_by(Parser *parser, const PgQuery__SelectStmt *node, Select *select)
{
    if (node->group_distinct)
        return parser_refuse(parser, "GROUP BY DISTINCT");
    if (node->n_group_clause == 1 && node_call(node->group_clause[0], CALL_ALL_KEYS))
        return group_by_targets(parser, select);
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

static const Node *find_qualify(const PgQuery__SelectStmt *node)
{
    const PgQuery__WindowDef *last =
        node->n_window_clause ? node->window_clause[node->n_window_clause - 1]->window_def : NULL;
    return last && strcmp(last->name, WINDOW_QUALIFY) == 0 && last->n_partition_clause ? last->partition_clause[0]
                                                                                       : NULL;
}

static bool parse_plain_select(Parser *parser, const PgQuery__SelectStmt *node, Select *select)
{
    if (node->n_target_list == 0 || node->n_target_list > SQL_COLUMNS_MAX)
        return node->n_target_list ? parser_exceed(parser, "SELECT lists too many columns", SQL_COLUMNS_MAX)
                                   : parser_fail(parser, "SELECT lists no column");
    select->target_count = node->n_target_list;
    select->targets = ARENA_NEW(parser->arena, Target, node->n_target_list);
    for (size_t i = 0; i < node->n_target_list; i++) {
        if (!parse_target(parser, node->target_list[i]->res_target, &select->targets[i]))
            return false;
    }
    select->position = select->targets[0].position;
    select->is_distinct = node->n_distinct_clause && NODE_IS(node->distinct_clause[0], _NOT_SET);
    if (node->n_from_clause > SQL_NESTING_MAX)
        return parser_exceed(parser, "FROM lists too many tables", SQL_NESTING_MAX);
    for (size_t i = 0; i < node->n_from_clause; i++) {
        if (!parse_from_item(parser, node->from_clause[i], select))
            return false;
    }
    return (select->is_distinct ||
            parse_exprs(parser, node->distinct_clause, node->n_distinct_clause, &select->distinct_on)) &&
           parse_optional(parser, node->where_clause, &select->where) && parse_group_by(parser, node, select) &&
           parse_optional(parser, node->having_clause, &select->having) &&
           parse_optional(parser, find_qualify(node), &select->qualify);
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
bool parse_values(Parser *parser, Node *const *rows, size_t count, Select *select)
{
    if (count == 1)
        return parse_values_row(
            parser, NODE_IS(rows[0], LIST) ? rows[0]->list : &(PgQuery__List){.n_items = 1, .items = (Node **)rows},
            select);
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
    for (size_t i = 0; i < node->n_ctes; i++) {
        const PgQuery__CommonTableExpr *named = node->ctes[i]->common_table_expr;
        NamedSelect item = {.name = token_name(parser->arena, parser_move(parser, named->location)),
                            .column_names = parse_names(parser, named->aliascolnames, named->n_aliascolnames),
                            .may_recur = node->recursive};
        if (named->search_clause || named->cycle_clause)
            return parser_refuse(parser, "SEARCH or CYCLE");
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
    select->keeps_ties = node->limit_option == PG_QUERY__LIMIT_OPTION__LIMIT_OPTION_WITH_TIES;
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
