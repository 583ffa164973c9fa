/* The life of a job that this engine runs: it waits for its turn, works, records how it ended, and sends its mail. */
#include "service/access.h"
#include "service/files.h"
#include "service/job_table.h"
#include "service/job_work.h"
#include "service/journal.h"
#include "service/mail.h"
#include "service/presence.h"
#include "service/watcher.h"
#include "service/work.h"

#include <syslog.h>

#define POLL_US (SECOND_US / 50)
#define SHOW_PERIOD_US (SECOND_US / 10)
#define ENDING_US (SECOND_US / 10)
#define RECORD_PERIOD_US SECOND_US

enum { UNFINISHED_JOBS_MAX = 256 };

/* How a job ended, for the request that waits for it. */
typedef struct {
    bool is_over, is_done;
    Error *error;
} Outcome;

typedef struct {
    const char *name; /* empty if there is no such queue to wait in */
    unsigned slots;
} Queue;

typedef struct {
    Queue build, source;
} Queues;

/* Its thread frees it. `job`, `file` and `outcome` need the jobs' lock. */
struct OwnJob {
    Jobs *jobs;
    Job *job;
    File *file;
    Outcome *outcome;
    Entry *entry;
    JobRecord asked; /* as it was submitted */
    const Settings *settings;
    Queues queues;
    Work work;
    JobLog log;
    int64_t recorded_us;
};

static void set_text(char **member, const char *text)
{
    g_free(*member);
    *member = g_strdup(text);
}

static void record(OwnJob *own)
{
    Error ignored;
    own->recorded_us = g_get_monotonic_time();
    job_record_append(own->file, &own->job->record, &ignored);
}

static bool waits_in(const OwnJob *own, const char *queue)
{
    return g_str_equal(own->queues.build.name, queue) || g_str_equal(own->queues.source.name, queue);
}

static bool follows_job_of_its_cube(const Jobs *jobs, const Job *job)
{
    /* Between two engines' jobs the cube's lock decides, so that a paused engine holds nothing up. */
    bool is_on_offer = !*job->record.server;
    for (Job **other = (Job **)jobs->all->pdata; *other != job; other++)
        if (!job_is_over(&(*other)->record) && ((*other)->own || (*other)->is_offered || is_on_offer) &&
            g_str_equal((*other)->record.cube, job->record.cube))
            return true;
    return false;
}

/* An earlier job has the first claim to a slot, unless it must wait for its cube anyway. */
static bool has_slot(const Jobs *jobs, const Job *job, const Queue *queue)
{
    unsigned taken = 0;
    for (unsigned i = 0; *queue->name && i < jobs->all->len; i++) {
        const Job *other = jobs->all->pdata[i];
        if (other->own && waits_in(other->own, queue->name))
            taken += other->record.state == JOB_RUNNING ||
                     (other->record.id < job->record.id && !follows_job_of_its_cube(jobs, other));
    }
    return taken < queue->slots;
}

static Queues queues_of(const Job *job, const Settings *settings)
{
    const char *source_queue = job_kind(job->record.verb)->reads_sources ? settings->source_queue : "";
    return (Queues){{settings->build.queue, settings_queue_jobs(settings, settings->build.queue)},
                    {source_queue, settings_queue_jobs(settings, source_queue)}};
}

static bool has_turn(const Jobs *jobs, const Job *job, Queues queues)
{
    return !follows_job_of_its_cube(jobs, job) && has_slot(jobs, job, &queues.build) &&
           has_slot(jobs, job, &queues.source);
}

static bool wait_for_turn(OwnJob *own, Error *error)
{
    Jobs *jobs = own->jobs;
    LOCK_SCOPE(&jobs->lock);
    while (!has_turn(jobs, own->job, own->queues)) {
        condition_wait_until(&jobs->changed, &jobs->lock, g_get_monotonic_time() + POLL_US);
        if (!task_check(own->work.task, error) || !store_check_open(jobs->store, error))
            return false;
    }
    own->job->record.state = JOB_RUNNING;
    own->job->record.started_us = g_get_real_time();
    record(own);
    return true;
}

static void observe_line(void *context, const char *line)
{
    job_log_line(&((OwnJob *)context)->log, "%s", line);
}

static void observe_step(void *context, const char *name)
{
    OwnJob *own = context;
    job_log_step(&own->log, name);
    LOCK_SCOPE(&own->jobs->lock);
    set_text(&own->job->record.step, name);
    record(own);
}

static void observe_progress(void *context, double fraction)
{
    OwnJob *own = context;
    LOCK_SCOPE(&own->jobs->lock);
    own->job->record.permille = (int64_t)(CLAMP(fraction, 0, 1) * 1000);
    if (g_get_monotonic_time() - own->recorded_us >= RECORD_PERIOD_US)
        record(own);
}

