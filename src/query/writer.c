#include "query/writer.h"

#include <inttypes.h>

/* Small enough to be still in the processor's cache when the output copies it. */
enum { DRAIN_BYTES = 256 << 10 };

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

static bool flush(Writer *writer, Error *error)
{
    const Output *output = &writer->output;
    size_t bytes = writer->buffer.length;
    writer->buffer.length = 0;
    writer->written_bytes += bytes;
    if (output->limit_bytes && writer->written_bytes > output->limit_bytes) {
        error_set(error, ERROR_LIMIT, "the result is larger than query.max_result, which is %" PRIu64 " bytes",
                  output->limit_bytes);
        return error_hint(error, "filter or limit the query, or raise that setting");
    }
    return bytes == 0 || output->write(output->context, writer->buffer.data, bytes, error);
}

bool writer_drain(Writer *writer, Error *error)
{
    return writer->buffer.length < DRAIN_BYTES || flush(writer, error);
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
    bool written = ending->write(plan, &writer, error) && flush(&writer, error);
    buffer_clear(&writer.buffer);
    return written;
}
