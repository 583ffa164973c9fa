/* Percentiles from a histogram of the floats' codes, less as few of their low bits as leaves BINS_MAX bins. So it is
 * exact up to that many different values, and the same however the rows were split and merged.
 *
 * Bytes: the bits dropped; if any were, the least and the greatest code; then each bin's gap and count. */
#include "aggregate/measure_parts.h"

#include <math.h>

enum { BINS_MAX = 4096, SLOT_BITS = 14, FEW_VALUES = 256 };

typedef struct {
    Codes keys; /* codes without their dropped bits */
    int64_t *counts;
    unsigned dropped_bits;
    int64_t min, max;
    uint16_t *slots; /* a hash table of each bin's place plus 1; NULL while there are few values, which may repeat */
} Histogram;

/* `value_count` need only be an upper bound. */
static Histogram histogram_new(const MeasureCall *call, size_t value_count)
{
    size_t room = MIN(value_count, BINS_MAX) + 1;
    return (Histogram){
        .keys.items = ARENA_ARRAY(call->scratch, int64_t, room),
        .counts = ARENA_ARRAY(call->scratch, int64_t, room),
        .min = INT64_MAX,
        .max = INT64_MIN,
        .slots = value_count > FEW_VALUES ? ARENA_NEW(call->scratch, uint16_t, 1 << SLOT_BITS) : NULL,
    };
}

static inline void add_to_bin(Histogram *histogram, int64_t key, int64_t count)
{
    if (histogram->slots) {
        size_t slot = ((uint64_t)key ^ (uint64_t)key >> 32) * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);
        for (size_t place; (place = histogram->slots[slot]); slot = (slot + 1) % (1 << SLOT_BITS)) {
            if (histogram->keys.items[place - 1] == key) {
                histogram->counts[place - 1] = (int64_t)((uint64_t)histogram->counts[place - 1] + (uint64_t)count);
                return;
            }
        }
        histogram->slots[slot] = (uint16_t)(histogram->keys.count + 1);
    }
    histogram->keys.items[histogram->keys.count] = key;
    histogram->counts[histogram->keys.count++] = count;
}

static void drop_bits(Histogram *histogram, unsigned bits)
{
    size_t count = histogram->keys.count;
    histogram->keys.count = 0;
    histogram->dropped_bits += bits;
    if (histogram->slots)
        memset(histogram->slots, 0, sizeof *histogram->slots << SLOT_BITS);
    for (size_t i = 0; i < count; i++)
        add_to_bin(histogram, histogram->keys.items[i] >> bits, histogram->counts[i]);
}

/* Jumps to the next bit whose loss joins two bins, which takes a sort but saves dozens of passes. */
static bool coarsen(const MeasureCall *call, Histogram *histogram, Error *error)
{
    const int64_t *keys = histogram->keys.items;
    uint64_t closest = UINT64_MAX;
    if (!codes_sort(call, histogram->keys, histogram->counts, error))
        return false;
    for (size_t i = 1; i < histogram->keys.count; i++)
        closest = MIN(closest, (uint64_t)(keys[i] ^ keys[i - 1]));
    drop_bits(histogram, 64 - (unsigned)__builtin_clzll(closest));
    return true;
}

static inline bool add(const MeasureCall *call, Histogram *histogram, int64_t code, int64_t count, Error *error)
{
    add_to_bin(histogram, code >> histogram->dropped_bits, count);
    return histogram->keys.count <= BINS_MAX || coarsen(call, histogram, error);
}

static void widen_range(Histogram *histogram, int64_t code)
{
    histogram->min = MIN(histogram->min, code);
    histogram->max = MAX(histogram->max, code);
}

static bool keep_histogram(const MeasureCall *call, const Histogram *histogram, Slice *state, Error *error)
{
    const int64_t *keys = histogram->keys.items;
    size_t count = histogram->keys.count;
    if (!codes_sort(call, histogram->keys, histogram->counts, error))
        return false;
    char *start = arena_alloc(call->scratch, (2 * count + 3) * VARINT_BYTES_MAX);
    char *out = varint_put(start, histogram->dropped_bits);
    if (histogram->dropped_bits)
        out = varint_put_signed(varint_put_signed(out, histogram->min), histogram->max);
    uint64_t previous = 0, total = 0;
    for (size_t i = 0; i < count; i++) {
        total += (uint64_t)histogram->counts[i];
        if (i + 1 < count && keys[i + 1] == keys[i])
            continue;
        out = varint_put(varint_put(out, (uint64_t)keys[i] - previous), total);
        previous = (uint64_t)keys[i];
        total = 0;
    }
    return measure_keep(call, (Slice){start, (size_t)(out - start)}, state, error);
}

