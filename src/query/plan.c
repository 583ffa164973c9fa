/* The operators that pass each batch on as it comes: filter, project and limit. */
#include "query/plan.h"

#include "aggregate/batches.h"

static bool run_stage(Plan *plan, Plan *input, SinkStage stage, Error *error)
{
    g_autoptr(Arena) scratch = stage.scratch = arena_new(plan->query->task);
    stage.context = plan;
    return plan_run(input, stage_sink(&stage), error);
}

static Plan same_columns(const PlanKind *kind, const Plan *input)
{
    return (Plan){kind, input->query, input->columns, input->column_count};
}

typedef struct {
    Plan plan;
    Plan *input;
    const Expr *condition;
} Filter;

static bool filter_apply(void *context, RowBatch *batch, Arena *arena, Error *error)
{
    const Filter *filter = context;
    Vector truths;
    if (!expr_evaluate(filter->condition, batch->columns, batch->count, arena, &truths, error))
        return false;
    uint32_t *rows = ARENA_ARRAY(arena, uint32_t, batch->count);
    size_t kept = 0;
    for (size_t row = 0; row < batch->count; row++) {
        rows[kept] = (uint32_t)row;
        kept += truths.integers[row] != 0;
    }
    if (kept < batch->count)
        *batch = batch_gather(arena, batch->columns, filter->plan.column_count, rows, kept);
    return true;
}

static bool filter_run(Plan *plan, Sink sink, Error *error)
{
    return run_stage(plan, ((Filter *)plan)->input, (SinkStage){filter_apply, .next = sink}, error);
}

static bool filter_is_ordered(const Plan *plan, const SortKey *keys, size_t key_count)
{
    return plan_is_ordered(((const Filter *)plan)->input, keys, key_count);
}

Plan *plan_filter(Plan *input, const Expr *condition)
{
    static const PlanKind kind = {filter_run, filter_is_ordered, NULL};
    if (!condition)
        return input;
    Filter *filter = ARENA_NEW(input->query->arena, Filter, 1);
    *filter = (Filter){same_columns(&kind, input), input, condition};
    return &filter->plan;
}

typedef struct {
    Plan plan;
    Plan *input;
    const Expr *const *trees;
} Project;

static bool project_apply(void *context, RowBatch *batch, Arena *arena, Error *error)
{
    const Project *project = context;
    Vector *results = ARENA_ARRAY(arena, Vector, project->plan.column_count);
    for (size_t i = 0; i < project->plan.column_count; i++)
        if (!expr_evaluate(project->trees[i], batch->columns, batch->count, arena, &results[i], error))
            return false;
    batch->columns = results;
    return true;
}

static bool project_run(Plan *plan, Sink sink, Error *error)
{
    return run_stage(plan, ((Project *)plan)->input, (SinkStage){project_apply, .next = sink}, error);
}

/* The same order in terms of the input, or NULL if a key is computed. */
static const SortKey *project_input_keys(const Project *project, const SortKey *keys, size_t key_count)
{
    SortKey *input_keys = arena_copy(project->plan.query->arena, keys, key_count * sizeof *keys);
    for (size_t i = 0; i < key_count; i++) {
        const Expr *tree = project->trees[keys[i].column];
        if (tree->kind != EXPR_COLUMN)
            return NULL;
        input_keys[i].column = tree->column;
    }
    return input_keys;
}

static bool project_is_ordered(const Plan *plan, const SortKey *keys, size_t key_count)
{
    const Project *project = (const Project *)plan;
    keys = project_input_keys(project, keys, key_count);
    return keys && plan_is_ordered(project->input, keys, key_count);
}

static void project_narrow(Plan *plan, const SortKey *key, uint64_t rows)
{
    const Project *project = (const Project *)plan;
    const SortKey *input_key = key ? project_input_keys(project, key, 1) : NULL;
    if (!key || input_key)
        plan_narrow(project->input, input_key, rows);
}

Plan *plan_project(Plan *input, const Expr *const *columns, const char *const *names, size_t column_count)
{
    static const PlanKind kind = {project_run, project_is_ordered, project_narrow};
    Arena *arena = input->query->arena;
    PlanColumn *described = ARENA_NEW(arena, PlanColumn, column_count);
    for (size_t i = 0; i < column_count; i++) {
        if (columns[i]->kind == EXPR_COLUMN)
            described[i] = input->columns[columns[i]->column];
        described[i].name = names[i];
        described[i].type = columns[i]->type;
    }
    Project *project = ARENA_NEW(arena, Project, 1);
    *project = (Project){{&kind, input->query, described, column_count}, input, columns};
    return &project->plan;
}

typedef struct {
    Plan plan;
    Plan *input;
    uint64_t start, end; /* among the input's rows */

    Sink sink;
    Vector *results;
    uint64_t seen;
    bool has_stopped;
} Limit;

/* A sink can stop its source only by failing, so that is what it does once it has enough. */
static bool limit_take(void *context, const Vector *columns, size_t count, Error *error)
{
    Limit *limit = context;
    uint64_t first = MAX(limit->seen, limit->start);
    uint64_t end = MIN(limit->seen + count, limit->end);
    if (first < end) {
        for (size_t i = 0; i < limit->plan.column_count; i++)
            limit->results[i] = vector_from(&columns[i], first - limit->seen);
        if (!limit->sink.take(limit->sink.context, limit->results, end - first, error))
            return false;
    }
    limit->seen += count;
    limit->has_stopped = limit->seen > limit->end;
    return !limit->has_stopped || error_set(error, ERROR_CANCELLED, "no more rows are needed");
}

static bool limit_run(Plan *plan, Sink sink, Error *error)
{
    Limit *limit = (Limit *)plan;
    limit->sink = sink;
    limit->seen = 0;
    limit->has_stopped = false;
    return limit->start == limit->end || plan_run(limit->input, (Sink){limit_take, limit}, error) || limit->has_stopped;
}

static bool limit_is_ordered(const Plan *plan, const SortKey *keys, size_t key_count)
{
    return plan_is_ordered(((const Limit *)plan)->input, keys, key_count);
}

Plan *plan_limit(Plan *input, uint64_t offset, uint64_t limit)
{
    static const PlanKind kind = {limit_run, limit_is_ordered, NULL};
    uint64_t end = offset + MIN(limit, PLAN_ALL_ROWS - offset);
    if (offset == 0 && end == PLAN_ALL_ROWS)
        return input;
    if (end != PLAN_ALL_ROWS && end > 0)
        plan_narrow(input, NULL, end);
    Arena *arena = input->query->arena;
    Limit *made = ARENA_NEW(arena, Limit, 1);
    *made = (Limit){same_columns(&kind, input), input, offset, end,
                    .results = ARENA_ARRAY(arena, Vector, input->column_count)};
    return &made->plan;
}
