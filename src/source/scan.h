/* Finding records and cells in text, 64 bytes at a time.
 *
 * A quote opens a quoted cell only at the cell's start, spaces aside; elsewhere it is a character, as in 12" disc.
 * The text must start a record, and have 64 readable bytes after it. */
#pragma once

#include "base/memory.h"

enum { RECORD_MAX_BYTES = 16 << 20 };

typedef struct {
    char delimiter; /* LF where a record is one cell */
    bool has_quoting;
    bool cr_ends_lines; /* as LF does */
} ScanRules;

typedef struct {
    const char *text;
    size_t closed_bytes; /* through the last record's end; the counts cover only these */
    size_t record_count;
    size_t line_count; /* more, if quoted cells hold line ends */
    bool has_quotes;
    bool has_inner_quotes; /* doubled or stray ones */
    bool has_stray_quotes; /* or ones after spaces */
    bool is_ascii;         /* and free of NUL */

    /* One bit for each byte, outside quotes. */
    uint64_t *separators; /* delimiters and line ends */
    uint64_t *ends;
    size_t separator_count;

    /* From scan_index. Record r has the cells from firsts[r] up to firsts[r + 1];
     * cell c lies between the bytes at bounds[c] and bounds[c + 1]. */
    uint32_t *firsts, *bounds;
} Scan;

/* The pass that must see the text in order. */
bool scan_text(Arena *arena, Slice text, ScanRules rules, Scan *scan, Error *error);
bool scan_index(Arena *arena, Scan *scan, Error *error);

size_t scan_count_lines(Slice text, ScanRules rules);

/* The cells from `first` up to `end` as they are written. */
static inline Slice scan_cells(const Scan *scan, size_t first, size_t end)
{
    uint32_t start = scan->bounds[first] + 1;
    return (Slice){scan->text + start, scan->bounds[end] - start};
}

static inline Slice scan_without_cr(Slice text)
{
    while (text.length && text.data[text.length - 1] == '\r')
        text.length--;
    return text;
}

static inline Slice scan_record(const Scan *scan, size_t record)
{
    return scan_without_cr(scan_cells(scan, scan->firsts[record], scan->firsts[record + 1]));
}

static inline size_t scan_width(const Scan *scan, size_t record)
{
    return scan->firsts[record + 1] - scan->firsts[record];
}
