/* The ingest log as builds see it. All of these need the cube's lock.
 *
 * 1. Writers append checksummed records of whole lines to the file `log`, under its file lock.
 * 2. A build takes that file by renaming it to the number of the next batch. Writers then start a new one.
 * 3. A commit records the number of the last batch that it holds, so a batch is never absorbed twice. */
#pragma once

#include "build/ingest.h"
#include "store/folder.h"

#define INGEST_NAME "ingest"

/* Removes the batches up to `absorbed`, which is what `base` records, and maps the next, taking the log if need be.
 * NULL if there is none. */
bool ingest_log_take(const char *ingest_path, const Generation *base, uint64_t absorbed, GMappedFile **batch,
                     Error *error);
bool ingest_log_discard(const char *ingest_path, uint64_t batch, Error *error);
bool ingest_log_remove(const char *ingest_path, Error *error);

/* Takes a record's lines off the front of `rest`. If there is no sound record there, returns false and takes the
 * bytes up to what may be the next. */
bool ingest_log_next(Slice *rest, Slice *lines);
