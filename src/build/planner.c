/* Chooses cuboids for queries that nobody has asked yet.
 *
 * It makes up a workload: each query names a few attributes, the coarse and the early ones more often. Then, round by
 * round, it grows candidates from the queries that are still slow, and takes the one that most lowers the workload's
 * geometric mean cost for its price. It does so twice: for a few large cuboids that keep most queries off the flat
 * table, and then for small ones that are cheap to make from those.
 *
 * A set of attributes always includes those that follow from it, as they add no
 * rows. The seed is fixed, so the same rows give the same plan. */
#include "build/choose.h"
#include "build/sample.h"

#include <math.h>

enum {
    PLANNED_ATTRIBUTES_MAX = 256,
    PHASE_CUBOIDS_MAX = 14,
    RANDOM_QUERIES = 600,
    QUERY_ATTRIBUTES_MAX = 5,
    CANDIDATES_PER_ROUND = 16,
    GROWTH_FAILURES_MAX = 4,
    QUERY_OVERHEAD_ROWS = 16384, /* what a query costs before it reads a row */
    STATE_COST_SHARE = 100,      /* states are read in about this share of the time that their rows would take */
};

typedef struct {
    bool needs_parent;
    double fixed_price; /* a cuboid costs build time whatever its size, priced as a share of the flat table's bytes */
    double good_enough; /* the share of the flat table's rows below which a query's cost hardly counts */
    double size_divisors[4]; /* candidates grow up to the flat table's rows divided by one of these */
} Phase;

static const Phase phases[] = {
    {false, 0.25, 1.0 / 24, {6, 12, 24, 64}},
    {true, 0.005, 0, {64, 256, 1024, 4096}},
};

/* A cuboid must lower the mean cost by this share. */
static const double GAIN_MIN = 0.02;

typedef struct {
    uint64_t words[PLANNED_ATTRIBUTES_MAX / 64];
} Set;

typedef struct {
    uint8_t named[QUERY_ATTRIBUTES_MAX];
    size_t named_count;
    Set attributes;    /* those that it names, and what follows from them */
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
    Candidate *chosen;
    size_t chosen_count;
    const Phase *phase;
    double free_bytes;
    GHashTable *estimates; /* from a Set to its rows */
    GRand *random;
} Planner;

static bool set_has(const Set *set, size_t member)
{
    return set->words[member / 64] >> member % 64 & 1;
}

static void set_add(Set *set, size_t member)
{
    set->words[member / 64] |= UINT64_C(1) << member % 64;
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
        for (size_t other = 0; other < count; other++) {
            if (follows_from(planner, other, i))
                set_add(&planner->closures[i], other);
        }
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
    double overhead =
        fmin(QUERY_OVERHEAD_ROWS, planner->source_rows / 16) + planner->phase->good_enough * planner->source_rows;
    return log(rows + overhead + (needs_states ? planner->source_rows / STATE_COST_SHARE : 0) + 1);
}

static void add_query(Planner *planner, Query query)
{
    for (size_t i = 0; i < query.named_count; i++)
        query.attributes = set_unite(query.attributes, &planner->closures[query.named[i]]);
    for (int states = 0; states < 2; states++) {
        query.needs_states = states;
        if (planner->has_measures[states])
            ARENA_PUSH(planner->stage->arena, planner->queries, planner->query_count, query);
    }
}

/* The levels of one hierarchy share their chance, so that it is not asked for more often for having more of them. */
static double popularity(const Planner *planner, size_t attribute)
{
    double levels = 0;
    for (size_t i = 0; i < planner->attribute_count; i++)
        levels += set_has(&planner->closures[attribute], i) || set_has(&planner->closures[i], attribute);
    double weight = 1 / log2(planner->cardinalities[attribute] + 4) / sqrt(levels) / (1 + (double)attribute / 32);
    return planner->attributes[attribute].grain != GRAIN_NONE ? 3 * weight : weight;
}

/* Queries of one attribute are listed rather than drawn, so that a wide cube leaves none out by chance. */
static void make_workload(Planner *planner)
{
    size_t count = planner->attribute_count;
    double totals[PLANNED_ATTRIBUTES_MAX], total = 0;
    for (size_t i = 0; i < count; i++)
        totals[i] = total += popularity(planner, i);
    add_query(planner, (Query){.weight = RANDOM_QUERIES / 50.0});
    for (size_t i = 0; i < count; i++)
        add_query(planner, (Query){{(uint8_t)i}, 1, .weight = popularity(planner, i) / total * RANDOM_QUERIES / 4});
    for (size_t i = 0; i < RANDOM_QUERIES && count > 0; i++) {
        Query query = {.named_count = 2 + i % (QUERY_ATTRIBUTES_MAX - 1), .weight = 1};
        for (size_t k = 0; k < query.named_count; k++)
            query.named[k] = (uint8_t)draw(planner, totals, count);
        add_query(planner, query);
    }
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
    double rows = estimate_rows(planner, &attributes);
    for (int states = 0; states < 2; states++) {
        Candidate candidate = {attributes, states, rows,
                               sample_shape_bytes(planner->sample, &planner->measures[states], rows)};
        if (planner->has_measures[states] && rows * 2 <= planner->source_rows &&
            may_choose(planner, &attributes, states))
            ARENA_PUSH(planner->stage->arena, planner->candidates, planner->candidate_count, candidate);
    }
}

