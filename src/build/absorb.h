/* Committing streamed lines, under the definition that was last built. The folder is locked.
 * A cube that is not built absorbs nothing. A line that the cube cannot take becomes a reject. */
#pragma once

#include "build/context.h"

/* All that the ingest log holds now. */
bool absorb_ingested(const BuildRequest *request, Error *error);

/* The messages that the feed holds, with their offsets. */
bool absorb_feed(const BuildRequest *request, const Feed *feed, Error *error);

/* Waits a moment for messages, and absorbs them. */
bool absorb_poll(const BuildRequest *request, Feed *feed, bool *has_news, Error *error);
/* Consumes the cube's topic to its end, unless the broker is silent. Ingested lines go in meanwhile. */
bool absorb_topic(const BuildRequest *request, Error *error);
/* Adds to a completed change, and does not commit, the lines that were committed since it began. */
bool absorb_missed(Build *change, Error *error);
