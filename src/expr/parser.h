/* Inside this folder: from libpg_query's tree to ours. Functions give NULL or false on failure, and pass on a NULL. */
#pragma once

#include "expr/function.h"
#include "expr/statement.h"
#include "expr/tokens.h"

#include <pg_query/pg_query.pb-c.h>

typedef PgQuery__Node Node;

#define NODE_IS(node, KIND) ((node)->node_case == PG_QUERY__NODE__NODE_##KIND)

typedef struct {
    Arena *arena;   /* for our tree */
    Arena *scratch; /* for libpg_query's, and the tokens */
    Error *error;
    Tokens tokens;
    int position;                      /* of the node that is being converted */
    const PgQuery__SelectStmt *select; /* the innermost, for its named windows */
    bool uses_clock;
} Parser;

/* Moves to one of libpg_query's locations, if it is known, and gives the token there. */
const Token *parser_move(Parser *parser, int location);
/* Says that `what` is not supported, at the parser's position. Returns NULL. */
void *parser_refuse(Parser *parser, const char *what);
void *parser_fail(Parser *parser, const char *message);
void *parser_exceed(Parser *parser, const char *message, int limit);

/* The last part of a name such as pg_catalog.substring. */
static inline const char *last_name(Node *const *names, size_t count)
{
    return names[count - 1]->string->sval;
}

/* The text of a literal in single quotes, or NULL. */
static inline const char *node_text(const Node *node)
{
    return NODE_IS(node, A_CONST) && node->a_const->val_case == PG_QUERY__A__CONST__VAL_SVAL ? node->a_const->sval->sval
                                                                                             : NULL;
}

/* The call of this name, or NULL. */
const PgQuery__FuncCall *node_call(const Node *node, const char *name);

const Expr *parser_text(Parser *parser, const char *text);
/* Finishes an unbound call, copying its operands. */
const Expr *parser_call(Parser *parser, Expr model);
#define PARSED(parser, function, ...) parser_call((parser), (Expr){.name = (function), OPERANDS(__VA_ARGS__)})

const Expr *parse_expr(Parser *parser, const Node *node);
/* Appends to the list. */
bool parse_exprs(Parser *parser, Node *const *nodes, size_t count, ExprList *list);
const Expr *parse_operator(Parser *parser, const PgQuery__AExpr *node);
/* `left` plus or minus `right`, which may be an interval. */
const Expr *parse_sum(Parser *parser, const Expr *left, bool subtracts, const Node *right);
bool parse_is_interval(const Node *node);
/* Whether it is a - b, where b is no interval. */
bool parse_is_difference(const Node *node);
/* `function` is "cast" or "try_cast". */
const Expr *parse_cast(Parser *parser, const char *function, const Expr *operand, const PgQuery__TypeName *written);
const Expr *parse_function(Parser *parser, const PgQuery__FuncCall *node);
bool parse_order(Parser *parser, Node *const *nodes, size_t count, OrderList *order);
const Select *parse_select(Parser *parser, const PgQuery__SelectStmt *node);
/* Appends the item to the FROM, after a comma if it has one already. */
bool parse_from_item(Parser *parser, const Node *node, Select *select);
/* Rows that are lists, or single values. */
bool parse_values(Parser *parser, Node *const *rows, size_t count, Select *select);
NameList parse_names(Parser *parser, Node *const *nodes, size_t count);

/* Must come before a thread's first call of libpg_query. */
void parser_prepare_thread(void);
