#include "aggregate/measure_parts.h"

bool measure_keep(const MeasureCall *call, Slice made, Slice *state, Error *error)
{
    char *kept = arena_try_alloc(call->results, made.length, error);
    if (kept)
        *state = (Slice){memcpy(kept, made.data, made.length), made.length};
    return kept;
}

bool measure_fail_malformed(Error *error)
{
    return error_set(error, ERROR_DAMAGED, "a measure's stored state is malformed");
}

/* The state of min or max is the text and a NUL, so that even empty text has one. */
static Slice text_of_state(Slice state)
{
    return (Slice){state.data, state.length - 1};
}

static Slice better_text(const MeasureCall *call, Slice best, Slice other)
{
    int order = best.data ? slice_compare(other, best) : 0;
    return (call->aggregate->aggregate == AGGREGATE_MIN ? order <= 0 : order >= 0) ? other : best;
}

/* Keeps only the codes whose first bytes are the best. */
static bool keep_candidates(const MeasureCall *call, const Dictionary *dictionary, Codes *codes, Error *error)
{
    uint64_t heads[BATCH_ROWS], best = 0, flip = call->aggregate->aggregate == AGGREGATE_MIN ? UINT64_MAX : 0;
    size_t kept = 0;
    for (size_t first = 0; first < codes->count; first += BATCH_ROWS) {
        size_t part = MIN(codes->count - first, BATCH_ROWS);
        if ((first && !task_check(call->task, error)) ||
            !dictionary_digest(dictionary, DIGEST_HEAD, codes->items + first, part, heads, error))
            return false;
        for (size_t i = 0; i < part; i++) {
            if ((heads[i] ^ flip) > best) {
                best = heads[i] ^ flip;
                kept = 0;
            }
            codes->items[kept] = codes->items[first + i];
            kept += (heads[i] ^ flip) == best;
        }
    }
    codes->count = kept;
    return true;
}

static bool reduce_texts(const MeasureCall *call, const MeasureInput *inputs, size_t count, Slice *state, Error *error)
{
    Codes codes = {inputs->codes, count};
    Slice texts[BATCH_ROWS], best = {0};
    if (!keep_candidates(call, inputs->dictionary, &codes, error) || !codes_sort_unique(call, &codes, error))
        return false;
    for (size_t first = 0; first < codes.count; first += BATCH_ROWS) {
        size_t part = MIN(codes.count - first, BATCH_ROWS);
        if (!dictionary_decode(inputs->dictionary, codes.items + first, NULL, part, texts, error))
            return false;
        for (size_t i = 0; i < part; i++)
            best = better_text(call, best, texts[i]);
    }
    *state = (Slice){arena_string(call->results, best), best.length + 1};
    return true;
}

static bool merge_texts(const MeasureCall *call, const Slice *states, size_t count, Slice *state, Error *error)
{
    Slice best = text_of_state(states[0]);
    for (size_t i = 1; i < count; i++)
        best = better_text(call, best, text_of_state(states[i]));
    return measure_keep(call, (Slice){best.data, best.length + 1}, state, error);
}

static bool finish_texts(const MeasureCall *call, const Slice *states, size_t count, Value *value, Error *error)
{
    Slice best = {"", 1};
    if (count && !merge_texts(call, states, count, &best, error))
        return false;
    *value = (Value){.type = call->aggregate->type, .is_null = count == 0, .text = text_of_state(best)};
    return true;
}

static const Measure MEASURE_TEXT_EXTREME = {
    .input_count = 1, .ignores_repeats = true, .reduce = reduce_texts, .merge = merge_texts, .finish = finish_texts};

static const Measure *const MEASURES[] = {
    [AGGREGATE_MIN] = &MEASURE_TEXT_EXTREME,
    [AGGREGATE_MAX] = &MEASURE_TEXT_EXTREME,
    [AGGREGATE_COUNT_DISTINCT] = &MEASURE_DISTINCT,
    [AGGREGATE_APPROX_DISTINCT] = &MEASURE_APPROX_DISTINCT,
    [AGGREGATE_PERCENTILE] = &MEASURE_PERCENTILE,
    [AGGREGATE_TOP_N] = &MEASURE_TOP_N,
    [AGGREGATE_VAR_SAMP] = &MEASURE_VARIANCE,
    [AGGREGATE_VAR_POP] = &MEASURE_VARIANCE,
    [AGGREGATE_CORR] = &MEASURE_CORR,
    [AGGREGATE_INTERSECT] = &MEASURE_INTERSECT,
    [AGGREGATE_QUANTILE] = &MEASURE_QUANTILE,
};

const Measure *measure_find(const Expr *aggregate)
{
    const Measure *measure = MEASURES[aggregate->aggregate];
    return measure == &MEASURE_TEXT_EXTREME && aggregate->type.kind != TYPE_TEXT ? NULL : measure;
}
