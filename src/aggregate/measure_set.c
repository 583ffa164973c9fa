/* An exact set of 64-bit codes. Codes that share their high 32 bits and lie close go into a Roaring bitmap; the
 * others are listed, which is smaller for few or scattered ones.
 *
 * Bytes: the number of codes; for each bitmap, its size, the high bits and the bitmap in Roaring's portable format;
 * a 0; the first listed code, and the gap to each next one. */
#include "aggregate/measure_parts.h"

#include "base/cpu.h"

#include <roaring/roaring.h>

enum {
    BITMAP_CODES_MIN = 64,
    CONTAINER_CODES_MIN = 4, /* on average; below that a container's header outweighs its gain */
    CONTAINER_WORDS = 1024,
    ARRAY_CODES_MAX = 4096,
    SPARSE_CODES_MAX = 512, /* in each container */
    COOKIE_PLAIN = 12346,
    COOKIE_WITH_RUNS = 12347,
    OFFSETS_CONTAINERS_MIN = 4,
    /* What CRoaring may allocate for a code, which no budget sees. */
    LIBRARY_BYTES_FOR_EACH_CODE = 4,
    PREFETCH_DISTANCE = 20,
    CHECKED_INTERVAL = 1 << 14,
    CHECKED_SET_BYTES_MIN = 4096,
};

typedef uint16_t Unaligned16 __attribute__((aligned(1), may_alias));
typedef uint32_t Unaligned32 __attribute__((aligned(1), may_alias));
typedef uint64_t Unaligned64 __attribute__((aligned(1), may_alias));

/* The first codes that share their high 32 bits. */
static size_t count_neighbours(const int64_t *codes, size_t count)
{
    size_t end = 1;
    if (codes[count - 1] >> 32 == codes[0] >> 32)
        return count;
    while (codes[end] >> 32 == codes[0] >> 32)
        end++;
    return end;
}

typedef struct {
    size_t container_count;
    bool is_sparse;
} Density;

VECTORIZED static Density find_density(const int64_t *codes, size_t count)
{
    size_t container_count = 1, crowded_count = 0;
    for (size_t i = 1; i < count; i++)
        container_count += (codes[i] ^ codes[i - 1]) >> 16 != 0;
    for (size_t i = SPARSE_CODES_MAX; i < count; i++)
        crowded_count += (codes[i] ^ codes[i - SPARSE_CODES_MAX]) >> 16 == 0;
    return (Density){container_count, crowded_count == 0};
}

/* Returns where the bitmap's bytes go. */
static char *start_bitmap(Buffer *bitmaps, size_t bytes, int64_t high, Error *error)
{
    if (!buffer_reserve(bitmaps, bytes + (size_t)2 * VARINT_BYTES_MAX, error))
        return NULL;
    char *out = varint_put_signed(varint_put(bitmaps->data + bitmaps->length, bytes), high);
    bitmaps->length = (size_t)(out - bitmaps->data) + bytes;
    return out;
}

VECTORIZED static void take_low_bits(const int64_t *codes, size_t count, Unaligned16 *restrict lows)
{
    for (size_t i = 0; i < count; i++)
        lows[i] = (uint16_t)codes[i];
}

/* Its containers are all arrays, which are quicker to write down than for the library to allocate. */
static bool append_sparse_bitmap(const int64_t *codes, size_t count, size_t container_count, Buffer *bitmaps,
                                 Error *error)
{
    size_t header_bytes = 8 + 8 * container_count;
    Unaligned32 *header = (Unaligned32 *)start_bitmap(bitmaps, header_bytes + 2 * count, codes[0] >> 32, error);
    if (!header)
        return false;
    header[0] = COOKIE_PLAIN;
    header[1] = (uint32_t)container_count;
    Unaligned32 *descriptions = header + 2, *offsets = descriptions + container_count;
    /* For now, where each container ends. */
    for (size_t i = 0, container = 0; i + 1 < count; i++) {
        offsets[container] = (uint32_t)i + 1;
        container += (codes[i] ^ codes[i + 1]) >> 16 != 0;
    }
    offsets[container_count - 1] = (uint32_t)count;
    for (size_t container = 0, first = 0; container < container_count; container++) {
        size_t end = offsets[container];
        descriptions[container] = (uint32_t)codes[first] >> 16 | (uint32_t)(end - first - 1) << 16;
        offsets[container] = (uint32_t)(header_bytes + 2 * first);
        first = end;
    }
    take_low_bits(codes, count, (Unaligned16 *)(offsets + container_count));
    return true;
}

