/* From a survey to rows: what is removed, what is read, and what may not be decided without the `history` key. */
#pragma once

#include "build/load.h"
#include "build/survey.h"

typedef struct {
    bool reads_all;        /* unchanged files too */
    const TimeSpan *range; /* with `reads_all`: only rows in it are replaced. NULL for all */
} Reread;

/* Removes the rows that are out of date, and gives `load` the parts to read. */
bool history_plan(Build *build, const Survey *survey, Reread reread, Load *load, Error *error);

/* Once the loaded tables were added: records what was read, and makes sure that nothing counts twice. */
bool history_settle(Build *build, const Survey *survey, Reread reread, const Load *load, Error *error);

/* Drops the entries of vanished files and streams that have neither rows nor rejects left. */
void history_tidy(Build *build);

bool history_forget(Build *build, const char *name, Error *error);
