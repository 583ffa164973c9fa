#include "query/path.h"
#include "query/writer.h"

/* Such a file holds the query's error, unless it is one that another try might not meet. */
static bool explains_error(const char *text, const Error *error)
{
    bool is_the_querys = error->code == ERROR_INVALID || error->code == ERROR_UNKNOWN_NAME ||
                         error->code == ERROR_UNSUPPORTED || error->code == ERROR_LIMIT;
    return is_the_querys && g_str_has_suffix(text, EXPLAIN_SUFFIX);
}

/* Any text may be a value, which only the stored data could tell. */
static bool check_values(const Path *path, Error *error)
{
    for (size_t i = 0; i < path->filters.count; i++) {
        const PathItem *filter = &path->filters.items[i];
        Type type = filter->column ? filter->column->type : filter->measure->expr->type;
        if (filter->values && type.kind != TYPE_TEXT &&
            !path_condition(path, filter, expr_column(path->query->arena, 0, filter->name, type), error))
            return false;
    }
    return true;
}

bool query_classify(Query *query, const Cube *cube, const char *text, PathKind *kind, Error *error)
{
    Path path;
    *kind = PATH_RESULT;
    if (!path_parse(query, cube, text, &path, error))
        return explains_error(text, error);
    if (path.next == NEXT_NOTHING)
        return true;
    *kind = PATH_FOLDER;
    return check_values(&path, error);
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

void query_note_wanted(const Query *query, const Cube *cube, WantedLog *log)
{
    for (size_t i = 0; i < query->read_count; i++) {
        const CubeRequest *request = query->reads[i]->request;
        if (request && request->cube == cube)
            wanted_note(log, cube, request->filter, request->keys, request->key_count, request->aggregates,
                        request->aggregate_count);
    }
}
