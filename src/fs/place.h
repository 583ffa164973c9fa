/* What a path in the mount means. */
#pragma once

#include "cuboidfs/store.h"

#include <limits.h>

#define PLACE_CUBES_NAME "cubes"
#define PLACE_QUERIES_NAME "queries"
#define PLACE_QUERY_NAME ".query"
#define PLACE_RESULTS_NAME ".results"
#define PLACE_ERROR_ENDING ".error"

typedef enum {
    PLACE_STORED, /* whatever STORE has there */
    PLACE_HIDDEN,
    PLACE_README,
    PLACE_CONTROL,
    PLACE_INGEST,
    PLACE_REPORT,
    PLACE_FILE_ERROR,
    PLACE_JOBS,
    PLACE_JOB_LOG,
    PLACE_QUERY_LINK,
    PLACE_QUERY,
    PLACE_SAVED_LINK,
    PLACE_SAVED_FOLDER,
    PLACE_SAVED,
} PlaceKind;

/* Points into itself, so it is never copied. */
typedef struct {
    PlaceKind kind;
    const char *cube; /* NULL outside a cube's folder */
    const char *rest; /* what follows the cube's folder; for PLACE_QUERY, the query's path */
    const char *name; /* the last step */
    char cube_name[NAME_MAX + 1];
    char path[PATH_MAX];
} Place;

/* What follows `folder` in `path`: "" for the folder itself, NULL if the path is elsewhere. */
const char *place_below(const char *path, const char *folder);

/* Fills in the rest from `path`. `inner_mount` may be NULL. */
void place_classify(Place *place, CuboidfsRequest *request, const char *inner_mount);

/* Below query/, or a saved query's result. */
bool place_is_of_query(const Place *place);
bool place_is_cube_folder(const Place *place);
/* The root, cubes/ and queries/. */
bool place_is_fixed_folder(const Place *place);
/* Whether an invalid file of this name gets a FILE.error. */
bool place_is_validated(const char *name);

/* Visits the listed names that a stored folder has besides those in STORE. */
void place_list_own(const Place *folder, void (*visit)(void *context, const char *name, mode_t type), void *context);
