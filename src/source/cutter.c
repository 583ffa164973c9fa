/* Cutting text into pieces of whole records.
 *
 * 1. Pieces are claimed in order. A plain file's are read side by side; other content is read one piece at a time.
 * 2. Then each piece takes its turn: it gets the unfinished record that the piece before left, is scanned, and leaves
 *    its own. So the state of quotes and the line numbers are known, never guessed.
 * 3. Hashing, indexing and converting follow outside the turn. */
#include "source/pieces.h"
#include "source/prefix.h"

#include <pthread.h>

enum {
    PIECE_BYTES_MIN = 16 << 10,
    PIECE_BYTES_MAX = 2 << 20,
    PIECE_ROWS = BATCH_ROWS * 97 / 100, /* so that nearly every piece is one batch */
    ROOM_BYTES = 80 << 10,              /* before a piece's own bytes, for what it is left */
};

typedef struct {
    Input *input;
    SourcePart *part;
    uint64_t seed;
    uint64_t end; /* of plain content */
    _Atomic size_t piece_bytes;
    _Atomic uint64_t hash; /* of the whole blocks before the last piece's last record */

    pthread_mutex_t claim_mutex; /* guards these, and the content */
    uint64_t next_ticket, next_offset, file_offset;
    bool is_claimed;

    pthread_mutex_t turn_mutex; /* guards the next two */
    pthread_cond_t turn_passed;
    uint64_t turn;
    bool has_failed;

    /* Owned by whoever has the turn: the bytes from the start of a hash block up to the next piece's own. */
    Buffer left;
    uint64_t left_offset;
    size_t left_done_bytes; /* of these, earlier records */
    uint64_t lines;         /* in all earlier records */
    uint64_t head_hash;
} Cutter;

/* A piece on its way. */
typedef struct {
    uint64_t ticket;
    Slice text; /* its own bytes; after the turn, from the start of what it was left */
    uint64_t offset;
    size_t closed_bytes;
    bool is_last;
} Claim;

static void free_cutter(void *object)
{
    Cutter *cutter = object;
    pthread_mutex_destroy(&cutter->claim_mutex);
    pthread_mutex_destroy(&cutter->turn_mutex);
    pthread_cond_destroy(&cutter->turn_passed);
    buffer_clear(&cutter->left);
}

static void size_pieces(Cutter *cutter, size_t bytes, size_t records)
{
    size_t piece_bytes = records ? bytes * PIECE_ROWS / records : PIECE_BYTES_MAX;
    cutter->piece_bytes = CLAMP(piece_bytes, PIECE_BYTES_MIN, PIECE_BYTES_MAX);
}

/* Makes `left` hold the content from `start` to at least `end`; it holds the head so far. */
static bool move_to(Cutter *cutter, uint64_t start, uint64_t end, Error *error)
{
    Content *content = cutter->input->content;
    Buffer *left = &cutter->left;
    if (start > left->length && !content_skip(content, start - left->length, error))
        return false;
    size_t dropped = MIN(start, left->length);
    left->length -= dropped;
    memmove(left->data, left->data + dropped, left->length);
    cutter->left_offset = start;
    size_t missing = end > start + left->length ? end - start - left->length : 0;
    size_t read_bytes;
    if (!buffer_reserve(left, missing, error) ||
        !content_read(content, left->data + left->length, missing, &read_bytes, error))
        return false;
    left->length += read_bytes;
    return read_bytes == missing || content_fail_changed(error);
}

static bool start_cutting(Cutter *cutter, Error *error)
{
    const Input *input = cutter->input;
    const SourcePrefix *from = &cutter->part->from;
    Slice head = {cutter->left.data, cutter->left.length};
    size_t first_offset = input->has_no_table ? 0 : input->data_offset;
    cutter->head_hash = prefix_head_hash(cutter->seed, head.data, head.length);
    cutter->lines =
        from->bytes > first_offset ? from->lines : scan_count_lines((Slice){head.data, first_offset}, input->rules);
    if (!input->head_is_whole && head.length)
        size_pieces(cutter, head.length - first_offset,
                    scan_count_lines((Slice){head.data + first_offset, head.length - first_offset}, input->rules));

    uint64_t start = prefix_block_start(from->bytes);
    if (!move_to(cutter, start, from->bytes, error))
        return false;
    cutter->hash = from->hash - prefix_hash(cutter->seed, (Slice){cutter->left.data, from->bytes - start}, start);
    cutter->left_done_bytes = MAX(from->bytes, first_offset) - start;
    if (cutter->part->end)
        cutter->left.length = MIN(cutter->left.length, cutter->end - start);
    cutter->next_offset = start + cutter->left.length;
    return true;
}

