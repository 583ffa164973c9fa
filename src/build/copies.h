/* Content that two files share counts once: a file that is all, or just the start, of another is a copy of it. */
#pragma once

#include "build/load.h"
#include "build/survey.h"

/* Compares the files that were just read with all other sources, and removes the rows of each copy. */
bool copies_remove(Build *build, const Survey *survey, const Load *load, Error *error);
