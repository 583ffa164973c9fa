/* The heaviest values by the sum of a weight. A state keeps many more than were asked for, and a bound on the weight
 * of any that it dropped: its slack. A value's true weight is within the slack plus its own excess, which is never
 * positive, of the weight that is known.
 *
 * Bytes: the slack; then each value's length, bytes, weight and excess. */
#include "aggregate/measure_parts.h"

#include "base/format.h"
#include "store/text_order.h"

#include <math.h>
#include <stdlib.h>

enum { KEPT_FOR_EACH_ASKED = 50, KEPT_MIN = 1000, PENDING_FOR_EACH_KEPT = 64, AMOUNT_BYTES_MAX = 2 * VARINT_BYTES_MAX };

typedef union {
    Int128 exact;
    double real;
    unsigned __int128 bits;
} Amount;

typedef struct {
    Slice key; /* a text, or a code in bytes that sort as it does */
    Amount weight, excess;
} Entry;

typedef struct {
    const MeasureCall *call;
    bool is_real;
    Amount slack;
    Buffer entries;
} Ranking;

static Ranking ranking_new(const MeasureCall *call)
{
    return (Ranking){call, call->aggregate->args[1]->type.kind == TYPE_FLOAT, {0}, {.budget = task_budget(call->task)}};
}

static void ranking_clear(Ranking *ranking)
{
    buffer_clear(&ranking->entries);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ranking, ranking_clear)

static Entry *entries_of(const Ranking *ranking)
{
    return (Entry *)ranking->entries.data;
}

static size_t count_of(const Ranking *ranking)
{
    return ranking->entries.length / sizeof(Entry);
}

static size_t asked_count(const MeasureCall *call)
{
    return (size_t)call->aggregate->args[2]->value.integer;
}

static size_t kept_count(const MeasureCall *call)
{
    return MAX(asked_count(call) * KEPT_FOR_EACH_ASKED, KEPT_MIN);
}

/* a + b * sign */
static Amount add(const Ranking *ranking, Amount a, Amount b, int sign)
{
    if (ranking->is_real)
        a.real += b.real * sign;
    else
        a.bits += b.bits * (unsigned __int128)sign;
    return a;
}

static int compare(const Ranking *ranking, Amount a, Amount b)
{
    return ranking->is_real ? (a.real > b.real) - (a.real < b.real) : (a.exact > b.exact) - (a.exact < b.exact);
}

static Amount greater(const Ranking *ranking, Amount a, Amount b)
{
    return compare(ranking, a, b) > 0 ? a : b;
}

static char *put_amount(char *out, Amount amount)
{
    int64_t low = (int64_t)amount.exact;
    return varint_put_signed(varint_put_signed(out, low), (int64_t)((amount.bits - (unsigned __int128)low) >> 64));
}

static Amount take_amount(Slice *bytes)
{
    int64_t low = varint_take_signed(bytes);
    return (Amount){.bits = ((unsigned __int128)varint_take_signed(bytes) << 64) + (unsigned __int128)low};
}

/* Makes the slack cover the entries that are dropped, without changing the bounds of the others. */
static void widen_slack(Ranking *ranking, Entry *kept, size_t count, const int64_t *dropped, size_t dropped_count)
{
    Amount growth = {0};
    for (size_t i = 0; i < dropped_count; i++) {
        const Entry *entry = &entries_of(ranking)[dropped[i]];
        Amount reach = add(ranking, entry->excess, entry->weight, compare(ranking, entry->weight, (Amount){0}));
        growth = greater(ranking, growth, reach);
    }
    ranking->slack = add(ranking, ranking->slack, growth, 1);
    for (size_t i = 0; i < count; i++)
        kept[i].excess = add(ranking, kept[i].excess, growth, -1);
}

/* The entries are taken from `other`. */
static void replace_entries(Ranking *ranking, Buffer *other)
{
    buffer_clear(&ranking->entries);
    ranking->entries = *other;
    *other = (Buffer){0};
}

static bool trim(Ranking *ranking, size_t limit, Error *error)
{
    size_t count = count_of(ranking);
    if (count <= limit)
        return true;
    g_auto(Buffer) kept = {.budget = ranking->entries.budget};
    AUTO_MEMORY int64_t *keys = memory_alloc_unzeroed(kept.budget, 2 * count * sizeof *keys, error);
    if (!keys)
        return false;
    int64_t *order = keys + count;
    for (size_t i = 0; i < count; i++) {
        Amount weight = entries_of(ranking)[i].weight;
        keys[i] = float_to_code(ranking->is_real ? -weight.real : -(double)weight.exact);
        order[i] = (int64_t)i;
    }
    if (!codes_sort(ranking->call, (Codes){keys, count}, order, error))
        return false;
    for (size_t i = 0; i < limit; i++)
        if (!buffer_append(&kept, &entries_of(ranking)[order[i]], sizeof(Entry), error))
            return false;
    widen_slack(ranking, (Entry *)kept.data, limit, order + limit, count - limit);
    replace_entries(ranking, &kept);
    return true;
}

