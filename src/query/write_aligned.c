/* Text in aligned columns, for a terminal. Control characters show as spaces, so a row is a line and a value cannot
 * steer the terminal. */
#include "base/format.h"
#include "query/rows.h"
#include "query/writer.h"

enum {
    GAP = 2,
    PADDED_WIDTH_MAX = 200, /* a longer value pushes its own row out of line, and widens no other */
};

typedef struct {
    Buffer *buffer;
    const Plan *plan;
    size_t *widths;
    size_t owed_spaces; /* written only if something follows them on the line */
} Aligned;

static size_t display_width(Slice text)
{
    size_t width = 0;
    while (width < text.length && (unsigned char)text.data[width] < 0x80)
        width++;
    for (const char *at = text.data + width, *end = text.data + text.length; at < end; at = g_utf8_next_char(at)) {
        gunichar letter = (unsigned char)*at < 0x80 ? ' ' : g_utf8_get_char_validated(at, end - at);
        width += letter < 0x300 || !g_unichar_validate(letter) ? 1
                 : g_unichar_iszerowidth(letter)               ? 0
                                                               : 1 + g_unichar_iswide(letter);
    }
    return width;
}

static char *put_printable(char *out, Slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        bool is_c1_control = text.data[i] == '\xc2' && i + 1 < text.length && (unsigned char)text.data[i + 1] < 0xa0;
        i += is_c1_control;
        *out++ = (char)(is_c1_control || g_ascii_iscntrl(text.data[i]) ? ' ' : text.data[i]);
    }
    return out;
}

static bool append_cell(Aligned *aligned, size_t column, Slice text, Error *error)
{
    Buffer *buffer = aligned->buffer;
    size_t padding = aligned->widths[column] - MIN(display_width(text), aligned->widths[column]);
    bool is_number = type_is_number(aligned->plan->columns[column].type);
    aligned->owed_spaces += is_number ? padding : 0;
    if (!buffer_reserve(buffer, aligned->owed_spaces + text.length + 1, error))
        return false;
    char *out = buffer->data + buffer->length;
    if (text.length) {
        memset(out, ' ', aligned->owed_spaces);
        out = put_printable(out + aligned->owed_spaces, text);
        aligned->owed_spaces = 0;
    }
    aligned->owed_spaces += GAP + (is_number ? 0 : padding);
    if (column + 1 == aligned->plan->column_count) {
        *out++ = '\n';
        aligned->owed_spaces = 0;
    }
    buffer->length = out - buffer->data;
    return true;
}

static bool measure_rows(void *context, const Vector *columns, size_t count, Error *error)
{
    (void)error;
    const Aligned *aligned = context;
    char digits[FORMAT_MAX];
    for (size_t i = 0; i < aligned->plan->column_count; i++) {
        for (size_t row = 0; row < count; row++) {
            size_t width = display_width(format_value(digits, vector_get(&columns[i], row)));
            if (width <= PADDED_WIDTH_MAX)
                aligned->widths[i] = MAX(aligned->widths[i], width);
        }
    }
    return true;
}

static bool append_rows(const void *context, const RowChunk *chunk, Error *error)
{
    Aligned aligned = *(const Aligned *)context;
    aligned.buffer = chunk->buffer;
    char digits[FORMAT_MAX];
    for (size_t row = 0; row < chunk->count; row++)
        for (size_t i = 0; i < aligned.plan->column_count; i++)
            if (!append_cell(&aligned, i, format_value(digits, vector_get(&chunk->columns[i], row)), error))
                return false;
    return true;
}

bool write_aligned(Plan *plan, Writer *writer, Error *error)
{
    Aligned aligned = {&writer->buffer, plan, ARENA_ARRAY(plan->query->arena, size_t, plan->column_count), 0};
    for (size_t i = 0; i < plan->column_count; i++)
        aligned.widths[i] = display_width(slice_of(plan->columns[i].name));
    g_autoptr(Rows) rows = rows_collect(plan, error);
    if (!rows || !rows_send(rows, NULL, rows->count, (Sink){measure_rows, &aligned}, error))
        return false;
    for (size_t i = 0; i < plan->column_count; i++)
        if (!append_cell(&aligned, i, slice_of(plan->columns[i].name), error))
            return false;
    RowFormat format = {append_rows, &aligned, plan->column_count, 0};
    return rows_send(rows, NULL, rows->count, writer_sink(writer, format, plan->query->arena), error);
}
