#include "base/memory.h"

#include <stdatomic.h>

struct Budget {
    Budget *parent;
    const char *setting;
    _Atomic size_t limit_bytes, used_bytes, peak_bytes;
};

Budget *budget_new(Budget *parent, const char *setting, size_t limit_bytes)
{
    Budget *budget = g_new0(Budget, 1);
    budget->parent = parent;
    budget->setting = setting;
    budget->limit_bytes = limit_bytes;
    return budget;
}

void budget_free(Budget *budget)
{
    if (budget)
        budget_release(budget->parent, budget->used_bytes);
    g_free(budget);
}

void budget_set_limit(Budget *budget, size_t limit_bytes)
{
    budget->limit_bytes = limit_bytes;
}

static bool refuse(const Budget *budget, size_t limit_bytes, Error *error)
{
    g_autofree char *limit = g_format_size_full(limit_bytes, G_FORMAT_SIZE_IEC_UNITS);
    error_set(error, ERROR_MEMORY, "this needs more memory than %s allows (%s)", budget->setting, limit);
    return error_hint(error, "raise %s", budget->setting);
}

bool budget_charge(Budget *budget, size_t bytes, Error *error)
{
    if (!budget)
        return true;
    size_t limit = budget->limit_bytes, used = atomic_fetch_add(&budget->used_bytes, bytes) + bytes;
    bool allowed = limit && used > limit ? refuse(budget, limit, error) : budget_charge(budget->parent, bytes, error);
    if (!allowed)
        budget->used_bytes -= bytes;
    else if (used > atomic_load_explicit(&budget->peak_bytes, memory_order_relaxed))
        atomic_store_explicit(&budget->peak_bytes, used, memory_order_relaxed);
    return allowed;
}

void budget_release(Budget *budget, size_t bytes)
{
    for (; budget && bytes; budget = budget->parent)
        budget->used_bytes -= bytes;
}

size_t budget_used_bytes(const Budget *budget)
{
    return budget->used_bytes;
}

size_t budget_peak_bytes(const Budget *budget)
{
    return budget->peak_bytes;
}

size_t budget_free_bytes(const Budget *budget)
{
    size_t free_bytes = SIZE_MAX;
    for (; budget; budget = budget->parent) {
        size_t limit = budget->limit_bytes, used = budget->used_bytes;
        if (limit)
            free_bytes = MIN(free_bytes, limit - MIN(limit, used));
    }
    return free_bytes;
}
