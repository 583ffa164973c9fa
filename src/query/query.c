#include "query/path.h"
#include "query/writer.h"

/* Such a file holds the query's error, unless it is one that another try might not meet. */
static bool explains_error(const char *text, const Error *error)
{
    bool is_the_querys = error->code == ERROR_INVALID || error->code == ERROR_UNKNOWN_NAME ||
                         error->code == ERROR_UNSUPPORTED || error->code == ERROR_LIMIT;
    return is_the_querys && g_str_has_suffix(text, EXPLAIN_SUFFIX);
}

bool query_classify(Query *query, const Cube *cube, const char *text, PathKind *kind, Error *error)
{
    Path path;
    if (path_parse(query, cube, text, &path, error)) {
        *kind = path.next == NEXT_NOTHING ? PATH_RESULT : PATH_FOLDER;
        return true;
    }
    /* A bad step is a folder all the same, so that a .explain below it can be reached and say what is wrong. */
    *kind = ending_find(slice_of(text)) ? PATH_RESULT : PATH_FOLDER;
    return *kind == PATH_RESULT ? explains_error(text, error) : error->code == ERROR_INVALID;
}

static bool write_text(const char *text, Output output, Error *error)
{
    return output.write(output.context, text, strlen(text), error);
}

static bool run_path(Query *query, const Cube *cube, const char *text, Output output, Error *error)
{
    Path path;
    if (!path_parse(query, cube, text, &path, error))
        return false;
    if (path.note)
        return write_text(path.note->text, output, error);
    if (path.next != NEXT_NOTHING) {
        error_set(error, ERROR_INVALID, "\"%s\" is a folder, not a result", text);
        return error_hint(error, "end it with total.csv or by/COLUMNS.csv");
    }
    Plan *plan = path_plan(&path, error);
    return plan && query_write(plan, path.ending, output, error);
}

bool query_run(Query *query, const Cube *cube, const char *text, Output output, Error *error)
{
    if (run_path(query, cube, text, output, error))
        return true;
    char cause[CUBOIDFS_ERROR_TEXT_MAX];
    return explains_error(text, error) &&
           write_text(arena_printf(query->arena, "error: %s\n", cuboidfs_error_text(error, cause)), output, error);
}

static bool may_be_stored(const CubeRequest *request)
{
    for (size_t i = 0; i < request->aggregate_count; i++)
        if (aggregate_sorts(request->aggregates[i]))
            return false;
    return true;
}

void query_note_wanted(const Query *query, const Cube *cube, WantedLog *log)
{
    for (size_t i = 0; i < query->read_count; i++) {
        const CubeRequest *request = query->reads[i]->request;
        if (request && request->cube == cube && may_be_stored(request))
            wanted_note(log, cube, request->filter, request->keys, request->key_count, request->aggregates,
                        request->aggregate_count);
    }
}
