/* The sort operator. Under a limit it holds few rows: now and then it drops all but the best, and from then on
 * takes only rows that beat the worst of those. */
#include "aggregate/batches.h"
#include "base/lock.h"
#include "query/rows.h"

enum { SPARE_ROWS_MIN = 2 * BATCH_ROWS };

typedef struct {
    Plan plan;
    Plan *input;
    const SortKey *keys;
    size_t key_count;
    uint64_t limit;
} Sort;

typedef struct {
    const Sort *sort;
    Sink sink;
    pthread_mutex_t lock; /* over asking the input for its order */
    bool has_asked, is_in_order;
    Rows *rows;      /* NULL until the first batch, and for good if the input is in order */
    bool is_trimmed; /* the first `limit` rows are sorted */
} SortRun;

static Rows *new_rows(const Plan *plan)
{
    return rows_new(plan->query->task, plan->columns, plan->column_count);
}

static bool send_sorted(const Sort *sort, const Rows *rows, Sink sink, Error *error)
{
    AUTO_MEMORY uint32_t *order = rows_sort(rows, sort->keys, sort->key_count, sort->limit, error);
    return order && rows_send(rows, order, MIN(rows->count, sort->limit), sink, error);
}

static bool trim(SortRun *run, Error *error)
{
    uint64_t limit = run->sort->limit;
    if (run->rows->count <= limit || run->rows->count - limit < MAX(limit, SPARE_ROWS_MIN))
        return true;
    g_autoptr(Rows) all = run->rows;
    run->rows = new_rows(&run->sort->plan);
    run->is_trimmed = true;
    return send_sorted(run->sort, all, rows_sink(run->rows), error);
}

/* Lists the rows that their first key, if that is a number, does not already rule out. */
static size_t list_hopeful(const SortRun *run, const Vector *columns, size_t count, uint32_t *rows)
{
    const SortKey *key = run->sort->keys;
    const Vector *column = &columns[key->column], *held = &run->rows->columns[key->column];
    size_t last = run->sort->limit - 1, found = 0;
    bool is_float = column->type.kind == TYPE_FLOAT;
    bool can_judge = column->type.kind != TYPE_TEXT && !column->wide && !held->wide && !vector_is_null(held, last);
    int64_t flip = key->descending ? -1 : 0;
    int64_t worst = !can_judge ? 0 : (is_float ? rows_float_order(held->reals[last]) : held->integers[last]) ^ flip;
    for (size_t row = 0; row < count; row++) {
        rows[found] = (uint32_t)row;
        found += !can_judge ||
                 (vector_is_null(column, row)
                      ? key->nulls_first
                      : ((is_float ? rows_float_order(column->reals[row]) : column->integers[row]) ^ flip) <= worst);
    }
    return found;
}

static bool append_better(SortRun *run, const Vector *columns, size_t count, Error *error)
{
    const Sort *sort = run->sort;
    uint32_t better[BATCH_ROWS];
    size_t better_count = 0;
    for (size_t i = 0, hopeful_count = list_hopeful(run, columns, count, better); i < hopeful_count; i++)
        if (rows_compare(columns, better[i], run->rows->columns, sort->limit - 1, sort->keys, sort->key_count) < 0)
            better[better_count++] = better[i];
    Rows batch = {(Vector *)columns, sort->plan.column_count, count, .task = run->rows->task};
    return rows_send(&batch, better, better_count, rows_sink(run->rows), error);
}

static bool input_is_in_order(SortRun *run)
{
    LOCK_SCOPE(&run->lock);
    if (!run->has_asked) {
        run->is_in_order = plan_is_ordered(run->sort->input, run->sort->keys, run->sort->key_count);
        run->has_asked = true;
    }
    return run->is_in_order;
}

/* Rows that need no sorting go straight on through the stages that follow. */
static bool sort_apply(void *context, RowBatch *batch, Arena *arena, Error *error)
{
    SortRun *run = context;
    return !input_is_in_order(run) || stages_apply(run->sink, batch, arena, error);
}

static bool sort_take(void *context, const Vector *columns, size_t count, Error *error)
{
    SortRun *run = context;
    Sink end = stages_end(run->sink);
    if (run->is_in_order)
        return end.take(end.context, columns, count, error);
    if (!run->rows)
        run->rows = new_rows(&run->sort->plan);
    bool appended =
        run->is_trimmed ? append_better(run, columns, count, error) : rows_append(run->rows, columns, count, error);
    return appended && trim(run, error);
}

static bool sort_run(Plan *plan, Sink sink, Error *error)
{
    const Sort *sort = (const Sort *)plan;
    SortRun run = {.sort = sort, .sink = sink, .lock = PTHREAD_MUTEX_INITIALIZER};
    g_autoptr(Arena) scratch = arena_new(plan->query->task);
    if (sort->limit == PLAN_ALL_ROWS)
        plan_narrow(sort->input, &sort->keys[0], PLAN_ALL_ROWS);
    bool taken = plan_run(sort->input, stage_sink(&(SinkStage){sort_apply, &run, {sort_take, &run}, scratch}), error);
    g_autoptr(Rows) rows = run.rows;
    return taken && (!rows || send_sorted(sort, rows, sink, error));
}

static void sort_narrow(Plan *plan, const SortKey *key, uint64_t rows)
{
    Sort *sort = (Sort *)plan;
    if (key)
        return;
    sort->limit = rows;
    plan_narrow(sort->input, &sort->keys[0], rows);
}

Plan *plan_sort(Plan *input, const SortKey *keys, size_t key_count)
{
    static const PlanKind kind = {sort_run, NULL, sort_narrow};
    if (key_count == 0)
        return input;
    Sort *sort = ARENA_NEW(input->query->arena, Sort, 1);
    *sort = (Sort){{&kind, input->query, input->columns, input->column_count}, input, keys, key_count, PLAN_ALL_ROWS};
    return &sort->plan;
}
