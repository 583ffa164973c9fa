/* Chooses cuboids for queries that nobody has asked yet.
 *
 * It makes up a workload: each query names a few attributes, the coarse and the early ones more often. Then, round by
 * round, it grows candidates from the queries that are still slow, and takes the one that most lowers the workload's
 * geometric mean cost for its price. A set of attributes always includes those that follow from it, as they add no
 * rows. The seed is fixed, so the same rows give the same plan. */
#include "build/choose.h"
#include "build/sample.h"

#include <math.h>

enum {
    PLANNED_ATTRIBUTES_MAX = 256,
    PLANNED_CUBOIDS_MAX = 40,
    RANDOM_QUERIES = 600,
    QUERY_ATTRIBUTES_MAX = 5,
    CANDIDATES_PER_ROUND = 16,
    GROWTH_FAILURES_MAX = 4,
    QUERY_OVERHEAD_ROWS = 16384, /* what a query costs before it reads a row */
    STATE_COST_SHARE = 100,      /* states are read in about this share of the time that their rows would take */
};

/* A cuboid costs build time whatever its size, which is priced as this share of the flat table's bytes. */
static const double FIXED_PRICE = 0.02;
/* A cuboid must lower the mean cost by this share. */
static const double GAIN_MIN = 0.01;
/* Candidates grow up to the flat table's rows divided by one of these. */
static const double SIZE_DIVISORS[] = {8, 48, 400, 4000};

typedef struct {
    uint64_t words[PLANNED_ATTRIBUTES_MAX / 64];
} Set;

typedef struct {
    Set attributes;
    bool needs_states; /* it asks for a distinct count or a sketch */
    double weight;
    double log_cost; /* with the cuboids so far */
} Query;

typedef struct {
    Set attributes;
    bool has_states;
    double rows, bytes;
} Candidate;

typedef struct {
    const Stage *stage;
    Attribute *attributes;
    size_t attribute_count;
    Sample *sample;
    double source_rows;
    Set *closures;         /* for each attribute: itself, and those that follow from it */
    double *cardinalities; /* for each attribute */
    Shape measures[2];     /* the aggregates of a cuboid without states, and with them */
    bool has_measures[2];  /* whether a query may need just these */
    Query *queries;
    size_t query_count;
    Candidate *candidates;
    size_t candidate_count;
    GHashTable *estimates; /* from a Set to its rows */
    GRand *random;
} Planner;

static bool set_has(const Set *set, size_t member)
{
    return set->words[member / 64] >> member % 64 & 1;
}

static Set set_unite(Set a, const Set *b)
{
    for (size_t i = 0; i < G_N_ELEMENTS(a.words); i++)
        a.words[i] |= b->words[i];
    return a;
}

static gboolean set_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(Set)) == 0;
}

static bool set_covers(const Set *whole, const Set *part)
{
    Set both = set_unite(*whole, part);
    return set_equal(&both, whole);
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
    for (size_t i = 0; i < planner->attribute_count; i++) {
        if (set_has(set, i))
            members[count++] = i;
    }
    return count;
}

/* Time comes first, from coarse to fine. Hours let a cuboid serve other zones than its own. */
static Attribute *list_attributes(const Stage *stage, size_t *count)
{
    const Cube *cube = stage->cube;
    Attribute *attributes = ARENA_NEW(stage->arena, Attribute, PLANNED_ATTRIBUTES_MAX);
    Shape seen = {0};
    *count = 0;
    if (cube->has_time) {
        attributes[(*count)++] = (Attribute){cube->time_field, GRAIN_MONTH};
        attributes[(*count)++] = (Attribute){cube->time_field, GRAIN_DAY};
        if (cube->fields[cube->time_field].type.kind == TYPE_TIMESTAMP)
            attributes[(*count)++] = (Attribute){cube->time_field, GRAIN_HOUR};
        shape_add_key(stage, &seen, cube->time_field, GRAIN_NONE);
    }
    for (size_t i = 0; i < cube->column_count && *count < PLANNED_ATTRIBUTES_MAX; i++) {
        size_t before = seen.key_count;
        if (cube->columns[i].role == COLUMN_DIMENSION)
            shape_add_key(stage, &seen, cube->columns[i].field, GRAIN_NONE);
        if (seen.key_count > before)
            attributes[(*count)++] = (Attribute){seen.keys[before], GRAIN_NONE};
    }
    return attributes;
}

