/* JSON Lines: one object for each row. Exact numbers keep all their digits. */
#include "base/format.h"
#include "query/writer.h"

#include <math.h>

typedef struct {
    const Plan *plan;
    const Slice *labels; /* all that comes before each value */
} JsonLines;

/* JSON has no dates, and no numbers that are not finite. */
static bool is_string(const Vector *column, size_t row)
{
    TypeKind kind = column->type.kind;
    return kind == TYPE_DATE || kind == TYPE_TIMESTAMP || (kind == TYPE_FLOAT && !isfinite(column->reals[row]));
}

static bool append_value(Buffer *buffer, const Vector *column, size_t row, bool is_json, Error *error)
{
    if (vector_is_null(column, row))
        return buffer_append(buffer, "null", strlen("null"), error);
    if (column->type.kind == TYPE_TEXT)
        return is_json ? buffer_append(buffer, column->texts[row].data, column->texts[row].length, error)
                       : format_json_string(buffer, column->texts[row], error);
    if (!buffer_reserve(buffer, FORMAT_MAX + 2, error))
        return false;
    char *out = buffer->data + buffer->length;
    bool is_quoted = is_string(column, row);
    *out = '"';
    out = format_cell(out + is_quoted, column, row);
    *out = '"';
    buffer->length = out + is_quoted - buffer->data;
    return true;
}

static bool append_rows(const void *context, const RowChunk *chunk, Error *error)
{
    const JsonLines *lines = context;
    for (size_t row = 0; row < chunk->count; row++) {
        for (size_t i = 0; i < lines->plan->column_count; i++)
            if (!buffer_append(chunk->buffer, lines->labels[i].data, lines->labels[i].length, error) ||
                !append_value(chunk->buffer, &chunk->columns[i], row, lines->plan->columns[i].is_json, error))
                return false;
        if (!buffer_append(chunk->buffer, "}\n", 2, error))
            return false;
    }
    return true;
}

/* Readers keep only one of two members with the same name, so a later one gets its column's number. */
static const char *member_name(const Plan *plan, size_t column)
{
    const char *name = plan->columns[column].name;
    for (size_t i = 0; i < column; i++)
        if (strcmp(plan->columns[i].name, name) == 0)
            return arena_printf(plan->query->arena, "%s:%zu", name, column + 1);
    return name;
}

bool write_jsonl(Plan *plan, Writer *writer, Error *error)
{
    Arena *arena = plan->query->arena;
    Slice *labels = ARENA_ARRAY(arena, Slice, plan->column_count);
    for (size_t i = 0; i < plan->column_count; i++) {
        g_auto(Buffer) name = {.budget = writer->buffer.budget};
        if (!format_json_string(&name, slice_of(member_name(plan, i)), error))
            return false;
        labels[i] = slice_of(arena_printf(arena, "%c%.*s:", i ? ',' : '{', (int)name.length, name.data));
    }
    RowFormat format = {append_rows, &(JsonLines){plan, labels}, plan->column_count, 0};
    return plan_run(plan, writer_sink(writer, format, arena), error);
}
