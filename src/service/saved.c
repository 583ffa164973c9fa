#include "service/saved.h"

#include "cuboidfs/query.h"
#include "query/sql/sql.h"
#include "query/writer.h"
#include "service/access.h"
#include "service/follower.h"
#include "service/journal.h"
#include "service/run.h"

/* Long enough for the several lookups that one reader makes. */
#define SQL_CLOCK_TICK_US SECOND_US

enum { PARSED_MAX_BYTES = 32 << 20 };

typedef struct {
    Arena *arena;
    const Statement *statement;
    SqlMemo *memo;
    _Atomic unsigned references;
    char **used_names; /* the cubes that it last looked at, for the owner; guarded by the store's lock */
} Parsed;

/* One SQL text, with the cubes that its user may read. */
typedef struct {
    CuboidfsRequest *request;
    ViewTiming timing;
    View *top;
    GPtrArray *names;
    GPtrArray *views;  /* of each name; NULL until it is needed */
    GPtrArray *opened; /* those of them that it uses */
    bool only_plans;   /* so the age of the rows does not matter */
    Parsed *parsed;
    Run run;
    Plan *plan;
} Session;

static void parsed_unref(void *pointer)
{
    Parsed *parsed = pointer;
    if (!parsed || atomic_fetch_sub(&parsed->references, 1) > 1)
        return;
    g_strfreev(parsed->used_names);
    arena_free(parsed->arena);
}

GHashTable *statements_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, parsed_unref);
}

static Parsed *find_parsed(CuboidfsStore *store, const char *text)
{
    LOCK_SCOPE(&store->lock);
    Parsed *parsed = g_hash_table_lookup(store->statements, text);
    if (parsed)
        parsed->references++;
    return parsed;
}

static Parsed *parse(CuboidfsStore *store, const char *text, Error *error)
{
    Parsed *parsed = find_parsed(store, text);
    if (parsed)
        return parsed;
    g_autoptr(Arena) arena = arena_new(NULL);
    const Statement *statement = statement_parse(arena, text, error);
    if (!statement)
        return NULL;
    char *key = arena_strdup(arena, text);
    parsed = ARENA_NEW(arena, Parsed, 1);
    SqlMemo *memo = sql_memo_new(arena);
    *parsed = (Parsed){g_steal_pointer(&arena), statement, memo, 2, NULL};
    LOCK_SCOPE(&store->lock);
    if (store->statement_bytes > PARSED_MAX_BYTES) {
        g_hash_table_remove_all(store->statements);
        store->statement_bytes = 0;
    }
    store->statement_bytes += arena_used_bytes(parsed->arena) + SQL_MEMO_BYTES_MAX;
    g_hash_table_replace(store->statements, key, parsed);
    return parsed;
}

/* Only a cube's view tells whether a guest may know of it. */
static Session session_start(CuboidfsRequest *request, ViewTiming timing)
{
    Session session = {request, timing, entry_view(request->store->top, timing), g_ptr_array_new(),
                       .opened = g_ptr_array_new()};
    if (request_is_guest(request)) {
        session.views = access_views(request, timing);
        for (unsigned i = 0; i < session.views->len; i++)
            g_ptr_array_add(session.names, ((View *)session.views->pdata[i])->entry->name);
        return session;
    }
    for (char **name = session.top->cube_names; *name; name++)
        g_ptr_array_add(session.names, *name);
    session.views = g_ptr_array_new_with_free_func((GDestroyNotify)view_unref);
    g_ptr_array_set_size(session.views, (int)session.names->len);
    return session;
}

