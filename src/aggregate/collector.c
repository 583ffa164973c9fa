#include "aggregate/collector.h"

#include "aggregate/backlog.h"
#include "aggregate/stretches.h"

enum {
    /* Clearing and searching this many empty slots costs about as much as hashing one row. */
    SLOTS_A_ROW = 8,
    SPARSE_SLOTS_MAX = 1 << 23, /* more than these must be fresh pages, which cost far more */
    SLOTS_ALWAYS = 1024,
    /* Slots become runs in pieces that are sorted within the cache, and that need little memory beside them. */
    PIECE_SLOTS = 1 << 18,
    TABLE_BYTES_MAX = 256 << 20,
    LIST_ROWS_MAX = 1 << 17,
    INCREMENT_ROWS_MAX = 1 << 21,
};

typedef enum {
    METHOD_NONE, /* there are only measures */
    METHOD_SLOTS,
    METHOD_HASH,
    METHOD_LIST, /* a row for each input, where few would meet in a hash table */
} Method;

typedef struct {
    _Alignas(64) Arena *arena;
    Word *slots;
    RowTable table; /* a list uses it without hashing */
    Backlog *backlog;
    Headroom *headroom; /* for each term */
} Share;

struct Collector {
    const Plan *plan;
    Method method;
    bool tries_stretches;
    Runs *runs;
    size_t share_bytes;
    Share *shares;
    unsigned share_count;
};

static void free_collector(void *object)
{
    Collector *collector = object;
    for (Share *share = collector->shares; share && share < collector->shares + collector->share_count; share++) {
        memory_free(share->slots);
        row_table_clear(&share->table);
        arena_free(share->arena);
    }
    g_aligned_free(collector->shares);
}

static size_t slots_bytes(const Plan *plan)
{
    return plan->keys.slot_count * plan->tally_words * sizeof(Word);
}

/* Its rows are few beside the keys that they may have, so sorting them costs less than the fresh memory of a table. */
static bool is_increment(const Plan *plan)
{
    return plan->grouping->writer && !plan->operands->relation->is_rollup &&
           plan->operands->row_count <= INCREMENT_ROWS_MAX && plan->keys.slot_count > plan->operands->row_count;
}

static bool suits_list(const Plan *plan)
{
    return plan->rows_seldom_meet || is_increment(plan);
}

static bool suits_slots(const Plan *plan, unsigned workers)
{
    uint64_t rows = plan->operands->row_count;
    uint64_t worthwhile =
        suits_list(plan) ? rows / workers : MIN(rows * SLOTS_A_ROW / workers, MAX(rows, SPARSE_SLOTS_MAX));
    return plan->keys.slot_count && plan->keys.slot_count <= worthwhile + SLOTS_ALWAYS;
}

size_t collector_wanted_bytes(const Plan *plan, unsigned workers)
{
    size_t row_bytes = (plan->shape.row_words + 1) * sizeof(Word);
    if (!plan->measure_count && suits_slots(plan, workers))
        return plan->keys.slot_count * (2 * workers * MAX(plan->tally_words, 1) * sizeof(Word) + row_bytes);
    return MIN(plan->operands->row_count * row_bytes * 4, (size_t)TABLE_BYTES_MAX);
}

static Method choose_method(Plan *plan, size_t memory_bytes, unsigned *workers)
{
    if (plan->measure_count && !plan->tally_words)
        return METHOD_NONE;
    if (suits_slots(plan, *workers)) {
        plan_mark_presence(plan);
        size_t arrays = memory_bytes / 8 * 7 / slots_bytes(plan);
        if (arrays * 2 >= *workers) {
            *workers = (unsigned)MIN(*workers, arrays);
            return METHOD_SLOTS;
        }
    }
    return suits_list(plan) ? METHOD_LIST : METHOD_HASH;
}

Collector *collector_new(Plan *plan, size_t memory_bytes, unsigned *workers, Arena *arena)
{
    Collector *collector = ARENA_NEW(arena, Collector, 1);
    collector->plan = plan;
    collector->method = choose_method(plan, memory_bytes, workers);
    collector->tries_stretches = collector->method == METHOD_SLOTS && stretches_suit(plan);
    if (collector->method == METHOD_SLOTS)
        memory_bytes -= slots_bytes(plan) * *workers;
    collector->runs = runs_new(plan, memory_bytes / 3, arena);
    collector->share_bytes = memory_bytes / 3 * 2 / *workers;
    collector->share_count = *workers;
    collector->shares = g_aligned_alloc0(*workers, sizeof(Share), _Alignof(Share));
    return arena_own(arena, collector, free_collector);
}

