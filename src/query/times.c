#include "query/times.h"

#include <stdlib.h>

enum {
    RANGE_ENDS_MAX = 128, /* a longer list is quicker to evaluate as it was written */
    CHECKED_SPANS_MAX = 1000,
};

/* Beyond every stored time, yet far from overflow. */
#define FAR_US (INT64_C(1) << 61)

/* A tree whose value is the time field as wall-clock time in `zone`, floored at `grain`. */
typedef struct {
    const Zone *zone;
    Grain grain;
} View;

static int64_t unit_us(Type type)
{
    return type.kind == TYPE_DATE ? DAY_US : 1;
}

static bool floor_view(View *view, Grain grain)
{
    if (grain_refines(view->grain, grain))
        view->grain = grain;
    return grain_refines(grain, view->grain);
}

static bool find_view(const Cube *cube, const Expr *tree, View *view)
{
    if (tree->kind == EXPR_COLUMN) {
        *view = (View){zone_utc(), tree->type.kind == TYPE_DATE ? GRAIN_DAY : GRAIN_NONE};
        return tree->column == cube->time_field;
    }
    if (tree->kind != EXPR_CALL)
        return false;
    switch (tree->op) {
    case OP_TO_LOCAL:
        *view = (View){tree->zone, GRAIN_NONE};
        return tree->args[0]->kind == EXPR_COLUMN && tree->args[0]->column == cube->time_field &&
               tree->args[0]->type.kind == TYPE_TIMESTAMP;
    case OP_TRUNCATE:
        return find_view(cube, tree->args[0], view) && floor_view(view, tree->grain);
    case OP_CAST:
        if (tree->type.kind == TYPE_DATE)
            return find_view(cube, tree->args[0], view) && floor_view(view, GRAIN_DAY);
        return tree->type.kind == TYPE_TIMESTAMP && find_view(cube, tree->args[0], view);
    default:
        return false;
    }
}

/* A set of instants: each end switches between inside and outside. */
typedef struct {
    bool starts_inside;
    int64_t *ends_us;
    size_t end_count;
} Instants;

/* Switches the set at every instant where the view is `local_us` or later. Around a repeated hour, that is true, then
 * false and then true again. */
static void switch_from(Arena *arena, Instants *set, View view, int64_t local_us)
{
    if (view.grain != GRAIN_NONE)
        local_us = calendar_add(calendar_floor(local_us - 1, view.grain), view.grain, 1);
    bool is_later = false;
    for (int64_t from_us = local_us - DAY_US; from_us < local_us + DAY_US;) {
        ZoneSpan span = zone_span(view.zone, from_us);
        int64_t reached_us = local_us - span.offset_us;
        if (is_later != (from_us >= reached_us))
            ARENA_PUSH(arena, set->ends_us, set->end_count, from_us);
        if (from_us < reached_us && reached_us < span.end_us)
            ARENA_PUSH(arena, set->ends_us, set->end_count, reached_us);
        is_later = reached_us < span.end_us;
        from_us = span.end_us;
    }
}