static void session_clear(Session *session)
{
    run_clear(&session->run);
    parsed_unref(session->parsed);
    g_ptr_array_unref(session->opened);
    g_ptr_array_unref(session->views);
    g_ptr_array_unref(session->names);
    view_unref(session->top);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

static View *session_view(Session *session, size_t index, Error *error)
{
    View **view = (View **)&session->views->pdata[index];
    if (!*view)
        *view = catalog_view(session->request->store, session->names->pdata[index], session->timing, error);
    if (*view && !session->only_plans)
        *view = follower_clear_backlog(*view);
    return *view;
}

static bool open_cube(void *context, size_t index, SqlCube *cube, Error *error)
{
    Session *session = context;
    View *view = session_view(session, index, error);
    if (!view || (!(session->only_plans && view->cube) && !view_check_answers(view, error)))
        return false;
    *cube = (SqlCube){view->cube, view_zone(view), view->version};
    g_ptr_array_add(session->opened, view);
    return true;
}

static bool plan_under(Session *session, const View *limits, const char *label, Error *error)
{
    Run *run = &session->run;
    if (!run_begin(run, session->request, limits, label, error))
        return false;
    run->query.uses_clock = session->parsed->statement->uses_clock;
    SqlCatalog catalog = {(const char *const *)session->names->pdata, session->names->len, open_cube, session,
                          session->parsed->memo};
    session->plan = sql_plan(&run->query, session->parsed->statement, &catalog, error);
    return session->plan != NULL;
}

static const View *first_cube_read(const Session *session)
{
    const Query *query = &session->run.query;
    for (unsigned i = 0; query->read_count && i < session->opened->len; i++)
        if (((const View *)session->opened->pdata[i])->cube == query->reads[0]->cube)
            return session->opened->pdata[i];
    return session->top;
}

/* The limits are those of the first cube that it reads, which only planning tells. */
static bool session_plan(Session *session, const char *label, Error *error)
{
    if (!plan_under(session, session->top, label, error))
        return false;
    const View *limits = first_cube_read(session);
    if (limits->settings->query.timeout_ms == session->top->settings->query.timeout_ms) {
        session->run.settings = limits->settings;
        return true;
    }
    run_clear(&session->run);
    session->run = (Run){0};
    g_ptr_array_set_size(session->opened, 0);
    return plan_under(session, limits, label, error);
}

/* A result depends on the cubes' names, which the top level's version stands for, and on the cubes that planning
 * looked at. So the key holds the version of each view that the session has, and whether it answers. */
static char *cache_key_text(const Session *session, const char *text, const Ending *ending, int64_t saved_us)
{
    char number[FORMAT_MAX];
    GString *key = g_string_new_len(number, format_integer(number, saved_us) - number);
    g_string_append_c(key, request_is_guest(session->request) ? 'g' : 'o');
    for (unsigned i = 0; i < session->views->len; i++) {
        Error ignored;
        const View *view = session->views->pdata[i];
        if (!view)
            continue;
        g_string_append_len(key, number, format_integer(number, (int64_t)view->version) - number);
        g_string_append_c(key, view->cube && view_check_answers(view, &ignored) ? '+' : '-');
    }
    g_string_append(g_string_append_c(g_string_append(key, ending_suffix(ending)), ' '), text);
    return g_string_free(key, false);
}

static char **recall_names(const Session *session)
{
    LOCK_SCOPE(&session->request->store->lock);
    return g_strdupv(session->parsed->used_names);
}

static void remember_names(const Session *session)
{
    GPtrArray *names = g_ptr_array_new();
    for (unsigned i = 0; i < session->views->len; i++)
        if (session->views->pdata[i])
            g_ptr_array_add(names, g_strdup(session->names->pdata[i]));
    LOCK_SCOPE(&session->request->store->lock);
    g_strfreev(session->parsed->used_names);
    session->parsed->used_names = names_finish(names);
}

/* Gets the views that the last run of this text had, so that the key is that run's unless one has changed. */
static void expect_views(Session *session)
{
    Error ignored;
    g_auto(GStrv) used = recall_names(session);
    char **next = used;
    for (unsigned i = 0; i < session->names->len; i++) {
        while (next && *next && strcmp(*next, session->names->pdata[i]) < 0)
            next++;
        if (session->views->pdata[i] || (next && g_strcmp0(*next, session->names->pdata[i]) == 0))
            session_view(session, i, &ignored);
    }
}

static const CuboidfsResult *compute(Session *session, const char *text, const Ending *ending, int64_t saved_us,
                                     Error *error)
{
    g_autofree char *key_text = cache_key_text(session, text, ending, saved_us);
    int64_t changed_us = saved_us;
    for (unsigned i = 0; i < session->opened->len; i++) {
        const View *view = session->opened->pdata[i];
        query_note_wanted(&session->run.query, view->cube, view->entry->wanted);
        changed_us = MAX(changed_us, view->changed_us);
    }
    if (!request_is_guest(session->request))
        remember_names(session);
    if (!query_write(session->plan, ending, run_output(&session->run), error))
        return NULL;
    return run_finish(&session->run, (CacheKey){session->top->version, key_text}, changed_us, SQL_CLOCK_TICK_US);
}

static const CuboidfsResult *answer(CuboidfsRequest *request, const char *text, const char *label, const Ending *ending,
                                    int64_t saved_us, Error *error)
{
    if (!store_check_open(request->store, error))
        return NULL;
    g_auto(Session) session = session_start(request, VIEW_SAVED);
    session.parsed = parse(request->store, text, error);
    if (!session.parsed)
        return NULL;
    expect_views(&session);
    g_autofree char *key_text = cache_key_text(&session, text, ending, saved_us);
    const CuboidfsResult *result = run_find_cached(request->store, (CacheKey){session.top->version, key_text});
    return result || !session_plan(&session, label, error) ? result : compute(&session, text, ending, saved_us, error);
}

static bool place(const char *file, Error *error)
{
    return error_place(error, file, error->line);
}

static const CuboidfsResult *fail(CuboidfsRequest *request, const char *file, Error *error)
{
    place(file, error);
    request->store->counters.query_failures++;
    request_fail(request, error);
    return NULL;
}

const CuboidfsResult *cuboidfs_sql(CuboidfsRequest *request, const char *text, const char *ending, CuboidfsError *error)
{
    const Ending *format = ending_find(slice_of(ending));
    if (!format)
        error_set(error, ERROR_INVALID, "\"%s\" is no ending of a result", ending);
    const CuboidfsResult *result = format ? answer(request, text, "sql", format, 0, error) : NULL;
    return result ? result : fail(request, "", error);
}

/* "queries/a.sql" for "a.csv", or NULL if the name has no ending. */
static char *file_of_result(const char *name, const Ending **ending)
{
    *ending = strchr(name, '/') ? NULL : ending_find(slice_of(name));
    return *ending ? g_strdup_printf("queries/%.*s.sql", (int)(strlen(name) - strlen(ending_suffix(*ending))), name)
                   : NULL;
}

bool cuboidfs_saved_exists(CuboidfsRequest *request, const char *name)
{
    const Ending *ending;
    g_autofree char *file = file_of_result(name, &ending);
    g_autofree char *path = file ? g_build_filename(request->store->path, file, NULL) : NULL;
    Error ignored;
    return path && g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
           cuboidfs_permits(request, NULL, CUBOIDFS_READ, &ignored);
}

const CuboidfsResult *cuboidfs_saved(CuboidfsRequest *request, const char *name, CuboidfsError *error)
{
    const Ending *ending;
    g_autofree char *file = file_of_result(name, &ending), *text = NULL;
    g_autofree char *path = file ? g_build_filename(request->store->path, file, NULL) : NULL;
    if (!cuboidfs_permits(request, NULL, CUBOIDFS_READ, error) || (path && !text_file_load(path, &text, error)))
        return fail(request, file ? file : name, error);
    if (!text) {
        error_set(error, ERROR_UNKNOWN_NAME, "no saved query has the result \"%s\"", name);
        return NULL;
    }
    const CuboidfsResult *result = answer(request, text, file, ending, file_changed_us(path), error);
    if (result)
        return result;
    if (g_str_has_suffix(name, EXPLAIN_SUFFIX) && !saved_check(request, file, &(Error){0})) {
        place(file, error);
        return result_steady(request, NULL, name, result_of_error("error: ", error));
    }
    return fail(request, file, error);
}

/* Sets no plan if the file is missing. */
static bool plan_file(Session *session, const char *file, Error *error)
{
    g_autofree char *path = g_build_filename(session->request->store->path, file, NULL), *text = NULL;
    session->only_plans = true;
    if (!text_file_load(path, &text, error))
        return place(file, error);
    session->parsed = text ? parse(session->request->store, text, error) : NULL;
    return !text || (session->parsed && session_plan(session, file, error)) || place(file, error);
}

bool saved_check(CuboidfsRequest *request, const char *file, Error *error)
{
    g_auto(Session) session = session_start(request, VIEW_NOW);
    return plan_file(&session, file, error) || error->code == ERROR_SHUTDOWN || error->code == ERROR_CANCELLED;
}

void saved_note_wanted(const Entry *entry, WantedLog *log)
{
    CuboidfsRequest request = {.store = entry->store, .uid = entry->store->owner};
    g_autofree char *folder = g_build_filename(entry->store->path, "queries", NULL);
    g_auto(GStrv) names = folder_names(folder);
    for (char **name = names; *name; name++) {
        Error ignored;
        g_autofree char *file = g_build_filename("queries", *name, NULL);
        g_auto(Session) session = session_start(&request, VIEW_NOW);
        if (!g_str_has_suffix(file, ".sql") || !plan_file(&session, file, &ignored))
            continue;
        for (unsigned i = 0; i < session.opened->len; i++)
            if (((const View *)session.opened->pdata[i])->entry == entry)
                query_note_wanted(&session.run.query, ((const View *)session.opened->pdata[i])->cube, log);
    }
}
