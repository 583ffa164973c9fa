#include "build/ingest_log.h"

#include "base/file_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <xxhash.h>

enum { INGEST_LINE_MAX_BYTES = 16 << 20 };

/* No UTF-8 text has these bytes. */
static const char MAGIC[8] = "\xff\xfe"
                             "cubes1";

typedef struct {
    char magic[sizeof MAGIC];
    uint64_t length, checksum; /* of the lines that follow */
} RecordHeader;

struct IngestWriter {
    char *folder, *path;
    File *log; /* opened when first needed */
    bool has_unsynced_lines, has_unsynced_name;
    Buffer record; /* room for a header, then the start of a line */
    bool has_failed;
};

static char *log_path(const char *ingest_path)
{
    return g_build_filename(ingest_path, "log", NULL);
}

static char *batch_path(const char *ingest_path, uint64_t batch)
{
    return g_strdup_printf("%s/%" PRIu64 ".batch", ingest_path, batch);
}

IngestWriter *ingest_open(const char *ingest_path, Error *error)
{
    g_autoptr(IngestWriter) writer = g_new0(IngestWriter, 1);
    writer->folder = g_strdup(ingest_path);
    writer->path = log_path(ingest_path);
    RecordHeader header = {0};
    return buffer_append(&writer->record, &header, sizeof header, error) ? g_steal_pointer(&writer) : NULL;
}

void ingest_free(IngestWriter *writer)
{
    if (!writer)
        return;
    file_close(writer->log);
    buffer_clear(&writer->record);
    g_free(writer->path);
    g_free(writer->folder);
    g_free(writer);
}

static bool sync_log(IngestWriter *writer, Error *error)
{
    struct stat status;
    bool is_absorbed = writer->log && fstat(writer->log->fd, &status) == 0 && status.st_nlink == 0;
    if (!writer->has_unsynced_lines || is_absorbed)
        return true;
    if (!file_sync(writer->log, error) || (writer->has_unsynced_name && !file_sync_folder(writer->folder, error)))
        return false;
    writer->has_unsynced_lines = writer->has_unsynced_name = false;
    return true;
}

static bool is_current(const IngestWriter *writer)
{
    struct stat held, named;
    return fstat(writer->log->fd, &held) == 0 && stat(writer->path, &named) == 0 && held.st_ino == named.st_ino;
}

/* Locks the file that is the log now, which may not be the one that this writer last used. */
static bool lock_log(IngestWriter *writer, Error *error)
{
    for (;;) {
        if (!writer->log) {
            writer->log =
                file_make_folders(writer->folder, error) ? file_open(writer->path, O_WRONLY | O_CREAT, error) : NULL;
            writer->has_unsynced_name = true;
            writer->has_unsynced_lines = false;
        }
        if (!writer->log || !file_lock(writer->log, LOCK_EX, error))
            return false;
        if (is_current(writer))
            return true;
        if (!file_lock(writer->log, LOCK_UN, error) || !sync_log(writer, error))
            return false;
        g_clear_pointer(&writer->log, file_close);
    }
}

static bool append_record(IngestWriter *writer, Error *error)
{
    Buffer *record = &writer->record;
    RecordHeader header = {.length = record->length - sizeof header};
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    header.checksum = XXH3_64bits(record->data + sizeof header, header.length);
    memcpy(record->data, &header, sizeof header);
    if (!lock_log(writer, error))
        return false;

    Error ignored;
    uint64_t end = 0;
    bool has_end = file_size(writer->log, &end, error);
    bool is_written = has_end && file_write(writer->log, record->data, record->length, end, error);
    if (has_end && !is_written)
        file_truncate(writer->log, end, &ignored);
    file_lock(writer->log, LOCK_UN, &ignored);
    writer->has_unsynced_lines = true;
    record->length = sizeof header;
    return is_written;
}

static bool write_lines(IngestWriter *writer, Slice bytes, Error *error)
{
    const char *last_end = memrchr(bytes.data, '\n', bytes.length);
    size_t whole = last_end ? (size_t)(last_end + 1 - bytes.data) : 0;
    if (whole && !(buffer_append(&writer->record, bytes.data, whole, error) && append_record(writer, error)))
        return false;
    if (writer->record.length + bytes.length - whole > INGEST_LINE_MAX_BYTES) {
        error_set(error, ERROR_LIMIT, "a line is longer than %d MiB", INGEST_LINE_MAX_BYTES >> 20);
        error_hint(error, "write one row on each line");
        return error_place(error, INGEST_NAME, 0);
    }
    return buffer_append(&writer->record, bytes.data + whole, bytes.length - whole, error);
}

