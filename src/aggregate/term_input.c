#include "aggregate/term.h"

void skip_nulls(Frame *frame, const uint8_t *nulls, uint8_t **skipped)
{
    if (!nulls)
        return;
    if (!*skipped)
        *skipped = arena_zalloc(frame->scratch, frame->count);
    uint8_t *restrict marks = *skipped;
    for (size_t row = 0, count = frame->count; row < count; row++)
        marks[row] |= nulls[row];
}

bool term_skipped_rows(const Term *term, Frame *frame, uint8_t **skipped)
{
    *skipped = NULL;
    if (!term->filter)
        return true;
    const Codes *passes = frame_codes(frame, term->filter);
    if (!passes)
        return false;
    uint8_t *restrict marks = *skipped = arena_alloc(frame->scratch, frame->count);
    for (size_t row = 0, count = frame->count; row < count; row++)
        marks[row] = !passes->values[row];
    skip_nulls(frame, passes->nulls, skipped);
    return true;
}

static bool is_wide(TallyKind kind)
{
    return kind == TALLY_WIDE_SUM || kind == TALLY_WIDE_MIN || kind == TALLY_WIDE_MAX;
}

/* Text is only ever counted, and floats are compared by their codes, so neither needs decoding. */
static bool read_input(const Term *term, const Operand *input, Frame *frame, Vector *values)
{
    bool is_plain_text = input->type.kind == TYPE_TEXT && input->kind != OPERAND_COMPUTED;
    if (is_plain_text || (input->type.kind == TYPE_FLOAT && term->kind != TALLY_FLOAT_SUM)) {
        const Codes *codes = frame_codes(frame, input);
        if (codes)
            *values = (Vector){.type = {.kind = TYPE_INT}, .integers = codes->values, .nulls = codes->nulls};
        return codes != NULL;
    }
    const Vector *vector = frame_vector(frame, input);
    if (vector)
        *values = *vector;
    return vector != NULL;
}

static bool add_high_part(const Term *term, Frame *frame, Vector *values)
{
    const Codes *high = frame_codes(frame, term->inputs[1]);
    if (!high)
        return false;
    *values = vector_widen(frame->scratch, values, frame->count);
    for (size_t row = 0; row < frame->count; row++)
        values->wides[row] += high->values[row] * ((Int128)1 << 64);
    return true;
}

static bool fits_one_word(TallyKind kind, const Vector *values, size_t count, Headroom *headroom)
{
    if (values->wide)
        return false;
    uint64_t magnitude = magnitude_bound(values->integers, count);
    if (kind == TALLY_SUM)
        return !__builtin_mul_overflow(magnitude, count, &magnitude) &&
               !__builtin_sub_overflow(headroom->magnitude_left, magnitude, &headroom->magnitude_left);
    /* Only the two extremes would be taken for an empty state. */
    for (size_t row = 0; magnitude >= INT64_MAX && row < count; row++)
        if (values->integers[row] == INT64_MIN || values->integers[row] == INT64_MAX)
            return false;
    return true;
}

/* Drops the rows that are skipped, and gives how many are left. */
static size_t compact(Frame *frame, uint8_t *skipped, Vector *values, const uint32_t **slots)
{
    for (size_t row = 0, count = frame->count; row < count; row++)
        skipped[row] ^= 1;
    uint32_t *rows = ARENA_ARRAY(frame->scratch, uint32_t, frame->count + LOOKAHEAD);
    size_t count = mask_to_rows(skipped, frame->count, rows);
    values->nulls = NULL;
    if (values->data)
        *values = vector_gather(frame->scratch, values, rows, count);
    if (*slots) {
        digits_gather(*slots, rows, count, rows);
        *slots = rows;
    }
    return count;
}

static bool tally_vector(const Term *term, Frame *frame, Vector values, States states, const uint32_t *slots,
                         Headroom *headroom)
{
    uint8_t *skipped;
    if (!term_skipped_rows(term, frame, &skipped))
        return false;
    skip_nulls(frame, values.nulls, &skipped);
    if (term->kind == TALLY_COUNT && !term->reads_states)
        values.data = NULL;
    size_t count = skipped ? compact(frame, skipped, &values, &slots) : frame->count;
    if (is_wide(term->kind))
        values = vector_widen(frame->scratch, &values, count);
    else if (term->kind != TALLY_COUNT && term->kind != TALLY_FLOAT_SUM &&
             !fits_one_word(term->kind, &values, count, headroom)) {
        headroom->is_exceeded = true;
        return error_set(frame->error, ERROR_LIMIT, "a sum outgrew 64 bits");
    }
    tallies[term->kind].add(states, slots, values.data, count);
    return true;
}

bool term_tally(const Term *term, Frame *frame, States states, const uint32_t *slots, Headroom *headroom)
{
    Vector values = {0};
    bool counts_every_row = term->kind == TALLY_COUNT && !term->reads_states &&
                            (term->input_count == 0 || !term->inputs[0]->bounds.has_nulls);
    if (!counts_every_row && !read_input(term, term->inputs[0], frame, &values))
        return false;
    if (term->input_count < 2)
        return tally_vector(term, frame, values, states, slots, headroom);
    if (term->kind != TALLY_FLOAT_SUM)
        return add_high_part(term, frame, &values) && tally_vector(term, frame, values, states, slots, headroom);
    Vector rest;
    if (!read_input(term, term->inputs[1], frame, &rest))
        return false;
    rest.nulls = values.nulls;
    return tally_vector(term, frame, values, states, slots, headroom) &&
           tally_vector(term, frame, rest, states, slots, headroom);
}
