#include "reader.h"

#include <arpa/inet.h>
#include <poll.h>

#include "base/format.h"

#include <inttypes.h>
#include <pthread.h>

typedef struct {
    size_t part;
    uint64_t line;
    char *text;
} Row;

typedef struct {
    const Reader *reader;
    pthread_mutex_t mutex;
    GArray *rows;
} Gathering;

static void add_row(Gathering *gathering, size_t part, uint64_t line, GString *text, bool is_open_line)
{
    g_string_append(text, is_open_line ? "...\n" : "\n");
    pthread_mutex_lock(&gathering->mutex);
    g_array_append_vals(gathering->rows, &(Row){part, line, g_string_free(text, false)}, 1);
    pthread_mutex_unlock(&gathering->mutex);
}

static bool take(void *context, const SourceBatch *batch, Error *error)
{
    Gathering *gathering = context;
    for (size_t row = 0; row < batch->count; row++) {
        GString *text = g_string_new(NULL);
        if (gathering->reader->shows_lines)
            g_string_append_printf(text, "%" PRId64 ": ", batch->lines[row]);
        for (size_t i = 0; i < gathering->reader->column_count; i++) {
            char buffer[FORMAT_MAX];
            Value value = vector_get(&batch->columns[i], row);
            Slice shown = value.is_null ? slice_of("~") : format_value(buffer, value);
            g_string_append_len(g_string_append(text, i ? "|" : ""), shown.data, (gssize)shown.length);
        }
        add_row(gathering, batch->part, (uint64_t)batch->lines[row], text, batch->is_open_line);
    }
    for (size_t i = 0; i < gathering->reader->column_count; i++) {
        if (!type_equal(batch->columns[i].type, gathering->reader->columns[i].form.type))
            return error_set(error, ERROR_INVALID, "column %zu came in another type than its form's", i);
    }
    return true;
}

static bool reject(void *context, const SourceReject *row, G_GNUC_UNUSED Error *error)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRIu64 "! %s", row->line, row->cause);
    add_row(context, row->part, row->line, text, row->is_open_line);
    return true;
}

static void clear_row(void *row)
{
    g_free(((Row *)row)->text);
}

static int compare_rows(const void *first, const void *second)
{
    const Row *a = first;
    const Row *b = second;
    if (a->part != b->part)
        return a->part < b->part ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

static const char *failure(void)
{
    return arena_printf(test_arena, "error: %s", test_error_text());
}

static const char *print(const Reader *reader, GArray *rows)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < reader->column_count; i++)
        g_string_append_printf(text, "%s%s:%s", i ? " " : "", reader->columns[i].name,
                               type_name(reader->columns[i].form.type));
    g_string_append_c(text, '\n');
    g_array_sort(rows, compare_rows);
    for (unsigned i = 0; i < rows->len; i++)
        g_string_append(text, g_array_index(rows, Row, i).text);
    return arena_strdup(test_arena, text->str);
}

static const char *read_until_done(Reader *reader, const SourceEvents *events)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(Row));
    g_array_set_clear_func(rows, clear_row);
    Gathering gathering = {reader, PTHREAD_MUTEX_INITIALIZER, rows};
    Source source = reader_source(reader);
    _Atomic uint64_t read_bytes = 0;
    SourceReceiver receiver = {reader->columns, reader->column_count, take, reject, &gathering, false, &read_bytes};
    SourceOutcome outcome = SOURCE_AGAIN;
    for (reader->passes = 0; outcome == SOURCE_AGAIN; reader->passes++) {
        ck_assert_int_lt(reader->passes, 5);
        g_array_set_size(rows, 0);
        read_bytes = 0;
        outcome = events ? source_read_events(&source, events, &receiver, &test_error)
                         : source_read(&source, reader->parts, reader->part_count, &receiver, &test_error);
    }
    reader->read_bytes = read_bytes;
    return outcome == SOURCE_DONE ? print(reader, rows) : failure();
}

static void want_all(Reader *reader, const SourceLayout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        ARENA_PUSH(test_arena, reader->columns, reader->column_count, (SourceColumn){.name = layout->names[i]});
}

Source reader_source(Reader *reader)
{
    return (Source){&reader->spec, test_folder, reader->roots, reader->settings, .task = test_task};
}

const char *reader_read(Reader *reader)
{
    Source source = reader_source(reader);
    SourceFile *files;
    SourceLayout layout;
    if (!source_list(&source, test_arena, &files, &reader->part_count, &test_error) ||
        !source_describe(&source, test_arena, files, reader->part_count, true, &layout, &test_error))
        return failure();
    if (!reader->columns)
        want_all(reader, &layout);
    reader->parts = ARENA_NEW(test_arena, SourcePart, reader->part_count + 1);
    reader->parts[0].from = reader->from;
    for (size_t i = 0; i < reader->part_count; i++)
        reader->parts[i].file = &files[i];
    if (!source_guess(&source, files, reader->part_count, reader->columns, reader->column_count, &test_error))
        return failure();
    return read_until_done(reader, NULL);
}

const char *reader_read_events(Reader *reader, const SourceLayout *layout, const char *text)
{
    if (!reader->columns)
        want_all(reader, layout);
    return read_until_done(reader, &(SourceEvents){"ingest", slice_of(text), 1, layout});
}

const char *reader_write(const char *name, const void *data, size_t bytes)
{
    const char *path = test_write_file(name, "");
    ck_assert(g_file_set_contents_full(path, data, (gssize)bytes, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return path;
}

const char *reader_read_text(Reader *reader, const char *content)
{
    reader_write("data", content, strlen(content));
    reader->spec.path = "data";
    return reader_read(reader);
}

int reader_bind_loopback(int socket_fd)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    ck_assert(!bind(socket_fd, (struct sockaddr *)&address, length) &&
              !getsockname(socket_fd, (struct sockaddr *)&address, &length));
    return ntohs(address.sin_port);
}

static void *cancel_at_first_client(void *listener)
{
    poll(&(struct pollfd){.fd = GPOINTER_TO_INT(listener), .events = POLLIN}, 1, -1);
    task_cancel(test_task);
    return NULL;
}

static void join_thread(void *thread)
{
    pthread_join(*(pthread_t *)thread, NULL);
}

int reader_start_silent_server(void)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0), port = reader_bind_loopback(listener);
    pthread_t *thread = arena_own(test_arena, ARENA_NEW(test_arena, pthread_t, 1), join_thread);
    ck_assert(!listen(listener, 1) && !pthread_create(thread, NULL, cancel_at_first_client, GINT_TO_POINTER(listener)));
    return port;
}
