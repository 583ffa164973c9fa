/* GROUP BY over the rows of another operator. A cube's own rows are grouped by plan_aggregate.
 *
 * Groups are split by their hashes into shards, each under its own lock, so that the threads which make the input's
 * batches can add them up too. */
#include "aggregate/batches.h"
#include "base/number.h"
#include "query/sql/fold.h"
#include "query/sql/keys.h"
#include "query/sql/operators.h"

enum { SHARD_BITS = 3, SHARD_COUNT = 1 << SHARD_BITS, PARALLEL_GROUPS_MIN = 1 << 16 };

typedef struct {
    Plan plan;
    Plan *input;
    size_t key_count;
    ExprList aggregates;
} GroupPlan;

/* One aggregate during a run. */
typedef struct {
    const Expr *aggregate;
    size_t first_column;
    Buffer values; /* a running Value for each group... */
    Rows *rows;    /* ...or every row's operands */
} Tally;

/* One shard. */
typedef struct {
    const GroupPlan *plan;
    pthread_mutex_t lock;
    Arena *arena; /* NULL until it is started */
    KeySet *keys;
    Tally *tallies;
    bool keeps_rows;
    Buffer numbers; /* the group of each row in the last batch or, with `keeps_rows`, in all */
    Vector *results;
} Groups;

static size_t group_count(const Groups *groups)
{
    return groups->plan->key_count ? key_set_rows(groups->keys)->count : 1;
}

static Value *running_values(const Groups *groups, Tally *tally, Error *error)
{
    Value empty = fold_empty(tally->aggregate);
    while (tally->values.length < MAX(group_count(groups), 1) * sizeof empty) {
        if (!buffer_append(&tally->values, &empty, sizeof empty, error))
            return NULL;
    }
    return (Value *)tally->values.data;
}

/* No number of 64-bit terms that fits in memory can carry a sum from 38 digits past 128 bits. */
static void add_integers(Value *values, const Vector *operand, bool counts, const uint32_t *numbers, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        __builtin_prefetch(&values[numbers[MIN(row + PREFETCH_ROWS, count - 1)]]);
        bool is_null = vector_is_null(operand, row);
        values[numbers[row]].integer += counts ? !is_null : operand->integers[row];
        values[numbers[row]].is_null &= is_null;
    }
}

/* Minima and maxima of 64-bit codes. */
static void keep_extremes(Value *values, const Vector *operand, bool keeps_least, const uint32_t *numbers, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        __builtin_prefetch(&values[numbers[MIN(row + PREFETCH_ROWS, count - 1)]]);
        Value *value = &values[numbers[row]];
        int64_t integer = operand->integers[row];
        if (!vector_is_null(operand, row) &&
            (value->is_null || (keeps_least ? integer < value->integer : integer > value->integer))) {
            value->integer = integer;
            value->is_null = false;
        }
    }
}

static bool add_values(const Groups *groups, const Tally *tally, Value *values, const Vector *operand,
                       const uint32_t *numbers, size_t count, Error *error)
{
    for (size_t row = 0; row < count; row++) {
        __builtin_prefetch(&values[numbers[MIN(row + PREFETCH_ROWS, count - 1)]]);
        Value one = fold_one(tally->aggregate, operand, row);
        Value *value = &values[numbers[row]];
        if (one.type.kind == TYPE_TEXT && !one.is_null && !value->is_null && slice_equal(one.text, value->text))
            continue;
        if (!fold_combine(tally->aggregate, value, one, error))
            return false;
        if (one.type.kind == TYPE_TEXT && one.text.length && value->text.data == one.text.data)
            value->text.data = arena_string(groups->arena, one.text);
    }
    return true;
}

static bool add_running(const Groups *groups, Tally *tally, const Vector *operand, const uint32_t *numbers,
                        size_t count, Error *error)
{
    Value *values = running_values(groups, tally, error);
    Aggregate aggregate = tally->aggregate->aggregate;
    bool is_narrow = !operand->wide && operand->type.kind != TYPE_TEXT && operand->type.kind != TYPE_FLOAT;
    if (!values || (aggregate != AGGREGATE_COUNT && !is_narrow))
        return values && add_values(groups, tally, values, operand, numbers, count, error);
    if (aggregate <= AGGREGATE_SUM)
        add_integers(values, operand, aggregate == AGGREGATE_COUNT, numbers, count);
    else
        keep_extremes(values, operand, aggregate == AGGREGATE_MIN, numbers, count);
    return true;
}

static void drop_tally(void *object)
{
    Tally *tally = object;
    buffer_clear(&tally->values);
    rows_free(tally->rows);
}

