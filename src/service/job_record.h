/* A job as the store records it, for other engines and for later ones.
 *
 * .cuboidfs/jobs/ID.job has a line for each change, of which the last counts. The engine that has the job
 * holds a lock on that file, so an unfinished job with no lock has lost its engine or, if it names no server, is on
 * offer to any. That engine also keeps touching the file, and stops if it finds it replaced. */
#pragma once

#include "base/file.h"
#include "service/service.h"

typedef enum { JOB_QUEUED, JOB_RUNNING, JOB_DONE, JOB_FAILED, JOB_CANCELLED, JOB_STATE_COUNT } JobState;

const char *job_state_name(JobState state);

/* It owns its texts, which are never NULL. Times are instants, or 0. */
typedef struct {
    int64_t id;
    char *cube, *verb, *argument, *queue, *server, *step, *error;
    int64_t force, uid;
    int64_t state; /* a JobState */
    int64_t submitted_us, started_us, ended_us;
    int64_t permille;
    int64_t error_number; /* for errno */
} JobRecord;

static inline bool job_is_over(const JobRecord *record)
{
    return record->state >= JOB_DONE;
}

static inline bool job_is_on_offer(const JobRecord *record)
{
    return !*record->server;
}

/* Replaces one of a record's texts with a copy of `text`. */
void job_text_set(char **member, const char *text);

/* A NULL text becomes an empty one. */
JobRecord job_record_copy(const JobRecord *record);
void job_record_clear(JobRecord *record);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobRecord, job_record_clear)

/* -1 if it cannot be told yet. */
int64_t job_left_ms(const JobRecord *record);

/* .cuboidfs/jobs/ID.ENDING; g_free it. */
char *job_path(const CuboidfsStore *store, int64_t id, const char *ending);
bool job_has_file(const CuboidfsStore *store, int64_t id, const char *ending);

/* Gives the record the first free id from `record->id` on, and returns its file, locked. */
File *job_record_create(const CuboidfsStore *store, JobRecord *record, Error *error);
/* The file, locked; NULL if an engine has it. */
File *job_record_claim(const CuboidfsStore *store, int64_t id);
/* Puts a new file with this record in the place of one that an engine has, and returns it, locked; or NULL. */
File *job_record_seize(const CuboidfsStore *store, const JobRecord *record);
/* Touches a file that this engine has. False if it has been seized. */
bool job_record_touch(const CuboidfsStore *store, int64_t id, const File *file);
bool job_record_append(const File *file, const JobRecord *record, Error *error);
/* Replaces all but the id. False if there is no such record. */
bool job_record_load(const CuboidfsStore *store, JobRecord *record);
