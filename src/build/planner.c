/* Chooses cuboids for queries that nobody has asked yet.
 *
 * Round by round, it grows candidates from the workload's queries that are still slow, and takes the one that most
 * lowers their geometric mean cost for its price. It does so twice: for a few large cuboids that keep most queries off
 * the flat table, and then for small ones that are cheap to make from those. */
#include "build/choose.h"
#include "build/workload.h"

#include <math.h>

enum {
    PHASE_CUBOIDS_MAX = 14,
    CANDIDATES_PER_ROUND = 20,
    GROWTH_FAILURES_MAX = 4,
    QUERY_OVERHEAD_ROWS = 16384, /* what a query costs before it reads a row */
    STATE_COST_SHARE = 100,      /* states are read in about this share of the time that their rows would take */
    STATE_ROW_COST = 64,         /* and each costs as much again as so many rows */
};

typedef struct {
    bool needs_parent;
    double fixed_price; /* a cuboid costs build time whatever its size, priced as a share of the flat table's bytes */
    double good_enough; /* the share of the flat table's rows below which a query's cost hardly counts */
    double size_divisors[5]; /* candidates grow up to the flat table's rows divided by one of these */
} Phase;

static const Phase phases[] = {
    {false, 1, 0.5, {8, 16, 32, 96, 512}},
    {true, 0.005, 0, {64, 256, 1024, 4096, 16384}},
};

/* A cuboid must lower the mean cost by this share, and by a part of what the first of its phase did. */
static const double GAIN_MIN = 0.002, GAIN_OF_FIRST_MIN = 0.1;

typedef struct {
    Set attributes;
    bool has_states;
    double rows, bytes;
} Candidate;

typedef struct {
    const Stage *stage;
    Workload *workload;
    double source_rows;
    Candidate *candidates;
    size_t candidate_count;
    Candidate *chosen;
    size_t chosen_count;
    const Phase *phase;
    double free_bytes, gain_min;
    GHashTable *estimates; /* from a Set to its rows */
} Planner;

static gboolean set_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(Set)) == 0;
}

static guint set_hash(gconstpointer key)
{
    const Set *set = key;
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++)
        hash = (hash + set->words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return (guint)(hash >> 32);
}

static size_t set_members(const Planner *planner, const Set *set, size_t members[PLANNED_ATTRIBUTES_MAX])
{
    size_t count = 0;
    for (size_t i = 0; i < planner->workload->attribute_count; i++) {
        if (set_has(set, i))
            members[count++] = i;
    }
    return count;
}

static double estimate_rows(Planner *planner, const Set *set)
{
    double *rows = g_hash_table_lookup(planner->estimates, set);
    if (!rows) {
        Arena *arena = planner->stage->arena;
        size_t members[PLANNED_ATTRIBUTES_MAX], count = set_members(planner, set, members);
        size_t first = 0; /* only the finest time counts */
        while (first + 1 < count && planner->workload->attributes[members[first + 1]].grain != GRAIN_NONE)
            first++;
        rows = ARENA_NEW(arena, double, 1);
        *rows = sample_groups(planner->workload->sample, members + first, count - first);
        g_hash_table_insert(planner->estimates, arena_copy(arena, set, sizeof *set), rows);
    }
    return *rows;
}

static double log_cost(const Planner *planner, double rows, bool needs_states)
{
    double overhead =
        fmin(QUERY_OVERHEAD_ROWS, planner->source_rows / 16) + planner->phase->good_enough * planner->source_rows;
    if (needs_states)
        rows = fmin(rows * STATE_ROW_COST + planner->source_rows / STATE_COST_SHARE, (double)planner->stage->flat_rows);
    return log(rows + overhead + 1);
}

static bool may_choose(const Planner *planner, const Set *attributes, bool has_states)
{
    for (size_t i = 0; i < planner->chosen_count; i++) {
        if (planner->chosen[i].has_states >= has_states && set_covers(&planner->chosen[i].attributes, attributes))
            return true;
    }
    return !planner->phase->needs_parent;
}

static void add_candidates(Planner *planner, Set attributes)
{
    const Workload *workload = planner->workload;
    double rows = estimate_rows(planner, &attributes);
    for (int states = 0; states < 2; states++) {
        Candidate candidate = {attributes, states, rows,
                               sample_shape_bytes(workload->sample, &workload->measures[states], rows)};
        if (workload->has_measures[states] && rows * 2 <= planner->source_rows &&
            may_choose(planner, &attributes, states))
            ARENA_PUSH(planner->stage->arena, planner->candidates, planner->candidate_count, candidate);
    }
}