const char *planner_fingerprint(const Stage *stage)
{
    size_t count = 0;
    const Attribute *attributes = list_attributes(stage, &count);
    Shape all = {0};
    shape_add_measures(stage, &all, true);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%a", stage->job->settings->planner.budget);
    for (size_t i = 0; i < count; i++) {
        const Field *field = &stage->cube->fields[attributes[i].field];
        g_string_append_printf(text, "\n%s=%s", field->name, field->expr ? expr_text(stage->arena, field->expr) : "");
    }
    for (size_t i = 0; i < all.aggregate_count; i++)
        g_string_append_printf(text, "\n%s", expr_text(stage->arena, all.aggregates[i]));
    return stage_fingerprint(stage, text->str, NULL);
}

static double estimate_rows(Planner *planner, const Set *set)
{
    double *rows = g_hash_table_lookup(planner->estimates, set);
    if (!rows) {
        Arena *arena = planner->stage->arena;
        size_t members[PLANNED_ATTRIBUTES_MAX], count = set_members(planner, set, members);
        size_t first = 0; /* only the finest time counts */
        while (first + 1 < count && planner->attributes[members[first + 1]].grain != GRAIN_NONE)
            first++;
        rows = ARENA_NEW(arena, double, 1);
        *rows = sample_groups(planner->sample, members + first, count - first);
        g_hash_table_insert(planner->estimates, arena_copy(arena, set, sizeof *set), rows);
    }
    return *rows;
}

static bool follows_from(Planner *planner, size_t dependent, size_t determinant)
{
    if (planner->attributes[dependent].grain != GRAIN_NONE && planner->attributes[determinant].grain != GRAIN_NONE)
        return dependent <= determinant;
    return dependent == determinant || (planner->cardinalities[dependent] <= planner->cardinalities[determinant] &&
                                        sample_determines(planner->sample, determinant, dependent));
}

static bool find_closures(Planner *planner, Error *error)
{
    size_t count = planner->attribute_count;
    planner->closures = ARENA_NEW(planner->stage->arena, Set, count);
    planner->cardinalities = ARENA_NEW(planner->stage->arena, double, count);
    for (size_t i = 0; i < count; i++)
        planner->cardinalities[i] = sample_groups(planner->sample, &i, 1);
    for (size_t i = 0; i < count; i++) {
        for (size_t other = 0; other < count; other++)
            planner->closures[i].words[other / 64] |= (uint64_t)follows_from(planner, other, i) << other % 64;
        if (!task_check(planner->stage->job->task, error))
            return false;
    }
    return true;
}

/* `totals` are running sums of weights. */
static size_t draw(Planner *planner, const double *totals, size_t count)
{
    double point = g_rand_double(planner->random) * totals[count - 1];
    size_t index = 0;
    while (index + 1 < count && totals[index] <= point)
        index++;
    return index;
}

static double log_cost(const Planner *planner, double rows, bool needs_states)
{
    double overhead = fmin(QUERY_OVERHEAD_ROWS, planner->source_rows / 16);
    return log(rows + overhead + (needs_states ? planner->source_rows / STATE_COST_SHARE : 0) + 1);
}

static void add_query(Planner *planner, Set attributes, double weight)
{
    for (int states = 0; states < 2; states++) {
        Query query = {attributes, states, weight, log_cost(planner, (double)planner->stage->flat_rows, states)};
        if (planner->has_measures[states])
            ARENA_PUSH(planner->stage->arena, planner->queries, planner->query_count, query);
    }
}

