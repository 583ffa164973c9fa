#include "build/load.h"

#include "build/flat.h"
#include "build/spark/spark.h"

#include <pthread.h>

/* One worker's room for a batch as a block. */
typedef struct {
    Cells *cells;
    int64_t **text_codes; /* for each text column */
    int64_t *sources;     /* all equal */
} Workbench;

/* One attempt, with the types as they are. */
struct Loader {
    const Load *load;
    Arena *arena;
    Dictionary **dictionaries; /* for each text column */
    Workbench *benches;
    FlatWriter *rows, *events, *rejects;
    FlatWriter *open_rows; /* NULL unless they are kept apart */
    uint64_t sequence, reject_count;

    EventLines current; /* while they are read, with the text of each line */
    GArray *event_texts;

    _Atomic uint64_t read_bytes;
    uint64_t total_bytes;
    pthread_mutex_t progress_mutex;
};

static Loader *loader_new(const Load *load)
{
    Arena *arena = arena_new(load->build->task);
    Loader *loader = ARENA_NEW(arena, Loader, 1);
    loader->load = load;
    loader->arena = arena;
    loader->dictionaries = ARENA_NEW(arena, Dictionary *, load->columns->count);
    loader->benches = ARENA_NEW(arena, Workbench, task_threads(load->build->task));
    loader->event_texts = g_array_new(false, false, sizeof(Slice));
    pthread_mutex_init(&loader->progress_mutex, NULL);
    for (size_t i = 0; i < load->part_count; i++)
        loader->total_bytes += load->parts[i].file->bytes;
    return loader;
}

static void loader_free(Loader *loader)
{
    flat_writer_free(loader->rows);
    flat_writer_free(loader->open_rows);
    flat_writer_free(loader->events);
    flat_writer_free(loader->rejects);
    for (size_t i = 0; i < loader->load->columns->count; i++)
        dictionary_unref(loader->dictionaries[i]);
    g_array_unref(loader->event_texts);
    pthread_mutex_destroy(&loader->progress_mutex);
    arena_free(loader->arena);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loader, loader_free)

const char *const *load_kept_dictionary(const Load *load, size_t column)
{
    const StoredColumn *stored = load->columns->stored[column];
    return load->keeps_codes && stored && stored->type.kind == TYPE_TEXT ? stored->dictionary : NULL;
}

static bool open_dictionaries(Loader *loader, Error *error)
{
    const Load *load = loader->load;
    for (size_t i = 0; i < load->columns->count; i++) {
        if (load->columns->items[i].form.type.kind != TYPE_TEXT)
            continue;
        const char *const *kept = load_kept_dictionary(load, i);
        Dictionary *base = NULL;
        if (kept) {
            base = build_open_dictionary(loader->arena, load->build->folder, kept, error);
            if (!base)
                return false;
        }
        loader->dictionaries[i] = dictionary_new(base, load->build->folder, load->build->task);
    }
    return true;
}

static void prepare_benches(Loader *loader)
{
    size_t count = loader->load->columns->count;
    for (unsigned worker = 0; worker < task_threads(loader->load->build->task); worker++) {
        Workbench *bench = &loader->benches[worker];
        bench->cells = ARENA_NEW(loader->arena, Cells, count + FLAT_ORIGIN_COLUMNS + BLOBS_OF_EVENTS);
        bench->text_codes = ARENA_NEW(loader->arena, int64_t *, count);
        bench->sources = ARENA_NEW(loader->arena, int64_t, BATCH_ROWS);
        for (size_t i = 0; i < count; i++) {
            if (loader->dictionaries[i])
                bench->text_codes[i] = ARENA_ARRAY(loader->arena, int64_t, BATCH_ROWS);
        }
    }
}

static bool loader_start(Loader *loader, Error *error)
{
    const Load *load = loader->load;
    if (!open_dictionaries(loader, error))
        return false;
    prepare_benches(loader);
    FlatFormat format = flat_format(load->build, columns_record(loader->arena, load->columns), load->columns->count);
    FlatFormat rejects = flat_format(load->build, NULL, 0);
    if (load->keeps_open_lines_apart && load->part_count) {
        loader->open_rows = flat_writer_new(&format, 0, error);
        if (!loader->open_rows)
            return false;
    }
    loader->rows = flat_writer_new(&format, 0, error);
    loader->events = loader->rows ? flat_writer_new(&format, BLOBS_OF_EVENTS, error) : NULL;
    loader->rejects = loader->events ? flat_writer_new(&rejects, BLOBS_OF_REJECTS, error) : NULL;
    return loader->rejects;
}