static bool keep_ranking(const Ranking *ranking, Slice *state, Error *error)
{
    size_t bytes = AMOUNT_BYTES_MAX;
    for (size_t i = 0; i < count_of(ranking); i++)
        bytes += VARINT_BYTES_MAX + entries_of(ranking)[i].key.length + (size_t)2 * AMOUNT_BYTES_MAX;
    char *start = SCRATCH_ARRAY(ranking->call, char, bytes, error);
    if (!start)
        return false;
    char *out = put_amount(start, ranking->slack);
    for (size_t i = 0; i < count_of(ranking); i++) {
        const Entry *entry = &entries_of(ranking)[i];
        out = mempcpy(varint_put(out, entry->key.length), entry->key.data, entry->key.length);
        out = put_amount(put_amount(out, entry->weight), entry->excess);
    }
    return measure_keep(ranking->call, (Slice){start, (size_t)(out - start)}, state, error);
}

/* Each key so far is a code where it lies in the input. */
static bool spell_keys(const Ranking *ranking, const Dictionary *dictionary, Error *error)
{
    for (size_t i = 0; i < count_of(ranking); i++) {
        Slice *key = &entries_of(ranking)[i].key;
        int64_t *code = (int64_t *)key->data;
        if (!dictionary)
            *code = GINT64_TO_BE(*code ^ INT64_MIN);
        else if (!dictionary_decode(dictionary, code, NULL, 1, key, error))
            return false;
    }
    return true;
}

static bool reduce(const MeasureCall *call, const MeasureInput *inputs, size_t count, Slice *state, Error *error)
{
    g_auto(Ranking) ranking = ranking_new(call);
    int64_t *codes = inputs[0].codes, *weights = inputs[1].codes;
    if (!codes_sort(call, (Codes){codes, count}, weights, error))
        return false;
    for (size_t row = 0; row < count;) {
        Entry entry = {.key = {(const char *)&codes[row], sizeof *codes}};
        for (int64_t code = codes[row]; row < count && codes[row] == code; row++) {
            if (ranking.is_real)
                entry.weight.real += float_from_code(weights[row]);
            else
                entry.weight.exact += weights[row];
        }
        if (!buffer_append(&ranking.entries, &entry, sizeof entry, error))
            return false;
    }
    return trim(&ranking, kept_count(call), error) && spell_keys(&ranking, inputs[0].dictionary, error) &&
           keep_ranking(&ranking, state, error);
}

static bool join_equal_keys(Ranking *ranking, Error *error)
{
    size_t count = count_of(ranking);
    g_auto(Buffer) joined = {.budget = ranking->entries.budget};
    AUTO_MEMORY Slice *keys = memory_alloc_unzeroed(joined.budget, count * sizeof *keys, error);
    for (size_t i = 0; keys && i < count; i++)
        keys[i] = entries_of(ranking)[i].key;
    AUTO_MEMORY uint32_t *order = keys ? text_order(keys, count, joined.budget, ranking->call->task, error) : NULL;
    if (!order)
        return false;
    for (size_t i = 0; i < count;) {
        Entry entry = entries_of(ranking)[order[i]];
        for (i++; i < count && slice_equal(keys[order[i]], entry.key); i++) {
            entry.weight = add(ranking, entry.weight, entries_of(ranking)[order[i]].weight, 1);
            entry.excess = add(ranking, entry.excess, entries_of(ranking)[order[i]].excess, 1);
        }
        if (!buffer_append(&joined, &entry, sizeof entry, error))
            return false;
    }
    replace_entries(ranking, &joined);
    return task_check(ranking->call->task, error);
}

static bool add_state(Ranking *ranking, Slice state, Error *error)
{
    ranking->slack = add(ranking, ranking->slack, take_amount(&state), 1);
    while (state.length) {
        Entry entry = {.key = slice_take(&state, varint_take(&state))};
        entry.weight = take_amount(&state);
        entry.excess = take_amount(&state);
        if (!buffer_append(&ranking->entries, &entry, sizeof entry, error))
            return false;
    }
    return true;
}

