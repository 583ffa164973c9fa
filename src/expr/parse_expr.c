/* Expressions, but for operators and function calls. */
#include "base/number.h"
#include "expr/parser.h"

static const Expr *constant(Parser *parser, Value value)
{
    Expr model = *expr_constant(parser->arena, value);
    model.position = parser->position;
    return expr_new(parser->arena, &model);
}

const PgQuery__FuncCall *node_call(const Node *node, const char *name)
{
    const PgQuery__FuncCall *call = node && NODE_IS(node, FUNC_CALL) ? node->func_call : NULL;
    return call && strcmp(last_name(call->funcname, call->n_funcname), name) == 0 ? call : NULL;
}

const Expr *parser_text(Parser *parser, const char *text)
{
    return expr_string(parser->arena, slice_of(text));
}

const Expr *parser_call(Parser *parser, Expr model)
{
    const Expr **args = ARENA_ARRAY(parser->arena, const Expr *, model.arg_count);
    for (size_t i = 0; i < model.arg_count; i++) {
        args[i] = model.args[i];
        if (!args[i])
            return NULL;
    }
    const Function *function = model.subquery ? NULL : function_find(model.name);
    if (function) {
        model.op = function->op;
        parser->uses_clock |= function->bind == function_find("now")->bind;
    }
    model.kind = EXPR_CALL;
    model.name = arena_strdup(parser->arena, model.name);
    model.args = args;
    model.position = parser->position;
    const Expr *call = expr_new(parser->arena, &model);
    return expr_check_size(call, parser->error) ? call : NULL;
}

bool parse_exprs(Parser *parser, Node *const *nodes, size_t count, ExprList *list)
{
    for (size_t i = 0; i < count; i++) {
        const Expr *item = parse_expr(parser, nodes[i]);
        if (!item)
            return false;
        ARENA_PUSH(parser->arena, list->items, list->count, item);
    }
    return true;
}

static const Expr *call_on_nodes(Parser *parser, const char *name, int location, Node *const *nodes, size_t count)
{
    ExprList args = {0};
    parser_move(parser, location);
    if (!parse_exprs(parser, nodes, count, &args))
        return NULL;
    return parser_call(parser, (Expr){.name = name, .args = args.items, .arg_count = args.count});
}

static const Expr *parse_constant(Parser *parser, const PgQuery__AConst *node)
{
    parser_move(parser, node->location);
    Value value = {.type = NULL_TYPE, .is_null = true};
    if (node->val_case == PG_QUERY__A__CONST__VAL_IVAL)
        value = (Value){.type = INT_TYPE, .integer = node->ival->ival};
    else if (node->val_case == PG_QUERY__A__CONST__VAL_BOOLVAL)
        value = (Value){.type = BOOL_TYPE, .integer = node->boolval->boolval};
    else if (node->val_case == PG_QUERY__A__CONST__VAL_SVAL)
        value = (Value){.type = TEXT_TYPE, .text = slice_of(node->sval->sval)};
    else if (node->val_case == PG_QUERY__A__CONST__VAL_FVAL && !number_parse(slice_of(node->fval->fval), &value))
        return parser_fail(parser, "the number has more than 38 digits, or is out of range");
    return constant(parser, value);
}

/* Names come from the tokens, because libpg_query lowers their case and cuts them at 63 bytes. */
static const Expr *parse_name(Parser *parser, const PgQuery__ColumnRef *node)
{
    const Token *last = parser_move(parser, node->location) + 2 * (node->n_fields - 1);
    if (!NODE_IS(node->fields[node->n_fields - 1], STRING))
        return parser_fail(parser, "a star can stand only alone in the list of columns, or in count(*)");
    return expr_new(parser->arena, &(Expr){.kind = EXPR_NAME,
                                           .qualifier = node->n_fields > 1 ? token_name(parser->arena, last - 2) : NULL,
                                           .name = token_name(parser->arena, last),
                                           .position = parser->position});
}

