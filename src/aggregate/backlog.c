#include "aggregate/backlog.h"

#include "aggregate/term.h"

enum { CACHED_ROWS = 1 << 15, BACKLOG_ROWS_MAX = 1 << 21, SORTING_BYTES_A_ROW = 24 };

/* What waits for one term: its inputs, or the states of a rollup's rows. */
typedef struct {
    int64_t *inputs[MEASURE_INPUTS_MAX];
    Slice *states;
    uint8_t *skipped;
    bool skips_any;
} Waiting;

struct Backlog {
    const Plan *plan;
    Runs *runs;
    size_t memory_bytes, capacity, count;
    size_t limit; /* fits the cache at first, and grows to `capacity` while runs come out large */
    Arena *arrays, *sorting, *states;
    Word *keys;
    Waiting *waiting; /* for each term */
};

static void free_backlog(void *object)
{
    Backlog *backlog = object;
    arena_free(backlog->arrays);
    arena_free(backlog->states);
}

Backlog *backlog_new(const Plan *plan, Runs *runs, size_t memory_bytes, Arena *arena)
{
    /* In the worst case each row is a group, which takes a row of words, its sorted copy, and a state for each. */
    size_t row_bytes = SORTING_BYTES_A_ROW + (plan->shape.key_words + plan->shape.row_words) * sizeof(Word);
    for (const Term *term = plan->terms; term < plan->terms + plan->term_count; term++)
        row_bytes += term->measure ? sizeof(Slice) + 1 : 0;
    Backlog *backlog = ARENA_NEW(arena, Backlog, 1);
    *backlog = (Backlog){
        .plan = plan,
        .runs = runs,
        .memory_bytes = memory_bytes,
        .capacity = MIN(plan->operands->row_count, CLAMP(memory_bytes / 2 / row_bytes, BATCH_ROWS, BACKLOG_ROWS_MAX)),
        .waiting = ARENA_NEW(arena, Waiting, plan->term_count),
    };
    backlog->limit = MIN(backlog->capacity, CACHED_ROWS);
    return arena_own(arena, backlog, free_backlog);
}

static bool make_arrays(Backlog *backlog, Error *error)
{
    const Plan *plan = backlog->plan;
    size_t capacity = backlog->capacity;
    Arena *arena = backlog->arrays = arena_new(plan->scan->task);
    backlog->sorting = arena_new_in(arena);
    bool made = (backlog->keys = arena_try_alloc(arena, capacity * plan->shape.key_words * sizeof(Word), error));
    for (size_t i = 0; made && i < plan->term_count; i++) {
        const Term *term = &plan->terms[i];
        Waiting *waiting = &backlog->waiting[i];
        if (!term->measure)
            continue;
        made = (waiting->skipped = arena_try_alloc(arena, capacity, error));
        if (made && term->reads_states)
            made = (waiting->states = arena_try_alloc(arena, capacity * sizeof(Slice), error));
        for (size_t input = 0; made && input < term->input_count; input++)
            made = (waiting->inputs[input] = arena_try_alloc(arena, capacity * sizeof(int64_t), error));
    }
    return made;
}

static bool add_term(Backlog *backlog, const Term *term, Waiting *waiting, Frame *frame)
{
    size_t first = backlog->count, count = frame->count;
    uint8_t *skipped;
    if (!term_skipped_rows(term, frame, &skipped))
        return false;
    if (term->reads_states && !table_read_blobs(frame->table, frame->block, term->state_column, frame->rows, count,
                                                backlog->states, waiting->states + first, frame->error))
        return false;
    for (size_t input = 0; input < term->input_count; input++) {
        const Codes *codes = frame_codes(frame, term->inputs[input]);
        if (!codes)
            return false;
        memcpy(waiting->inputs[input] + first, codes->values, count * sizeof(int64_t));
        skip_nulls(frame, codes->nulls, &skipped);
    }
    if (skipped)
        memcpy(waiting->skipped + first, skipped, count);
    else
        memset(waiting->skipped + first, 0, count);
    waiting->skips_any |= skipped != NULL;
    return true;
}

/* The rows of one group, by their places in the backlog. */
typedef struct {
    const uint32_t *places;
    size_t count;
} Members;

static Members drop_skipped(const Waiting *waiting, Members members, Arena *scratch)
{
    if (!waiting->skips_any)
        return members;
    uint32_t *kept = ARENA_ARRAY(scratch, uint32_t, members.count);
    size_t count = 0;
    for (size_t i = 0; i < members.count; i++) {
        kept[count] = members.places[i];
        count += !waiting->skipped[members.places[i]];
    }
    return (Members){kept, count};
}

static StateList list_states(const Waiting *waiting, Members members, Arena *arena)
{
    StateList list = {ARENA_ARRAY(arena, Slice, members.count), 0};
    for (size_t i = 0; i < members.count; i++)
        if (waiting->states[members.places[i]].length)
            list.states[list.count++] = waiting->states[members.places[i]];
    return list;
}