/* The batch's columns as codes, then its source; the caller adds the rest. */
static Cells *encode_batch(const Loader *loader, const SourceBatch *batch, uint32_t source, Error *error)
{
    const Workbench *bench = &loader->benches[batch->worker];
    size_t count = loader->load->columns->count;
    for (size_t i = 0; i < count; i++) {
        const Vector *vector = &batch->columns[i];
        bench->cells[i] = (Cells){.codes = vector->integers, .nulls = vector->nulls};
        if (vector->type.kind == TYPE_FLOAT) {
            for (size_t row = 0; row < batch->count; row++) {
                int64_t code = float_to_code(vector->reals[row]);
                memcpy(&vector->integers[row], &code, sizeof code);
            }
        } else if (vector->type.kind == TYPE_TEXT) {
            int64_t *codes = bench->text_codes[i];
            if (!dictionary_intern(loader->dictionaries[i], vector->texts, vector->nulls, batch->count, codes, error))
                return NULL;
            bench->cells[i].codes = codes;
        }
    }
    if (bench->sources[0] != source) {
        for (size_t row = 0; row < BATCH_ROWS; row++)
            bench->sources[row] = source;
    }
    bench->cells[count + FLAT_SOURCE].codes = bench->sources;
    return bench->cells;
}

static void show_progress(Loader *loader)
{
    if (!loader->load->shows_progress || !loader->total_bytes || pthread_mutex_trylock(&loader->progress_mutex) != 0)
        return;
    build_progress_reading(loader->load->build, MIN((double)loader->read_bytes / (double)loader->total_bytes, 1));
    pthread_mutex_unlock(&loader->progress_mutex);
}

static bool take_rows(void *context, const SourceBatch *batch, Error *error)
{
    Loader *loader = context;
    Cells *cells = encode_batch(loader, batch, loader->load->part_sources[batch->part], error);
    if (!cells)
        return false;
    cells[loader->load->columns->count + FLAT_LINE].codes = batch->lines;
    show_progress(loader);
    uint64_t sequence = flat_place(batch->part, batch->lines[0]);
    bool may_grow = loader->load->parts[batch->part].from.bytes || loader->load->source->spec->history == HISTORY_KEEP;
    FlatWriter *writer = batch->is_open_line && may_grow && loader->open_rows ? loader->open_rows : loader->rows;
    return flat_writer_add(writer, batch->worker, (FlatRows){cells, NULL, batch->count, sequence}, error);
}

bool loader_reject(Loader *loader, uint32_t source, uint64_t line, Slice text, const char *cause, Error *error)
{
    int64_t origin[FLAT_ORIGIN_COLUMNS] = {[FLAT_SOURCE] = source, [FLAT_LINE] = (int64_t)line};
    Slice blobs[BLOBS_OF_REJECTS] = {[BLOB_TEXT] = text, [BLOB_CAUSE] = slice_of(cause)};
    Cells cells[] = {{.codes = &origin[0]}, {.codes = &origin[1]}, {.blobs = &blobs[0]}, {.blobs = &blobs[1]}};
    return flat_writer_add(loader->rejects, 0, (FlatRows){cells, NULL, 1, loader->reject_count++}, error);
}

static bool reject_row(void *context, const SourceReject *reject, Error *error)
{
    Loader *loader = context;
    uint32_t source = loader->load->part_sources[reject->part];
    return loader_reject(loader, source, reject->line, reject->text, reject->cause, error);
}

/* The reader numbers the current events from 1. */
static int64_t event_line(const Loader *loader, uint64_t number)
{
    const EventLines *events = &loader->current;
    return events->lines ? events->lines[number - 1] : (int64_t)(events->first_line + number - 1);
}

static bool take_events(void *context, const SourceBatch *batch, Error *error)
{
    Loader *loader = context;
    Cells *cells = encode_batch(loader, batch, loader->current.stream->id, error);
    if (!cells)
        return false;
    int64_t lines[BATCH_ROWS];
    Slice texts[BATCH_ROWS];
    for (size_t row = 0; row < batch->count; row++) {
        lines[row] = event_line(loader, (uint64_t)batch->lines[row]);
        texts[row] = g_array_index(loader->event_texts, Slice, batch->lines[row] - 1);
    }
    Cells *origin = cells + loader->load->columns->count;
    origin[FLAT_LINE].codes = lines;
    origin[FLAT_ORIGIN_COLUMNS + BLOB_TEXT].blobs = texts;
    FlatRows rows = {cells, NULL, batch->count, loader->sequence++};
    return flat_writer_add(loader->events, batch->worker, rows, error);
}

