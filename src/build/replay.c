#include "build/replay.h"

#include "build/flat.h"

/* Rows of one stream that are wanted. */
typedef struct {
    const SourceState *stream;
    const FlatBlock *block;
    size_t first, end;
} Streak;

static const Slice *streak_blobs(Streak streak, size_t blob)
{
    return streak.block->cells[streak.block->code_count + blob].blobs;
}

static SourceOutcome replay_rows(const Replay *replay, Streak streak, Error *error)
{
    g_auto(Buffer) text = {.budget = task_budget(replay->build->task)};
    const Slice *events = streak_blobs(streak, BLOB_TEXT);
    for (size_t row = streak.first; row < streak.end; row++) {
        if (!buffer_append(&text, events[row].data, events[row].length, error) || !buffer_append(&text, "\n", 1, error))
            return SOURCE_FAILED;
    }
    EventLines lines = {
        streak.stream, {text.data, text.length}, .lines = flat_block_lines(streak.block) + streak.first};
    return replay->take_lines(replay->context, lines, error);
}

static SourceOutcome replay_rejects(const Replay *replay, Streak streak, Error *error)
{
    for (size_t row = streak.first; row < streak.end; row++) {
        const char *cause = arena_string(streak.block->blob_arena, streak_blobs(streak, BLOB_CAUSE)[row]);
        if (!replay->take_reject(replay->context, streak.stream, (uint64_t)flat_block_lines(streak.block)[row],
                                 streak_blobs(streak, BLOB_TEXT)[row], cause, error))
            return SOURCE_FAILED;
    }
    return SOURCE_DONE;
}

/* NULL if lines of this source up to this one are not wanted. */
static const SourceState *wanted_stream(const Replay *replay, uint32_t source, uint64_t line)
{
    const SourceState *entry = line > replay->after_line ? sources_find(&replay->state->sources, source) : NULL;
    return entry && entry->standing == STANDING_STREAM ? entry : NULL;
}

static SourceOutcome replay_block(const Replay *replay, const FlatBlock *block, Error *error)
{
    const int64_t *sources = flat_block_sources(block), *lines = flat_block_lines(block);
    SourceOutcome outcome = SOURCE_DONE;
    for (size_t first = 0, end = 0; outcome == SOURCE_DONE && first < block->row_count; first = end) {
        bool is_late = (uint64_t)lines[first] > replay->after_line;
        while (end < block->row_count && sources[end] == sources[first] &&
               ((uint64_t)lines[end] > replay->after_line) == is_late)
            end++;
        Streak streak = {wanted_stream(replay, (uint32_t)sources[first], (uint64_t)lines[first]), block, first, end};
        if (streak.stream)
            outcome = (block->blob_count == BLOBS_OF_REJECTS ? replay_rejects : replay_rows)(replay, streak, error);
    }
    return outcome;
}

static bool has_wanted_lines(const Replay *replay, const FlatState *flat)
{
    for (size_t i = 0; i < flat->share_count; i++) {
        if (wanted_stream(replay, flat->shares[i].source, flat->shares[i].last_line))
            return true;
    }
    return false;
}

static SourceOutcome replay_table(const Replay *replay, const FlatFormat *format, const FlatState *flat, Error *error)
{
    if (!has_wanted_lines(replay, flat))
        return SOURCE_DONE;
    g_autoptr(Table) table = table_open(format->folder, flat->files, error);
    g_autoptr(FlatBlock) block = flat_block_new(format, flat->blob_count);
    BlockBounds lines;
    if (!table || !table_block_bounds(table, format->column_count + FLAT_LINE, &lines, error))
        return SOURCE_FAILED;
    SourceOutcome outcome = SOURCE_DONE;
    for (size_t i = 0; outcome == SOURCE_DONE && i < table_block_count(table); i++) {
        if ((uint64_t)lines.maxs[i] <= replay->after_line)
            continue;
        if (!task_check(format->task, error) || !flat_block_read(block, table, i, error))
            return SOURCE_FAILED;
        outcome = replay_block(replay, block, error);
    }
    return outcome;
}

SourceOutcome replay_run(const Replay *replay, Error *error)
{
    const CubeState *state = replay->state;
    FlatFormat format = flat_format(replay->build, state->columns, state->column_count);
    SourceOutcome outcome = SOURCE_DONE;
    for (size_t i = 0; outcome == SOURCE_DONE && i < state->sources.flat_count; i++)
        outcome = replay_table(replay, &format, &state->sources.flats[i], error);
    format = flat_format(replay->build, NULL, 0);
    for (size_t i = 0; replay->take_reject && outcome == SOURCE_DONE && i < state->sources.reject_count; i++)
        outcome = replay_table(replay, &format, &state->sources.rejects[i], error);
    return outcome;
}

static SourceOutcome load_lines(void *loader, EventLines lines, Error *error)
{
    return loader_add_events(loader, lines, error);
}

static SourceOutcome replay_into(void *context, Loader *loader, Error *error)
{
    Replay *replay = context;
    replay->context = loader;
    return replay_run(replay, error);
}

void replay_prepare(const Build *build, Load *load)
{
    Replay *replay = ARENA_NEW(build->arena, Replay, 1);
    *replay = (Replay){build, state_copy(build->arena, build->state), .take_lines = load_lines};
    for (size_t i = 0; i < replay->state->sources.flat_count; i++) {
        if (has_wanted_lines(replay, &replay->state->sources.flats[i]))
            load->feed = replay_into;
    }
    load->context = replay;
    load->refuses_bad_events = build->definition->source.bad_rows == BAD_ROWS_FAIL;
}
