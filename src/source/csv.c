/* Delimited text: CSV and its kin, Hive's files, and PostgreSQL's COPY. */
#include "source/csv.h"

#include "source/pieces.h"
#include "source/postgres.h"

/* What lies between the cell's outer quotes; no data if it has none. */
static Slice quoted_part(Slice cell)
{
    cell = cell_trim(cell);
    bool is_quoted = cell.length >= 2 && cell.data[0] == '"' && cell.data[cell.length - 1] == '"';
    return is_quoted ? (Slice){cell.data + 1, cell.length - 2} : (Slice){0};
}

/* The next quote, or `end`; the text has readable bytes after it. */
static inline const char *find_quote(const char *at, const char *end)
{
    for (; at < end; at += 8) {
        uint64_t quotes = cell_find_byte(cell_word(at), '"');
        if (quotes)
            return MIN(at + __builtin_ctzll(quotes) / 8, end);
    }
    return end;
}

static bool has_only_doubled_quotes(Slice text)
{
    const char *end = text.data + text.length;
    for (const char *at = text.data; (at = find_quote(at, end)) < end; at += 2) {
        if (at + 1 == end || at[1] != '"')
            return false;
    }
    return true;
}

Slice csv_unquote(Arena *arena, Slice cell)
{
    Slice inner = quoted_part(cell);
    if (!inner.data)
        return cell;
    const char *end = inner.data + inner.length;
    if (find_quote(inner.data, end) == end)
        return inner.length ? inner : CELL_EMPTY;
    char *text = arena_alloc(arena, inner.length);
    size_t length = 0;
    for (const char *at = inner.data; at < end;) {
        const char *quote = find_quote(at, end);
        bool is_doubled = quote + 1 < end && quote[1] == '"';
        if (quote < end && !is_doubled)
            return cell;
        memcpy(text + length, at, (size_t)(quote - at) + is_doubled);
        length += (size_t)(quote - at) + is_doubled;
        at = is_doubled ? quote + 2 : end;
    }
    return (Slice){text, length};
}

Slice csv_cell(const Scan *scan, size_t record, size_t field)
{
    size_t width = scan_width(scan, record);
    if (field >= width)
        return CELL_NULL;
    Slice cell = scan_cells(scan, scan->firsts[record] + field, scan->firsts[record] + field + 1);
    return field + 1 == width ? scan_without_cr(cell) : cell;
}

bool csv_is_blank(Slice record, char delimiter)
{
    if (slice_equal(record, slice_of("```"))) /* it was pasted with its code fence */
        return true;
    for (size_t i = 0; i < record.length; i++) {
        char byte = record.data[i];
        if (byte == '"' && i + 1 < record.length && record.data[i + 1] == '"' && (i == 0 || record.data[i - 1] != '"'))
            i++;
        else if (byte != delimiter && !cell_is_space(byte) && byte != '\x1a') /* DOS ends files so */
            return false;
    }
    return true;
}

bool csv_is_well_quoted(const Scan *scan, size_t record)
{
    for (size_t field = 0; field < scan_width(scan, record); field++) {
        Slice cell = csv_cell(scan, record, field);
        Slice inner = quoted_part(cell);
        if (memchr(cell.data, '\n', cell.length) &&
            (!inner.data || (scan->has_stray_quotes && !has_only_doubled_quotes(inner))))
            return false;
    }
    return true;
}

static inline bool may_start_blank(char byte, char delimiter)
{
    return byte <= '"' || byte == delimiter || byte == '`';
}

static bool is_skipped(const Input *input, const Scan *scan, size_t record)
{
    return !input->setting.is_typed && csv_is_blank(scan_record(scan, record), input->rules.delimiter);
}

static void check_width(const Input *input, const Scan *scan, Strip *strip, size_t row)
{
    size_t record = strip->records[row];
    size_t width = scan_width(scan, record);
    strip->is_cut_short |= width < input->name_count;
    if (width > input->name_count) {
        Slice extra = scan_cells(scan, scan->firsts[record] + input->name_count, scan->firsts[record + 1]);
        if (csv_is_blank(extra, input->rules.delimiter))
            return;
    } else if (!input->needs_full_rows) {
        return;
    }
    Error *cause = strip_refuse(strip, row);
    error_set(cause, ERROR_INVALID, "the row has %zu cells for %zu columns", width, input->name_count);
    error_hint(cause, "quote cells that hold the delimiter, set delimiter, or set bad_rows = reject");
}

static void check_lines(const Input *input, Chunk *chunk, Strip *strip, size_t row)
{
    size_t more_lines = scan_count_lines(scan_record(&chunk->scan, strip->records[row]), input->rules);
    chunk->next_line += more_lines;
    if (more_lines && !csv_is_well_quoted(&chunk->scan, strip->records[row])) {
        Error *cause = strip_refuse(strip, row);
        error_set(cause, ERROR_INVALID, "a quote is left open, so that %zu lines run together", more_lines + 1);
        error_hint(cause, "close it, and write each quote within a quoted cell twice");
    }
}

