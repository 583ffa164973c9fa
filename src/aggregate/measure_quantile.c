/* The exact percentile, for queries only: its state is all of a group's codes. */
#include "aggregate/measure_parts.h"

#include <math.h>

/* Leaves the code that sorts to `place` there, with none greater before it and none less after it. */
static bool select_code(Task *task, int64_t *codes, size_t count, size_t place, Error *error)
{
    uint64_t random = count;
    for (size_t start = 0, end = count; end - start > 1;) {
        random = random * 6364136223846793005U + 1;
        int64_t pivot = codes[start + (random >> 32) % (end - start)];
        size_t less = start;
        for (size_t i = start; i < end; i++) {
            int64_t code = codes[i];
            codes[i] = codes[less];
            codes[less] = code;
            less += code < pivot;
        }
        size_t equal = less;
        for (size_t i = less; place >= less && i < end; i++) {
            if (codes[i] == pivot) {
                codes[i] = codes[equal];
                codes[equal++] = pivot;
            }
        }
        if (place >= less && place < equal)
            break;
        *(place < less ? &end : &start) = equal;
        if (end - start > BATCH_ROWS && !task_check(task, error))
            return false;
    }
    return true;
}

/* One group may be all of a table, so the copy is made a step at a time. */
static char *join_bytes(const MeasureCall *call, Arena *arena, const Slice *parts, size_t count, size_t *bytes,
                        Error *error)
{
    enum { STEP_BYTES = 1 << 20 };
    *bytes = 0;
    for (size_t i = 0; i < count; i++)
        *bytes += parts[i].length;
    char *joined = arena_try_alloc(arena, *bytes, error), *out = joined;
    for (size_t i = 0; joined && i < count; i++) {
        for (Slice rest = parts[i]; rest.length;) {
            Slice step = slice_take(&rest, STEP_BYTES);
            out = mempcpy(out, step.data, step.length);
            if (*bytes > STEP_BYTES && !task_check(call->task, error))
                return NULL;
        }
    }
    return joined;
}

static bool reduce_quantile(const MeasureCall *call, const MeasureInput *inputs, size_t count, Slice *state,
                            Error *error)
{
    Slice codes = {(const char *)inputs->codes, count * sizeof *inputs->codes};
    state->data = join_bytes(call, call->results, &codes, 1, &state->length, error);
    return state->data;
}

static bool finish_quantile(const MeasureCall *call, const Slice *states, size_t count, Value *value, Error *error)
{
    const Expr *aggregate = call->aggregate;
    *value = (Value){.type = aggregate->type, .is_null = count == 0};
    if (count == 0)
        return true;
    size_t bytes;
    Codes codes = {.items = (int64_t *)join_bytes(call, call->scratch, states, count, &bytes, error)};
    if (!codes.items)
        return false;
    codes.count = bytes / sizeof *codes.items;
    double fraction = aggregate->args[1]->value.real;
    bool is_descending = aggregate->arg_count > 3 && aggregate->args[3]->value.integer & 1;
    double place = (is_descending ? 1 - fraction : fraction) * (double)(codes.count - 1);
    if (!select_code(call->task, codes.items, codes.count, (size_t)place, error))
        return false;
    int64_t next = INT64_MAX;
    for (size_t i = (size_t)place + 1; i < codes.count; i++)
        next = MIN(next, codes.items[i]);
    value->real = float_from_code(codes.items[(size_t)place]);
    value->real += place > floor(place) ? (place - floor(place)) * (float_from_code(next) - value->real) : 0;
    return isfinite(value->real) || error_set(error, ERROR_LIMIT, "a percentile is too large for a float");
}

const Measure MEASURE_QUANTILE = {.input_count = 1, .reduce = reduce_quantile, .finish = finish_quantile};
