#include "aggregate/runs.h"

#include "aggregate/spill.h"
#include "base/lock.h"

#include <stdlib.h>

enum {
    PAGE_ROWS = 1024,
    PAGE_BYTES = 1 << 20,
    /* A portion is sorted within the cache, yet has enough pages that few are read for two portions. */
    PORTION_ROWS = 16 * PAGE_ROWS,
    PORTION_BYTES = 8 * PAGE_BYTES,
    PORTION_PAGES_A_RUN = 2,
    /* Sorting and decoding a portion take about this many times its size. */
    PORTION_COPIES = 16,
};

typedef struct {
    const Word *first_key;
    const Word *rows; /* NULL if spilled: then it is the block with the page's number */
    size_t count, bytes;
} Page;

typedef struct Run {
    struct Run *next;
    Arena *arena;
    Page *pages;
    size_t page_count;
    Table *spill;
} Run;

struct Runs {
    const Plan *plan;
    Arena *arena;
    pthread_mutex_t lock; /* over the next three, and the scan's counts of spills */
    Run *first;
    size_t run_count, memory_left_bytes;
    const Word **starts; /* the first key of each portion */
    size_t portion_count;
};

void runs_clear(Runs *runs)
{
    for (Run *run = g_steal_pointer(&runs->first), *next; run; run = next) {
        next = run->next;
        table_close(run->spill);
        arena_free(run->arena);
    }
}

static void free_runs(void *object)
{
    Runs *runs = object;
    runs_clear(runs);
    pthread_mutex_destroy(&runs->lock);
}

Runs *runs_new(const Plan *plan, size_t memory_bytes, Arena *arena)
{
    Runs *runs = ARENA_NEW(arena, Runs, 1);
    *runs = (Runs){.plan = plan, .arena = arena, .memory_left_bytes = memory_bytes};
    pthread_mutex_init(&runs->lock, NULL);
    return arena_own(arena, runs, free_runs);
}

static void join_lists(const Term *term, Word *group, const Word *rows, const uint32_t *members, size_t count,
                       size_t row_words, Arena *arena)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += term_list(term, rows + members[i] * row_words)->count;
    StateList joined = {ARENA_ARRAY(arena, Slice, total), 0};
    for (size_t i = 0; i < count; i++) {
        const StateList *list = term_list(term, rows + members[i] * row_words);
        for (size_t state = 0; state < list->count; state++)
            joined.states[joined.count++] = list->states[state];
    }
    *term_list(term, group) = joined;
}

/* `group` is a copy of the first member. */
static void combine(const Plan *plan, Word *group, const Word *rows, const uint32_t *members, size_t count,
                    Arena *arena)
{
    size_t row_words = plan->shape.row_words;
    for (const Term *term = plan->terms; term < plan->terms + plan->term_count; term++) {
        if (term->measure)
            join_lists(term, group, rows, members, count, row_words, arena);
        for (size_t i = 1; !term->measure && i < count; i++)
            tallies[term->kind].combine(group + term->word, rows + members[i] * row_words + term->word);
    }
}

/* A sorted copy with one row for each key. */
static Word *sort_and_combine(const Plan *plan, const Word *rows, size_t *count, Arena *arena, Arena *scratch,
                              Error *error)
{
    Shape shape = plan->shape;
    const uint32_t *order = rows_order(rows, *count, shape, scratch, error);
    Word *groups = order ? arena_try_alloc(arena, *count * shape.row_words * sizeof *groups, error) : NULL;
    if (!groups)
        return NULL;
    Word *group = groups;
    for (size_t first = 0, end, total = *count; first < total; first = end, group += shape.row_words) {
        if (first + LOOKAHEAD < total)
            __builtin_prefetch(rows + order[first + LOOKAHEAD] * shape.row_words);
        words_copy(group, rows + order[first] * shape.row_words, shape.row_words);
        for (end = first + 1; end < total && !key_compare(group, rows + order[end] * shape.row_words, shape.key_words);)
            end++;
        if (end - first > 1)
            combine(plan, group, rows, order + first, end - first, arena);
    }
    *count = (size_t)(group - groups) / shape.row_words;
    return groups;
}

