/* The hash join. With no keys all right rows are in one chain, which makes it a nested loop.
 *
 * The threads that make the left's batches look their keys up. Where no row can have two matches they also make the
 * joined batch; otherwise the batches take turns to be paired with the chains. */
#include "aggregate/batches.h"
#include "query/sql/keys.h"
#include "query/sql/operators.h"

typedef struct {
    Plan plan;
    Plan *left, *right;
    Match match;
} JoinPlan;

/* One run. */
typedef struct {
    Match match;
    const Plan *left;
    const Rows *right;
    const KeyIndex *index;

    /* The rest is for batches that take turns. */
    Sink sink;
    Arena *scratch;
    uint32_t *nexts;        /* for each right row, the next with its key */
    uint8_t *right_matched; /* for each right row */
    const Vector *batch;
    int64_t *left_matched;
    uint32_t *left_rows, *right_rows; /* pairs whose keys are equal */
    size_t pair_count;
} Probe;

static Vector *extend_columns(Arena *arena, const Vector *columns, size_t count, size_t extra)
{
    return memcpy(ARENA_ARRAY(arena, Vector, count + extra), columns, count * sizeof *columns);
}

/* The first right row with each left row's key, or KEY_ABSENT. */
static uint32_t *find_firsts(const Probe *probe, RowBatch batch, Arena *arena)
{
    uint32_t *firsts = ARENA_ARRAY(arena, uint32_t, batch.count);
    key_index_find(probe->index, batch.columns, batch.count, firsts);
    for (size_t i = 0; i < probe->match.key_count; i++) {
        const uint8_t *nulls = probe->match.nulls_match[i] ? NULL : batch.columns[i].nulls;
        for (size_t row = 0; nulls && row < batch.count; row++)
            firsts[row] = nulls[row] ? KEY_ABSENT : firsts[row];
    }
    return firsts;
}

