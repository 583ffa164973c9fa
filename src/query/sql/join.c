/* The hash join. With no keys all right rows are in one chain, which makes it a nested loop. */
#include "query/sql/keys.h"
#include "query/sql/operators.h"

typedef struct {
    Plan plan;
    Plan *left, *right;
    Match match;
} JoinPlan;

/* One run. */
typedef struct {
    const JoinPlan *join;
    Sink sink;
    Arena *scratch;
    const Rows *right;
    KeySet *keys;
    uint32_t *firsts;       /* for each key, its first right row */
    uint32_t *nexts;        /* for each right row, the next with its key */
    uint8_t *right_matched; /* for each right row */

    const Vector *left;
    uint32_t numbers[BATCH_ROWS];
    int64_t left_matched[BATCH_ROWS];
    uint32_t left_rows[BATCH_ROWS], right_rows[BATCH_ROWS]; /* pairs whose keys are equal */
    size_t pair_count;
} Probe;

/* A side with no rows listed is all NULL. */
static Vector *gather_pairs(const Probe *probe, const uint32_t *left_rows, const uint32_t *right_rows, size_t count)
{
    const Plan *left = probe->join->left;
    size_t column_count = left->column_count + probe->right->column_count;
    Vector *columns = ARENA_ARRAY(probe->scratch, Vector, column_count);
    for (size_t i = 0; i < column_count; i++) {
        bool is_left = i < left->column_count;
        const uint32_t *rows = is_left ? left_rows : right_rows;
        const Vector *side = is_left ? probe->left : probe->right->columns;
        size_t column = is_left ? i : i - left->column_count;
        Type type = is_left ? left->columns[i].type : side[column].type;
        columns[i] = rows ? vector_gather(probe->scratch, &side[column], rows, count)
                          : vector_repeat(probe->scratch, (Value){.type = type, .is_null = true}, count);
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
    if (!expr_evaluate(probe->join->match.condition, gather_pairs(probe, probe->left_rows, probe->right_rows, count),
                       count, probe->scratch, &truths, error))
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
    const Match *match = &probe->join->match;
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

static bool pair_up(Probe *probe, uint32_t row, Error *error)
{
    const Match *match = &probe->join->match;
    for (size_t i = 0; i < match->key_count; i++) {
        if (!match->nulls_match[i] && vector_is_null(&probe->left[i], row))
            return true;
    }
    for (uint32_t other = probe->firsts[probe->numbers[row]]; other != KEY_ABSENT; other = probe->nexts[other]) {
        probe->left_rows[probe->pair_count] = row;
        probe->right_rows[probe->pair_count++] = other;
        if (probe->pair_count == BATCH_ROWS && !flush_pairs(probe, error))
            return false;
        if (match->mode == MATCH_MARK && (!match->condition || probe->left_matched[row]))
            break;
    }
    return true;
}

static bool send_marked(Probe *probe, size_t count, Error *error)
{
    size_t left_count = probe->join->left->column_count;
    arena_reset(probe->scratch);
    Vector *columns = ARENA_ARRAY(probe->scratch, Vector, left_count + 1);
    memcpy(columns, probe->left, left_count * sizeof *columns);
    columns[left_count] = (Vector){.type = {TYPE_BOOL, 0}, .integers = probe->left_matched};
    return probe->sink.take(probe->sink.context, columns, count, error);
}

static bool probe_take(void *context, const Vector *columns, size_t count, Error *error)
{
    Probe *probe = context;
    MatchMode mode = probe->join->match.mode;
    probe->left = columns;
    memset(probe->left_matched, 0, count * sizeof *probe->left_matched);
    key_set_find(probe->keys, columns, count, probe->numbers);
    for (uint32_t row = 0; row < count; row++) {
        if (probe->numbers[row] != KEY_ABSENT && !pair_up(probe, row, error))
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

static bool index_right(Probe *probe, Error *error)
{
    const Rows *right = probe->right;
    size_t key_count = probe->join->match.key_count;
    Vector *keys = ARENA_ARRAY(probe->scratch, Vector, key_count);
    for (size_t first = 0; first < right->count; first += BATCH_ROWS) {
        for (size_t i = 0; i < key_count; i++)
            keys[i] = vector_from(&right->columns[i], first);
        if (!key_set_add(probe->keys, keys, MIN(BATCH_ROWS, right->count - first), probe->nexts + first, error))
            return false;
    }
    memset(probe->firsts, 0xFF, right->count * sizeof *probe->firsts);
    for (size_t row = right->count; row-- > 0;) {
        uint32_t *first = &probe->firsts[probe->nexts[row]];
        probe->nexts[row] = *first;
        *first = (uint32_t)row;
    }
    return true;
}

bool join_rows(Plan *left, const Rows *right, Match match, Sink sink, Error *error)
{
    const JoinPlan *join = &(JoinPlan){.left = left, .match = match};
    Task *task = right->task;
    g_autoptr(KeySet) keys = key_set_new(task, left->columns, match.key_count);
    g_autoptr(Arena) scratch = arena_new(task);
    AUTO_MEMORY Probe *probe =
        memory_alloc(task_budget(task), sizeof *probe + right->count * (2 * sizeof(uint32_t) + 1), error);
    if (!probe)
        return false;
    probe->join = join;
    probe->sink = sink;
    probe->scratch = scratch;
    probe->right = right;
    probe->keys = keys;
    probe->firsts = (uint32_t *)(probe + 1);
    probe->nexts = probe->firsts + right->count;
    probe->right_matched = (uint8_t *)(probe->nexts + right->count);
    return index_right(probe, error) && plan_run(join->left, (Sink){probe_take, probe}, error) &&
           (join->match.mode != MATCH_FULL || send_unmatched_right(probe, error));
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
