/* Reading files and events into new flat tables and dictionaries. */
#pragma once

#include "build/columns.h"

typedef struct Loader Loader;

/* Lines of one stream. */
typedef struct {
    const SourceState *stream;
    Slice text;           /* each ended by LF */
    const int64_t *lines; /* their numbers if they are read again, or NULL to count on from `first_line` */
    uint64_t first_line;
} EventLines;

SourceOutcome loader_add_events(Loader *loader, EventLines events, Error *error);
bool loader_reject(Loader *loader, uint32_t source, uint64_t line, Slice text, const char *cause, Error *error);

typedef struct {
    const Build *build;
    Arena *arena;
    const Source *source;
    Columns *columns;
    bool keeps_codes; /* each dictionary starts as that of the stored column */
    bool shows_progress;
    bool keeps_open_lines_apart; /* of logs, and of files that have grown */
    Spark *spark;                /* reads the parts if it can; or NULL */

    SourcePart *parts;
    const uint32_t *part_sources;
    size_t part_count;
    /* Optional: gives its events to loader_add_events, and all of them again whenever a type had to change. */
    SourceOutcome (*feed)(void *context, Loader *loader, Error *error);
    void *context;
    bool refuses_bad_events; /* they fail the load */
} Load;

/* A table may have no rows. */
typedef struct {
    StoredColumn *columns;
    size_t column_count;
    FlatState rows, open_rows, events, rejects;
} Loaded;

bool load_run(const Load *load, Loaded *loaded, Error *error);
/* Reads once, with the forms as they are. */
SourceOutcome load_attempt(const Load *load, Loaded *loaded, Error *error);

/* The files of the dictionary that a column's must start as, or NULL. */
const char *const *load_kept_dictionary(const Load *load, size_t column);
