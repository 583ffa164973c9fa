/* Rows that lie together are alike: files come in order of time, and an order's lines share a customer. So a group
 * counts once in each stretch of rows, and the groups that were not seen are estimated from those seen in just one or
 * two stretches (Chao's incidence estimator). That assumes even chances, so groups with popular values are
 * estimated apart from the others. It also misses most of a long tail of rare values, as skewed ids have; the growth
 * of their number is taken for a power law then, up to what the column can hold. */
#include "build/sample.h"

#include "aggregate/aggregate.h"
#include "aggregate/measure.h"
#include "base/cpu.h"

#include <math.h>
#include <xxhash.h>

enum {
    ROWS_MIN = 2048,
    ROWS_MAX = 32768,
    BLOCKS_MIN = 8,
    BLOCKS_MAX = 128,
    FLAT_BLOCKS_PER_SAMPLED = 64,
    STRETCHES_MIN = 8,
    STRETCHES_COUNTED = 4,
    STRATA = 8,
    FAMOUS_BITS = 2,
    FAMOUS_SHARE = 20,         /* an attribute is skewed if one row in so many has such a value */
    WORD_BYTES = 4,            /* what a count or a sum takes, packed */
    STATE_BYTES_PER_VALUE = 3, /* of a bitmap or a sketch */
    SKETCH_BYTES_MAX = 8192,
};

typedef struct {
    uint32_t key;
    uint16_t last_stretch; /* from 1; 0 in a free slot */
    uint16_t stretch_count;
} Slot;

struct Sample {
    const Stage *stage;
    const Attribute *attributes;
    size_t attribute_count;
    uint32_t **hashes;   /* for each attribute, of each row's value */
    uint8_t **fame;      /* likewise: 0, or the bits by which that value is more frequent than chance explains */
    double *tails;       /* for each attribute: how many times as many values it has as Chao's estimator gives */
    uint16_t *stretches; /* for each row */
    size_t size, capacity;
    uint64_t rows_seen, row_step, stretch_rows;
    double source_rows;

    uint32_t *keys; /* scratch, for each row */
    uint16_t *strata;
    Slot *slots;
    size_t slot_count;
};

static uint32_t hash_value(const Vector *vector, size_t row, uint64_t seed)
{
    if (vector_is_null(vector, row) || vector->type.kind == TYPE_NULL)
        return (uint32_t)seed;
    if (vector->type.kind == TYPE_TEXT)
        return (uint32_t)XXH3_64bits_withSeed(vector->texts[row].data, vector->texts[row].length, seed);
    int64_t bits = vector->wide ? (int64_t)vector->wides[row] : vector->integers[row];
    return (uint32_t)XXH3_64bits_withSeed(&bits, sizeof bits, seed);
}

/* A stretch never spans two blocks, which lie far apart: they would seem to share their groups with the next. */
static bool take_rows(void *context, const Vector *columns, size_t count, G_GNUC_UNUSED Error *error)
{
    Sample *sample = context;
    size_t row = (sample->row_step - sample->rows_seen % sample->row_step) % sample->row_step;
    uint16_t first_stretch = 1 + (sample->size ? sample->stretches[sample->size - 1] : 0);
    for (; row < count && sample->size < sample->capacity; row += sample->row_step, sample->size++) {
        for (size_t i = 0; i < sample->attribute_count; i++)
            sample->hashes[i][sample->size] = hash_value(&columns[i], row, i + 1);
        sample->stretches[sample->size] = (uint16_t)(first_stretch + row / sample->stretch_rows);
    }
    sample->rows_seen += count;
    return true;
}