/* How many of these rows make a page, and their size with the states that they point to. */
static size_t rows_in_page(const Plan *plan, const Word *rows, size_t count, size_t *bytes)
{
    size_t row_words = plan->shape.row_words, taken = plan->measure_count ? 0 : MIN(count, PAGE_ROWS), state_bytes = 0;
    for (; taken < MIN(count, PAGE_ROWS) && state_bytes < PAGE_BYTES; taken++) {
        const StateList *lists = (const StateList *)(rows + (taken + 1) * row_words) - plan->measure_count;
        for (size_t list = 0; list < plan->measure_count; list++)
            for (size_t i = 0; i < lists[list].count; i++)
                state_bytes += sizeof(Slice) + lists[list].states[i].length;
    }
    *bytes = taken * row_words * sizeof *rows + state_bytes;
    return taken;
}

static void cut_pages(const Plan *plan, Run *run, const Word *rows, size_t count)
{
    while (count) {
        Page page = {.rows = rows, .first_key = arena_copy(run->arena, rows, plan->shape.key_words * sizeof *rows)};
        page.count = rows_in_page(plan, rows, count, &page.bytes);
        ARENA_PUSH(run->arena, run->pages, run->page_count, page);
        rows += page.count * plan->shape.row_words;
        count -= page.count;
    }
}

static bool spill(Runs *runs, Run *run, Error *error)
{
    const Plan *plan = runs->plan;
    g_autoptr(TableWriter) writer = spill_start(plan, error);
    if (!writer)
        return false;
    for (size_t i = 0; i < run->page_count; i++) {
        if (!spill_write(plan, writer, i, run->pages[i].rows, run->pages[i].count, error))
            return false;
        run->pages[i].rows = NULL;
    }
    run->spill = table_writer_finish(writer, error);
    if (!run->spill)
        return false;
    LOCK_SCOPE(&runs->lock);
    plan->scan->spill_count++;
    plan->scan->spilled_bytes += table_bytes(run->spill);
    return true;
}

/* Lists the run, and says whether it may stay in memory. */
static bool enlist(Runs *runs, Run *run, size_t bytes)
{
    LOCK_SCOPE(&runs->lock);
    run->next = runs->first;
    runs->first = run;
    runs->run_count++;
    bool stays = bytes <= runs->memory_left_bytes || !runs->plan->scan->spill_folder;
    if (stays)
        runs->memory_left_bytes -= MIN(bytes, runs->memory_left_bytes);
    return stays;
}

static Word *sorted_copy(const Plan *plan, const Word *rows, size_t *count, Arena *arena, Error *error)
{
    if (!rows_ascend(rows, *count, plan->shape)) {
        g_autoptr(Arena) scratch = arena_new(plan->scan->task);
        return sort_and_combine(plan, rows, count, arena, scratch, error);
    }
    size_t bytes = *count * plan->shape.row_words * sizeof *rows;
    Word *copy = arena_try_alloc(arena, bytes, error);
    return copy ? memcpy(copy, rows, bytes) : NULL;
}

bool runs_add(Runs *runs, const Word *rows, size_t count, Arena *states, Error *error)
{
    const Plan *plan = runs->plan;
    g_autoptr(Arena) contents = states ? states : arena_new(plan->scan->task);
    if (!count)
        return true;
    const Word *sorted = sorted_copy(plan, rows, &count, contents, error);
    if (!sorted)
        return false;
    Arena *arena = arena_new(plan->scan->task);
    Run *run = arena_copy(arena, &(Run){.arena = arena}, sizeof *run);
    cut_pages(plan, run, sorted, count);
    if (!enlist(runs, run, arena_used_bytes(contents)))
        return spill(runs, run, error);
    arena_adopt(arena, g_steal_pointer(&contents));
    return true;
}

static int compare_pages(const void *a, const void *b, void *key_words)
{
    return key_compare(((const Page *)a)->first_key, ((const Page *)b)->first_key, *(const size_t *)key_words);
}