static void groups_start(Groups *groups)
{
    const GroupPlan *plan = groups->plan;
    Task *task = plan->plan.query->task;
    groups->arena = arena_new(task);
    groups->keys = key_set_new(task, plan->plan.columns, plan->key_count);
    groups->numbers.budget = task_budget(task);
    groups->tallies = ARENA_NEW(groups->arena, Tally, plan->aggregates.count);
    groups->results = ARENA_NEW(groups->arena, Vector, plan->aggregates.count);
    for (size_t i = 0, column = plan->key_count; i < plan->aggregates.count; i++) {
        Tally *tally = arena_own(groups->arena, &groups->tallies[i], drop_tally);
        *tally = (Tally){plan->aggregates.items[i], column, {.budget = task_budget(task)}, NULL};
        size_t operand_count = fold_operand_count(tally->aggregate);
        if (!fold_is_running(tally->aggregate))
            tally->rows = rows_new(task, plan->input->columns + column, operand_count);
        groups->keeps_rows = groups->keeps_rows || tally->rows;
        column += operand_count;
    }
}

static void groups_clear(Groups *groups)
{
    buffer_clear(&groups->numbers);
    key_set_free(g_steal_pointer(&groups->keys));
    arena_free(g_steal_pointer(&groups->arena));
}

/* The caller holds the lock. */
static bool groups_add(Groups *groups, RowBatch batch, const uint32_t *hashes, Error *error)
{
    const Vector *columns = batch.columns;
    size_t count = batch.count;
    if (!groups->arena)
        groups_start(groups);
    if (!buffer_reserve(&groups->numbers, (count + 1) * sizeof(uint32_t), error))
        return false;
    uint32_t *numbers = (uint32_t *)(groups->numbers.data + groups->numbers.length);
    groups->numbers.length += groups->keeps_rows ? count * sizeof *numbers : 0;
    if (groups->plan->key_count == 0)
        memset(numbers, 0, count * sizeof *numbers);
    else if (!key_set_add(groups->keys, columns, hashes, count, numbers, error))
        return false;
    for (size_t i = 0; i < groups->plan->aggregates.count; i++) {
        Tally *tally = &groups->tallies[i];
        const Vector *operands = columns + tally->first_column;
        if (!(tally->rows ? rows_append(tally->rows, operands, count, error)
                          : add_running(groups, tally, operands, numbers, count, error)))
            return false;
    }
    return true;
}

/* The rows of a batch that fall to one shard. */
typedef struct {
    RowBatch batch;
    uint32_t *rows, *hashes;
} Portion;

static void share_out(const GroupPlan *plan, RowBatch batch, Arena *arena, Portion *portions)
{
    uint32_t *hashes = ARENA_ARRAY(arena, uint32_t, batch.count);
    keys_hash(batch.columns, plan->key_count, batch.count, hashes);
    size_t counts[SHARD_COUNT] = {0};
    for (size_t row = 0; row < batch.count; row++)
        counts[hashes[row] >> (32 - SHARD_BITS)]++;
    for (size_t i = 0; i < SHARD_COUNT; i++)
        portions[i] = (Portion){{0}, ARENA_ARRAY(arena, uint32_t, counts[i]), ARENA_ARRAY(arena, uint32_t, counts[i])};
    for (size_t row = 0; row < batch.count; row++) {
        Portion *portion = &portions[hashes[row] >> (32 - SHARD_BITS)];
        portion->rows[portion->batch.count] = (uint32_t)row;
        portion->hashes[portion->batch.count++] = hashes[row];
    }
    for (size_t i = 0; i < SHARD_COUNT; i++)
        portions[i].batch = batch_gather(arena, batch.columns, plan->input->column_count, portions[i].rows, counts[i]);
}

/* Uses the batch up. A shard that is busy is left for a second round. */
static bool add_batch(void *context, RowBatch *batch, Arena *arena, Error *error)
{
    Groups *shards = context;
    Portion portions[SHARD_COUNT] = {{.batch = *batch}};
    if (shards->plan->key_count)
        share_out(shards->plan, *batch, arena, portions);
    batch->count = 0;
    for (size_t turn = 0; turn < (size_t)2 * SHARD_COUNT; turn++) {
        Groups *groups = &shards[turn % SHARD_COUNT];
        Portion *portion = &portions[turn % SHARD_COUNT];
        if (!portion->batch.count ||
            (turn < SHARD_COUNT ? pthread_mutex_trylock : pthread_mutex_lock)(&groups->lock) != 0)
            continue;
        /* After a failure the shard is torn, and no other thread may go on with it. */
        Task *task = groups->plan->plan.query->task;
        bool ok = task_check(task, error) && groups_add(groups, portion->batch, portion->hashes, error);
        if (!ok)
            task_fail(task, error);
        pthread_mutex_unlock(&groups->lock);
        if (!ok)
            return false;
        portion->batch.count = 0;
    }
    return true;
}

/* A counting sort: the rows of group g are `order[starts[g]]` up to `order[starts[g + 1]]`, in the order
 * of `within` unless that is NULL. */
