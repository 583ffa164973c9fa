/* Bringing the flat table and the lookups up to date with the definition and the files. */
#pragma once

#include "build/context.h"

/* With a `range`, only the rows in it are replaced. */
bool facts_update(Build *build, const TimeSpan *range, Error *error);
