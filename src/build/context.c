#include "build/context.h"

#include <stdarg.h>

static const double READING_SHARE = 0.6;
/* Rewriting so many takes some tens of milliseconds. */
enum { HURRIED_ROWS_MAX = 1 << 18 };

void build_log(const Build *build, const char *format, ...)
{
    const BuildObserver *observer = &build->request->observer;
    if (!observer->log)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    observer->log(observer->context, line);
}

void build_step(const Build *build, const char *name)
{
    const BuildObserver *observer = &build->request->observer;
    if (observer->step)
        observer->step(observer->context, name);
}

bool build_defers(const Build *build, uint64_t row_count)
{
    bool defers = build->request->is_hurried && row_count > HURRIED_ROWS_MAX;
    build->state->has_chores |= defers;
    return defers;
}

static void report_progress(const Build *build, double fraction)
{
    const BuildObserver *observer = &build->request->observer;
    if (observer->progress)
        observer->progress(observer->context, fraction);
}

void build_progress_reading(const Build *build, double fraction)
{
    report_progress(build, READING_SHARE * fraction);
}

void build_progress_cuboids(const Build *build, double fraction)
{
    report_progress(build, READING_SHARE + (1 - READING_SHARE) * fraction);
}

Source site_source(const BuildSite *site, const SourceSpec *spec, Task *task)
{
    bool is_confined = spec->path && site->confined_paths && g_strv_contains(site->confined_paths, spec->path);
    return (Source){spec, site->store_path, is_confined ? site->roots : NULL, .task = task};
}

Source build_source(const Build *build, const SourceSpec *spec)
{
    Source source = site_source(&build->request->site, spec, build->task);
    source.settings = build->request->settings->source_conf;
    return source;
}

GHashTable *refusals_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
}

void refusals_add(GHashTable *refusals, uint64_t line, const char *cause)
{
    g_hash_table_insert(refusals, g_memdup2(&line, sizeof line), g_strdup(cause));
}

Table *build_open_table(Arena *arena, Folder *folder, const char *const *files, Error *error)
{
    return arena_own(arena, table_open(folder, files, error), (GDestroyNotify)table_close);
}

Dictionary *build_open_dictionary(Arena *arena, Folder *folder, const char *const *files, Error *error)
{
    return arena_own(arena, dictionary_open(folder, files, error), (GDestroyNotify)dictionary_unref);
}

Names texts_as_names(const char *const *texts)
{
    Names names = {texts, 0};
    while (texts && texts[names.count])
        names.count++;
    return names;
}

const char *const *texts_copy(Arena *arena, const char *const *texts)
{
    size_t count = texts_as_names(texts).count;
    const char **copy = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        copy[i] = arena_strdup(arena, texts[i]);
    return copy;
}

const StoredColumn *build_time_column(const StoredColumn *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (columns[i].is_time)
            return &columns[i];
    }
    return NULL;
}
