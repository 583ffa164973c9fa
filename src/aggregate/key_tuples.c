/* Working out the keys that one operand determines once for each of its digits, and numbering the distinct tuples. */
#include "aggregate/keys.h"

typedef struct {
    const Keys *keys;
    const bool *members;
    RowTable seen; /* a key, then its number plus one */
    uint16_t *tuple_of_digit;
    size_t tuple_count;
} Tabulation;

/* Copies each key that differs from the one before it, and gives their number and each row's place among them. */
static size_t drop_repeats(const Word *keys, size_t count, size_t word_count, Word *heads, uint32_t *head_of_row)
{
    uint32_t last = 0;
    for (size_t row = 0; row < count; row++, keys += word_count) {
        last += row > 0 && (word_count == 1 ? keys[0] != keys[-1] : key_compare(keys, keys - word_count, word_count));
        words_copy(heads + last * word_count, keys, word_count);
        head_of_row[row] = last;
    }
    return last + 1;
}

static bool number_tuples(void *context, Frame *frame, size_t first)
{
    Tabulation *tabulation = context;
    const Keys *keys = tabulation->keys;
    Word *words = keys_blank(keys, frame);
    for (size_t i = 0; i < keys->count; i++)
        if (tabulation->members[i] && !key_pack(&keys->keys[i], frame, words, keys->word_count))
            return false;
    Word *heads = ARENA_ARRAY(frame->scratch, Word, frame->count * keys->word_count);
    uint32_t *head_of_row = ARENA_ARRAY(frame->scratch, uint32_t, frame->count);
    size_t count = drop_repeats(words, frame->count, keys->word_count, heads, head_of_row);
    uint32_t *numbers = ARENA_ARRAY(frame->scratch, uint32_t, count + LOOKAHEAD);
    if (!row_table_find(&tabulation->seen, heads, count, numbers, frame->error))
        return false;
    for (size_t head = 0; head < count; head++) {
        Word *number = &tabulation->seen.rows[(numbers[head] + 1) * (keys->word_count + 1) - 1];
        if (!*number)
            *number = ++tabulation->tuple_count;
        numbers[head] = (uint32_t)(*number - 1);
    }
    for (size_t row = 0, end = frame->count; row < end; row++)
        tabulation->tuple_of_digit[first + row] = (uint16_t)numbers[head_of_row[row]];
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
