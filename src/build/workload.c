#include "build/workload.h"

#include "build/choose.h"

#include <math.h>

enum { RANDOM_QUERIES = 600 };

/* Hours let a cuboid serve other zones than its own. */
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

static bool follows_from(Workload *workload, size_t dependent, size_t determinant)
{
    if (workload->attributes[dependent].grain != GRAIN_NONE && workload->attributes[determinant].grain != GRAIN_NONE)
        return dependent <= determinant;
    return dependent == determinant || (workload->cardinalities[dependent] <= workload->cardinalities[determinant] &&
                                        sample_determines(workload->sample, determinant, dependent));
}

static bool find_closures(Workload *workload, Error *error)
{
    size_t count = workload->attribute_count;
    workload->closures = ARENA_NEW(workload->stage->arena, Set, count);
    workload->cardinalities = ARENA_NEW(workload->stage->arena, double, count);
    for (size_t i = 0; i < count; i++)
        workload->cardinalities[i] = sample_groups(workload->sample, &i, 1);
    for (size_t i = 0; i < count; i++) {
        for (size_t other = 0; other < count; other++) {
            if (follows_from(workload, other, i))
                set_add(&workload->closures[i], other);
        }
        if (!task_check(workload->stage->job->task, error))
            return false;
    }
    return true;
}

size_t workload_draw(const Workload *workload, const double *totals, size_t count)
{
    double point = g_rand_double(workload->random) * totals[count - 1];
    size_t index = 0;
    while (index + 1 < count && totals[index] <= point)
        index++;
    return index;
}

static void add_query(Workload *workload, Query query)
{
    for (size_t i = 0; i < query.named_count; i++)
        query.attributes = set_unite(query.attributes, &workload->closures[query.named[i]]);
    for (int states = 0; states < 2; states++) {
        query.needs_states = states;
        if (workload->has_measures[states])
            ARENA_PUSH(workload->stage->arena, workload->queries, workload->query_count, query);
    }
}

/* A star schema keeps its periods in a lookup, where only their names and types give them away. */
static bool is_period(const Workload *workload, size_t attribute)
{
    static const char *const words[] = {"year", "quarter", "month", "week", "date"};
    const Field *field = &workload->stage->cube->fields[workload->attributes[attribute].field];
    const char *dot = strrchr(field->name, '.');
    bool is_named = false;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        is_named |= strcasestr(dot ? dot : field->name, words[i]) != NULL;
    return is_named || workload->attributes[attribute].grain != GRAIN_NONE || field->type.kind == TYPE_DATE;
}

/* Coarse periods are asked for more often than fine ones. The levels of any other hierarchy share part of their
 * chance, and early attributes have more. */
static double popularity(const Workload *workload, size_t attribute)
{
    Grain grain = workload->attributes[attribute].grain;
    if (grain != GRAIN_NONE)
        return grain == GRAIN_HOUR ? 0.03 : 0.08;
    if (is_period(workload, attribute))
        return 1 / (workload->cardinalities[attribute] + 4);
    double levels = 0;
    for (size_t i = 0; i < workload->attribute_count; i++)
        levels += set_has(&workload->closures[attribute], i) || set_has(&workload->closures[i], attribute);
    return 1 / sqrt(levels) / (1 + (double)attribute / 32);
}

/* Most queries name a period and a few other attributes. Those of one attribute are listed rather than drawn, so that
 * a wide cube leaves none out by chance. */
static void add_queries(Workload *workload)
{
    static const size_t other_counts[] = {1, 2, 2, 2, 3, 3, 4};
    size_t count = workload->attribute_count;
    double periods[PLANNED_ATTRIBUTES_MAX] = {0}, others[PLANNED_ATTRIBUTES_MAX] = {0}, period_total = 0,
           other_total = 0;
    for (size_t i = 0; i < count; i++) {
        *(is_period(workload, i) ? &period_total : &other_total) += popularity(workload, i);
        periods[i] = period_total;
        others[i] = other_total;
    }
    add_query(workload, (Query){.weight = RANDOM_QUERIES / 50.0});
    for (size_t i = 0; i < count; i++) {
        double share = popularity(workload, i) / (is_period(workload, i) ? 4 * period_total : other_total);
        add_query(workload, (Query){{(uint8_t)i}, 1, .weight = share * RANDOM_QUERIES / 8});
    }
    for (size_t i = 0; i < RANDOM_QUERIES && other_total > 0; i++) {
        Query query = {.weight = 1};
        while (query.named_count < other_counts[i % G_N_ELEMENTS(other_counts)])
            query.named[query.named_count++] = (uint8_t)workload_draw(workload, others, count);
        if (period_total > 0 && i % 4 > 0)
            query.named[query.named_count++] = (uint8_t)workload_draw(workload, periods, count);
        add_query(workload, query);
    }
}

Workload *workload_make(const Stage *stage, Error *error)
{
    Workload *workload = ARENA_NEW(stage->arena, Workload, 1);
    *workload = (Workload){.stage = stage,
                           .random = arena_own(stage->arena, g_rand_new_with_seed(1), (GDestroyNotify)g_rand_free)};
    workload->attributes = list_attributes(stage, &workload->attribute_count);
    workload->sample = sample_take(stage, workload->attributes, workload->attribute_count, error);
    if (!workload->sample || !find_closures(workload, error))
        return NULL;
    Shape *words = &workload->measures[false], *all = &workload->measures[true];
    shape_add_measures(stage, words, false);
    shape_add_measures(stage, all, true);
    workload->has_measures[true] = all->aggregate_count > words->aggregate_count;
    workload->has_measures[false] = words->aggregate_count > 0 || all->aggregate_count == 0;
    add_queries(workload);
    return workload;
}