static int compare_instants(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

/* Sorts the ends. Two at the same instant undo each other. */
static void settle(Instants *set)
{
    qsort(set->ends_us, set->end_count, sizeof *set->ends_us, compare_instants);
    size_t kept = 0;
    for (size_t i = 0; i < set->end_count; i++)
        if (kept > 0 && set->ends_us[kept - 1] == set->ends_us[i])
            kept--;
        else
            set->ends_us[kept++] = set->ends_us[i];
    set->end_count = kept;
}

/* In order, or NULL unless all are ordinary constants. */
static const int64_t *find_constants_us(Arena *arena, const Expr *const *trees, size_t count)
{
    int64_t *constants_us = ARENA_ARRAY(arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        Int128 time_us = trees[i]->value.integer * unit_us(trees[i]->type);
        if (trees[i]->kind != EXPR_CONSTANT || trees[i]->value.is_null || time_us <= -FAR_US || time_us >= FAR_US)
            return NULL;
        constants_us[i] = (int64_t)time_us;
    }
    qsort(constants_us, count, sizeof *constants_us, compare_instants);
    return constants_us;
}

/* Where the view stands against a constant when the comparison holds. */
typedef struct {
    bool below, at, above;
} Comparison;

static bool find_comparison(const Expr *tree, Comparison *comparison)
{
    static const Comparison comparisons[] = {
        [OP_EQUAL] = {false, true, false},   [OP_NOT_EQUAL] = {true, false, true},
        [OP_LESS] = {true, false, false},    [OP_LESS_EQUAL] = {true, true, false},
        [OP_GREATER] = {false, false, true}, [OP_GREATER_EQUAL] = {false, true, true},
        [OP_IN] = {false, true, false},
    };
    if (tree->kind != EXPR_CALL || tree->op >= G_N_ELEMENTS(comparisons) || tree->arg_count < 2)
        return false;
    *comparison = comparisons[tree->op];
    return comparison->below || comparison->at || comparison->above;
}

/* The instants at which a comparison of a view with constants holds; binding puts those on the right. False if the
 * tree is not one. */
static bool find_instants(Arena *arena, const Cube *cube, const Expr *tree, Instants *set)
{
    Comparison holds;
    if (!find_comparison(tree, &holds))
        return false;
    View view;
    if (!find_view(cube, tree->args[0], &view))
        return false;
    const int64_t *constants_us = find_constants_us(arena, tree->args + 1, tree->arg_count - 1);
    if (!constants_us)
        return false;
    *set = (Instants){.starts_inside = holds.below};
    for (size_t i = 0; i + 1 < tree->arg_count; i++) {
        if (i > 0 && constants_us[i] == constants_us[i - 1])
            continue;
        if (holds.below != holds.at)
            switch_from(arena, set, view, constants_us[i]);
        if (holds.at != holds.above)
            switch_from(arena, set, view, constants_us[i] + 1);
    }
    settle(set);
    return set->end_count <= RANGE_ENDS_MAX;
}

typedef struct {
    Arena *arena;
    const Cube *cube;
    TimeUses found;
} Search;

/* The operands have the types that `op` takes, so this cannot fail. */
static const Expr *make_call(Arena *arena, Operator op, const Expr *const *args, size_t count)
{
    Error error;
    return expr_call(arena, op, args, count, &error);
}

static const Expr *compare_field(const Search *search, Operator op, int64_t instant_us)
{
    const Field *field = &search->cube->fields[search->cube->time_field];
    const Expr *args[] = {
        expr_column(search->arena, search->cube->time_field, field->name, field->type),
        expr_constant(search->arena, (Value){.type = field->type, .integer = instant_us / unit_us(field->type)}),
    };
    return make_call(search->arena, op, args, 2);
}

static const Expr *replace_comparison(void *context, const Expr *tree)
{
    const Search *search = context;
    Instants set;
    if (!find_instants(search->arena, search->cube, tree, &set))
        return NULL;
    /* Not a constant, because it must still be NULL where the time is. */
    if (set.end_count == 0)
        return compare_field(search, set.starts_inside ? OP_GREATER_EQUAL : OP_LESS,
                             -FAR_US / DAY_US * DAY_US + DAY_US);
    const Expr *ranges[RANGE_ENDS_MAX / 2 + 1];
    size_t count = 0;
    for (size_t i = !set.starts_inside; i <= set.end_count; i += 2) {
        const Expr *from = i > 0 ? compare_field(search, OP_GREATER_EQUAL, set.ends_us[i - 1]) : NULL;
        const Expr *until = i < set.end_count ? compare_field(search, OP_LESS, set.ends_us[i]) : NULL;
        ranges[count++] = expr_and(search->arena, from, until);
    }
    return count == 1 ? ranges[0] : make_call(search->arena, OP_OR, ranges, count);
}

const Expr *times_as_ranges(Arena *arena, const Cube *cube, const Expr *filter)
{
    if (!filter || !cube->has_time)
        return filter;
    return expr_rewrite(arena, filter, replace_comparison, &(Search){.arena = arena, .cube = cube});
}

static void add_use(Search *search, TimeUse use)
{
    ARENA_PUSH(search->arena, search->found.uses, search->found.use_count, use);
}

/* Adds the uses that the tree is a function of, if it is a function of nothing else. */
static bool add_uses(Search *search, const Expr *tree)
{
    Instants set;
    if (find_instants(search->arena, search->cube, tree, &set)) {
        for (size_t i = 0; i < set.end_count; i++)
            add_use(search, (TimeUse){.instant_us = set.ends_us[i]});
        return true;
    }
    Operator op = tree->kind == EXPR_CALL ? tree->op : OP_FUNCTION;
    Grain finest = op == OP_HOUR_OF_DAY ? GRAIN_HOUR : op == OP_DAY_OF_WEEK ? GRAIN_DAY : GRAIN_NONE;
    View view;
    if (op == OP_IS_NULL)
        return find_view(search->cube, tree->args[0], &view);
    if (!find_view(search->cube, finest ? tree->args[0] : tree, &view) || MAX(view.grain, finest) == GRAIN_NONE)
        return false;
    add_use(search, (TimeUse){.grain = MAX(view.grain, finest), .zone = view.zone});
    return true;
}

static const Expr *mask_use(void *context, const Expr *tree)
{
    Search *search = context;
    return add_uses(search, tree) ? expr_constant(search->arena, (Value){.type = tree->type, .is_null = true}) : NULL;
}

TimeUses times_find_uses(Arena *arena, const Cube *cube, const Expr *tree)
{
    Search search = {.arena = arena, .cube = cube};
    search.found.masked = expr_rewrite(arena, tree, mask_use, &search);
    return search.found;
}

/* A cuboid's buckets, and instants between which all of its source rows lie. */
typedef struct {
    const Zone *zone;
    Grain grain;
    int64_t start_us, end_us;
} Buckets;

static Buckets find_buckets(const Cube *cube, const Cuboid *cuboid)
{
    const Relation *relation = &cuboid->relation;
    Buckets buckets = {cuboid->time_zone ? cuboid->time_zone : zone_utc(), cuboid->time_grain, FAR_US, -FAR_US};
    size_t column = relation_column(relation, cube->time_field);
    int64_t unit = unit_us(cube->fields[cube->time_field].type);
    for (size_t run = 0; run < relation->run_count; run++) {
        Bounds bounds = table_bounds(relation->runs[run], column);
        if (bounds.min > bounds.max)
            continue;
        buckets.start_us = MIN(buckets.start_us, bounds.min * unit);
        /* Local months need not start when those of UTC do, and changes of offset stretch a bucket. */
        int64_t slack_us = buckets.grain < GRAIN_DAY ? 0 : 5 * DAY_US;
        buckets.end_us = MAX(buckets.end_us, calendar_add(bounds.max * unit, buckets.grain, 1) + slack_us);
    }
    return buckets;
}

static bool splits_no_bucket(const Buckets *buckets, int64_t instant_us)
{
    if (instant_us <= buckets->start_us || instant_us >= buckets->end_us)
        return true;
    int64_t floor_us;
    zone_floor(buckets->zone, buckets->grain, &instant_us, 1, &floor_us);
    return floor_us == instant_us;
}

/* Whether the buckets are also buckets of their grain in another zone. */
static bool zones_agree(const Buckets *buckets, const Zone *zone)
{
    int64_t from_us = buckets->start_us;
    for (int checked = 0; from_us < buckets->end_us && checked < CHECKED_SPANS_MAX; checked++) {
        ZoneSpan own = zone_span(buckets->zone, from_us), other = zone_span(zone, from_us);
        int64_t gap_us = own.offset_us - other.offset_us;
        if (buckets->grain >= GRAIN_DAY ? gap_us != 0 : calendar_floor(gap_us, buckets->grain) != gap_us)
            return false;
        if (buckets->grain < GRAIN_DAY && !splits_no_bucket(buckets, other.start_us))
            return false;
        from_us = MIN(own.end_us, other.end_us);
    }
    return from_us >= buckets->end_us;
}

bool times_fit_cuboid(const Cube *cube, const Cuboid *cuboid, TimeUse use)
{
    Buckets buckets = find_buckets(cube, cuboid);
    if (use.grain == GRAIN_NONE)
        return splits_no_bucket(&buckets, use.instant_us);
    return grain_refines(buckets.grain, use.grain) && (use.zone == buckets.zone || zones_agree(&buckets, use.zone));
}
