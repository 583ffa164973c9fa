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
bool parse_is_interval(const Node *node)
{
    if (is_operator(node, "*"))
        return parse_is_interval(node->a_expr->rexpr) ||
               (node->a_expr->lexpr && parse_is_interval(node->a_expr->lexpr));
    if (is_operator(node, "-"))
        return !node->a_expr->lexpr && parse_is_interval(node->a_expr->rexpr);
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

static const Expr *add_units(Parser *parser, const Expr *time, const Expr *factor, const char *unit, const Expr *count)
{
    return PARSED(parser, "timestampadd", parser_text(parser, unit), PARSED(parser, "*", factor, count), time);
}

static int months_in(const char *unit)
{
    if (word_is(unit, "year years"))
        return 12;
    return word_is(unit, "quarter quarters") ? 3 : word_is(unit, "month months mon mons");
}

/* '1 year 2 months 3 days'. All months are added at once and first, since each step may lose the end of a month. */
static const Expr *add_parts(Parser *parser, const Expr *time, const Expr *factor, const char *text)
{
    g_auto(GStrv) words =
        g_regex_split_simple("\\s+|(?<=\\d)(?=[a-zA-Z])", g_strstrip(arena_strdup(parser->scratch, text)), 0, 0);
    size_t count = g_strv_length(words) / 2;
    Value *amounts = ARENA_NEW(parser->scratch, Value, count);
    Int128 months = 0;
    bool ok = count && !words[2 * count];
    for (size_t i = 0; ok && i < count; i++) {
        ok = number_parse(slice_of(words[2 * i]), &amounts[i]) && amounts[i].type.kind == TYPE_INT &&
             amounts[i].integer == (int64_t)amounts[i].integer;
        months += ok ? amounts[i].integer * months_in(words[2 * i + 1]) : 0;
    }
    if (!ok)
        return parser_refuse(parser, "an interval that is not whole numbers of units, like '3 days',");
    if (count > 1 && months)
        time = add_units(parser, time, factor, "month", expr_integer(parser->arena, INT_TYPE, months));
    for (size_t i = 0; i < count; i++) {
        if (count == 1 || !months_in(words[2 * i + 1]))
            time = add_units(parser, time, factor, words[2 * i + 1], expr_constant(parser->arena, amounts[i]));
    }
    return time;
}

static const Expr *add_literal_interval(Parser *parser, const Expr *time, const Expr *factor,
                                        const PgQuery__TypeCast *cast)
{
    const Node *literal = cast->arg;
    /* (n || ' days')::interval */
    if (is_operator(literal, "||") && literal->a_expr->lexpr && node_text(literal->a_expr->rexpr))
        return add_units(parser, time, factor,
                         g_strstrip(arena_strdup(parser->scratch, node_text(literal->a_expr->rexpr))),
                         PARSED(parser, "numeric", parse_expr(parser, literal->a_expr->lexpr)));
    return node_text(literal) ? add_parts(parser, time, factor, node_text(literal))
                              : parser_refuse(parser, "an interval that is not written like interval '3 days'");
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
    bool is_right = parse_is_interval(right);
    return add_interval(parser, time, PARSED(parser, "*", factor, parse_expr(parser, is_right ? left : right)),
                        is_right ? right : left);
}

const Expr *parse_sum(Parser *parser, const Expr *left, bool subtracts, const Node *right)
{
    if (!left)
        return NULL;
    if (parse_is_interval(right))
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

/* The first pair of values that differ decides. */
static const Expr *compare_rows(Parser *parser, const char *name, const PgQuery__RowExpr *left,
                                const PgQuery__RowExpr *right)
{
    if (left->n_args != right->n_args || left->n_args == 0)
        return parser_fail(parser, "the two rows differ in their number of values");
    size_t index = left->n_args - 1;
    const Expr *test = parse_pair(parser, name, left->args[index], right->args[index]);
    while (test && index-- > 0)
        test = PARSED(parser, "or", parse_pair(parser, *name == '<' ? "<" : ">", left->args[index], right->args[index]),
                      PARSED(parser, "and", parse_pair(parser, "=", left->args[index], right->args[index]), test));
    return test;
}

static const Expr *negated_if(Parser *parser, bool negates, const Expr *condition)
{
    return negates ? PARSED(parser, "not", condition) : condition;
}

bool parse_is_difference(const Node *node)
{
    return is_operator(node, "-") && node->a_expr->lexpr && !parse_is_interval(node->a_expr->rexpr);
}

/* a - b > interval is a > b + interval, unless the interval's length depends on where it starts. */
static const Expr *compare_duration(Parser *parser, const char *name, const PgQuery__AExpr *difference,
                                    const Node *interval)
{
    const Expr *start = parse_expr(parser, difference->rexpr);
    const Expr *end = parse_sum(parser, start, false, interval);
    for (const Expr *sum = end; sum && sum != start; sum = sum->args[2]) {
        if (!word_is(sum->args[0]->value.text.data, "week weeks day days hour hours minute minutes second seconds"))
            return parser_refuse(parser, "comparing a difference of times with other units than seconds to weeks");
    }
    return end ? PARSED(parser, name, parse_expr(parser, difference->lexpr), end) : NULL;
}

static const Expr *parse_plain(Parser *parser, const char *name, const Node *left, const Node *right)
{
    if (!left && (strcmp(name, "-") == 0 || strcmp(name, "+") == 0))
        return *name == '-' ? PARSED(parser, "negate", parse_expr(parser, right)) : parse_expr(parser, right);
    if (!left)
        return PARSED(parser, name, parse_expr(parser, right));
    if (strcmp(name, "+") == 0 && parse_is_interval(left))
        return parse_sum(parser, parse_expr(parser, right), false, left);
    if (strcmp(name, "+") == 0 || strcmp(name, "-") == 0)
        return parse_sum(parser, parse_expr(parser, left), *name == '-', right);
    if (parse_is_difference(left) && parse_is_interval(right) && word_is(name, "= <> < <= > >="))
        return compare_duration(parser, name, left->a_expr, right);
    if (NODE_IS(left, ROW_EXPR) && (strcmp(name, "=") == 0 || strcmp(name, "<>") == 0))
        return negated_if(parser, *name != '=', parse_equality(parser, left, right));
    if (NODE_IS(left, ROW_EXPR) && NODE_IS(right, ROW_EXPR) && word_is(name, "< <= > >="))
        return compare_rows(parser, name, left->row_expr, right->row_expr);
    if (word_is(name, "~ ~* !~ !~*"))
        return negated_if(parser, *name == '!',
                          PARSED(parser, "regexp_like", parse_expr(parser, left), parse_expr(parser, right),
                                 parser_text(parser, strchr(name, '*') ? "i" : "")));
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
    bool is_similar = node->kind == PG_QUERY__A__EXPR__KIND__AEXPR_SIMILAR;
    const PgQuery__FuncCall *call = node_call(node->rexpr, is_similar ? "similar_to_escape" : "like_escape");
    ExprList args = {0};
    if (!parse_exprs(parser, &node->lexpr, 1, &args) ||
        !parse_exprs(parser, call ? call->args : &node->rexpr, call ? call->n_args : 1, &args))
        return NULL;
    const char *name = node->kind == PG_QUERY__A__EXPR__KIND__AEXPR_LIKE ? "like" : "ilike";
    return negated_if(
        parser, *operator_name(node) == '!',
        parser_call(parser,
                    (Expr){.name = is_similar ? "similar to" : name, .args = args.items, .arg_count = args.count}));
}

/* x = ANY (ARRAY[...]) */
static const Expr *parse_against_array(Parser *parser, const PgQuery__AExpr *node)
{
    const PgQuery__AArrayExpr *array = NODE_IS(node->rexpr, A_ARRAY_EXPR) ? node->rexpr->a_array_expr : NULL;
    if (!array || array->n_elements == 0)
        return parser_refuse(parser, "ANY or ALL of anything but a subquery or ARRAY[value, ...]");
    const Expr *subject = parse_expr(parser, node->lexpr);
    ExprList terms = {0};
    if (!subject || !parse_exprs(parser, array->elements, array->n_elements, &terms))
        return NULL;
    for (size_t i = 0; i < terms.count; i++)
        terms.items[i] = PARSED(parser, operator_name(node), subject, terms.items[i]);
    const char *name = node->kind == PG_QUERY__A__EXPR__KIND__AEXPR_OP_ANY ? "or" : "and";
    return parser_call(parser, (Expr){.name = name, .args = terms.items, .arg_count = terms.count});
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
    case PG_QUERY__A__EXPR__KIND__AEXPR_SIMILAR:
        return parse_like(parser, node);
    case PG_QUERY__A__EXPR__KIND__AEXPR_BETWEEN:
    case PG_QUERY__A__EXPR__KIND__AEXPR_NOT_BETWEEN:
    case PG_QUERY__A__EXPR__KIND__AEXPR_BETWEEN_SYM:
    case PG_QUERY__A__EXPR__KIND__AEXPR_NOT_BETWEEN_SYM:
        return parse_between(parser, node);
    default:
        return parse_against_array(parser, node);
    }
}
