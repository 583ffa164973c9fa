#include "aggregate/top.h"

#include "aggregate/term.h"

#include <math.h>
#include <stdlib.h>

/* A longer list of leaders would cost more than it saves. */
enum { LEADERS_MAX = 1 << 16, CANDIDATES_MAX = 1 << 14 };

/* The highest scores so far, as a heap with the lowest first. */
typedef struct {
    int64_t *scores;
    size_t count, wanted;
} Leaders;

/* Higher is better either way. It is its own inverse. */
static int64_t score_of(const Top *top, int64_t code)
{
    return top->descending ? code : ~code;
}

static bool is_full(const Leaders *leaders)
{
    return leaders->count == leaders->wanted;
}

static void offer(Leaders *leaders, int64_t score)
{
    int64_t *heap = leaders->scores;
    size_t place = 0;
    if (!is_full(leaders)) {
        for (place = leaders->count++; place > 0 && heap[(place - 1) / 2] > score; place = (place - 1) / 2)
            heap[place] = heap[(place - 1) / 2];
    } else if (score > heap[0]) {
        for (size_t child; (child = 2 * place + 1) < leaders->count; place = child) {
            child += child + 1 < leaders->count && heap[child + 1] < heap[child];
            if (heap[child] >= score)
                break;
            heap[place] = heap[child];
        }
    } else {
        return;
    }
    heap[place] = score;
}

static void offer_all(Leaders *leaders, const Top *top, Codes codes, size_t count)
{
    for (size_t row = 0; row < count; row++)
        if (!codes.nulls || !codes.nulls[row])
            offer(leaders, score_of(top, codes.values[row]));
}

static bool is_worthwhile(const Top *top, uint64_t row_count)
{
    return top->count && top->count <= LEADERS_MAX && top->count < row_count / 2;
}

static const Term *ranking_term(const Plan *plan, uint64_t group_count)
{
    const Top *top = &plan->grouping->top;
    const Term *term = is_worthwhile(top, group_count) ? &plan->terms[top->column] : NULL;
    return term && !term->measure && !term->ranked ? term : NULL;
}

/* A text's first eight bytes stand in for it: a better text never has a worse head. */
static bool read_ranks(const Pass *pass, const Visit *visit, const Operand *value, Arena *scratch, Codes *ranks,
                       size_t *count, Error *error)
{
    Frame *frame = pass_read(pass, visit, scratch, error);
    const Codes *codes = frame ? frame_codes(frame, value) : NULL;
    if (!codes)
        return false;
    *ranks = *codes;
    *count = frame->count;
    if (value->type.kind != TYPE_TEXT)
        return true;
    uint64_t *heads = ARENA_ARRAY(scratch, uint64_t, *count);
    if (!dictionary_digest(value->dictionary, DIGEST_HEAD, codes->values, *count, heads, error))
        return false;
    for (size_t row = 0; row < *count; row++)
        ranks->values[row] = (int64_t)(heads[row] ^ SIGN_BIT);
    return true;
}

typedef struct {
    int64_t best_score;
    size_t visit;
} Prospect;

typedef struct {
    const Pass *pass;
    const Top *top;
    const Operand *value;
    Prospect *prospects; /* for each block of the route */
    Arena **scratches;
} Search;

static bool judge_by_bounds(const Search *search, size_t index, Error *error)
{
    const Visit *visit = &search->pass->route.visits[index];
    BlockBounds bounds;
    if (!table_block_bounds(visit->table, search->value->column, &bounds, error))
        return false;
    int64_t best = (search->top->descending ? bounds.maxs : bounds.mins)[visit->block];
    search->prospects[index] = (Prospect){score_of(search->top, best), index};
    return true;
}

