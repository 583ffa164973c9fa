#include "source/prefix.h"

#include "source/partition.h"

#include <sys/stat.h>
#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

enum { PIECE_BYTES = 64 * PREFIX_BLOCK_BYTES };

uint64_t prefix_seed(const SourceFile *file)
{
    if (!strchr(file->name, '='))
        return 0;
    g_autoptr(Arena) arena = arena_new(NULL);
    Partition *partitions;
    uint64_t seed = 0;
    for (size_t i = partitions_find(arena, file, &partitions); i-- > 0;) {
        const char *value = partitions[i].value ? partitions[i].value : "";
        seed = XXH3_64bits_withSeed(value, strlen(value) + 1, seed);
    }
    return seed;
}

uint64_t prefix_hash(uint64_t seed, Slice text, uint64_t offset)
{
    uint64_t sum = 0;
    for (size_t at = 0; at < text.length; at += PREFIX_BLOCK_BYTES) {
        uint64_t hash = XXH3_64bits(text.data + at, MIN(PREFIX_BLOCK_BYTES, text.length - at));
        uint64_t placed[] = {GUINT64_TO_LE(hash), GUINT64_TO_LE(offset + at), GUINT64_TO_LE(seed)};
        sum += XXH3_64bits(placed, sizeof placed);
    }
    return sum;
}

uint64_t prefix_head_hash(uint64_t seed, const char *text, uint64_t prefix_bytes)
{
    return prefix_hash(seed, (Slice){text, MIN(prefix_bytes, PREFIX_BLOCK_BYTES)}, 0);
}

/* A known prefix whose head is the file's. */
typedef struct {
    const SourcePrefix *prefix;
    SourceMatch *match;
    _Atomic uint64_t hash;
} Candidate;

typedef struct {
    Task *task;
    Content *content;
    uint64_t seed;
    Candidate *candidates;
    size_t candidate_count;
    uint64_t longest_bytes;
    char *pieces; /* one for each worker */
} Matching;

static void add_piece(const Matching *matching, Slice piece, uint64_t offset)
{
    uint64_t whole_hash = prefix_hash(matching->seed, piece, offset);
    for (size_t i = 0; i < matching->candidate_count; i++) {
        Candidate *candidate = &matching->candidates[i];
        uint64_t end = candidate->prefix->bytes;
        if (end >= offset + piece.length)
            candidate->hash += whole_hash;
        else if (end > offset)
            candidate->hash += prefix_hash(matching->seed, (Slice){piece.data, end - offset}, offset);
    }
}

static bool add_plain_piece(void *context, size_t index, unsigned worker, Error *error)
{
    const Matching *matching = context;
    uint64_t offset = PREFIX_BLOCK_BYTES + (uint64_t)index * PIECE_BYTES;
    char *piece = matching->pieces + (size_t)worker * PIECE_BYTES;
    size_t bytes = MIN(PIECE_BYTES, matching->longest_bytes - offset);
    if (!task_check(matching->task, error) || !content_read_at(matching->content, piece, bytes, offset, error))
        return false;
    add_piece(matching, (Slice){piece, bytes}, offset);
    return true;
}

/* Hashes what follows the head. `*bytes` becomes the content's length, or any length past every candidate's. */
static bool add_rest(Matching *matching, const SourceFile *file, uint64_t *bytes, Error *error)
{
    bool is_plain = content_is_plain(matching->content);
    size_t workers = is_plain ? task_threads(matching->task) : 1;
    AUTO_MEMORY char *pieces = memory_alloc_unzeroed(task_budget(matching->task), workers * PIECE_BYTES, error);
    if (!pieces)
        return false;
    if (is_plain) {
        *bytes = file->bytes;
        matching->pieces = pieces;
        matching->longest_bytes = MIN(matching->longest_bytes, file->bytes);
        size_t count = (matching->longest_bytes - PREFIX_BLOCK_BYTES + PIECE_BYTES - 1) / PIECE_BYTES;
        return task_parallel(matching->task, count, add_plain_piece, matching, error);
    }
    for (size_t length = 1; length && *bytes <= matching->longest_bytes; *bytes += length) {
        if (!task_check(matching->task, error) || !content_read(matching->content, pieces, PIECE_BYTES, &length, error))
            return false;
        add_piece(matching, (Slice){pieces, length}, *bytes);
    }
    return true;
}