/* About three times the root of the rows, which finds some dozens of repeats even in a cuboid an eighth as long. */
static size_t plan_sample(Sample *sample)
{
    const Stage *stage = sample->stage;
    uint64_t flat_blocks = stage->flat_rows / BATCH_ROWS + 1;
    uint64_t blocks = CLAMP(flat_blocks / FLAT_BLOCKS_PER_SAMPLED, BLOCKS_MIN, BLOCKS_MAX);
    uint64_t block_step = MAX(flat_blocks / blocks, 1), rows_read = stage->flat_rows / block_step;
    uint64_t wanted = CLAMP((uint64_t)(3 * sqrt((double)stage->flat_rows)), ROWS_MIN, ROWS_MAX);
    sample->row_step = rows_read / wanted | 1; /* odd, so as not to fall in with a period of the rows */
    sample->stretch_rows = block_step > 1 ? BATCH_ROWS : MAX(rows_read / STRETCHES_MIN, 1);
    sample->capacity = 2 * wanted;
    return block_step;
}

/* Free, or the key's own. */
static Slot *find_slot(const Sample *sample, uint32_t key)
{
    size_t mask = sample->slot_count - 1, index = key & mask;
    while (sample->slots[index].last_stretch && sample->slots[index].key != key)
        index = (index + 1) & mask;
    return &sample->slots[index];
}

static uint8_t *measure_fame(const Sample *sample, const uint32_t *hashes)
{
    memset(sample->slots, 0, sample->slot_count * sizeof *sample->slots);
    size_t value_count = 0;
    for (size_t row = 0; row < sample->size; row++) {
        Slot *slot = find_slot(sample, hashes[row]);
        value_count += !slot->last_stretch;
        *slot = (Slot){hashes[row], 1, slot->stretch_count + 1};
    }
    size_t unusual = 2 * sample->size / MAX(value_count, 1) + 2;
    uint8_t *fame = ARENA_ARRAY(sample->stage->arena, uint8_t, sample->size);
    for (size_t row = 0; row < sample->size; row++)
        fame[row] = (uint8_t)(g_bit_storage(2 * (find_slot(sample, hashes[row])->stretch_count / unusual)) - 1);
    return fame;
}

VECTORIZED static void add_attribute(const Sample *sample, size_t attribute)
{
    const uint32_t *restrict hashes = sample->hashes[attribute];
    const uint8_t *restrict fame = sample->fame[attribute];
    uint32_t *restrict keys = sample->keys;
    uint16_t *restrict strata = sample->strata;
    for (size_t row = 0, count = sample->size; row < count; row++) {
        keys[row] += hashes[row];
        strata[row] += fame[row];
    }
}

/* From how many groups were seen in at least one, two, three and four stretches. */
static double estimate_stratum(const Sample *sample, const double at_least[STRETCHES_COUNTED])
{
    double once = at_least[0] - at_least[1], twice = at_least[1] - at_least[2];
    /* More triples than even chances would give mean a few popular groups, which account for some pairs too. */
    double surplus = fmax(at_least[2] - at_least[3] - 2 * twice * twice / (3 * once + 1), 0);
    double unseen = once * (once - 1) / (2 * (fmax(twice - 3 * surplus, twice / 4) + 1));
    double further_samples = sample->source_rows / (double)MAX(sample->size, 1) - 1;
    return at_least[0] + (unseen > 0 ? unseen * -expm1(-further_samples * once / unseen) : 0);
}

static double estimate_groups(Sample *sample, const size_t *positions, size_t count, size_t skipped)
{
    memset(sample->keys, 0, sample->size * sizeof *sample->keys);
    memset(sample->strata, 0, sample->size * sizeof *sample->strata);
    memset(sample->slots, 0, sample->slot_count * sizeof *sample->slots);
    for (size_t i = 0; i < count; i++) {
        if (i != skipped)
            add_attribute(sample, positions[i]);
    }
    double at_least[STRATA][STRETCHES_COUNTED] = {0};
    for (size_t row = 0; row < sample->size; row++) {
        Slot *slot = find_slot(sample, sample->keys[row]);
        if (slot->last_stretch == sample->stretches[row] || slot->stretch_count == STRETCHES_COUNTED)
            continue;
        at_least[MIN(sample->strata[row], STRATA - 1)][slot->stretch_count]++;
        *slot = (Slot){sample->keys[row], sample->stretches[row], slot->stretch_count + 1};
    }
    double groups = 0;
    for (size_t i = 0; i < STRATA; i++)
        groups += estimate_stratum(sample, at_least[i]);
    return groups;
}