static const Expr *parse_when(Parser *parser, const Expr *subject, const Node *node)
{
    const PgQuery__FuncCall *choices = node_call(node, CALL_CHOICES);
    if (!subject)
        return choices ? parser_fail(parser, "WHEN takes one condition") : parse_expr(parser, node);
    if (!choices)
        return PARSED(parser, "=", subject, parse_expr(parser, node));
    ExprList args = {0};
    ARENA_PUSH(parser->arena, args.items, args.count, subject);
    return parse_exprs(parser, choices->args, choices->n_args, &args)
               ? parser_call(parser, (Expr){.name = "in", .args = args.items, .arg_count = args.count})
               : NULL;
}

static const Expr *parse_case(Parser *parser, const PgQuery__CaseExpr *node)
{
    parser_move(parser, node->location);
    const Expr *subject = node->arg ? parse_expr(parser, node->arg) : NULL;
    ExprList args = {0};
    for (size_t i = 0; i < node->n_args; i++) {
        const PgQuery__CaseWhen *branch = node->args[i]->case_when;
        const Expr *condition = subject || !node->arg ? parse_when(parser, subject, branch->expr) : NULL;
        ARENA_PUSH(parser->arena, args.items, args.count, condition);
        if (!condition || !parse_exprs(parser, &branch->result, 1, &args))
            return NULL;
    }
    if (node->defresult && !parse_exprs(parser, &node->defresult, 1, &args))
        return NULL;
    return parser_call(parser, (Expr){.name = "case", .args = args.items, .arg_count = args.count});
}

static const Expr *parse_logic(Parser *parser, const PgQuery__BoolExpr *node)
{
    static const char *const names[] = {[PG_QUERY__BOOL_EXPR_TYPE__AND_EXPR] = "and",
                                        [PG_QUERY__BOOL_EXPR_TYPE__OR_EXPR] = "or",
                                        [PG_QUERY__BOOL_EXPR_TYPE__NOT_EXPR] = "not"};
    return call_on_nodes(parser, names[node->boolop], node->location, node->args, node->n_args);
}

static const Expr *parse_null_test(Parser *parser, const PgQuery__NullTest *node)
{
    const Expr *test = call_on_nodes(parser, "is null", node->location, &node->arg, 1);
    return node->nulltesttype == PG_QUERY__NULL_TEST_TYPE__IS_NULL ? test : PARSED(parser, "not", test);
}

static const Expr *parse_truth_test(Parser *parser, const PgQuery__BooleanTest *node)
{
    /* They come in pairs, each with its negation: true, false, unknown. */
    unsigned index = node->booltesttype - PG_QUERY__BOOL_TEST_TYPE__IS_TRUE;
    parser_move(parser, node->location);
    const Expr *operand = parse_expr(parser, node->arg);
    const Expr *test =
        PARSED(parser, index / 2 == 2 ? "is null" : "is true", index / 2 ? PARSED(parser, "not", operand) : operand);
    return index % 2 ? PARSED(parser, "not", test) : test;
}

static const Expr *parse_value_function(Parser *parser, const PgQuery__SQLValueFunction *node)
{
    const Token *token = parser_move(parser, node->location);
    if (token_is(token, "current_date current_timestamp localtimestamp"))
        return parser_call(parser, (Expr){.name = token_is(token, "current_date") ? "current_date" : "now"});
    return parser_refuse(parser, token_name(parser->scratch, token));
}

static bool read_modifier(Node *const *modifiers, size_t count, size_t index, int *number)
{
    if (index >= count || !NODE_IS(modifiers[index], A_CONST) ||
        modifiers[index]->a_const->val_case != PG_QUERY__A__CONST__VAL_IVAL)
        return false;
    *number = modifiers[index]->a_const->ival->ival;
    return true;
}

static TypeKind find_type(const char *name)
{
    static const char *const spellings[] = {
        [TYPE_BOOL] = "bool boolean bit",
        [TYPE_INT] = "int int2 int4 int8 integer tinyint smallint bigint long hugeint int64 signed",
        [TYPE_DECIMAL] = "numeric decimal number",
        [TYPE_FLOAT] = "float float4 float8 float64 double real",
        [TYPE_TEXT] = "text varchar bpchar char string varchar2 nvarchar wvarchar wchar longvarchar",
        [TYPE_DATE] = "date type_date",
        [TYPE_TIMESTAMP] = "timestamp timestamptz datetime datetime2 type_timestamp",
    };
    name += g_str_has_prefix(name, "sql_") ? 4 : 0;
    TypeKind kind = TYPE_TIMESTAMP;
    while (kind != TYPE_NULL && !word_is(name, spellings[kind]))
        kind--;
    return kind;
}