/* Adds a column with the firsts or, for a mark that needs no condition, with whether there is one. */
static bool add_firsts(void *context, RowBatch *batch, Arena *arena, Error *error)
{
    const Probe *probe = context;
    const uint32_t *firsts = find_firsts(probe, *batch, arena);
    bool is_mark = probe->match.mode == MATCH_MARK && !probe->match.condition;
    Vector *columns = extend_columns(arena, batch->columns, probe->left->column_count, 1);
    Vector added = vector_new(arena, (Type){is_mark ? TYPE_BOOL : TYPE_INT, 0}, false, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        added.integers[row] = is_mark ? firsts[row] != KEY_ABSENT : firsts[row];
    columns[probe->left->column_count] = added;
    batch->columns = columns;
    return task_check(probe->right->task, error);
}

static Vector null_column(Arena *arena, Type type, size_t count)
{
    return vector_repeat(arena, (Value){.type = type, .is_null = true}, count);
}

/* NULL where the row is absent. */
static Vector gather_or_null(Arena *arena, const Vector *column, const uint32_t *rows, size_t count)
{
    Vector result = null_column(arena, column->type, count);
    result = column->wide ? vector_widen(arena, &result, count) : result;
    for (size_t i = 0; i < count; i++) {
        if (rows[i] != KEY_ABSENT)
            vector_set(&result, i, vector_get(column, rows[i]));
    }
    return result;
}

static bool join_at_once(void *context, RowBatch *batch, Arena *arena, Error *error)
{
    const Probe *probe = context;
    size_t left_count = probe->left->column_count, matched = 0;
    uint32_t *firsts = find_firsts(probe, *batch, arena), *rows = ARENA_ARRAY(arena, uint32_t, batch->count);
    for (size_t row = 0; row < batch->count; row++) {
        rows[matched] = (uint32_t)row;
        matched += firsts[row] != KEY_ABSENT;
    }
    if (probe->match.mode == MATCH_INNER && matched < batch->count) {
        *batch = batch_gather(arena, batch->columns, left_count, rows, matched);
        for (size_t i = 0; i < matched; i++)
            firsts[i] = firsts[rows[i]];
    }
    Vector *columns = extend_columns(arena, batch->columns, left_count, probe->right->column_count);
    for (size_t i = 0; i < probe->right->column_count; i++)
        columns[left_count + i] = (matched == batch->count ? vector_gather : gather_or_null)(
            arena, &probe->right->columns[i], firsts, batch->count);
    batch->columns = columns;
    return task_check(probe->right->task, error);
}

/* A side with no rows listed is all NULL. */
static Vector *gather_pairs(const Probe *probe, const uint32_t *left_rows, const uint32_t *right_rows, size_t count)
{
    size_t left_count = probe->left->column_count;
    Vector *columns = ARENA_ARRAY(probe->scratch, Vector, left_count + probe->right->column_count);
    for (size_t i = 0; i < left_count; i++)
        columns[i] = left_rows ? vector_gather(probe->scratch, &probe->batch[i], left_rows, count)
                               : null_column(probe->scratch, probe->left->columns[i].type, count);
    for (size_t i = 0; i < probe->right->column_count; i++) {
        const Vector *column = &probe->right->columns[i];
        columns[left_count + i] = right_rows ? vector_gather(probe->scratch, column, right_rows, count)
                                             : null_column(probe->scratch, column->type, count);
    }
    return columns;
}

static bool send_pairs(const Probe *probe, const uint32_t *left_rows, const uint32_t *right_rows, size_t count,
                       Error *error)
{
    arena_reset(probe->scratch);
    return count == 0 ||
           probe->sink.take(probe->sink.context, gather_pairs(probe, left_rows, right_rows, count), count, error);
}

static bool apply_condition(Probe *probe, Error *error)
{
    size_t count = probe->pair_count;
    Vector truths;
    arena_reset(probe->scratch);
    if (!expr_evaluate(probe->match.condition, gather_pairs(probe, probe->left_rows, probe->right_rows, count), count,
                       probe->scratch, &truths, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        probe->left_rows[kept] = probe->left_rows[i];
        probe->right_rows[kept] = probe->right_rows[i];
        kept += (size_t)truths.integers[i];
    }
    probe->pair_count = kept;
    return true;
}

static bool flush_pairs(Probe *probe, Error *error)
{
    const Match *match = &probe->match;
    if (!task_check(probe->right->task, error) ||
        (match->condition && probe->pair_count && !apply_condition(probe, error)))
        return false;
    size_t count = probe->pair_count;
    probe->pair_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (match->mode == MATCH_SINGLE && probe->left_matched[probe->left_rows[i]])
            return error_set(error, ERROR_INVALID, "a subquery that stands for one value gave more than one row");
        probe->left_matched[probe->left_rows[i]] = probe->right_matched[probe->right_rows[i]] = 1;
    }
    return match->mode == MATCH_MARK || send_pairs(probe, probe->left_rows, probe->right_rows, count, error);
}

static bool pair_up(Probe *probe, uint32_t row, uint32_t first, Error *error)
{
    for (uint32_t other = first; other != KEY_ABSENT; other = probe->nexts[other]) {
        probe->left_rows[probe->pair_count] = row;
        probe->right_rows[probe->pair_count++] = other;
        if (probe->pair_count == BATCH_ROWS && !flush_pairs(probe, error))
            return false;
        if (probe->match.mode == MATCH_MARK && probe->left_matched[row])
            break;
    }
    return true;
}

static bool send_marked(Probe *probe, size_t count, Error *error)
{
    size_t left_count = probe->left->column_count;
    arena_reset(probe->scratch);
    Vector *columns = extend_columns(probe->scratch, probe->batch, left_count, 1);
    columns[left_count] = (Vector){.type = {TYPE_BOOL, 0}, .integers = probe->left_matched};
    return probe->sink.take(probe->sink.context, columns, count, error);
}

static bool pair_batch(void *context, const Vector *columns, size_t count, Error *error)
{
    Probe *probe = context;
    MatchMode mode = probe->match.mode;
    const int64_t *firsts = columns[probe->left->column_count].integers;
    probe->batch = columns;
    memset(probe->left_matched, 0, count * sizeof *probe->left_matched);
    for (uint32_t row = 0; row < count; row++) {
        if (!pair_up(probe, row, (uint32_t)firsts[row], error))
            return false;
    }
    if (!flush_pairs(probe, error))
        return false;
    if (mode == MATCH_INNER || mode == MATCH_MARK)
        return mode == MATCH_INNER || send_marked(probe, count, error);
    size_t unmatched = 0;
    for (uint32_t row = 0; row < count; row++) {
        probe->left_rows[unmatched] = row;
        unmatched += !probe->left_matched[row];
    }
    return send_pairs(probe, probe->left_rows, NULL, unmatched, error);
}

static bool send_unmatched_right(Probe *probe, Error *error)
{
    for (size_t first = 0; first < probe->right->count; first += BATCH_ROWS) {
        size_t count = 0;
        for (size_t row = first; row < MIN(first + BATCH_ROWS, probe->right->count); row++) {
            probe->right_rows[count] = (uint32_t)row;
            count += !probe->right_matched[row];
        }
        if (!task_check(probe->right->task, error) || !send_pairs(probe, NULL, probe->right_rows, count, error))
            return false;
    }
    return true;
}

/* From the last row back, each goes right after the first of its key. */
static bool make_chains(Probe *probe, Arena *arena, Error *error)
{
    size_t count = probe->right->count;
    const uint32_t *firsts = key_index_firsts(probe->index);
    probe->scratch = arena_new_in(arena);
    probe->left_matched = ARENA_ARRAY(arena, int64_t, BATCH_ROWS);
    probe->left_rows = ARENA_ARRAY(arena, uint32_t, BATCH_ROWS);
    probe->right_rows = ARENA_ARRAY(arena, uint32_t, BATCH_ROWS);
    uint32_t *nexts = probe->nexts = arena_try_alloc(arena, count * (sizeof *nexts + 1), error);
    if (!nexts || !task_fault_in(probe->right->task, nexts, count * (sizeof *nexts + 1), error))
        return false;
    probe->right_matched = memset(nexts + count, 0, count);
    memset(nexts, 0xFF, count * sizeof *nexts);
    for (size_t row = count; row-- > 0;) {
        if (firsts[row] != row) {
            nexts[row] = nexts[firsts[row]];
            nexts[firsts[row]] = (uint32_t)row;
        }
        if (!task_check_at(probe->right->task, row, error))
            return false;
    }
    return true;
}

bool join_rows(Plan *left, const Rows *right, Match match, Sink sink, Error *error)
{
    g_autoptr(Arena) arena = arena_new(right->task);
    Rows keys = *right;
    keys.column_count = match.key_count;
    Probe probe = {match, left, right, key_index_new(arena, &keys, error), .sink = sink};
    if (!probe.index)
        return false;
    SinkStage stage = {add_firsts, &probe, sink, arena_new_in(arena)};
    if (match.condition || match.mode == MATCH_FULL ||
        (match.mode != MATCH_MARK && key_index_has_repeats(probe.index))) {
        stage.next = (Sink){pair_batch, &probe};
        if (!make_chains(&probe, arena, error))
            return false;
    } else if (match.mode != MATCH_MARK) {
        stage.apply = join_at_once;
    }
    return plan_run(left, stage_sink(&stage), error) &&
           (match.mode != MATCH_FULL || send_unmatched_right(&probe, error));
}

static bool join_run(Plan *plan, Sink sink, Error *error)
{
    const JoinPlan *join = (const JoinPlan *)plan;
    g_autoptr(Rows) right = rows_collect(join->right, error);
    return right && join_rows(join->left, right, join->match, sink, error);
}

Plan *plan_join(Plan *left, Plan *right, Match match)
{
    static const PlanKind kind = {join_run, NULL, NULL};
    size_t added = match.mode == MATCH_MARK ? 1 : right->column_count;
    PlanColumn *columns = plan_extend_columns(left, added);
    for (size_t i = 0; i < added; i++)
        columns[left->column_count + i] =
            match.mode == MATCH_MARK ? (PlanColumn){.name = "", .type = {TYPE_BOOL, 0}} : right->columns[i];
    JoinPlan join = {{&kind, left->query, columns, left->column_count + added}, left, right, match};
    return arena_copy(left->query->arena, &join, sizeof join);
}
