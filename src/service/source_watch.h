/* build.watch: a build whenever a source file changes. */
#pragma once

#include "service/catalog.h"

/* Start from zeros. */
typedef struct {
    uint64_t seen, tried; /* fingerprints of the sources and the editable files */
    int64_t next_us;
    int64_t changed_us; /* when `seen` first differed from `tried` */
} SourceWatch;

/* Call it often. It queues one build for each state of the sources, once they have come to rest, so a build that
 * fails is not tried again until something changes. */
void source_watch_check(SourceWatch *watch, Entry *entry);
