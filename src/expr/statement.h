/* A parsed SELECT. Its expressions are unbound, and it never changes, so that threads may share it.
 *
 * A subquery in an expression is a call with Expr.subquery set, and one of three names: "subquery" gives its value,
 * "exists" whether it has a row, and "any" whether the call's operands compare by Expr.op with one of its rows. */
#pragma once

#include "expr/expr.h"

enum {
    SQL_BYTES_MAX = 1 << 20,
    SQL_TOKENS_MAX = 200000,
    SQL_NESTING_MAX = 1000,
    SQL_COLUMNS_MAX = 4096,
    SQL_GROUPING_SETS_MAX = 1024,
};

typedef struct {
    const Expr **items;
    size_t count;
} ExprList;

/* A new list, which cannot be grown. */
ExprList list_join(Arena *arena, ExprList head, ExprList tail);

typedef struct {
    const char **items;
    size_t count;
} NameList;

typedef struct {
    const Expr *expr;
    bool descending;
    bool nulls_first;
} OrderItem;

typedef struct {
    OrderItem *items;
    size_t count;
} OrderList;

typedef enum { FRAME_RANGE, FRAME_ROWS, FRAME_GROUPS } FrameUnit;
typedef enum { FRAME_UNBOUNDED, FRAME_PRECEDING, FRAME_CURRENT, FRAME_FOLLOWING } FrameReach;

typedef struct {
    FrameReach reach;
    const Expr *offset; /* a count; for FRAME_RANGE, the value of the ordering at that end of the frame */
} FrameEnd;

struct Window {
    ExprList partition;
    OrderList order;
    FrameUnit unit;
    FrameEnd start, end;
    bool ignores_nulls; /* said of the call */
};

typedef enum { FROM_TABLE, FROM_SUBQUERY, FROM_JOIN } FromKind;
typedef enum { KEEP_MATCHES, KEEP_LEFT, KEEP_RIGHT, KEEP_BOTH } JoinKeeps;

typedef struct From From;
struct From {
    FromKind kind;
    int position;
    const char *alias; /* or NULL */
    NameList column_names;

    const char *schema; /* or NULL */
    const char *table;
    const Select *subquery;
    bool is_lateral;

    JoinKeeps keeps; /* a comma is an inner join with no condition */
    const From *left, *right;
    const Expr *on;
    NameList using_names;
    bool is_natural;
};

typedef struct {
    const Expr *expr;      /* NULL for a star */
    const char *qualifier; /* of a star, or NULL */
    const char *name;      /* the alias, else the column's name, else the text as it was typed */
    int position;
} Target;

typedef struct {
    const char *name;
    NameList column_names;
    const Select *select;
    bool may_recur; /* under WITH RECURSIVE */
} NamedSelect;

typedef enum { SELECT_PLAIN, SELECT_UNION, SELECT_INTERSECT, SELECT_EXCEPT } SelectKind;

struct Select {
    SelectKind kind;
    int position;
    NamedSelect *with;
    size_t with_count;
    bool is_distinct; /* also of a set operation without ALL */

    const Select *left, *right;

    Target *targets;
    size_t target_count;
    const From *from; /* or NULL */
    const Expr *where;
    ExprList *grouping_sets; /* a plain GROUP BY is one set; ROLLUP and CUBE are written out */
    size_t grouping_set_count;
    const Expr *having, *qualify;
    ExprList distinct_on;

    OrderList order;
    const Expr *limit, *offset;
    bool keeps_ties;
};

typedef struct {
    const char *text;
    const Zone *zone; /* from a leading SET TIME ZONE, or NULL */
    const Select *select;
    bool uses_clock;
} Statement;

/* Copies the text. */
const Statement *statement_parse(Arena *arena, const char *text, Error *error);
