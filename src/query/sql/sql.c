#include "query/sql/lower.h"

Lowering lowering_new(Query *query, const Statement *statement, const SqlCatalog *catalog, Error *error)
{
    CatalogEntry *entries = ARENA_NEW(query->arena, CatalogEntry, catalog->count);
    return (Lowering){query, query->arena, error, statement, catalog, entries, .zone = statement->zone};
}

bool lowering_run(Lowering *sql, Lowered *lowered)
{
    Block block = block_new(sql, NULL, NULL);
    bool ok = select_lower(&block, sql->statement->select);
    *lowered = (Lowered){block.node, block.outputs};
    return ok;
}

Node *lowering_node(Lowering *sql, NodeKind kind, const Node *input, size_t variable_count)
{
    Node *node = ARENA_NEW(sql->arena, Node, 1);
    *node = (Node){kind, sql->variable_count, (uint32_t)variable_count, input, .limit = PLAN_ALL_ROWS};
    sql->variable_count += node->variable_count;
    sql->join_count += kind == NODE_JOIN || kind == NODE_WINDOW;
    return node;
}

bool lowering_check(Lowering *sql, int position)
{
    if (sql->select_count > SQL_SELECTS_MAX || sql->depth > SQL_SELECT_DEPTH_MAX)
        return lowering_fail(
            sql, position, ERROR_LIMIT,
            "with WITH written out, the SQL has too many SELECTs; the limit is %d, or %d inside each other",
            SQL_SELECTS_MAX, SQL_SELECT_DEPTH_MAX);
    if (sql->join_count > SQL_JOINS_MAX)
        return lowering_fail(sql, position, ERROR_LIMIT, "the SQL has more than %d joins, subqueries and windows",
                             SQL_JOINS_MAX);
    return planning_check(sql->query, sql->error);
}

bool lowering_locate(Lowering *sql, int position)
{
    return expr_locate(sql->error, sql->statement->text, position);
}

bool lowering_fail(Lowering *sql, int position, ErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    error_set(sql->error, code, "%s", message);
    return lowering_locate(sql, position);
}

static Plan *plan_lowered(Lowering *sql, Lowered lowered)
{
    Arena *arena = sql->arena;
    Demand demand = {0};
    const char **names = ARENA_ARRAY(arena, const char *, lowered.outputs.count);
    const Expr **columns = ARENA_ARRAY(arena, const Expr *, lowered.outputs.count);
    for (size_t i = 0; i < lowered.outputs.count; i++) {
        const Column *output = &lowered.outputs.items[i];
        list_add(arena, &demand.outputs, output->tree);
        names[i] = output->name;
        columns[i] = expr_column(arena, (uint32_t)i, output->name, output->tree->type);
    }
    Plan *plan = realize(sql->query, lowered.node, demand, sql->error);
    if (!plan)
        lowering_locate(sql, sql->statement->select->position);
    return plan ? plan_project(plan, columns, names, lowered.outputs.count) : NULL;
}

/* Stands for a statement with lists. The plan that it makes when it runs has the same columns. */
typedef struct {
    Plan plan;
    Lowering start;
    SqlCatalog catalog;
    size_t first_read;
} Replanned;

static bool replanned_run(Plan *plan, Sink sink, Error *error)
{
    Replanned *replanned = (Replanned *)plan;
    Lowering sql = replanned->start;
    sql.error = error;
    sql.catalog = &replanned->catalog;
    sql.runs_lists = true;
    for (size_t i = 0; i < sql.catalog->count; i++)
        sql.entries[i].last_used = 0;
    plan->query->read_count = replanned->first_read;
    Lowered lowered;
    Plan *planned = lowering_run(&sql, &lowered) ? plan_lowered(&sql, lowered) : NULL;
    return planned && plan_run(planned, sink, error);
}

Plan *sql_plan(Query *query, const Statement *statement, const SqlCatalog *catalog, Error *error)
{
    static const PlanKind kind = {replanned_run, NULL, NULL};
    Lowering sql = lowering_new(query, statement, catalog, error);
    Replanned replanned = {.start = sql, .catalog = *catalog, .first_read = query->read_count};
    query->uses_clock = query->uses_clock || statement->uses_clock;
    const Lowered *recalled = memo_recall(&sql);
    if (recalled)
        return plan_lowered(&sql, *recalled);
    Lowered lowered;
    if (!lowering_run(&sql, &lowered))
        return NULL;
    if (catalog->memo && !statement->uses_clock && !sql.has_lists && !sql.has_recursion &&
        arena_used_bytes(sql.arena) <= SQL_MEMO_BYTES_MAX)
        memo_keep(&sql);
    Plan *plan = plan_lowered(&sql, lowered);
    if (!plan || !sql.has_lists)
        return plan;
    replanned.plan = (Plan){&kind, query, plan->columns, plan->column_count};
    return arena_copy(query->arena, &replanned, sizeof replanned);
}
