/* From a parsed statement to nodes. Functions give false or NULL on failure. */
#pragma once

#include "query/sql/node.h"
#include "query/sql/sql.h"

/* WITH is written out at each use, so these count what it expands to. */
enum { SQL_SELECTS_MAX = 20000, SQL_SELECT_DEPTH_MAX = 1200, SQL_JOINS_MAX = 1000 };

typedef struct {
    bool was_tried;
    SqlCube opened;     /* with no cube if that failed */
    unsigned last_used; /* counts tables; 0 if no table named it */
} CatalogEntry;

typedef struct {
    Query *query;
    Arena *arena;
    Error *error;
    const Statement *statement;
    const SqlCatalog *catalog;
    CatalogEntry *entries;
    const Zone *zone; /* of now() and of literals: that of the first cube that is named */
    uint32_t variable_count;
    unsigned table_count, select_count, depth;
    unsigned join_count;       /* subqueries in expressions and window calls too */
    unsigned outer_name_count; /* names that meant a column of an outer block */
    /* WHERE x IN (SELECT ...) is best run first and turned into a list of constants, which scans and cuboids can use.
     * Planning reads no rows, so such a statement is lowered again when its plan runs. */
    bool has_lists, runs_lists;
    bool has_recursion; /* its nodes hold the state of a run, so they cannot be shared, or run early for a list */
} Lowering;

typedef struct {
    const char *name;
    const Expr *tree;
} Column;

typedef struct {
    Column *items;
    size_t count;
} Columns;

/* An item of FROM, as names see it. */
typedef struct {
    const char *alias; /* NULL for the columns that USING merges */
    const Node *scan;  /* of a cube or a lookup, whose columns are made when they are named... */
    const Zone *zone;
    Columns columns;  /* ...or these */
    NameList absent;  /* of a subquery: what its stars had to leave out */
    NameList renamed; /* the first columns of a scan */
    NameList merged;  /* by USING, so that only a qualifier finds them here */
} Range;

/* A WITH item whose step is being lowered. */
typedef struct {
    const NamedSelect *named;
    Columns columns; /* only their names and types count */
    const Rows **last_rows;
    unsigned use_count;
} Recursion;

/* The WITH items that are in reach. */
typedef struct Withs Withs;
struct Withs {
    const Withs *outer;
    const NamedSelect *items;
    size_t count;
    const struct Block *around; /* the block that they may refer to */
    Recursion *recursion;       /* of the one item, or NULL */
};

typedef enum {
    CLAUSE_COUNT,  /* no subquery, window or aggregate */
    CLAUSE_WHERE,  /* subqueries */
    CLAUSE_GROUP,  /* and the select list's names */
    CLAUSE_TARGET, /* anything, but of those names only earlier ones */
    CLAUSE_AFTER,  /* HAVING and ORDER BY: anything */
} Clause;

/* One SELECT. Its trees are bound over the variables of FROM, with aggregates in place; grouping lifts them. */
typedef struct Block {
    Lowering *sql;
    const struct Block *outer;
    Withs withs;
    uint32_t first_variable; /* lower ones belong to outer blocks */

    Range *ranges;
    size_t range_count, first_range; /* an ON clause sees only those of its join */
    Clause clause;
    const Expr *where_term; /* being bound; for it NULL is as good as false */

    const Node *node;
    Node **pending; /* joins to subqueries, and windows, which get their input when a tree first needs them */
    size_t pending_count;
    bool has_aggregates;
    ExprList keys; /* of GROUP BY */

    Columns outputs;
    NameList absent; /* columns that a star stands for but the cube does not hold; an error unless they go unused */
    const Expr *having;
    const Expr *qualify, *is_first; /* conditions on windows: that of QUALIFY, and then that of DISTINCT ON */
    ExprList order;
    bool may_lack_columns;     /* what uses its outputs finds them by name, or not at all */
    bool is_subquery;          /* of an expression, so that terms of its WHERE may be left to the join */
    ExprList correlations;     /* those terms */
    ExprList parameters;       /* what its nodes read of outer blocks */
    bool needs_parameters;     /* set, with no error, where lowering fails since those terms cannot wait for the join */
    const Node *constant_keys; /* defines a variable for each constant that only some grouping sets have... */
    NameList constant_texts;   /* ...which are written so */
    bool is_one_row; /* for each outer row, though `node` has none for an empty group; `having` still applies */
} Block;

/* A whole statement. */
typedef struct {
    const Node *node;
    Columns outputs;
} Lowered;

