/* Finding where a large file may be cut, for readers that share no memory. */
#include "source/pieces.h"

enum { SEARCH_BYTES = 16 << 10 };

bool source_guess_cuts(const Source *source, const SourcePart *part, uint64_t stretch_bytes, Arena *arena,
                       uint64_t **cuts, size_t *count, Error *error)
{
    uint64_t file_bytes = part->file->bytes;
    if (!stretch_bytes || file_bytes <= part->from.bytes + stretch_bytes)
        return true;
    g_autoptr(Input) input = input_open(source, part->file, error);
    if (!input)
        return false;
    if (!content_is_plain(input->content) || input->format->pieces != &text_cutter || input->rules.cr_ends_lines ||
        input->has_no_table)
        return true;
    uint64_t at = MAX(part->from.bytes, input->data_offset);
    while ((at += stretch_bytes) < file_bytes) {
        char text[SEARCH_BYTES];
        size_t bytes = MIN(sizeof text, file_bytes - at - 1);
        if (!task_check(source->task, error) || !content_read_at(input->content, text, bytes, at, error))
            return error_place(error, part->file->name, 0);
        const char *line_end = memchr(text, '\n', bytes);
        if (line_end) {
            at += (uint64_t)(line_end - text) + 1;
            ARENA_PUSH(arena, *cuts, *count, at);
        }
    }
    return true;
}

static bool cut_all(Input *input, SourcePart *part, Error *error)
{
    Task *task = input->source->task;
    g_autoptr(Arena) arena = arena_new(task);
    void *cutter = text_cutter.start(input, part, error);
    Piece piece = {.buffer.budget = task_budget(task)};
    PieceOutcome outcome = cutter ? PIECE_TAKEN : PIECE_FAILED;
    while (outcome == PIECE_TAKEN) {
        arena_reset(arena);
        piece = (Piece){.buffer = piece.buffer, .chunk.arena = arena};
        outcome = task_check(task, error) ? text_cutter.next(cutter, &piece, error) : PIECE_FAILED;
    }
    buffer_clear(&piece.buffer);
    return outcome == PIECE_NONE;
}

bool source_measure(const Source *source, SourcePart *part, Error *error)
{
    g_autoptr(Input) input = input_open(source, part->file, error);
    if (!input)
        return false;
    /* A record that seems too long may come from a wrong start. If it is real, reading it will say so. */
    bool is_cut = cut_all(input, part, error);
    if (!is_cut && error->code != ERROR_LIMIT)
        return error_place(error, part->file->name, 0);
    if (!is_cut || part->closed.bytes <= input->data_offset)
        part->closed = part->from;
    return true;
}
