/* CSV and TSV. Few texts need quotes, so rows are first written as if none did; if the output then holds more
 * separators than were put there, those rows are written again with care. */
#include "base/format.h"
#include "query/writer.h"

enum {
    CHUNK_ROWS = 256,
    CAREFUL_CHUNKS = 16, /* after one that needed quotes */
    TEXT_MARKS = 4,      /* two quotes, the guard and the separator */
};

typedef struct {
    char separator;
    bool guards;
} Dialect;

static const Dialect guarded_csv = {',', true};

static const bool starts_formula[256] = {
    ['='] = true, ['+'] = true, ['-'] = true, ['@'] = true, ['\t'] = true, ['\r'] = true};

static size_t skip_digits(Slice text, size_t *at)
{
    size_t start = *at;
    while (*at < text.length && g_ascii_isdigit(text.data[*at]))
        ++*at;
    return *at - start;
}

static bool skip_either(Slice text, size_t *at, char one, char other)
{
    bool found = *at < text.length && (text.data[*at] == one || text.data[*at] == other);
    *at += found;
    return found;
}

/* A sign, alone or before a plain number. */
static bool is_harmless(Slice text)
{
    size_t at = 0;
    if (!skip_either(text, &at, '+', '-'))
        return false;
    size_t digits = skip_digits(text, &at);
    if (skip_either(text, &at, '.', '.'))
        digits += skip_digits(text, &at);
    if (digits && skip_either(text, &at, 'e', 'E')) {
        skip_either(text, &at, '+', '-');
        digits = skip_digits(text, &at);
    }
    return text.length == 1 || (digits && at == text.length);
}

/* For a byte, or for a vector of them. */
#define IS_MARK(byte, separator) (((byte) == (separator)) | ((byte) == '"') | ((byte) == '\n') | ((byte) == '\r'))

typedef signed char Lanes __attribute__((vector_size(16)));

static size_t count_marks(const char *bytes, size_t length, char separator)
{
    size_t total = 0, at = 0;
    while (length - at >= sizeof(Lanes)) {
        Lanes counts = {0}, next;
        for (int round = 0; round < INT8_MAX && length - at >= sizeof next; round++, at += sizeof next) {
            memcpy(&next, bytes + at, sizeof next);
            counts -= IS_MARK(next, (signed char)separator);
        }
        for (size_t lane = 0; lane < sizeof counts; lane++)
            total += counts[lane];
    }
    for (; at < length; at++)
        total += IS_MARK(bytes[at], separator);
    return total;
}

static char *put_text_with_care(char *out, Slice text, Dialect dialect)
{
    bool is_quoted = text.length == 0 || count_marks(text.data, text.length, dialect.separator) > 0;
    if (is_quoted)
        *out++ = '"';
    if (dialect.guards && text.length && starts_formula[(unsigned char)text.data[0]] && !is_harmless(text))
        *out++ = '\'';
    if (!is_quoted)
        return mempcpy(out, text.data, text.length);
    for (size_t i = 0; i < text.length; i++) {
        *out = '"';
        out += text.data[i] == '"';
        *out++ = text.data[i];
    }
    *out = '"';
    return out + 1;
}

/* Two moves that may overlap copy a short text with no call and without reading past its end. */
static inline char *put_bytes(char *out, const char *bytes, size_t length)
{
    if (length > 16)
        return mempcpy(out, bytes, length);
    if (length >= 8) {
        memcpy(out, bytes, 8);
        memcpy(out + length - 8, bytes + length - 8, 8);
    } else if (length >= 4) {
        memcpy(out, bytes, 4);
        memcpy(out + length - 4, bytes + length - 4, 4);
    } else {
        out[0] = bytes[0];
        out[length / 2] = bytes[length / 2];
        out[length - 1] = bytes[length - 1];
    }
    return out + length;
}

static inline char *put_cell(char *out, const Vector *column, size_t row, Dialect dialect, bool with_care)
{
    if (vector_is_null(column, row))
        return out;
    if (column->type.kind == TYPE_TEXT) {
        Slice text = column->texts[row];
        if (with_care || text.length == 0 || starts_formula[(unsigned char)text.data[0]])
            return put_text_with_care(out, text, dialect);
        return put_bytes(out, text.data, text.length);
    }
    if (column->type.kind == TYPE_INT && !column->wide)
        return format_integer(out, column->integers[row]);
    return format_cell(out, column, row);
}

