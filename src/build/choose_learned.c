/* `optimize`: each kind of query gets a cuboid of just its columns, sorted by those that it filters. */
#include "build/choose.h"
#include "build/sample.h"

/* A cuboid of so few rows is read at once, whatever its order, and is not held against the budget. */
enum { TRIVIAL_ROWS = 2 * BATCH_ROWS, LEARNED_CUBOIDS_MAX = 64 };
/* A cuboid so many times shorter than the flat table also gets the sums and counts that were not asked for. */
enum { ROOMY_SHRINK = 64 };

typedef struct {
    Shape shape;           /* with just the aggregates that were asked for */
    size_t filtered_count; /* its first keys */
    double rows, queries;
} Wish;

typedef struct {
    const Stage *stage;
    Wish *wishes;
    size_t wish_count;
    Sample *sample;
    Shapes shapes;
    bool *is_used; /* for each shape */
    size_t learned_count;
    double free_bytes;
} Learning;

/* Buckets of the cuboid's zone must not straddle those of the query's. */
static Grain grain_for(const Stage *stage, const WantedCuboid *wanted)
{
    if (!stage->zone || !wanted->time_zone || wanted->time_zone == stage->zone)
        return wanted->time_grain;
    int64_t now_us = g_get_real_time();
    int64_t apart_us = zone_span(stage->zone, now_us).offset_us - zone_span(wanted->time_zone, now_us).offset_us;
    return grain_shared(wanted->time_grain, apart_us % HOUR_US == 0 ? GRAIN_HOUR : GRAIN_MINUTE);
}

static bool add_keys(const Stage *stage, const WantedCuboid *wanted, const char *const *names, Shape *shape)
{
    for (; *names; names++) {
        uint32_t field = 0;
        if (!cube_find_field(stage->cube, *names, &field))
            return false;
        shape_add_key(stage, shape, field, grain_for(stage, wanted));
    }
    return true;
}

static bool takes_any_row(const Expr *call)
{
    static const char *const functions[] = {"case",
                                            "coalesce",
                                            "greatest",
                                            "least",
                                            "is not distinct from",
                                            "%",
                                            "round",
                                            "trunc",
                                            "floor",
                                            "ceil",
                                            "||",
                                            "lower",
                                            "upper",
                                            "trim",
                                            "ltrim",
                                            "rtrim",
                                            "left",
                                            "right",
                                            "length",
                                            "strpos",
                                            "contains",
                                            "starts_with",
                                            "ends_with",
                                            "year",
                                            "quarter",
                                            "month",
                                            "week",
                                            "isoyear",
                                            "day",
                                            "dayofyear",
                                            "dow",
                                            "dayofweek",
                                            "minute",
                                            "second",
                                            "epoch",
                                            "timestampdiff",
                                            NULL};
    if (call->op != OP_FUNCTION)
        return call->op != OP_CAST || call->args[0]->type.kind != TYPE_TEXT;
    return g_strv_contains(functions, call->name) ||
           (g_str_equal(call->name, "like") && call->arg_count == 2 && call->args[1]->kind == EXPR_CONSTANT);
}

/* What may fail on a row that the query's filter left out would fail every later build. Text that an expression makes
 * has no dictionary to be stored by. */
static bool find_hazard(void *context, const Expr *node)
{
    bool *is_safe = context;
    *is_safe &= node->kind != EXPR_CALL || takes_any_row(node);
    for (size_t i = 0; node->kind == EXPR_AGGREGATE && i < node->arg_count; i++)
        *is_safe &= node->args[i]->kind != EXPR_CALL || node->args[i]->type.kind != TYPE_TEXT;
    return true;
}

static bool add_aggregates(const Stage *stage, const char *const *texts, Shape *shape)
{
    Shape declared = {0};
    shape_add_measures(stage, &declared, true);
    for (; *texts; texts++) {
        const Expr *aggregate = cube_find_aggregate(stage->arena, stage->cube, *texts);
        bool is_safe = aggregate != NULL;
        if (is_safe && !shape_gives(stage, &declared, &(Shape){.aggregates = &aggregate, .aggregate_count = 1}))
            expr_walk(aggregate, find_hazard, &is_safe);
        if (!is_safe)
            return false;
        shape_add_aggregates(stage, shape, aggregate);
    }
    return true;
}

