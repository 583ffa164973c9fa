/* Following the jobs that this engine does not have, and taking those that are on offer or have lost their engine.
 *
 * An engine that dies lets go of its jobs' files. One that is paused or cut off does not; but under ZooKeeper it loses
 * its cubes' locks, so there its files are replaced once they have gone untouched for longer than its session lasts. */
#include "service/files.h"
#include "service/job_table.h"
#include "service/job_work.h"
#include "service/mail.h"
#include "service/presence.h"

#define SILENCE_US (5 * SECOND_US)

static void give_up(Jobs *jobs, Job *job, const File *file, const char *cause)
{
    Error ignored;
    JobRecord *record = &job->record;
    bool is_cancelled = job_has_file(jobs->store, record->id, "cancel");
    record->state = is_cancelled ? JOB_CANCELLED : JOB_FAILED;
    record->ended_us = g_get_real_time();
    job_text_set(&record->error, is_cancelled ? "cancelled" : cause);
    if (jobs->store->options.read_only)
        return;
    const JobKind *kind = job_kind(record->verb);
    g_autoptr(View) view = catalog_view(jobs->store, record->cube, VIEW_NOW, &ignored);
    if (view && kind && kind->makes_cube)
        cube_unmake(view->entry);
    job_record_append(file, record, &ignored);
    job_log_note(jobs->store, record->id, record->error);
    if (view)
        mail_job_soon(view->entry, record);
}

static bool is_overtaken(const Jobs *jobs, const JobRecord *record)
{
    for (unsigned i = 0; i < jobs->all->len; i++) {
        const JobRecord *other = &((const Job *)jobs->all->pdata[i])->record;
        if (other->id > record->id && other->started_us && g_str_equal(other->cube, record->cube))
            return true;
    }
    return false;
}

/* Why no engine should run it, or NULL. */
static const char *find_objection(const Jobs *jobs, const Job *job, bool is_seized)
{
    const JobRecord *record = &job->record;
    const JobKind *kind = job_kind(record->verb);
    /* Nobody can tell whether an order is still wanted that was left before any live engine's time. */
    bool is_wanted = job->may_resume || (job_is_on_offer(record) && presence_has_others(jobs->store));
    if (!kind || !is_wanted || (jobs->store->options.read_only && !presence_has_others(jobs->store)) ||
        job_has_file(jobs->store, record->id, "cancel"))
        return "its engine ended before the job did; run it again";
    /* That engine might finish it at this very moment, and its user go on to add rows. */
    if (kind->removes_rows && is_seized)
        return "its engine stopped answering; run it again";
    if (kind->removes_rows && is_overtaken(jobs, record))
        return "it would remove what a later job has built, so it was not taken up; run it again if it is still wanted";
    return NULL;
}

static bool has_fallen_silent(const Jobs *jobs, Job *job)
{
    g_autofree char *path = job_path(jobs->store, job->record.id, "job");
    int64_t changed_us = file_changed_us(path), now_us = g_get_monotonic_time();
    if (changed_us != job->changed_us)
        job->heard_us = now_us;
    job->changed_us = changed_us;
    Error ignored;
    if (now_us - job->heard_us < SILENCE_US || !store_check_writable(jobs->store, &ignored))
        return false;
    g_autoptr(View) top = entry_view(jobs->store->top, VIEW_NOW);
    return top->settings->server.lock == LOCK_KIND_ZOOKEEPER;
}

/* Returns whether it took the file. One that is on offer is left unless it can start at once. */
static bool resume(Jobs *jobs, Job *job, File *file)
{
    Error error;
    JobRecord *record = &job->record;
    g_autoptr(View) view = catalog_view(jobs->store, record->cube, VIEW_NOW, &error);
    if (!view)
        give_up(jobs, job, file, error.message);
    if (!view || (job_is_on_offer(record) && !job_has_turn(jobs, job, queues_of(job, view->settings))))
        return false;
    record->state = JOB_QUEUED;
    record->permille = 0;
    job_text_set(&record->server, jobs->store->server);
    job_record_append(file, record, &error);
    job_start(jobs, job, view, file, &error);
    return true;
}

void job_follow_foreign(Jobs *jobs, Job *job)
{
    g_autoptr(File) file = job_record_claim(jobs->store, job->record.id);
    job_record_load(jobs->store, &job->record);
    job->may_resume |= !file;
    if (job_is_over(&job->record))
        return;
    bool is_seized = !file && has_fallen_silent(jobs, job);
    if (is_seized)
        file = job_record_seize(jobs->store, &job->record);
    if (!file)
        return;
    Error ignored;
    const char *objection = find_objection(jobs, job, is_seized);
    job->may_resume = true;
    if (objection)
        give_up(jobs, job, file, objection);
    else if (store_check_writable(jobs->store, &ignored) && resume(jobs, job, file))
        file = NULL;
}
