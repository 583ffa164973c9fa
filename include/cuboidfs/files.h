/* The cubes of a store, its editable files, and the files that the engine generates.
 * Wherever `cube` is NULL, the top level is meant. */
#pragma once

#include "cuboidfs/result.h"
#include "cuboidfs/store.h"

/* Makes STORE/cubes/NAME with a commented cube.ini and override.ini. */
bool cuboidfs_cube_make(CuboidfsRequest *request, const char *cube, CuboidfsError *error);

typedef enum { CUBOIDFS_READ, CUBOIDFS_BUILD, CUBOIDFS_EDIT } CuboidfsRight;

/* ERROR_UNKNOWN_NAME if there is no such cube, which is not logged; else ERROR_DENIED or true. Every other call makes
 * its own check: this one is for lookups, modes and access(2). */
bool cuboidfs_permits(CuboidfsRequest *request, const char *cube, CuboidfsRight right, CuboidfsError *error);

/* Whether the cube's folder may be renamed. Its data would not follow, so it must have none. */
bool cuboidfs_permits_rename(CuboidfsRequest *request, const char *cube, CuboidfsError *error);

/* Editable files are plain files in STORE, which a front end reads and writes itself; the engine notices changes.
 * Ask this before each operation, with CUBOIDFS_READ or CUBOIDFS_EDIT. `path` is relative to STORE, and may name an
 * editor's temporary file: "config.ini", "cubes/sales/.cube.ini.swp", "queries/a.sql". Never follow a link. */
bool cuboidfs_permits_file(CuboidfsRequest *request, const char *path, CuboidfsRight right, CuboidfsError *error);

/* Go around each change of an editable file, with no other call between them. The first includes the check of
 * CUBOIDFS_EDIT. They record what users other than the owner wrote, since those may not change everything. */
bool cuboidfs_edit_begin(CuboidfsRequest *request, const char *path, CuboidfsError *error);
void cuboidfs_edit_end(CuboidfsRequest *request);

/* The content of PATH.error. ERROR_UNKNOWN_NAME, which is not logged, unless the file at `path` is invalid. */
const CuboidfsResult *cuboidfs_file_error(CuboidfsRequest *request, const char *path, CuboidfsError *error);

/* The names of the generated files: "errors.log", "jobs.csv", ... or "status", "columns.csv", ...
 * NULL once `index` is past the last. "control" is among them: reading it gives the list of commands. */
const char *cuboidfs_report_name(bool of_cube, unsigned index);
const CuboidfsResult *cuboidfs_report(CuboidfsRequest *request, const char *cube, const char *name,
                                      CuboidfsError *error);

/* The files of jobs/: "1.log", ... */
char **cuboidfs_job_logs(CuboidfsRequest *request, CuboidfsError *error);
const CuboidfsResult *cuboidfs_job_log(CuboidfsRequest *request, const char *name, CuboidfsError *error);
