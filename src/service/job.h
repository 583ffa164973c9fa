/* Jobs: queued by name, run on threads of their own, and recorded in the store. */
#pragma once

#include "service/catalog.h"
#include "service/job_record.h"

/* A verb that runs as a job. */
typedef struct {
    const char *name;
    BuildVerb build_verb;
    bool reads_sources; /* it builds the current definition, and its failure is the cube's state */
    bool makes_cube, removes_cube;
    bool removes_rows;         /* so it is not taken up again after a later job of its cube */
    bool reads_recent_queries; /* those of the engine that was given it, which therefore offers it to no other */
} JobKind;

/* NULL if no job has this verb. */
const JobKind *job_kind(const char *verb);

Jobs *jobs_new(CuboidfsStore *store);
void jobs_free(Jobs *jobs);

typedef struct {
    const JobKind *kind;
    const char *argument; /* or NULL */
    bool force, nowait;
} JobOrder;

/* Takes the view. Unless `nowait`, it waits and fails as the job does. Any failure is noted in errors.log. */
bool job_run(CuboidfsRequest *request, View *view, const JobOrder *order, Error *error);

/* Stops jobs of any engine, in this order, and gives them a few seconds to end. */
void jobs_cancel(Jobs *jobs, const int64_t *ids, size_t count);

/* Copies of the records, of every engine's jobs, oldest first: a GArray of JobRecord. `cube` may be NULL for all. */
GArray *jobs_list(Jobs *jobs, const char *cube);

/* Those that the user may hear of. The jobs of a dropped cube are no business of the next cube with its name. */
GArray *jobs_visible(CuboidfsRequest *request);

bool jobs_are_active(Jobs *jobs, const char *cube);

/* Obeys other engines' cancellations, and takes jobs that are on offer or have lost their engine. True while any
 * job is unfinished: it must then be called a few times a second, which also shows that this engine is alive. */
bool jobs_tend(Jobs *jobs);
