#include "aggregate/stretches.h"

#include "base/cpu.h"

enum {
    PASSING_SHARE_MIN = 8, /* one row in this many; fewer are quicker to pick out */
    VECTOR_ROWS = 32,      /* loops run on to a multiple of this, which costs less than ending row by row */
    REPEAT_ROWS_MIN = 4,   /* on average, with the same stored keys */
    STRETCH_ROWS_MIN = 16  /* on average, that pass */
};

/* A block of values below this adds up within a word. */
#define MAGNITUDE_MAX (INT64_MAX / BATCH_ROWS)

static bool is_stored_in_digits(const Operand *operand)
{
    return operand->kind == OPERAND_STORED && operand_has_digits(operand);
}

static bool suits_term(const Term *term)
{
    if (term->measure || term->filter || term->input_count > 1 || term->kind > TALLY_SUM)
        return false;
    const Operand *input = term->inputs[0];
    return term->input_count == 0 ||
           (is_stored_in_digits(input) && input->bounds.min > -MAGNITUDE_MAX && input->bounds.max < MAGNITUDE_MAX);
}

bool stretches_suit(const Plan *plan)
{
    bool suits = true;
    for (size_t i = 0; i < plan->keys.part_count; i++)
        suits &= is_stored_in_digits(plan->keys.parts[i].source);
    for (size_t i = 0; i < plan->term_count; i++)
        suits &= suits_term(&plan->terms[i]);
    return suits;
}

static size_t whole_vectors(size_t count)
{
    return (count + VECTOR_ROWS - 1) / VECTOR_ROWS * VECTOR_ROWS;
}

/* Marks the rows after the first, and gives how many of them are marked by now. */
VECTORIZED static uint16_t mark_changes(const uint32_t *restrict digits, uint16_t count, uint8_t *restrict marks)
{
    uint16_t marked = 0, place = 1;
    for (size_t row = 1, end = 1 + whole_vectors(count - 1U); row < end; row++, place++)
        marked += marks[row] |= (digits[row] != digits[row - 1]) & (place < count);
    return marked;
}

/* Sets `heads` to the rows whose stored keys differ from those before, unless they are many. */
static bool find_heads(const Keys *keys, Frame *block, Frame **heads)
{
    uint8_t *marks = arena_zalloc(block->scratch, block->count + VECTOR_ROWS);
    marks[0] = 1;
    for (const KeyPart *part = keys->parts; part < keys->parts + keys->part_count; part++) {
        const uint32_t *digits = frame_digits(block, part->source);
        if (!digits || mark_changes(digits, (uint16_t)block->count, marks) >= block->count / REPEAT_ROWS_MIN)
            return digits != NULL;
    }
    *heads = frame_select(block, marks);
    return true;
}

VECTORIZED static void widen_mask(const uint8_t *restrict mask, size_t count, uint32_t *restrict passes)
{
    for (size_t row = 0; row < count; row++)
        passes[row] = mask ? -(uint32_t)mask[row] : UINT32_MAX;
}

/* Modulo 2^32, since narrow lanes are many. */
VECTORIZED static uint32_t add_passing(const uint32_t *digits, const uint32_t *passes, Stretch stretch)
{
    uint32_t sum = 0;
    int32_t left = (int32_t)(stretch.end - stretch.first);
    for (size_t row = stretch.first, end = row + whole_vectors((size_t)left); row < end; row++, left--)
        sum += digits[row] & passes[row] & -(uint32_t)(left > 0);
    return sum;
}

typedef struct {
    uint64_t digits;
    uint32_t count;
} Total;

VECTORIZED static Total add_unless_null(const uint32_t *digits, const uint32_t *passes, Stretch stretch, uint32_t null)
{
    Total total = {0};
    for (size_t row = stretch.first; row < stretch.end; row++) {
        uint32_t counts = passes[row] & -(uint32_t)(digits[row] != null);
        total.digits += digits[row] & counts;
        total.count -= counts;
    }
    return total;
}

