/* The life of a job that this engine runs: it waits for its turn, works, records how it ended, and sends its mail. */
#include "service/access.h"
#include "service/files.h"
#include "service/job_table.h"
#include "service/job_work.h"
#include "service/journal.h"
#include "service/mail.h"
#include "service/watcher.h"
#include "service/work.h"

#include <fcntl.h>
#include <syslog.h>

/* For what no signal tells: other engines' jobs, settings and a shutdown. */
#define QUEUE_POLL_US (SECOND_US / 10)
#define RECORD_PERIOD_US SECOND_US

/* Its thread frees it. `job` and `file` need the jobs' lock. */
struct OwnJob {
    Jobs *jobs;
    Job *job;
    File *file;
    Entry *entry;
    JobRecord asked; /* as it was submitted */
    const Settings *settings;
    Work work;
    JobLog log;
    int64_t recorded_us;
};

static void record(OwnJob *own)
{
    Error ignored;
    own->recorded_us = g_get_monotonic_time();
    job_record_append(own->file, &own->job->record, &ignored);
}

/* False, and fails the task, if another engine has taken the job. */
static bool is_still_mine(const OwnJob *own)
{
    if (job_record_touch(own->jobs->store, own->asked.id, own->file))
        return true;
    Error error;
    error_set(&error, ERROR_CANCELLED, "another engine has taken the job");
    task_fail(own->work.task, &error);
    return false;
}

static void recount_slots(OwnJob *own)
{
    g_autoptr(View) view = entry_view(own->entry, VIEW_NOW);
    Queues *queues = &own->job->queues;
    queues->build.slots = settings_queue_jobs(view->settings, queues->build.name);
    queues->source.slots = settings_queue_jobs(view->settings, queues->source.name);
}

static bool wait_for_turn(OwnJob *own, Error *error)
{
    Jobs *jobs = own->jobs;
    LOCK_SCOPE(&jobs->lock);
    while (!job_has_turn(jobs, own->job, own->job->queues)) {
        condition_wait_until(&jobs->changed, &jobs->lock, g_get_monotonic_time() + QUEUE_POLL_US);
        if (!task_check(own->work.task, error) || !store_check_open(jobs->store, error))
            return false;
        recount_slots(own);
    }
    job_follow_own(jobs, own->job);
    if (!task_check(own->work.task, error))
        return false;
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
    job_text_set(&own->job->record.step, name);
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

static void set_outcome(JobRecord *record, const Error *error)
{
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    record->state = state_after(error);
    record->ended_us = g_get_real_time();
    record->permille = error ? record->permille : 1000;
    record->error_number = error ? cuboidfs_error_errno(error) : 0;
    job_text_set(&record->step, "");
    job_text_set(&record->error, error ? cuboidfs_error_text(error, text) : "");
}

/* Needs the lock. */
static void let_go(OwnJob *own)
{
    g_clear_pointer(&own->file, file_close);
    own->job->own = NULL;
    pthread_cond_broadcast(&own->jobs->changed);
    watcher_wake(own->jobs->store->watcher); /* its slot may suit a job that is on offer */
}

/* True if another engine has taken the job, whose ending is then that engine's business. */
static bool hand_over(OwnJob *own)
{
    LOCK_SCOPE(&own->jobs->lock);
    if (is_still_mine(own))
        return false;
    let_go(own);
    return true;
}

/* Returns a copy of the last record. From here on the job is history, and may be pruned. */
static JobRecord finish(OwnJob *own, const Error *error)
{
    LOCK_SCOPE(&own->jobs->lock);
    set_outcome(&own->job->record, error);
    record(own);
    if (error && own->job->failure)
        *own->job->failure = *error;
    let_go(own);
    return job_record_copy(&own->job->record);
}

static void conclude(OwnJob *own, int64_t started_us, Error *error)
{
    CuboidfsStore *store = own->jobs->store;
    char text[CUBOIDFS_ERROR_TEXT_MAX] = "";
    if (error && job_kind(own->asked.verb)->makes_cube)
        cube_unmake(own->entry);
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
    g_auto(JobRecord) last = finish(own, error);
    mail_job(own->entry, &last);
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
                 *asked->argument ? " " : "", asked->argument, user, own->settings->build.queue, store->server);
    Error error;
    bool is_done = wait_for_turn(own, &error);
    int64_t started_us = g_get_monotonic_time();
    if (store->options.serve)
        task_enter_background();
    is_done = is_done && job_work(own->entry, asked, own->work.task,
                                  (BuildObserver){observe_line, observe_step, observe_progress, own}, &error);
    if (!hand_over(own))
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
        .work = {.kind = WORK_JOB, .task = build_task_new(view, jobs->store->options.serve)},
        .log = job_log_open(jobs->store, job->record.id),
    };
    return own;
}

bool job_start(Jobs *jobs, Job *job, const View *view, File *file, Error *error)
{
    OwnJob *own = own_new(jobs, job, view);
    own->file = file;
    if (work_start_thread(jobs->store, &own->work, run, own, error)) {
        job->own = own;
        job->queues = queues_of(job, own->settings);
        return true;
    }
    set_outcome(&job->record, error);
    record(own);
    task_free(own->work.task);
    own_free(own);
    return false;
}

void job_follow_own(Jobs *jobs, Job *job)
{
    if (is_still_mine(job->own) && job_has_file(jobs->store, job->record.id, "cancel"))
        job_stop(jobs, job);
}

void job_stop(Jobs *jobs, Job *job)
{
    Error ignored;
    g_autofree char *path = job_path(jobs->store, job->record.id, "cancel");
    if (job->own)
        task_cancel(job->own->work.task);
    else
        file_close(file_open(path, O_WRONLY | O_CREAT, &ignored));
    pthread_cond_broadcast(&jobs->changed);
}