static bool reduce(const Term *term, const Waiting *waiting, Members members, const MeasureCall *call, StateList *list,
                   Error *error)
{
    MeasureInput inputs[MEASURE_INPUTS_MAX];
    for (size_t i = 0; i < term->input_count; i++) {
        Codes codes = codes_gather(call->scratch, (Codes){waiting->inputs[i], NULL}, members.places, members.count);
        inputs[i] = (MeasureInput){codes.values, term->inputs[i]->dictionary};
    }
    list->states = ARENA_ARRAY(call->results, Slice, 1);
    if (!term->measure->reduce(call, inputs, members.count, list->states, error))
        return false;
    list->count = list->states->length > 0;
    return true;
}

typedef struct {
    const uint32_t *order;
    uint32_t *starts; /* where each group begins in `order`, and where the last ends */
    Word *rows;
    size_t count;
} Groups;

static bool find_groups(const Backlog *backlog, Arena *arena, Groups *groups, Error *error)
{
    Shape shape = backlog->plan->shape;
    size_t key_words = shape.key_words;
    *groups = (Groups){.order = rows_order(backlog->keys, backlog->count, (Shape){key_words, key_words}, arena, error)};
    if (!groups->order || !(groups->starts = arena_try_alloc(arena, (backlog->count + 1) * sizeof(uint32_t), error)))
        return false;
    const Word *keys = backlog->keys;
    const uint32_t *order = groups->order;
    for (uint32_t i = 0; i < backlog->count; i++)
        if (i == 0 || key_compare(keys + order[i] * key_words, keys + order[i - 1] * key_words, key_words))
            groups->starts[groups->count++] = i;
    groups->starts[groups->count] = (uint32_t)backlog->count;
    groups->rows = arena_try_alloc(arena, groups->count * shape.row_words * sizeof(Word), error);
    if (!groups->rows)
        return false;
    memset(groups->rows, 0, groups->count * shape.row_words * sizeof(Word));
    for (size_t group = 0; group < groups->count; group++)
        words_copy(groups->rows + group * shape.row_words, keys + order[groups->starts[group]] * key_words, key_words);
    return true;
}

static bool flush_term(const Backlog *backlog, const Term *term, Waiting *waiting, const Groups *groups, Error *error)
{
    Task *task = backlog->plan->scan->task;
    g_autoptr(Arena) scratch = arena_new(task);
    MeasureCall call = {term->expr, task, scratch, backlog->states};
    for (size_t group = 0, checked = 0; group < groups->count; group++, arena_reset(scratch)) {
        size_t start = groups->starts[group];
        Members members =
            drop_skipped(waiting, (Members){groups->order + start, groups->starts[group + 1] - start}, scratch);
        StateList *list = term_list(term, groups->rows + group * backlog->plan->shape.row_words);
        if (term->reads_states)
            *list = list_states(waiting, members, backlog->states);
        else if (members.count && !reduce(term, waiting, members, &call, list, error))
            return false;
        if (start - checked >= BATCH_ROWS && (checked = start, !task_check(task, error)))
            return false;
    }
    waiting->skips_any = false;
    return true;
}

static bool make_run(Backlog *backlog, Error *error)
{
    const Plan *plan = backlog->plan;
    Groups groups;
    if (!find_groups(backlog, backlog->sorting, &groups, error))
        return false;
    for (size_t i = 0; i < plan->term_count; i++)
        if (plan->terms[i].measure && !flush_term(backlog, &plan->terms[i], &backlog->waiting[i], &groups, error))
            return false;
    if (arena_used_bytes(backlog->states) + groups.count * plan->shape.row_words * sizeof(Word) > backlog->count / 4)
        backlog->limit = MIN(backlog->capacity, backlog->limit * 8);
    backlog->count = 0;
    bool added = runs_add(backlog->runs, groups.rows, groups.count, g_steal_pointer(&backlog->states), error);
    arena_reset(backlog->sorting);
    return added;
}

bool backlog_add(Backlog *backlog, Frame *frame, const Word *keys)
{
    const Plan *plan = backlog->plan;
    bool is_full = backlog->count + frame->count > backlog->limit ||
                   (backlog->states && arena_used_bytes(backlog->states) > backlog->memory_bytes / 4);
    if ((is_full && !make_run(backlog, frame->error)) || (!backlog->arrays && !make_arrays(backlog, frame->error)))
        return false;
    if (!backlog->states)
        backlog->states = arena_new(plan->scan->task);
    size_t key_words = plan->shape.key_words;
    memcpy(backlog->keys + backlog->count * key_words, keys, frame->count * key_words * sizeof *keys);
    for (size_t i = 0; i < plan->term_count; i++)
        if (plan->terms[i].measure && !add_term(backlog, &plan->terms[i], &backlog->waiting[i], frame))
            return false;
    backlog->count += frame->count;
    return true;
}

bool backlog_flush(Backlog *backlog, Error *error)
{
    bool flushed = !backlog->count || make_run(backlog, error);
    arena_free(g_steal_pointer(&backlog->arrays));
    return flushed;
}