static void *new_cutter(Input *input, SourcePart *part, Error *error)
{
    Cutter *cutter = arena_own(input->arena, ARENA_NEW(input->arena, Cutter, 1), free_cutter);
    *cutter = (Cutter){.input = input,
                       .part = part,
                       .seed = prefix_seed(input->file),
                       .end = part->end ? part->end : input->file->bytes,
                       .piece_bytes = PIECE_BYTES_MIN,
                       .claim_mutex = PTHREAD_MUTEX_INITIALIZER,
                       .turn_mutex = PTHREAD_MUTEX_INITIALIZER,
                       .turn_passed = PTHREAD_COND_INITIALIZER,
                       .left = input->head};
    input->head = (Buffer){0};
    return start_cutting(cutter, error) ? cutter : NULL;
}

/* Under the claim mutex. Reads too, unless the content is plain. */
static bool claim_bytes(Cutter *cutter, Piece *piece, Claim *claim, Error *error)
{
    const Input *input = cutter->input;
    size_t bytes = cutter->piece_bytes;
    if (cutter->next_ticket == 0)
        bytes -= MIN(bytes, cutter->left.length);
    *claim = (Claim){.ticket = cutter->next_ticket++, .offset = cutter->next_offset, .is_last = input->head_is_whole};
    cutter->is_claimed = true; /* if this fails */
    if (content_is_plain(input->content)) {
        claim->is_last = cutter->end - claim->offset <= bytes;
        bytes = MIN(bytes, cutter->end - claim->offset);
    }
    piece->buffer.length = 0;
    if (!buffer_reserve(&piece->buffer, ROOM_BYTES + bytes + 1, error))
        return false;
    claim->text = (Slice){piece->buffer.data + ROOM_BYTES, bytes};
    if (!content_is_plain(input->content) && bytes) {
        if (!content_read(input->content, piece->buffer.data + ROOM_BYTES, bytes, &claim->text.length, error))
            return false;
        claim->is_last = claim->text.length < bytes;
    }
    cutter->next_offset += claim->text.length;
    cutter->is_claimed = claim->is_last;
    uint64_t file_offset = content_is_plain(input->content) ? cutter->next_offset : content_file_offset(input->content);
    piece->file_bytes = file_offset - cutter->file_offset;
    cutter->file_offset = file_offset;
    return true;
}

static bool prepend_left(const Cutter *cutter, Piece *piece, Claim *claim, Error *error)
{
    size_t left_bytes = cutter->left.length;
    size_t own_start = MAX(ROOM_BYTES, left_bytes);
    if (own_start > ROOM_BYTES) {
        piece->buffer.length = ROOM_BYTES + claim->text.length;
        if (!buffer_reserve(&piece->buffer, own_start - ROOM_BYTES + 1, error))
            return false;
        memmove(piece->buffer.data + own_start, piece->buffer.data + ROOM_BYTES, claim->text.length);
    }
    claim->text = (Slice){memcpy(piece->buffer.data + own_start - left_bytes, cutter->left.data, left_bytes),
                          left_bytes + claim->text.length};
    claim->offset = cutter->left_offset;
    return true;
}

static bool fail_long_record(const Cutter *cutter, Error *error)
{
    error_set(error, ERROR_LIMIT, "the record is longer than %d MiB", RECORD_MAX_BYTES >> 20);
    error_hint(error, "look for a quote that is left open in it");
    return error_place(error, cutter->input->file->name, cutter->lines + 1);
}

