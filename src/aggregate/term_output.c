#include "aggregate/term.h"

/* Below this, waking another thread costs more than it saves. */
enum { PARALLEL_STATE_BYTES = 256 << 10 };

/* Numbers are wide only if one needs it. A minimum or maximum of floats is still in codes. */
static bool read_tally(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena, Vector *values,
                       Error *error)
{
    const Tally *tally = &tallies[term->kind];
    bool is_float_sum = term->kind == TALLY_FLOAT_SUM;
    Type type = is_float_sum || type_is_exact(term->expr->type) ? term->expr->type : (Type){.kind = TYPE_INT};
    *values = vector_new(arena, type, tally->words > 1 && !is_float_sum, is_float_sum ? 2 * count : count);
    values->nulls = arena_alloc(arena, count);
    if (!tally->read((States){(Word *)rows + term->word, plan->shape.row_words}, count, values)) {
        error_set(error, ERROR_LIMIT, "%s has more than 38 digits", expr_text(arena, term->expr));
        return error_hint(error, "cast what is summed to float");
    }
    if (!memchr(values->nulls, 1, count))
        values->nulls = NULL;
    int64_t *numbers;
    if (values->wide && narrow_numbers(values, count, arena, &numbers, error))
        *values = (Vector){.type = type, .integers = numbers, .nulls = values->nulls};
    return true;
}

static bool decode_ranks(const Plan *plan, const Term *term, size_t count, Arena *arena, Vector *values, Error *error)
{
    const uint32_t *sorted = dictionary_sorted_codes(term->ranked, plan->scan->task, error);
    int64_t *codes = values->integers;
    for (size_t row = 0; sorted && row < count; row++)
        codes[row] = vector_is_null(values, row) ? 0 : sorted[codes[row]];
    values->texts = ARENA_ARRAY(arena, Slice, count);
    return sorted && dictionary_decode(term->ranked, codes, values->nulls, count, values->texts, error);
}

static bool tally_values(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena,
                         Vector *values, Error *error)
{
    if (!read_tally(plan, term, rows, count, arena, values, error))
        return false;
    if (term->expr->type.kind == TYPE_FLOAT && term->kind != TALLY_FLOAT_SUM)
        values->reals = codes_to_floats(arena, values->integers, count);
    values->type = term->expr->type;
    return !term->ranked || decode_ranks(plan, term, count, arena, values, error);
}

static bool tally_cells(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena, Cells *cells,
                        Error *error)
{
    Vector values;
    if (!read_tally(plan, term, rows, count, arena, &values, error))
        return false;
    if (state_column_count(term->expr) == 1) {
        int64_t *codes;
        bool fits = narrow_numbers(&values, count, arena, &codes, error);
        cells[0] = (Cells){.codes = codes, .nulls = values.nulls};
        return fits;
    }
    bool is_plain = !values.wide && term->kind != TALLY_FLOAT_SUM;
    int64_t *low = is_plain ? values.integers : ARENA_ARRAY(arena, int64_t, count);
    int64_t *high = ARENA_NEW(arena, int64_t, count);
    for (size_t row = 0; !is_plain && row < count; row++) {
        low[row] = values.wide ? (int64_t)values.wides[row] : float_to_code(values.reals[row]);
        high[row] =
            values.wide ? (int64_t)((values.wides[row] - low[row]) >> 64) : float_to_code(values.reals[count + row]);
    }
    cells[0] = (Cells){.codes = low, .nulls = values.nulls};
    cells[1] = (Cells){.codes = high};
    return true;
}

/* A measure's work on each of some groups, with what each worker allocates from. */
typedef struct {
    const Plan *plan;
    const Term *term;
    const Word *rows;
    MeasureCall *calls;
    Slice *states; /* one of these two is filled */
    Value *values;
} MeasureWork;

