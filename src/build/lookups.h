/* Snapshots of the lookups: all their columns, with one row for each key. */
#pragma once

#include "build/columns.h"

typedef struct LookupPlan LookupPlan;

/* Lists each lookup's files and finds the names of its columns, for needs_find. */
LookupPlan *lookups_survey(const Build *build, Names *headers, Error *error);

/* Reads those that have changed. One whose content is as it was keeps its stored files. */
bool lookups_update(Build *build, LookupPlan *plans, const Needs *needs, Error *error);

/* Equal while the files' names and stamps are. */
const char *lookup_stamps(Arena *arena, const SourceFile *files, size_t count);