static bool sort_by_group(const Groups *groups, const uint32_t *within, size_t row_count, uint32_t *starts,
                          uint32_t *order, Error *error)
{
    Task *task = arena_task(groups->arena);
    const uint32_t *numbers = (const uint32_t *)groups->numbers.data;
    bool ok = true;
    for (size_t row = 0; ok && row < row_count; row++) {
        starts[numbers[row]]++;
        ok = task_check_at(task, row, error);
    }
    for (size_t group = 0; group < group_count(groups); group++)
        starts[group + 1] += starts[group];
    for (size_t i = row_count; ok && i-- > 0;) {
        uint32_t row = within ? within[i] : (uint32_t)i;
        order[--starts[numbers[row]]] = row;
        ok = task_check_at(task, i, error);
    }
    return ok;
}

static bool finish_rows(const Groups *groups, const Tally *tally, Vector *results, Error *error)
{
    const Rows *rows = tally->rows;
    size_t count = group_count(groups);
    AUTO_MEMORY uint32_t *starts =
        memory_alloc(task_budget(rows->task), (count + 1 + rows->count) * sizeof *starts, error);
    Folding *folding =
        starts ? folding_new(rows->task, groups->arena, tally->aggregate, rows->columns, rows->count, error) : NULL;
    if (!folding)
        return false;
    uint32_t *order = starts + count + 1;
    if (!sort_by_group(groups, folding_order(folding), rows->count, starts, order, error))
        return false;
    for (size_t group = 0; group < count; group++) {
        Value value;
        if (!folding_value(folding, order + starts[group], starts[group + 1] - starts[group], &value, error))
            return false;
        vector_set(results, group, value);
    }
    return true;
}

static bool finish_tally(const Groups *groups, Tally *tally, Vector *results, Error *error)
{
    Type type = tally->aggregate->type;
    size_t count = group_count(groups);
    const Value *values = tally->rows ? NULL : running_values(groups, tally, error);
    if (!tally->rows && !values)
        return false;
    *results = (Vector){.type = type, .wide = tally->rows && type_is_exact(type)};
    for (size_t group = 0; values && type_is_exact(type) && group < count; group++) {
        results->wide |= values[group].integer != (int64_t)values[group].integer;
        if (!decimal_fits(values[group].integer))
            return error_set(error, ERROR_LIMIT, "a sum needs more than %d digits", DECIMAL_DIGITS_MAX);
    }
    if (!fold_make_column(groups->arena, results, tally->aggregate->aggregate != AGGREGATE_COUNT, count, error))
        return false;
    for (size_t group = 0; values && group < count; group++) {
        vector_set(results, group, values[group]);
        if (!task_check_at(arena_task(groups->arena), group, error))
            return false;
    }
    buffer_clear(&tally->values);
    return values || finish_rows(groups, tally, results, error);
}

static bool finish_shard(void *shards, size_t index, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Groups *groups = (Groups *)shards + index;
    for (size_t i = 0; groups->arena && i < groups->plan->aggregates.count; i++) {
        if (!finish_tally(groups, &groups->tallies[i], &groups->results[i], error))
            return false;
    }
    return true;
}

static bool finish_shards(Groups *shards, Error *error)
{
    size_t held = 0;
    for (size_t i = 0; i < SHARD_COUNT; i++)
        held += shards[i].arena ? group_count(&shards[i]) + shards[i].numbers.length / sizeof(uint32_t) : 0;
    return task_parallel_on(shards->plan->plan.query->task, held < PARALLEL_GROUPS_MIN ? 1 : SHARD_COUNT, SHARD_COUNT,
                            finish_shard, shards, error);
}

static bool group_run(Plan *base, Sink sink, Error *error)
{
    const GroupPlan *plan = (const GroupPlan *)base;
    g_autoptr(Arena) scratch = arena_new(base->query->task);
    Groups shards[SHARD_COUNT];
    for (size_t i = 0; i < SHARD_COUNT; i++)
        shards[i] = (Groups){plan, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (plan->key_count == 0)
        groups_start(shards);
    bool ok = plan_run(plan->input, stage_sink(&(SinkStage){add_batch, shards, .scratch = scratch}), error) &&
              finish_shards(shards, error);
    for (Groups *groups = shards; groups < shards + SHARD_COUNT; groups++) {
        ok = ok && (!groups->arena || fold_send(key_set_rows(groups->keys), groups->results, plan->aggregates.count,
                                                group_count(groups), sink, error));
        groups_clear(groups);
    }
    return ok;
}

Plan *plan_group(Plan *input, size_t key_count, ExprList aggregates)
{
    static const PlanKind kind = {group_run, NULL, NULL};
    PlanColumn *columns = plan_extend_columns(input, aggregates.count);
    for (size_t i = 0; i < key_count; i++)
        columns[i].is_key = true;
    for (size_t i = 0; i < aggregates.count; i++) {
        const Expr *aggregate = aggregates.items[i];
        columns[key_count + i] =
            (PlanColumn){.name = "", .type = aggregate->type, .is_json = aggregate->aggregate == AGGREGATE_TOP_N};
    }
    GroupPlan plan = {{&kind, input->query, columns, key_count + aggregates.count}, input, key_count, aggregates};
    return arena_copy(input->query->arena, &plan, sizeof plan);
}