static bool work_on_group(void *context, size_t row, unsigned worker, Error *error)
{
    const MeasureWork *work = context;
    const Measure *measure = work->term->measure;
    const StateList *list = term_list(work->term, work->rows + row * work->plan->shape.row_words);
    const MeasureCall *call = &work->calls[worker];
    arena_reset(call->scratch);
    if (!work->states)
        return measure->finish(call, list->states, list->count, &work->values[row], error);
    if (list->count > 1)
        return measure->merge(call, list->states, list->count, &work->states[row], error);
    work->states[row] = list->count ? list->states[0] : slice_of("");
    return true;
}

static bool is_worth_threads(const MeasureWork *work, size_t count)
{
    size_t bytes = 0;
    for (size_t row = 0; row < count && bytes < PARALLEL_STATE_BYTES; row++) {
        const StateList *list = term_list(work->term, work->rows + row * work->plan->shape.row_words);
        for (size_t i = 0; i < list->count; i++)
            bytes += list->states[i].length;
    }
    return bytes >= PARALLEL_STATE_BYTES;
}

static bool work_on_groups(MeasureWork work, size_t count, Arena *arena, Error *error)
{
    Task *task = work.plan->scan->task;
    unsigned workers = is_worth_threads(&work, count) ? task_threads(task) : 1;
    work.calls = ARENA_ARRAY(arena, MeasureCall, workers);
    for (unsigned i = 0; i < workers; i++)
        work.calls[i] = (MeasureCall){work.term->expr, task, arena_new_in(arena), arena_new_in(arena)};
    if (workers > 1)
        return task_parallel(task, count, work_on_group, &work, error);
    for (size_t row = 0; row < count; row++)
        if (!work_on_group(&work, row, 0, error))
            return false;
    return true;
}

bool term_merged_states(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena,
                        Slice **states, Error *error)
{
    *states = ARENA_ARRAY(arena, Slice, count);
    return work_on_groups((MeasureWork){plan, term, rows, .states = *states}, count, arena, error);
}

static bool finish_moments(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena,
                           Value *finished, Error *error)
{
    const Measure *measure = measure_find(term->expr);
    MeasureCall call = {term->expr, plan->scan->task, arena, arena};
    for (size_t row = 0; row < count; row++) {
        const Word *words = rows + row * plan->shape.row_words + term->word;
        Slice state = {(const char *)words, tallies[term->kind].words * sizeof *words};
        if (!measure->finish(&call, &state, words[0] != 0, &finished[row], error))
            return false;
    }
    return true;
}

static bool measure_values(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena,
                           Vector *values, Error *error)
{
    Value *finished = ARENA_ARRAY(arena, Value, count);
    if (!(term->measure ? work_on_groups((MeasureWork){plan, term, rows, .values = finished}, count, arena, error)
                        : finish_moments(plan, term, rows, count, arena, finished, error)))
        return false;
    *values = vector_new(arena, term->expr->type, false, count);
    values->nulls = arena_alloc(arena, count);
    for (size_t row = 0; row < count; row++)
        vector_store(values, row, &finished[row]);
    if (!memchr(values->nulls, 1, count))
        values->nulls = NULL;
    return true;
}

static bool measure_cells(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena,
                          Cells *cells, Error *error)
{
    Slice *states;
    if (!term_merged_states(plan, term, rows, count, arena, &states, error))
        return false;
    cells[0] = (Cells){.blobs = states};
    if (!term->measure->stores_value)
        return true;
    int64_t *codes = ARENA_ARRAY(arena, int64_t, count);
    MeasureCall call = {term->expr, plan->scan->task, arena_new_in(arena), arena};
    for (size_t row = 0; row < count; row++, arena_reset(call.scratch)) {
        Value value;
        if (!term->measure->finish(&call, &states[row], states[row].length > 0, &value, error))
            return false;
        codes[row] = (int64_t)value.integer;
    }
    cells[1] = (Cells){.codes = codes};
    return true;
}

bool term_values(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena, Vector *values,
                 Error *error)
{
    return (term->measure || !tallies[term->kind].read ? measure_values : tally_values)(plan, term, rows, count, arena,
                                                                                        values, error);
}

bool term_cells(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena, Cells *cells,
                Error *error)
{
    return (term->measure ? measure_cells : tally_cells)(plan, term, rows, count, arena, cells, error);
}