static roaring_bitmap_t *make_bitmap(const int64_t *codes, size_t count)
{
    roaring_bitmap_t *bitmap = roaring_bitmap_create();
    uint32_t lows[BATCH_ROWS];
    for (size_t first = 0; first < count; first += BATCH_ROWS) {
        size_t part = MIN(count - first, BATCH_ROWS);
        for (size_t i = 0; i < part; i++)
            lows[i] = (uint32_t)codes[first + i];
        roaring_bitmap_add_many(bitmap, part, lows);
    }
    roaring_bitmap_run_optimize(bitmap);
    return bitmap;
}

static bool append_bitmap(const int64_t *codes, size_t count, Buffer *bitmaps, Error *error)
{
    if (!budget_charge(bitmaps->budget, count * LIBRARY_BYTES_FOR_EACH_CODE, error))
        return false;
    roaring_bitmap_t *bitmap = make_bitmap(codes, count);
    char *out = start_bitmap(bitmaps, roaring_bitmap_portable_size_in_bytes(bitmap), codes[0] >> 32, error);
    if (out)
        roaring_bitmap_portable_serialize(bitmap, out);
    roaring_bitmap_free(bitmap);
    budget_release(bitmaps->budget, count * LIBRARY_BYTES_FOR_EACH_CODE);
    return out;
}

/* Leaves in `codes` those that are to be listed. */
static bool take_bitmaps(Codes *codes, Buffer *bitmaps, Error *error)
{
    size_t listed = 0;
    for (size_t first = 0, count; first < codes->count; first += count) {
        const int64_t *neighbours = codes->items + first;
        count = count_neighbours(neighbours, codes->count - first);
        Density density = count < BITMAP_CODES_MIN ? (Density){count, true} : find_density(neighbours, count);
        if (count < CONTAINER_CODES_MIN * density.container_count) {
            memmove(codes->items + listed, neighbours, count * sizeof *neighbours);
            listed += count;
        } else if (!(density.is_sparse
                         ? append_sparse_bitmap(neighbours, count, density.container_count, bitmaps, error)
                         : append_bitmap(neighbours, count, bitmaps, error))) {
            return false;
        }
    }
    codes->count = listed;
    return true;
}

bool codeset_encode(const MeasureCall *call, Codes codes, Slice *set, Error *error)
{
    g_auto(Buffer) bitmaps = {.budget = task_budget(call->task)};
    size_t total = codes.count;
    if (total >= BITMAP_CODES_MIN && !take_bitmaps(&codes, &bitmaps, error))
        return false;
    char *start = SCRATCH_ARRAY(call, char, bitmaps.length + (codes.count + 2) * VARINT_BYTES_MAX, error);
    if (!start)
        return false;
    char *out = varint_put(start, total);
    if (bitmaps.length)
        out = mempcpy(out, bitmaps.data, bitmaps.length);
    *out++ = 0;
    if (codes.count)
        out = varint_put_signed(out, codes.items[0]);
    for (size_t i = 1; i < codes.count; i++)
        out = varint_put(out, (uint64_t)codes.items[i] - (uint64_t)codes.items[i - 1]);
    *set = (Slice){start, (size_t)(out - start)};
    return true;
}

/* Sets are united from their stored bytes, one range of 65,536 codes at a time, in a bitset that stays in the
 * nearest cache. That is several times as fast as loading each into the library. */

typedef enum { CONTAINER_ARRAY, CONTAINER_BITSET, CONTAINER_RUNS } ContainerKind;

typedef struct {
    const char *data;
    uint32_t count; /* of 16-bit numbers */
    ContainerKind kind;
} Container;

typedef struct {
    Codes keys;       /* each container's codes, less their low 16 bits */
    int64_t *indexes; /* into `containers`, in order of the keys */
    Container *containers;
    Codes listed;
} Contents;

static uint32_t take_16_bits(Slice *bytes)
{
    Slice taken = slice_take(bytes, 2);
    return taken.length == 2 ? *(const Unaligned16 *)taken.data : 0;
}

typedef struct {
    size_t container_count;
    Slice run_flags, descriptions, containers;
} BitmapParts;

static BitmapParts split_bitmap(Slice bytes)
{
    bool has_runs = take_16_bits(&bytes) == COOKIE_WITH_RUNS;
    size_t count = take_16_bits(&bytes) + 1;
    if (!has_runs) {
        count = take_16_bits(&bytes);
        count += (size_t)take_16_bits(&bytes) << 16;
    }
    Slice run_flags = slice_take(&bytes, has_runs ? (count + 7) / 8 : 0), descriptions = slice_take(&bytes, 4 * count);
    slice_take(&bytes, !has_runs || count >= OFFSETS_CONTAINERS_MIN ? 4 * count : 0);
    return (BitmapParts){descriptions.length / 4, run_flags, descriptions, bytes};
}

