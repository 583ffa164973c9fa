/* The ingest log: lines that were written to a cube, until a commit holds them. Writing never waits for a build. */
#pragma once

#include "base/memory.h"

/* One open `ingest` file. One thread at a time; any number of writers, in any process, may share a log. */
typedef struct IngestWriter IngestWriter;

IngestWriter *ingest_open(const char *ingest_path, Error *error);
/* Appends the whole lines among these bytes, and holds back the rest. BUILD_ABSORB then makes them answer. */
bool ingest_write(IngestWriter *writer, Slice bytes, Error *error);
/* Makes what was appended durable. With `is_end`, a last line that has no line end is appended first. */
bool ingest_sync(IngestWriter *writer, bool is_end, Error *error);
void ingest_free(IngestWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IngestWriter, ingest_free)

/* Whether the log may hold lines that were not absorbed. Cheap. */
bool ingest_is_pending(const char *ingest_path);

/* Fails if a file of the ingest folder has a damaged record. It needs no lock on the cube. */
bool ingest_verify(const char *path, Error *error);
