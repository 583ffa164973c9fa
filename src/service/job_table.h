/* The jobs that this engine knows of, its own and other engines'. */
#pragma once

#include "service/job.h"

typedef struct OwnJob OwnJob;

typedef struct {
    const char *name; /* empty if there is no such queue to wait in */
    unsigned slots;
} Queue;

typedef struct {
    Queue build, source;
} Queues;

typedef struct {
    JobRecord record;
    OwnJob *own;                  /* while this engine runs it */
    Queues queues;                /* likewise */
    unsigned holders;             /* requests that wait for it, for whose sake it stays in the table */
    Error *failure;               /* the ordering request's, while it waits; filled if the job fails on this engine */
    bool may_resume;              /* some engine had it during this one's life */
    bool is_offered;              /* this engine left it for the first that has a slot */
    int64_t changed_us, heard_us; /* while another has it: its file's time, and when this engine saw that move */
} Job;

struct Jobs {
    CuboidfsStore *store;
    pthread_mutex_t lock; /* guards all of it, each Job included */
    pthread_cond_t changed;
    GPtrArray *all; /* by id */
    int64_t last_id, loaded_us;
    bool is_loaded;
};

/* These need the lock. */

/* Reads what other engines have recorded since. */
void jobs_load(Jobs *jobs);
/* Records a new job, and returns its file. */
File *jobs_add(Jobs *jobs, const JobRecord *record, Job **job, Error *error);

/* The first that has this cube or, if that is NULL, this id. */
Job *jobs_find_unfinished(const Jobs *jobs, const char *cube, int64_t id);

/* From job_queue.c. The names last as long as the settings. */
Queues queues_of(const Job *job, const Settings *settings);
bool job_has_turn(const Jobs *jobs, const Job *job, Queues queues);

/* From job.c. Runs a job whose record's file this engine holds, and takes that file. */
bool job_start(Jobs *jobs, Job *job, const View *view, File *file, Error *error);
/* For an own job: shows that its engine is alive, and obeys other engines. */
void job_follow_own(Jobs *jobs, Job *job);
/* Any engine's. */
void job_stop(Jobs *jobs, Job *job);

/* From job_foreign.c. */
void job_follow_foreign(Jobs *jobs, Job *job);
