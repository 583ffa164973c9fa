/* Operators. BETWEEN, comparisons of rows and intervals are written in terms of plainer calls. */
#include "base/number.h"
#include "expr/parser.h"

static const char *operator_name(const PgQuery__AExpr *node)
{
    return last_name(node->name, node->n_name);
}

static bool is_operator(const Node *node, const char *name)
{
    return NODE_IS(node, A_EXPR) && node->a_expr->kind == PG_QUERY__A__EXPR__KIND__AEXPR_OP &&
           strcmp(operator_name(node->a_expr), name) == 0;
}

/* A literal interval, or its negation or multiple. */
static bool is_interval(const Node *node)
{
    if (is_operator(node, "*"))
        return is_interval(node->a_expr->rexpr) || (node->a_expr->lexpr && is_interval(node->a_expr->lexpr));
    if (is_operator(node, "-"))
        return !node->a_expr->lexpr && is_interval(node->a_expr->rexpr);
    return NODE_IS(node, TYPE_CAST) &&
           strcmp(last_name(node->type_cast->type_name->names, node->type_cast->type_name->n_names), "interval") == 0;
}

/* cast(n AS interval day). PostgreSQL gives the unit as a bit. */
static const Expr *add_cast_interval(Parser *parser, const Expr *time, const Expr *factor,
                                     const PgQuery__TypeCast *cast)
{
    static const char *const units[] = {
        [1] = "month", [2] = "year", [3] = "day", [10] = "hour", [11] = "minute", [12] = "second"};
    const Node *modifier = cast->type_name->typmods[0];
    for (size_t bit = 0; bit < G_N_ELEMENTS(units); bit++) {
        if (units[bit] && NODE_IS(modifier, A_CONST) && modifier->a_const->val_case == PG_QUERY__A__CONST__VAL_IVAL &&
            modifier->a_const->ival->ival == 1 << bit)
            return PARSED(parser, "timestampadd", parser_text(parser, units[bit]),
                          PARSED(parser, "*", factor, parse_expr(parser, cast->arg)), time);
    }
    return parser_refuse(parser, "an interval with a range of units");
}

/* Adds each part of '1 year 2 months' in turn. */
static const Expr *add_literal_interval(Parser *parser, const Expr *time, const Expr *factor,
                                        const PgQuery__TypeCast *cast)
{
    const Node *literal = cast->arg;
    if (!NODE_IS(literal, A_CONST) || literal->a_const->val_case != PG_QUERY__A__CONST__VAL_SVAL)
        return parser_refuse(parser, "an interval that is not written like interval '3 days'");
    char *rest = NULL;
    const char *amount = strtok_r(arena_strdup(parser->scratch, literal->a_const->sval->sval), " ", &rest);
    do {
        const char *unit = amount ? strtok_r(NULL, " ", &rest) : NULL;
        Value count;
        if (!unit || !number_parse(slice_of(amount), &count) || count.type.kind != TYPE_INT)
            return parser_refuse(parser, "an interval that is not whole numbers of units, like '3 days',");
        time = PARSED(parser, "timestampadd", parser_text(parser, unit),
                      PARSED(parser, "*", factor, expr_constant(parser->arena, count)), time);
        amount = strtok_r(NULL, " ", &rest);
    } while (amount && time);
    return time;
}

static const Expr *add_interval(Parser *parser, const Expr *time, const Expr *factor, const Node *interval)
{
    if (NODE_IS(interval, TYPE_CAST))
        return (interval->type_cast->type_name->n_typmods ? add_cast_interval : add_literal_interval)(
            parser, time, factor, interval->type_cast);
    const Node *left = interval->a_expr->lexpr;
    const Node *right = interval->a_expr->rexpr;
    if (!left)
        return add_interval(parser, time, PARSED(parser, "negate", factor), right);
    bool is_right = is_interval(right);
    return add_interval(parser, time, PARSED(parser, "*", factor, parse_expr(parser, is_right ? left : right)),
                        is_right ? right : left);
}

