/* Lines from a stream. Writers' lines are mixed, so one bad line must never take others with it. */
#include "source/batcher.h"
#include "source/csv.h"

enum { RUN_BYTES = 1 << 20, QUOTED_LINES_MAX = 100 };

typedef struct {
    Reading reading;
    Batcher *batcher;
    Input csv, json;
    Arena *arena; /* until the next flush */
    Slice rest;
    uint64_t line;
} Stream;

static Slice first_line(Slice text)
{
    const char *end = memchr(text.data, '\n', text.length);
    return (Slice){text.data, end ? (size_t)(end + 1 - text.data) : text.length};
}

static Slice after(Slice text, size_t bytes)
{
    return (Slice){text.data + bytes, text.length - bytes};
}

static bool is_json(Slice line)
{
    line = cell_trim(line);
    return line.length && *line.data == '{';
}

/* The next lines that are all JSON, or all not: about `most_bytes`, but enough for any record. */
static Slice find_run(Slice text, size_t most_bytes)
{
    Slice run = first_line(text);
    bool wants_json = is_json(run);
    for (size_t lines = 1; run.length < text.length && (run.length < most_bytes || lines < QUOTED_LINES_MAX); lines++) {
        Slice line = first_line(after(text, run.length));
        if (is_json(line) != wants_json)
            break;
        run.length += line.length;
    }
    return run;
}

/* As `cat file.csv > ingest` sends it. */
static bool is_header(const Stream *stream, const Scan *scan, size_t record)
{
    for (size_t field = 0; field < stream->csv.name_count; field++) {
        Slice text = cell_trim(csv_unquote(stream->arena, csv_cell(scan, record, field)));
        if (field == 0 && text.length >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
            text = after(text, 3);
        if (!cell_is_word(text, stream->csv.names[field]))
            return false;
    }
    return stream->csv.name_count;
}

static bool is_sound(const Stream *stream, const Scan *scan, size_t record)
{
    size_t more_lines = scan_count_lines(scan_record(scan, record), stream->csv.rules);
    return more_lines == 0 || (more_lines < QUOTED_LINES_MAX && scan_width(scan, record) == stream->csv.name_count &&
                               csv_is_well_quoted(scan, record));
}

/* How many records come before a header, or before a quote that was left open. */
static size_t count_usable(const Stream *stream, const Scan *scan)
{
    bool has_long_records = scan->line_count != scan->record_count;
    size_t record = 0;
    while (record < scan->record_count && !is_header(stream, scan, record) &&
           (!has_long_records || is_sound(stream, scan, record)))
        record++;
    return record;
}

static bool pass_line(Stream *stream, const char *cause, Error *error)
{
    Slice line = first_line(stream->rest);
    stream->rest = after(stream->rest, line.length);
    SourceReject reject = {.line = stream->line++, .cause = cause, .text = cell_trim(line)};
    return !cause || reading_reject(&stream->reading, reject, error);
}

/* Reads some of the next run, and returns how much through `taken_bytes`. */
static bool read_run(Stream *stream, Slice run, size_t *taken_bytes, Error *error)
{
    const Input *input = is_json(first_line(run)) ? &stream->json : &stream->csv;
    Chunk chunk = {.arena = stream->arena, .next_line = stream->line};
    Scan *scan = &chunk.scan;
    *taken_bytes = 0;
    if (input->format == NULL)
        return pass_line(stream, "the line is no JSON object, and as CSV it would lack some of the cube's columns",
                         error);
    if (!scan_text(stream->arena, run, input->rules, scan, error) || !scan_index(stream->arena, scan, error))
        return false;
    size_t count = input == &stream->json ? scan->record_count : count_usable(stream, scan);
    if (count == 0)
        return pass_line(stream, scan->record_count && is_header(stream, scan, 0) ? NULL : "a quote is left open",
                         error);
    scan->line_count -= scan->record_count - count;
    scan->record_count = count;
    *taken_bytes = scan->bounds[scan->firsts[count]] + 1;
    stream->rest = after(stream->rest, *taken_bytes);
    bool ok = batcher_add(stream->batcher, input, 0, &chunk, error);
    stream->line = chunk.next_line;
    return ok;
}

static bool read_runs(Stream *stream, Error *error)
{
    size_t most_bytes = RUN_BYTES;
    while (stream->rest.length) {
        size_t taken_bytes;
        Slice run = find_run(stream->rest, most_bytes);
        if (!task_check(stream->reading.source->task, error) || !read_run(stream, run, &taken_bytes, error))
            return false;
        /* Scanning much to take little, again and again, would be quadratic. */
        most_bytes = MIN(2 * taken_bytes, RUN_BYTES);
        if (arena_used_bytes(stream->arena) > RUN_BYTES) {
            if (!batcher_flush(stream->batcher, error))
                return false;
            arena_reset(stream->arena);
        }
    }
    return batcher_flush(stream->batcher, error);
}

static bool open_inputs(Stream *stream, const SourceLayout *layout, Error *error)
{
    const SourceReceiver *receiver = stream->reading.receiver;
    Error unbound;
    stream->json = stream->csv;
    stream->json.format = &json_format;
    stream->json.rules.delimiter = '\n';
    stream->json.has_open_names = true;
    stream->json.setting.is_plain = true;
    stream->csv.rules = (ScanRules){.delimiter = layout->delimiter, .has_quoting = true};
    stream->csv.names = layout->names;
    stream->csv.name_count = layout->count;
    stream->csv.needs_full_rows = true;
    stream->csv.allows_missing = layout->allows_missing;
    stream->csv.setting.doubts_points = layout->delimiter == ';';
    if (input_bind(&stream->csv, receiver->columns, receiver->column_count, &unbound))
        stream->csv.format = &csv_format;
    return input_bind(&stream->json, receiver->columns, receiver->column_count, error);
}

SourceOutcome source_read_events(const Source *source, const SourceEvents *events, const SourceReceiver *receiver,
                                 Error *error)
{
    g_autoptr(Arena) arena = arena_new(source->task);
    g_autoptr(Arena) scratch = arena_new(source->task);
    Inference *inference = inference_new(arena, source->spec, receiver->columns, receiver->column_count);
    char *padded = arena_try_alloc(arena, events->text.length, error);
    Stream stream = {.reading = {READING_EVENTS, source, receiver, inference, PTHREAD_MUTEX_INITIALIZER},
                     .csv = {.source = source, .file = &(SourceFile){.name = events->name}, .arena = arena},
                     .arena = scratch,
                     .rest = {padded, events->text.length},
                     .line = events->first_line};
    g_autoptr(Batcher) batcher = stream.batcher = padded ? batcher_new(&stream.reading, 0, error) : NULL;
    if (!batcher)
        return SOURCE_FAILED;
    if (events->text.length)
        memcpy(padded, events->text.data, events->text.length);
    if (!open_inputs(&stream, events->layout, error) || !read_runs(&stream, error))
        return SOURCE_FAILED;
    return inference_finish(inference, receiver->columns, error);
}
