#include "source/postgres.h"

#include "base/errand.h"
#include "base/library.h"

#include <libpq-fe.h>
#include <poll.h>

/* clang-format off */
#define PQ_FUNCTIONS(X) \
    X(PQconninfoParse) X(PQconninfoFree) X(PQconnectdbParams) X(PQstatus) X(PQsocket) \
    X(PQfinish) X(PQerrorMessage) X(PQsetNoticeProcessor) X(PQsendQueryParams) X(PQconsumeInput) X(PQisBusy) \
    X(PQgetResult) X(PQresultStatus) X(PQresultErrorField) X(PQclear) X(PQnfields) X(PQfname) X(PQftype) \
    X(PQgetCopyData) X(PQfreemem) X(PQsendPrepare) X(PQsendDescribePrepared) X(PQgetCancel) X(PQcancel) \
    X(PQfreeCancel)
/* clang-format on */
LIBRARY_DEFINE(pq, "libpq.so.5", PQ_FUNCTIONS)

enum { WAIT_MS = 20 };
static const char CONNECT_LIMIT_S[] = "30";

/* What errands work on. */
typedef struct {
    char *address;
    PGconn *connection;
    bool is_running;
} Link;

struct PostgresCopy {
    Task *task;
    Arena *arena;
    PGconn *connection;
    const char *statement; /* until it has been sent */
    bool is_running;
    char *row; /* libpq's */
    Slice unread;
    const char **names;
    Type *types;
    size_t column_count;
};

/* Set after the user's, since reading depends on them. */
static const SettingPair own_settings[] = {
    {"client_encoding", "UTF8"},
    {"DateStyle", "ISO"},
    {"extra_float_digits", "3"},
    {"default_transaction_read_only", "on"},
};

/* With these the server would load code. */
static const char *const forbidden_settings[] = {"session_preload_libraries", "local_preload_libraries",
                                                 "dynamic_library_path", "jit_provider"};

static const struct {
    Oid oid;
    TypeKind kind;
} kinds[] = {
    {16, TYPE_BOOL},   {20, TYPE_INT},         {21, TYPE_INT},         {23, TYPE_INT},
    {700, TYPE_FLOAT}, {701, TYPE_FLOAT},      {790, TYPE_NULL},       {1700, TYPE_INT},
    {1082, TYPE_DATE}, {1114, TYPE_TIMESTAMP}, {1184, TYPE_TIMESTAMP},
};

static void open_link(void *object)
{
    Link *link = object;
    const char *const keys[] = {"fallback_application_name", "connect_timeout", "dbname", NULL};
    const char *const values[] = {"cuboidfs", CONNECT_LIMIT_S, link->address, NULL};
    link->connection = pq.PQconnectdbParams(keys, values, true);
}

static void close_link(void *object)
{
    Link *link = object;
    PGcancel *cancel = link->is_running ? pq.PQgetCancel(link->connection) : NULL;
    if (cancel) {
        char ignored[256];
        pq.PQcancel(cancel, ignored, sizeof ignored);
        pq.PQfreeCancel(cancel);
    }
    pq.PQfinish(link->connection);
    g_free(link->address);
    g_free(link);
}

void postgres_copy_close(PostgresCopy *copy)
{
    if (!copy)
        return;
    Error ignored;
    Link link = {.connection = copy->connection, .is_running = copy->is_running};
    pq.PQfreemem(copy->row);
    errand_run(copy->task, close_link, NULL, g_memdup2(&link, sizeof link), &ignored);
    arena_free(copy->arena);
}

static bool fail(const PostgresCopy *copy, const PGresult *result, Error *error)
{
    const char *primary = result ? pq.PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) : NULL;
    const char *text = primary ? primary : pq.PQerrorMessage(copy->connection);
    error_set(error, ERROR_INVALID, "PostgreSQL: %.*s", (int)strcspn(text, "\n"), text);
    return error_hint(error, primary ? "check query and source-conf.*" : "check postgres, and that the server runs");
}

