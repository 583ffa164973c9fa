/* Approximate distinct counts. A state is an exact set of up to EXACT_ITEMS_MAX items, and past that a 0, with which
 * no set of items starts, and HyperLogLog's registers. A text's item is the hash of its bytes, so that the estimate
 * depends on the values alone. */
#include "aggregate/measure_parts.h"

#include "base/cpu.h"

#include <math.h>

enum { EXACT_ITEMS_MAX = 2048, INDEX_BITS = 14, REGISTER_COUNT = 1 << INDEX_BITS, RANK_MAX = 64 - INDEX_BITS + 1 };

typedef struct {
    uint8_t zero;
    uint8_t registers[REGISTER_COUNT];
} Sketch;

/* SplitMix64's finalizer. */
static uint64_t scramble(uint64_t bits)
{
    bits += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static void add_items(Sketch *sketch, Codes items)
{
    for (size_t i = 0; i < items.count; i++) {
        uint64_t hash = scramble((uint64_t)items.items[i]);
        uint8_t rank = (uint8_t)(__builtin_clzll(hash << INDEX_BITS | 1U << (INDEX_BITS - 1)) + 1);
        uint8_t *slot = &sketch->registers[hash >> (64 - INDEX_BITS)];
        *slot = MAX(*slot, rank);
    }
}

VECTORIZED static void add_registers(uint8_t *restrict registers, const uint8_t *others)
{
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers[i] = MAX(registers[i], others[i]);
}

VECTORIZED static size_t count_used_registers(const Sketch *sketch)
{
    unsigned count = 0;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        count += sketch->registers[i] != 0;
    return count;
}

/* Otmar Ertl's estimator, which needs no table of biases. Its term for full registers is nil with 64-bit hashes. */
static uint64_t estimate(const Sketch *sketch)
{
    uint32_t counts[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        counts[sketch->registers[i]]++;
    double sum = 0, empty_share = (double)counts[0] / REGISTER_COUNT, correction = empty_share;
    for (int rank = RANK_MAX; rank > 0; rank--)
        sum = (sum + counts[rank]) / 2;
    for (int power = 0; power < 32; power++) {
        empty_share *= empty_share;
        correction += ldexp(empty_share, power);
    }
    return (uint64_t)llround(0.5 / M_LN2 * REGISTER_COUNT * REGISTER_COUNT / (sum + REGISTER_COUNT * correction));
}

static bool hash_texts(const MeasureCall *call, const Dictionary *dictionary, Codes codes, Error *error)
{
    uint64_t hashes[BATCH_ROWS];
    for (size_t first = 0; first < codes.count; first += BATCH_ROWS) {
        size_t part = MIN(codes.count - first, BATCH_ROWS);
        if ((first && !task_check(call->task, error)) ||
            !dictionary_digest(dictionary, DIGEST_HASH, codes.items + first, part, hashes, error))
            return false;
        memcpy(codes.items + first, hashes, part * sizeof *hashes);
    }
    return true;
}

/* Makes a state in the scratch. `sketch` is NULL or already holds too many items to be exact. */
static bool make_state(const MeasureCall *call, Sketch *sketch, Codes items, Slice *state, Error *error)
{
    bool may_be_exact = !sketch;
    if (!sketch && items.count > EXACT_ITEMS_MAX)
        sketch = ARENA_NEW(call->scratch, Sketch, 1);
    if (sketch) {
        add_items(sketch, items);
        *state = (Slice){(const char *)sketch, sizeof *sketch};
        if (!may_be_exact || count_used_registers(sketch) > EXACT_ITEMS_MAX)
            return true;
    }
    return codes_sort_unique(call, &items, error) &&
           (items.count > EXACT_ITEMS_MAX || codeset_encode(call, items, state, error));
}

static bool reduce(const MeasureCall *call, const MeasureInput *inputs, size_t count, Slice *state, Error *error)
{
    Codes items = {inputs->codes, count};
    Slice made = {0};
    return (!inputs->dictionary || hash_texts(call, inputs->dictionary, items, error)) &&
           make_state(call, NULL, items, &made, error) && measure_keep(call, made, state, error);
}

static bool is_sketch(Slice state)
{
    return state.length == sizeof(Sketch) && state.data[0] == 0;
}

/* Leaves `sketch` NULL if every state is exact. */
static bool unite(const MeasureCall *call, const Slice *states, size_t count, Sketch **sketch, Codes *items,
                  Error *error)
{
    Slice *sets = SCRATCH_ARRAY(call, Slice, count, error);
    size_t set_count = 0;
    for (size_t i = 0; sets && i < count; i++) {
        if (!is_sketch(states[i])) {
            sets[set_count++] = states[i];
            continue;
        }
        if (!*sketch)
            *sketch = ARENA_NEW(call->scratch, Sketch, 1);
        add_registers((*sketch)->registers, ((const Sketch *)states[i].data)->registers);
    }
    return sets && codeset_unite(call, sets, set_count, items, error);
}

static bool combine(const MeasureCall *call, const Slice *states, size_t count, Slice *state, Error *error)
{
    Sketch *sketch = NULL;
    Codes items;
    return unite(call, states, count, &sketch, &items, error) && make_state(call, sketch, items, state, error);
}

static bool merge(const MeasureCall *call, const Slice *states, size_t count, Slice *state, Error *error)
{
    Slice made = {0};
    return combine(call, states, count, &made, error) && measure_keep(call, made, state, error);
}

static bool finish(const MeasureCall *call, const Slice *states, size_t count, Value *value, Error *error)
{
    Slice state = count ? states[0] : (Slice){0};
    uint64_t result = 0;
    if (count > 1 && !combine(call, states, count, &state, error))
        return false;
    if (is_sketch(state))
        result = estimate((const Sketch *)state.data);
    else if (!codeset_count(call, &state, 1, &result, error))
        return false;
    *value = measure_integer(call, result);
    return true;
}

const Measure MEASURE_APPROX_DISTINCT = {.input_count = 1,
                                         .ignores_repeats = true,
                                         .stores_value = true,
                                         .takes_hashes = true,
                                         .reduce = reduce,
                                         .merge = merge,
                                         .finish = finish};
