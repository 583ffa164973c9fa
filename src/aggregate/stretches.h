/* A cuboid is sorted, so neighbouring rows often fall in the same slot. Each such stretch is added up in vector
 * registers, straight from the block's digits, and goes to its slot as one row. */
#pragma once

#include "aggregate/term.h"

typedef struct {
    uint32_t first, end; /* among all the rows of the block */
    uint32_t passing_count;
} Stretch;

typedef struct {
    Stretch *items; /* each with a row that passes */
    uint32_t *slots;
    size_t count;
    const uint32_t *passes; /* for each row of the block, all ones or zero */
} Stretches;

/* Whether the plan has only counts and sums, and reads only stored columns for them and for its keys. */
bool stretches_suit(const Plan *plan);

/* For a plan that has a slot for every key. Finds none if they are too short to pay. */
bool stretches_find(const Keys *keys, Frame *frame, Stretches *stretches);

/* As term_tally. */
bool stretches_tally(const Stretches *stretches, const Term *term, Frame *frame, States states, Headroom *headroom);