static JobState state_after(const Error *error)
{
    if (!error)
        return JOB_DONE;
    return error->code == ERROR_CANCELLED || error->code == ERROR_SHUTDOWN ? JOB_CANCELLED : JOB_FAILED;
}

/* Returns a copy of the last record. From here on the job is history, and may be pruned. */
static JobRecord finish(OwnJob *own, const Error *error, const char *error_text)
{
    LOCK_SCOPE(&own->jobs->lock);
    JobRecord *last = &own->job->record;
    last->state = state_after(error);
    last->ended_us = g_get_real_time();
    last->permille = error ? last->permille : 1000;
    set_text(&last->step, "");
    set_text(&last->error, error_text);
    record(own);
    g_clear_pointer(&own->file, file_close);
    own->job->own = NULL;
    if (own->outcome) {
        own->outcome->is_over = true;
        own->outcome->is_done = !error;
        if (error)
            *own->outcome->error = *error;
    }
    pthread_cond_broadcast(&own->jobs->changed);
    return job_record_copy(last);
}

static void conclude(OwnJob *own, int64_t started_us, Error *error)
{
    CuboidfsStore *store = own->jobs->store;
    char text[CUBOIDFS_ERROR_TEXT_MAX] = "";
    if (error) {
        g_autofree char *control = g_strdup_printf("cubes/%s/control", own->entry->name);
        error_place(error, control, 0);
        journal_note(store, own->entry->name, error);
        cuboidfs_error_text(error, text);
    }
    const char *state = job_state_name(state_after(error));
    job_log_step(&own->log, NULL);
    job_log_line(&own->log, "%s after %.3f s, with at most %zu MiB of memory%s%s", state,
                 (double)(g_get_monotonic_time() - started_us) / 1e6,
                 budget_peak_bytes(task_budget(own->work.task)) >> 20, error ? ": " : "", text);
    journal_announce(store, LOG_INFO, "job %" G_GINT64_FORMAT ", %s of %s: %s", own->asked.id, own->asked.verb,
                     own->asked.cube, state);
    g_auto(JobRecord) last = finish(own, error, text);
    Error failure;
    if (!mail_job(own->entry, &last, &failure)) {
        job_log_line(&own->log, "%s", cuboidfs_error_text(&failure, text));
        journal_note(store, NULL, &failure);
    }
}

static void own_free(OwnJob *own)
{
    file_close(own->file);
    job_log_clear(&own->log);
    job_record_clear(&own->asked);
    settings_unref(own->settings);
    g_free(own);
}

static void *run(void *argument)
{
    OwnJob *own = argument;
    CuboidfsStore *store = own->jobs->store;
    const JobRecord *asked = &own->asked;
    g_autofree char *user = user_name(store, (uid_t)asked->uid);
    job_log_line(&own->log, "%s %s%s%s, for %s, in the queue \"%s\" of %s", asked->verb, asked->cube,
                 *asked->argument ? " " : "", asked->argument, user, own->queues.build.name, store->server);
    Error error;
    bool is_done = wait_for_turn(own, &error);
    int64_t started_us = g_get_monotonic_time();
    if (store->options.serve)
        task_enter_background();
    is_done = is_done && job_work(own->entry, asked, own->work.task,
                                  (BuildObserver){observe_line, observe_step, observe_progress, own}, &error);
    if (!is_done && job_kind(asked->verb)->makes_cube)
        cube_unmake(own->entry);
    conclude(own, started_us, is_done ? NULL : &error);
    work_end_with_task(store, &own->work);
    own_free(own);
    return NULL;
}

static OwnJob *own_new(Jobs *jobs, Job *job, const View *view)
{
    OwnJob *own = g_new(OwnJob, 1);
    *own = (OwnJob){
        .jobs = jobs,
        .job = job,
        .entry = view->entry,
        .asked = job_record_copy(&job->record),
        .settings = settings_ref(view->settings),
        .queues = queues_of(job, view->settings),
        .work = {.kind = WORK_JOB, .task = build_task_new(view, jobs->store->options.serve)},
        .log = job_log_open(jobs->store, job->record.id),
    };
    return own;
}

/* Needs the lock, and takes `file`. */
static bool start(Jobs *jobs, Job *job, const View *view, File *file, Error *error)
{
    OwnJob *own = own_new(jobs, job, view);
    own->file = file;
    if (work_start_thread(jobs->store, &own->work, run, own, error)) {
        job->own = own;
        return true;
    }
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    job->record.state = state_after(error);
    set_text(&job->record.error, cuboidfs_error_text(error, text));
    record(own);
    task_free(own->work.task);
    own_free(own);
    return false;
}

bool job_resume(Jobs *jobs, Job *job, File *file, Error *error)
{
    g_autoptr(View) view = catalog_view(jobs->store, job->record.cube, VIEW_NOW, error);
    if (!view)
        return false;
    if (!*job->record.server && !has_turn(jobs, job, queues_of(job, view->settings))) {
        file_close(file);
        return true;
    }
    job->may_resume = false;
    job->record.state = JOB_QUEUED;
    job->record.permille = 0;
    set_text(&job->record.server, jobs->store->server);
    job_record_append(file, &job->record, error);
    start(jobs, job, view, file, error);
    return true;
}

