#include "service/job_table.h"

#include "service/access.h"
#include "service/job_work.h"
#include "service/presence.h"

#define CANCEL_WAIT_US (5 * SECOND_US)
#define CANCEL_POLL_US (SECOND_US / 50)

enum { JOBS_KEPT_MAX = 1000 };

static void job_free(void *job)
{
    job_record_clear(&((Job *)job)->record);
    g_free(job);
}

Jobs *jobs_new(CuboidfsStore *store)
{
    Jobs *jobs = g_new0(Jobs, 1);
    jobs->store = store;
    pthread_mutex_init(&jobs->lock, NULL);
    pthread_cond_init(&jobs->changed, NULL);
    jobs->all = g_ptr_array_new_with_free_func(job_free);
    return jobs;
}

void jobs_free(Jobs *jobs)
{
    g_ptr_array_unref(jobs->all);
    pthread_cond_destroy(&jobs->changed);
    pthread_mutex_destroy(&jobs->lock);
    g_free(jobs);
}

static bool has_file(const Jobs *jobs, int64_t id, const char *ending)
{
    g_autofree char *path = job_path(jobs->store, id, ending);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static void remove_files(const Jobs *jobs, int64_t id)
{
    static const char *const endings[] = {"log", "cancel", "job"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        Error ignored;
        g_autofree char *path = job_path(jobs->store, id, endings[i]);
        file_remove(path, &ignored);
    }
}

static void prune(Jobs *jobs)
{
    while (jobs->all->len > JOBS_KEPT_MAX) {
        const Job *oldest = jobs->all->pdata[0];
        if (oldest->own || !job_is_over(&oldest->record))
            return;
        if (!jobs->store->options.read_only)
            remove_files(jobs, oldest->record.id);
        g_ptr_array_remove_index(jobs->all, 0);
    }
}

static Job *add(Jobs *jobs, JobRecord record)
{
    Job *job = g_new0(Job, 1);
    job->record = record;
    job->may_resume = jobs->is_loaded;
    g_ptr_array_add(jobs->all, job);
    jobs->last_id = record.id;
    return job;
}

static void load_next(Jobs *jobs)
{
    JobRecord record = {.id = ++jobs->last_id};
    if (job_record_load(jobs->store, &record))
        add(jobs, record);
}

static int64_t last_id_on_disk(const Jobs *jobs)
{
    g_autofree char *folder = g_build_filename(jobs->store->data_path, "jobs", NULL);
    g_auto(GStrv) names = folder_names(folder);
    int64_t last_id = 0;
    for (char **name = names; *name; name++) {
        int64_t id = g_ascii_strtoll(*name, NULL, 10);
        last_id = MAX(last_id, MIN(id, INT64_MAX / 2));
    }
    return last_id;
}

/* The command line reads no history but what it may have to remove. */
static void load_first(Jobs *jobs)
{
    int64_t last_id = last_id_on_disk(jobs);
    jobs->last_id = jobs->store->options.serve ? MAX(last_id - JOBS_KEPT_MAX, 0) : last_id;
    if (last_id > JOBS_KEPT_MAX && !jobs->store->options.read_only)
        remove_files(jobs, last_id - JOBS_KEPT_MAX);
    while (jobs->last_id < last_id)
        load_next(jobs);
    jobs->is_loaded = true;
}

static void give_up(Jobs *jobs, Job *job, const File *file, const char *cause)
{
    Error ignored;
    JobRecord *record = &job->record;
    bool is_cancelled = has_file(jobs, record->id, "cancel");
    record->state = is_cancelled ? JOB_CANCELLED : JOB_FAILED;
    record->ended_us = g_get_real_time();
    g_free(record->error);
    record->error = g_strdup(is_cancelled ? "cancelled" : cause);
    if (jobs->store->options.read_only)
        return;
    job_record_append(file, record, &ignored);
    JobLog log = job_log_open(jobs->store, record->id);
    job_log_line(&log, "%s", record->error);
    job_log_clear(&log);
}

/* Nobody can tell whether an order is still wanted that was left before any live engine's time. */
static bool is_worth_resuming(const Jobs *jobs, const Job *job)
{
    const JobKind *kind = job_kind(job->record.verb);
    bool has_others = presence_has_others(jobs->store);
    bool is_wanted = job->may_resume || (!*job->record.server && has_others);
    return (has_others || !jobs->store->options.read_only) && is_wanted && kind && !kind->runs_once &&
           !has_file(jobs, job->record.id, "cancel");
}

static void follow_foreign(Jobs *jobs, Job *job)
{
    Error error;
    g_autoptr(File) file = job_record_claim(jobs->store, job->record.id);
    job_record_load(jobs->store, &job->record);
    if (!file)
        job->may_resume = true;
    if (!file || job_is_over(&job->record))
        return;
    if (!is_worth_resuming(jobs, job)) {
        give_up(jobs, job, file, "its engine ended before the job did; run it again");
        return;
    }
    job->may_resume = true;
    if (!store_check_writable(jobs->store, &error))
        return;
    if (job_resume(jobs, job, file, &error))
        file = NULL;
    else
        give_up(jobs, job, file, error.message);
}

void jobs_load(Jobs *jobs)
{
    if (!jobs->is_loaded)
        load_first(jobs);
    while (has_file(jobs, jobs->last_id + 1, "job"))
        load_next(jobs);
    for (unsigned i = 0; i < jobs->all->len; i++) {
        Job *job = jobs->all->pdata[i];
        if (job->own && has_file(jobs, job->record.id, "cancel"))
            job_stop(job);
        else if (!job->own && !job_is_over(&job->record) && jobs->store->options.serve)
            follow_foreign(jobs, job);
    }
    prune(jobs);
}

File *jobs_add(Jobs *jobs, const JobRecord *record, Job **job, Error *error)
{
    jobs_load(jobs);
    g_auto(JobRecord) copy = job_record_copy(record);
    copy.id = jobs->last_id + 1;
    File *file = job_record_create(jobs->store, &copy, error);
    if (!file)
        return NULL;
    while (jobs->last_id + 1 < copy.id)
        load_next(jobs);
    *job = add(jobs, job_record_copy(&copy));
    return file;
}

GArray *jobs_list(Jobs *jobs, const char *cube)
{
    GArray *records = g_array_new(false, false, sizeof(JobRecord));
    g_array_set_clear_func(records, (GDestroyNotify)job_record_clear);
    LOCK_SCOPE(&jobs->lock);
    jobs_load(jobs);
    for (unsigned i = 0; i < jobs->all->len; i++) {
        const Job *job = jobs->all->pdata[i];
        if (!cube || g_str_equal(cube, job->record.cube))
            g_array_append_vals(records, (JobRecord[]){job_record_copy(&job->record)}, 1);
    }
    return records;
}

GArray *jobs_visible(CuboidfsRequest *request)
{
    GArray *records = jobs_list(request->store->jobs, NULL);
    g_autoptr(GHashTable) dropped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = records->len; i-- > 0;) {
        const JobRecord *record = &g_array_index(records, JobRecord, i);
        const JobKind *kind = job_kind(record->verb);
        if (kind && (kind->removes_cube ? record->state == JOB_DONE : kind->makes_cube && record->state > JOB_DONE))
            g_hash_table_add(dropped, g_strdup(record->cube));
        const char *cube = g_hash_table_contains(dropped, record->cube) ? NULL : record->cube;
        if (!access_may_see(request, cube, (uid_t)record->uid))
            g_array_remove_index(records, i);
    }
    return records;
}

