#include "query/previous.h"

#include "query/rows.h"

typedef struct {
    Plan plan;
    Plan *input;
    Previous previous;
} PreviousPlan;

typedef struct {
    const PreviousPlan *plan;
    Sink sink;
    Arena *scratch;
    const Rows *earlier; /* with one more row at the end, whose aggregates are NULL */
    const uint32_t *order;
    const SortKey *keys;
} Matching;

static int64_t move_back(const Previous *previous, int64_t start)
{
    int64_t unit_us = previous->request.keys[0]->type.kind == TYPE_DATE ? DAY_US : 1;
    return calendar_add(start * unit_us, previous->grain, -previous->periods_back) / unit_us;
}

static const Expr *bound_period(Arena *arena, const Previous *previous, Operator op, int64_t start, Error *error)
{
    const Expr *period = previous->request.keys[0];
    const Expr *args[] = {period,
                          expr_constant(arena, (Value){.type = period->type, .integer = move_back(previous, start)})};
    return expr_call(arena, op, args, 2, error);
}

/* Reads only the periods that precede those of the current rows. */
static Plan *plan_earlier(const PreviousPlan *plan, const Rows *current, Error *error)
{
    const Previous *previous = &plan->previous;
    const Vector *starts = &current->columns[previous->input_columns[0]];
    int64_t first = INT64_MAX, last = INT64_MIN;
    for (size_t row = 0; row < current->count; row++) {
        if (!vector_is_null(starts, row)) {
            first = MIN(first, starts->integers[row]);
            last = MAX(last, starts->integers[row]);
        }
    }
    if (first > last)
        first = last = 0;
    Arena *arena = plan->plan.query->arena;
    const Expr *from = bound_period(arena, previous, OP_GREATER_EQUAL, first, error);
    const Expr *until = from ? bound_period(arena, previous, OP_LESS_EQUAL, last, error) : NULL;
    if (!until)
        return NULL;
    CubeRequest request = previous->request;
    request.filter = expr_and(arena, request.filter, expr_and(arena, from, until));
    return plan_aggregate(plan->plan.query, &request, error);
}

static uint32_t find_earlier(const Matching *matching, const Vector *wanted, size_t row)
{
    size_t missing = matching->earlier->count - 1;
    for (size_t low = 0, high = missing; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = rows_compare(wanted, row, matching->earlier->columns, matching->order[middle], matching->keys,
                                 matching->plan->previous.request.key_count);
        if (order == 0)
            return matching->order[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return (uint32_t)missing;
}

static bool match_batch(void *context, const Vector *columns, size_t count, Error *error)
{
    const Matching *matching = context;
    const Previous *previous = &matching->plan->previous;
    Arena *scratch = matching->scratch;
    arena_reset(scratch);
    size_t key_count = previous->request.key_count, input_count = matching->plan->input->column_count;
    Vector *wanted = ARENA_ARRAY(scratch, Vector, key_count);
    for (size_t i = 0; i < key_count; i++)
        wanted[i] = columns[previous->input_columns[i]];
    wanted[0].integers = arena_copy(scratch, wanted[0].integers, count * sizeof(int64_t));

    uint32_t *matches = ARENA_ARRAY(scratch, uint32_t, count);
    for (size_t row = 0; row < count; row++) {
        wanted[0].integers[row] = move_back(previous, wanted[0].integers[row]);
        matches[row] = find_earlier(matching, wanted, row);
    }
    Vector *results = ARENA_ARRAY(scratch, Vector, matching->plan->plan.column_count);
    memcpy(results, columns, input_count * sizeof *columns);
    for (size_t i = 0; i < previous->request.aggregate_count; i++)
        results[input_count + i] = vector_gather(scratch, &matching->earlier->columns[key_count + i], matches, count);
    return matching->sink.take(matching->sink.context, results, count, error);
}

static bool append_null_row(Rows *rows, Arena *arena, Error *error)
{
    Vector *nulls = ARENA_ARRAY(arena, Vector, rows->column_count);
    for (size_t i = 0; i < rows->column_count; i++)
        nulls[i] = vector_repeat(arena, (Value){.type = rows->columns[i].type, .is_null = true}, 1);
    return rows_append(rows, nulls, 1, error);
}

static bool previous_run(Plan *base, Sink sink, Error *error)
{
    const PreviousPlan *plan = (const PreviousPlan *)base;
    g_autoptr(Rows) current = rows_collect(plan->input, error);
    Plan *earlier_plan = current ? plan_earlier(plan, current, error) : NULL;
    g_autoptr(Rows) earlier = earlier_plan ? rows_collect(earlier_plan, error) : NULL;
    if (!earlier)
        return false;
    size_t key_count = plan->previous.request.key_count;
    SortKey *keys = ARENA_NEW(base->query->arena, SortKey, key_count);
    for (size_t i = 0; i < key_count; i++)
        keys[i].column = i;
    AUTO_MEMORY uint32_t *order = rows_sort(earlier, keys, key_count, PLAN_ALL_ROWS, error);
    g_autoptr(Arena) scratch = arena_new(base->query->task);
    Matching matching = {plan, sink, scratch, earlier, order, keys};
    return order && append_null_row(earlier, scratch, error) &&
           rows_send(current, NULL, current->count, (Sink){match_batch, &matching}, error);
}

Plan *plan_previous(Plan *input, const Previous *previous)
{
    static const PlanKind kind = {previous_run, NULL, NULL};
    Arena *arena = input->query->arena;
    const CubeRequest *request = &previous->request;
    size_t column_count = input->column_count + request->aggregate_count;
    PlanColumn *columns = ARENA_ARRAY(arena, PlanColumn, column_count);
    memcpy(columns, input->columns, input->column_count * sizeof *columns);
    for (size_t i = 0; i < request->aggregate_count; i++)
        columns[input->column_count + i] = (PlanColumn){.name = "", .type = request->aggregates[i]->type};
    PreviousPlan *plan = ARENA_NEW(arena, PreviousPlan, 1);
    *plan = (PreviousPlan){{&kind, input->query, columns, column_count}, input, *previous};
    return &plan->plan;
}
