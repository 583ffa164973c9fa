/* The tables that describe the engine. A guest sees only what concerns the cubes that they may read. */
#include "service/access.h"
#include "service/cache.h"
#include "service/job.h"
#include "service/presence.h"
#include "service/reports.h"
#include "service/work.h"

static const char *text_cell(const char *text)
{
    return *text ? text : NULL;
}

static const char *user_cell(Page *page, int64_t uid)
{
    return arena_own(page->arena, user_name(page->request->store, (uid_t)uid), g_free);
}

static const char *seconds_cell(Page *page, int64_t started_us, int64_t ended_us)
{
    return started_us ? arena_printf(page->arena, "%.3f",
                                     (double)((ended_us ? ended_us : g_get_real_time()) - started_us) / 1e6)
                      : NULL;
}

static const char *command_cell(Page *page, const JobRecord *job)
{
    return *job->argument ? arena_printf(page->arena, "%s %s", job->verb, job->argument) : job->verb;
}

static GArray *visible_jobs(Page *page)
{
    return arena_own(page->arena, jobs_visible(page->request), (void (*)(void *))g_array_unref);
}

bool jobs_print(Page *page, Error *error)
{
    const GArray *records = visible_jobs(page);
    bool is_written = PAGE_ROW(page, error, "id", "cube", "command", "state", "queue", "user", "server", "submitted",
                               "started", "ended", "seconds", "percent", "error");
    for (unsigned i = 0; is_written && i < records->len; i++) {
        const JobRecord *job = &g_array_index(records, JobRecord, i);
        is_written =
            PAGE_ROW(page, error, page_number(page, (uint64_t)job->id), job->cube, command_cell(page, job),
                     job_state_name((JobState)job->state), job->queue, user_cell(page, job->uid),
                     text_cell(job->server), page_time(page, job->submitted_us), page_time(page, job->started_us),
                     page_time(page, job->ended_us), seconds_cell(page, job->started_us, job->ended_us),
                     page_number(page, (uint64_t)job->permille / 10), text_cell(job->error));
    }
    return is_written;
}

bool running_print(Page *page, Error *error)
{
    const GArray *records = visible_jobs(page);
    bool is_written = PAGE_ROW(page, error, "id", "kind", "cube", "what", "user", "started", "seconds");
    for (unsigned i = 0; is_written && i < records->len; i++) {
        const JobRecord *job = &g_array_index(records, JobRecord, i);
        if (job->state == JOB_RUNNING)
            is_written = PAGE_ROW(page, error, page_number(page, (uint64_t)job->id), "job", job->cube,
                                  command_cell(page, job), user_cell(page, job->uid), page_time(page, job->started_us),
                                  seconds_cell(page, job->started_us, 0));
    }
    for (const RunningQuery *query = queries_list(page->request->store, page->arena); is_written && query->id; query++)
        if (access_may_see(page->request, query->cube, query->uid))
            is_written = PAGE_ROW(page, error, query->id, "query", query->cube, text_cell(query->text),
                                  user_cell(page, query->uid), page_time(page, query->started_us),
                                  seconds_cell(page, query->started_us, 0));
    return is_written;
}

bool servers_print(Page *page, G_GNUC_UNUSED Error *error)
{
    g_auto(GStrv) lines = presence_list(page->request->store);
    g_string_append(page->text, "server,mode,started\n");
    for (char **line = lines; *line; line++)
        g_string_append_printf(page->text, "%s\n", *line);
    return true;
}

static void describe(Page *page, const char *name, const char *help)
{
    g_string_append_printf(page->text, "# HELP cuboidfs_%s %s\n# TYPE cuboidfs_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void add_metric(Page *page, const char *name, const char *help, double value)
{
    describe(page, name, help);
    g_string_append_printf(page->text, "cuboidfs_%s %.15g\n", name, value);
}

static void add_labelled(Page *page, const char *name, const char *label, const char *text, double value)
{
    g_autoptr(GString) escaped = g_string_new(arena_own(page->arena, g_utf8_make_valid(text, -1), g_free));
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_replace(escaped, "\n", "\\n", 0);
    g_string_append_printf(page->text, "cuboidfs_%s{%s=\"%s\"} %.15g\n", name, label, escaped->str, value);
}

static double rows_of(const View *view)
{
    return (double)view->totals.row_count;
}

static double rejects_of(const View *view)
{
    return (double)view->totals.rejected_count;
}

static double build_time_of(const View *view)
{
    return view->cube ? (double)view->cube->state->built_us / 1e6 : 0;
}

static double failure_of(const View *view)
{
    return status_has_failed(view);
}

static void add_cube_metrics(Page *page)
{
    static const struct {
        const char *name, *help;
        double (*value)(const View *view);
    } metrics[] = {
        {"cube_rows", "Source rows that the cube holds.", rows_of},
        {"cube_rejected_rows", "Rows that rejects.csv lists.", rejects_of},
        {"cube_built_timestamp_seconds", "When the cube's data last changed; 0 if it is not built.", build_time_of},
        {"cube_failed", "1 if the cube's last build failed.", failure_of},
    };
    g_autoptr(GPtrArray) views = access_views(page->request, VIEW_NOW);
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        describe(page, metrics[i].name, metrics[i].help);
        for (const View **view = (const View **)views->pdata, **end = view + views->len; views->len && view < end;
             view++)
            add_labelled(page, metrics[i].name, "cube", (*view)->entry->name, metrics[i].value(*view));
    }
}

static void add_job_metrics(Page *page)
{
    const GArray *records = visible_jobs(page);
    unsigned counts[JOB_STATE_COUNT] = {0};
    for (unsigned i = 0; i < records->len; i++)
        counts[g_array_index(records, JobRecord, i).state]++;
    describe(page, "jobs", "Jobs that jobs.csv lists.");
    for (JobState state = 0; state < JOB_STATE_COUNT; state++)
        add_labelled(page, "jobs", "state", job_state_name(state), counts[state]);
}

bool metrics_print(Page *page, G_GNUC_UNUSED Error *error)
{
    CuboidfsStore *store = page->request->store;
    const Counters *counters = &store->counters;
    add_metric(page, "queries_total", "Results that were computed.", (double)counters->queries);
    add_metric(page, "query_failures_total", "Queries and listings that failed.", (double)counters->query_failures);
    add_metric(page, "query_seconds_total", "Time spent on queries and listings.", (double)counters->query_us / 1e6);
    add_metric(page, "cache_hits_total", "Results that came from the cache.", (double)counters->cache_hits);
    add_metric(page, "cache_bytes", "What counts against query.cache.", (double)cache_used_bytes(store->cache));
    add_metric(page, "memory_bytes", "What counts against server.memory.", (double)budget_used_bytes(store->budget));
    add_metric(page, "memory_limit_bytes", "server.memory.", (double)page->view->settings->server.memory_bytes);
    add_metric(page, "ingested_bytes_total", "Bytes written to ingest.", (double)counters->ingested_bytes);
    add_job_metrics(page);
    add_cube_metrics(page);
    return true;
}
