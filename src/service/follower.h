/* The threads of a cube that changes by itself: one absorbs ingested rows, one Kafka's messages, one starts builds
 * under build.watch, and one does the chores that absorbing leaves, and merges the cuboids' runs once the cube is
 * quiet. Each ends when it has nothing to follow.
 */
#pragma once

#include "service/catalog.h"

/* Starts those that the view needs. */
void followers_start(const View *view);

/* Says that rows were added to the cube's ingest log. */
void follower_notify(Entry *entry);

/* Why the streams' latest rows do not answer, or NULL; g_free it. */
char *follower_error(Entry *entry);

/* Absorbs the rows that a dead engine left in the log, so that the first answer has them. Takes the view, and returns
 * the current one. */
View *follower_clear_backlog(View *view);
