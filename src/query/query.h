/* Answering a path below query/: what it is, what it lists, and its result.
 *
 * Paths have no slash at either end, and "" is query/ itself. */
#pragma once

#include "cube/wanted.h"

typedef struct Plan Plan;

/* One use of a cube's rows by a query. */
typedef struct {
    const Cube *cube;
    const Cuboid *cuboid; /* NULL for the flat table */
    uint64_t rows_read;
    const struct CubeRequest *request; /* NULL when rows are selected and not aggregated */
} CubeRead;

/* One request. Set the first four members and zero the rest. */
typedef struct {
    Task *task;
    Arena *arena;     /* holds everything that the query makes */
    const Zone *zone; /* from the settings; a path may name another */
    int64_t now_us;   /* an instant */

    bool uses_clock; /* set if another `now_us` may give another result */
    CubeRead **reads;
    size_t read_count;
} Query;

/* Where a result's bytes go, in order, on one thread at a time. A small result comes in one call. */
typedef struct {
    bool (*write)(void *context, const void *data, size_t bytes, Error *error);
    void *context;
    uint64_t limit_bytes; /* query.max_result; 0 for none */
} Output;

typedef enum { PATH_FOLDER, PATH_RESULT } PathKind;

/* Reads no stored data, and needs no task. An unknown name fails; other mistakes fail the result or the listing. */
bool query_classify(Query *query, const Cube *cube, const char *path, PathKind *kind, Error *error);

typedef struct {
    const char *name;
    PathKind kind;
} PathEntry;

/* The entries of a PATH_FOLDER, in the query's arena. It may scan the cube. */
bool query_list(Query *query, const Cube *cube, const char *path, const PathEntry **entries, size_t *count,
                Error *error);

/* Writes a PATH_RESULT. Cuboid.hits are counted when they are scanned. */
bool query_run(Query *query, const Cube *cube, const char *path, Output output, Error *error);

/* Notes what the query's plans ask of this cube, for `optimize`. They need not have run. */
void query_note_wanted(const Query *query, const Cube *cube, WantedLog *log);

/* A format of results: ".csv", ".raw.csv", ".explain", ... */
typedef struct Ending Ending;

/* The longest ending that `name` has, or NULL. */
const Ending *ending_find(Slice name);
/* Each in turn, ".csv" first, and then NULL. */
const Ending *ending_at(size_t index);
/* With its dot. */
const char *ending_suffix(const Ending *ending);

/* Runs a plan and writes what it gives. */
bool query_write(Plan *plan, const Ending *ending, Output output, Error *error);

/* Appends one line of a small table, quoted and guarded as in a .csv result. A NULL cell is left empty. */
bool csv_append_row(Buffer *buffer, const char *const *cells, size_t count, Error *error);
