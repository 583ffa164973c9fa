/* CSV and TSV. */
#include "base/format.h"
#include "query/writer.h"

enum { TEXT_MARKS = 4 }; /* two quotes, the guard and the separator */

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

typedef signed char Lanes __attribute__((vector_size(16)));
typedef uint64_t LaneWords __attribute__((vector_size(16)));

static inline bool has_marks(LaneWords words, char separator)
{
    Lanes bytes = (Lanes)words;
    words = (LaneWords)((bytes == (signed char)separator) | (bytes == '"') | (bytes == '\n') | (bytes == '\r'));
    return words[0] | words[1];
}

/* Copies a text of `width` to twice that many bytes with no call, and without reading past its end. */
static inline LaneWords copy_ends(char *out, Slice text, size_t width)
{
    uint64_t head = 0, tail = 0;
    memcpy(&head, text.data, width);
    memcpy(&tail, text.data + text.length - width, width);
    memcpy(out, &head, width);
    memcpy(out + text.length - width, &tail, width);
    return (LaneWords){head, tail};
}

/* False, and with the copy unfinished, if the text needs quotes. It is not empty. */
static inline bool copy_plain(char *out, Slice text, char separator)
{
    LaneWords words;
    if (text.length > sizeof words) {
        for (size_t done = 0; done < text.length; done += sizeof words) {
            size_t at = MIN(done, text.length - sizeof words);
            memcpy(&words, text.data + at, sizeof words);
            memcpy(out + at, &words, sizeof words);
            if (has_marks(words, separator))
                return false;
        }
        return true;
    }
    if (text.length >= 8)
        words = copy_ends(out, text, 8);
    else if (text.length >= 4)
        words = copy_ends(out, text, 4);
    else if (text.length >= 2)
        words = copy_ends(out, text, 2);
    else
        words = copy_ends(out, text, 1);
    return !has_marks(words, separator);
}

static char *put_text_with_care(char *out, Slice text, Dialect dialect)
{
    bool is_guarded =
        dialect.guards && text.length && starts_formula[(unsigned char)text.data[0]] && !is_harmless(text);
    *out = '\'';
    if (text.length && copy_plain(out + is_guarded, text, dialect.separator))
        return out + is_guarded + text.length;
    *out++ = '"';
    *out = '\'';
    out += is_guarded;
    for (size_t i = 0; i < text.length; i++) {
        *out = '"';
        out += text.data[i] == '"';
        *out++ = text.data[i];
    }
    *out = '"';
    return out + 1;
}

/* A column in the rows that are being written. */
typedef struct {
    Vector values;
    bool has_numerals;
    Numerals numerals;
} Column;

static inline char *put_cell(char *out, const Column *column, size_t row, Dialect dialect)
{
    if (vector_is_null(&column->values, row))
        return out;
    if (column->has_numerals)
        return numerals_put(out, &column->numerals, row);
    if (column->values.type.kind != TYPE_TEXT)
        return format_cell(out, &column->values, row);
    Slice text = column->values.texts[row];
    if (text.length && !starts_formula[(unsigned char)text.data[0]] && copy_plain(out, text, dialect.separator))
        return out + text.length;
    return put_text_with_care(out, text, dialect);
}

typedef struct {
    Dialect dialect;
    size_t column_count;
} Csv;

static char *put_rows(const Csv *csv, const Column *columns, char *out, size_t count)
{
    const Dialect dialect = csv->dialect;
    const Column *end = columns + csv->column_count;
    for (size_t row = 0; row < count; row++) {
        for (const Column *column = columns; column < end; column++) {
            out = put_cell(out, column, row, dialect);
            *out++ = dialect.separator;
        }
        out[-1] = '\n';
    }
    return out;
}

static size_t most_bytes(const Vector *values, size_t count)
{
    if (values->type.kind != TYPE_TEXT)
        return count * FORMAT_MAX;
    size_t bytes = count * TEXT_MARKS;
    for (size_t row = 0; row < count; row++)
        bytes += 2 * values->texts[row].length;
    return bytes;
}

static bool append_rows(const void *context, const RowChunk *chunk, Error *error)
{
    const Csv *csv = context;
    Column *columns = chunk->room;
    Buffer *buffer = chunk->buffer;
    size_t bytes = 0;
    for (size_t i = 0; i < csv->column_count; i++) {
        columns[i].values = chunk->columns[i];
        columns[i].has_numerals = numerals_make(&columns[i].numerals, &chunk->columns[i], chunk->count);
        bytes += most_bytes(&chunk->columns[i], chunk->count);
    }
    if (!buffer_reserve(buffer, bytes, error))
        return false;
    buffer->length = put_rows(csv, columns, buffer->data + buffer->length, chunk->count) - buffer->data;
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
    RowFormat format = {append_rows, &(Csv){dialect, plan->column_count}, plan->column_count,
                        plan->column_count * sizeof(Column)};
    return plan_run(plan, writer_sink(writer, format, plan->query->arena), error);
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
