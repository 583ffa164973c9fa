/* Verifying a whole store. */
#include "build/ingest.h"
#include "service/access.h"
#include "service/ledger.h"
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

typedef bool Verifier(const char *path, Error *error);

/* `path` is a file, a folder of them, or missing. */
static void check_files(const char *path, Verifier *verify, Check *check)
{
    Error error;
    g_auto(GStrv) names = folder_names(path);
    for (char **name = names; *name; name++) {
        g_autofree char *below = g_build_filename(path, *name, NULL);
        check_files(below, verify, check);
    }
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && !verify(path, &error))
        note_damage(check, NULL, &error);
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
    g_autofree char *ingest = catalog_data_path(store, name, "ingest");
    g_autofree char *wanted = catalog_data_path(store, name, "wanted");
    check_files(ingest, ingest_verify, check);
    check_files(wanted, wanted_log_verify, check);
    work_end(store, &work);
    if (!is_read && error->code != ERROR_CANCELLED)
        note_damage(check, NULL, error);
    return is_read || error->code != ERROR_CANCELLED;
}

static bool verify_sealed(const char *path, Error *error)
{
    g_autofree char *text = NULL;
    return g_str_has_suffix(path, ".editing") || g_str_has_suffix(path, ".tmp") || sealed_load(path, &text, error);
}

static void check_beside_cubes(const CuboidfsStore *store, Check *check)
{
    static const struct {
        const char *name;
        Verifier *verify;
    } parts[] = {
        {"valid", verify_sealed}, {"guests", verify_sealed},  {"id", verify_sealed},
        {"jobs", ledger_verify},  {"servers", ledger_verify},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *path = g_build_filename(store->data_path, parts[i].name, NULL);
        check_files(path, parts[i].verify, check);
    }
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
    check_beside_cubes(request->store, &check);
    if (!check.fault_count)
        return true;
    error_set(error, ERROR_DAMAGED, "%u damaged %s", check.fault_count, check.fault_count == 1 ? "file" : "files");
    return error_hint(error, "a build of each cube mends what it can from the flat table or the sources");
}