static bool reduce(const MeasureCall *call, const MeasureInput *inputs, size_t count, Slice *state, Error *error)
{
    Histogram histogram = histogram_new(call, count);
    for (size_t row = 0; row < count; row++) {
        widen_range(&histogram, inputs->codes[row]);
        if (!add(call, &histogram, inputs->codes[row], 1, error))
            return false;
    }
    return keep_histogram(call, &histogram, state, error);
}

static bool add_state(const MeasureCall *call, Histogram *histogram, Slice state, Error *error)
{
    unsigned dropped_bits = varint_take(&state) % 64;
    if (dropped_bits) {
        widen_range(histogram, varint_take_signed(&state));
        widen_range(histogram, varint_take_signed(&state));
    }
    if (dropped_bits > histogram->dropped_bits)
        drop_bits(histogram, dropped_bits - histogram->dropped_bits);
    for (uint64_t key = 0; state.length;) {
        key += varint_take(&state);
        if (!dropped_bits)
            widen_range(histogram, (int64_t)key);
        if (!add(call, histogram, (int64_t)(key << dropped_bits), (int64_t)varint_take(&state), error))
            return false;
    }
    return true;
}

static bool unite(const MeasureCall *call, const Slice *states, size_t count, Histogram *histogram, Error *error)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += states[i].length;
    *histogram = histogram_new(call, bytes / 2);
    for (size_t i = 0; i < count; i++)
        if ((i % 256 == 255 && !task_check(call->task, error)) || !add_state(call, histogram, states[i], error))
            return false;
    return true;
}

static bool merge(const MeasureCall *call, const Slice *states, size_t count, Slice *state, Error *error)
{
    Histogram histogram;
    return unite(call, states, count, &histogram, error) && keep_histogram(call, &histogram, state, error);
}

static double interpolate(double from, double to, double share)
{
    return share == 0 || from == to ? from
           : isfinite(to - from)    ? from + (to - from) * share
                                    : from * (1 - share) + to * share;
}

/* Ranks count from 0. A bin's values are taken to be evenly spread. */
static double value_at(const Histogram *histogram, uint64_t rank, uint64_t total)
{
    if (rank == 0 || rank >= total - 1)
        return float_from_code(rank ? histogram->max : histogram->min);
    size_t bin = 0;
    for (; rank >= (uint64_t)histogram->counts[bin]; bin++)
        rank -= (uint64_t)histogram->counts[bin];
    int64_t first = (int64_t)((uint64_t)histogram->keys.items[bin] << histogram->dropped_bits);
    int64_t last = first | (int64_t)((1ULL << histogram->dropped_bits) - 1);
    return interpolate(float_from_code(MAX(first, histogram->min)), float_from_code(MIN(last, histogram->max)),
                       ((double)rank + 0.5) / (double)histogram->counts[bin]);
}

/* As SQL's percentile_cont. */
static bool finish(const MeasureCall *call, const Slice *states, size_t count, Value *value, Error *error)
{
    Histogram histogram;
    if (!unite(call, states, count, &histogram, error) || !codes_sort(call, histogram.keys, histogram.counts, error))
        return false;
    uint64_t total = 0;
    for (size_t bin = 0; bin < histogram.keys.count; bin++)
        total += (uint64_t)histogram.counts[bin];
    *value = (Value){.type = call->aggregate->type, .is_null = total == 0};
    if (total) {
        double place = call->aggregate->args[1]->value.real * (double)(total - 1);
        uint64_t rank = (uint64_t)place;
        value->real =
            interpolate(value_at(&histogram, rank, total), value_at(&histogram, rank + 1, total), place - (double)rank);
    }
    return true;
}

const Measure MEASURE_PERCENTILE = {.input_count = 1, .reduce = reduce, .merge = merge, .finish = finish};