size_t runs_divide(Runs *runs)
{
    Page *pages = NULL;
    size_t page_count = 0, key_words = runs->plan->shape.key_words;
    for (const Run *run = runs->first; run; run = run->next)
        for (size_t i = 0; i < run->page_count; i++)
            ARENA_PUSH(runs->arena, pages, page_count, run->pages[i]);
    if (page_count > 1)
        qsort_r(pages, page_count, sizeof *pages, compare_pages, &key_words);

    Task *task = runs->plan->scan->task;
    size_t bytes_allowed = budget_free_bytes(task_budget(task)) / task_threads(task) / PORTION_COPIES;
    size_t rows = 0, bytes = 0, rows_wanted = MAX(PORTION_ROWS, runs->run_count * PORTION_PAGES_A_RUN * PAGE_ROWS);
    for (size_t i = 0; i < page_count; i++) {
        bool is_full = rows >= rows_wanted || bytes >= MIN(PORTION_BYTES, bytes_allowed);
        if (i == 0 || (is_full && key_compare(pages[i].first_key, runs->starts[runs->portion_count - 1], key_words))) {
            ARENA_PUSH(runs->arena, runs->starts, runs->portion_count, pages[i].first_key);
            rows = bytes = 0;
        }
        rows += pages[i].count;
        bytes += pages[i].bytes;
    }
    return runs->portion_count;
}

/* The keys from `start` up to `end`, or with NULL all that follow. */
typedef struct {
    const Word *start, *end;
} KeyRange;

typedef struct {
    const Word *rows;
    size_t count;
} Stretch;

static size_t rows_below(Stretch stretch, const Word *key, Shape shape)
{
    if (!key)
        return stretch.count;
    return PARTITION_POINT(stretch.count, key_compare(stretch.rows + at * shape.row_words, key, shape.key_words) < 0);
}

static size_t trim(Stretch *page, KeyRange range, Shape shape)
{
    size_t first = rows_below(*page, range.start, shape), end = rows_below(*page, range.end, shape);
    *page = (Stretch){page->rows + first * shape.row_words, end - first};
    return first;
}

static bool read_page(const Plan *plan, const Run *run, size_t number, KeyRange range, Arena *arena, Stretch *stretch,
                      Error *error)
{
    *stretch = (Stretch){run->pages[number].rows, run->pages[number].count};
    if (!run->spill) {
        trim(stretch, range, plan->shape);
        return true;
    }
    g_autoptr(Arena) scratch = arena_new(plan->scan->task);
    stretch->rows = spill_read_words(plan, run->spill, number, scratch, error);
    if (!stretch->rows)
        return false;
    size_t first = trim(stretch, range, plan->shape);
    Word *rows = arena_copy(arena, stretch->rows, stretch->count * plan->shape.row_words * sizeof *rows);
    stretch->rows = rows;
    return spill_read_states(plan, run->spill, number, first, first + stretch->count, rows, arena, error);
}

bool runs_read(const Runs *runs, size_t portion, Arena *arena, Word **rows, size_t *count, Error *error)
{
    const Plan *plan = runs->plan;
    size_t key_words = plan->shape.key_words, row_bytes = plan->shape.row_words * sizeof(Word), stretch_count = 0;
    KeyRange range = {runs->starts[portion], portion + 1 < runs->portion_count ? runs->starts[portion + 1] : NULL};
    Stretch *stretches = NULL, stretch;
    *count = 0;
    for (const Run *run = runs->first; run; run = run->next) {
        size_t page =
            PARTITION_POINT(run->page_count, key_compare(run->pages[at].first_key, range.start, key_words) <= 0);
        for (page -= page > 0; page < run->page_count; page++) {
            if (range.end && key_compare(run->pages[page].first_key, range.end, key_words) >= 0)
                break;
            if (!read_page(plan, run, page, range, arena, &stretch, error))
                return false;
            ARENA_PUSH(arena, stretches, stretch_count, stretch);
            *count += stretch.count;
        }
    }
    *rows = arena_try_alloc(arena, *count * row_bytes, error);
    for (size_t i = 0, filled = 0; *rows && i < stretch_count; filled += stretches[i++].count)
        memcpy((char *)*rows + filled * row_bytes, stretches[i].rows, stretches[i].count * row_bytes);
    if (*rows && !rows_ascend(*rows, *count, plan->shape))
        *rows = sort_and_combine(plan, *rows, count, arena, arena, error);
    return *rows != NULL;
}
