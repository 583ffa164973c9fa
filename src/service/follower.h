/* A thread for each cube that changes by itself: it absorbs ingested rows and Kafka's messages, and starts builds
 * under build.watch. It ends when it has nothing to follow. */
#pragma once

#include "service/catalog.h"

void follower_start_if_needed(const View *view);

/* Says that rows were added to the cube's ingest log. */
void follower_notify(Entry *entry);

/* Why the streams' latest rows do not answer, or NULL; g_free it. */
char *follower_error(Entry *entry);

/* Absorbs the rows that a dead engine left in the log, so that the first answer has them. Takes the view, and returns
 * the current one. */
View *follower_clear_backlog(CuboidfsRequest *request, View *view);
