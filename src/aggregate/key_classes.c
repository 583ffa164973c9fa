/* Where the keys of several groupings follow from one large source, the source's digits fall into few classes that no
 * key tells apart. The keys become maps of the class, so the source is walked once, and a row looks it up once. */
#include "aggregate/keys.h"

/* Maps of more digits than this do not stay in the cache beside the groups. */
enum { CACHED_DIGITS_MAX = 1 << 14, SHARERS_COUNTED_MAX = 8 };

static bool is_cached(const Operand *operand)
{
    return operand->digit_count && operand->digit_count <= CACHED_DIGITS_MAX;
}

/* A key's code for each tuple of the part. */
static bool map_tuples(const Operands *operands, const Keys *keys, const KeyPart *part, const Key *key, Codes *map)
{
    Error ignored;
    *map = (Codes){ARENA_ARRAY(operands->arena, int64_t, part->count), arena_alloc(operands->arena, part->count)};
    g_autoptr(Arena) scratch = arena_new(operands->task);
    for (size_t first = 0; first < part->count; first += BATCH_ROWS) {
        arena_reset(scratch);
        Frame *frame = frame_new(operands, scratch, MIN(BATCH_ROWS, part->count - first), &ignored);
        keys_unpack(keys, part->tuples + first * keys->word_count, keys->word_count, frame);
        const Codes *codes = frame_codes(frame, key->operand);
        if (!codes)
            return false;
        codes_copy(*map, first, *codes, frame->count);
    }
    return true;
}

static void classify(Operands *operands, const Keys *keys, const KeyPart *part)
{
    Operand *classes = operand_of_classes(operands, part->source, part->tuple_of_digit, part->count);
    for (const Key *key = keys->keys; key < keys->keys + keys->count; key++) {
        Codes map;
        if (!key->is_deferred && key_source(operands, key->operand) == part->source &&
            map_tuples(operands, keys, part, key, &map))
            operand_remap(key->operand, classes, map);
    }
}

void keys_share_sources(Operands *operands, const Expr *const *exprs, size_t count, size_t grouping_count)
{
    /* Each grouping would work its keys out for each row, so a larger source is worth walking. */
    uint64_t row_count = operands->row_count;
    operands->row_count *= MIN(grouping_count, SHARERS_COUNTED_MAX);
    const Expr **derived = NULL;
    size_t derived_count = 0;
    for (size_t i = 0; i < count; i++) {
        Operand *key = operand_of(operands, exprs[i]), *source = key_source(operands, key);
        if (source != key && is_cached(key) && !is_cached(source))
            ARENA_PUSH(operands->arena, derived, derived_count, exprs[i]);
    }
    Keys keys;
    keys_plan(operands, derived, derived_count, 0, &keys);
    for (const KeyPart *part = keys.parts; part < keys.parts + keys.part_count; part++)
        if (!part->key && part->count <= CACHED_DIGITS_MAX)
            classify(operands, &keys, part);
    operands->row_count = row_count;
}
