#include "service/result.h"

#include "service/cache.h"

enum { RESULT_IN_MEMORY_MAX_BYTES = 4 << 20, PAGES_MAX_BYTES = 8 << 20 };

typedef struct {
    CuboidfsResult result;
    _Atomic unsigned references;
    File *file;
} Result;

static File *open_scratch(const CuboidfsStore *store, Error *error)
{
    File *file = store->options.read_only ? NULL : file_open_scratch(store->data_path, error);
    return file ? file : file_open_scratch(g_get_tmp_dir(), error);
}

static bool move_to_file(ResultWriter *writer, Error *error)
{
    writer->file = open_scratch(writer->store, error);
    g_autofree char *data = g_steal_pointer(&writer->data);
    return writer->file && file_write(writer->file, data, writer->length, 0, error);
}

bool result_write(void *context, const void *data, size_t bytes, Error *error)
{
    ResultWriter *writer = context;
    uint64_t end = writer->length + bytes;
    if (!writer->file && end > RESULT_IN_MEMORY_MAX_BYTES && !move_to_file(writer, error))
        return false;
    if (writer->file) {
        if (!file_write(writer->file, data, bytes, writer->length, error))
            return false;
    } else if (bytes) {
        if (end > writer->capacity) {
            writer->capacity = MAX(end, 2 * writer->capacity);
            writer->data = g_realloc(writer->data, writer->capacity);
        }
        memcpy(writer->data + writer->length, data, bytes);
    }
    writer->length = end;
    return true;
}

const CuboidfsResult *result_finish(ResultWriter *writer, int64_t changed_us)
{
    static _Atomic uint64_t last_id;
    Result *result = g_new(Result, 1);
    result->references = 1;
    result->file = g_steal_pointer(&writer->file);
    result->result = (CuboidfsResult){
        .id = ++last_id,
        .size_bytes = writer->length,
        .mtime = {changed_us / SECOND_US, changed_us % SECOND_US * 1000},
        .data = result->file ? NULL : g_realloc(g_steal_pointer(&writer->data), MAX(writer->length, 1)),
        .fd = result->file ? result->file->fd : -1,
    };
    return &result->result;
}

void result_writer_clear(ResultWriter *writer)
{
    g_free(writer->data);
    file_close(writer->file);
}

const CuboidfsResult *result_of_text(const char *text, size_t length)
{
    return result_finish(&(ResultWriter){.data = g_memdup2(text, length), .length = length}, g_get_real_time());
}

const CuboidfsResult *result_of_error(const char *prefix, const Error *error)
{
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    g_autofree char *line = g_strconcat(prefix, cuboidfs_error_text(error, text), "\n", NULL);
    return result_of_text(line, strlen(line));
}

const CuboidfsResult *result_steady(const CuboidfsRequest *request, const char *folder, const char *name,
                                    const CuboidfsResult *result)
{
    if (!result || !result->data || result->size_bytes > RESULT_IN_MEMORY_MAX_BYTES)
        return result;
    g_autofree char *path = g_strconcat(folder ? folder : "", "/", name, NULL);
    CacheKey key = {request->uid, path};
    const CuboidfsResult *last = cache_find(request->store->pages, key);
    bool is_same =
        last && slice_equal((Slice){last->data, last->size_bytes}, (Slice){result->data, result->size_bytes});
    if (!is_same)
        cache_add(request->store->pages, key, result, 0, PAGES_MAX_BYTES);
    cuboidfs_result_unref(is_same ? result : last);
    return is_same ? last : result;
}

const CuboidfsResult *cuboidfs_result_ref(const CuboidfsResult *result)
{
    atomic_fetch_add(&((Result *)result)->references, 1);
    return result;
}

void cuboidfs_result_unref(const CuboidfsResult *result)
{
    Result *whole = (Result *)result;
    if (!whole || atomic_fetch_sub(&whole->references, 1) > 1)
        return;
    file_close(whole->file);
    g_free((char *)result->data);
    g_free(whole);
}
