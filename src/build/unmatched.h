/* Counting the source rows whose key a lookup lacks. */
#pragma once

#include "build/context.h"

/* Adds those among `rows`, which are some or all of the cube's flat table, to each lookup's count. */
bool unmatched_count(const Build *build, const Cube *cube, const Relation *rows, Error *error);
