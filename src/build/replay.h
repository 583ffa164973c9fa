/* Reading streamed rows again, from the texts that the flat table keeps of them. */
#pragma once

#include "build/load.h"

/* The lines of streams after `after_line`, among the segments and rejects of a state. */
typedef struct {
    const Build *build;
    const CubeState *state;
    uint64_t after_line;
    /* Called for lines of one stream at a time, in no order. */
    SourceOutcome (*take_lines)(void *context, EventLines lines, Error *error);
    bool (*take_reject)(void *context, const SourceState *stream, uint64_t line, Slice text, const char *cause,
                        Error *error); /* may be NULL */
    void *context;
} Replay;

SourceOutcome replay_run(const Replay *replay, Error *error);

/* Has `load` read every streamed row of the segments that the state has now. */
void replay_prepare(const Build *build, Load *load);
