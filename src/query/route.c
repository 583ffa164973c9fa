#include "query/route.h"

#include "query/times.h"

#include <stdlib.h>

/* What relation_estimate_rows costs, in rows that a scan could read in that time. */
enum { ESTIMATE_COST_ROWS = 2 * BATCH_ROWS, ROWS_PER_ESTIMATE_COST = 1024 };

/* A tree that a cuboid must give. */
typedef struct {
    const Expr *tree;
    TimeUses time; /* found when first needed */
} Need;

typedef struct {
    Arena *arena;
    const Cube *cube;
    const Expr *filter;
    Need *needs;
    size_t need_count;
} Router;

static Router router_new(Query *query, const CubeRequest *request)
{
    Router router = {query->arena, request->cube, times_as_ranges(query->arena, request->cube, request->filter),
                     ARENA_NEW(query->arena, Need, request->key_count + request->aggregate_count + 1), 0};
    for (size_t i = 0; i < request->key_count; i++)
        router.needs[router.need_count++].tree = request->keys[i];
    if (router.filter)
        router.needs[router.need_count++].tree = router.filter;
    for (size_t i = 0; i < request->aggregate_count; i++)
        router.needs[router.need_count++].tree = request->aggregates[i];
    return router;
}

/* Only for asking what it gives. */
static Relation without_time(const Router *router, const Relation *relation)
{
    Relation rest = *relation;
    uint32_t *held = ARENA_ARRAY(router->arena, uint32_t, relation->held_count);
    rest.held = held;
    rest.held_count = 0;
    for (size_t i = 0; i < relation->held_count; i++)
        if (relation->held[i] != router->cube->time_field)
            held[rest.held_count++] = relation->held[i];
    return rest;
}

/* Floored times may reach a tree only through uses that fit them; not bare, nor through a derived field. */
static bool fits_floored_time(const Router *router, const Cuboid *cuboid, const Relation *timeless, Need *need)
{
    if (relation_gives(timeless, need->tree))
        return true;
    if (!need->time.masked)
        need->time = times_find_uses(router->arena, router->cube, need->tree);
    for (size_t i = 0; i < need->time.use_count; i++)
        if (!times_fit_cuboid(router->cube, cuboid, need->time.uses[i]))
            return false;
    return relation_gives(timeless, need->time.masked);
}

/* The first tree that the cuboid cannot give, or NULL. */
static const Expr *find_unmet(const Router *router, const Cuboid *cuboid)
{
    for (size_t i = 0; i < router->need_count; i++)
        if (!relation_gives(&cuboid->relation, router->needs[i].tree))
            return router->needs[i].tree;
    if (cuboid->time_grain == GRAIN_NONE)
        return NULL;
    Relation timeless = without_time(router, &cuboid->relation);
    for (size_t i = 0; i < router->need_count; i++)
        if (!fits_floored_time(router, cuboid, &timeless, &router->needs[i]))
            return router->needs[i].tree;
    return NULL;
}

typedef struct {
    const Cuboid *cuboid;
    uint64_t rows;
} Candidate;

/* Of two with as many rows, the one with fewer keys is nearer to the answer. */
static int compare_candidates(const void *a, const void *b)
{
    const Candidate *left = a, *right = b;
    if (left->rows != right->rows)
        return left->rows < right->rows ? -1 : 1;
    size_t left_keys = left->cuboid->relation.held_count, right_keys = right->cuboid->relation.held_count;
    if (left_keys != right_keys)
        return left_keys < right_keys ? -1 : 1;
    return (left->cuboid > right->cuboid) - (left->cuboid < right->cuboid);
}

/* Those that can serve, smallest first. Larger ones are left out where their sort order could not make up for it. */
static Candidate *find_candidates(const Router *router, size_t *count)
{
    Candidate *candidates = NULL;
    uint64_t most_rows = UINT64_MAX;
    *count = 0;
    for (size_t i = 0; i < router->cube->cuboid_count; i++) {
        const Cuboid *cuboid = &router->cube->cuboids[i];
        uint64_t rows = relation_row_count(&cuboid->relation);
        if (rows > most_rows || find_unmet(router, cuboid))
            continue;
        ARENA_PUSH(router->arena, candidates, *count, (Candidate){cuboid, rows});
        if (!router->filter || rows <= ESTIMATE_COST_ROWS)
            most_rows = rows;
    }
    if (*count > 1)
        qsort(candidates, *count, sizeof *candidates, compare_candidates);
    return candidates;
}

/* A larger cuboid wins if its sort order suits the filter. Looking stops before it costs more than it could save. */
static bool find_cheapest(const Router *router, const Candidate *candidates, size_t count, Task *task,
                          const Cuboid **cheapest, Error *error)
{
    *cheapest = candidates[0].cuboid;
    uint64_t least_rows = candidates[0].rows, spent_rows = 0;
    for (size_t i = 0; i < count && count > 1 && router->filter; i++) {
        spent_rows += ESTIMATE_COST_ROWS + candidates[i].rows / ROWS_PER_ESTIMATE_COST;
        if (spent_rows >= least_rows)
            break;
        uint64_t rows;
        if (!relation_estimate_rows(&candidates[i].cuboid->relation, router->filter, task, &rows, error))
            return false;
        if (rows < least_rows) {
            least_rows = rows;
            *cheapest = candidates[i].cuboid;
        }
    }
    return true;
}

Route route_flat(Query *query, const Cube *cube, const Expr *filter)
{
    return (Route){NULL, &cube->flat,
                   expr_and(query->arena, cube->row_filter, times_as_ranges(query->arena, cube, filter))};
}

bool route_choose(Query *query, const CubeRequest *request, Route *route, Error *error)
{
    Router router = router_new(query, request);
    size_t count;
    const Candidate *candidates = find_candidates(&router, &count);
    if (count == 0) {
        *route = route_flat(query, request->cube, request->filter);
        return true;
    }
    const Cuboid *cuboid;
    if (!find_cheapest(&router, candidates, count, query->task, &cuboid, error))
        return false;
    *route = (Route){cuboid, &cuboid->relation, router.filter};
    return true;
}

uint64_t route_stored_bytes(const Relation *relation)
{
    uint64_t bytes = 0;
    for (size_t run = 0; run < relation->run_count; run++)
        bytes += table_bytes(relation->runs[run]);
    return bytes;
}

typedef struct {
    const Relation *relation;
    const Expr *lacking;
} Lack;

static bool find_lacking_column(void *context, const Expr *node)
{
    Lack *lack = context;
    if (node->kind == EXPR_COLUMN && !lack->lacking && !relation_gives(lack->relation, node))
        lack->lacking = node;
    return true;
}

const char *route_obstacle(Query *query, const CubeRequest *request, const Cuboid *cuboid)
{
    Router router = router_new(query, request);
    const Expr *unmet = find_unmet(&router, cuboid);
    if (!unmet)
        return NULL;
    if (relation_gives(&cuboid->relation, unmet))
        return arena_printf(query->arena, "holds time by the %s%s%s, and the query cuts through that",
                            grain_name(cuboid->time_grain), cuboid->time_zone ? " in " : "",
                            cuboid->time_zone ? zone_name(cuboid->time_zone) : "");
    Lack lack = {&cuboid->relation, unmet->kind == EXPR_AGGREGATE ? unmet : NULL};
    expr_walk(unmet, find_lacking_column, &lack);
    return arena_printf(query->arena, "lacks %s", expr_text(query->arena, lack.lacking ? lack.lacking : unmet));
}
