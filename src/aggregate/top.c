#include "aggregate/top.h"

#include "aggregate/term.h"

#include <stdlib.h>

/* A longer list of leaders would cost more than it saves. */
enum { LEADERS_MAX = 1 << 16 };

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
    return is_worthwhile(top, group_count) && !plan->terms[top->column].measure ? &plan->terms[top->column] : NULL;
}

typedef struct {
    int64_t best_score;
    const Visit *visit;
} Prospect;

static int compare_prospects(const void *a, const void *b)
{
    int64_t left = ((const Prospect *)a)->best_score, right = ((const Prospect *)b)->best_score;
    return (left < right) - (left > right);
}

static Prospect *list_prospects(const Top *top, const Operand *value, const Route *route, Arena *arena, Error *error)
{
    Prospect *prospects = ARENA_ARRAY(arena, Prospect, route->count);
    for (size_t i = 0; i < route->count; i++) {
        const Visit *visit = &route->visits[i];
        BlockBounds bounds;
        if (!table_block_bounds(visit->table, value->column, &bounds, error))
            return NULL;
        prospects[i] = (Prospect){score_of(top, (top->descending ? bounds.maxs : bounds.mins)[visit->block]), visit};
    }
    qsort(prospects, route->count, sizeof *prospects, compare_prospects);
    return prospects;
}

/* Reads blocks from the most promising down, until none can change the leaders. */
static bool find_leaders(const Pass *pass, const Top *top, const Operand *value, Leaders *leaders, Error *error)
{
    const Prospect *prospects = list_prospects(top, value, &pass->route, pass->operands.arena, error);
    if (!prospects)
        return false;
    g_autoptr(Arena) scratch = arena_new(pass->operands.task);
    for (size_t i = 0; i < pass->route.count; i++, arena_reset(scratch)) {
        if (is_full(leaders) && prospects[i].best_score <= leaders->scores[0])
            break;
        Frame *frame = pass_read(pass, prospects[i].visit, scratch, error);
        const Codes *codes = frame ? frame_codes(frame, value) : NULL;
        if (!codes || !task_check(pass->operands.task, error))
            return false;
        offer_all(leaders, top, *codes, frame->count);
    }
    return true;
}

bool top_narrow_pass(Pass *pass, const Top *top, Operand *value, Error *error)
{
    Operands *operands = &pass->operands;
    if (value->kind != OPERAND_STORED || value->type.kind == TYPE_TEXT || !is_worthwhile(top, pass->route.row_count))
        return true;
    Leaders leaders = {ARENA_ARRAY(operands->arena, int64_t, top->count), 0, top->count};
    if (!find_leaders(pass, top, value, &leaders, error))
        return false;
    if (!is_full(&leaders))
        return true;
    int64_t last = score_of(top, leaders.scores[0]);
    CodeSet leading =
        code_set_of_range(operands->arena, top->descending ? last : INT64_MIN, top->descending ? INT64_MAX : last);
    filter_add(operands, &pass->filter, value, leading);
    if (!filter_route(operands, &pass->filter, &pass->route, error))
        return false;
    operands->row_count = pass->route.row_count;
    return true;
}

bool top_narrow_groups(Pass *pass, const Plan *plan, Error *error)
{
    const Term *term = ranking_term(plan, pass->route.row_count);
    if (!term || !plan->rows_are_groups || !term->reads_states || term->filter || plan->grouping->filter ||
        (term->input_count > 1 && term->kind != TALLY_FLOAT_SUM))
        return true;
    return top_narrow_pass(pass, &plan->grouping->top, term->inputs[0], error);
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
