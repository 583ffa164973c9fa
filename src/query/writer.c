#include "query/writer.h"

#include "aggregate/batches.h"

#include <inttypes.h>

/* Small enough to be still in the processor's cache when the output copies it. */
enum { DRAIN_BYTES = 256 << 10 };

/* A batch is written out ahead of its turn if that is worth a copy, and takes little memory. */
enum { AHEAD_BYTES_MIN = 32 << 10, AHEAD_BYTES_MAX = 8 << 20 };

struct Ending {
    const char *suffix;
    bool (*write)(Plan *plan, Writer *writer, Error *error);
};

static const Ending endings[] = {
    {".csv", write_csv},     {".raw.csv", write_raw_csv}, {".tsv", write_tsv},   {".jsonl", write_jsonl},
    {".txt", write_aligned}, {".xlsx", write_xlsx},       {".svg", write_chart}, {EXPLAIN_SUFFIX, write_explanation},
};

const Ending *ending_at(size_t index)
{
    return index < G_N_ELEMENTS(endings) ? &endings[index] : NULL;
}

const char *ending_suffix(const Ending *ending)
{
    return ending->suffix;
}

const Ending *ending_find(Slice name)
{
    const Ending *found = NULL;
    size_t found_length = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        Slice suffix = slice_of(endings[i].suffix);
        if (suffix.length > found_length && suffix.length <= name.length &&
            slice_equal(suffix, (Slice){name.data + name.length - suffix.length, suffix.length})) {
            found = &endings[i];
            found_length = suffix.length;
        }
    }
    return found;
}

static bool give(Writer *writer, Slice bytes, Error *error)
{
    const Output *output = &writer->output;
    writer->written_bytes += bytes.length;
    if (output->limit_bytes && writer->written_bytes > output->limit_bytes) {
        error_set(error, ERROR_LIMIT, "the result is larger than query.max_result, which is %" PRIu64 " bytes",
                  output->limit_bytes);
        return error_hint(error, "filter or limit the query, or raise that setting");
    }
    return bytes.length == 0 || output->write(output->context, bytes.data, bytes.length, error);
}

static bool flush(Writer *writer, Error *error)
{
    Slice bytes = {writer->buffer.data, writer->buffer.length};
    writer->buffer.length = 0;
    return give(writer, bytes, error);
}

bool writer_drain(Writer *writer, Error *error)
{
    return writer->buffer.length < DRAIN_BYTES || flush(writer, error);
}

typedef struct {
    Writer *writer;
    RowFormat format;
    RowChunk in_turn;
    SinkStage stage;
} Writing;

static RowChunk chunk_new(const RowFormat *format, Buffer *buffer, Arena *arena)
{
    return (RowChunk){ARENA_ARRAY(arena, Vector, format->column_count), 0, arena_alloc(arena, format->room_bytes),
                      buffer};
}

static bool append_chunk(const RowFormat *format, RowChunk chunk, RowBatch batch, size_t first, Error *error)
{
    chunk.count = MIN(batch.count - first, WRITER_CHUNK_ROWS);
    for (size_t i = 0; i < format->column_count; i++)
        chunk.columns[i] = vector_from(&batch.columns[i], first);
    return format->append(format->context, &chunk, error);
}

static bool is_written_ahead(const RowFormat *format, RowBatch batch)
{
    size_t bytes = batch.count * format->column_count * sizeof(int64_t);
    for (const Vector *column = batch.columns; column < batch.columns + format->column_count; column++)
        for (size_t row = 0; column->type.kind == TYPE_TEXT && row < batch.count; row++)
            bytes += column->texts[row].length;
    return bytes >= AHEAD_BYTES_MIN && bytes <= AHEAD_BYTES_MAX;
}

/* Adds a column, whose one text is the whole batch written out. It has no text if that is still to do. */
static bool write_ahead(void *context, RowBatch *batch, Arena *arena, Error *error)
{
    const Writing *writing = context;
    size_t column_count = writing->format.column_count;
    Vector *columns = ARENA_NEW(arena, Vector, column_count + 1);
    batch->columns = memcpy(columns, batch->columns, column_count * sizeof *columns);
    if (!is_written_ahead(&writing->format, *batch))
        return true;
    g_auto(Buffer) buffer = {.budget = task_budget(arena_task(arena))};
    RowChunk chunk = chunk_new(&writing->format, &buffer, arena);
    /* The first chunk shows about how much room the rest need. */
    for (size_t first = 0; first < batch->count; first += WRITER_CHUNK_ROWS)
        if (!task_check(arena_task(arena), error) || !append_chunk(&writing->format, chunk, *batch, first, error) ||
            (!first && !buffer_reserve(&buffer, buffer.length * (batch->count / WRITER_CHUNK_ROWS + 4), error)))
            return false;
    Slice text = {arena_own(arena, g_steal_pointer(&buffer.data), memory_free), buffer.length};
    columns[column_count].texts = arena_copy(arena, &text, sizeof text);
    return true;
}

static bool write_in_turn(void *context, const Vector *columns, size_t count, Error *error)
{
    const Writing *writing = context;
    Writer *writer = writing->writer;
    const Slice *text = columns[writing->format.column_count].texts;
    if (text && text->length >= DRAIN_BYTES / 4)
        return flush(writer, error) && give(writer, *text, error);
    if (text)
        return buffer_append(&writer->buffer, text->data, text->length, error) && writer_drain(writer, error);
    for (size_t first = 0; first < count; first += WRITER_CHUNK_ROWS)
        if (!append_chunk(&writing->format, writing->in_turn, (RowBatch){columns, count}, first, error) ||
            !writer_drain(writer, error))
            return false;
    return true;
}

Sink writer_sink(Writer *writer, RowFormat format, Arena *arena)
{
    Writing *writing = ARENA_NEW(arena, Writing, 1);
    *writing = (Writing){writer,
                         format,
                         chunk_new(&format, &writer->buffer, arena),
                         {write_ahead, writing, {write_in_turn, writing}, arena_new_in(arena)}};
    return stage_sink(&writing->stage);
}

bool buffer_printf(Buffer *buffer, Error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return buffer_append(buffer, text, strlen(text), error);
}

bool query_write(Plan *plan, const Ending *ending, Output output, Error *error)
{
    Writer writer = {.buffer = {.budget = task_budget(plan->query->task)}, .output = output};
    bool written =
        ending->write(plan, &writer, error) && flush(&writer, error) && task_check_pages(plan->query->task, error);
    buffer_clear(&writer.buffer);
    return written;
}
