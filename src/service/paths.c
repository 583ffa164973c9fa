/* Query paths, through access, the cache and the limits. */
#include "cuboidfs/query.h"
#include "service/access.h"
#include "service/follower.h"
#include "service/journal.h"
#include "service/run.h"

/* A path's relative periods are whole days, and in every zone a day starts on a quarter of an hour. */
#define PATH_CLOCK_TICK_US (15 * MINUTE_US)

static bool fail(CuboidfsRequest *request, const char *cube, const char *path, Error *error)
{
    g_autofree char *file = g_strdup_printf("cubes/%s/query/%s", cube, path);
    error_place(error, file, 0);
    /* Prompts and file managers probe every folder for names such as .git. */
    if (strrchr(file, '/')[1] == '.' && error->code == ERROR_UNKNOWN_NAME)
        return false;
    request->store->counters.query_failures++;
    return request_fail(request, error);
}

static View *answering_view(CuboidfsRequest *request, const char *cube, Error *error)
{
    if (!store_check_open(request->store, error))
        return NULL;
    g_autoptr(View) view = access_view(request, cube, CUBOIDFS_READ, VIEW_SAVED, error);
    if (view)
        view = follower_clear_backlog(view);
    return view && view_check_answers(view, error) ? g_steal_pointer(&view) : NULL;
}

static bool classify(const View *view, const char *path, PathKind *kind, Error *error)
{
    g_autoptr(Arena) arena = arena_new(NULL);
    Query query = {.arena = arena, .zone = view_zone(view), .now_us = g_get_real_time()};
    return query_classify(&query, view->cube, path, kind, error);
}

static const CuboidfsResult *compute(CuboidfsRequest *request, const View *view, const char *path, Error *error)
{
    g_auto(Run) run = {0};
    if (!run_begin(&run, request, view, path, error))
        return NULL;
    bool is_done = query_run(&run.query, view->cube, path, run_output(&run), error);
    query_note_wanted(&run.query, view->cube, view->entry->wanted);
    return is_done ? run_finish(&run, (CacheKey){view->version, path}, view->changed_us, PATH_CLOCK_TICK_US) : NULL;
}

static bool look_up(CuboidfsRequest *request, const char *cube, const char *path, const CuboidfsResult **result,
                    Error *error)
{
    g_autoptr(View) view = answering_view(request, cube, error);
    if (!view)
        return false;
    *result = run_find_cached(request->store, (CacheKey){view->version, path});
    PathKind kind = PATH_FOLDER;
    if (!*result && !classify(view, path, &kind, error))
        return false;
    if (kind == PATH_RESULT)
        *result = compute(request, view, path, error);
    return *result || kind == PATH_FOLDER;
}

bool cuboidfs_query_lookup(CuboidfsRequest *request, const char *cube, const char *path, const CuboidfsResult **result,
                           CuboidfsError *error)
{
    *result = NULL;
    if (!*path)
        return cuboidfs_permits(request, cube, CUBOIDFS_READ, error);
    return look_up(request, cube, path, result, error) || fail(request, cube, path, error);
}

static bool list(CuboidfsRequest *request, const char *cube, const char *path, CuboidfsEntryVisitor *visit,
                 void *context, Error *error)
{
    g_autoptr(View) view = answering_view(request, cube, error);
    g_auto(Run) run = {0};
    const PathEntry *entries;
    size_t count;
    if (!view || !run_begin(&run, request, view, path, error) ||
        !query_list(&run.query, view->cube, path, &entries, &count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        visit(context, entries[i].name, entries[i].kind == PATH_FOLDER ? CUBOIDFS_FOLDER : CUBOIDFS_RESULT);
    return true;
}

bool cuboidfs_query_list(CuboidfsRequest *request, const char *cube, const char *path, CuboidfsEntryVisitor *visit,
                         void *context, CuboidfsError *error)
{
    return list(request, cube, path, visit, context, error) || fail(request, cube, path, error);
}
