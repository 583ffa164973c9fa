/* Laying out the bits of a key, and dividing it into parts. */
#include "aggregate/keys.h"

enum { LATE_RANK_ROWS_A_SLOT = 64, TEXT_CODE_BITS = 32 };

/* Ranks make the words sort as the texts do, which saves sorting the result. */
static bool rank_texts(Operands *operands, Key *key, size_t texts_max)
{
    const Operand *operand = key->operand;
    const Bounds *bounds = &operand->bounds;
    size_t count = dictionary_count(operand->dictionary);
    if (!operand_has_digits(operand) || dictionary_is_writable(operand->dictionary) || count > texts_max || !texts_max)
        return false;
    Error ignored;
    size_t null = null_digit(bounds), rank = 0;
    const uint32_t *sorted = dictionary_sorted_codes(operand->dictionary, operands->task, &ignored);
    uint32_t *ranks = arena_try_alloc(operands->arena, 2 * (null + 1) * sizeof *ranks, &ignored);
    if (!sorted || !ranks || bounds->min < 0 || (size_t)bounds->max >= count)
        return false;
    uint32_t *digits = ranks + null + 1;
    bool is_identity = true;
    for (size_t i = 0; i < count; i++) {
        if (!task_check_at(operands->task, i, &ignored))
            return false;
        uint64_t digit;
        if (!bounds_find_digit(bounds, sorted[i], &digit))
            continue;
        is_identity &= digit == rank;
        ranks[digit] = (uint32_t)rank;
        digits[rank++] = (uint32_t)digit;
    }
    ranks[null] = digits[null] = (uint32_t)null;
    if (!is_identity) {
        key->rank_of_digit = ranks;
        key->digit_of_rank = digits;
    }
    return true;
}

static BitField place_bits(Keys *keys, int *free_bits, int bits)
{
    if (bits > *free_bits) {
        keys->word_count++;
        *free_bits = 64;
    }
    *free_bits -= bits;
    return (BitField){keys->word_count - 1, *free_bits, bits};
}

static void place_key(Keys *keys, Key *key, int *free_bits)
{
    const Operand *operand = key->operand;
    if (operand->digit_count) {
        key->value = place_bits(keys, free_bits, (int)g_bit_storage(operand->digit_count - 1));
        return;
    }
    key->is_null = place_bits(keys, free_bits, 1);
    key->value = place_bits(keys, free_bits, operand->type.kind == TYPE_TEXT ? TEXT_CODE_BITS : 64);
}

static bool is_determined(const Keys *keys, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++)
        if (operand_determines(keys->keys[earlier].operand, keys->keys[index].operand))
            return true;
    return false;
}

/* Its farthest small ancestor, short of what a class stands for. */
Operand *key_source(const Operands *operands, Operand *key)
{
    for (Operand *next; key->kind != OPERAND_CLASS && (next = operand_small_ancestor(operands, key));)
        key = next;
    return key;
}

/* Marks the keys from `first` on that share its source. False if there is nothing to gain by a table. */
static bool find_members(const Keys *keys, Operand *const *sources, size_t first, bool *members)
{
    bool any_derived = false;
    for (size_t i = 0; i < keys->count; i++) {
        members[i] = sources[i] == sources[first];
        any_derived |= members[i] && keys->keys[i].operand != sources[i];
    }
    return any_derived;
}

static void plan_parts(Operands *operands, Keys *keys)
{
    Operand **sources = ARENA_NEW(operands->arena, Operand *, keys->count);
    bool *members = ARENA_ARRAY(operands->arena, bool, keys->count);
    for (size_t i = 0; i < keys->count; i++)
        sources[i] = keys->keys[i].is_deferred ? NULL : key_source(operands, keys->keys[i].operand);
    keys->parts = ARENA_ARRAY(operands->arena, KeyPart, keys->count);
    for (size_t i = 0; i < keys->count; i++) {
        if (!sources[i])
            continue;
        KeyPart *part = &keys->parts[keys->part_count++];
        *part = (KeyPart){.source = sources[i]};
        bool tabulated = find_members(keys, sources, i, members) && key_part_tabulate(operands, keys, members, part);
        for (size_t member = i; member < keys->count; member++)
            if (members[member])
                sources[member] = tabulated ? NULL : keys->keys[member].operand;
        const Key *key = &keys->keys[i];
        if (!tabulated)
            *part = (KeyPart){.source = key->operand, .key = key, .count = key->operand->digit_count};
    }
}

static uint64_t count_slots(const Keys *keys)
{
    uint64_t slots = 1;
    for (size_t i = 0; i < keys->part_count; i++)
        if (__builtin_mul_overflow(slots, keys->parts[i].count, &slots) || slots >= UINT32_MAX)
            return 0;
    return slots;
}

void keys_plan(Operands *operands, const Expr *const *exprs, size_t count, size_t ranked_texts_max, Keys *keys)
{
    *keys = (Keys){.keys = ARENA_NEW(operands->arena, Key, count), .count = count, .word_count = 1};
    keys->sorts_by_value = true;
    int free_bits = 63;
    for (size_t i = 0; i < count; i++) {
        Key *key = &keys->keys[i];
        key->operand = operand_of(operands, exprs[i]);
        key->is_deferred = is_determined(keys, i);
        if (key->is_deferred)
            continue;
        operand_encode(operands, key->operand);
        if (key->operand->type.kind == TYPE_TEXT && keys->sorts_by_value)
            keys->sorts_by_value = rank_texts(operands, key, ranked_texts_max);
        place_key(keys, key, &free_bits);
    }
    plan_parts(operands, keys);
    keys->slot_count = count_slots(keys);
    keys->ranks_late = keys->slot_count <= operands->row_count / LATE_RANK_ROWS_A_SLOT;
}
