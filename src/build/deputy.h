/* Keeps streamed rows answering while a long change holds the cube's lock.
 *
 * 1. The deputy is a thread of the process that holds the lock, so one process still makes every commit. It absorbs
 *    the streams into the newest generation, as if no change ran.
 * 2. The change works on from the generation that it pinned. At its end it adds the lines that the deputy committed,
 *    from the texts that the flat table keeps of them, and takes over the streams' positions.
 * 3. So every generation holds each line up to its own positions once, and a change that fails loses none. */
#pragma once

#include "build/context.h"

typedef struct Deputy Deputy;

/* NULL if the cube is not built, or no thread can start; the streams then wait. The others accept that. */
Deputy *deputy_start(const Build *build);
/* Stops it, once the completed change has all that it committed. */
bool deputy_relieve(Deputy *deputy, Build *build, Error *error);
void deputy_free(Deputy *deputy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Deputy, deputy_free)
