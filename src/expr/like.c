/* LIKE. As in standard SQL, no character escapes unless ESCAPE names one. */
#include "expr/function.h"

/* In a compiled pattern these stand for _ and %. UTF-8 has no such bytes. */
#define ANY_ONE '\xFE'
#define ANY_RUN '\xFF'

enum { SEARCHED_BYTES_MAX = 1 << 16 };

static bool compile(Arena *arena, Slice pattern, Slice escape, Slice *compiled, Error *error)
{
    if (escape.length && utf8_next(escape.data, escape.data + escape.length) != escape.data + escape.length)
        return error_set(error, ERROR_INVALID, "ESCAPE takes one character, not \"%.*s\"", SLICE_SHOWN(escape));
    char *out = arena_alloc(arena, pattern.length);
    size_t length = 0;
    for (size_t i = 0; i < pattern.length; i++) {
        char byte = pattern.data[i];
        if (escape.length && slice_equal(escape, (Slice){pattern.data + i, MIN(escape.length, pattern.length - i)})) {
            i += escape.length;
            if (i == pattern.length)
                return error_set(error, ERROR_INVALID, "the pattern \"%.*s\" ends in its escape", SLICE_SHOWN(pattern));
            byte = pattern.data[i];
        } else if (byte == '_' || byte == '%') {
            byte = byte == '_' ? ANY_ONE : ANY_RUN;
        }
        out[length++] = byte;
    }
    *compiled = (Slice){out, length};
    return true;
}

/* Where a piece with no ANY_RUN ends if it matches at `at`, or NULL. */
static const char *match_piece(Slice piece, const char *at, const char *end)
{
    for (size_t i = 0; i < piece.length; i++) {
        if (at == end || (piece.data[i] != ANY_ONE && piece.data[i] != *at))
            return NULL;
        at = piece.data[i] == ANY_ONE ? utf8_next(at, end) : at + 1;
    }
    return at;
}

/* Where the piece's first match ends, or NULL. */
static const char *find_piece(Slice piece, const char *at, const char *end)
{
    if (piece.length == 0)
        return at;
    for (; at < end; at = utf8_next(at, end)) {
        if (piece.data[0] != ANY_ONE)
            at = memchr(at, piece.data[0], (size_t)(end - at));
        const char *after = at ? match_piece(piece, at, end) : NULL;
        if (after || !at)
            return after;
    }
    return NULL;
}

static bool ends_with_piece(Slice piece, const char *start, const char *end)
{
    const char *at = end;
    for (size_t i = piece.length; i > 0; i--) {
        if (at == start)
            return false;
        at--;
        while (piece.data[i - 1] == ANY_ONE && at > start && utf8_continues(*at))
            at--;
    }
    return match_piece(piece, at, end) == end;
}

/* Taking the first match of each piece never rules out a later piece, so nothing is tried twice. */
static bool matches(Slice pattern, Slice text)
{
    const char *at = text.length ? text.data : "";
    const char *end = at + text.length;
    for (bool is_first = true;; is_first = false) {
        const char *run = memchr(pattern.data, ANY_RUN, pattern.length);
        if (!run)
            return is_first ? match_piece(pattern, at, end) == end : ends_with_piece(pattern, at, end);
        Slice piece = {pattern.data, (size_t)(run - pattern.data)};
        at = is_first ? match_piece(piece, at, end) : find_piece(piece, at, end);
        if (!at)
            return false;
        pattern = (Slice){run + 1, pattern.length - piece.length - 1};
    }
}

ROW(like_row)
{
    Slice pattern = slice_of("");
    if (!compile(batch->scratch, args[1].text, call->arg_count > 2 ? args[2].text : (Slice){0}, &pattern, batch->error))
        return false;
    result->integer = matches(pattern, args[0].text);
    return true;
}

/* The longest stretch with no wildcard: every text that matches holds it. */
static Slice longest_literal(Slice pattern)
{
    Slice longest = {pattern.data, 0};
    for (size_t start = 0, end = 0; start < pattern.length; start = ++end) {
        while (end < pattern.length && pattern.data[end] != ANY_ONE && pattern.data[end] != ANY_RUN)
            end++;
        if (end - start > longest.length)
            longest = (Slice){pattern.data + start, end - start};
    }
    return longest;
}

/* Texts that were read in a dictionary's order lie end to end. Gives the row after those that follow `first` so. */
static size_t end_of_adjoining(const Slice *texts, size_t first, size_t count)
{
    size_t end = first + 1, bytes = texts[first].length;
    while (end < count && bytes && bytes < SEARCHED_BYTES_MAX && texts[end].data == texts[first].data + bytes)
        bytes += texts[end++].length;
    return end;
}

/* One search through all of them for the literal skips most at many bytes a cycle. */
static void match_adjoining(Slice pattern, Slice literal, const Slice *texts, size_t count, int64_t *results)
{
    const char *end = texts[count - 1].data + texts[count - 1].length;
    memset(results, 0, count * sizeof *results);
    for (size_t row = 0; row < count; row++) {
        const char *found = memmem(texts[row].data, (size_t)(end - texts[row].data), literal.data, literal.length);
        if (!found)
            return;
        while (found >= texts[row].data + texts[row].length)
            row++;
        results[row] = matches(pattern, texts[row]);
    }
}

static bool like_kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result)
{
    const Slice *pattern = call->prepared;
    if (!pattern)
        return batch_rows(call, batch, args, like_row, result);
    result->integers = ARENA_ARRAY(batch->scratch, int64_t, batch->count);
    const Slice *texts = args[0].values.texts;
    bool is_anchored = pattern->length == 0 || pattern->data[0] != ANY_RUN;
    Slice literal = is_anchored ? (Slice){0} : longest_literal(*pattern);
    for (size_t row = 0, end = 0, unchecked_bytes = 0; row < batch->count; row = end) {
        end = literal.length ? end_of_adjoining(texts, row, batch->count) : row + 1;
        if (end - row > 1)
            match_adjoining(*pattern, literal, texts + row, end - row, result->integers + row);
        else
            result->integers[row] = matches(*pattern, texts[row]);
        if (!batch_count_text(batch, (size_t)(texts[end - 1].data - texts[row].data) + texts[end - 1].length,
                              &unchecked_bytes))
            return false;
    }
    return true;
}

static const Expr *bind_like(Binder *binder, Expr *call, const Expr **args)
{
    if (!expr_is_constant(args[1]) || !expr_is_constant(args[call->arg_count - 1]))
        return call;
    Slice *pattern = ARENA_NEW(binder->arena, Slice, 1);
    Slice escape = call->arg_count > 2 ? args[2]->value.text : (Slice){0};
    call->prepared = pattern;
    return compile(binder->arena, args[1]->value.text, escape, pattern, binder->error) ? call : NULL;
}

static const Expr *bind_ilike(Binder *binder, Expr *call, const Expr **args)
{
    for (size_t i = 0; i < call->arg_count; i++)
        args[i] = CALL(binder, "lower", args[i]);
    return expr_function(binder->arena, "like", args, call->arg_count, binder->error);
}

const Function like_functions[] = {
    {"like", "ss?s", 'b', bind_like, .kernel = like_kernel},
    {"ilike", "ss?s", .bind = bind_ilike},
    {0},
};
