/* Query paths and SQL. A path is what follows `query/`, with no slash at either end: "region/EU/by/city.csv". */
#pragma once

#include "cuboidfs/result.h"
#include "cuboidfs/store.h"

typedef enum { CUBOIDFS_FOLDER, CUBOIDFS_RESULT } CuboidfsEntryKind;

/* What may come next in a folder. `name` lasts only for the call. */
typedef void CuboidfsEntryVisitor(void *context, const char *name, CuboidfsEntryKind kind);
bool cuboidfs_query_list(CuboidfsRequest *request, const char *cube, const char *path, CuboidfsEntryVisitor *visit,
                         void *context, CuboidfsError *error);

/* Sets `result` to NULL if the path names a folder, as the empty path does. A query that is not cached runs on the
 * calling thread. */
bool cuboidfs_query_lookup(CuboidfsRequest *request, const char *cube, const char *path, const CuboidfsResult **result,
                           CuboidfsError *error);

/* `ending` is such as ".raw.csv". */
const CuboidfsResult *cuboidfs_sql(CuboidfsRequest *request, const char *text, const char *ending,
                                   CuboidfsError *error);

/* Whether `name`, such as "a.csv" or "a.xlsx", is a result of a file STORE/queries/a.sql. Runs nothing. */
bool cuboidfs_saved_exists(CuboidfsRequest *request, const char *name);
const CuboidfsResult *cuboidfs_saved(CuboidfsRequest *request, const char *name, CuboidfsError *error);
