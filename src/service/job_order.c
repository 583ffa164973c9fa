/* A request's side of a job: submitting it, and waiting for its end on whichever engine. */
#include "service/files.h"
#include "service/job_table.h"
#include "service/job_work.h"
#include "service/journal.h"
#include "service/presence.h"
#include "service/watcher.h"
#include "service/work.h"

#define POLL_US (SECOND_US / 100)
#define SHOW_PERIOD_US (SECOND_US / 10)
/* How long a cancelled job is waited for: in the last phase of a shutdown, and otherwise. */
#define LAST_WAIT_US (SECOND_US / 10)
#define CANCEL_WAIT_US (5 * SECOND_US)

enum { UNFINISHED_JOBS_MAX = 256 };

static bool check_room(const Jobs *jobs, Error *error)
{
    unsigned count = 0;
    for (unsigned i = 0; i < jobs->all->len; i++)
        count += !job_is_over(&((const Job *)jobs->all->pdata[i])->record);
    return count < UNFINISHED_JOBS_MAX ||
           error_set(error, ERROR_LIMIT, "%d jobs are queued or running already", UNFINISHED_JOBS_MAX);
}

/* A job that would have to queue here goes to the first engine that has a slot. */
static bool offer(Jobs *jobs, Job *job, const View *view, const File *file)
{
    if (job_kind(job->record.verb)->reads_recent_queries || job_has_turn(jobs, job, queues_of(job, view->settings)) ||
        !presence_has_others(jobs->store))
        return false;
    Error ignored;
    job_text_set(&job->record.server, "");
    job_record_append(file, &job->record, &ignored);
    job_log_note(jobs->store, job->record.id, "left for the first engine that has a slot");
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
    if (!file || !offer(jobs, job, view, file))
        return file && job_start(jobs, job, view, file, error) ? job : NULL;
    file_close(file);
    watcher_wake(jobs->store->watcher);
    return job;
}

static void show_progress(const CuboidfsRequest *request, Jobs *jobs, const JobRecord *record)
{
    g_autofree char *step = g_strdup(*record->step ? record->step : job_state_name((JobState)record->state));
    CuboidfsProgress progress = {step, (double)record->permille / 1000, job_left_ms(record)};
    pthread_mutex_unlock(&jobs->lock);
    request->show_progress(request->progress_context, &progress);
    pthread_mutex_lock(&jobs->lock);
}

/* A shutdown treats the job as it would one of this engine's: queued, it ends at once; running, in the last phase. */
static bool is_still_wanted(const CuboidfsRequest *request, const Job *job, Error *error)
{
    const CuboidfsStore *store = request->store;
    if (!request_check(request, error) || (job_is_on_offer(&job->record) && !store_check_open(store, error)))
        return false;
    return !store->cancelling_since_us ||
           error_set(error, ERROR_CANCELLED, "cancelled, because the engine is shutting down");
}

/* False if it is wanted no longer. */
static bool follow(const CuboidfsRequest *request, Jobs *jobs, Job *job, Error *error)
{
    for (int64_t shown_us = g_get_monotonic_time(); !job_is_over(&job->record);) {
        if (!is_still_wanted(request, job, error))
            return false;
        condition_wait_until(&jobs->changed, &jobs->lock, g_get_monotonic_time() + POLL_US);
        if (job_is_over(&job->record) || g_get_monotonic_time() - shown_us < SHOW_PERIOD_US)
            continue;
        shown_us = g_get_monotonic_time();
        if (shown_us - jobs->loaded_us >= SHOW_PERIOD_US) /* many may wait, and one look serves them all */
            jobs_load(jobs);
        if (request->show_progress)
            show_progress(request, jobs, &job->record);
    }
    return true;
}

/* All are told before any is waited for, so that none starts in another's place. They must be held. */
static void stop_and_wait(Jobs *jobs, Job *const *held, size_t count)
{
    int64_t until_us = g_get_monotonic_time() + (jobs->store->cancelling_since_us ? LAST_WAIT_US : CANCEL_WAIT_US);
    for (size_t i = 0; i < count; i++)
        job_stop(jobs, held[i]);
    for (size_t i = 0; i < count; i++) {
        while (!job_is_over(&held[i]->record) && g_get_monotonic_time() < until_us) {
            condition_wait_until(&jobs->changed, &jobs->lock, g_get_monotonic_time() + POLL_US);
            if (!held[i]->own)
                jobs_load(jobs);
        }
    }
}

/* Of a job that failed on another engine. */
static void recall_failure(CuboidfsStore *store, const JobRecord *record, Error *error)
{
    error_set(error, record->state == JOB_CANCELLED ? ERROR_CANCELLED : ERROR_SYSTEM, "%s", record->error);
    error->system_errno = (int)record->error_number;
    journal_note(store, record->cube, error);
}

static bool wait_for_end(const CuboidfsRequest *request, Jobs *jobs, Job *job, Error *error)
{
    Error failure = {0};
    job->failure = &failure;
    job->holders++;
    bool is_wanted = follow(request, jobs, job, error);
    if (!is_wanted)
        stop_and_wait(jobs, &job, 1);
    job->holders--;
    job->failure = NULL;
    if (job->record.state == JOB_DONE)
        return true;
    if (failure.code)
        *error = failure;
    else if (is_wanted)
        recall_failure(jobs->store, &job->record, error);
    return false;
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
    /* So that a shutdown waits for the answer. If one has begun, the job has been told so, or soon will be. */
    Work waiting = {.kind = WORK_JOB};
    bool is_listed = !order->nowait && work_begin(request->store, &waiting, error);
    bool is_done = order->nowait || wait_for_end(request, jobs, job, error);
    if (is_listed)
        work_end(request->store, &waiting);
    return is_done;
}

bool job_run(CuboidfsRequest *request, View *view, const JobOrder *order, Error *error)
{
    Entry *entry = view->entry;
    bool is_done = run_order(request, view, order, error);
    /* Sees the commit, even one from another host, and lets go of the replaced generation, so that its files are gone
     * when the command returns. */
    entry->change_count++;
    if (request->store->options.serve)
        view_unref(entry_view(entry, VIEW_NOW));
    return is_done;
}

void jobs_cancel(Jobs *jobs, const int64_t *ids, size_t count)
{
    g_autofree Job **held = g_new(Job *, count);
    size_t held_count = 0;
    LOCK_SCOPE(&jobs->lock);
    for (size_t i = 0; i < count; i++) {
        held[held_count] = jobs_find_unfinished(jobs, NULL, ids[i]);
        if (held[held_count])
            held[held_count++]->holders++;
    }
    stop_and_wait(jobs, held, held_count);
    for (size_t i = 0; i < held_count; i++)
        held[i]->holders--;
}
