/* The ingest log: lines that were written to a cube, kept as a source of their own. Writing never waits for a build. */
#pragma once

#include "build/build.h"

/* One open `ingest` file. One thread at a time; any number of writers, in any process, may share a log. */
typedef struct IngestWriter IngestWriter;

/* CSV lines are taken to be in the column order that `cube` was built from. Keeps neither argument. */
IngestWriter *ingest_open(const BuildSite *site, const Cube *cube, Error *error);
/* Appends the whole lines among these bytes, and holds back the rest. BUILD_ABSORB then makes them answer. */
bool ingest_write(IngestWriter *writer, Slice bytes, Error *error);
/* Makes what was appended durable. With `is_end`, a last line that has no line end is appended first. */
bool ingest_sync(IngestWriter *writer, bool is_end, Error *error);
void ingest_free(IngestWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IngestWriter, ingest_free)

/* Whether the log holds lines that `cube` lacks. One system call or two. */
bool ingest_is_pending(const BuildSite *site, const Cube *cube);
