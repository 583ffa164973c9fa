/* Working out the keys that one operand determines once for each of its digits, and numbering the distinct tuples. */
#include "aggregate/keys.h"

#include "base/cpu.h"

typedef struct {
    const Keys *keys;
    const bool *members;
    RowTable seen; /* a key, then its number plus one */
    uint16_t *tuple_of_digit;
    size_t tuple_count;
} Tabulation;

/* A byte for each row: whether its key differs from the one before it. */
VECTORIZED static void mark_heads(const Word *restrict keys, size_t count, size_t word_count, uint8_t *restrict marks)
{
    marks[0] = 1;
    if (word_count == 1) {
        for (size_t row = 1; row < count; row++)
            marks[row] = keys[row] != keys[row - 1];
    } else {
        for (size_t row = 1; row < count; row++)
            marks[row] = key_compare(keys + row * word_count, keys + (row - 1) * word_count, word_count) != 0;
    }
}

static bool number_tuples(void *context, Frame *frame, size_t first)
{
    Tabulation *tabulation = context;
    const Keys *keys = tabulation->keys;
    Word *words = keys_blank(keys, frame);
    for (size_t i = 0; i < keys->count; i++)
        if (tabulation->members[i] && !key_pack(&keys->keys[i], frame, words, keys->word_count))
            return false;
    uint8_t *marks = arena_alloc(frame->scratch, frame->count);
    mark_heads(words, frame->count, keys->word_count, marks);
    uint32_t *head_rows = ARENA_ARRAY(frame->scratch, uint32_t, frame->count + 8);
    size_t count = mask_to_rows(marks, frame->count, head_rows);
    Word *heads = ARENA_ARRAY(frame->scratch, Word, count * keys->word_count);
    for (size_t head = 0; head < count; head++)
        words_copy(heads + head * keys->word_count, words + head_rows[head] * keys->word_count, keys->word_count);
    uint32_t *numbers = ARENA_ARRAY(frame->scratch, uint32_t, count + LOOKAHEAD);
    if (!row_table_find(&tabulation->seen, heads, count, numbers, frame->error))
        return false;
    for (size_t head = 0; head < count; head++) {
        Word *number = &tabulation->seen.rows[(numbers[head] + 1) * (keys->word_count + 1) - 1];
        if (!*number)
            *number = ++tabulation->tuple_count;
        numbers[head] = (uint32_t)(*number - 1);
    }
    uint16_t *tuple_of_row = tabulation->tuple_of_digit + first;
    for (size_t row = 0, passed = 0, end = frame->count; row < end; row++) {
        passed += marks[row];
        tuple_of_row[row] = (uint16_t)numbers[passed - 1];
    }
    return tabulation->tuple_count <= UINT16_MAX;
}

/* With tuples in the order of their keys, slots often are too, and the groups need no sorting. */
static bool sort_tuples(Tabulation *tabulation, Arena *arena, KeyPart *part)
{
    Error ignored;
    Shape shape = tabulation->seen.shape;
    size_t count;
    AUTO_MEMORY Word *rows = row_table_take(&tabulation->seen, &count, &ignored);
    const uint32_t *order = rows ? rows_order(rows, count, shape, arena, &ignored) : NULL;
    Word *tuples = order ? arena_try_alloc(arena, count * shape.key_words * sizeof *tuples, &ignored) : NULL;
    if (!tuples)
        return false;
    uint16_t *renumbered = ARENA_ARRAY(arena, uint16_t, count);
    for (size_t i = 0; i < count; i++) {
        const Word *row = rows + order[i] * shape.row_words;
        words_copy(tuples + i * shape.key_words, row, shape.key_words);
        renumbered[row[shape.key_words] - 1] = (uint16_t)i;
    }
    for (size_t digit = 0; digit < part->source->digit_count; digit++)
        tabulation->tuple_of_digit[digit] = renumbered[tabulation->tuple_of_digit[digit]];
    part->tuple_of_digit = tabulation->tuple_of_digit;
    part->tuples = tuples;
    part->count = count;
    return true;
}

/* False if the tuples are too many, or one cannot be worked out; the keys then go row by row. */
bool key_part_tabulate(const Operands *operands, const Keys *keys, const bool *members, KeyPart *part)
{
    Error ignored;
    Tabulation tabulation = {
        .keys = keys,
        .members = members,
        .seen = {.shape = {keys->word_count, keys->word_count + 1}, .task = operands->task},
        .tuple_of_digit = arena_try_alloc(operands->arena, part->source->digit_count * sizeof(uint16_t), &ignored),
    };
    bool done = tabulation.tuple_of_digit &&
                frames_of_digits(operands, part->source, (DigitVisitor){number_tuples, &tabulation, false}, &ignored) &&
                sort_tuples(&tabulation, operands->arena, part);
    row_table_clear(&tabulation.seen);
    return done;
}
