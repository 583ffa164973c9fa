#include "aggregate/spill.h"

#include "aggregate/term.h"

static size_t word_columns(const Plan *plan)
{
    return plan->shape.key_words + plan->tally_words;
}

static size_t state_column(const Plan *plan, const Term *term)
{
    return word_columns(plan) + (term->word - word_columns(plan)) / STATE_LIST_WORDS;
}

TableWriter *spill_start(const Plan *plan, Error *error)
{
    const Scan *scan = plan->scan;
    TableOptions options = {.codec = scan->spill_codec, .scratch = true};
    return table_writer_new(scan->spill_folder, word_columns(plan) + plan->measure_count, &options, scan->task, error);
}

bool spill_write(const Plan *plan, TableWriter *writer, size_t block, const Word *rows, size_t count, Error *error)
{
    g_autoptr(Arena) arena = arena_new(plan->scan->task);
    Cells *cells = ARENA_NEW(arena, Cells, word_columns(plan) + plan->measure_count);
    for (size_t word = 0; word < word_columns(plan); word++) {
        int64_t *codes = ARENA_ARRAY(arena, int64_t, count);
        for (size_t row = 0; row < count; row++)
            codes[row] = (int64_t)rows[row * plan->shape.row_words + word];
        cells[word].codes = codes;
    }
    for (const Term *term = plan->terms; term < plan->terms + plan->term_count; term++) {
        Slice *states = NULL;
        if (term->measure && !term_merged_states(plan, term, rows, count, arena, &states, error))
            return false;
        if (states)
            cells[state_column(plan, term)].blobs = states;
    }
    return task_check(plan->scan->task, error) && table_writer_add(writer, block, cells, count, error);
}

Word *spill_read_words(const Plan *plan, const Table *table, size_t block, Arena *arena, Error *error)
{
    size_t count = table_block_rows(table, block);
    Word *rows = ARENA_NEW(arena, Word, count * plan->shape.row_words);
    for (size_t word = 0; word < word_columns(plan); word++) {
        Codes codes;
        if (!codes_read(table, block, word, arena, &codes, error))
            return NULL;
        for (size_t row = 0; row < count; row++)
            rows[row * plan->shape.row_words + word] = (Word)codes.values[row];
    }
    return rows;
}

bool spill_read_states(const Plan *plan, const Table *table, size_t block, size_t first, size_t end, Word *rows,
                       Arena *arena, Error *error)
{
    if (!plan->measure_count || first == end)
        return true;
    uint32_t *numbers = ARENA_ARRAY(arena, uint32_t, end - first);
    for (size_t row = first; row < end; row++)
        numbers[row - first] = (uint32_t)row;
    for (const Term *term = plan->terms; term < plan->terms + plan->term_count; term++) {
        if (!term->measure)
            continue;
        Slice *states = ARENA_ARRAY(arena, Slice, end - first);
        if (!table_read_blobs(table, block, state_column(plan, term), numbers, end - first, arena, states, error))
            return false;
        for (size_t row = first; row < end; row++, states++)
            *term_list(term, rows + (row - first) * plan->shape.row_words) = (StateList){states, states->length > 0};
    }
    return true;
}
