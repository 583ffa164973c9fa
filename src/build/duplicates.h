/* A lookup's `duplicates` rule. */
#pragma once

#include "build/flat.h"

/* Leaves one of `rows` for each key, and every row with a NULL in its key, since those match nothing.
 * The rows' sources are indexes into the lookup's `file_names`. */
bool duplicates_remove(const FlatFormat *format, const LookupSpec *spec, const LookupState *lookup, Arena *arena,
                       FlatState *rows, Error *error);
