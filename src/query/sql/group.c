/* GROUP BY over the rows of another operator. A cube's own rows are grouped by plan_aggregate. */
#include "query/sql/fold.h"
#include "query/sql/keys.h"
#include "query/sql/operators.h"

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

typedef struct {
    const GroupPlan *plan;
    Arena *arena;
    KeySet *keys;
    Tally *tallies;
    bool keeps_rows;
    Buffer numbers; /* the group of each row in the last batch or, with `keeps_rows`, in all */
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

static bool add_running(const Groups *groups, Tally *tally, const Vector *operand, const uint32_t *numbers,
                        size_t count, Error *error)
{
    Value *values = running_values(groups, tally, error);
    for (size_t row = 0; values && row < count; row++) {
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
    return values;
}

static bool groups_take(void *context, const Vector *columns, size_t count, Error *error)
{
    Groups *groups = context;
    if (!buffer_reserve(&groups->numbers, (count + 1) * sizeof(uint32_t), error))
        return false;
    uint32_t *numbers = (uint32_t *)(groups->numbers.data + groups->numbers.length);
    groups->numbers.length += groups->keeps_rows ? count * sizeof *numbers : 0;
    if (!key_set_add(groups->keys, columns, count, numbers, error))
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

/* A counting sort: the rows of group g are `order[starts[g]]` up to `order[starts[g + 1]]`, in the order
 * of `within` unless that is NULL. */
static void sort_by_group(const Groups *groups, const uint32_t *within, size_t row_count, uint32_t *starts,
                          uint32_t *order)
{
    const uint32_t *numbers = (const uint32_t *)groups->numbers.data;
    for (size_t row = 0; row < row_count; row++)
        starts[numbers[row]]++;
    for (size_t group = 0; group < group_count(groups); group++)
        starts[group + 1] += starts[group];
    for (size_t i = row_count; i-- > 0;) {
        uint32_t row = within ? within[i] : (uint32_t)i;
        order[--starts[numbers[row]]] = row;
    }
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
    sort_by_group(groups, folding_order(folding), rows->count, starts, order);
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
    if (!fold_make_column(groups->arena, tally->aggregate->type, group_count(groups), results, error))
        return false;
    if (tally->rows)
        return finish_rows(groups, tally, results, error);
    const Value *values = running_values(groups, tally, error);
    for (size_t group = 0; values && group < group_count(groups); group++)
        vector_set(results, group, values[group]);
    return values;
}

static void drop_tally(void *object)
{
    Tally *tally = object;
    buffer_clear(&tally->values);
    rows_free(tally->rows);
}

static void start_tallies(Groups *groups, Task *task)
{
    const GroupPlan *plan = groups->plan;
    groups->tallies = ARENA_NEW(groups->arena, Tally, plan->aggregates.count);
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

static bool group_run(Plan *base, Sink sink, Error *error)
{
    const GroupPlan *plan = (const GroupPlan *)base;
    Task *task = base->query->task;
    g_autoptr(Arena) arena = arena_new(task);
    g_autoptr(KeySet) keys = key_set_new(task, base->columns, plan->key_count);
    Groups groups = {plan, arena, keys, .numbers = {.budget = task_budget(task)}};
    start_tallies(&groups, task);
    Vector *results = ARENA_ARRAY(arena, Vector, plan->aggregates.count);
    bool ok = plan_run(plan->input, (Sink){groups_take, &groups}, error);
    for (size_t i = 0; ok && i < plan->aggregates.count; i++)
        ok = finish_tally(&groups, &groups.tallies[i], &results[i], error);
    buffer_clear(&groups.numbers);
    return ok && fold_send(key_set_rows(keys), results, plan->aggregates.count, group_count(&groups), sink, error);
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