/* Waits only a little for the server, so that the task can be cancelled in between. */
static bool receive(const PostgresCopy *copy, Error *error)
{
    poll(&(struct pollfd){.fd = pq.PQsocket(copy->connection), .events = POLLIN}, 1, WAIT_MS);
    return task_check(copy->task, error) && (pq.PQconsumeInput(copy->connection) || fail(copy, NULL, error));
}

static void ignore_notice(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *notice)
{
}

/* libpq would take the rest of such a password for a host or a database, and show it in its errors. */
static bool has_loose_password(const char *address)
{
    const char *login = g_str_has_prefix(address, "postgres") ? strstr(address, "://") : NULL;
    const char *end = login ? strpbrk(login + strlen("://"), "@/") : NULL;
    return end && memchr(end + 1, '@', strcspn(end + 1, "?"));
}

/* libpq's message would quote the text, and so perhaps a password. */
static bool check_address(const char *address, Error *error)
{
    PQconninfoOption *options = pq.PQconninfoParse(address, NULL);
    pq.PQconninfoFree(options);
    if (options && has_loose_password(address)) {
        error_set(error, ERROR_INVALID, "the login in postgres holds \"@\" or \"/\"");
        return error_hint(error, "write them as %%40 and %%2F");
    }
    if (options)
        return true;
    error_set(error, ERROR_INVALID, "postgres is no connection string");
    return error_hint(error, "write it as postgresql://USER@HOST/DATABASE, or as host=HOST dbname=DATABASE");
}

static bool connect_to(PostgresCopy *copy, const char *address, Error *error)
{
    Link *link = g_memdup2(&(Link){.address = g_strdup(address)}, sizeof *link);
    if (!errand_run(copy->task, open_link, close_link, link, error))
        return false;
    copy->connection = g_steal_pointer(&link->connection);
    close_link(link);
    if (pq.PQstatus(copy->connection) != CONNECTION_OK)
        return fail(copy, NULL, error);
    pq.PQsetNoticeProcessor(copy->connection, ignore_notice, NULL);
    return true;
}

static void clear_result(void *result)
{
    pq.PQclear(result);
}

/* The running statement's result, which the arena owns. */
static PGresult *await_result(PostgresCopy *copy, ExecStatusType wanted, Error *error)
{
    PGresult *first = NULL;
    for (PGresult *result = NULL; !first || (result && pq.PQresultStatus(result) != PGRES_COPY_OUT);) {
        while (pq.PQisBusy(copy->connection)) {
            if (!receive(copy, error))
                return NULL;
        }
        result = arena_own(copy->arena, pq.PQgetResult(copy->connection), clear_result);
        if (!first && !result)
            break;
        first = first ? first : result;
    }
    copy->is_running = pq.PQresultStatus(first) == PGRES_COPY_OUT;
    return pq.PQresultStatus(first) == wanted || fail(copy, first, error) ? first : NULL;
}

/* The extended protocol takes only one statement. */
static PGresult *run(PostgresCopy *copy, const char *statement, const SettingPair *pair, ExecStatusType wanted,
                     Error *error)
{
    const char *const values[] = {pair ? pair->key : NULL, pair ? pair->value : NULL};
    copy->is_running = pq.PQsendQueryParams(copy->connection, statement, pair ? 2 : 0, NULL, values, NULL, NULL, 0);
    return copy->is_running || fail(copy, NULL, error) ? await_result(copy, wanted, error) : NULL;
}

static bool apply_settings(PostgresCopy *copy, SettingPairs settings, Error *error)
{
    for (size_t i = 0; i < settings.count; i++) {
        const SettingPair *pair = &settings.items[i];
        for (size_t j = 0; j < G_N_ELEMENTS(forbidden_settings); j++) {
            if (g_ascii_strcasecmp(pair->key, forbidden_settings[j]) == 0)
                return error_set(error, ERROR_DENIED, "source-conf.%s could load code, and is not passed on",
                                 pair->key);
        }
        if (!run(copy, "select set_config($1, $2, false)", pair, PGRES_TUPLES_OK, error))
            return false;
    }
    return true;
}

