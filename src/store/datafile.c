#include "store/datafile.h"

#include "base/file.h"
#include "base/lock.h"
#include "base/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

/* The body is written, and its checksum chained, a chunk at a time. */
enum { CHUNK_BYTES = 1 << 20, WRITE_BACK_BYTES = 8 * CHUNK_BYTES, HUGE_FILE_BYTES = 16 * CHUNK_BYTES };

static const char MAGIC[8] = "cuboidfs";

/* The kernel caches a write as one piece and maps such pieces whole. Large ones suit scans; small ones keep a few
 * scattered texts from bringing much into a reader's resident memory. */
static const struct {
    const char *ending;
    size_t write_bytes;
} KINDS[] = {[DATA_TABLE] = {".table", CHUNK_BYTES}, [DATA_DICTIONARY] = {".dictionary", 64 << 10}};

typedef struct {
    char magic[8];
    uint32_t version, kind;
    DataFacts facts;
    uint64_t body_checksum, checksum;
} Trailer;
_Static_assert(sizeof(Trailer) == 64, "readers may look this far past the body");

struct DataWriter {
    File *file;
    char *name;
    DataKind kind;

    Buffer chunk;
    uint64_t chunk_offset, checksum; /* the checksum covers what is before the chunk */

    pthread_mutex_t full_lock; /* guards the next two */
    Buffer full;               /* the chunk before, unless it has been written */
    uint64_t full_offset;
};

uint64_t checksum_of(const void *data, size_t bytes)
{
    return XXH3_64bits(data, bytes);
}

/* Takes in the name and size, so that one sound file cannot stand in for another. */
static uint64_t trailer_checksum(const Trailer *trailer, const char *name, uint64_t body_bytes)
{
    return XXH3_64bits_withSeed(trailer, offsetof(Trailer, checksum), checksum_of(name, strlen(name)) + body_bytes);
}

bool store_fail_damaged(const char *path, const char *what, Error *error)
{
    (void)utimensat(AT_FDCWD, path, NULL, 0); /* a read-only disk cannot be mended either */
    error_set(error, ERROR_DAMAGED, "the stored file is damaged: %s", what);
    error_hint(error, "build the cube again to mend it, or restore the file from a backup");
    return error_place(error, path, 0);
}

bool store_fail_newer(const char *path, uint32_t version, Error *error)
{
    error_set(error, ERROR_UNSUPPORTED, "the store has format %u, from a newer cuboidfs; this one reads format %d",
              version, STORE_VERSION);
    error_hint(error, "upgrade cuboidfs");
    return error_place(error, path, 0);
}

char *store_new_name(const char *ending)
{
    /* GLib's shared generator would repeat itself in a forked process. */
    g_autoptr(GRand) random = g_rand_new();
    return g_strdup_printf("%013" G_GINT64_MODIFIER "x-%08x%08x%s", g_get_real_time(), g_rand_int(random),
                           g_rand_int(random), ending);
}

bool datafile_has_own_name(const char *name)
{
    return g_str_has_suffix(name, KINDS[DATA_TABLE].ending) || g_str_has_suffix(name, KINDS[DATA_DICTIONARY].ending) ||
           g_str_has_prefix(name, "scratch-");
}

static File *open_stored(const Folder *folder, const char *name, Error *error)
{
    g_autofree char *path = g_build_filename(folder_path(folder), name, NULL);
    File *file = file_open(path, O_RDONLY, error);
    if (!file && error->system_errno == ENOENT)
        store_fail_damaged(path, "it is missing", error);
    return file;
}

static bool read_exactly(const File *file, void *data, size_t bytes, uint64_t offset, Error *error)
{
    size_t read_bytes;
    return file_read(file, data, bytes, offset, &read_bytes, error) &&
           (read_bytes == bytes || store_fail_damaged(file->path, "it is cut short", error));
}

static bool read_trailer(const File *file, const char *name, Trailer *trailer, uint64_t *body_bytes, Error *error)
{
    uint64_t bytes;
    if (!file_size(file, &bytes, error))
        return false;
    *body_bytes = bytes - MIN(bytes, sizeof *trailer);
    if (!read_exactly(file, trailer, sizeof *trailer, *body_bytes, error))
        return false;
    if (trailer->checksum != trailer_checksum(trailer, name, *body_bytes))
        return store_fail_damaged(file->path, "its trailer fails its checksum", error);
    return trailer->version <= STORE_VERSION || store_fail_newer(file->path, trailer->version, error);
}

