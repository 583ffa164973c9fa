#include "fs/place.h"

#include "cuboidfs/files.h"
#include "cuboidfs/query.h"

#include <glib.h>
#include <sys/stat.h>

typedef struct {
    const char *path;
    bool of_cube;
    mode_t listed_as; /* 0 if unlisted, or listed among the reports */
    PlaceKind kind;
    PlaceKind kind_below;
} OwnName;

static const OwnName own_names[] = {
    {PLACE_QUERY_NAME, true, 0, PLACE_QUERY, PLACE_QUERY},
    {"query", true, S_IFLNK, PLACE_QUERY_LINK, PLACE_HIDDEN},
    {"control", true, 0, PLACE_CONTROL, PLACE_HIDDEN},
    {"ingest", true, S_IFREG, PLACE_INGEST, PLACE_HIDDEN},
    {PLACE_QUERIES_NAME "/" PLACE_RESULTS_NAME, false, 0, PLACE_SAVED_FOLDER, PLACE_SAVED},
    {"README", false, S_IFREG, PLACE_README, PLACE_HIDDEN},
    {"control", false, 0, PLACE_CONTROL, PLACE_HIDDEN},
    {"jobs", false, S_IFDIR, PLACE_JOBS, PLACE_JOB_LOG},
    {".cuboidfs", false, 0, PLACE_HIDDEN, PLACE_HIDDEN},
};

const char *place_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

static bool split_off_cube(Place *place)
{
    const char *cube = place_below(place->path, PLACE_CUBES_NAME);
    if (!cube || !*cube)
        return true;
    size_t length = strcspn(cube, "/");
    if (length > NAME_MAX)
        return false;
    *(char *)mempcpy(place->cube_name, cube, length) = '\0';
    place->cube = place->cube_name;
    place->rest = place_below(cube, place->cube);
    return true;
}

static bool is_report(const Place *place)
{
    const char *name;
    for (unsigned i = 0; (name = cuboidfs_report_name(place->cube, i)); i++)
        if (strcmp(place->rest, name) == 0)
            return true;
    return false;
}

static bool is_file_error(const char *name)
{
    if (!g_str_has_suffix(name, PLACE_ERROR_ENDING))
        return false;
    g_autofree char *file = g_strndup(name, strlen(name) - strlen(PLACE_ERROR_ENDING));
    return place_is_validated(file);
}

static PlaceKind find_kind(Place *place, CuboidfsRequest *request)
{
    for (const OwnName *own = own_names; own < own_names + G_N_ELEMENTS(own_names); own++) {
        const char *rest = own->of_cube == (place->cube != NULL) ? place_below(place->rest, own->path) : NULL;
        if (rest) {
            place->rest = own->kind == PLACE_QUERY ? rest : place->rest;
            return *rest ? own->kind_below : own->kind;
        }
    }
    if (is_report(place))
        return PLACE_REPORT;
    if (is_file_error(place->name))
        return PLACE_FILE_ERROR;
    if (place_below(place->path, PLACE_QUERIES_NAME) == place->name && cuboidfs_saved_exists(request, place->name))
        return PLACE_SAVED_LINK;
    return PLACE_STORED;
}

void place_classify(Place *place, CuboidfsRequest *request, const char *inner_mount)
{
    const char *slash = strrchr(place->path, '/');
    place->name = slash ? slash + 1 : place->path;
    place->cube = NULL;
    place->rest = place->path;
    bool hidden = !split_off_cube(place) || (inner_mount && place_below(place->path, inner_mount));
    place->kind = hidden ? PLACE_HIDDEN : find_kind(place, request);
}

bool place_is_of_query(const Place *place)
{
    return place->kind == PLACE_QUERY || place->kind == PLACE_SAVED;
}

bool place_is_cube_folder(const Place *place)
{
    return place->kind == PLACE_STORED && place->cube && !*place->rest;
}

bool place_is_fixed_folder(const Place *place)
{
    return !*place->path || strcmp(place->path, PLACE_CUBES_NAME) == 0 || strcmp(place->path, PLACE_QUERIES_NAME) == 0;
}

bool place_is_validated(const char *name)
{
    return g_str_has_suffix(name, ".ini") || g_str_has_suffix(name, ".sql");
}

void place_list_own(const Place *folder, void (*visit)(void *context, const char *name, mode_t type), void *context)
{
    bool of_cube = place_is_cube_folder(folder);
    if (*folder->path && !of_cube)
        return;
    for (const OwnName *own = own_names; own < own_names + G_N_ELEMENTS(own_names); own++)
        if (own->of_cube == of_cube && own->listed_as)
            visit(context, own->path, own->listed_as);
    const char *name;
    for (unsigned i = 0; (name = cuboidfs_report_name(of_cube, i)); i++)
        visit(context, name, S_IFREG);
}
