#include "service/job_table.h"

#include "service/access.h"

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
        if (oldest->own || oldest->holders || !job_is_over(&oldest->record))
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

void jobs_load(Jobs *jobs)
{
    if (!jobs->is_loaded)
        load_first(jobs);
    while (job_has_file(jobs->store, jobs->last_id + 1, "job"))
        load_next(jobs);
    for (unsigned i = 0; i < jobs->all->len; i++) {
        Job *job = jobs->all->pdata[i];
        if (job->own)
            job_follow_own(jobs, job);
        else if (!job_is_over(&job->record) && (jobs->store->options.serve || job->holders))
            job_follow_foreign(jobs, job);
    }
    prune(jobs);
    jobs->loaded_us = g_get_monotonic_time();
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

Job *jobs_find_unfinished(const Jobs *jobs, const char *cube, int64_t id)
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
    return jobs_find_unfinished(jobs, cube, 0) != NULL;
}

bool jobs_tend(Jobs *jobs)
{
    LOCK_SCOPE(&jobs->lock);
    jobs_load(jobs);
    for (unsigned i = 0; i < jobs->all->len; i++)
        if (!job_is_over(&((const Job *)jobs->all->pdata[i])->record))
            return true;
    return false;
}