static bool try_to_add(Planner *planner, Set *set, const Set *more, double row_limit)
{
    Set grown = set_unite(*set, more);
    if (set_equal(&grown, set) || !may_choose(planner, &grown, false) || estimate_rows(planner, &grown) > row_limit)
        return false;
    *set = grown;
    return true;
}

/* About the bits by which the attribute would lengthen the set's keys. */
static double growth_bits(const Planner *planner, const Set *set, size_t attribute)
{
    double implied = 1;
    for (size_t i = 0; i < planner->attribute_count; i++) {
        if (set_has(&planner->closures[attribute], i) && set_has(set, i))
            implied = fmax(implied, planner->cardinalities[i]);
    }
    return 1 + fmax(log2(planner->cardinalities[attribute] / implied), 0);
}

/* The attribute that slow queries miss most for its size, above all those that miss nothing else; or SIZE_MAX. */
static size_t most_missed(const Planner *planner, const Set *set, const Set *refused, const double *slowness)
{
    double credits[PLANNED_ATTRIBUTES_MAX] = {0}, best_score = 0;
    for (size_t i = 0; i < planner->query_count; i++) {
        const Query *query = &planner->queries[i];
        size_t missing = 0;
        for (size_t k = 0; k < query->named_count && slowness[i] > 0; k++)
            missing += !set_has(set, query->named[k]);
        for (size_t k = 0; k < query->named_count && missing > 0; k++)
            credits[query->named[k]] += slowness[i] / (double)(missing * missing * missing);
    }
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < planner->attribute_count; i++) {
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
    g_autofree double *slowness = g_new(double, planner->query_count);
    g_autofree double *totals = g_new(double, planner->query_count);
    double total = 0, floors[] = {log_cost(planner, row_limit, false), log_cost(planner, row_limit, true)};
    for (size_t i = 0; i < planner->query_count; i++) {
        const Query *query = &planner->queries[i];
        slowness[i] = query->weight * fmax(query->log_cost - floors[query->needs_states], 0);
        totals[i] = total += slowness[i];
    }
    Set set = {0}, refused = {0};
    for (int tries = 0; tries < GROWTH_FAILURES_MAX; tries++) {
        if (try_to_add(planner, &set, &planner->queries[draw(planner, totals, planner->query_count)].attributes,
                       row_limit))
            break;
    }
    for (int failures = 0; failures < GROWTH_FAILURES_MAX;) {
        size_t attribute = most_missed(planner, &set, &refused, slowness);
        if (attribute == SIZE_MAX)
            break;
        if (!try_to_add(planner, &set, &planner->closures[attribute], row_limit)) {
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
static const Candidate *best_candidate(Planner *planner)
{
    Candidate best = {0}, *useful = NULL;
    size_t useful_count = 0;
    double best_ratio = 0;
    for (size_t i = 0; i < planner->candidate_count; i++) {
        Candidate candidate = planner->candidates[i];
        double gain = candidate.bytes <= planner->free_bytes ? weigh(planner, &candidate, false) : 0;
        if (gain < GAIN_MIN)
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

static void start_phase(Planner *planner, const Phase *phase)
{
    planner->phase = phase;
    for (Query *query = planner->queries; query < planner->queries + planner->query_count; query++)
        query->log_cost = log_cost(planner, (double)planner->stage->flat_rows, query->needs_states);
    for (size_t i = 0; i < planner->chosen_count; i++)
        weigh(planner, &planner->chosen[i], true);
    planner->candidates = NULL;
    planner->candidate_count = 0;
    Set all = {0};
    for (size_t i = 0; i < planner->attribute_count; i++)
        all = set_unite(all, &planner->closures[i]);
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
        weigh(planner, best, true);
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
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Planner planner = {.stage = stage, .estimates = estimates, .random = random, .free_bytes = free_bytes};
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
    for (size_t i = 0; i < G_N_ELEMENTS(phases); i++) {
        if (!run_phase(&planner, &phases[i], error))
            return false;
    }
    for (size_t i = 0; i < planner.chosen_count; i++)
        add_shape(&planner, &planner.chosen[i], shapes);
    stage_log(stage, "the planner chose %zu cuboids in %.3f s, from a sample of %zu rows", planner.chosen_count,
              (double)(g_get_monotonic_time() - start_us) / SECOND_US, sample_size(planner.sample));
    return true;
}
