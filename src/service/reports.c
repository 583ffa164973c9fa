#include "service/reports.h"

#include "service/access.h"
#include "service/control.h"
#include "service/job.h"
#include "service/job_work.h"
#include "service/journal.h"
#include "service/run.h"

enum { PAGE_FLUSH_BYTES = 1 << 20 };

static bool flush(Page *page, Error *error)
{
    bool is_written = result_write(page->writer, page->text->str, page->text->len, error);
    g_string_truncate(page->text, 0);
    return is_written;
}

bool page_add_row(Page *page, const char *const *cells, size_t count, Error *error)
{
    g_auto(Buffer) line = {0};
    if (!csv_append_row(&line, cells, count, error))
        return false;
    g_string_append_len(page->text, line.data, (gssize)line.length);
    return page->text->len < PAGE_FLUSH_BYTES || flush(page, error);
}

const char *page_number(Page *page, uint64_t number)
{
    return arena_printf(page->arena, "%" G_GUINT64_FORMAT, number);
}

const char *page_time(Page *page, int64_t instant_us)
{
    return instant_us ? clock_text(arena_alloc(page->arena, FORMAT_MAX), instant_us, view_zone(page->view)) : NULL;
}

static bool help_print(Page *page, G_GNUC_UNUSED Error *error)
{
    control_print_help(page->text, page->view->entry->name != NULL);
    return true;
}

static bool errors_print(Page *page, G_GNUC_UNUSED Error *error)
{
    journal_print(page->request, page->text);
    return true;
}

static bool effective_print(Page *page, G_GNUC_UNUSED Error *error)
{
    g_autofree char *text = settings_effective(page->view->settings);
    g_string_append(page->text, text);
    return true;
}

typedef enum {
    OF_TOP,
    OF_CUBE,
    OF_BUILD, /* of a cube, and the same for as long as its view is; `ls -l` finds it in the cache */
} Subject;

typedef struct {
    const char *name;
    bool (*print)(Page *page, Error *error);
    Subject subject;
    ViewTiming timing;
} Report;

/* clang-format off */
static const Report reports[] = {
    {"control", help_print, OF_TOP, VIEW_NOW},
    {"errors.log", errors_print, OF_TOP, VIEW_WRITTEN},
    {"jobs.csv", jobs_print, OF_TOP, VIEW_NOW},
    {"metrics.txt", metrics_print, OF_TOP, VIEW_NOW},
    {"running.csv", running_print, OF_TOP, VIEW_NOW},
    {"servers.csv", servers_print, OF_TOP, VIEW_NOW},
    {"columns.csv", columns_print, OF_BUILD, VIEW_NOW},
    {"control", help_print, OF_CUBE, VIEW_NOW},
    {"cuboids.csv", cuboids_print, OF_CUBE, VIEW_NOW},
    {"cuboids.svg", lattice_print, OF_CUBE, VIEW_NOW},
    {"effective.ini", effective_print, OF_CUBE, VIEW_SAVED},
    {"rejects.csv", rejects_print, OF_BUILD, VIEW_NOW},
    {"segments.csv", segments_print, OF_BUILD, VIEW_NOW},
    {"sources.csv", sources_print, OF_BUILD, VIEW_NOW},
    {"status", status_print, OF_CUBE, VIEW_WRITTEN},
};
/* clang-format on */

const char *cuboidfs_report_name(bool of_cube, unsigned index)
{
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++)
        if ((reports[i].subject != OF_TOP) == of_cube && index-- == 0)
            return reports[i].name;
    return NULL;
}

static const Report *find_report(bool of_cube, const char *name, Error *error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++)
        if ((reports[i].subject != OF_TOP) == of_cube && g_str_equal(reports[i].name, name))
            return &reports[i];
    error_set(error, ERROR_UNKNOWN_NAME, "there is no generated file \"%s\"", name);
    return NULL;
}

static const CuboidfsResult *print(CuboidfsRequest *request, const Report *report, const View *view, Error *error)
{
    g_autoptr(Arena) arena = arena_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    g_auto(ResultWriter) writer = {.store = request->store};
    Page page = {request, view, arena, text, &writer};
    if (report->print(&page, error) && flush(&page, error))
        return result_steady(request, view->entry->name, report->name, result_finish(&writer, g_get_real_time()));
    request_fail(request, error);
    return NULL;
}

const CuboidfsResult *cuboidfs_report(CuboidfsRequest *request, const char *cube, const char *name,
                                      CuboidfsError *error)
{
    const Report *report = find_report(cube != NULL, name, error);
    g_autoptr(View) view = report ? access_view(request, cube, CUBOIDFS_READ, report->timing, error) : NULL;
    if (!view)
        return NULL;
    if (report->subject != OF_BUILD)
        return print(request, report, view, error);
    /* No query path starts with a slash. */
    g_autofree char *path = g_strconcat("/", name, NULL);
    CacheKey key = {view->version, path};
    const CuboidfsResult *result = cache_find(request->store->cache, key);
    if (!result && (result = print(request, report, view, error)))
        run_keep(request->store, view->settings, key, result, 0);
    return result;
}

char **cuboidfs_job_logs(CuboidfsRequest *request, CuboidfsError *error)
{
    if (!cuboidfs_permits(request, NULL, CUBOIDFS_READ, error))
        return NULL;
    g_autoptr(GArray) records = jobs_visible(request);
    GPtrArray *names = g_ptr_array_new();
    for (unsigned i = 0; i < records->len; i++)
        g_ptr_array_add(names, g_strdup_printf("%" G_GINT64_FORMAT ".log", g_array_index(records, JobRecord, i).id));
    return names_finish(names);
}

static bool shows_log(CuboidfsRequest *request, const char *name, const char *path, Error *error)
{
    if (!request_is_guest(request))
        return g_str_equal(strrchr(path, '/') + 1, name) && g_file_test(path, G_FILE_TEST_EXISTS);
    g_auto(GStrv) names = cuboidfs_job_logs(request, error);
    return names && g_strv_contains((const char *const *)names, name);
}

const CuboidfsResult *cuboidfs_job_log(CuboidfsRequest *request, const char *name, CuboidfsError *error)
{
    g_autofree char *path = job_path(request->store, g_ascii_strtoll(name, NULL, 10), "log");
    if (!shows_log(request, name, path, error)) {
        error_set(error, ERROR_UNKNOWN_NAME, "no job has the log \"%s\"", name);
        return NULL;
    }
    g_autofree char *text = job_log_load(path, error);
    return text ? result_steady(request, NULL, name, result_of_text(text, strlen(text))) : NULL;
}