void job_stop(Job *job)
{
    task_cancel(job->own->work.task);
}

static bool check_room(const Jobs *jobs, Error *error)
{
    unsigned count = 0;
    for (unsigned i = 0; i < jobs->all->len; i++)
        count += !job_is_over(&((const Job *)jobs->all->pdata[i])->record);
    return count < UNFINISHED_JOBS_MAX ||
           error_set(error, ERROR_LIMIT, "%d jobs are queued or running already", UNFINISHED_JOBS_MAX);
}

static void show_progress(const CuboidfsRequest *request, Jobs *jobs, const JobRecord *record)
{
    g_autofree char *step = g_strdup(*record->step ? record->step : job_state_name((JobState)record->state));
    CuboidfsProgress progress = {step, (double)record->permille / 1000, job_left_ms(record)};
    pthread_mutex_unlock(&jobs->lock);
    request->show_progress(request->progress_context, &progress);
    pthread_mutex_lock(&jobs->lock);
}

/* On a busy host a job's threads, which have the lowest priority, may not get to end before the deadline. */
static bool is_too_slow_to_end(const OwnJob *own, Error *error)
{
    int64_t cancelling_us = own->jobs->store->cancelling_since_us;
    return cancelling_us && g_get_monotonic_time() - cancelling_us > ENDING_US && !task_check(own->work.task, error);
}

static bool wait_for_end(const CuboidfsRequest *request, Jobs *jobs, Job *job, Error *error)
{
    Outcome outcome = {.error = error};
    job->own->outcome = &outcome;
    for (int64_t shown_us = g_get_monotonic_time(); !outcome.is_over;) {
        if (request->is_cancelled)
            job_stop(job);
        if (is_too_slow_to_end(job->own, error)) {
            job->own->outcome = NULL;
            return false;
        }
        condition_wait_until(&jobs->changed, &jobs->lock, g_get_monotonic_time() + POLL_US);
        if (outcome.is_over || g_get_monotonic_time() - shown_us < SHOW_PERIOD_US)
            continue;
        shown_us = g_get_monotonic_time();
        jobs_load(jobs);
        if (request->show_progress)
            show_progress(request, jobs, &job->record);
    }
    return outcome.is_done;
}

/* A build that nobody waits for, and that would have to queue here, goes to the first engine that has a slot. */
static bool offer(Jobs *jobs, Job *job, const View *view, const File *file)
{
    if (!job_kind(job->record.verb)->reads_sources || has_turn(jobs, job, queues_of(job, view->settings)) ||
        !presence_has_others(jobs->store))
        return false;
    Error ignored;
    set_text(&job->record.server, "");
    job_record_append(file, &job->record, &ignored);
    JobLog log = job_log_open(jobs->store, job->record.id);
    job_log_line(&log, "left for the first engine that has a slot");
    job_log_clear(&log);
    job->is_offered = true;
    return true;
}

static Job *submit(const CuboidfsRequest *request, View *taken_view, const JobOrder *order, Error *error)
{
    g_autoptr(View) view = taken_view;
    Jobs *jobs = request->store->jobs;
    JobRecord record = {
        .cube = view->entry->name,
        .verb = (char *)order->kind->name,
        .argument = (char *)order->argument,
        .queue = (char *)view->settings->build.queue,
        .server = request->store->server,
        .force = order->force,
        .uid = request->uid,
        .submitted_us = g_get_real_time(),
    };
    Job *job = NULL;
    File *file = check_room(jobs, error) ? jobs_add(jobs, &record, &job, error) : NULL;
    if (!file || !order->nowait || !offer(jobs, job, view, file))
        return file && start(jobs, job, view, file, error) ? job : NULL;
    file_close(file);
    watcher_wake(jobs->store->watcher);
    return job;
}

static bool run_order(CuboidfsRequest *request, View *view, const JobOrder *order, Error *error)
{
    Jobs *jobs = request->store->jobs;
    Entry *entry = view->entry;
    LOCK_SCOPE(&jobs->lock);
    Job *job = submit(request, view, order, error);
    if (!job && order->kind->makes_cube)
        cube_unmake(entry);
    if (!job)
        return request_fail(request, error);
    return order->nowait || wait_for_end(request, jobs, job, error);
}

bool job_run(CuboidfsRequest *request, View *view, const JobOrder *order, Error *error)
{
    Entry *entry = view->entry;
    bool is_done = run_order(request, view, order, error);
    /* Lets go of the replaced generation, so that its files are gone when the command returns. */
    if (request->store->options.serve)
        view_unref(entry_view(entry, VIEW_NOW));
    return is_done;
}
