#include "store/uniques.h"

enum { SLOT_BITS = 12, PROBES_MAX = 4 };

/* With its length, tells apart any two texts of up to 16 bytes. */
typedef struct {
    uint64_t head, tail;
} ShortKey;

static uint64_t four_bytes(const char *at)
{
    uint32_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

static inline ShortKey short_key(Slice text)
{
    const char *data = text.data;
    size_t length = text.length, inner = MIN(length / 8 * 4, 8);
    if (length >= 4)
        return (ShortKey){four_bytes(data) << 32 | four_bytes(data + inner),
                          four_bytes(data + length - 4) << 32 | four_bytes(data + length - 4 - inner)};
    const unsigned char *bytes = (const unsigned char *)data;
    return (ShortKey){length ? (uint64_t)bytes[0] << 16 | (uint64_t)bytes[length / 2] << 8 | bytes[length - 1] : 0, 0};
}

typedef struct {
    Slice *texts;
    size_t count;
    ShortKey keys[UNIQUES_SPOTTED_MAX];
    uint16_t slots[1 << SLOT_BITS]; /* 0, or a place among the texts plus 1 */
} Uniques;

static inline size_t place_unique(Uniques *uniques, Slice text)
{
    ShortKey key = short_key(text);
    size_t slot = (key.head * 0x9e3779b97f4a7c15 + key.tail + text.length) * 0xbf58476d1ce4e5b9 >> (64 - SLOT_BITS);
    for (int probe = 0; probe < PROBES_MAX; probe++, slot = (slot + 1) % G_N_ELEMENTS(uniques->slots)) {
        size_t place = uniques->slots[slot];
        if (place-- == 0) {
            if (uniques->count < UNIQUES_SPOTTED_MAX) {
                uniques->keys[uniques->count] = key;
                uniques->slots[slot] = (uint16_t)(uniques->count + 1);
            }
            break;
        }
        if (uniques->keys[place].head == key.head && uniques->keys[place].tail == key.tail &&
            uniques->texts[place].length == text.length &&
            (text.length <= 16 || slice_equal(uniques->texts[place], text)))
            return place;
    }
    uniques->texts[uniques->count] = text;
    return uniques->count++;
}

size_t uniques_find(const Slice *texts, const uint8_t *nulls, size_t count, bool spots_repeats, Slice *uniques,
                    int64_t *places)
{
    Uniques found;
    found.texts = uniques;
    found.count = 0;
    memset(found.slots, 0, sizeof found.slots);
    for (size_t row = 0; row < count; row++) {
        if (nulls && nulls[row]) {
            places[row] = BATCH_ROWS;
        } else if (spots_repeats) {
            places[row] = (int64_t)place_unique(&found, texts[row]);
        } else {
            uniques[found.count] = texts[row];
            places[row] = (int64_t)found.count++;
        }
    }
    return found.count;
}
