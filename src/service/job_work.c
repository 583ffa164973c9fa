#include "service/job_work.h"

#include "service/files.h"
#include "service/guest.h"
#include "service/ledger.h"
#include "service/saved.h"
#include "service/zookeeper.h"

#include <fcntl.h>

static const JobKind kinds[] = {
    {"build", BUILD_UPDATE, .reads_sources = true},
    {"refresh", BUILD_REFRESH, .reads_sources = true},
    {"merge", .build_verb = BUILD_MERGE},
    {"forget", BUILD_FORGET, .removes_rows = true},
    {"optimize", BUILD_OPTIMIZE, .reads_recent_queries = true},
    {"purge", BUILD_PURGE, .removes_rows = true},
    {"drop", BUILD_PURGE, .removes_cube = true, .removes_rows = true},
    {"create", .makes_cube = true},
};

const JobKind *job_kind(const char *verb)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_equal(kinds[i].name, verb))
            return &kinds[i];
    return NULL;
}

JobLog job_log_open(const CuboidfsStore *store, int64_t id)
{
    Error ignored;
    g_autofree char *path = job_path(store, id, "log");
    return (JobLog){.file = file_open(path, O_WRONLY | O_CREAT, &ignored)};
}

void job_log_clear(JobLog *log)
{
    g_clear_pointer(&log->file, file_close);
    g_clear_pointer(&log->step, g_free);
}

void job_log_line(JobLog *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char time[FORMAT_MAX];
    g_autofree char *line =
        g_strdup_printf("%s %s", clock_text(time, g_get_real_time(), zone_host()), g_strdelimit(text, "\r\n", ' '));
    Error ignored;
    if (log->file)
        ledger_append(log->file, line, &ignored);
}

char *job_log_load(const char *path, Error *error)
{
    g_auto(GStrv) lines = ledger_load(path, error);
    if (!lines)
        return NULL;
    GString *text = g_string_new(NULL);
    for (char **line = lines; *line; line++)
        g_string_append_printf(text, "%s\n", **line ? *line : "(this line of the stored log is damaged)");
    return g_string_free(text, false);
}

void job_log_note(const CuboidfsStore *store, int64_t id, const char *line)
{
    JobLog log = job_log_open(store, id);
    job_log_line(&log, "%s", line);
    job_log_clear(&log);
}

void job_log_step(JobLog *log, const char *name)
{
    int64_t now_us = g_get_monotonic_time();
    if (log->step)
        job_log_line(log, "%s took %.3f s", log->step, (double)(now_us - log->step_started_us) / 1e6);
    g_free(log->step);
    log->step = g_strdup(name);
    log->step_started_us = now_us;
}

Task *build_task_new(const View *view, bool background)
{
    return task_new(&(TaskOptions){
        .parent_budget = view->entry->store->budget,
        .memory_setting = "build.memory",
        .memory_bytes = view->settings->build.memory_bytes,
        .threads = view->settings->build.threads,
        .background = background,
    });
}

static void cancel_compaction(const Entry *entry)
{
    LOCK_SCOPE(&entry->store->lock);
    if (entry->compaction)
        task_cancel(entry->compaction);
}

bool build_for(const Entry *entry, const BuildRequest *request, Error *error)
{
    if (request->verb < BUILD_ABSORB)
        cancel_compaction(entry);
    if (request->settings->server.lock == LOCK_KIND_FILE)
        return build_run(request, error);
    g_autoptr(ZookeeperLock) lock = zookeeper_lock(entry, request->settings->server.zookeeper, request->task, error);
    return lock && build_run(request, error);
}

/* The view is let go before the build, so that it keeps no replaced file on the disk. */
static bool prepare(Entry *entry, const JobKind *kind, Arena *arena, BuildRequest *request, Error *error)
{
    g_autoptr(View) view = catalog_view(entry->store, entry->name, VIEW_SAVED, error);
    if (!view || (kind->build_verb != BUILD_PURGE && !view_check_valid(view, error)))
        return false;
    request->settings = arena_own(arena, (void *)settings_ref(view->settings), (void (*)(void *))settings_unref);
    request->site = view->site;
    if (!guest_confine(entry, view->settings, arena, &request->site, error))
        return false;
    budget_set_limit(task_budget(request->task), view->settings->build.memory_bytes);
    if (kind->build_verb == BUILD_OPTIMIZE) {
        request->recent = entry->wanted;
        request->saved = arena_own(arena, wanted_log_new(), (void (*)(void *))wanted_log_free);
        saved_note_wanted(entry, request->saved);
    }
    request->definition = kind->reads_sources ? view_definition(view, arena, error) : NULL;
    return request->definition || !kind->reads_sources;
}

bool job_work(Entry *entry, const JobRecord *record, Task *task, BuildObserver observer, Error *error)
{
    const JobKind *kind = job_kind(record->verb);
    if (kind->makes_cube)
        return cube_draft(entry, (uid_t)record->uid, record->argument, task, error);
    g_autoptr(Arena) arena = arena_new(NULL);
    BuildRequest request = {.verb = kind->build_verb,
                            .argument = *record->argument ? record->argument : NULL,
                            .force = record->force,
                            .task = task,
                            .observer = observer};
    return prepare(entry, kind, arena, &request, error) && build_for(entry, &request, error) &&
           (!kind->removes_cube || cube_remove(entry, error));
}