/* The bounds of a block's codes say nothing of its texts. Those of its heads are noted, if all its rows are seen. */
static bool judge_by_reading(void *context, size_t index, unsigned worker, Error *error)
{
    const Search *search = context;
    const Visit *visit = &search->pass->route.visits[index];
    BlockNotes *notes = table_block_notes(visit->table, search->value->column, error);
    if (!notes)
        return false;
    _Atomic int64_t *note = search->top->descending ? &notes[visit->block].greatest : &notes[visit->block].least;
    int64_t best = *note;
    if (!best) {
        Codes ranks;
        size_t count;
        arena_reset(search->scratches[worker]);
        if (!read_ranks(search->pass, visit, search->value, search->scratches[worker], &ranks, &count, error))
            return false;
        Bounds bounds = codes_range(ranks, count);
        best = search->top->descending ? bounds.max : bounds.min;
        if (count == table_block_rows(visit->table, visit->block))
            *note = best;
    }
    search->prospects[index] = (Prospect){score_of(search->top, best), index};
    return true;
}

static bool judge_blocks(Search *search, Error *error)
{
    Task *task = search->pass->operands.task;
    if (search->value->type.kind != TYPE_TEXT) {
        for (size_t i = 0; i < search->pass->route.count; i++)
            if (!judge_by_bounds(search, i, error))
                return false;
        return true;
    }
    g_autoptr(Arena) arena = arena_new(task);
    search->scratches = ARENA_ARRAY(arena, Arena *, task_threads(task));
    for (unsigned worker = 0; worker < task_threads(task); worker++)
        search->scratches[worker] = arena_new_in(arena);
    return task_parallel(task, search->pass->route.count, judge_by_reading, search, error);
}

static int compare_prospects(const void *a, const void *b)
{
    int64_t left = ((const Prospect *)a)->best_score, right = ((const Prospect *)b)->best_score;
    return (left < right) - (left > right);
}

/* Reads blocks from the most promising down, until none can change the leaders. */
static bool find_leaders(const Search *search, Leaders *leaders, Error *error)
{
    const Pass *pass = search->pass;
    Prospect *prospects = arena_copy(pass->operands.arena, search->prospects, pass->route.count * sizeof *prospects);
    qsort(prospects, pass->route.count, sizeof *prospects, compare_prospects);
    g_autoptr(Arena) scratch = arena_new(pass->operands.task);
    for (size_t i = 0; i < pass->route.count; i++, arena_reset(scratch)) {
        if (is_full(leaders) && prospects[i].best_score <= leaders->scores[0])
            break;
        Codes ranks;
        size_t count;
        if (!task_check(pass->operands.task, error) ||
            !read_ranks(pass, &pass->route.visits[prospects[i].visit], search->value, scratch, &ranks, &count, error))
            return false;
        offer_all(leaders, search->top, ranks, count);
    }
    return true;
}

static bool search_leaders(Search *search, Leaders *leaders, Error *error)
{
    Arena *arena = search->pass->operands.arena;
    search->prospects = ARENA_ARRAY(arena, Prospect, search->pass->route.count);
    *leaders = (Leaders){ARENA_ARRAY(arena, int64_t, search->top->count), 0, search->top->count};
    return judge_blocks(search, error) && find_leaders(search, leaders, error);
}

static void keep_promising(Route *route, const Prospect *prospects, int64_t least_score)
{
    Route all = *route;
    route->count = route->row_count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (prospects[i].best_score >= least_score)
            route_keep(route, all.visits[i]);
}

static bool can_rank(const Operand *value)
{
    return value->kind == OPERAND_STORED && (value->type.kind != TYPE_TEXT || dictionary_count(value->dictionary));
}

