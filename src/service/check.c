/* Verifying a whole store. */
#include "service/access.h"
#include "service/run.h"
#include "service/sealed.h"

typedef struct {
    void (*report)(void *context, const CuboidfsError *fault);
    void *context;
    unsigned fault_count;
} Check;

static void note_damage(void *context, G_GNUC_UNUSED const char *name, const Error *damage)
{
    Check *check = context;
    check->fault_count++;
    check->report(check->context, damage);
}

static bool check_cube(CuboidfsRequest *request, const char *name, Check *check, Error *error)
{
    CuboidfsStore *store = request->store;
    g_autofree char *path = catalog_data_path(store, name, "data");
    g_autoptr(Folder) folder = folder_new(path, store->budget);
    g_autoptr(Task) task = task_new(&(TaskOptions){.parent_budget = store->budget});
    Work work = {.kind = WORK_QUERY, .task = task, .request = request, .cube = name, .text = "check"};
    if (!work_begin(store, &work, error))
        return false;
    bool is_read = folder_verify(folder, VERIFY_ALL, task, note_damage, check, error);
    work_end(store, &work);
    if (!is_read && error->code != ERROR_CANCELLED)
        note_damage(check, NULL, error);
    return is_read || error->code != ERROR_CANCELLED;
}

/* The last valid versions, and the records of guests' edits. */
static void check_texts(const char *folder, const char *name, Check *check)
{
    Error error;
    g_autofree char *path = g_build_filename(folder, name, NULL), *text = NULL;
    g_auto(GStrv) names = folder_names(path);
    for (char **below = names; *below; below++)
        check_texts(path, *below, check);
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && !g_str_has_suffix(name, ".editing") &&
        !g_str_has_suffix(name, ".tmp") && !sealed_load(path, &text, &error))
        note_damage(check, NULL, &error);
}

/* It goes by the data, since a cube's rows outlive its folder in cubes/. */
bool cuboidfs_check(CuboidfsRequest *request, void (*report)(void *context, const CuboidfsError *fault), void *context,
                    CuboidfsError *error)
{
    if (!access_check_owner(request, "check the store", error))
        return false;
    Check check = {report, context, 0};
    g_autofree char *folder = g_build_filename(request->store->data_path, "cubes", NULL);
    g_auto(GStrv) names = folder_names(folder);
    for (char **name = names; *name; name++)
        if (!check_cube(request, *name, &check, error))
            return false;
    check_texts(request->store->data_path, "valid", &check);
    check_texts(request->store->data_path, "guests", &check);
    if (!check.fault_count)
        return true;
    error_set(error, ERROR_DAMAGED, "%u damaged %s", check.fault_count, check.fault_count == 1 ? "file" : "files");
    return error_hint(error, "a build of each cube mends what it can from the flat table or the sources");
}