/* sql.c */
Lowering lowering_new(Query *query, const Statement *statement, const SqlCatalog *catalog, Error *error);
bool lowering_run(Lowering *sql, Lowered *lowered);
Node *lowering_node(Lowering *sql, NodeKind kind, const Node *input, size_t variable_count);
/* Fails past a limit, or once the task is stopped. */
bool lowering_check(Lowering *sql, int position);
/* Both return false. */
bool lowering_locate(Lowering *sql, int position);
bool lowering_fail(Lowering *sql, int position, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* memo.c */
/* NULL unless what the memo has is still true. */
const Lowered *memo_recall(Lowering *sql);
void memo_keep(const Lowering *done);

/* catalog.c */
const Cube *catalog_open_cube(Lowering *sql, size_t index, Error *error);
/* Notes the cubes whose rows the FROM names, so that their lookups are preferred. */
void catalog_prefer(Block *block, const From *from);
bool catalog_find(Lowering *sql, const From *table, Range *range);
bool catalog_same_table(const Cube *cube, const CubeLookup *a, const CubeLookup *b);

/* names.c */
const Expr *block_bind(Block *block, const Expr *parsed, Clause clause);
const Expr *block_bind_condition(Block *block, const Expr *parsed, Clause clause);
/* Adds the columns of `*` or `qualifier.*`. */
bool block_add_star(Block *block, const Target *star, Columns *columns);
/* Fails if the block has absent columns. */
bool block_check_whole(const Block *block, int position);
/* Looks in the ranges from `first` up to `end`, and leaves `tree` NULL if none has the name. */
bool block_find_column(const Block *block, size_t first, size_t end, const Expr *name, const Expr **tree);
/* NULL if no output has the name. */
const Expr *block_find_output(const Block *block, const Expr *name);
const NamedSelect *withs_find(const Withs **withs, const From *table);

/* from.c */
/* Sets the block's ranges and its node, for FROM and WHERE. */
bool from_lower(Block *block, const Select *select);

bool columns_rename(Lowering *sql, Columns columns, NameList names, int position);

/* model.c */
typedef struct {
    const Node *host; /* the scan of the cube's rows */
    const CubeLookup *lookup;
    ExprList other_terms;
} ModelJoin;

/* Whether the terms join the scan of a lookup to `node` as one of the model's joins does. */
bool model_match(Arena *arena, const Node *node, const Node *scan, ExprList terms, ModelJoin *join);
/* Whether they make the keys of any lookup in `other` equal to those in `node`, in any way. */
bool model_relates(Arena *arena, const Node *node, const Node *other, ExprList terms);
/* `node` with the scan's variables defined as the cube's fields. A left join uses up the other terms. */
const Node *model_join(Lowering *sql, const Node *node, const Node *scan, const ModelJoin *join, bool is_left);

/* select.c */
/* `block` has `outer`, `withs` and `is_subquery` set. */
bool select_lower(Block *block, const Select *select);
Block block_new(Lowering *sql, const Block *outer, const Withs *withs);
/* Gives each output a variable of its own, which an outer join can make NULL. */
void block_seal(Block *block);
void block_filter(Block *block, const Expr *condition);
/* Puts the pending nodes that the tree reads on top of the block's node. */
void block_attach(Block *block, const Expr *tree);
/* An item of GROUP BY or ORDER BY, where a whole number is the number of an output. */
const Expr *block_bind_item(Block *block, const Expr *parsed, Clause clause);
/* Leaves `count` as it is for NULL. */
bool block_read_count(Block *block, const Expr *parsed, const char *clause, uint64_t *count);

/* grouping.c */
/* Before the targets are bound. */
bool grouping_define_constants(Block *block, const Select *select);
/* The variable of a constant key that is written so, or NULL. */
const Expr *grouping_find_constant(const Block *block, const Expr *parsed);
bool grouping_bind_keys(Block *block, const Select *select, ExprList **sets);
bool grouping_lower(Block *block, const ExprList *sets, size_t set_count, int position);
bool grouping_make_distinct(Block *block, int position);
const Expr *grouping_bind_call(Block *block, const Expr *call);

/* recursion.c */
bool recursion_is_needed(const NamedSelect *named);
bool recursion_lower(Block *block, const NamedSelect *named);
/* For the step's use of its own name. */
const Node *recursion_read(Lowering *sql, Recursion *recursion, int position, Columns *columns);

/* set_operation.c */
bool set_operation_lower(Block *block, const Select *select);

/* subquery.c */
const Expr *subquery_bind(Block *block, const Expr *call);
/* Whether the tree reads a variable of an outer block. */
bool block_is_correlated(const Block *block, const Expr *tree);
/* Adds what the block's nodes read of the variables from `first` on that belong to outer blocks. */
bool block_find_parameters(const Block *block, uint32_t first, ExprList *parameters);

/* window_call.c */
const Expr *window_bind(Block *block, const Expr *call);
/* A pending row_number() or rank() within the rows that agree in `partition`. With `order`, by the block's. */
const Expr *window_number_rows(Block *block, WindowFunction function, ExprList partition, const OrderItem *order);
