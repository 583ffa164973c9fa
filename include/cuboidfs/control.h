/* What changes or verifies a store's data: commands, streamed rows and checks. */
#pragma once

#include "cuboidfs/store.h"

#include <stddef.h>

/* Runs one line as written to `control`; `cube` is NULL for the top level. Waits for the job, unless the line ends in
 * `nowait`. Cancelling the request cancels the job. An empty line does nothing. */
bool cuboidfs_control(CuboidfsRequest *request, const char *cube, const char *line, CuboidfsError *error);

typedef struct {
    const char *step;
    double fraction; /* of the whole job, from 0 to 1 */
    int64_t left_ms; /* -1 if unknown */
} CuboidfsProgress;

/* Has cuboidfs_control call `show` on its own thread, about ten times a second, while it waits for a job. */
void cuboidfs_request_on_progress(CuboidfsRequest *request, void (*show)(void *context, const CuboidfsProgress *),
                                  void *context);

/* One writer of a cube's `ingest`. One call at a time; it outlives the request. */
typedef struct CuboidfsIngest CuboidfsIngest;

CuboidfsIngest *cuboidfs_ingest_open(CuboidfsRequest *request, const char *cube, CuboidfsError *error);
/* Bytes may be cut anywhere. */
bool cuboidfs_ingest_write(CuboidfsIngest *ingest, const void *data, size_t bytes, CuboidfsError *error);
/* For FLUSH and FSYNC: makes what was written durable. */
bool cuboidfs_ingest_sync(CuboidfsIngest *ingest, CuboidfsError *error);
/* For RELEASE: takes a last line that has no line end, syncs, and frees the writer. */
void cuboidfs_ingest_close(CuboidfsIngest *ingest);
/* The same for a writer that was cut off: a last line that has no line end is dropped. */
void cuboidfs_ingest_abandon(CuboidfsIngest *ingest);

/* Verifies every checksum of every cube, and calls `report` for each fault. Fails if there was any. */
bool cuboidfs_check(CuboidfsRequest *request, void (*report)(void *context, const CuboidfsError *fault), void *context,
                    CuboidfsError *error);