bool prefix_of_plain(Task *task, Content *content, const SourceFile *file, SourcePrefix *prefix, Error *error)
{
    char head[PREFIX_BLOCK_BYTES];
    uint64_t bytes = 0;
    if (!content_read_at(content, head, MIN(file->bytes, sizeof head), 0, error))
        return false;
    *prefix = (SourcePrefix){.bytes = file->bytes, .head_hash = prefix_head_hash(prefix_seed(file), head, file->bytes)};
    Candidate whole = {.prefix = prefix, .hash = prefix->head_hash};
    Matching matching = {task, content, prefix_seed(file), &whole, 1, file->bytes, NULL};
    bool ok = file->bytes <= sizeof head || add_rest(&matching, file, &bytes, error);
    prefix->hash = whole.hash;
    return ok;
}

static void find_candidates(Matching *matching, Slice head, const SourcePrefix *known, size_t count,
                            SourceMatch *matches)
{
    uint64_t head_hashes[PREFIX_BLOCK_BYTES + 1] = {0}; /* by length, once they are needed */
    for (size_t i = 0; i < count; i++) {
        size_t length = MIN(known[i].bytes, head.length);
        matches[i] = (SourceMatch){0};
        if (!head_hashes[length])
            head_hashes[length] = prefix_head_hash(matching->seed, head.data, length);
        if (known[i].head_hash != head_hashes[length])
            continue;
        matching->candidates[matching->candidate_count++] = (Candidate){&known[i], &matches[i], known[i].head_hash};
        matching->longest_bytes = MAX(matching->longest_bytes, known[i].bytes);
    }
}

static bool match_content(Matching *matching, const SourceFile *file, const SourcePrefix *known, size_t count,
                          SourceMatch *matches, Error *error)
{
    char head[PREFIX_BLOCK_BYTES];
    size_t head_bytes;
    if (!content_read(matching->content, head, sizeof head, &head_bytes, error))
        return false;
    find_candidates(matching, (Slice){head, head_bytes}, known, count, matches);
    uint64_t bytes = head_bytes;
    if (matching->longest_bytes >= sizeof head && head_bytes == sizeof head && !add_rest(matching, file, &bytes, error))
        return false;
    for (size_t i = 0; i < matching->candidate_count; i++) {
        const Candidate *candidate = &matching->candidates[i];
        bool is_prefix = candidate->prefix->bytes <= bytes && candidate->hash == candidate->prefix->hash;
        *candidate->match = (SourceMatch){is_prefix, is_prefix && candidate->prefix->bytes == bytes};
    }
    return content_check_unchanged(matching->content, error);
}

bool source_match(const Source *source, const SourceFile *file, const SourcePrefix *known, size_t count,
                  SourceMatch *matches, Error *error)
{
    if (count == 0)
        return true;
    g_autoptr(Content) content = content_open(source, file, error);
    g_autofree Candidate *candidates = g_new(Candidate, count);
    Matching matching = {.task = source->task, .content = content, .seed = prefix_seed(file), .candidates = candidates};
    return (content && match_content(&matching, file, known, count, matches, error)) ||
           error_place(error, file->name, 0);
}

static bool has_grown(const SourceFile *file)
{
    struct stat status;
    return file->path && stat(file->path, &status) == 0 && status.st_ino == file->inode &&
           (uint64_t)status.st_size > file->bytes;
}

bool source_check_growth(const Source *source, const SourcePart *parts, size_t part_count, Error *error)
{
    for (size_t i = 0; i < part_count; i++) {
        const SourceFile *file = parts[i].file;
        SourceMatch match = {.is_prefix = true};
        if (!task_check(source->task, error) ||
            (has_grown(file) && !source_match(source, file, &parts[i].whole, 1, &match, error)))
            return false;
        if (!match.is_prefix) {
            content_fail_changed(error);
            return error_place(error, file->name, 0);
        }
    }
    return true;
}

bool source_close_line(const Source *source, const SourceFile *file, SourcePrefix open, SourcePrefix *closed,
                       Error *error)
{
    g_autoptr(Content) content = content_open(source, file, error);
    uint64_t start = prefix_block_start(open.bytes), seed = prefix_seed(file);
    char tail[PREFIX_BLOCK_BYTES + 2] = "";
    size_t known = open.bytes - start, length = 0;
    if (!content || (start && !content_skip(content, start, error)) ||
        !content_read(content, tail, known + 2, &length, error))
        return error_place(error, file->name, 0);
    size_t end = known + (tail[known] == '\r');
    if (tail[end++] != '\n')
        return true;
    *closed = (SourcePrefix){
        .bytes = start + end,
        .lines = open.lines + 1,
        .head_hash = start ? open.head_hash : prefix_head_hash(seed, tail, end),
        .hash =
            open.hash - prefix_hash(seed, (Slice){tail, known}, start) + prefix_hash(seed, (Slice){tail, end}, start),
    };
    return true;
}
