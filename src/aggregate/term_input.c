#include "aggregate/term.h"

#include "base/cpu.h"

VECTORIZED static void mark_either(const uint8_t *a, const uint8_t *b, size_t count, uint8_t *restrict marks)
{
    for (size_t row = 0; row < count; row++)
        marks[row] = a[row] | b[row];
}

const uint8_t *skip_nulls(Frame *frame, const uint8_t *skipped, const uint8_t *nulls)
{
    if (!skipped || !nulls)
        return skipped ? skipped : nulls;
    uint8_t *marks = arena_alloc(frame->scratch, frame->count);
    mark_either(skipped, nulls, frame->count, marks);
    return marks;
}

/* A NULL's code is zero too. */
VECTORIZED static void mark_false(const int64_t *truths, size_t count, uint8_t *restrict marks)
{
    for (size_t row = 0; row < count; row++)
        marks[row] = !truths[row];
}

bool term_skipped_rows(const Term *term, Frame *frame, const uint8_t **skipped)
{
    *skipped = NULL;
    if (!term->filter)
        return true;
    const Codes *passes = frame_codes(frame, term->filter);
    if (!passes)
        return false;
    uint8_t *marks = arena_alloc(frame->scratch, frame->count);
    mark_false(passes->values, frame->count, marks);
    *skipped = marks;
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
    if (is_plain_text || (input->type.kind == TYPE_FLOAT && !tally_takes_floats(term->kind))) {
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

/* A pair is as large as a wide number, and is moved as one. */
static bool pair_with_second(const Term *term, Frame *frame, Vector *values)
{
    const Vector *second = frame_vector(frame, term->inputs[1]);
    if (!second)
        return false;
    FloatPair *pairs = ARENA_ARRAY(frame->scratch, FloatPair, frame->count);
    for (size_t row = 0, count = frame->count; row < count; row++)
        pairs[row] = (FloatPair){values->reals[row], second->reals[row]};
    *values =
        (Vector){.wide = true, .data = pairs, .nulls = (uint8_t *)skip_nulls(frame, values->nulls, second->nulls)};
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

VECTORIZED static void mark_others(const uint8_t *marks, size_t count, uint8_t *restrict others)
{
    for (size_t row = 0; row < count; row++)
        others[row] = marks[row] ^ 1;
}

/* Drops the rows that are NULL, and gives how many are left. */
static size_t compact(Vector *values, size_t count, const uint32_t **slots, Arena *scratch)
{
    uint8_t *kept = arena_alloc(scratch, count);
    mark_others(g_steal_pointer(&values->nulls), count, kept);
    uint32_t *rows = ARENA_ARRAY(scratch, uint32_t, count + LOOKAHEAD);
    count = mask_to_rows(kept, count, rows);
    if (values->data)
        *values = vector_gather(scratch, values, rows, count);
    if (*slots) {
        digits_gather(*slots, rows, count, rows);
        *slots = rows;
    }
    return count;
}

bool term_add(const Term *term, Vector values, size_t count, States states, const uint32_t *slots, Headroom *headroom,
              Frame *frame)
{
    const Tally *tally = &tallies[term->kind];
    if (values.nulls && !(slots && tally->add_unless))
        count = compact(&values, count, &slots, frame->scratch);
    if (is_wide(term->kind))
        values = vector_widen(frame->scratch, &values, count);
    else if (term->kind != TALLY_COUNT && !tally_takes_floats(term->kind) &&
             !fits_one_word(term->kind, &values, count, headroom)) {
        headroom->is_exceeded = true;
        return error_set(frame->error, ERROR_LIMIT, "a sum outgrew 64 bits");
    }
    if (values.nulls)
        tally->add_unless(states, slots, values.data, values.nulls, count);
    else
        tally->add(states, slots, values.data, count);
    return true;
}

static bool tally_vector(const Term *term, Frame *frame, Vector values, States states, const uint32_t *slots,
                         Headroom *headroom)
{
    const uint8_t *skipped;
    if (!term_skipped_rows(term, frame, &skipped))
        return false;
    values.nulls = (uint8_t *)skip_nulls(frame, skipped, values.nulls);
    if (term_counts_rows(term))
        values.data = NULL;
    return term_add(term, values, frame->count, states, slots, headroom, frame);
}

bool term_tally(const Term *term, Frame *frame, States states, const uint32_t *slots, Headroom *headroom)
{
    Vector values = {0};
    bool counts_every_row = term_counts_rows(term) && (term->input_count == 0 || !term->inputs[0]->bounds.has_nulls);
    if (!counts_every_row && !read_input(term, term->inputs[0], frame, &values))
        return false;
    if (term->input_count < 2)
        return tally_vector(term, frame, values, states, slots, headroom);
    if (term->kind != TALLY_FLOAT_SUM)
        return (term->kind == TALLY_CORR ? pair_with_second : add_high_part)(term, frame, &values) &&
               tally_vector(term, frame, values, states, slots, headroom);
    Vector rest;
    if (!read_input(term, term->inputs[1], frame, &rest))
        return false;
    rest.nulls = values.nulls;
    return tally_vector(term, frame, values, states, slots, headroom) &&
           tally_vector(term, frame, rest, states, slots, headroom);
}
