#include "query/sql/lower.h"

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
        return lowering_fail(sql, position, ERROR_LIMIT, "with WITH written out, the SQL has too many SELECTs");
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

Plan *sql_plan(Query *query, const Statement *statement, const SqlCatalog *catalog, Error *error)
{
    Arena *arena = query->arena;
    Lowering sql = {query,
                    arena,
                    error,
                    statement,
                    catalog,
                    ARENA_NEW(arena, CatalogEntry, catalog->count),
                    .zone = statement->zone};
    query->uses_clock = query->uses_clock || statement->uses_clock;
    Block block = block_new(&sql, NULL, NULL);
    if (!select_lower(&block, statement->select))
        return NULL;

    Demand demand = {0};
    const char **names = ARENA_ARRAY(arena, const char *, block.outputs.count);
    const Expr **columns = ARENA_ARRAY(arena, const Expr *, block.outputs.count);
    for (size_t i = 0; i < block.outputs.count; i++) {
        const Column *output = &block.outputs.items[i];
        list_add(arena, &demand.outputs, output->tree);
        names[i] = output->name;
        columns[i] = expr_column(arena, (uint32_t)i, output->name, output->tree->type);
    }
    Plan *plan = realize(query, block.node, demand, error);
    if (!plan)
        lowering_locate(&sql, statement->select->position);
    return plan ? plan_project(plan, columns, names, block.outputs.count) : NULL;
}