const Expr *parse_cast(Parser *parser, const char *function, const Expr *operand, const PgQuery__TypeName *written)
{
    const char *type = last_name(written->names, written->n_names);
    Node *const *modifiers = written->typmods;
    size_t count = written->n_typmods;
    Expr cast = {.name = function, .type = {find_type(type), 0}, OPERANDS(operand)};
    if (!operand)
        return NULL;
    if (written->n_array_bounds)
        return parser_refuse(parser, "an array");
    if (cast.type.kind == TYPE_NULL)
        return parser_refuse(parser, strcmp(type, "interval") == 0
                                         ? "an interval that is not added to a time"
                                         : arena_printf(parser->scratch, "the type \"%s\"", type));
    if (cast.type.kind == TYPE_DECIMAL && count == 0)
        return strcmp(function, "cast") == 0 ? PARSED(parser, "numeric", operand)
                                             : parser_refuse(parser, "try_cast to a decimal with no scale");
    if (cast.type.kind == TYPE_DECIMAL && read_modifier(modifiers, count, 1, &cast.type.scale) &&
        (cast.type.scale < 0 || cast.type.scale > DECIMAL_DIGITS_MAX))
        return parser_fail(parser, "a decimal's scale must be from 0 to 38");
    int length = 0;
    if (cast.type.kind == TYPE_TEXT && read_modifier(modifiers, count, 0, &length) &&
        modifiers[0]->a_const->location >= 0)
        return PARSED(parser, "left", parser_call(parser, cast), expr_integer(parser->arena, INT_TYPE, length));
    return parser_call(parser, cast);
}

static const Expr *parse_type_cast(Parser *parser, const PgQuery__TypeCast *node)
{
    parser_move(parser, node->type_name->location);
    return parse_cast(parser, "cast", parse_expr(parser, node->arg), node->type_name);
}

static const Expr *parse_collation(Parser *parser, const PgQuery__CollateClause *node)
{
    parser_move(parser, node->location);
    return word_is(last_name(node->collname, node->n_collname), "c posix ucs_basic")
               ? parse_expr(parser, node->arg)
               : parser_refuse(parser, "a collation other than \"C\"");
}

/* x < ALL (...) is NOT (x >= ANY (...)). */
static const Expr *parse_quantified(Parser *parser, const PgQuery__SubLink *node, Expr call)
{
    static const Operator opposites[] = {
        [OP_EQUAL] = OP_NOT_EQUAL,    [OP_NOT_EQUAL] = OP_EQUAL,    [OP_LESS] = OP_GREATER_EQUAL,
        [OP_GREATER_EQUAL] = OP_LESS, [OP_GREATER] = OP_LESS_EQUAL, [OP_LESS_EQUAL] = OP_GREATER,
    };
    const Function *comparison = function_find(node->n_oper_name ? last_name(node->oper_name, node->n_oper_name) : "=");
    if (!comparison || comparison->op < OP_EQUAL || comparison->op > OP_GREATER_EQUAL)
        return parser_refuse(parser, "ANY or ALL after anything but a comparison");
    ExprList args = {0};
    const PgQuery__RowExpr *row = NODE_IS(node->testexpr, ROW_EXPR) ? node->testexpr->row_expr : NULL;
    if (!parse_exprs(parser, row ? row->args : &node->testexpr, row ? row->n_args : 1, &args))
        return NULL;
    bool is_all = node->sub_link_type == PG_QUERY__SUB_LINK_TYPE__ALL_SUBLINK;
    call.op = is_all ? opposites[comparison->op] : comparison->op;
    call.args = args.items;
    call.arg_count = args.count;
    if (args.count != 1 && call.op != OP_EQUAL)
        return parser_refuse(parser, "ordering a row against a subquery");
    return is_all ? PARSED(parser, "not", parser_call(parser, call)) : parser_call(parser, call);
}