/* Queries of one attribute are listed rather than drawn, so that a wide cube leaves none out by chance. */
static void make_workload(Planner *planner)
{
    size_t count = planner->attribute_count;
    double totals[PLANNED_ATTRIBUTES_MAX], total = 0;
    for (size_t i = 0; i < count; i++) {
        double weight = 1 / log2(planner->cardinalities[i] + 8) / (1 + (double)i / 32);
        totals[i] = total += planner->attributes[i].grain != GRAIN_NONE ? 2 * weight : weight;
    }
    add_query(planner, (Set){0}, RANDOM_QUERIES / 50.0);
    for (size_t i = 0; i < count; i++)
        add_query(planner, planner->closures[i], (totals[i] - (i ? totals[i - 1] : 0)) / total * RANDOM_QUERIES / 3);
    for (size_t i = 0; i < RANDOM_QUERIES && count > 0; i++) {
        Set attributes = {0};
        for (size_t size = 2 + i % (QUERY_ATTRIBUTES_MAX - 1); size > 0; size--)
            attributes = set_unite(attributes, &planner->closures[draw(planner, totals, count)]);
        add_query(planner, attributes, 1);
    }
}

static void add_candidates(Planner *planner, Set attributes)
{
    double rows = estimate_rows(planner, &attributes);
    for (int states = 0; states < 2; states++) {
        Candidate candidate = {attributes, states, rows,
                               sample_shape_bytes(planner->sample, &planner->measures[states], rows)};
        if (planner->has_measures[states] && rows * 2 <= planner->source_rows)
            ARENA_PUSH(planner->stage->arena, planner->candidates, planner->candidate_count, candidate);
    }
}

static bool try_to_add(Planner *planner, Set *set, const Set *more, double row_limit)
{
    Set grown = set_unite(*set, more);
    if (set_equal(&grown, set) || estimate_rows(planner, &grown) > row_limit)
        return false;
    *set = grown;
    return true;
}

/* Takes in whole queries that a cuboid of this size would speed up, and then single attributes. */
static void grow_candidate(Planner *planner, double row_limit)
{
    g_autofree double *totals = g_new(double, planner->query_count);
    double total = 0, floors[] = {log_cost(planner, row_limit, false), log_cost(planner, row_limit, true)};
    for (size_t i = 0; i < planner->query_count; i++) {
        const Query *query = &planner->queries[i];
        totals[i] = total += query->weight * fmax(query->log_cost - floors[query->needs_states], 0);
    }
    Set set = {0};
    for (int failures = 0; failures < GROWTH_FAILURES_MAX;) {
        const Query *query = &planner->queries[draw(planner, totals, planner->query_count)];
        failures += !try_to_add(planner, &set, &query->attributes, row_limit);
    }
    for (int failures = 0; failures < GROWTH_FAILURES_MAX && planner->attribute_count > 0;) {
        size_t attribute = (size_t)g_rand_int_range(planner->random, 0, (int)planner->attribute_count);
        failures += !try_to_add(planner, &set, &planner->closures[attribute], row_limit);
    }
    add_candidates(planner, set);
}