/* Leaves them to be trimmed. */
static bool unite(Ranking *ranking, const Slice *states, size_t count, Error *error)
{
    size_t pending_limit = kept_count(ranking->call) * PENDING_FOR_EACH_KEPT;
    for (size_t i = 0; i < count; i++) {
        if (!add_state(ranking, states[i], error))
            return false;
        if (count_of(ranking) > pending_limit &&
            !(join_equal_keys(ranking, error) && trim(ranking, pending_limit / 4, error)))
            return false;
    }
    return count < 2 || join_equal_keys(ranking, error);
}

static bool merge(const MeasureCall *call, const Slice *states, size_t count, Slice *state, Error *error)
{
    g_auto(Ranking) ranking = ranking_new(call);
    return unite(&ranking, states, count, error) && trim(&ranking, kept_count(call), error) &&
           keep_ranking(&ranking, state, error);
}

static int compare_entries(const void *left, const void *right, void *ranking)
{
    const Entry *a = left, *b = right;
    int order = compare(ranking, b->weight, a->weight);
    return order ? order : slice_compare(a->key, b->key);
}

static Value value_of_key(Type type, Slice key)
{
    if (type.kind == TYPE_TEXT)
        return (Value){.type = type, .text = key};
    int64_t code = 0;
    memcpy(&code, key.data, MIN(key.length, sizeof code));
    code = GINT64_FROM_BE(code) ^ INT64_MIN;
    return type.kind == TYPE_FLOAT ? (Value){.type = type, .real = float_from_code(code)}
                                   : (Value){.type = type, .integer = code};
}

static Value value_of_amount(Type type, Amount amount)
{
    return type.kind == TYPE_FLOAT ? (Value){.type = type, .real = amount.real}
                                   : (Value){.type = type, .integer = amount.exact};
}

static bool append_member(Buffer *json, const char *prefix, Value value, Error *error)
{
    char room[FORMAT_MAX];
    Slice text = format_value(room, value);
    TypeKind kind = value.type.kind;
    bool is_bare = kind == TYPE_FLOAT ? isfinite(value.real) : kind == TYPE_BOOL || type_is_exact(value.type);
    return buffer_append(json, prefix, strlen(prefix), error) &&
           (is_bare ? buffer_append(json, text.data, text.length, error) : format_json_string(json, text, error));
}

/* The most that a value which is not shown may weigh. The entries are in order, and some were dropped. */
static Amount bound_unshown(const Ranking *ranking)
{
    Amount most = {0};
    for (size_t i = asked_count(ranking->call); i < count_of(ranking); i++)
        most = greater(ranking, most, add(ranking, entries_of(ranking)[i].weight, entries_of(ranking)[i].excess, 1));
    return add(ranking, most, ranking->slack, 1);
}

/* Its error also covers by how much `unshown` exceeds it, so that an error of 0 vouches for its place. */
static bool append_entry(const Ranking *ranking, size_t place, const Amount *unshown, Buffer *json, Error *error)
{
    const Expr *const *args = ranking->call->aggregate->args;
    const Entry *entry = &entries_of(ranking)[place];
    Amount bound = add(ranking, ranking->slack, entry->excess, 1);
    if (unshown)
        bound = greater(ranking, bound, add(ranking, *unshown, entry->weight, -1));
    if (ranking->is_real)
        bound.real = fabs(bound.real); /* rounding may have left it a little below 0 */
    return append_member(json, place ? "},{\"value\":" : "[{\"value\":", value_of_key(args[0]->type, entry->key),
                         error) &&
           append_member(json, ",\"weight\":", value_of_amount(args[1]->type, entry->weight), error) &&
           append_member(json, ",\"error\":", value_of_amount(args[1]->type, bound), error);
}

static bool finish(const MeasureCall *call, const Slice *states, size_t count, Value *value, Error *error)
{
    g_auto(Ranking) ranking = ranking_new(call);
    g_auto(Buffer) json = {.budget = task_budget(call->task)};
    if (!unite(&ranking, states, count, error))
        return false;
    bool is_exact = compare(&ranking, ranking.slack, (Amount){0}) == 0;
    if (!trim(&ranking, kept_count(call), error))
        return false;
    *value = (Value){.type = call->aggregate->type, .is_null = count_of(&ranking) == 0, .text = {"", 0}};
    if (value->is_null)
        return true;
    qsort_r(entries_of(&ranking), count_of(&ranking), sizeof(Entry), compare_entries, &ranking);
    Amount unshown = bound_unshown(&ranking);
    for (size_t place = 0; place < MIN(count_of(&ranking), asked_count(call)); place++)
        if (!append_entry(&ranking, place, is_exact ? NULL : &unshown, &json, error))
            return false;
    return buffer_append(&json, "}]", 2, error) &&
           measure_keep(call, (Slice){json.data, json.length}, &value->text, error);
}

const Measure MEASURE_TOP_N = {.input_count = 2, .reduce = reduce, .merge = merge, .finish = finish};
