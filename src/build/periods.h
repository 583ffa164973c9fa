/* Event times as the cube's owner names them: in the cube's `zone`, or as they were written if they do not shift. */
#pragma once

#include "build/context.h"

typedef struct {
    const Zone *zone;
    Grain finest; /* a day if the times are dates */
} Clock;

Clock clock_of_cube(const Definition *definition, const CubeState *state);

int64_t clock_local(Clock clock, int64_t time_us);
/* The first time of the period that holds this one, and of the next period. */
int64_t clock_floor(Clock clock, Grain grain, int64_t time_us);
int64_t clock_next(Clock clock, Grain grain, int64_t time_us);

/* START_END, as in 20240101000000_20240201000000, with the end excluded. */
const char *segment_name(Arena *arena, Clock clock, const FlatState *segment);

/* A period, `A..B` with either end left out, or a segment's name. */
bool clock_parse_range(Clock clock, const char *text, TimeSpan *range, Error *error);
