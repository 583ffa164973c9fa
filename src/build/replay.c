#include "build/replay.h"

#include "build/flat.h"

typedef struct {
    const Build *build;
    FlatFormat format;
    FlatState *flats;
    size_t flat_count;
} Replay;

static SourceOutcome replay_rows(const Replay *replay, const FlatBlock *block, size_t first, size_t end, Loader *loader,
                                 Error *error)
{
    const SourceState *stream =
        sources_find(&replay->build->state->sources, (uint32_t)flat_block_sources(block)[first]);
    if (stream->standing != STANDING_STREAM)
        return SOURCE_DONE;
    g_auto(Buffer) text = {.budget = task_budget(replay->build->task)};
    const Slice *events = block->cells[block->code_count + BLOB_TEXT].blobs;
    for (size_t row = first; row < end; row++) {
        if (!buffer_append(&text, events[row].data, events[row].length, error) || !buffer_append(&text, "\n", 1, error))
            return SOURCE_FAILED;
    }
    EventLines lines = {stream, {text.data, text.length}, .lines = flat_block_lines(block) + first};
    return loader_add_events(loader, lines, error);
}

static SourceOutcome replay_table(const Replay *replay, const FlatState *flat, Loader *loader, Error *error)
{
    g_autoptr(Table) table = table_open(replay->format.folder, flat->files, error);
    g_autoptr(FlatBlock) block = flat_block_new(&replay->format, BLOBS_OF_EVENTS);
    SourceOutcome outcome = table ? SOURCE_DONE : SOURCE_FAILED;
    for (size_t i = 0; outcome == SOURCE_DONE && i < table_block_count(table); i++) {
        if (!task_check(replay->format.task, error) || !flat_block_read(block, table, i, error))
            return SOURCE_FAILED;
        const int64_t *sources = flat_block_sources(block);
        for (size_t first = 0, end = 0; outcome == SOURCE_DONE && first < block->row_count; first = end) {
            while (end < block->row_count && sources[end] == sources[first])
                end++;
            outcome = replay_rows(replay, block, first, end, loader, error);
        }
    }
    return outcome;
}

static SourceOutcome replay_all(void *context, Loader *loader, Error *error)
{
    const Replay *replay = context;
    SourceOutcome outcome = SOURCE_DONE;
    for (size_t i = 0; outcome == SOURCE_DONE && i < replay->flat_count; i++)
        outcome = replay_table(replay, &replay->flats[i], loader, error);
    return outcome;
}

void replay_prepare(const Build *build, Load *load)
{
    const CubeState *state = build->state;
    Replay *replay = ARENA_NEW(build->arena, Replay, 1);
    *replay = (Replay){.build = build, .format = flat_format(build, state->columns, state->column_count)};
    for (size_t i = 0; i < state->sources.flat_count; i++) {
        if (state->sources.flats[i].blob_count)
            ARENA_PUSH(build->arena, replay->flats, replay->flat_count, state->sources.flats[i]);
    }
    load->feed = replay->flat_count ? replay_all : NULL;
    load->context = replay;
    load->refuses_bad_events = build->definition->source.bad_rows == BAD_ROWS_FAIL;
}
