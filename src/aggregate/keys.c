/* Between the operands of a batch and packed keys. */
#include "aggregate/keys.h"

#include "base/cpu.h"

static const uint32_t *ranked_digits(const Key *key, Frame *frame)
{
    const uint32_t *digits = frame_digits(frame, key->operand);
    if (!digits || !key->rank_of_digit)
        return digits;
    uint32_t *ranks = ARENA_ARRAY(frame->scratch, uint32_t, frame->count);
    digits_gather(key->rank_of_digit, digits, frame->count, ranks);
    return ranks;
}

VECTORIZED static void place_digits(const uint32_t *restrict digits, size_t count, int shift, Word *restrict words,
                                    size_t word_count)
{
    if (word_count == 1) {
        for (size_t row = 0; row < count; row++)
            words[row] |= (Word)digits[row] << shift;
    } else {
        for (size_t row = 0; row < count; row++)
            words[row * word_count] |= (Word)digits[row] << shift;
    }
}

/* A code of 64 bits is offset, so that it sorts as an unsigned word. */
static Word code_bias(const Key *key)
{
    return key->value.bits == 64 ? SIGN_BIT : 0;
}

static void place_codes(const Key *key, const Codes *codes, Frame *frame, Word *words, size_t word_count)
{
    const Word *values = (const Word *)codes->values;
    if (key->operand->digit_count) {
        Word *digits = ARENA_ARRAY(frame->scratch, Word, frame->count);
        codes_to_long_digits(*codes, frame->count, &key->operand->bounds, digits);
        values = digits;
    }
    Word bias = code_bias(key);
    for (size_t row = 0; row < frame->count; row++)
        words[row * word_count + key->value.word] |= (values[row] ^ bias) << key->value.shift;
    for (size_t row = 0; key->is_null.bits && codes->nulls && row < frame->count; row++) {
        if (codes->nulls[row]) {
            words[row * word_count + key->value.word] ^= (values[row] ^ bias) << key->value.shift;
            words[row * word_count + key->is_null.word] |= (Word)1 << key->is_null.shift;
        }
    }
}

bool key_pack(const Key *key, Frame *frame, Word *words, size_t word_count)
{
    if (operand_has_digits(key->operand)) {
        const uint32_t *digits = ranked_digits(key, frame);
        if (digits)
            place_digits(digits, frame->count, key->value.shift, words + key->value.word, word_count);
        return digits != NULL;
    }
    const Codes *codes = frame_codes(frame, key->operand);
    if (codes)
        place_codes(key, codes, frame, words, word_count);
    return codes != NULL;
}

static bool pack_tuples(const KeyPart *part, Frame *frame, Word *restrict words, size_t word_count)
{
    const uint32_t *digits = frame_digits(frame, part->source);
    for (size_t word = 0; digits && word < word_count; word++)
        for (size_t row = 0, count = frame->count; row < count; row++)
            words[row * word_count + word] |= part->tuples[part->tuple_of_digit[digits[row]] * word_count + word];
    return digits != NULL;
}

VECTORIZED static void mark_keys(Word *words, size_t count, size_t word_count)
{
    if (word_count == 1) {
        for (size_t row = 0; row < count; row++)
            words[row] = KEY_MARK;
        return;
    }
    memset(words, 0, count * word_count * sizeof *words);
    for (size_t row = 0; row < count; row++)
        words[row * word_count] = KEY_MARK;
}

Word *keys_blank(const Keys *keys, Frame *frame)
{
    Word *words = ARENA_ARRAY(frame->scratch, Word, frame->count * keys->word_count);
    mark_keys(words, frame->count, keys->word_count);
    return words;
}

const Word *keys_pack(const Keys *keys, Frame *frame)
{
    Word *words = keys_blank(keys, frame);
    for (const KeyPart *part = keys->parts; part < keys->parts + keys->part_count; part++)
        if (!(part->key ? key_pack(part->key, frame, words, keys->word_count)
                        : pack_tuples(part, frame, words, keys->word_count)))
            return NULL;
    return words;
}

VECTORIZED static void append_digits(uint32_t *restrict slots, size_t count, uint32_t radix,
                                     const uint32_t *restrict digits)
{
    for (size_t row = 0; row < count; row++)
        slots[row] = slots[row] * radix + digits[row];
}

static const uint32_t *part_numbers(const Keys *keys, const KeyPart *part, Frame *frame, uint32_t *room)
{
    if (part->key)
        return keys->ranks_late ? frame_digits(frame, part->source) : ranked_digits(part->key, frame);
    const uint32_t *digits = frame_digits(frame, part->source);
    if (!digits)
        return NULL;
    digits_map(part->tuple_of_digit, digits, frame->count, room);
    return room;
}