const Expr *parse_sum(Parser *parser, const Expr *left, bool subtracts, const Node *right)
{
    if (!left)
        return NULL;
    if (is_interval(right))
        return add_interval(parser, left, expr_integer(parser->arena, INT_TYPE, subtracts ? -1 : 1), right);
    return PARSED(parser, subtracts ? "-" : "+", left, parse_expr(parser, right));
}

static const Expr *parse_pair(Parser *parser, const char *name, const Node *left, const Node *right)
{
    const Expr *first = parse_expr(parser, left);
    return first ? PARSED(parser, name, first, parse_expr(parser, right)) : NULL;
}

/* Of two values, or of two rows of them. */
static const Expr *parse_equality(Parser *parser, const Node *left, const Node *right)
{
    if (!NODE_IS(left, ROW_EXPR) || !NODE_IS(right, ROW_EXPR))
        return parse_pair(parser, "=", left, right);
    size_t count = left->row_expr->n_args;
    if (count != right->row_expr->n_args)
        return parser_fail(parser, "the two rows differ in their number of values");
    const Expr **terms = ARENA_ARRAY(parser->scratch, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        terms[i] = parse_equality(parser, left->row_expr->args[i], right->row_expr->args[i]);
    return parser_call(parser, (Expr){.name = "and", .args = terms, .arg_count = count});
}

static const Expr *negated_if(Parser *parser, bool negates, const Expr *condition)
{
    return negates ? PARSED(parser, "not", condition) : condition;
}

bool parse_is_difference(const Node *node)
{
    return is_operator(node, "-") && node->a_expr->lexpr && !is_interval(node->a_expr->rexpr);
}

/* a - b > interval is a > b + interval, unless the interval's length depends on where it starts. */
static const Expr *compare_duration(Parser *parser, const char *name, const PgQuery__AExpr *difference,
                                    const Node *interval)
{
    const Expr *start = parse_expr(parser, difference->rexpr);
    const Expr *end = parse_sum(parser, start, false, interval);
    for (const Expr *sum = end; sum && sum != start; sum = sum->args[2]) {
        if (word_is(sum->args[0]->value.text.data, "month months quarter quarters year years"))
            return parser_refuse(parser, "comparing a difference of times with months or years");
    }
    return end ? PARSED(parser, name, parse_expr(parser, difference->lexpr), end) : NULL;
}

static const Expr *parse_plain(Parser *parser, const char *name, const Node *left, const Node *right)
{
    if (!left && (strcmp(name, "-") == 0 || strcmp(name, "+") == 0))
        return *name == '-' ? PARSED(parser, "negate", parse_expr(parser, right)) : parse_expr(parser, right);
    if (!left)
        return PARSED(parser, name, parse_expr(parser, right));
    if (strcmp(name, "+") == 0 && is_interval(left))
        return parse_sum(parser, parse_expr(parser, right), false, left);
    if (strcmp(name, "+") == 0 || strcmp(name, "-") == 0)
        return parse_sum(parser, parse_expr(parser, left), *name == '-', right);
    if (parse_is_difference(left) && is_interval(right) && word_is(name, "= <> < <= > >="))
        return compare_duration(parser, name, left->a_expr, right);
    if (NODE_IS(left, ROW_EXPR) && (strcmp(name, "=") == 0 || strcmp(name, "<>") == 0))
        return negated_if(parser, *name != '=', parse_equality(parser, left, right));
    return parse_pair(parser, name, left, right);
}

static const Expr *parse_in(Parser *parser, Node *subject, Node *const *items, size_t count)
{
    ExprList args = {0};
    if (!NODE_IS(subject, ROW_EXPR))
        return parse_exprs(parser, &subject, 1, &args) && parse_exprs(parser, items, count, &args)
                   ? parser_call(parser, (Expr){.name = "in", .args = args.items, .arg_count = args.count})
                   : NULL;
    /* The subject is converted again for each row, so its weight is checked as they add up. */
    for (size_t i = 0, weight = 0; i < count; i++) {
        const Expr *term = parse_equality(parser, subject, items[i]);
        weight += term ? term->weight : 0;
        if (!term || !expr_check_size(&(Expr){.weight = (uint32_t)weight}, parser->error))
            return NULL;
        ARENA_PUSH(parser->scratch, args.items, args.count, term);
    }
    return parser_call(parser, (Expr){.name = "or", .args = args.items, .arg_count = args.count});
}

static const Expr *between(Parser *parser, const Expr *subject, const Expr *low, const Expr *high)
{
    return PARSED(parser, "and", PARSED(parser, ">=", subject, low), PARSED(parser, "<=", subject, high));
}

static const Expr *parse_between(Parser *parser, const PgQuery__AExpr *node)
{
    ExprList args = {0};
    if (!parse_exprs(parser, &node->lexpr, 1, &args) || !parse_exprs(parser, node->rexpr->list->items, 2, &args))
        return NULL;
    const Expr *test = between(parser, args.items[0], args.items[1], args.items[2]);
    if (strstr(operator_name(node), "SYMMETRIC"))
        test = PARSED(parser, "or", test, between(parser, args.items[0], args.items[2], args.items[1]));
    return negated_if(parser, g_str_has_prefix(operator_name(node), "NOT"), test);
}

static const Expr *parse_like(Parser *parser, const PgQuery__AExpr *node)
{
    const PgQuery__FuncCall *call = NODE_IS(node->rexpr, FUNC_CALL) ? node->rexpr->func_call : NULL;
    bool has_escape = call && strcmp(last_name(call->funcname, call->n_funcname), "like_escape") == 0;
    ExprList args = {0};
    if (!parse_exprs(parser, &node->lexpr, 1, &args) ||
        !parse_exprs(parser, has_escape ? call->args : &node->rexpr, has_escape ? call->n_args : 1, &args))
        return NULL;
    const char *name = node->kind == PG_QUERY__A__EXPR__KIND__AEXPR_LIKE ? "like" : "ilike";
    return negated_if(parser, *operator_name(node) == '!',
                      parser_call(parser, (Expr){.name = name, .args = args.items, .arg_count = args.count}));
}

const Expr *parse_operator(Parser *parser, const PgQuery__AExpr *node)
{
    const char *name = operator_name(node);
    parser_move(parser, node->location);
    switch (node->kind) {
    case PG_QUERY__A__EXPR__KIND__AEXPR_OP:
        return parse_plain(parser, name, node->lexpr, node->rexpr);
    case PG_QUERY__A__EXPR__KIND__AEXPR_DISTINCT:
    case PG_QUERY__A__EXPR__KIND__AEXPR_NOT_DISTINCT:
        return negated_if(parser, node->kind == PG_QUERY__A__EXPR__KIND__AEXPR_DISTINCT,
                          parse_pair(parser, "is not distinct from", node->lexpr, node->rexpr));
    case PG_QUERY__A__EXPR__KIND__AEXPR_NULLIF:
        return parse_pair(parser, "nullif", node->lexpr, node->rexpr);
    case PG_QUERY__A__EXPR__KIND__AEXPR_IN:
        return negated_if(parser, *name != '=',
                          parse_in(parser, node->lexpr, node->rexpr->list->items, node->rexpr->list->n_items));
    case PG_QUERY__A__EXPR__KIND__AEXPR_LIKE:
    case PG_QUERY__A__EXPR__KIND__AEXPR_ILIKE:
        return parse_like(parser, node);
    case PG_QUERY__A__EXPR__KIND__AEXPR_BETWEEN:
    case PG_QUERY__A__EXPR__KIND__AEXPR_NOT_BETWEEN:
    case PG_QUERY__A__EXPR__KIND__AEXPR_BETWEEN_SYM:
    case PG_QUERY__A__EXPR__KIND__AEXPR_NOT_BETWEEN_SYM:
        return parse_between(parser, node);
    case PG_QUERY__A__EXPR__KIND__AEXPR_SIMILAR:
        return parser_refuse(parser, "SIMILAR TO");
    default:
        return parser_refuse(parser, "ANY or ALL of an array");
    }
}
