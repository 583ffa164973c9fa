/* Whose turn it is. Each engine has its own slots in each queue. */
#include "service/job_table.h"

Queues queues_of(const Job *job, const Settings *settings)
{
    const char *source_queue = job_kind(job->record.verb)->reads_sources ? settings->source_queue : "";
    return (Queues){{settings->build.queue, settings_queue_jobs(settings, settings->build.queue)},
                    {source_queue, settings_queue_jobs(settings, source_queue)}};
}

/* Between two engines' jobs the cube's lock decides, so that a paused engine holds nothing up. */
static bool must_follow(const Jobs *jobs, const Job *job, const Job *earlier)
{
    return earlier->own || earlier->is_offered || job_is_on_offer(&job->record) ||
           (job_is_on_offer(&earlier->record) && jobs->store->options.serve);
}

static bool follows_job_of_its_cube(const Jobs *jobs, const Job *job)
{
    for (Job **other = (Job **)jobs->all->pdata; *other != job; other++)
        if (!job_is_over(&(*other)->record) && must_follow(jobs, job, *other) &&
            g_str_equal((*other)->record.cube, job->record.cube))
            return true;
    return false;
}

static bool waits_in(const Queues *queues, const char *name)
{
    return g_str_equal(queues->build.name, name) || g_str_equal(queues->source.name, name);
}

/* An earlier job has the first claim to a slot, unless it must wait for its cube anyway. */
static bool has_slot(const Jobs *jobs, const Job *job, const Queue *queue)
{
    unsigned taken = 0;
    for (unsigned i = 0; *queue->name && i < jobs->all->len && taken < queue->slots; i++) {
        const Job *other = jobs->all->pdata[i];
        if (other->own && waits_in(&other->queues, queue->name))
            taken += other->record.state == JOB_RUNNING ||
                     (other->record.id < job->record.id && !follows_job_of_its_cube(jobs, other));
    }
    return taken < queue->slots;
}

bool job_has_turn(const Jobs *jobs, const Job *job, Queues queues)
{
    return !follows_job_of_its_cube(jobs, job) && has_slot(jobs, job, &queues.build) &&
           has_slot(jobs, job, &queues.source);
}