/* By how much it lowers the logarithm of the workload's mean cost; with `is_taken`, for good. */
static double weigh(Planner *planner, const Candidate *candidate, bool is_taken)
{
    double gain = 0, total = 0;
    double costs[] = {log_cost(planner, candidate->rows, false), log_cost(planner, candidate->rows, true)};
    for (size_t i = 0; i < planner->query_count; i++) {
        Query *query = &planner->queries[i];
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
static const Candidate *best_candidate(Planner *planner, double free_bytes)
{
    Candidate best = {0}, *useful = NULL;
    size_t useful_count = 0;
    double best_ratio = 0;
    for (size_t i = 0; i < planner->candidate_count; i++) {
        Candidate candidate = planner->candidates[i];
        double gain = candidate.bytes <= free_bytes ? weigh(planner, &candidate, false) : 0;
        if (gain < GAIN_MIN)
            continue;
        ARENA_PUSH(planner->stage->arena, useful, useful_count, candidate);
        double ratio = gain / (candidate.bytes + FIXED_PRICE * (double)planner->stage->flat_bytes);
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
    const Planner *planner = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    double a_rank = planner->attributes[a].grain != GRAIN_NONE ? 0 : planner->cardinalities[a];
    double b_rank = planner->attributes[b].grain != GRAIN_NONE ? 0 : planner->cardinalities[b];
    return a_rank != b_rank ? (a_rank > b_rank) - (a_rank < b_rank) : (a > b) - (a < b);
}

static void add_shape(Planner *planner, const Candidate *candidate, Shapes *shapes)
{
    const Stage *stage = planner->stage;
    size_t members[PLANNED_ATTRIBUTES_MAX], count = set_members(planner, &candidate->attributes, members);
    qsort_r(members, count, sizeof *members, compare_key_order, planner);
    Shape shape = planner->measures[candidate->has_states];
    shape.name = shapes_free_name(stage, *shapes, CUBOID_PLANNED);
    shape.origin = CUBOID_PLANNED;
    for (size_t i = 0; i < count; i++)
        shape_add_key(stage, &shape, planner->attributes[members[i]].field, planner->attributes[members[i]].grain);
    if (shape.key_count + shape.aggregate_count > 0)
        shapes_add(stage, shapes, shape);
}

static bool choose_greedily(Planner *planner, double free_bytes, Shapes *shapes, Error *error)
{
    Set all = {0};
    for (size_t i = 0; i < planner->attribute_count; i++)
        all = set_unite(all, &planner->closures[i]);
    add_candidates(planner, all);
    /* A short flat table is quick to scan, and each cuboid is a file to write and sync. */
    size_t rounds = CLAMP((size_t)sqrt(planner->source_rows) / 100, 1, PLANNED_CUBOIDS_MAX);
    for (; rounds > 0; rounds--) {
        for (size_t i = 0; i < CANDIDATES_PER_ROUND; i++)
            grow_candidate(planner, planner->source_rows / SIZE_DIVISORS[i % G_N_ELEMENTS(SIZE_DIVISORS)]);
        const Candidate *best = best_candidate(planner, free_bytes);
        if (!best)
            break;
        weigh(planner, best, true);
        free_bytes -= best->bytes;
        add_shape(planner, best, shapes);
        if (!task_check(planner->stage->job->task, error))
            return false;
    }
    return true;
}

bool choose_planned(const Stage *stage, Shapes *shapes, Error *error)
{
    double free_bytes = stage_budget_bytes(stage);
    for (size_t i = 0; i < shapes->count; i++)
        free_bytes -= shapes->items[i].origin == CUBOID_LEARNED ? (double)shape_bytes(&shapes->items[i]) : 0;
    if (free_bytes <= 0 || stage->flat_rows == 0)
        return true;
    g_autoptr(GHashTable) estimates = g_hash_table_new(set_hash, set_equal);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Planner planner = {.stage = stage, .estimates = estimates, .random = random};
    planner.attributes = list_attributes(stage, &planner.attribute_count);
    planner.sample = sample_take(stage, planner.attributes, planner.attribute_count, error);
    if (!planner.sample || !find_closures(&planner, error))
        return false;
    planner.source_rows = sample_source_rows(planner.sample);
    shape_add_measures(stage, &planner.measures[false], false);
    shape_add_measures(stage, &planner.measures[true], true);
    planner.has_measures[true] = planner.measures[true].aggregate_count > planner.measures[false].aggregate_count;
    planner.has_measures[false] = planner.measures[false].aggregate_count > 0 || !planner.has_measures[true];
    make_workload(&planner);
    size_t before = shapes->count;
    if (!choose_greedily(&planner, free_bytes, shapes, error))
        return false;
    stage_log(stage, "the planner chose %zu cuboids, from %u estimates on a sample of %zu rows", shapes->count - before,
              g_hash_table_size(estimates), sample_size(planner.sample));
    return true;
}
