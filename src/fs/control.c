#include "fs/control.h"

#include "cuboidfs/control.h"
#include "cuboidfs/files.h"
#include "fs/handle.h"

#include <errno.h>

enum { RETRY_WINDOW_US = 100000 };

typedef struct {
    Handle handle;
    const CuboidfsResult *help;
    /* The last write, if it failed. The kernel sends one write at a time. */
    char *failed_text;
    int failure;
    int64_t failed_us;
} Control;

typedef struct {
    Handle handle;
    pthread_mutex_t lock; /* a close through one descriptor may meet a write through another */
    CuboidfsIngest *ingest;
} Ingest;

int control_file_find(Call *call, Entry *entry)
{
    const CuboidfsResult *help = cuboidfs_report(call->request, call->place.cube, call->place.name, &call->error);
    if (!help)
        return call_outcome(call, false);
    entry_describe(entry, call, S_IFREG | 0644, help->size_bytes);
    entry->needs_own_inode = true;
    cuboidfs_result_unref(help);
    return 0;
}

static void read_help(Handle *handle, fuse_req_t req, size_t bytes, off_t offset)
{
    handle_reply_result(req, ((Control *)handle)->help, bytes, offset);
}

static int run_lines(const Handle *handle, fuse_req_t req, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    Call call;
    int failure = call_begin(&call, req, node_id(handle->fs, handle->node), NULL);
    for (char **line = lines; *line && !failure; line++)
        if (*g_strstrip(*line))
            failure = call_outcome(&call, cuboidfs_control(call.request, call.place.cube, *line, &call.error));
    call_end(&call);
    return failure;
}

/* Commands run in the write, as shells ignore what close returns. So a write ends a line. */
static int write_commands(Handle *handle, fuse_req_t req, const char *data, size_t bytes, G_GNUC_UNUSED off_t offset)
{
    Control *control = (Control *)handle;
    g_autofree char *text = g_strndup(data, bytes);
    /* Buffered files, Python's for one, repeat a failed write as they close. That must not start the job again. */
    if (g_strcmp0(text, control->failed_text) == 0 && g_get_monotonic_time() < control->failed_us + RETRY_WINDOW_US)
        return control->failure;
    control->failure = run_lines(handle, req, text);
    control->failed_us = g_get_monotonic_time();
    g_free(control->failed_text);
    control->failed_text = control->failure ? g_steal_pointer(&text) : NULL;
    return control->failure;
}

static void close_control(Handle *handle, G_GNUC_UNUSED bool abandoned)
{
    Control *control = (Control *)handle;
    cuboidfs_result_unref(control->help);
    g_free(control->failed_text);
}

int control_file_open(Call *call, struct fuse_file_info *file)
{
    static const HandleClass class = {
        .bytes = sizeof(Control), .read = read_help, .write = write_commands, .close = close_control};
    const CuboidfsResult *help = cuboidfs_report(call->request, call->place.cube, call->place.name, &call->error);
    if (!help)
        return call_outcome(call, false);
    Control *control = handle_new(call, &class, file);
    control->help = help;
    file->direct_io = true;
    return 0;
}

int ingest_file_find(Call *call, Entry *entry)
{
    entry_describe(entry, call, S_IFREG | 0644, 0);
    entry->needs_own_inode = true;
    return call_outcome(call, cuboidfs_permits(call->request, call->place.cube, CUBOIDFS_READ, &call->error));
}

/* Backups read every file. */
static void read_nothing(G_GNUC_UNUSED Handle *handle, fuse_req_t req, size_t bytes, off_t offset)
{
    handle_reply_memory(req, NULL, 0, bytes, offset);
}

static int write_rows(Handle *handle, G_GNUC_UNUSED fuse_req_t req, const char *data, size_t bytes,
                      G_GNUC_UNUSED off_t offset)
{
    Ingest *writer = (Ingest *)handle;
    CuboidfsError error;
    pthread_mutex_lock(&writer->lock);
    bool written = cuboidfs_ingest_write(writer->ingest, data, bytes, &error);
    pthread_mutex_unlock(&writer->lock);
    return written ? 0 : cuboidfs_error_errno(&error);
}

static int sync_rows(Handle *handle)
{
    Ingest *writer = (Ingest *)handle;
    CuboidfsError error;
    pthread_mutex_lock(&writer->lock);
    bool synced = cuboidfs_ingest_sync(writer->ingest, &error);
    pthread_mutex_unlock(&writer->lock);
    return synced ? 0 : cuboidfs_error_errno(&error);
}

static void close_ingest(Handle *handle, bool abandoned)
{
    CuboidfsIngest *ingest = ((Ingest *)handle)->ingest;
    if (abandoned)
        cuboidfs_ingest_abandon(ingest);
    else
        cuboidfs_ingest_close(ingest);
}

int ingest_file_open(Call *call, struct fuse_file_info *file)
{
    static const HandleClass reader_class = {.bytes = sizeof(Handle), .read = read_nothing};
    static const HandleClass writer_class = {.bytes = sizeof(Ingest),
                                             .read = read_nothing,
                                             .write = write_rows,
                                             .flush = sync_rows,
                                             .sync = sync_rows,
                                             .close = close_ingest};
    file->direct_io = true;
    if (!handle_is_for_writing(file)) {
        handle_new(call, &reader_class, file);
        return 0;
    }
    CuboidfsIngest *ingest = cuboidfs_ingest_open(call->request, call->place.cube, &call->error);
    if (!ingest)
        return call_outcome(call, false);
    Ingest *writer = handle_new(call, &writer_class, file);
    pthread_mutex_init(&writer->lock, NULL);
    writer->ingest = ingest;
    return 0;
}
