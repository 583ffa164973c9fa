/* The two operators that read a cube. */
#include "aggregate/aggregate.h"
#include "query/route.h"

static CubeRead *add_read(Query *query, const Cube *cube, const Cuboid *cuboid, const CubeRequest *request)
{
    CubeRead *read = ARENA_NEW(query->arena, CubeRead, 1);
    *read = (CubeRead){.cube = cube, .cuboid = cuboid, .request = request};
    ARENA_PUSH(query->arena, query->reads, query->read_count, read);
    return read;
}

static PlanColumn describe(const Expr *tree, bool is_key)
{
    return (PlanColumn){.name = tree->name ? tree->name : "",
                        .type = tree->type,
                        .is_key = is_key,
                        .is_json = tree->kind == EXPR_AGGREGATE && tree->aggregate == AGGREGATE_TOP_N};
}

typedef struct {
    Plan plan;
    CubeRequest request;
    Route route;
    CubeRead *read;
    Top top;
    bool is_to_be_sorted;
    Grouping grouping; /* of the current run */
} CubeAggregate;

static bool aggregate_plan_run(Plan *plan, Sink sink, Error *error)
{
    CubeAggregate *aggregate = (CubeAggregate *)plan;
    const CubeRequest *request = &aggregate->request;
    const Route *route = &aggregate->route;
    if (route->cuboid)
        atomic_fetch_add_explicit(route->cuboid->hits, 1, memory_order_relaxed);
    Scan scan = {.relation = route->relation, .filter = route->filter, .task = plan->query->task};
    if (request->sample_rows)
        scan.sample_step = relation_row_count(route->relation) / request->sample_rows;
    aggregate->grouping = (Grouping){request->keys,
                                     request->key_count,
                                     request->aggregates,
                                     request->aggregate_count,
                                     .sink = sink,
                                     .top = aggregate->top,
                                     .is_to_be_sorted = aggregate->is_to_be_sorted};
    bool done = aggregate_run(&scan, &aggregate->grouping, 1, error);
    aggregate->read->rows_read += scan.rows_read;
    return done;
}

static bool aggregate_is_sorted_by(const SortKey *key, size_t column)
{
    return key->column == column && !key->descending && !key->nulls_first;
}

/* No two groups have the same keys, so whatever follows them in `keys` decides nothing. */
static bool aggregate_is_ordered(const Plan *plan, const SortKey *keys, size_t key_count)
{
    const Grouping *grouping = &((const CubeAggregate *)plan)->grouping;
    for (size_t i = 0; i < MIN(key_count, grouping->key_count); i++)
        if (!grouping->is_ordered || !aggregate_is_sorted_by(&keys[i], i))
            return false;
    return true;
}

static void aggregate_narrow(Plan *plan, const SortKey *key, uint64_t rows)
{
    CubeAggregate *aggregate = (CubeAggregate *)plan;
    if (rows == PLAN_ALL_ROWS)
        aggregate->is_to_be_sorted = key && aggregate_is_sorted_by(key, 0);
    else if (key && key->column >= aggregate->request.key_count && !key->nulls_first)
        aggregate->top = (Top){rows, key->column - aggregate->request.key_count, key->descending};
}

Plan *plan_aggregate(Query *query, const CubeRequest *request, Error *error)
{
    static const PlanKind kind = {aggregate_plan_run, aggregate_is_ordered, aggregate_narrow};
    CubeAggregate *aggregate = ARENA_NEW(query->arena, CubeAggregate, 1);
    aggregate->request = *request;
    if (!route_choose(query, request, &aggregate->route, error))
        return NULL;
    aggregate->read = add_read(query, request->cube, aggregate->route.cuboid, &aggregate->request);

    size_t column_count = request->key_count + request->aggregate_count;
    PlanColumn *columns = ARENA_ARRAY(query->arena, PlanColumn, column_count);
    for (size_t i = 0; i < request->key_count; i++)
        columns[i] = describe(request->keys[i], true);
    for (size_t i = 0; i < request->aggregate_count; i++)
        columns[request->key_count + i] = describe(request->aggregates[i], false);
    aggregate->plan = (Plan){&kind, query, columns, column_count};
    return &aggregate->plan;
}

typedef struct {
    Plan plan;
    Route route;
    CubeRead *read;
    const Expr *const *trees;
    uint64_t limit;
    Top top;
} CubeRows;

static bool rows_plan_run(Plan *plan, Sink sink, Error *error)
{
    const CubeRows *rows = (const CubeRows *)plan;
    Scan scan = {.relation = rows->route.relation, .filter = rows->route.filter, .task = plan->query->task};
    bool done = scan_rows(&scan, &(Selection){rows->trees, plan->column_count, rows->limit, sink, rows->top}, error);
    rows->read->rows_read += scan.rows_read;
    return done;
}

static void rows_plan_narrow(Plan *plan, const SortKey *key, uint64_t rows)
{
    if (!key)
        ((CubeRows *)plan)->limit = rows;
    else if (!key->nulls_first && rows != PLAN_ALL_ROWS)
        ((CubeRows *)plan)->top = (Top){rows, key->column, key->descending};
}

Plan *plan_rows(Query *query, const Cube *cube, const CubeLookup *lookup, const Expr *filter,
                const Expr *const *columns, size_t column_count)
{
    static const PlanKind kind = {rows_plan_run, NULL, rows_plan_narrow};
    PlanColumn *described = ARENA_ARRAY(query->arena, PlanColumn, column_count);
    for (size_t i = 0; i < column_count; i++)
        described[i] = describe(columns[i], false);
    Route route = lookup ? (Route){NULL, &lookup->relation, filter} : route_flat(query, cube, filter);
    CubeRows *rows = ARENA_NEW(query->arena, CubeRows, 1);
    *rows = (CubeRows){{&kind, query, described, column_count},
                       route,
                       add_read(query, cube, NULL, NULL),
                       columns,
                       .limit = PLAN_ALL_ROWS};
    return &rows->plan;
}
