/* Tasks that write runs of cuboids. */
#pragma once

#include "build/fill.h"

/* One task: a pass over a relation for some targets, which are all of one shape. */
typedef struct {
    const Relation *relation;
    ScanSlice slice;
    Targets targets;
    RunState *runs; /* set at the end: one for each target */
} Fill;

bool fills_run(const Stage *stage, Fill *fills, size_t count, Error *error);