static bool try_to_add(Planner *planner, Set *set, const Set *more, double row_limit)
{
    Set grown = set_unite(*set, more);
    if (set_covers(set, more) || !may_choose(planner, &grown, false) || estimate_rows(planner, &grown) > row_limit)
        return false;
    *set = grown;
    return true;
}

/* About the bits by which the attribute would lengthen the set's keys. */
static double growth_bits(const Planner *planner, const Set *set, size_t attribute)
{
    const Workload *workload = planner->workload;
    double implied = 1;
    for (size_t i = 0; i < workload->attribute_count; i++) {
        if (set_has(&workload->closures[attribute], i) && set_has(set, i))
            implied = fmax(implied, workload->cardinalities[i]);
    }
    return 1 + fmax(log2(workload->cardinalities[attribute] / implied), 0);
}

/* The attribute that slow queries miss most for its size, above all those that miss nothing else; or SIZE_MAX. */
static size_t most_missed(const Planner *planner, const Set *set, const Set *refused, const double *slowness)
{
    const Workload *workload = planner->workload;
    double credits[PLANNED_ATTRIBUTES_MAX] = {0}, best_score = 0;
    for (size_t i = 0; i < workload->query_count; i++) {
        const Query *query = &workload->queries[i];
        size_t missing = 0;
        for (size_t k = 0; k < query->named_count && slowness[i] > 0; k++)
            missing += !set_has(set, query->named[k]);
        for (size_t k = 0; k < query->named_count && missing > 0; k++)
            credits[query->named[k]] += slowness[i] / (double)(missing * missing * missing);
    }
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < workload->attribute_count; i++) {
        bool is_open = credits[i] > best_score && !set_has(set, i) && !set_has(refused, i);
        double score = is_open ? credits[i] / growth_bits(planner, set, i) : 0;
        if (score > best_score) {
            best_score = score;
            best = i;
        }
    }
    return best;
}

/* Starts from a query that a cuboid of this size would speed up. */
static void grow_candidate(Planner *planner, double row_limit)
{
    const Workload *workload = planner->workload;
    g_autofree double *slowness = g_new(double, workload->query_count);
    g_autofree double *totals = g_new(double, workload->query_count);
    double total = 0, floors[] = {log_cost(planner, row_limit, false), log_cost(planner, row_limit, true)};
    for (size_t i = 0; i < workload->query_count; i++) {
        const Query *query = &workload->queries[i];
        slowness[i] = query->weight * fmax(query->log_cost - floors[query->needs_states], 0);
        totals[i] = total += slowness[i];
    }
    Set set = {0}, refused = {0};
    for (int tries = 0; tries < GROWTH_FAILURES_MAX; tries++) {
        if (try_to_add(planner, &set,
                       &workload->queries[workload_draw(workload, totals, workload->query_count)].attributes,
                       row_limit))
            break;
    }
    for (int failures = 0; failures < GROWTH_FAILURES_MAX;) {
        size_t attribute = most_missed(planner, &set, &refused, slowness);
        if (attribute == SIZE_MAX)
            break;
        if (!try_to_add(planner, &set, &workload->closures[attribute], row_limit)) {
            set_add(&refused, attribute);
            failures++;
        }
    }
    add_candidates(planner, set);
}

/* By how much it lowers the logarithm of the workload's mean cost; with `is_taken`, for good. */
static double weigh(Planner *planner, const Candidate *candidate, bool is_taken)
{
    double gain = 0, total = 0;
    double costs[] = {log_cost(planner, candidate->rows, false), log_cost(planner, candidate->rows, true)};
    for (size_t i = 0; i < planner->workload->query_count; i++) {
        Query *query = &planner->workload->queries[i];
        double cost = costs[query->needs_states];
        total += query->weight;
        if (cost >= query->log_cost || query->needs_states > candidate->has_states ||
            !set_covers(&candidate->attributes, &query->attributes))
            continue;
        gain += query->weight * (query->log_cost - cost);
        if (is_taken)
            query->log_cost = cost;
    }
    return gain / total;
}

/* A gain never grows, so a candidate that is of no use now is forgotten. */
static const Candidate *best_candidate(Planner *planner)
{
    Candidate best = {0}, *useful = NULL;
    size_t useful_count = 0;
    double best_ratio = 0;
    for (size_t i = 0; i < planner->candidate_count; i++) {
        Candidate candidate = planner->candidates[i];
        double gain = candidate.bytes <= planner->free_bytes ? weigh(planner, &candidate, false) : 0;
        if (gain < planner->gain_min)
            continue;
        ARENA_PUSH(planner->stage->arena, useful, useful_count, candidate);
        double ratio = gain / (candidate.bytes + planner->phase->fixed_price * (double)planner->stage->flat_bytes);
        if (ratio > best_ratio) {
            best_ratio = ratio;
            best = candidate;
        }
    }
    planner->candidates = useful;
    planner->candidate_count = useful_count;
    return useful_count ? arena_copy(planner->stage->arena, &best, sizeof best) : NULL;
}

