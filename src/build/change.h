/* What every change of a cube starts and ends with. The folder is locked throughout. */
#pragma once

#include "build/context.h"

/* Starts from the newest generation, and from its definition if `definition` is NULL.
 * `build` needs change_clear even if this fails. */
bool change_begin(Build *build, const BuildRequest *request, const Definition *definition, Error *error);
/* The same from a state that is not committed yet. */
bool change_continue(Build *build, const BuildRequest *request, const CubeState *state, Error *error);
void change_clear(Build *build);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Build, change_clear)

/* Brings all that follows from the rows up to date: retention, segments, extended columns and cuboids. */
bool change_complete(Build *build, Error *error);

/* Only the last of these, for a change that leaves the rows alone. */
bool change_cuboids(Build *build, Error *error);
/* Whether there is nothing to commit. */
bool change_is_empty(const Build *build);
bool change_commit(const Build *build, Error *error);
