/* Moving one aggregate's inputs into its states, and its states out as values or as a rollup's columns. */
#pragma once

#include "aggregate/plan.h"

/* How much more one worker may add to a term's one-word states. */
typedef struct {
    uint64_t magnitude_left;
    bool is_exceeded; /* the states are wrong, and the scan must start again with wide ones */
} Headroom;

/* `states` are those of this term. With no `slots`, every row goes to the first. */
bool term_tally(const Term *term, Frame *frame, States states, const uint32_t *slots, Headroom *headroom);

/* The last step of that. The values' nulls mark the rows to skip, and a count takes no data for ones. */
bool term_add(const Term *term, Vector values, size_t count, States states, const uint32_t *slots, Headroom *headroom,
              Frame *frame);

static inline bool term_counts_rows(const Term *term)
{
    return term->kind == TALLY_COUNT && !term->reads_states;
}

/* Sets `skipped` to a byte for each row that the term's filter leaves out, or to NULL. */
bool term_skipped_rows(const Term *term, Frame *frame, const uint8_t **skipped);
/* The rows that are skipped or NULL. Either may be NULL. */
const uint8_t *skip_nulls(Frame *frame, const uint8_t *skipped, const uint8_t *nulls);

/* These read the term in `count` rows of groups, and put what they make in `arena`. */
bool term_values(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena, Vector *values,
                 Error *error);
bool term_cells(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena, Cells *cells,
                Error *error);
/* A measure's one state for each group. */
bool term_merged_states(const Plan *plan, const Term *term, const Word *rows, size_t count, Arena *arena,
                        Slice **states, Error *error);