/* Time is what most filters cut. Then coarse before fine: a filter on any of the first few keys skips blocks. */
static int compare_key_order(const void *left, const void *right, void *context)
{
    const Workload *workload = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    double a_rank = workload->attributes[a].grain != GRAIN_NONE ? 0 : workload->cardinalities[a];
    double b_rank = workload->attributes[b].grain != GRAIN_NONE ? 0 : workload->cardinalities[b];
    return a_rank != b_rank ? (a_rank > b_rank) - (a_rank < b_rank) : (a > b) - (a < b);
}

static void add_shape(Planner *planner, const Candidate *candidate, Shapes *shapes)
{
    const Workload *workload = planner->workload;
    const Stage *stage = planner->stage;
    size_t members[PLANNED_ATTRIBUTES_MAX], count = set_members(planner, &candidate->attributes, members);
    qsort_r(members, count, sizeof *members, compare_key_order, planner->workload);
    Shape shape = workload->measures[candidate->has_states];
    shape.name = shapes_free_name(stage, *shapes, CUBOID_PLANNED);
    shape.origin = CUBOID_PLANNED;
    for (size_t i = 0; i < count; i++)
        shape_add_key(stage, &shape, workload->attributes[members[i]].field, workload->attributes[members[i]].grain);
    if (shape.key_count + shape.aggregate_count > 0)
        shapes_add(stage, shapes, shape);
}

static void start_phase(Planner *planner, const Phase *phase)
{
    const Workload *workload = planner->workload;
    planner->phase = phase;
    planner->gain_min = GAIN_MIN;
    for (Query *query = workload->queries; query < workload->queries + workload->query_count; query++)
        query->log_cost = log_cost(planner, (double)planner->stage->flat_rows, query->needs_states);
    for (size_t i = 0; i < planner->chosen_count; i++)
        weigh(planner, &planner->chosen[i], true);
    planner->candidates = NULL;
    planner->candidate_count = 0;
    Set all = {0};
    for (size_t i = 0; i < workload->attribute_count; i++)
        all = set_unite(all, &workload->closures[i]);
    add_candidates(planner, all);
}

static bool run_phase(Planner *planner, const Phase *phase, Error *error)
{
    start_phase(planner, phase);
    /* A short flat table is quick to scan, and each cuboid is a file to write and sync. */
    size_t rounds = CLAMP((size_t)sqrt(planner->source_rows) / 250, 1, PHASE_CUBOIDS_MAX);
    for (; rounds > 0; rounds--) {
        for (size_t i = 0; i < CANDIDATES_PER_ROUND; i++)
            grow_candidate(planner,
                           planner->source_rows / phase->size_divisors[i % G_N_ELEMENTS(phase->size_divisors)]);
        const Candidate *best = best_candidate(planner);
        if (!best)
            break;
        planner->gain_min = fmax(planner->gain_min, GAIN_OF_FIRST_MIN * weigh(planner, best, true));
        planner->free_bytes -= best->bytes;
        ARENA_PUSH(planner->stage->arena, planner->chosen, planner->chosen_count, *best);
        if (!task_check(planner->stage->job->task, error))
            return false;
    }
    return true;
}

bool choose_planned(const Stage *stage, Shapes *shapes, Error *error)
{
    int64_t start_us = g_get_monotonic_time();
    double free_bytes = shapes_planner_bytes(stage, *shapes);
    if (free_bytes <= 0 || stage->flat_rows == 0)
        return true;
    g_autoptr(GHashTable) estimates = g_hash_table_new(set_hash, set_equal);
    Workload *workload = workload_make(stage, error);
    if (!workload)
        return false;
    Planner planner = {.stage = stage,
                       .workload = workload,
                       .source_rows = sample_source_rows(workload->sample),
                       .free_bytes = free_bytes,
                       .estimates = estimates};
    for (size_t i = 0; i < G_N_ELEMENTS(phases); i++) {
        if (!run_phase(&planner, &phases[i], error))
            return false;
    }
    for (size_t i = 0; i < planner.chosen_count; i++)
        add_shape(&planner, &planner.chosen[i], shapes);
    stage_log(stage, "the planner chose %zu cuboids in %.3f s, from a sample of %zu rows", planner.chosen_count,
              (double)(g_get_monotonic_time() - start_us) / SECOND_US, sample_size(workload->sample));
    return true;
}
