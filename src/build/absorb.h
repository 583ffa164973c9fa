/* Committing streamed lines, under the definition that was last built. The folder is locked.
 * A cube that is not built absorbs nothing. A line that the cube cannot take becomes a reject. */
#pragma once

#include "build/build.h"

/* All that the ingest log holds now. */
bool absorb_ingested(const BuildRequest *request, Error *error);

/* The messages that the feed holds, with their offsets. */
bool absorb_feed(const BuildRequest *request, const Feed *feed, Error *error);

/* Consumes the cube's topic to its end, unless the broker is silent. */
bool absorb_topic(const BuildRequest *request, Error *error);