static DataFile *map_file(const File *file, const char *name, uint64_t body_bytes, const Trailer *trailer, Error *error)
{
    mapping_catch_faults();
    uint64_t file_bytes = body_bytes + sizeof(Trailer);
    const char *body = mmap(NULL, file_bytes, PROT_READ, MAP_SHARED, file->fd, 0);
    if (body == MAP_FAILED) {
        error_set_errno(error, "cannot map \"%s\"", file->path);
        return NULL;
    }
    /* Pages that were dropped then come back from the disk in large pieces too. */
    if (trailer->kind == DATA_TABLE && file_bytes >= HUGE_FILE_BYTES)
        madvise((void *)body, file_bytes, MADV_HUGEPAGE);
    DataFile *mapped = g_new(DataFile, 1);
    char *path = g_strdup(file->path);
    *mapped = (DataFile){path, path + strlen(path) - strlen(name), body, body_bytes, file_bytes, trailer->facts};
    return mapped;
}

void datafile_read_ahead(const DataFile *file)
{
    /* The kernel cuts a longer request short. */
    enum { REQUEST_BYTES = 128 << 10 };
    for (uint64_t offset = 0; offset < file->file_bytes; offset += REQUEST_BYTES)
        madvise((void *)(file->body + offset), MIN(REQUEST_BYTES, file->file_bytes - offset), MADV_WILLNEED);
}

DataFile *datafile_open(const Folder *folder, const char *name, DataKind kind, Error *error)
{
    g_autoptr(File) file = open_stored(folder, name, error);
    Trailer trailer;
    uint64_t body_bytes;
    if (!file || !read_trailer(file, name, &trailer, &body_bytes, error))
        return NULL;
    if (trailer.kind != kind) {
        store_fail_damaged(file->path, "it is of another kind", error);
        return NULL;
    }
    return map_file(file, name, body_bytes, &trailer, error);
}

void datafile_close(DataFile *file)
{
    if (!file)
        return;
    munmap((void *)file->body, file->file_bytes);
    g_free(file->path);
    g_free(file);
}

const char *datafile_read(const DataFile *file, uint64_t offset, uint64_t bytes, uint64_t checksum, Error *error)
{
    if (offset <= file->body_bytes && bytes <= file->body_bytes - offset &&
        checksum_of(file->body + offset, bytes) == checksum)
        return file->body + offset;
    store_fail_damaged(file->path, "a block fails its checksum", error);
    return NULL;
}

bool datafile_verify(const Folder *folder, const char *name, Task *task, Error *error)
{
    g_autoptr(File) file = open_stored(folder, name, error);
    Trailer trailer;
    uint64_t body_bytes, checksum = 0;
    if (!file || !read_trailer(file, name, &trailer, &body_bytes, error))
        return false;
    AUTO_MEMORY char *chunk = memory_alloc(task_budget(task), MIN(body_bytes, CHUNK_BYTES), error);
    if (!chunk)
        return false;
    for (uint64_t offset = 0; offset < body_bytes; offset += CHUNK_BYTES) {
        size_t bytes = MIN(body_bytes - offset, CHUNK_BYTES);
        if (!task_check(task, error) || !read_exactly(file, chunk, bytes, offset, error))
            return false;
        checksum = XXH3_64bits_withSeed(chunk, bytes, checksum);
    }
    return checksum == trailer.body_checksum || store_fail_damaged(file->path, "its body fails its checksum", error);
}

DataWriter *datawriter_new(const Folder *folder, DataKind kind, bool scratch, Budget *budget, Error *error)
{
    if (!file_make_folders(folder_path(folder), error))
        return NULL;
    g_autofree char *unique = scratch ? NULL : store_new_name(KINDS[kind].ending);
    g_autofree char *name = scratch ? g_strdup("") : g_strconcat(folder_name_prefix(folder), unique, NULL);
    g_autofree char *path = g_build_filename(folder_path(folder), name, NULL);
    File *file = scratch ? file_open_scratch(path, error) : file_open(path, O_RDWR | O_CREAT | O_EXCL, error);
    if (!file)
        return NULL;
    DataWriter *writer = g_new(DataWriter, 1);
    *writer = (DataWriter){
        .file = file, .name = g_steal_pointer(&name), .kind = kind, .chunk.budget = budget, .full.budget = budget};
    pthread_mutex_init(&writer->full_lock, NULL);
    return writer;
}