/* How many values it can have, by its dictionary or the flat table's bounds; infinite if they do not tell. */
static double value_limit(const Sample *sample, Attribute attribute)
{
    const Cube *cube = sample->stage->cube;
    const Field *field = &cube->fields[attribute.field];
    if (field->dictionary && !field->expr)
        return (double)dictionary_count(field->dictionary) + 1;
    if (attribute.field >= cube->flat.held_count || cube->flat.run_count == 0)
        return INFINITY;
    Bounds bounds = table_bounds(cube->flat.runs[0], attribute.field);
    for (size_t i = 1; i < cube->flat.run_count; i++)
        bounds = bounds_unite(bounds, table_bounds(cube->flat.runs[i], attribute.field));
    double span = MAX((double)bounds.max - (double)bounds.min, 0);
    if (attribute.grain == GRAIN_NONE)
        return span / (double)bounds.stride + 2;
    double unit_us = field->type.kind == TYPE_DATE ? DAY_US : 1;
    return span * unit_us / (double)calendar_add(0, attribute.grain, 1) + 2;
}

/* A sample cannot tell where the tail ends. With no limit in reach, the truth lies between the two estimates. */
static double measure_tail(Sample *sample, size_t position)
{
    size_t famous = 0;
    for (size_t row = 0; row < sample->size; row++)
        famous += sample->fame[position][row] >= FAMOUS_BITS;
    if (sample->attributes[position].grain != GRAIN_NONE || famous * FAMOUS_SHARE <= sample->size)
        return 1;
    double least = estimate_groups(sample, &position, 1, SIZE_MAX), seen = 0, once = 0;
    for (const Slot *slot = sample->slots; slot < sample->slots + sample->slot_count; slot++) {
        seen += slot->stretch_count > 0;
        once += slot->stretch_count == 1;
    }
    double most = seen * pow(sample->source_rows / (double)sample->size, once / seen);
    double limit = value_limit(sample, sample->attributes[position]);
    return fmax((limit < most ? limit : sqrt(least * most)) / least, 1);
}

Sample *sample_take(const Stage *stage, const Attribute *attributes, size_t count, Error *error)
{
    Arena *arena = stage->arena;
    Sample *sample = ARENA_NEW(arena, Sample, 1);
    *sample = (Sample){.stage = stage, .attributes = attributes, .attribute_count = count};
    Scan scan = {.relation = &stage->cube->flat, .filter = stage->cube->row_filter, .task = stage->job->task};
    scan.sample_step = plan_sample(sample);
    const Expr **columns = ARENA_ARRAY(arena, const Expr *, count);
    sample->hashes = ARENA_ARRAY(arena, uint32_t *, count);
    for (size_t i = 0; i < count; i++) {
        columns[i] = shape_key_expr(stage, &(Shape){.time_grain = attributes[i].grain}, attributes[i].field);
        sample->hashes[i] = ARENA_ARRAY(arena, uint32_t, sample->capacity);
    }
    sample->stretches = ARENA_ARRAY(arena, uint16_t, sample->capacity);
    if (!scan_rows(&scan, &(Selection){columns, count, UINT64_MAX, .sink = {take_rows, sample}}, error))
        return NULL;
    double passed = (double)sample->rows_seen;
    sample->source_rows =
        scan.sample_step > 1 ? MIN(passed * (double)scan.sample_step, (double)stage->flat_rows) : passed;
    sample->keys = ARENA_ARRAY(arena, uint32_t, sample->size);
    sample->slot_count = (size_t)1 << g_bit_storage(2 * sample->size);
    sample->slots = ARENA_ARRAY(arena, Slot, sample->slot_count);
    sample->strata = ARENA_ARRAY(arena, uint16_t, sample->size);
    sample->fame = ARENA_ARRAY(arena, uint8_t *, count);
    for (size_t i = 0; i < count; i++)
        sample->fame[i] = measure_fame(sample, sample->hashes[i]);
    sample->tails = ARENA_ARRAY(arena, double, count);
    for (size_t i = 0; i < count; i++)
        sample->tails[i] = measure_tail(sample, i);
    return sample;
}