static bool reject_event(void *context, const SourceReject *reject, Error *error)
{
    Loader *loader = context;
    const SourceState *stream = loader->current.stream;
    uint64_t line = (uint64_t)event_line(loader, reject->line);
    Slice text = g_array_index(loader->event_texts, Slice, reject->line - 1);
    if (!loader->load->refuses_bad_events)
        return loader_reject(loader, stream->id, line, text, reject->cause, error);
    error_set(error, ERROR_INVALID, "a streamed row does not fit the new definition: %s", reject->cause);
    error_hint(error, "change cube.ini, or set bad_rows = reject to move such rows to rejects.csv");
    return error_place(error, stream->name, line);
}

SourceOutcome loader_add_events(Loader *loader, EventLines events, Error *error)
{
    if (!events.text.length)
        return SOURCE_DONE;
    loader->current = events;
    g_array_set_size(loader->event_texts, 0);
    for (const char *at = events.text.data, *end = at + events.text.length; at < end;) {
        Slice line = {at, (size_t)((const char *)memchr(at, '\n', (size_t)(end - at)) - at)};
        g_array_append_val(loader->event_texts, line);
        at += line.length + 1;
    }
    Names header = texts_as_names(events.stream->header);
    SourceLayout layout = {(const char **)header.items, header.count, .delimiter = events.stream->delimiter,
                           .allows_missing = events.lines != NULL};
    SourceEvents lines = {events.stream->name, events.text, 1, &layout};
    const Columns *columns = loader->load->columns;
    SourceReceiver receiver = {columns->items, columns->count, take_events, reject_event, .context = loader};
    return source_read_events(loader->load->source, &lines, &receiver, error);
}

static SourceOutcome loader_read(Loader *loader, Error *error)
{
    const Load *load = loader->load;
    if (!loader_start(loader, error))
        return SOURCE_FAILED;
    SourceOutcome outcome = load->feed ? load->feed(load->context, loader, error) : SOURCE_DONE;
    if (outcome != SOURCE_DONE || !load->part_count)
        return outcome;
    SourceReceiver receiver = {load->columns->items, load->columns->count, take_rows,
                               reject_row,           .context = loader,    .read_bytes = &loader->read_bytes};
    return source_read(load->source, load->parts, load->part_count, &receiver, error);
}

static bool save_dictionary(void *context, size_t column, unsigned worker G_GNUC_UNUSED, Error *error)
{
    Loader *loader = context;
    if (!loader->dictionaries[column])
        return true;
    g_autoptr(Dictionary) written = loader->dictionaries[column];
    loader->dictionaries[column] = dictionary_save(written, error);
    return loader->dictionaries[column];
}

static bool loader_finish(Loader *loader, Loaded *loaded, Error *error)
{
    const Load *load = loader->load;
    if (!flat_writer_finish(loader->rows, load->arena, &loaded->rows, error) ||
        (loader->open_rows && !flat_writer_finish(loader->open_rows, load->arena, &loaded->open_rows, error)) ||
        !flat_writer_finish(loader->events, load->arena, &loaded->events, error) ||
        !flat_writer_finish(loader->rejects, load->arena, &loaded->rejects, error) ||
        !task_parallel(load->build->task, load->columns->count, save_dictionary, loader, error))
        return false;
    loaded->open_rows.is_open = true;
    loaded->columns = columns_record(load->arena, load->columns);
    loaded->column_count = load->columns->count;
    for (size_t i = 0; i < load->columns->count; i++) {
        if (loader->dictionaries[i])
            loaded->columns[i].dictionary = texts_copy(load->arena, dictionary_files(loader->dictionaries[i]));
    }
    return true;
}

static bool guess_types(const Load *load, Error *error)
{
    SourceFile *files = ARENA_ARRAY(load->arena, SourceFile, load->part_count);
    size_t count = 0;
    for (size_t i = 0; i < load->part_count; i++) {
        if (!load->parts[i].from.bytes)
            files[count++] = *load->parts[i].file;
    }
    return !count || source_guess(load->source, files, count, load->columns->items, load->columns->count, error);
}

SourceOutcome load_attempt(const Load *load, Loaded *loaded, Error *error)
{
    g_autoptr(Loader) loader = loader_new(load);
    SourceOutcome outcome = loader_read(loader, error);
    return outcome != SOURCE_DONE || loader_finish(loader, loaded, error) ? outcome : SOURCE_FAILED;
}

bool load_run(const Load *load, Loaded *loaded, Error *error)
{
    bool is_loaded = false;
    *loaded = (Loaded){0};
    if (!guess_types(load, error) || (load->spark && !spark_load(load, loaded, &is_loaded, error)))
        return false;
    for (;;) {
        SourceOutcome outcome = is_loaded ? SOURCE_DONE : load_attempt(load, loaded, error);
        if (outcome != SOURCE_AGAIN)
            return outcome == SOURCE_DONE && source_check_growth(load->source, load->parts, load->part_count, error);
        if (load->shows_progress)
            build_log(load->build, "reading again, since some rows need wider types");
    }
}
