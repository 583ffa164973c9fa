/* What a job does once its turn has come, and the log that it writes. */
#pragma once

#include "service/job.h"

typedef struct {
    File *file;
    char *step; /* the current one, or NULL */
    int64_t step_started_us;
} JobLog;

/* A log that cannot be written stops no job. */
JobLog job_log_open(const CuboidfsStore *store, int64_t id);
void job_log_clear(JobLog *log);
void job_log_line(JobLog *log, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The log as users read it; g_free it. */
char *job_log_load(const char *path, Error *error);
/* One line, from outside the job's own thread. */
void job_log_note(const CuboidfsStore *store, int64_t id, const char *line);
/* Ends the current step, with its time, and starts the next unless `name` is NULL. */
void job_log_step(JobLog *log, const char *name);

/* The task of a job or an absorption, within build.memory. */
Task *build_task_new(const View *view, bool background);

/* Runs the request under the lock that server.lock names. A compaction gives way to a job. */
bool build_for(const Entry *entry, const BuildRequest *request, Error *error);

bool job_work(Entry *entry, const JobRecord *record, Task *task, BuildObserver observer, Error *error);