/* After a failure the writer is somewhere inside a line, so it takes no more. */
bool ingest_write(IngestWriter *writer, Slice bytes, Error *error)
{
    if (writer->has_failed)
        return error_set(error, ERROR_INVALID, "an earlier write to this open \"%s\" failed", INGEST_NAME);
    writer->has_failed = !write_lines(writer, bytes, error);
    return !writer->has_failed;
}

bool ingest_sync(IngestWriter *writer, bool is_end, Error *error)
{
    bool has_open_line = writer->record.length > sizeof(RecordHeader) && !writer->has_failed;
    return (!is_end || !has_open_line || ingest_write(writer, slice_of("\n"), error)) && sync_log(writer, error);
}

bool ingest_is_pending(const char *ingest_path)
{
    g_autoptr(GDir) folder = g_dir_open(ingest_path, 0, NULL);
    return folder && g_dir_read_name(folder);
}

static bool exists(const char *path)
{
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* One who has lost the cube's lock unawares must not give the log a number that is spent. A batch is removed only
 * after its commit, so looking for it first and for a commit second misses none. */
static bool take_log(const char *ingest_path, const char *batch, const Generation *base, Error *error)
{
    g_autofree char *path = log_path(ingest_path);
    if (exists(batch) || !exists(path))
        return true;
    g_autoptr(File) log = file_open_locked(path, O_RDWR, LOCK_EX, error);
    return log && (exists(batch) || generation_is_outdated(base) || file_rename(path, batch, error));
}

bool ingest_log_take(const char *ingest_path, const Generation *base, uint64_t absorbed, GMappedFile **batch,
                     Error *error)
{
    g_autofree char *path = batch_path(ingest_path, absorbed + 1);
    *batch = NULL;
    if (!ingest_log_discard(ingest_path, absorbed, error) || !take_log(ingest_path, path, base, error))
        return false;
    if (!exists(path))
        return true;
    /* If a crash undid the renaming but not the commit, these lines would come again as the next batch. */
    g_autoptr(File) file = file_sync_folder(ingest_path, error) ? file_open(path, O_RDONLY, error) : NULL;
    if (!file)
        return false;
    *batch = g_mapped_file_new_from_fd(file->fd, false, NULL);
    return *batch || error_set_errno(error, "cannot read %s", path);
}

bool ingest_log_discard(const char *ingest_path, uint64_t batch, Error *error)
{
    g_autofree char *path = batch_path(ingest_path, batch);
    return file_remove(path, error);
}

bool ingest_log_remove(const char *ingest_path, Error *error)
{
    if (!exists(ingest_path))
        return true;
    g_autofree char *parent = g_path_get_dirname(ingest_path);
    return file_remove_tree(ingest_path, error) && file_sync_folder(parent, error);
}

bool ingest_log_next(Slice *rest, Slice *lines)
{
    RecordHeader header = {0};
    memcpy(&header, rest->data, MIN(rest->length, sizeof header));
    bool is_sound = rest->length >= sizeof header && memcmp(header.magic, MAGIC, sizeof MAGIC) == 0 &&
                    header.length <= rest->length - sizeof header &&
                    header.checksum == XXH3_64bits(rest->data + sizeof header, header.length);
    const char *end = rest->data + rest->length;
    const char *next = is_sound ? rest->data + sizeof header + header.length
                                : memmem(rest->data + 1, rest->length - 1, MAGIC, sizeof MAGIC);
    next = next ? next : end;
    const char *start = MIN(rest->data + sizeof header, next);
    *lines = (Slice){start, (size_t)(next - start)};
    *rest = (Slice){next, (size_t)(end - next)};
    return is_sound;
}

bool ingest_verify(const char *path, Error *error)
{
    /* The lock is only for a size that lies between two records. */
    g_autoptr(File) file = file_open_locked(path, O_RDONLY, LOCK_SH, error);
    if (!file)
        return error->system_errno == ENOENT;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file->fd, false, NULL);
    if (!mapped)
        return error_set_errno(error, "cannot read %s", path);
    if (!file_lock(file, LOCK_UN, error))
        return false;
    for (Slice rest = {g_mapped_file_get_contents(mapped), g_mapped_file_get_length(mapped)}, lines; rest.length;) {
        if (!ingest_log_next(&rest, &lines)) {
            error_set(error, ERROR_DAMAGED, "some ingested lines were cut short by a crash, or damaged");
            error_hint(error, "build the cube, which moves them to rejects.csv");
            return error_place(error, path, 0);
        }
    }
    return true;
}