/* Heads that differ may yet share a slot, as the hours of a day do. */
static Stretches join_heads(Frame *heads, uint32_t *slots, size_t row_count)
{
    Stretches stretches = {.items = ARENA_ARRAY(heads->scratch, Stretch, heads->count), .slots = slots};
    const uint32_t *rows = frame_rows(heads);
    uint32_t first = 0;
    for (size_t head = 1; head < heads->count; head++) {
        if (slots[head] != slots[stretches.count]) {
            stretches.items[stretches.count++] = (Stretch){.first = first, .end = rows[head]};
            slots[stretches.count] = slots[head];
            first = rows[head];
        }
    }
    stretches.items[stretches.count++] = (Stretch){.first = first, .end = (uint32_t)row_count};
    return stretches;
}

static void keep_passing(Stretches *stretches, const Frame *frame)
{
    size_t row_count = stretches->items[stretches->count - 1].end, kept = 0;
    uint32_t *passes = ARENA_ARRAY(frame->scratch, uint32_t, row_count + VECTOR_ROWS);
    widen_mask(frame->mask, row_count, passes);
    for (size_t i = 0; i < stretches->count; i++) {
        Stretch stretch = stretches->items[i];
        stretch.passing_count = -add_passing(passes, passes, stretch);
        stretches->items[kept] = stretch;
        stretches->slots[kept] = stretches->slots[i];
        kept += stretch.passing_count > 0;
    }
    stretches->passes = passes;
    stretches->count = kept;
}

bool stretches_find(const Keys *keys, Frame *frame, Stretches *stretches)
{
    Frame *block = frame->whole ? frame->whole : frame, *heads = NULL;
    *stretches = (Stretches){0};
    if (frame->count < STRETCH_ROWS_MIN || frame->count * PASSING_SHARE_MIN < block->count ||
        (frame->whole && !frame->mask))
        return true;
    if (!find_heads(keys, block, &heads))
        return false;
    uint32_t *slots = heads ? keys_slots(keys, heads) : NULL;
    if (!slots)
        return !heads;
    Stretches found = join_heads(heads, slots, block->count);
    if (found.count * STRETCH_ROWS_MIN <= frame->count) {
        keep_passing(&found, frame);
        *stretches = found;
    }
    return true;
}

static bool add_input(const Stretches *stretches, const Term *term, Frame *block, Vector *sums)
{
    const Bounds *bounds = &term->inputs[0]->bounds;
    const uint32_t *digits = frame_digits(block, term->inputs[0]);
    uint32_t null = (uint32_t)null_digit(bounds);
    sums->nulls = arena_alloc(block->scratch, stretches->count);
    for (size_t i = 0; digits && i < stretches->count; i++) {
        Stretch stretch = stretches->items[i];
        Total total = bounds->has_nulls || (uint64_t)null * stretch.passing_count > UINT32_MAX
                          ? add_unless_null(digits, stretches->passes, stretch, null)
                          : (Total){add_passing(digits, stretches->passes, stretch), stretch.passing_count};
        uint64_t sum = (uint64_t)bounds->min * total.count + total.digits * bounds->stride;
        sums->integers[i] = term_counts_rows(term) ? total.count : (int64_t)sum;
        sums->nulls[i] = total.count == 0;
    }
    return digits != NULL;
}

bool stretches_tally(const Stretches *stretches, const Term *term, Frame *frame, States states, Headroom *headroom)
{
    Vector sums = {.integers = ARENA_ARRAY(frame->scratch, int64_t, stretches->count)};
    for (size_t i = 0; i < stretches->count; i++)
        sums.integers[i] = stretches->items[i].passing_count;
    return (!term->input_count || add_input(stretches, term, frame->whole ? frame->whole : frame, &sums)) &&
           term_add(term, sums, stretches->count, states, stretches->slots, headroom, frame);
}