uint32_t *keys_slots(const Keys *keys, Frame *frame)
{
    uint32_t *slots = ARENA_ARRAY(frame->scratch, uint32_t, frame->count + LOOKAHEAD);
    uint32_t *room = ARENA_ARRAY(frame->scratch, uint32_t, frame->count);
    size_t filled = keys->part_count ? frame->count : 0;
    memset(slots + filled, 0, (frame->count - filled + LOOKAHEAD) * sizeof *slots);
    for (size_t i = 0; i < keys->part_count; i++) {
        const uint32_t *numbers = part_numbers(keys, &keys->parts[i], frame, i ? room : slots);
        if (!numbers)
            return NULL;
        if (i)
            append_digits(slots, frame->count, (uint32_t)keys->parts[i].count, numbers);
        else if (numbers != slots)
            memcpy(slots, numbers, frame->count * sizeof *slots);
    }
    return slots;
}

static inline void add_part(const Keys *keys, const KeyPart *part, uint32_t number, Word *key)
{
    size_t word_count = keys->word_count;
    if (keys->ranks_late && part->key && part->key->rank_of_digit)
        number = part->key->rank_of_digit[number];
    if (part->key)
        key[part->key->value.word] |= (Word)number << part->key->value.shift;
    for (size_t word = 0; !part->key && word < word_count; word++)
        key[word] |= part->tuples[number * word_count + word];
}

void keys_of_slots(const Keys *keys, const uint32_t *slots, size_t count, Word *rows, size_t row_words)
{
    /* Neighbouring slots differ only in the last part, so the others are divided out only when they change. */
    size_t word_count = keys->word_count, outer_count = keys->part_count ? keys->part_count - 1 : 0;
    uint32_t radix = keys->part_count ? (uint32_t)keys->parts[outer_count].count : 1, base = 0;
    Word outer[word_count];
    for (size_t i = 0; i < count; i++, rows += row_words) {
        if (i == 0 || slots[i] - base >= radix) {
            uint32_t rest = slots[i] / radix;
            base = rest * radix;
            mark_keys(outer, 1, word_count);
            for (size_t part = outer_count; part-- > 0; rest /= (uint32_t)keys->parts[part].count)
                add_part(keys, &keys->parts[part], rest % (uint32_t)keys->parts[part].count, outer);
        }
        words_copy(rows, outer, word_count);
        if (keys->part_count)
            add_part(keys, &keys->parts[outer_count], slots[i] - base, rows);
    }
}

static inline Word extract(const Word *key, BitField field)
{
    return key[field.word] >> field.shift & UINT64_MAX >> (64 - field.bits);
}

static const uint32_t *unpack_digits(const Key *key, const Word *rows, size_t row_words, Frame *frame)
{
    size_t count = frame->count;
    uint32_t *digits = ARENA_ARRAY(frame->scratch, uint32_t, count);
    BitField field = key->value;
    for (size_t row = 0; row < count; row++)
        digits[row] = (uint32_t)extract(rows + row * row_words, field);
    if (key->digit_of_rank)
        digits_gather(key->digit_of_rank, digits, count, digits);
    return digits;
}

static Codes unpack_codes(const Key *key, const Word *rows, size_t row_words, Frame *frame)
{
    const Bounds *bounds = key->operand->digit_count ? &key->operand->bounds : NULL;
    Word null = bounds ? null_digit(bounds) : 0;
    Codes codes = {ARENA_ARRAY(frame->scratch, int64_t, frame->count), arena_alloc(frame->scratch, frame->count)};
    for (size_t row = 0; row < frame->count; row++, rows += row_words) {
        Word value = extract(rows, key->value);
        codes.nulls[row] = bounds ? value == null : extract(rows, key->is_null);
        value = bounds ? (Word)bounds->min + value * bounds->stride : value ^ code_bias(key);
        codes.values[row] = codes.nulls[row] ? 0 : (int64_t)value;
    }
    if (!memchr(codes.nulls, 1, frame->count))
        codes.nulls = NULL;
    return codes;
}

void keys_unpack(const Keys *keys, const Word *rows, size_t row_words, Frame *frame)
{
    for (const Key *key = keys->keys; key < keys->keys + keys->count; key++) {
        if (key->is_deferred)
            continue;
        if (operand_has_digits(key->operand))
            frame->digits[key->operand->id] = unpack_digits(key, rows, row_words, frame);
        else
            frame->codes[key->operand->id] = unpack_codes(key, rows, row_words, frame);
    }
}