static Attribute attribute_of(const Stage *stage, const Shape *shape, size_t key)
{
    uint32_t field = shape->keys[key];
    return (Attribute){field,
                       stage->cube->has_time && field == stage->cube->time_field ? shape->time_grain : GRAIN_NONE};
}

static size_t find_attribute(const Attribute *attributes, size_t count, Attribute wanted)
{
    size_t position = 0;
    while (position < count &&
           (attributes[position].field != wanted.field || attributes[position].grain != wanted.grain))
        position++;
    return position;
}

Sample *sample_take_keys(const Stage *stage, Shapes shapes, Error *error)
{
    Attribute *attributes = NULL;
    size_t count = 0;
    for (size_t i = 0; i < shapes.count; i++) {
        for (size_t key = 0; key < shapes.items[i].key_count; key++) {
            Attribute attribute = attribute_of(stage, &shapes.items[i], key);
            if (find_attribute(attributes, count, attribute) == count)
                ARENA_PUSH(stage->arena, attributes, count, attribute);
        }
    }
    return sample_take(stage, attributes, count, error);
}

size_t sample_size(const Sample *sample)
{
    return sample->size;
}

double sample_source_rows(const Sample *sample)
{
    return sample->source_rows;
}

double sample_groups(Sample *sample, const size_t *positions, size_t count)
{
    double groups = estimate_groups(sample, positions, count, SIZE_MAX), buckets = INFINITY;
    double tail = 1;
    size_t time = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        tail = fmax(tail, sample->tails[positions[i]]);
        if (sample->attributes[positions[i]].grain != GRAIN_NONE)
            time = i;
    }
    /* Stretches of rows in order of time share no bucket, however few buckets there are. */
    if (time != SIZE_MAX)
        buckets = value_limit(sample, sample->attributes[positions[time]]);
    if (buckets < groups)
        groups = fmin(groups, buckets * estimate_groups(sample, positions, count, time));
    /* Further groups come from the rows that are not yet groups of their own. */
    double rows = MAX(sample->source_rows, 1);
    groups = CLAMP(groups, 1, rows);
    return groups * tail / (1 + groups / rows * (tail - 1));
}

double sample_shape_rows(Sample *sample, const Shape *shape)
{
    g_autofree size_t *positions = g_new(size_t, shape->key_count + 1);
    for (size_t i = 0; i < shape->key_count; i++)
        positions[i] =
            find_attribute(sample->attributes, sample->attribute_count, attribute_of(sample->stage, shape, i));
    return sample_groups(sample, positions, shape->key_count);
}

bool sample_determines(Sample *sample, size_t determinant, size_t dependent)
{
    const uint32_t *keys = sample->hashes[determinant], *values = sample->hashes[dependent];
    memset(sample->slots, 0, sample->slot_count * sizeof *sample->slots);
    size_t confirmations = 0;
    for (size_t row = 0; row < sample->size; row++) {
        Slot *slot = find_slot(sample, keys[row]);
        if (slot->last_stretch && slot->stretch_count != (uint16_t)values[row])
            return false;
        confirmations += slot->last_stretch != 0;
        *slot = (Slot){keys[row], 1, (uint16_t)values[row]};
    }
    return confirmations >= sample->size / 8;
}

double sample_shape_bytes(const Sample *sample, const Shape *shape, double rows)
{
    /* Sorted keys take about the bits that number the rows. */
    double row_bytes = log2(rows + 1) / CHAR_BIT;
    for (size_t i = 0; i < shape->aggregate_count; i++) {
        const Expr *aggregate = shape->aggregates[i];
        double all_values_bytes = STATE_BYTES_PER_VALUE * sample->source_rows / rows;
        row_bytes += WORD_BYTES;
        if (aggregate->aggregate == AGGREGATE_COUNT_DISTINCT)
            row_bytes += 2 * WORD_BYTES + all_values_bytes;
        else if (measure_find(aggregate))
            row_bytes += 2 * WORD_BYTES + MIN(all_values_bytes, SKETCH_BYTES_MAX);
    }
    return rows * row_bytes;
}