bool top_narrow_pass(Pass *pass, const Top *top, Operand *value, Error *error)
{
    Operands *operands = &pass->operands;
    if (!can_rank(value) || !is_worthwhile(top, pass->route.row_count))
        return true;
    Search search = {pass, top, .value = value};
    Leaders leaders;
    if (!search_leaders(&search, &leaders, error))
        return false;
    if (!is_full(&leaders))
        return true;
    keep_promising(&pass->route, search.prospects, leaders.scores[0]);
    operands->row_count = pass->route.row_count;
    if (value->type.kind == TYPE_TEXT)
        return true;
    int64_t last = score_of(top, leaders.scores[0]);
    filter_add(
        operands, &pass->filter, value,
        code_set_of_range(operands->arena, top->descending ? last : INT64_MIN, top->descending ? INT64_MAX : last));
    /* The new test may have been joined to one that blocks were known to pass. */
    for (size_t i = 0; i < pass->route.count; i++)
        pass->route.visits[i].settled_tests = 0;
    return true;
}

/* A group may have a row in each run. Its sum can reach that of the last leader only if one of those rows reaches its
 * run's part of that sum. So the keys of such rows are the candidates, and the scan reads just them, in every run. */
typedef struct {
    Pass *pass;
    const Plan *plan;
    Operand *value;
    CodeSet *codes; /* for each key that is stored, in no order */
    size_t count;
} Candidates;

static Route route_of_run(const Pass *pass, const Table *run)
{
    Route route = {.visits = ARENA_ARRAY(pass->operands.arena, Visit, pass->route.count)};
    for (size_t i = 0; i < pass->route.count; i++)
        if (pass->route.visits[i].table == run)
            route_keep(&route, pass->route.visits[i]);
    return route;
}

/* A sum that enough groups are sure to reach, by their rows in the first run; 0 if there is none. */
static bool find_least_sum(const Candidates *candidates, double *least, Error *error)
{
    const Relation *relation = candidates->pass->operands.relation;
    Pass first = *candidates->pass;
    first.route = route_of_run(candidates->pass, relation->runs[0]);
    Search search = {&first, &candidates->plan->grouping->top, .value = candidates->value};
    Leaders leaders;
    if (!search_leaders(&search, &leaders, error))
        return false;
    Int128 sum = is_full(&leaders) ? leaders.scores[0] : 0;
    for (size_t i = 1; i < relation->run_count; i++)
        sum += MIN(table_bounds(relation->runs[i], candidates->value->column).min, 0);
    *least = (double)sum * (1 - 1e-9);
    return true;
}

static bool add_candidates(Candidates *candidates, Frame *frame, int64_t part)
{
    const Codes *values = frame_codes(frame, candidates->value);
    if (!values)
        return false;
    uint8_t *mask = arena_alloc(frame->scratch, frame->count);
    for (size_t row = 0; row < frame->count; row++)
        mask[row] = values->values[row] >= part;
    frame = frame_select(frame, mask);
    candidates->count += frame->count;
    const Keys *keys = &candidates->plan->keys;
    for (size_t i = 0; i < keys->count; i++) {
        if (keys->keys[i].operand->kind != OPERAND_STORED)
            continue;
        const Codes *codes = frame_codes(frame, keys->keys[i].operand);
        CodeSet *set = &candidates->codes[i];
        if (!codes)
            return false;
        for (size_t row = 0; row < frame->count; row++) {
            set->has_null |= codes->nulls && codes->nulls[row];
            ARENA_PUSH(candidates->pass->operands.arena, set->ranges, set->count,
                       (CodeRange){codes->values[row], codes->values[row]});
        }
    }
    return true;
}

static bool search_run(Candidates *candidates, const Table *run, int64_t part, Error *error)
{
    Route route = route_of_run(candidates->pass, run);
    BlockBounds bounds;
    if (!table_block_bounds(run, candidates->value->column, &bounds, error))
        return false;
    g_autoptr(Arena) scratch = arena_new(candidates->pass->operands.task);
    for (size_t i = 0; i < route.count && candidates->count <= CANDIDATES_MAX; i++, arena_reset(scratch)) {
        if (bounds.maxs[route.visits[i].block] < part)
            continue;
        Frame *frame = pass_read(candidates->pass, &route.visits[i], scratch, error);
        if (!frame || !task_check(candidates->pass->operands.task, error) || !add_candidates(candidates, frame, part))
            return false;
    }
    return true;
}

