/* The jobs that this engine knows of, its own and other engines'. */
#pragma once

#include "service/job.h"

typedef struct OwnJob OwnJob;

typedef struct {
    JobRecord record;
    OwnJob *own;     /* while this engine runs it */
    bool may_resume; /* another engine had it during this one's life */
    bool is_offered; /* this engine left it for the first that has a slot */
} Job;

struct Jobs {
    CuboidfsStore *store;
    pthread_mutex_t lock; /* guards all of it, each Job included */
    pthread_cond_t changed;
    GPtrArray *all; /* by id */
    int64_t last_id;
    bool is_loaded;
};

/* These need the lock. */

/* Reads what other engines have recorded since. */
void jobs_load(Jobs *jobs);
/* Records a new job, and returns its file. */
File *jobs_add(Jobs *jobs, const JobRecord *record, Job **job, Error *error);

/* From job.c, also under the lock: runs a job whose record's file this engine holds, and takes that file. One that is
 * on offer is left unless it can start at once. Fails, and leaves the file, if its cube is gone. */
bool job_resume(Jobs *jobs, Job *job, File *file, Error *error);
void job_stop(Job *job);