static void release(DataWriter *writer)
{
    LOCK_SCOPE(&writer->full_lock);
    g_clear_pointer(&writer->file, file_close);
    buffer_clear(&writer->chunk);
    buffer_clear(&writer->full);
}

void datawriter_free(DataWriter *writer)
{
    if (!writer)
        return;
    Error ignored; /* the next sweep tries again */
    if (*writer->name && writer->file)
        file_remove(writer->file->path, &ignored);
    release(writer);
    pthread_mutex_destroy(&writer->full_lock);
    g_free(writer->name);
    g_free(writer);
}

uint64_t datawriter_offset(const DataWriter *writer)
{
    return writer->chunk_offset + writer->chunk.length;
}

/* Needs `full_lock`. */
static bool write_full(DataWriter *writer, Error *error)
{
    Buffer *full = &writer->full;
    size_t step = KINDS[writer->kind].write_bytes;
    for (size_t done = 0; done < full->length; done += step)
        if (!file_write(writer->file, full->data + done, MIN(step, full->length - done), writer->full_offset + done,
                        error))
            return false;
    uint64_t end = writer->full_offset + full->length;
    if (full->length && *writer->name && end % WRITE_BACK_BYTES == 0)
        file_start_write_back(writer->file, end - WRITE_BACK_BYTES, WRITE_BACK_BYTES);
    full->length = 0;
    return true;
}

bool datawriter_catch_up(DataWriter *writer, Error *error)
{
    if (pthread_mutex_trylock(&writer->full_lock) != 0)
        return true;
    bool is_written = write_full(writer, error);
    pthread_mutex_unlock(&writer->full_lock);
    return is_written;
}

static bool end_chunk(DataWriter *writer, Error *error)
{
    LOCK_SCOPE(&writer->full_lock);
    if (!write_full(writer, error))
        return false;
    Buffer ended = writer->chunk;
    if (ended.length)
        writer->checksum = XXH3_64bits_withSeed(ended.data, ended.length, writer->checksum);
    writer->chunk = writer->full;
    writer->full = ended;
    writer->full_offset = writer->chunk_offset;
    writer->chunk_offset += ended.length;
    return true;
}

bool datawriter_append(DataWriter *writer, const void *data, size_t bytes, Error *error)
{
    Buffer *chunk = &writer->chunk;
    for (size_t done = 0; done < bytes;) {
        size_t part = MIN(bytes - done, CHUNK_BYTES - chunk->length);
        if (!buffer_append(chunk, (const char *)data + done, part, error))
            return false;
        if (chunk->length == CHUNK_BYTES && !end_chunk(writer, error))
            return false;
        done += part;
    }
    return true;
}

bool datawriter_align(DataWriter *writer, size_t bytes, Error *error)
{
    static const char zeros[64];
    return datawriter_append(writer, zeros, (bytes - datawriter_offset(writer) % bytes) % bytes, error);
}

static bool write_last_chunk(DataWriter *writer, Error *error)
{
    LOCK_SCOPE(&writer->full_lock);
    return write_full(writer, error);
}

DataFile *datawriter_finish(DataWriter *writer, DataFacts facts, Error *error)
{
    if (!end_chunk(writer, error) || !write_last_chunk(writer, error))
        return NULL;
    Trailer trailer = {.version = STORE_VERSION, .kind = writer->kind, .facts = facts};
    memcpy(trailer.magic, MAGIC, sizeof MAGIC);
    trailer.body_checksum = writer->checksum;
    trailer.checksum = trailer_checksum(&trailer, writer->name, writer->chunk_offset);
    if (!file_write(writer->file, &trailer, sizeof trailer, writer->chunk_offset, error))
        return NULL;
    if (*writer->name)
        file_start_write_back(writer->file, 0, writer->chunk_offset + sizeof trailer);
    DataFile *file = map_file(writer->file, writer->name, writer->chunk_offset, &trailer, error);
    if (file)
        release(writer);
    return file;
}