/* Small runs vary more, so they get more than their share. */
static double weight_of(const Table *run, const Operand *value)
{
    return sqrt(fmax((double)table_bounds(run, value->column).max, 1));
}

static bool keep_to_candidates(const Candidates *candidates, Error *error)
{
    Pass *pass = candidates->pass;
    const Keys *keys = &candidates->plan->keys;
    for (size_t i = 0; i < keys->count; i++) {
        if (keys->keys[i].operand->kind != OPERAND_STORED)
            continue;
        CodeSet set = code_set_of_ranges(candidates->codes[i].ranges, candidates->codes[i].count);
        set.has_null = candidates->codes[i].has_null;
        filter_add(&pass->operands, &pass->filter, keys->keys[i].operand, set);
    }
    if (!filter_route(&pass->operands, &pass->filter, &pass->route, error))
        return false;
    pass->operands.row_count = pass->route.row_count;
    for (size_t i = 0; i < pass->filter.count; i++)
        if (!test_prepare(&pass->operands, &pass->filter.tests[i], error))
            return false;
    return true;
}

static bool narrow_to_candidates(Pass *pass, const Plan *plan, Operand *value, Error *error)
{
    const Relation *relation = pass->operands.relation;
    Candidates candidates = {pass, plan, value, .codes = ARENA_NEW(pass->operands.arena, CodeSet, plan->keys.count)};
    double least = 0, weights = 0;
    if (!find_least_sum(&candidates, &least, error))
        return false;
    if (least <= 0)
        return true;
    for (size_t i = 0; i < relation->run_count; i++)
        weights += weight_of(relation->runs[i], value);
    for (size_t i = 0; i < relation->run_count; i++) {
        int64_t part = (int64_t)fmax(least * weight_of(relation->runs[i], value) / weights, 1);
        if (!search_run(&candidates, relation->runs[i], part, error))
            return false;
    }
    return candidates.count > CANDIDATES_MAX || keep_to_candidates(&candidates, error);
}

bool top_narrow_groups(Pass *pass, const Plan *plan, Error *error)
{
    const Top *top = &plan->grouping->top;
    const Term *term = ranking_term(plan, pass->route.row_count);
    if (!term || !plan->rows_seldom_meet || !term->reads_states || term->filter || plan->grouping->filter ||
        (term->input_count > 1 && term->kind != TALLY_FLOAT_SUM))
        return true;
    if (plan->rows_are_groups)
        return top_narrow_pass(pass, top, term->inputs[0], error);
    bool adds_up = term->kind == TALLY_SUM || term->kind == TALLY_COUNT;
    return !adds_up || !top->descending || narrow_to_candidates(pass, plan, term->inputs[0], error);
}

bool top_narrow_rows(const Plan *plan, Word *rows, size_t *count, Arena *arena, Error *error)
{
    const Top *top = &plan->grouping->top;
    const Term *term = ranking_term(plan, *count);
    Vector values;
    if (!term || !term_values(plan, term, rows, *count, arena, &values, error))
        return !term;
    if (values.wide)
        return true;
    Codes codes = {values.integers, values.nulls};
    if (values.type.kind == TYPE_FLOAT)
        codes.values = codes_of_floats(arena, values.reals, *count);
    Leaders leaders = {ARENA_ARRAY(arena, int64_t, top->count), 0, top->count};
    offer_all(&leaders, top, codes, *count);
    if (!is_full(&leaders))
        return true;
    size_t kept = 0, row_words = plan->shape.row_words;
    for (size_t row = 0; row < *count; row++)
        if (!vector_is_null(&values, row) && score_of(top, codes.values[row]) >= leaders.scores[0])
            memmove(rows + kept++ * row_words, rows + row * row_words, row_words * sizeof *rows);
    *count = kept;
    return true;
}
