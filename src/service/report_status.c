/* A cube's `status`. */
#include "service/follower.h"
#include "service/job.h"
#include "service/reports.h"
#include "service/run.h"

/* The jobs that tell a cube's state. */
typedef struct {
    const JobRecord *active; /* the first that is not over */
    const JobRecord *failed; /* a failed build that nothing has mended since */
} Activity;

static Activity activity_of(const GArray *records)
{
    Activity activity = {0};
    for (unsigned i = 0; i < records->len; i++) {
        const JobRecord *record = &g_array_index(records, JobRecord, i);
        const JobKind *kind = job_kind(record->verb);
        if (!job_is_over(record) && !activity.active)
            activity.active = record;
        else if (kind && kind->reads_sources && record->state == JOB_FAILED)
            activity.failed = record;
        else if (kind && (kind->reads_sources || kind->build_verb == BUILD_PURGE) && record->state == JOB_DONE)
            activity.failed = NULL;
    }
    return activity;
}

static bool is_stale(const View *view)
{
    Error ignored;
    g_autoptr(Arena) arena = arena_new(NULL);
    const char *text = view->texts[FILE_DEFINITION];
    bool is_as_built = g_strcmp0(text, view->cube->definition->text) == 0;
    const Definition *definition = is_as_built ? view->cube->definition : view_definition(view, arena, &ignored);
    return !definition || build_is_stale(&view->site, view->cube, definition);
}

static bool is_damaged(const View *view)
{
    return !view->cube && view->cube_error->code != ERROR_NOT_BUILT;
}

static const char *state_of(const View *view, Activity activity)
{
    if (activity.active)
        return "building";
    if (activity.failed || is_damaged(view))
        return "failed";
    if (!view->cube)
        return "empty";
    return is_stale(view) ? "stale" : "ready";
}

bool status_has_failed(const View *view)
{
    g_autoptr(GArray) records = jobs_list(view->entry->store->jobs, view->entry->name);
    return activity_of(records).failed || is_damaged(view);
}

static void add_line(Page *page, const char *key, const char *value)
{
    g_string_append_printf(page->text, "%s:%s%s\n", key, value ? " " : "", value ? value : "");
}

static const char *newest_text(Page *page)
{
    const View *view = page->view;
    if (!view->totals.has_newest)
        return NULL;
    char *text = arena_alloc(page->arena, FORMAT_MAX);
    clock_text(text, view->totals.newest_us, view->cube->time_shifts ? view_zone(view) : zone_utc());
    if (view->cube->fields[view->cube->time_field].type.kind == TYPE_DATE)
        text[strcspn(text, " ")] = '\0';
    return text;
}

static void add_totals(Page *page)
{
    const View *view = page->view;
    add_line(page, "rows", page_number(page, view->totals.row_count));
    add_line(page, "built", view->cube ? page_time(page, view->cube->state->built_us) : NULL);
    add_line(page, "newest", newest_text(page));
    add_line(page, "zone", zone_name(view_zone(view)));
    add_line(page, "rejected", page_number(page, view->totals.rejected_count));
    add_line(page, "unmatched", page_number(page, view->totals.unmatched_count));
    add_line(page, "vanished", page_number(page, view->totals.vanished_count));
    if (view->totals.missed_count)
        add_line(page, "missed", page_number(page, view->totals.missed_count));
}

static void add_progress(Page *page, const JobRecord *job)
{
    int64_t left_ms = job_left_ms(job);
    add_line(page, "job", page_number(page, (uint64_t)job->id));
    add_line(page, "step", *job->step ? job->step : job_state_name((JobState)job->state));
    add_line(page, "progress", arena_printf(page->arena, "%d%%", (int)job->permille / 10));
    add_line(page, "left",
             left_ms < 0 ? "unknown" : arena_printf(page->arena, "%" G_GINT64_FORMAT "s", (left_ms + 999) / 1000));
}

static void add_errors(Page *page, const JobRecord *failed)
{
    const View *view = page->view;
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    Error invalid;
    if (failed)
        add_line(page, "error", failed->error);
    else if (is_damaged(view))
        add_line(page, "error", cuboidfs_error_text(view->cube_error, text));
    g_autofree char *stream_error = follower_error(view->entry);
    if (stream_error)
        add_line(page, "stream", stream_error);
    if (!view_check_valid(view, &invalid))
        add_line(page, "invalid", arena_printf(page->arena, "see %s.error", invalid.file));
}

bool status_print(Page *page, G_GNUC_UNUSED Error *error)
{
    /* A job that ends now must not leave the view from before its commit to stand for a finished cube. */
    g_autoptr(GArray) records = jobs_list(page->request->store->jobs, page->view->entry->name);
    g_autoptr(View) view = entry_view(page->view->entry, VIEW_NOW);
    Activity activity = activity_of(records);
    page->view = view;
    add_line(page, "state", state_of(view, activity));
    add_totals(page);
    if (activity.active)
        add_progress(page, activity.active);
    add_errors(page, activity.failed);
    return true;
}
