/* What became of each known source: which file holds its content now, under whatever name and compression. */
#pragma once

#include "build/context.h"

typedef enum {
    FATE_SAME,
    FATE_GROWN,
    FATE_REWRITTEN,
    FATE_NEW,
    FATE_VANISHED, /* now or earlier; its rows stay */
    FATE_REMOVED,  /* with its rows */
    FATE_STREAM,
} Fate;

typedef struct {
    Fate fate;
    const SourceFile *file; /* for the first four */
} Finding;

typedef struct {
    Source source;
    SourceFile *files;
    size_t file_count;
    Finding *findings; /* for each entry of the state, in their order */
    bool is_quiet;     /* every file is as it was, down to its stamp */
} Survey;

/* Lists the files and compares them with the state's entries, adding one for each new file. */
bool survey_sources(Build *build, Survey *survey, Error *error);

/* A source with rows that only the store holds, or NULL. */
const SourceState *survey_find_lost(const Build *build, const Survey *survey, bool counts_streams);

/* The files of a fact or a lookup; none if it has neither path nor query. */
bool survey_list(const Source *source, Arena *arena, SourceFile **files, size_t *count, Error *error);
bool survey_no_files(const Definition *definition, const SourceSpec *spec, Error *error);
/* Waits, if need be, until a change to any of these files would show in its stamp. */
void survey_let_stamps_settle(const SourceFile *files, size_t count);

/* Whether this file could start with the entry's content, or with `is_whole` equal it, and yet have rows of its own, as
 * the short files of two days may. */
bool survey_may_be_chance(const CubeState *state, const SourceState *entry, const SourceFile *file, bool is_whole);

/* Whether the entries stand for exactly these files, as they are now. */
bool survey_is_quiet(const SourcesState *sources, const SourceFile *files, size_t count);

FileStamp file_stamp(const SourceFile *file);
/* 0 if its filesystem does not tell. */
int64_t file_born_ns(const SourceFile *file);
SourcePrefix prefix_load(StoredPrefix prefix);
StoredPrefix prefix_store(SourcePrefix prefix);