/* The query goes between brackets of ours, which it must not close: COPY can also write files and run programs.
 * It cannot if it is a whole statement by itself. */
static bool describe(PostgresCopy *copy, const char *query, Error *error)
{
    copy->is_running = pq.PQsendPrepare(copy->connection, "", query, 0, NULL);
    if (!await_result(copy, PGRES_COMMAND_OK, error))
        return false;
    copy->is_running = pq.PQsendDescribePrepared(copy->connection, "");
    const PGresult *result = await_result(copy, PGRES_COMMAND_OK, error);
    if (!result)
        return false;
    copy->column_count = (size_t)pq.PQnfields(result);
    copy->names = ARENA_NEW(copy->arena, const char *, copy->column_count);
    copy->types = ARENA_NEW(copy->arena, Type, copy->column_count);
    for (int i = 0; i < (int)copy->column_count; i++) {
        copy->names[i] = pq.PQfname(result, i);
        copy->types[i].kind = TYPE_TEXT;
        for (size_t j = 0; j < G_N_ELEMENTS(kinds); j++)
            copy->types[i].kind = kinds[j].oid == pq.PQftype(result, i) ? kinds[j].kind : copy->types[i].kind;
    }
    return true;
}

static bool start(PostgresCopy *copy, const Source *source, Error *error)
{
    char *query = g_strchomp(arena_strdup(copy->arena, source->spec->query));
    if (g_str_has_suffix(query, ";"))
        query[strlen(query) - 1] = '\0';
    copy->statement = arena_printf(copy->arena, "copy (%s\n) to stdout (format csv)", query);
    return check_address(source->spec->postgres, error) && connect_to(copy, source->spec->postgres, error) &&
           apply_settings(copy, source->settings, error) &&
           apply_settings(copy, (SettingPairs){own_settings, G_N_ELEMENTS(own_settings)}, error) &&
           describe(copy, query, error);
}

PostgresCopy *postgres_copy_open(const Source *source, Error *error)
{
    if (!library_load(&pq_library, error))
        return NULL;
    Arena *arena = arena_new(source->task);
    g_autoptr(PostgresCopy) copy = ARENA_NEW(arena, PostgresCopy, 1);
    *copy = (PostgresCopy){.task = source->task, .arena = arena};
    return start(copy, source, error) ? g_steal_pointer(&copy) : NULL;
}

size_t postgres_copy_columns(const PostgresCopy *copy, const char ***names, const Type **types)
{
    *names = copy->names;
    *types = copy->types;
    return copy->column_count;
}

static bool fetch_row(PostgresCopy *copy, Error *error)
{
    int length;
    pq.PQfreemem(g_steal_pointer(&copy->row));
    while ((length = pq.PQgetCopyData(copy->connection, &copy->row, true)) == 0) {
        if (!receive(copy, error))
            return false;
    }
    if (length == -1)
        return await_result(copy, PGRES_COMMAND_OK, error);
    copy->unread = (Slice){copy->row, (size_t)MAX(length, 0)};
    return length > 0 || fail(copy, NULL, error);
}

bool postgres_copy_read(PostgresCopy *copy, char *data, size_t bytes, size_t *read_bytes, Error *error)
{
    if (copy->statement && !run(copy, g_steal_pointer(&copy->statement), NULL, PGRES_COPY_OUT, error))
        return false;
    if (copy->unread.length == 0 && copy->is_running && !fetch_row(copy, error))
        return false;
    *read_bytes = MIN(bytes, copy->unread.length);
    if (*read_bytes) {
        memcpy(data, copy->unread.data, *read_bytes);
        copy->unread = (Slice){copy->unread.data + *read_bytes, copy->unread.length - *read_bytes};
    }
    return true;
}
