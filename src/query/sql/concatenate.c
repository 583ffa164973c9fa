/* The operators that need no state: one row, held rows, and UNION ALL. */
#include "query/sql/operators.h"

PlanColumn *plan_extend_columns(const Plan *plan, size_t extra)
{
    PlanColumn *columns = ARENA_NEW(plan->query->arena, PlanColumn, plan->column_count + extra);
    return memcpy(columns, plan->columns, plan->column_count * sizeof *columns);
}

static bool one_row_run(Plan *plan, Sink sink, Error *error)
{
    Vector column = vector_repeat(plan->query->arena, (Value){.type = plan->columns[0].type}, 1);
    return sink.take(sink.context, &column, 1, error);
}

Plan *plan_one_row(Query *query)
{
    static const PlanKind kind = {one_row_run, NULL, NULL};
    static const PlanColumn column = {.name = "", .type = {TYPE_BOOL, 0}};
    return arena_copy(query->arena, &(Plan){&kind, query, &column, 1}, sizeof(Plan));
}

typedef struct {
    Plan plan;
    const Rows *const *rows;
} Held;

static bool held_run(Plan *plan, Sink sink, Error *error)
{
    const Rows *rows = *((const Held *)plan)->rows;
    return rows_send(rows, NULL, rows->count, sink, error);
}

Plan *plan_held(const Plan *like, const Rows *const *rows)
{
    static const PlanKind kind = {held_run, NULL, NULL};
    Held held = {{&kind, like->query, like->columns, like->column_count}, rows};
    return arena_copy(like->query->arena, &held, sizeof held);
}

typedef struct {
    Plan plan;
    Plan **inputs;
    size_t count;
} Concatenation;

static bool concatenation_run(Plan *plan, Sink sink, Error *error)
{
    const Concatenation *concatenation = (const Concatenation *)plan;
    for (size_t i = 0; i < concatenation->count; i++) {
        if (!task_check(plan->query->task, error) || !plan_run(concatenation->inputs[i], sink, error))
            return false;
    }
    return true;
}

Plan *plan_concatenate(Plan **inputs, size_t count)
{
    static const PlanKind kind = {concatenation_run, NULL, NULL};
    Concatenation made = {*inputs[0], inputs, count};
    made.plan.kind = &kind;
    return arena_copy(made.plan.query->arena, &made, sizeof made);
}
