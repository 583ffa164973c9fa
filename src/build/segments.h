/* Keeping the flat table's segments in shape: one layout, cut by period, few, and within the retention. */
#pragma once

#include "build/load.h"

/* Makes the loaded columns the cube's, converting the segments that it has, and adds the loaded tables. */
bool segments_add(Build *build, const Loaded *loaded, Error *error);

/* Whether an open segment still has a line that its file is likely to go on with. */
bool segment_may_grow(const Build *build, const FlatState *segment);
/* Removes the rows that are older than segment.retention. */
bool segments_expire(Build *build, Error *error);

/* Has the files read again that lost rows to it which it would keep now. */
void segments_recall(const Build *build);

/* Cuts each segment that was not made for the present segment.period. */
bool segments_split(Build *build, Error *error);

/* Merges the segments of one period and, where many have piled up, the newest small ones. Rejects likewise. */
bool segments_tidy(Build *build, Error *error);

/* Makes one segment of all that have rows in the range, or with NULL of all. Open ones stay apart. */
bool segments_merge(Build *build, const TimeSpan *range, Error *error);