typedef struct {
    Writer *writer;
    Dialect dialect;
    size_t column_count;
    unsigned careful_chunks;
} Csv;

static char *put_rows(const Csv *csv, char *out, const Vector *columns, size_t first, size_t end, bool with_care)
{
    const Dialect dialect = csv->dialect;
    const Vector *last = columns + csv->column_count;
    for (size_t row = first; row < end; row++) {
        for (const Vector *column = columns; column < last; column++) {
            out = put_cell(out, column, row, dialect, with_care);
            *out++ = dialect.separator;
        }
        out[-1] = '\n';
    }
    return out;
}

static size_t most_bytes(const Csv *csv, const Vector *columns, size_t first, size_t end, bool *has_text)
{
    size_t bytes = 0;
    for (const Vector *column = columns; column < columns + csv->column_count; column++) {
        bool is_text = column->type.kind == TYPE_TEXT;
        bytes += (end - first) * (is_text ? TEXT_MARKS : FORMAT_MAX);
        for (size_t row = first; is_text && row < end; row++)
            bytes += 2 * column->texts[row].length;
        *has_text |= is_text;
    }
    return bytes;
}

static bool write_chunk(Csv *csv, const Vector *columns, size_t first, size_t end, Error *error)
{
    Buffer *buffer = &csv->writer->buffer;
    bool has_text = false;
    if (!buffer_reserve(buffer, most_bytes(csv, columns, first, end, &has_text), error))
        return false;
    char *start = buffer->data + buffer->length, *out = start;
    if (csv->careful_chunks == 0) {
        out = put_rows(csv, start, columns, first, end, false);
        if (has_text && count_marks(start, out - start, csv->dialect.separator) != (end - first) * csv->column_count)
            csv->careful_chunks = CAREFUL_CHUNKS;
    }
    if (csv->careful_chunks > 0) {
        out = put_rows(csv, start, columns, first, end, true);
        csv->careful_chunks--;
    }
    buffer->length += out - start;
    return writer_drain(csv->writer, error);
}

static bool take_rows(void *csv, const Vector *columns, size_t count, Error *error)
{
    for (size_t first = 0; first < count; first += CHUNK_ROWS)
        if (!write_chunk(csv, columns, first, MIN(first + CHUNK_ROWS, count), error))
            return false;
    return true;
}

static bool append_cell(Buffer *buffer, const char *cell, Dialect dialect, bool is_last, Error *error)
{
    if (!buffer_reserve(buffer, (cell ? 2 * strlen(cell) : 0) + TEXT_MARKS, error))
        return false;
    char *out = buffer->data + buffer->length;
    if (cell)
        out = put_text_with_care(out, slice_of(cell), dialect);
    *out++ = is_last ? '\n' : dialect.separator;
    buffer->length = out - buffer->data;
    return true;
}

bool csv_append_row(Buffer *buffer, const char *const *cells, size_t count, Error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!append_cell(buffer, cells[i], guarded_csv, i + 1 == count, error))
            return false;
    return true;
}

static bool write_delimited(Plan *plan, Writer *writer, Dialect dialect, Error *error)
{
    for (size_t i = 0; i < plan->column_count; i++)
        if (!append_cell(&writer->buffer, plan->columns[i].name, dialect, i + 1 == plan->column_count, error))
            return false;
    return plan_run(plan, (Sink){take_rows, &(Csv){writer, dialect, plan->column_count, 0}}, error);
}

bool write_csv(Plan *plan, Writer *writer, Error *error)
{
    return write_delimited(plan, writer, guarded_csv, error);
}

bool write_raw_csv(Plan *plan, Writer *writer, Error *error)
{
    return write_delimited(plan, writer, (Dialect){',', false}, error);
}

bool write_tsv(Plan *plan, Writer *writer, Error *error)
{
    return write_delimited(plan, writer, (Dialect){'\t', true}, error);
}