static Job *find_unfinished(const Jobs *jobs, const char *cube, int64_t id)
{
    for (unsigned i = 0; i < jobs->all->len; i++) {
        Job *job = jobs->all->pdata[i];
        if (!job_is_over(&job->record) && (cube ? g_str_equal(cube, job->record.cube) : job->record.id == id))
            return job;
    }
    return NULL;
}

bool jobs_are_active(Jobs *jobs, const char *cube)
{
    LOCK_SCOPE(&jobs->lock);
    jobs_load(jobs);
    return find_unfinished(jobs, cube, 0) != NULL;
}

void job_cancel(Jobs *jobs, int64_t id)
{
    Error ignored;
    g_autofree char *path = job_path(jobs->store, id, "cancel");
    int64_t until_us = g_get_monotonic_time() + CANCEL_WAIT_US;
    LOCK_SCOPE(&jobs->lock);
    Job *job = find_unfinished(jobs, NULL, id);
    if (job && job->own)
        job_stop(job);
    else if (job)
        file_save(path, "", 0, &ignored);
    while (find_unfinished(jobs, NULL, id) && g_get_monotonic_time() < until_us) {
        condition_wait_until(&jobs->changed, &jobs->lock, g_get_monotonic_time() + CANCEL_POLL_US);
        jobs_load(jobs);
    }
}

bool jobs_tend(Jobs *jobs)
{
    LOCK_SCOPE(&jobs->lock);
    jobs_load(jobs);
    bool has_foreign = false;
    for (unsigned i = 0; i < jobs->all->len; i++) {
        const Job *job = jobs->all->pdata[i];
        has_foreign |= !job->own && !job_is_over(&job->record);
    }
    return has_foreign;
}