/* Takes records as long as each is one line, as wide as the header, and surely not blank. */
static void take_usual_rows(const Input *input, Chunk *chunk, Strip *strip, size_t most_rows)
{
    const Scan scan = chunk->scan;
    size_t width = input->name_count + input->ends_with_delimiter;
    char delimiter = input->rules.delimiter;
    size_t first = chunk->next_record;
    size_t most = scan.line_count == scan.record_count ? MIN(most_rows - strip->count, scan.record_count - first) : 0;
    size_t count = 0;
    while (count < most && scan_width(&scan, first + count) == width &&
           !may_start_blank(scan.text[scan.bounds[scan.firsts[first + count]] + 1], delimiter))
        count++;
    for (size_t i = 0; input->ends_with_delimiter && i < count; i++)
        count = csv_cell(&scan, first + i, width - 1).length ? i : count;
    strip_add(strip, chunk, count);
}

/* True if no row is short. */
static bool take_rows(const Input *input, Chunk *chunk, Strip *strip, size_t most_rows)
{
    const Scan *scan = &chunk->scan;
    bool is_regular = true;
    take_usual_rows(input, chunk, strip, most_rows);
    while (strip->count < most_rows && chunk->next_record < scan->record_count) {
        size_t record = chunk->next_record;
        size_t row = strip_add(strip, chunk, 1);
        if (is_skipped(input, scan, record)) {
            strip->count--;
            continue;
        }
        if (scan_width(scan, record) != input->name_count) {
            is_regular &= scan_width(scan, record) > input->name_count;
            check_width(input, scan, strip, row);
        }
        if (scan->line_count != scan->record_count)
            check_lines(input, chunk, strip, row);
    }
    if (chunk->is_last && !input->setting.is_typed)
        csv_refuse_totals(input, chunk, strip);
    return is_regular;
}

static void gather_cells(const Scan *scan, const uint32_t *firsts, size_t count, size_t field, Slice *restrict cells)
{
    const char *text = scan->text;
    const uint32_t *bounds = scan->bounds + field;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) {
        uint32_t start = bounds[firsts[row]] + 1;
        cells[row] = (Slice){text + start, bounds[firsts[row] + 1] - start};
    }
}

static void unquote_cells(const Input *input, const Chunk *chunk, Slice *cells, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        Slice cell = cells[row];
        if (*cell.data > '"' || cell.length == 0)
            continue;
        if (*cell.data == '"' && cell.length > 2 && cell.data[cell.length - 1] == '"' && !chunk->scan.has_inner_quotes)
            cell = (Slice){cell.data + 1, cell.length - 2};
        else
            cell = csv_unquote(chunk->arena, cell);
        cells[row] = cell.length || !input->quotes_everything ? cell : CELL_NULL;
    }
}

static void clean_cells(const Input *input, const Chunk *chunk, size_t field, Slice *cells, size_t count)
{
    for (size_t row = 0; field + 1 == input->name_count && row < count; row++)
        cells[row] = scan_without_cr(cells[row]);
    for (size_t row = 0; input->pads_cells && field > 0 && row < count; row++) {
        if (cells[row].length && *cells[row].data == ' ')
            cells[row] = (Slice){cells[row].data + 1, cells[row].length - 1};
    }
    if (chunk->scan.has_quotes)
        unquote_cells(input, chunk, cells, count);
}

static void split_csv(const Input *input, Chunk *chunk, Strip *strip, size_t most_rows)
{
    bool is_regular = take_rows(input, chunk, strip, most_rows);
    uint32_t firsts[STRIP_ROWS];
    size_t count = strip->count;
    for (size_t row = 0; row < count; row++)
        firsts[row] = chunk->scan.firsts[strip->records[row]];
    for (size_t column = 0; column < input->binding_count; column++) {
        size_t field = input->bindings[column].field;
        Slice *cells = strip->cells[column];
        if (field == FIELD_NONE)
            continue;
        if (is_regular)
            gather_cells(&chunk->scan, firsts, count, field, cells);
        for (size_t row = 0; !is_regular && row < count; row++)
            cells[row] = csv_cell(&chunk->scan, strip->records[row], field);
        clean_cells(input, chunk, field, cells, count);
    }
}

const InputFormat csv_format = {NULL, csv_open, split_csv, &text_cutter};

static bool recognise_hive(Slice head)
{
    const char *line_end = memchr(head.data, '\n', head.length);
    return memchr(head.data, '\001', line_end ? (size_t)(line_end - head.data) : head.length) &&
           !memchr(head.data, '\0', head.length);
}

/* Hive writes \N for NULL, so a cell with nothing in it is empty text. */
static void split_hive(const Input *input, Chunk *chunk, Strip *strip, size_t most_rows)
{
    split_csv(input, chunk, strip, most_rows);
    for (size_t column = 0; column < input->binding_count; column++) {
        for (size_t row = 0; input->bindings[column].field != FIELD_NONE && row < strip->count; row++) {
            Slice *cell = &strip->cells[column][row];
            if (cell->length == 0 && cell->data != CELL_NULL.data)
                *cell = CELL_EMPTY;
        }
    }
}

const InputFormat hive_format = {recognise_hive, csv_open, split_hive, &text_cutter};

static bool open_postgres(Input *input, G_GNUC_UNUSED Error *error)
{
    input->rules = (ScanRules){.delimiter = ',', .has_quoting = true};
    input->setting = (CellSetting){.is_plain = true, .is_typed = true};
    input->name_count = postgres_copy_columns(content_copy(input->content), &input->names, &input->types);
    return true;
}

const InputFormat postgres_format = {NULL, open_postgres, split_csv, &text_cutter};
