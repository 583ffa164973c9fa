/* Exact distinct counts. The state of intersect_count is a length and a set for each label. */
#include "aggregate/measure_distinct.h"

#include "aggregate/measure_parts.h"

static bool keep_set(const MeasureCall *call, Codes codes, Slice *state, Error *error)
{
    Slice set;
    return codeset_encode(call, codes, &set, error) && measure_keep(call, set, state, error);
}

static bool reduce_distinct(const MeasureCall *call, const MeasureInput *inputs, size_t count, Slice *state,
                            Error *error)
{
    Codes codes = {inputs->codes, count};
    return codes_sort_unique(call, &codes, error) && keep_set(call, codes, state, error);
}

static bool merge_distinct(const MeasureCall *call, const Slice *states, size_t count, Slice *state, Error *error)
{
    Codes codes;
    return codeset_unite(call, states, count, &codes, error) && keep_set(call, codes, state, error);
}

static bool finish_distinct(const MeasureCall *call, const Slice *states, size_t count, Value *value, Error *error)
{
    uint64_t code_count = 0;
    bool is_counted = codeset_count(call, states, count, &code_count, error);
    *value = measure_integer(call, code_count);
    return is_counted;
}

bool distinct_subtract(const MeasureCall *call, Slice other, Slice *state, Error *error)
{
    Codes codes;
    if (!codeset_unite(call, state, 1, &codes, error))
        return false;
    size_t count = codes.count;
    if (!codeset_sift(call, other, &codes, error))
        return false;
    if (codes.count == 0)
        *state = slice_of("");
    return codes.count == 0 || codes.count == count || keep_set(call, codes, state, error);
}

const Measure MEASURE_DISTINCT = {.input_count = 1,
                                  .ignores_repeats = true,
                                  .stores_value = true,
                                  .reduce = reduce_distinct,
                                  .merge = merge_distinct,
                                  .finish = finish_distinct};

static int64_t label_count_of(const MeasureCall *call)
{
    return (int64_t)call->aggregate->args[2]->value.integer;
}

static bool append_set(const MeasureCall *call, Codes codes, Buffer *sets, Error *error)
{
    Slice set;
    char length[VARINT_BYTES_MAX];
    return codeset_encode(call, codes, &set, error) &&
           buffer_append(sets, length, (size_t)(varint_put(length, set.length) - length), error) &&
           buffer_append(sets, set.data, set.length, error);
}

static bool reduce_intersect(const MeasureCall *call, const MeasureInput *inputs, size_t count, Slice *state,
                             Error *error)
{
    g_auto(Buffer) sets = {.budget = task_budget(call->task)};
    int64_t *labels = inputs[1].codes;
    if (!codes_sort(call, (Codes){labels, count}, inputs[0].codes, error))
        return false;
    size_t row = 0;
    for (int64_t label = 0; label < label_count_of(call); label++) {
        Codes codes = {inputs[0].codes + row, 0};
        for (; row < count && labels[row] == label; row++)
            codes.count++;
        if (!codes_sort_unique(call, &codes, error) || !append_set(call, codes, &sets, error))
            return false;
    }
    return measure_keep(call, (Slice){sets.data, sets.length}, state, error);
}

/* Takes the next label's set off the front of each state. `sets` has room for one from each. */
static bool unite_next_label(const MeasureCall *call, Slice *states, size_t count, Slice *sets, Codes *codes,
                             Error *error)
{
    for (size_t i = 0; i < count; i++)
        sets[i] = slice_take(&states[i], varint_take(&states[i]));
    return codeset_unite(call, sets, count, codes, error);
}

/* With as much room again after them. */
static Slice *copy_states(const MeasureCall *call, const Slice *states, size_t count, Error *error)
{
    Slice *copies = SCRATCH_ARRAY(call, Slice, 2 * count, error);
    return copies && count ? memcpy(copies, states, count * sizeof *states) : copies;
}

static bool merge_intersect(const MeasureCall *call, const Slice *states, size_t count, Slice *state, Error *error)
{
    g_auto(Buffer) sets = {.budget = task_budget(call->task)};
    Slice *rests = copy_states(call, states, count, error);
    for (int64_t label = 0; rests && label < label_count_of(call); label++) {
        Codes codes;
        if (!unite_next_label(call, rests, count, rests + count, &codes, error) ||
            !append_set(call, codes, &sets, error))
            return false;
    }
    return rests && measure_keep(call, (Slice){sets.data, sets.length}, state, error);
}

static Codes intersect(Codes a, Codes b)
{
    size_t kept = 0;
    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        int64_t left = a.items[i], right = b.items[j];
        if (left == right)
            a.items[kept++] = left;
        i += left <= right;
        j += left >= right;
    }
    return (Codes){a.items, kept};
}

static bool finish_intersect(const MeasureCall *call, const Slice *states, size_t count, Value *value, Error *error)
{
    Slice *rests = copy_states(call, states, count, error);
    Codes shared = {0}, codes;
    for (int64_t label = 0; rests && label < label_count_of(call); label++) {
        if (!unite_next_label(call, rests, count, rests + count, &codes, error))
            return false;
        shared = label ? intersect(shared, codes) : codes;
    }
    *value = measure_integer(call, shared.count);
    return rests;
}

const Measure MEASURE_INTERSECT = {.input_count = 2,
                                   .ignores_repeats = true,
                                   .reduce = reduce_intersect,
                                   .merge = merge_intersect,
                                   .finish = finish_intersect};
