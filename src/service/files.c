/* Cubes as folders, and who may touch their files. */
#include "service/files.h"

#include "build/draft.h"
#include "build/ingest.h"
#include "service/access.h"
#include "service/guest.h"
#include "service/journal.h"
#include "service/result.h"
#include "service/saved.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CUBE_NAME_MAX_BYTES = 200 };

/* A path in the store, as "cubes/NAME/FILE", "queries/FILE" or "FILE". Any part may be missing from the end. */
typedef struct {
    char **parts;
    const char *cube;
    const char *file; /* NULL for a folder */
    bool is_query, is_deeper;
} Location;

static Location locate(const char *path)
{
    Location location = {.parts = g_strsplit(path, "/", -1)};
    char **rest = location.parts;
    location.is_query = g_strcmp0(*rest, "queries") == 0;
    if (location.is_query)
        rest++;
    else if (g_strcmp0(*rest, "cubes") == 0 && *++rest)
        location.cube = *rest++;
    location.file = *rest;
    location.is_deeper = *rest && rest[1];
    return location;
}

static void location_clear(Location *location)
{
    g_strfreev(location->parts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Location, location_clear)

static bool check_cube_name(const char *name, Error *error)
{
    bool is_plain = *name && *name != '.' && strlen(name) <= CUBE_NAME_MAX_BYTES && g_utf8_validate(name, -1, NULL);
    for (const char *at = name; *at; at++)
        is_plain &= *at != '/' && *at != ' ' && !g_ascii_iscntrl(*at);
    if (is_plain)
        return true;
    error_set(error, ERROR_INVALID, "\"%.200s\" cannot name a cube", name);
    return error_hint(error, "use at most %d bytes, with no space, no slash and no dot at the start",
                      CUBE_NAME_MAX_BYTES);
}

/* Rows outlive their cube's folder, and a new folder would not have the old one's access settings. */
static bool check_no_old_data(CuboidfsRequest *request, const char *name, Error *error)
{
    if (!request_is_guest(request))
        return true;
    g_autofree char *path = catalog_data_path(request->store, name, "data");
    g_autofree char *ingest_path = catalog_data_path(request->store, name, "ingest");
    g_autoptr(Folder) folder = folder_new(path, request->store->budget);
    g_autoptr(Cube) cube = cube_open(folder, name, request->store->budget, error);
    return (!cube && error->code == ERROR_NOT_BUILT && !ingest_is_pending(ingest_path)) ||
           access_check_owner(request, "use the name of a cube whose data is still stored", error);
}

static bool check_makeable(CuboidfsRequest *request, const char *name, Error *error)
{
    if (!store_check_writable(request->store, error) || !cuboidfs_permits(request, NULL, CUBOIDFS_EDIT, error) ||
        !check_cube_name(name, error))
        return false;
    g_autofree char *folder = g_build_filename(request->store->path, "cubes", name, NULL);
    if (!g_file_test(folder, G_FILE_TEST_EXISTS))
        return check_no_old_data(request, name, error);
    error_set(error, ERROR_EXISTS, "the cube \"%s\" exists already", name);
    return error_hint(error, "choose another name, or drop it first");
}

static bool make_folder(CuboidfsStore *store, const char *name, Error *error)
{
    g_autofree char *cubes = g_build_filename(store->path, "cubes", NULL),
                    *folder = g_build_filename(cubes, name, NULL);
    g_autofree char *definition_path = g_build_filename(folder, "cube.ini", NULL);
    g_autofree char *override_path = g_build_filename(folder, "override.ini", NULL),
                    *override = settings_template(false);
    if (!file_make_folders(cubes, error))
        return false;
    if (mkdir(folder, S_IRWXU) != 0)
        return error_set_errno(error, "cannot make \"%s\"", folder);
    return text_file_save(definition_path, definition_template(), error) &&
           text_file_save(override_path, override, error);
}

bool cube_make(CuboidfsRequest *request, const char *name, Error *error)
{
    return check_makeable(request, name, error) && make_folder(request->store, name, error);
}

bool cuboidfs_cube_make(CuboidfsRequest *request, const char *cube, CuboidfsError *error)
{
    return cube_make(request, cube, error) || request_fail(request, error);
}

static bool holds(const Document *document, const char *template, Error *error)
{
    g_autofree char *text = NULL;
    return text_file_load(document->path, &text, error) &&
           (g_strcmp0(text, template) == 0 ||
            error_set(error, ERROR_EXISTS, "%s was changed before its draft was ready, and stays", document->name));
}

bool cube_draft(Entry *entry, uid_t uid, const char *path, Task *task, Error *error)
{
    CuboidfsStore *store = entry->store;
    CuboidfsRequest request = {.store = store, .uid = uid};
    g_autoptr(View) top = entry_view(store->top, VIEW_SAVED);
    g_autoptr(Arena) arena = arena_new(NULL);
    const char *const *roots = request_is_guest(&request) ? guest_roots(store, top->settings, arena) : NULL;
    g_autofree char *text = draft_definition(store->path, path, roots, task, error);
    const Document *document = &entry->documents[FILE_DEFINITION];
    if (!text || !cuboidfs_edit_begin(&request, document->name, error))
        return false;
    bool is_saved = holds(document, definition_template(), error) && text_file_save(document->path, text, error);
    cuboidfs_edit_end(&request);
    return is_saved;
}

void cube_unmake(Entry *entry)
{
    Error ignored;
    g_autofree char *override = settings_template(false);
    if (holds(&entry->documents[FILE_DEFINITION], definition_template(), &ignored) &&
        holds(&entry->documents[FILE_SETTINGS], override, &ignored))
        cube_remove(entry, &ignored);
}

bool cube_remove(Entry *entry, Error *error)
{
    g_autoptr(GDir) folder = g_dir_open(entry->path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(entry->path, name, NULL);
        /* Editors' backups go too. Other files may be someone's sources. */
        if ((strstr(name, "cube.ini") || strstr(name, "override.ini")) && !file_remove(path, error))
            return false;
    }
    if (rmdir(entry->path) == 0 || errno == ENOENT)
        return true;
    error_set_errno(error, "the cube's data and definition are gone, but not its folder \"cubes/%s\"", entry->name);
    return error_hint(error, "move the other files out of it, and remove it");
}

bool cuboidfs_permits_rename(CuboidfsRequest *request, const char *cube, CuboidfsError *error)
{
    g_autoptr(View) view = catalog_view(request->store, cube, VIEW_NOW, error);
    if (!view ||
        (!view->cube && view->cube_error->code == ERROR_NOT_BUILT && !ingest_is_pending(view->entry->ingest_path)))
        return true;
    errno = EBUSY;
    error_set_errno(error, "the cube \"%s\" holds data, which goes by its name", cube);
    error_hint(error, "copy the folder and build the copy, or purge the cube first");
    return request_fail(request, error);
}

/* Whether a cube's readers may see this file of it. A backup or an invalid version may hold any password. */
static bool is_public(const View *view, const char *name)
{
    EditableFile file = g_str_equal(name, "cube.ini") ? FILE_DEFINITION : FILE_SETTINGS;
    const char *text = view->texts[file] ? view->texts[file] : "";
    if (view->faults[file] || strstr(text, "://"))
        return false;
    return file == FILE_DEFINITION ? !strcasestr(text, "postgres")
                                   : g_str_equal(name, "override.ini") && !settings_name_secret(text);
}

static bool permits_guest(CuboidfsRequest *request, const Location *location, CuboidfsRight right, Error *error)
{
    if (location->is_deeper ||
        (location->file && (g_str_has_prefix(location->file, ".git") || !(location->cube || location->is_query))))
        return access_check_owner(request, "use this file", error);
    g_autoptr(View) view = access_view(request, location->cube, right, VIEW_NOW, error);
    if (!view || !location->file || right != CUBOIDFS_READ)
        return view != NULL;
    if (location->is_query)
        return access_allows(request, view, right) ||
               error_set(error, ERROR_DENIED, "saved queries need access.read in config.ini");
    if (access_allows(request, view, CUBOIDFS_EDIT))
        return true;
    g_autoptr(View) written = entry_view(view->entry, VIEW_WRITTEN);
    return is_public(written, location->file) || cuboidfs_permits(request, location->cube, CUBOIDFS_EDIT, error);
}

/* Editors may finish a save during a shutdown. */
static bool check_not_read_only(const CuboidfsStore *store, Error *error)
{
    return !store->options.read_only || store_check_writable(store, error);
}

bool cuboidfs_permits_file(CuboidfsRequest *request, const char *path, CuboidfsRight right, CuboidfsError *error)
{
    if (right != CUBOIDFS_READ && !check_not_read_only(request->store, error))
        return false;
    if (!request_is_guest(request))
        return true;
    g_auto(Location) location = locate(path);
    return permits_guest(request, &location, right, error);
}

bool cuboidfs_edit_begin(CuboidfsRequest *request, const char *path, CuboidfsError *error)
{
    if (!cuboidfs_permits_file(request, path, CUBOIDFS_EDIT, error))
        return false;
    g_auto(Location) location = locate(path);
    if (!request_is_guest(request) || !location.cube)
        return true;
    g_autoptr(View) view = catalog_view(request->store, location.cube, VIEW_NOW, error);
    request->edit = view ? guest_edit_begin(view->entry, error) : NULL;
    return request->edit != NULL;
}

void cuboidfs_edit_end(CuboidfsRequest *request)
{
    g_clear_pointer(&request->edit, guest_edit_end);
}

static bool is_valid(CuboidfsRequest *request, const char *path, Error *fault)
{
    g_auto(Location) location = locate(path);
    if (!location.file || location.is_deeper)
        return true;
    if (location.is_query)
        return !g_str_has_suffix(path, ".sql") || saved_check(request, path, fault);
    g_autoptr(View) view = catalog_view(request->store, location.cube, VIEW_WRITTEN, fault);
    for (EditableFile file = 0; view && file < FILE_COUNT; file++) {
        if (view->faults[file] && g_str_equal(view->entry->documents[file].name, path)) {
            *fault = *view->faults[file];
            return false;
        }
    }
    return true;
}

const CuboidfsResult *cuboidfs_file_error(CuboidfsRequest *request, const char *path, CuboidfsError *error)
{
    Error fault;
    if (!cuboidfs_permits_file(request, path, CUBOIDFS_READ, error))
        return NULL;
    if (is_valid(request, path, &fault)) {
        error_set(error, ERROR_UNKNOWN_NAME, "\"%s\" is valid", path);
        return NULL;
    }
    return result_steady(request, NULL, path, result_of_error("", &fault));
}
