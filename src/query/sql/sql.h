/* SQL over cubes. A Statement, from statement_parse, becomes the same tree of operators that a path does.
 *
 * Parsing costs more than a small query, so keep the Statement of a text that will be run again, and a memo. */
#pragma once

#include "expr/statement.h"
#include "query/plan.h"

typedef struct {
    const Cube *cube; /* stays valid as long as the query */
    const Zone *zone; /* from its settings */
    uint64_t version; /* tells it from an earlier cube at the same address */
} SqlCube;

/* What planning one statement leaves for the next time. Threads may share it. */
typedef struct SqlMemo SqlMemo;

enum { SQL_MEMO_BYTES_MAX = 64 << 10 };

/* It is freed with the arena, but what it keeps is outside. */
SqlMemo *sql_memo_new(Arena *arena);

/* The cubes that SQL can name. A result depends on nothing but `names` and the cubes that were opened. */
typedef struct {
    const char *const *names;
    size_t count;
    /* Succeeds at most once for each cube. A table that is not named like its cube is searched for in all of them, and
     * a cube that then fails to open, as one that the caller may not read does, is passed over. */
    bool (*open)(void *context, size_t index, SqlCube *cube, Error *error);
    void *context;
    SqlMemo *memo; /* of the statement that is being planned, or NULL */
} SqlCatalog;

/* Checks the statement against the cubes and routes it, but reads no rows. Give the plan to query_write, or look at
 * the query's reads. Errors have a line and a column but no file. The statement must outlive the query. */
Plan *sql_plan(Query *query, const Statement *statement, const SqlCatalog *catalog, Error *error);