static bool start_share(const Collector *collector, Share *share, Error *error)
{
    const Plan *plan = collector->plan;
    Budget *budget = task_budget(plan->scan->task);
    share->arena = arena_new(plan->scan->task);
    share->table = (RowTable){.shape = plan->shape, .task = plan->scan->task};
    share->headroom = ARENA_ARRAY(share->arena, Headroom, plan->term_count);
    for (size_t i = 0; i < plan->term_count; i++)
        share->headroom[i] = (Headroom){.magnitude_left = (NARROW_MAGNITUDE_LIMIT - 1) / collector->share_count};
    if (plan->measure_count)
        share->backlog = backlog_new(plan, collector->runs, collector->share_bytes, share->arena);
    if (collector->method != METHOD_SLOTS)
        return true;
    share->slots = memory_alloc(budget, slots_bytes(plan), error);
    return share->slots && task_fault_in(plan->scan->task, share->slots, slots_bytes(plan), error);
}

static bool flush_table(const Collector *collector, Share *share, Error *error)
{
    size_t count = share->table.count;
    if (collector->method == METHOD_LIST) {
        share->table.count = 0;
        return runs_add(collector->runs, share->table.rows, count, NULL, error);
    }
    AUTO_MEMORY Word *rows = row_table_take(&share->table, &count, error);
    if (!rows)
        return false;
    /* In pieces, so that sorting stays in the cache and a cancellation is soon seen. */
    for (size_t first = 0; first < count; first += LIST_ROWS_MAX)
        if (!task_check(collector->plan->scan->task, error) ||
            !runs_add(collector->runs, rows + first * share->table.shape.row_words, MIN(LIST_ROWS_MAX, count - first),
                      NULL, error))
            return false;
    return true;
}

/* The table's part of a share; growing it and sorting its rows take the rest. */
static size_t table_bytes_allowed(const Collector *collector)
{
    return MIN(collector->share_bytes / (collector->plan->measure_count ? 8 : 2), TABLE_BYTES_MAX);
}

static bool find_in_table(const Collector *collector, Share *share, Frame *frame, const Word *keys, uint32_t *slots)
{
    if (share->table.count && row_table_bytes(&share->table, frame->count) > table_bytes_allowed(collector) &&
        !flush_table(collector, share, frame->error))
        return false;
    return row_table_find(&share->table, keys, frame->count, slots, frame->error);
}

static bool append_to_list(const Collector *collector, Share *share, Frame *frame, const Word *keys, uint32_t *slots)
{
    RowTable *list = &share->table;
    size_t row_words = list->shape.row_words, key_words = list->shape.key_words, row_bytes = row_words * sizeof(Word);
    if (!list->rows) {
        size_t allowed = CLAMP(table_bytes_allowed(collector) / 2 / row_bytes, BATCH_ROWS, LIST_ROWS_MAX);
        list->capacity = MIN(collector->plan->operands->row_count, allowed);
        list->rows = memory_alloc_unzeroed(task_budget(list->task), list->capacity * row_bytes, frame->error);
    }
    if (!list->rows || (list->count + frame->count > list->capacity && !flush_table(collector, share, frame->error)))
        return false;
    Word *rows = memset(list->rows + list->count * row_words, 0, frame->count * row_bytes);
    for (size_t row = 0; row < frame->count; row++) {
        words_copy(rows + row * row_words, keys + row * key_words, key_words);
        slots[row] = (uint32_t)(list->count + row);
    }
    list->count += frame->count;
    return true;
}

static bool tally(const Collector *collector, Share *share, Frame *frame, const Word *keys)
{
    const Plan *plan = collector->plan;
    uint32_t *slots = NULL;
    States states = {share->slots, plan->tally_words};
    Stretches stretches = {0};
    if (collector->tries_stretches && !stretches_find(&plan->keys, frame, &stretches))
        return false;
    if (collector->method != METHOD_SLOTS) {
        slots = ARENA_ARRAY(frame->scratch, uint32_t, frame->count + LOOKAHEAD);
        if (!(collector->method == METHOD_HASH ? find_in_table : append_to_list)(collector, share, frame, keys, slots))
            return false;
        states = (States){share->table.rows + plan->shape.key_words, plan->shape.row_words};
    } else if (!stretches.count && plan->keys.slot_count > 1 && !(slots = keys_slots(&plan->keys, frame))) {
        return false;
    }
    for (size_t i = 0; i < plan->term_count; i++) {
        const Term *term = &plan->terms[i];
        if (term->measure)
            continue;
        States own = {states.first + (term->word - plan->shape.key_words), states.stride};
        if (!(stretches.count ? stretches_tally(&stretches, term, frame, own, &share->headroom[i])
                              : term_tally(term, frame, own, slots, &share->headroom[i])))
            return false;
    }
    return true;
}