/* What is done in the turn. */
static bool cut(Cutter *cutter, Piece *piece, Claim *claim, Error *error)
{
    const Input *input = cutter->input;
    Scan *scan = &piece->chunk.scan;
    size_t done_bytes = cutter->left_done_bytes;
    if (!prepend_left(cutter, piece, claim, error))
        return false;
    Slice fresh = {claim->text.data + done_bytes, input->has_no_table ? 0 : claim->text.length - done_bytes};
    if (!scan_text(piece->chunk.arena, fresh, input->rules, scan, error))
        return false;
    piece->chunk.next_line = cutter->lines + 1;
    cutter->lines += scan->line_count;
    claim->closed_bytes = done_bytes + scan->closed_bytes;
    if (claim->text.length - claim->closed_bytes > RECORD_MAX_BYTES)
        return fail_long_record(cutter, error);
    if (claim->is_last)
        return true;
    size_pieces(cutter, scan->closed_bytes, scan->record_count);
    size_t hashed_bytes = prefix_block_start(claim->closed_bytes);
    cutter->left.length = 0;
    cutter->left_offset += hashed_bytes;
    cutter->left_done_bytes = claim->closed_bytes - hashed_bytes;
    return buffer_append(&cutter->left, claim->text.data + hashed_bytes, claim->text.length - hashed_bytes, error);
}

/* Every ticket must pass through here, even one whose read failed. */
static PieceOutcome take_turn(Cutter *cutter, Piece *piece, Claim *claim, bool is_read, Error *error)
{
    pthread_mutex_lock(&cutter->turn_mutex);
    while (cutter->turn != claim->ticket)
        pthread_cond_wait(&cutter->turn_passed, &cutter->turn_mutex);
    bool had_failed = cutter->has_failed;
    pthread_mutex_unlock(&cutter->turn_mutex);

    bool is_cut = !had_failed && is_read && cut(cutter, piece, claim, error);

    pthread_mutex_lock(&cutter->turn_mutex);
    cutter->has_failed = !is_cut;
    cutter->turn++;
    pthread_cond_broadcast(&cutter->turn_passed);
    pthread_mutex_unlock(&cutter->turn_mutex);
    if (had_failed)
        return PIECE_NONE;
    return is_cut ? PIECE_TAKEN : PIECE_FAILED;
}

/* The part's prefix that ends `bytes` into the last piece, but for the sum of the whole blocks. */
static SourcePrefix prefix_at(const Cutter *cutter, const Claim *claim, size_t bytes)
{
    size_t start = prefix_block_start(claim->closed_bytes);
    uint64_t end = claim->offset + bytes;
    return (SourcePrefix){
        .bytes = end,
        .lines = cutter->lines,
        .head_hash = claim->offset ? cutter->head_hash : prefix_head_hash(cutter->seed, claim->text.data, end),
        .hash = prefix_hash(cutter->seed, (Slice){claim->text.data + start, bytes - start}, claim->offset + start)};
}

static void end_content(const Cutter *cutter, Piece *piece, const Claim *claim)
{
    cutter->part->closed = prefix_at(cutter, claim, claim->closed_bytes);
    cutter->part->whole = prefix_at(cutter, claim, claim->text.length);
    if (claim->closed_bytes < claim->text.length && !cutter->input->has_no_table) {
        piece->open_line =
            (Slice){claim->text.data + claim->closed_bytes, claim->text.length - claim->closed_bytes + 1};
        ((char *)claim->text.data)[claim->text.length] = '\n';
    }
    piece->chunk.is_last = !piece->open_line.length && !cutter->part->end;
}

static PieceOutcome next_piece(void *state, Piece *piece, Error *error)
{
    Cutter *cutter = state;
    Content *content = cutter->input->content;
    Claim claim;

    pthread_mutex_lock(&cutter->claim_mutex);
    bool has_more = !cutter->is_claimed;
    bool is_read = has_more && claim_bytes(cutter, piece, &claim, error);
    pthread_mutex_unlock(&cutter->claim_mutex);
    if (!has_more)
        return PIECE_NONE;
    if (is_read && content_is_plain(content))
        is_read = content_read_at(content, (char *)claim.text.data, claim.text.length, claim.offset, error);

    PieceOutcome outcome = take_turn(cutter, piece, &claim, is_read, error);
    if (outcome != PIECE_TAKEN)
        return outcome;
    Slice blocks = {claim.text.data, prefix_block_start(claim.closed_bytes)};
    cutter->hash += prefix_hash(cutter->seed, blocks, claim.offset);
    if (claim.is_last)
        end_content(cutter, piece, &claim);
    return scan_index(piece->chunk.arena, &piece->chunk.scan, error) ? PIECE_TAKEN : PIECE_FAILED;
}

static bool finish_part(void *state, G_GNUC_UNUSED Error *error)
{
    const Cutter *cutter = state;
    cutter->part->closed.hash += cutter->hash;
    cutter->part->whole.hash += cutter->hash;
    return true;
}

const PieceMaker text_cutter = {new_cutter, next_piece, finish_part};