static bool add_containers(BitmapParts parts, int64_t high, Contents *contents)
{
    const Unaligned16 *descriptions = (const Unaligned16 *)parts.descriptions.data;
    for (size_t i = 0; i < parts.container_count; i++) {
        Container container = {NULL, descriptions[2 * i + 1] + 1U, CONTAINER_ARRAY};
        if (parts.run_flags.length && parts.run_flags.data[i / 8] >> i % 8 & 1)
            container = (Container){NULL, 2 * take_16_bits(&parts.containers), CONTAINER_RUNS};
        else if (container.count > ARRAY_CODES_MAX)
            container = (Container){NULL, CONTAINER_WORDS * 4, CONTAINER_BITSET};
        if (parts.containers.length < (size_t)2 * container.count)
            return false;
        container.data = slice_take(&parts.containers, (size_t)2 * container.count).data;
        size_t index = contents->keys.count++;
        contents->keys.items[index] = (int64_t)((uint64_t)high << 32 | (uint64_t)descriptions[2 * i] << 16);
        contents->indexes[index] = (int64_t)index;
        contents->containers[index] = container;
    }
    return true;
}

/* False after the last bitmap, when only the listed codes are left in `set`. */
static bool take_bitmap(Slice *set, int64_t *high, BitmapParts *parts)
{
    uint64_t bytes = varint_take(set);
    if (bytes) {
        *high = varint_take_signed(set);
        *parts = split_bitmap(slice_take(set, bytes));
    }
    return bytes;
}

static bool add_set(Slice set, Contents *contents)
{
    uint64_t total = varint_take(&set);
    int64_t high;
    for (BitmapParts parts; take_bitmap(&set, &high, &parts);)
        if (!add_containers(parts, high, contents))
            return false;
    int64_t *listed = contents->listed.items + contents->listed.count;
    size_t count = 0;
    for (uint64_t code = 0; set.length && count < total; listed[count++] = (int64_t)code)
        code += count ? varint_take(&set) : (uint64_t)varint_take_signed(&set);
    contents->listed.count += count;
    return true;
}

static bool make_room(const MeasureCall *call, const Slice *sets, size_t count, Contents *contents, Error *error)
{
    size_t container_count = 0, listed_count = 0;
    for (size_t i = 0; i < count; i++) {
        Slice set = sets[i];
        uint64_t total = varint_take(&set);
        int64_t high;
        for (BitmapParts parts; take_bitmap(&set, &high, &parts);)
            container_count += parts.container_count;
        listed_count += MIN(total, set.length);
    }
    int64_t *room = SCRATCH_ARRAY(call, int64_t, 4 * container_count + listed_count, error);
    if (room)
        *contents = (Contents){{room, 0},
                               room + container_count,
                               (Container *)(room + 2 * container_count),
                               {room + 4 * container_count, 0}};
    return room;
}

