#include "aggregate/backlog.h"

#include "aggregate/term.h"

enum { CACHED_ROWS = 1 << 15, BACKLOG_ROWS_MAX = 1 << 21, SORTING_BYTES_A_ROW = 48, ROWS_A_SLOT = 4 };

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
    Arena *arrays, *sorting, *arranged, *scratch, *states;
    uint32_t *slots;  /* of each row, where keys are few enough to be counted off... */
    Word *keys;       /* ...and otherwise these, to be sorted */
    Waiting *waiting; /* for each term */
};

static void free_backlog(void *object)
{
    Backlog *backlog = object;
    arena_free(backlog->arrays);
    arena_free(backlog->states);
}

static bool counts_slots(const Backlog *backlog)
{
    uint64_t slot_count = backlog->plan->keys.slot_count;
    return slot_count && slot_count <= backlog->capacity;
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
    size_t least_rows = counts_slots(backlog) ? plan->keys.slot_count * ROWS_A_SLOT : 0;
    backlog->limit = MIN(backlog->capacity, MAX(CACHED_ROWS, least_rows));
    return arena_own(arena, backlog, free_backlog);
}

static bool make_arrays(Backlog *backlog, Error *error)
{
    const Plan *plan = backlog->plan;
    size_t capacity = backlog->capacity;
    Arena *arena = backlog->arrays = arena_new(plan->scan->task);
    backlog->sorting = arena_new_in(arena);
    backlog->arranged = arena_new_in(arena);
    backlog->scratch = arena_new_in(arena);
    if (counts_slots(backlog))
        backlog->slots = arena_try_alloc(arena, capacity * sizeof(uint32_t), error);
    else
        backlog->keys = arena_try_alloc(arena, capacity * plan->shape.key_words * sizeof(Word), error);
    bool made = backlog->slots || backlog->keys;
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

/* Codes were given out in the order of the rows, so their texts are far quicker to reach now than once in groups. */
static bool is_hashed_early(const Term *term)
{
    return term->measure->takes_hashes && term->inputs[0]->dictionary;
}

static bool add_term(Backlog *backlog, const Term *term, Waiting *waiting, Frame *frame)
{
    size_t first = backlog->count, count = frame->count;
    const uint8_t *skipped;
    if (!term_skipped_rows(term, frame, &skipped))
        return false;
    if (term->reads_states && !table_read_blobs(frame->table, frame->block, term->state_column, frame_rows(frame),
                                                count, backlog->states, waiting->states + first, frame->error))
        return false;
    for (size_t input = 0; input < term->input_count; input++) {
        const Codes *codes = frame_codes(frame, term->inputs[input]);
        int64_t *room = waiting->inputs[input] + first;
        if (!codes)
            return false;
        if (!is_hashed_early(term))
            memcpy(room, codes->values, count * sizeof *room);
        else if (dictionary_count(term->inputs[0]->dictionary) &&
                 !dictionary_digest(term->inputs[0]->dictionary, DIGEST_HASH, codes->values, count, (uint64_t *)room,
                                    frame->error))
            return false;
        skipped = skip_nulls(frame, skipped, codes->nulls);
    }
    if (skipped)
        memcpy(waiting->skipped + first, skipped, count);
    else
        memset(waiting->skipped + first, 0, count);
    waiting->skips_any |= skipped != NULL;
    return true;
}

typedef struct {
    uint32_t *places; /* where each row goes, to lie with its group; NULL if there is one group */
    uint32_t *starts; /* the place at which each group begins, and where the last ends */
    Word *rows;
    size_t count;
} Groups;

static bool make_rows(const Backlog *backlog, Groups *groups, Error *error)
{
    size_t bytes = groups->count * backlog->plan->shape.row_words * sizeof(Word);
    groups->starts[groups->count] = (uint32_t)backlog->count;
    groups->rows = arena_try_alloc(backlog->sorting, bytes, error);
    return groups->rows && memset(groups->rows, 0, bytes);
}

static bool group_by_sorting(const Backlog *backlog, Groups *groups, Error *error)
{
    const Word *keys = backlog->keys;
    size_t key_words = backlog->plan->shape.key_words, row_words = backlog->plan->shape.row_words;
    const uint32_t *order = rows_order(keys, backlog->count, (Shape){key_words, key_words}, backlog->sorting, error);
    uint32_t *room = order ? arena_try_alloc(backlog->sorting, (2 * backlog->count + 1) * sizeof *room, error) : NULL;
    if (!room || !task_fault_in(backlog->plan->scan->task, room, backlog->count * sizeof *room, error))
        return false;
    *groups = (Groups){.places = room, .starts = room + backlog->count};
    for (uint32_t i = 0; i < backlog->count; i++) {
        if (!task_check_at(backlog->plan->scan->task, i, error))
            return false;
        groups->places[order[i]] = i;
        if (i == 0 || key_compare(keys + order[i] * key_words, keys + order[i - 1] * key_words, key_words))
            groups->starts[groups->count++] = i;
    }
    if (!task_check(backlog->plan->scan->task, error) || !make_rows(backlog, groups, error))
        return false;
    for (size_t group = 0; group < groups->count; group++)
        words_copy(groups->rows + group * row_words, keys + order[groups->starts[group]] * key_words, key_words);
    return true;
}

/* The rows' places take the room of their slots. */
static bool group_by_counting(const Backlog *backlog, Groups *groups, Error *error)
{
    const Plan *plan = backlog->plan;
    size_t slot_count = plan->keys.slot_count, count = backlog->count;
    uint32_t *slots = backlog->slots,
             *next = arena_try_alloc(backlog->sorting, 3 * (slot_count + 1) * sizeof *next, error);
    if (!next)
        return false;
    memset(next, 0, slot_count * sizeof *next);
    next[0] = slot_count == 1 ? (uint32_t)count : 0;
    for (size_t row = 0; slot_count > 1 && row < count; row++)
        next[slots[row]]++;
    *groups = (Groups){.starts = next + slot_count};
    uint32_t *filled_slots = groups->starts + slot_count + 1;
    for (uint32_t slot = 0, start = 0; slot < slot_count; slot++) {
        uint32_t size = next[slot];
        filled_slots[groups->count] = slot;
        groups->starts[groups->count] = next[slot] = start;
        groups->count += size > 0;
        start += size;
    }
    groups->places = groups->count > 1 ? slots : NULL;
    for (size_t row = 0; groups->places && row < count; row++)
        slots[row] = next[slots[row]]++;
    if (!make_rows(backlog, groups, error))
        return false;
    keys_of_slots(&plan->keys, filled_slots, groups->count, groups->rows, plan->shape.row_words);
    return true;
}

/* Inlined, so that the size is a constant. */
static inline __attribute__((always_inline)) bool arrange(const Groups *groups, void *items_at, size_t item_bytes,
                                                          Arena *arena, Error *error)
{
    const char *items = *(void **)items_at;
    const uint32_t *places = groups->places;
    size_t count = groups->starts[groups->count];
    if (!items || !places)
        return true;
    char *arranged = *(void **)items_at = arena_try_alloc(arena, count * item_bytes, error);
    if (!arranged || !task_fault_in(arena_task(arena), arranged, count * item_bytes, error))
        return false;
    for (size_t row = 0; row < count; row++)
        memcpy(arranged + places[row] * item_bytes, items + row * item_bytes, item_bytes);
    return task_check(arena_task(arena), error);
}

/* The same, in order of the groups. */
static bool arrange_waiting(const Groups *groups, Waiting *waiting, Arena *arena, Error *error)
{
    for (size_t i = 0; i < MEASURE_INPUTS_MAX; i++)
        if (!arrange(groups, (void *)&waiting->inputs[i], sizeof(int64_t), arena, error))
            return false;
    return arrange(groups, (void *)&waiting->states, sizeof(Slice), arena, error) &&
           (!waiting->skips_any || arrange(groups, (void *)&waiting->skipped, 1, arena, error));
}

static StateList list_states(const Waiting *waiting, size_t first, size_t end, Arena *arena)
{
    StateList list = {ARENA_ARRAY(arena, Slice, end - first), 0};
    for (size_t row = first; row < end; row++)
        if (waiting->states[row].length && !(waiting->skips_any && waiting->skipped[row]))
            list.states[list.count++] = waiting->states[row];
    return list;
}

static size_t drop_skipped(int64_t *codes, const uint8_t *skipped, size_t count)
{
    size_t kept = 0;
    for (size_t row = 0; row < count; row++) {
        codes[kept] = codes[row];
        kept += !skipped[row];
    }
    return kept;
}

static bool reduce(const Term *term, const Waiting *waiting, size_t first, size_t end, const MeasureCall *call,
                   StateList *list, Error *error)
{
    MeasureInput inputs[MEASURE_INPUTS_MAX];
    size_t count = end - first;
    for (size_t i = 0; i < term->input_count; i++) {
        inputs[i] =
            (MeasureInput){waiting->inputs[i] + first, is_hashed_early(term) ? NULL : term->inputs[i]->dictionary};
        if (waiting->skips_any)
            count = drop_skipped(inputs[i].codes, waiting->skipped + first, end - first);
    }
    if (count == 0)
        return true;
    list->states = ARENA_ARRAY(call->results, Slice, 1);
    if (!term->measure->reduce(call, inputs, count, list->states, error))
        return false;
    list->count = list->states->length > 0;
    return true;
}

static bool flush_term(const Backlog *backlog, const Term *term, Waiting waiting, const Groups *groups, Error *error)
{
    Task *task = backlog->plan->scan->task;
    MeasureCall call = {term->expr, task, backlog->scratch, backlog->states};
    arena_reset(backlog->arranged);
    if (!arrange_waiting(groups, &waiting, backlog->arranged, error))
        return false;
    for (size_t group = 0, checked = 0; group < groups->count; group++, arena_reset(call.scratch)) {
        size_t first = groups->starts[group], end = groups->starts[group + 1];
        StateList *list = term_list(term, groups->rows + group * backlog->plan->shape.row_words);
        if (term->reads_states)
            *list = list_states(&waiting, first, end, backlog->states);
        else if (!reduce(term, &waiting, first, end, &call, list, error))
            return false;
        if (end - checked >= BATCH_ROWS && (checked = end, !task_check(task, error)))
            return false;
    }
    return true;
}

static bool make_run(Backlog *backlog, Error *error)
{
    const Plan *plan = backlog->plan;
    Groups groups;
    if (!(backlog->slots ? group_by_counting : group_by_sorting)(backlog, &groups, error))
        return false;
    for (size_t i = 0; i < plan->term_count; i++) {
        if (plan->terms[i].measure && !flush_term(backlog, &plan->terms[i], backlog->waiting[i], &groups, error))
            return false;
        backlog->waiting[i].skips_any = false;
    }
    if (arena_used_bytes(backlog->states) + groups.count * plan->shape.row_words * sizeof(Word) > backlog->count / 4)
        backlog->limit = MIN(backlog->capacity, backlog->limit * 8);
    backlog->count = 0;
    bool added = runs_add(backlog->runs, groups.rows, groups.count, g_steal_pointer(&backlog->states), error);
    arena_reset(backlog->sorting);
    return added;
}

static bool add_keys(const Backlog *backlog, Frame *frame, const Word *keys)
{
    const Keys *planned = &backlog->plan->keys;
    if (backlog->slots) {
        const uint32_t *slots = keys_slots(planned, frame);
        return slots && memcpy(backlog->slots + backlog->count, slots, frame->count * sizeof *slots);
    }
    keys = keys ? keys : keys_pack(planned, frame);
    size_t key_words = planned->word_count;
    return keys && memcpy(backlog->keys + backlog->count * key_words, keys, frame->count * key_words * sizeof *keys);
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
    if (!add_keys(backlog, frame, keys))
        return false;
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