static void add_wishes(Learning *learning, WantedLog *log, CuboidOrigin origin)
{
    const Stage *stage = learning->stage;
    size_t count = 0;
    const WantedCuboid *list = log ? wanted_list(stage->arena, log, &count) : NULL;
    for (const WantedCuboid *wanted = list; count > 0; wanted++, count--) {
        Wish wish = {.shape.origin = origin, .queries = (double)wanted->count};
        if (!add_keys(stage, wanted, wanted->picked, &wish.shape) ||
            !add_keys(stage, wanted, wanted->ranged, &wish.shape))
            continue;
        wish.filtered_count = wish.shape.key_count;
        if (add_keys(stage, wanted, wanted->grouped, &wish.shape) &&
            add_aggregates(stage, wanted->aggregates, &wish.shape) &&
            wish.shape.key_count + wish.shape.aggregate_count > 0)
            ARENA_PUSH(stage->arena, learning->wishes, learning->wish_count, wish);
    }
}

static double rows_of(Learning *learning, const Shape *shape)
{
    return shape->run_count ? (double)shape_rows(shape) : sample_shape_rows(learning->sample, shape);
}

static double bytes_of(Learning *learning, const Shape *shape)
{
    return shape->run_count ? (double)shape_bytes(shape)
                            : sample_shape_bytes(learning->sample, shape, rows_of(learning, shape));
}

/* Whether a cuboid of its own would not be much quicker. */
static bool serves_well(Learning *learning, const Shape *shape, const Wish *wish)
{
    double rows = rows_of(learning, shape);
    Shape leading = {.keys = shape->keys, .key_count = MIN(shape->key_count, wish->filtered_count)};
    bool is_in_order = true;
    for (size_t i = 0; i < wish->filtered_count; i++)
        is_in_order &= shape_has_key(&leading, wish->shape.keys[i]);
    return rows <= TRIVIAL_ROWS || (is_in_order && rows <= 1.5 * wish->rows);
}

/* The shortest cuboid that gives it, and among them first those that serve it well; SIZE_MAX if there is none. */
static size_t find_server(Learning *learning, const Wish *wish, bool *is_good)
{
    size_t best = SIZE_MAX;
    *is_good = false;
    for (size_t i = 0; i < learning->shapes.count; i++) {
        const Shape *shape = &learning->shapes.items[i];
        /* The planner may drop its own at any build, and a saved query's must stay. */
        bool may_go =
            wish->shape.origin == CUBOID_SAVED && shape->origin != CUBOID_SAVED && shape->origin != CUBOID_DECLARED;
        /* Saved queries are served first, so none needs it any more. */
        may_go |= wish->shape.origin != CUBOID_SAVED && shape->origin == CUBOID_SAVED && !learning->is_used[i];
        if (may_go || !shape_gives(learning->stage, shape, &wish->shape))
            continue;
        bool is_well = serves_well(learning, shape, wish);
        if (best == SIZE_MAX || is_well > *is_good ||
            (is_well == *is_good && rows_of(learning, shape) < rows_of(learning, &learning->shapes.items[best]))) {
            best = i;
            *is_good = is_well;
        }
    }
    return best;
}

/* Charges a planned or learned cuboid to the budget, if there is room. */
static bool admit(Learning *learning, const Shape *shape)
{
    if (shape->origin == CUBOID_DECLARED || shape->origin == CUBOID_SAVED)
        return true;
    double bytes = bytes_of(learning, shape);
    bool is_trivial = learning->stage->flat_rows <= TRIVIAL_ROWS && stage_budget_bytes(learning->stage) > 0;
    if ((bytes > learning->free_bytes && !is_trivial) || learning->learned_count == LEARNED_CUBOIDS_MAX)
        return false;
    learning->free_bytes -= bytes;
    learning->learned_count++;
    return true;
}

