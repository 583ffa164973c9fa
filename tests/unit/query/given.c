#include "given.h"

#include "../support.h"

typedef struct {
    Plan plan;
    Rows rows;
} Given;

static bool given_run(Plan *plan, Sink sink, Error *error)
{
    const Rows *rows = &((Given *)plan)->rows;
    return rows_send(rows, NULL, rows->count, sink, error);
}

Plan *given_plan(const char *const *names, const Vector *columns, size_t column_count, size_t row_count)
{
    static const PlanKind kind = {given_run, NULL, NULL};
    Query *query = arena_copy(test_arena, &(Query){.task = test_task, .arena = test_arena}, sizeof *query);
    PlanColumn *described = ARENA_ARRAY(test_arena, PlanColumn, column_count);
    for (size_t i = 0; i < column_count; i++)
        described[i] = (PlanColumn){.name = names ? names[i] : "", .type = columns[i].type};
    Given *given = ARENA_NEW(test_arena, Given, 1);
    given->plan = (Plan){&kind, query, described, column_count};
    given->rows = (Rows){arena_copy(test_arena, columns, column_count * sizeof *columns), column_count, row_count,
                         .task = test_task};
    return &given->plan;
}
