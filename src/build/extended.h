/* The table of an extended column: for each value of its host, the value that it determines. */
#pragma once

#include "build/context.h"

/* Brings `table` up to date with `rows`, which are some or all of the cube's flat table. It has no files at first,
 * and keeps those that it has if the rows bring nothing new. */
bool extended_update(const Build *build, const Cube *cube, size_t index, const Relation *rows, ExtendedState *table,
                     Error *error);