static const Expr *parse_subquery(Parser *parser, const PgQuery__SubLink *node)
{
    const Select *select = parse_select(parser, node->subselect->select_stmt);
    parser_move(parser, node->location);
    if (!select)
        return NULL;
    switch (node->sub_link_type) {
    case PG_QUERY__SUB_LINK_TYPE__EXISTS_SUBLINK:
        return parser_call(parser, (Expr){.name = "exists", .subquery = select});
    case PG_QUERY__SUB_LINK_TYPE__EXPR_SUBLINK:
        return parser_call(parser, (Expr){.name = "subquery", .subquery = select});
    case PG_QUERY__SUB_LINK_TYPE__ANY_SUBLINK:
    case PG_QUERY__SUB_LINK_TYPE__ALL_SUBLINK:
        return parse_quantified(parser, node, (Expr){.name = "any", .subquery = select});
    default:
        return parser_refuse(parser, "an array");
    }
}

static const Expr *parse_node(Parser *parser, const Node *node)
{
    switch (node->node_case) {
    case PG_QUERY__NODE__NODE_A_CONST:
        return parse_constant(parser, node->a_const);
    case PG_QUERY__NODE__NODE_COLUMN_REF:
        return parse_name(parser, node->column_ref);
    case PG_QUERY__NODE__NODE_A_EXPR:
        return parse_operator(parser, node->a_expr);
    case PG_QUERY__NODE__NODE_FUNC_CALL:
        return parse_function(parser, node->func_call);
    case PG_QUERY__NODE__NODE_BOOL_EXPR:
        return parse_logic(parser, node->bool_expr);
    case PG_QUERY__NODE__NODE_NULL_TEST:
        return parse_null_test(parser, node->null_test);
    case PG_QUERY__NODE__NODE_BOOLEAN_TEST:
        return parse_truth_test(parser, node->boolean_test);
    case PG_QUERY__NODE__NODE_CASE_EXPR:
        return parse_case(parser, node->case_expr);
    case PG_QUERY__NODE__NODE_TYPE_CAST:
        return parse_type_cast(parser, node->type_cast);
    case PG_QUERY__NODE__NODE_SUB_LINK:
        return parse_subquery(parser, node->sub_link);
    case PG_QUERY__NODE__NODE_SQLVALUE_FUNCTION:
        return parse_value_function(parser, node->sqlvalue_function);
    case PG_QUERY__NODE__NODE_COALESCE_EXPR:
        return call_on_nodes(parser, "coalesce", node->coalesce_expr->location, node->coalesce_expr->args,
                             node->coalesce_expr->n_args);
    case PG_QUERY__NODE__NODE_MIN_MAX_EXPR:
        return call_on_nodes(parser, node->min_max_expr->op == PG_QUERY__MIN_MAX_OP__IS_LEAST ? "least" : "greatest",
                             node->min_max_expr->location, node->min_max_expr->args, node->min_max_expr->n_args);
    case PG_QUERY__NODE__NODE_GROUPING_FUNC:
        return call_on_nodes(parser, "grouping", node->grouping_func->location, node->grouping_func->args,
                             node->grouping_func->n_args);
    case PG_QUERY__NODE__NODE_ROW_EXPR:
        return parser_refuse(parser, "a row of values here");
    case PG_QUERY__NODE__NODE_A_ARRAY_EXPR:
    case PG_QUERY__NODE__NODE_A_INDIRECTION:
        return parser_refuse(parser, "an array");
    case PG_QUERY__NODE__NODE_COLLATE_CLAUSE:
        return parse_collation(parser, node->collate_clause);
    default:
        return parser_refuse(parser,
                             protobuf_c_message_descriptor_get_field(node->base.descriptor, node->node_case)->name);
    }
}

const Expr *parse_expr(Parser *parser, const Node *node)
{
    int position = parser->position;
    const Expr *expr = parse_node(parser, node);
    parser->position = position;
    return expr;
}
