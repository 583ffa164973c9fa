#include "service/service.h"

#include <errno.h>
#include <sys/stat.h>

CuboidfsRequest *cuboidfs_request_new(CuboidfsStore *store, uid_t uid)
{
    CuboidfsRequest *request = g_new(CuboidfsRequest, 1);
    *request = (CuboidfsRequest){.store = store, .uid = uid};
    return request;
}

void cuboidfs_request_free(CuboidfsRequest *request)
{
    g_free(request);
}

void cuboidfs_request_cancel(CuboidfsRequest *request)
{
    LOCK_SCOPE(&request->store->lock);
    request->is_cancelled = true;
    if (request->task)
        task_cancel(request->task);
}

void cuboidfs_request_on_progress(CuboidfsRequest *request, void (*show)(void *context, const CuboidfsProgress *),
                                  void *context)
{
    request->show_progress = show;
    request->progress_context = context;
}

bool request_check(const CuboidfsRequest *request, Error *error)
{
    return !request->is_cancelled || error_set(error, ERROR_CANCELLED, "cancelled");
}

bool store_check_open(const CuboidfsStore *store, Error *error)
{
    return !store->stopping_since_us || error_set(error, ERROR_SHUTDOWN, "the engine is shutting down");
}

bool store_check_writable(const CuboidfsStore *store, Error *error)
{
    if (!store->options.read_only)
        return store_check_open(store, error);
    errno = EROFS;
    error_set_errno(error, "this mount only answers queries");
    return error_hint(error, "use a mount without -o ro");
}

const char *clock_text(char text[FORMAT_MAX], int64_t instant_us, const Zone *zone)
{
    int64_t local_us;
    zone_to_local(zone, &instant_us, 1, &local_us);
    *format_timestamp(text, calendar_floor(local_us, GRAIN_SECOND)) = '\0';
    return text;
}

int64_t file_changed_us(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ctim.tv_sec * SECOND_US + status.st_ctim.tv_nsec / 1000 : 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char **names_finish(GPtrArray *names)
{
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, false);
}

char **folder_names(const char *path)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (name[0] != '.')
            g_ptr_array_add(names, g_strdup(name));
    return names_finish(names);
}