bool collector_add(Collector *collector, unsigned worker, Frame *frame)
{
    const Plan *plan = collector->plan;
    Share *share = &collector->shares[worker];
    frame = filter_apply(&plan->filter, 0, frame);
    if (!frame || !frame->count)
        return frame != NULL;
    if (!share->arena && !start_share(collector, share, frame->error))
        return false;
    const Word *keys = NULL;
    bool has_table = collector->method == METHOD_HASH || collector->method == METHOD_LIST;
    if (has_table && !(keys = keys_pack(&plan->keys, frame)))
        return false;
    return (collector->method == METHOD_NONE || tally(collector, share, frame, keys)) &&
           (!share->backlog || backlog_add(share->backlog, frame, keys));
}

bool collector_needs_wide(const Collector *collector)
{
    for (const Share *share = collector->shares; share < collector->shares + collector->share_count; share++)
        for (size_t i = 0; share->headroom && i < collector->plan->term_count; i++)
            if (share->headroom[i].is_exceeded)
                return true;
    return false;
}

static bool flush_share(void *context, size_t index, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Collector *collector = context;
    Share *share = &collector->shares[index];
    if (share->table.count && !flush_table(collector, share, error))
        return false;
    row_table_clear(&share->table);
    return !share->backlog || backlog_flush(share->backlog, error);
}

/* Adds every worker's states for these slots to the first array that there is. */
static const Word *fold_slots(const Collector *collector, size_t first, size_t count)
{
    const Plan *plan = collector->plan;
    Word *folded = NULL;
    for (const Share *share = collector->shares; share < collector->shares + collector->share_count; share++) {
        if (!share->slots)
            continue;
        Word *states = share->slots + first * plan->tally_words;
        for (const Term *term = plan->terms; folded && term < plan->terms + plan->term_count; term++) {
            size_t word = term->word - plan->shape.key_words;
            for (size_t slot = 0; !term->measure && slot < count; slot++, word += plan->tally_words)
                tallies[term->kind].combine(folded + word, states + word);
        }
        folded = folded ? folded : states;
    }
    return folded;
}

static size_t list_filled_slots(const Word *states, size_t words, size_t first, size_t count, uint32_t *slots)
{
    size_t filled = 0;
    for (size_t slot = 0; slot < count; slot++, states += words) {
        Word any = states[0];
        for (size_t word = 1; word < words; word++)
            any |= states[word];
        slots[filled] = (uint32_t)(first + slot);
        filled += any != 0;
    }
    return filled;
}

static bool flush_piece(void *context, size_t piece, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Collector *collector = context;
    const Plan *plan = collector->plan;
    size_t first = piece * PIECE_SLOTS, count = MIN(PIECE_SLOTS, plan->keys.slot_count - first);
    size_t words = plan->tally_words, row_words = plan->shape.row_words;
    const Word *states = fold_slots(collector, first, count);
    if (!states)
        return true;
    g_autoptr(Arena) arena = arena_new(plan->scan->task);
    uint32_t *slots = ARENA_ARRAY(arena, uint32_t, count);
    count = list_filled_slots(states, words, first, count, slots);
    Word *rows = arena_try_alloc(arena, count * row_words * sizeof *rows, error);
    if (!rows)
        return false;
    if (plan->measure_count)
        memset(rows, 0, count * row_words * sizeof *rows);
    keys_of_slots(&plan->keys, slots, count, rows, row_words);
    for (size_t row = 0; row < count; row++)
        words_copy(rows + row * row_words + plan->shape.key_words, states + (slots[row] - first) * words, words);
    return runs_add(collector->runs, rows, count, NULL, error);
}

Runs *collector_finish(Collector *collector, Error *error)
{
    const Plan *plan = collector->plan;
    size_t piece_count = collector->method == METHOD_SLOTS ? (plan->keys.slot_count - 1) / PIECE_SLOTS + 1 : 0;
    size_t share_count = collector->method == METHOD_SLOTS && !plan->measure_count ? 0 : collector->share_count;
    if (!task_parallel(plan->scan->task, share_count, flush_share, collector, error) ||
        !task_parallel(plan->scan->task, piece_count, flush_piece, collector, error))
        return NULL;
    for (Share *share = collector->shares; share < collector->shares + collector->share_count; share++)
        memory_free(g_steal_pointer(&share->slots));
    return collector->runs;
}
