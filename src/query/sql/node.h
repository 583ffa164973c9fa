/* What a statement means, before it is known which columns and rows each part must give.
 *
 * Here Expr.column numbers a variable. Each is introduced by one node, and no two in a statement share a number, so a
 * tree keeps its meaning wherever it is moved. Operators are made from the top down: each node is asked for just the
 * trees that are needed of it, under as much of the filter as it can apply. */
#pragma once

#include "query/sql/operators.h"

typedef enum {
    NODE_SCAN,    /* a variable for each field of the cube or of the lookup */
    NODE_ONE_ROW, /* for a SELECT with no FROM */
    NODE_FILTER,
    NODE_DEFINE,    /* a variable for each of `trees` */
    NODE_JOIN,      /* with MATCH_MARK, a variable for the mark; it then hides the right's */
    NODE_WINDOW,    /* a variable for `call`, whose columns are `trees` */
    NODE_ORDER,     /* sorts by `trees`, and limits */
    NODE_GROUP,     /* a variable for each of `trees`, keys and then aggregates; it hides the input's */
    NODE_UNION,     /* a variable for each of a branch's trees; it hides the branches' */
    NODE_RECURSION, /* likewise, for a first branch and a step; with a `key_count` its rows are distinct */
    NODE_LAST_ROWS, /* what the recursion around it last gave; `trees` are its own variables */
} NodeKind;

typedef struct Node Node;

typedef struct {
    const Node *node;
    ExprList trees;
} Branch;

struct Node {
    NodeKind kind;
    uint32_t first_variable, variable_count;
    const Node *input;
    const Expr *condition; /* of a filter or a join */
    ExprList trees;

    const Cube *cube;
    const CubeLookup *lookup; /* that a scan reads in place of the cube's rows, or that a definition stands for */
    uint32_t first_field;     /* such a definition has no trees if it only renames the variables from this one on */
    const Node *right;
    MatchMode mode;
    ExprList parameters; /* trees over outer variables that the right side reads; `trees` gives their values */
    const Rows **last_rows;
    WindowCall call;
    const SortKey *sort_keys;
    uint64_t offset, limit;
    size_t key_count;
    const Branch *branches;
    size_t branch_count;
};

static inline bool node_has_limit(const Node *node)
{
    return node->offset > 0 || node->limit != PLAN_ALL_ROWS;
}

void list_add(Arena *arena, ExprList *list, const Expr *item);
/* SIZE_MAX if it is absent. */
size_t list_find(ExprList list, const Expr *item);
/* Adds the item unless an equal one is there, and gives its index. */
size_t list_include(Arena *arena, ExprList *list, const Expr *item);
/* Adds the operands of an AND, or else the condition itself, if there is one. */
void list_add_terms(Arena *arena, ExprList *list, const Expr *condition);
/* The AND of all; NULL for none. */
const Expr *list_conjunction(Arena *arena, ExprList terms);

typedef const Expr *Replace(void *context, const Expr *tree);
/* expr_rewrite on each tree of a list, or of a node and all below it. Both give copies, which are whole
 * unless planning_check then fails. */
ExprList list_rewrite(Arena *arena, ExprList list, Replace *replace, void *context);
const Node *node_rewrite(Arena *arena, const Node *node, Replace *replace, void *context);

/* The call whose two operands the term makes equal, or NULL. */
const Expr *term_equality(const Expr *term, bool *nulls_match);
/* An exact number that may well pass the 18 digits that a cube's group-by takes in a key. */
bool tree_looks_wide(const Expr *tree);
/* A variable, or a bucket of one that is a time. It cannot fail, and is NULL just where the variable is. */
bool tree_is_plain(const Expr *tree);

/* The node at or below this one that introduces a variable which this one gives, or NULL. */
const Node *node_find_owner(const Node *node, uint32_t variable);
/* Whether the node gives all of the tree's variables, or any. */
bool node_gives(const Node *node, const Expr *tree);
bool node_gives_any(const Node *node, const Expr *tree);
const Expr *node_variable(Arena *arena, const Node *node, size_t index, Type type);
/* The tree with `definitions` in place of the node's own variables. */
const Expr *node_substitute(Arena *arena, const Node *node, ExprList definitions, const Expr *tree);

typedef struct {
    const Expr *filter; /* or NULL */
    ExprList outputs;
    /* Rows may be merged if they agree in all outputs but aggregates, which are then over the merged rows. */
    bool may_merge;
} Demand;

/* A node that is used twice is planned twice, so a short text can ask for a huge plan. */
enum { SQL_PLAN_BYTES_MAX = 256 << 20 };
bool planning_check(Query *query, Error *error);

/* A plan whose columns are the demand's outputs; with none, one that means nothing. */
Plan *realize(Query *query, const Node *node, Demand demand, Error *error);
Plan *realize_join(Query *query, const Node *node, Demand demand, Error *error);
Plan *realize_group(Query *query, const Node *node, Demand demand, Error *error);
/* The demand is over the cube's fields. */
Plan *realize_merged_scan(Query *query, const Cube *cube, Demand demand, bool must_merge, Error *error);
/* A join with parameters, which are the first of its keys. */
Plan *plan_apply(Plan *left, const Node *node, Demand right, Match match, Error *error);

/* The same demand of the node's input, in terms of `definitions`. */
bool demand_substitute(Arena *arena, const Node *node, ExprList definitions, Demand *demand, Error *error);
/* Adds the parts of the demand that only the node can give: its variables, time buckets of them, and aggregates. */
void demand_collect(Arena *arena, const Demand *demand, const Node *node, ExprList *leaves);
/* Meets the demand from a plan whose columns hold the trees of `layout`, which may have NULL items. */
Plan *demand_meet(Plan *plan, ExprList layout, Demand demand, Error *error);
/* The tree over a plan's columns. */
const Expr *layout_apply(Arena *arena, ExprList layout, const Expr *tree, Error *error);
/* A scan's trees over the cube's fields. */
bool scan_translate(Arena *arena, const Node *scan, Demand *demand, Error *error);
/* The value that stands for an aggregate where it may be NULL for want of rows: a count is then 0. */
const Expr *count_or_zero(Arena *arena, const Expr *aggregate, const Expr *value, Error *error);