static bool grant(Learning *learning, const Wish *wish)
{
    const Stage *stage = learning->stage;
    Shape shape = wish->shape;
    shape.aggregates = NULL;
    shape.aggregate_count = 0;
    if (wish->rows <= TRIVIAL_ROWS || wish->rows * ROOMY_SHRINK <= (double)stage->flat_rows)
        shape_add_measures(stage, &shape, false);
    for (size_t i = 0; i < wish->shape.aggregate_count; i++)
        shape_add_aggregates(stage, &shape, wish->shape.aggregates[i]);
    bool saves_nothing =
        wish->filtered_count == 0 && wish->rows > TRIVIAL_ROWS && 2 * wish->rows > (double)stage->flat_rows;
    if ((saves_nothing && shape.origin != CUBOID_SAVED) || !admit(learning, &shape))
        return false;
    shape.name = shapes_free_name(stage, learning->shapes, shape.origin);
    learning->is_used[learning->shapes.count] = true;
    shapes_add(stage, &learning->shapes, shape);
    return true;
}

/* Saved ones first, and then those that serve the most queries for their size. */
static int compare_wishes(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    const Wish *a = left, *b = right;
    if (a->shape.origin != b->shape.origin)
        return a->shape.origin == CUBOID_SAVED ? -1 : 1;
    double a_price = a->rows / a->queries, b_price = b->rows / b->queries;
    return (a_price > b_price) - (a_price < b_price);
}

static void serve(Learning *learning, const Wish *wish)
{
    bool is_good = false;
    size_t server = find_server(learning, wish, &is_good);
    if ((is_good || !grant(learning, wish)) && server != SIZE_MAX && !learning->is_used[server])
        learning->is_used[server] = admit(learning, &learning->shapes.items[server]);
}

/* With no recent query, as after a remount, nothing is known to be unused. */
static bool is_kept(Learning *learning, size_t index, bool has_recent)
{
    const Shape *shape = &learning->shapes.items[index];
    if (learning->is_used[index] || shape->origin == CUBOID_DECLARED)
        return true;
    if (shape->origin == CUBOID_SAVED)
        return false;
    return !has_recent || (shape->origin == CUBOID_LEARNED && admit(learning, shape));
}

static bool take_sample(Learning *learning, Error *error)
{
    Shapes all = {0};
    for (size_t i = 0; i < learning->wish_count; i++)
        shapes_add(learning->stage, &all, learning->wishes[i].shape);
    for (size_t i = 0; i < learning->shapes.count; i++)
        shapes_add(learning->stage, &all, learning->shapes.items[i]);
    learning->sample = sample_take_keys(learning->stage, all, error);
    for (size_t i = 0; i < learning->wish_count && learning->sample; i++)
        learning->wishes[i].rows = sample_shape_rows(learning->sample, &learning->wishes[i].shape);
    return learning->sample != NULL;
}

bool choose_learned(const Stage *stage, Shapes *shapes, Error *error)
{
    Learning learning = {.stage = stage, .shapes = *shapes, .free_bytes = stage_budget_bytes(stage)};
    add_wishes(&learning, stage->job->saved, CUBOID_SAVED);
    size_t saved_count = learning.wish_count;
    add_wishes(&learning, stage->job->recent, CUBOID_LEARNED);
    if (!take_sample(&learning, error))
        return false;
    g_qsort_with_data(learning.wishes, (int)learning.wish_count, sizeof(Wish), compare_wishes, NULL);
    learning.is_used = ARENA_NEW(stage->arena, bool, shapes->count + learning.wish_count);
    for (size_t i = 0; i < learning.wish_count; i++) {
        serve(&learning, &learning.wishes[i]);
        if (!task_check(stage->job->task, error))
            return false;
    }
    Shapes kept = {0};
    for (size_t i = 0; i < learning.shapes.count; i++) {
        if (is_kept(&learning, i, learning.wish_count > saved_count))
            shapes_add(stage, &kept, learning.shapes.items[i]);
    }
    stage_log(stage, "optimize: %zu kinds of query add %zu cuboids and drop %zu", learning.wish_count,
              learning.shapes.count - shapes->count, learning.shapes.count - kept.count);
    *shapes = kept;
    return true;
}