static bool read_sets(const MeasureCall *call, const Slice *sets, size_t count, Contents *contents, Error *error)
{
    if (!make_room(call, sets, count, contents, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        bool is_due = i % CHECKED_INTERVAL == CHECKED_INTERVAL - 1 || sets[i].length >= CHECKED_SET_BYTES_MIN;
        if (is_due && !task_check(call->task, error))
            return false;
        if (!add_set(sets[i], contents))
            return measure_fail_malformed(error);
    }
    return codes_sort(call, contents->keys, contents->indexes, error) &&
           codes_sort_unique(call, &contents->listed, error);
}

static void set_range(uint64_t *words, uint32_t first, uint32_t last)
{
    for (uint32_t word = first / 64; word <= last / 64; word++)
        words[word] |= (word == first / 64 ? UINT64_MAX << first % 64 : UINT64_MAX) &
                       (word == last / 64 ? UINT64_MAX >> (63 - last % 64) : UINT64_MAX);
}

/* Adds the containers from `first` on that have its key, and returns where they end. */
VECTORIZED static size_t set_bits(const Contents *contents, size_t first, uint64_t *restrict words)
{
    size_t i = first, count = contents->keys.count;
    for (; i < count && contents->keys.items[i] == contents->keys.items[first]; i++) {
        const Container *ahead = &contents->containers[contents->indexes[MIN(i + PREFETCH_DISTANCE, count - 1)]];
        for (size_t line = 0; line < 4; line++)
            __builtin_prefetch(ahead->data + MIN(64 * line, 2 * ahead->count));
        Container container = contents->containers[contents->indexes[i]];
        const Unaligned16 *numbers = (const Unaligned16 *)container.data;
        if (container.kind == CONTAINER_ARRAY)
            for (size_t n = 0; n < container.count; n++)
                words[numbers[n] / 64] |= 1ULL << numbers[n] % 64;
        else if (container.kind == CONTAINER_BITSET)
            for (size_t word = 0; word < CONTAINER_WORDS; word++)
                words[word] |= ((const Unaligned64 *)container.data)[word];
        else
            for (size_t n = 0; n < container.count; n += 2)
                set_range(words, numbers[n], MIN(numbers[n] + numbers[n + 1], UINT16_MAX));
    }
    return i;
}

VECTORIZED static size_t count_bits(const uint64_t *words)
{
    size_t count = 0;
    for (size_t word = 0; word < CONTAINER_WORDS; word++)
        count += (size_t)__builtin_popcountll(words[word]);
    return count;
}

/* Counts the union's codes, and lists them too unless `united->items` is NULL. */
static bool walk_union(const MeasureCall *call, const Contents *contents, Codes *united, Error *error)
{
    const int64_t *listed = contents->listed.items, *listed_end = listed + contents->listed.count;
    int64_t *out = united->items;
    size_t count = 0;
    for (size_t i = 0; i < contents->keys.count || listed < listed_end;) {
        if (i == contents->keys.count || (listed < listed_end && *listed < contents->keys.items[i])) {
            if (out)
                out[count] = *listed;
            count++;
            listed++;
            if (!task_check_at(call->task, count, error))
                return false;
            continue;
        }
        uint64_t words[CONTAINER_WORDS] = {0};
        int64_t key = contents->keys.items[i];
        i = set_bits(contents, i, words);
        for (; listed < listed_end && *listed >> 16 == key >> 16; listed++)
            words[(*listed - key) / 64] |= 1ULL << (*listed - key) % 64;
        count =
            out ? (size_t)(codes_from_bits(words, CONTAINER_WORDS, key, out + count) - out) : count + count_bits(words);
        if (!task_check(call->task, error))
            return false;
    }
    united->count = count;
    return true;
}

static size_t bound_union(const Contents *contents)
{
    size_t total = contents->listed.count, for_key = 0;
    for (size_t i = 0; i < contents->keys.count; i++) {
        const Container *container = &contents->containers[contents->indexes[i]];
        if (i > 0 && contents->keys.items[i] != contents->keys.items[i - 1])
            for_key = 0;
        size_t room = 64 * CONTAINER_WORDS - for_key;
        size_t added = container->kind == CONTAINER_ARRAY ? MIN(container->count, room) : room;
        for_key += added;
        total += added;
    }
    return total;
}

bool codeset_unite(const MeasureCall *call, const Slice *sets, size_t count, Codes *codes, Error *error)
{
    Contents contents;
    if (!read_sets(call, sets, count, &contents, error))
        return false;
    *codes = contents.listed;
    if (contents.keys.count == 0)
        return true;
    codes->items = SCRATCH_ARRAY(call, int64_t, bound_union(&contents) + CODES_FROM_BITS_SLACK, error);
    return codes->items && walk_union(call, &contents, codes, error);
}

bool codeset_count(const MeasureCall *call, const Slice *sets, size_t count, uint64_t *code_count, Error *error)
{
    Contents contents;
    Codes united = {0};
    if (count == 1)
        united.count = varint_take(&(Slice){sets->data, sets->length});
    else if (!read_sets(call, sets, count, &contents, error) || !walk_union(call, &contents, &united, error))
        return false;
    *code_count = united.count;
    return true;
}

static bool container_has(Container container, uint16_t low)
{
    const Unaligned16 *numbers = (const Unaligned16 *)container.data;
    if (container.kind == CONTAINER_BITSET)
        return numbers[low / 16] >> low % 16 & 1;
    size_t step = container.kind == CONTAINER_RUNS ? 2 : 1;
    /* To the last value, or start of a run, that is not above it. */
    for (size_t count = container.count / step; count > 1; count -= count / 2)
        numbers += numbers[count / 2 * step] <= low ? count / 2 * step : 0;
    return container.count > 0 && low >= numbers[0] && low - numbers[0] <= (step == 2 ? numbers[1] : 0);
}

bool codeset_sift(const MeasureCall *call, Slice set, Codes *codes, Error *error)
{
    Contents contents;
    if (!read_sets(call, &set, 1, &contents, error))
        return false;
    const Codes *keys = &contents.keys, *listed = &contents.listed;
    size_t kept = 0;
    for (size_t i = 0, key = 0, entry = 0; i < codes->count; i++) {
        if (!task_check_at(call->task, i, error))
            return false;
        int64_t code = codes->items[i];
        while (key < keys->count && keys->items[key] >> 16 < code >> 16)
            key++;
        while (entry < listed->count && listed->items[entry] < code)
            entry++;
        bool is_contained = key < keys->count && keys->items[key] >> 16 == code >> 16 &&
                            container_has(contents.containers[contents.indexes[key]], (uint16_t)code);
        codes->items[kept] = code;
        kept += !is_contained && !(entry < listed->count && listed->items[entry] == code);
    }
    codes->count = kept;
    return true;
}
