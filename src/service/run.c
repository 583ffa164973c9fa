#include "service/run.h"

#include "service/watcher.h"

const Zone *view_zone(const View *view)
{
    return settings_zone(view->settings, view->cube ? view->cube->definition->zone : NULL);
}

uint64_t settings_cache_bytes(const Settings *settings)
{
    return MIN(settings->query.cache_bytes, settings->server.memory_bytes / 4);
}

/* A date counts to its end, a time with no zone as the query's zone has it, and a cube with no times by its build. */
static int64_t newest_instant_us(const View *view)
{
    const Cube *cube = view->cube;
    if (!view->totals.has_newest)
        return cube->state->built_us;
    int64_t newest_us = view->totals.newest_us + (cube->fields[cube->time_field].type.kind == TYPE_DATE ? DAY_US : 0);
    if (!cube->time_shifts)
        zone_to_utc(view_zone(view), &newest_us, 1, &newest_us);
    return newest_us;
}

bool view_check_answers(const View *view, Error *error)
{
    if (!view->cube) {
        *error = *view->cube_error;
        return false;
    }
    int64_t max_age_ms = view->settings->query.max_age_ms;
    if (!max_age_ms || g_get_real_time() - newest_instant_us(view) <= max_age_ms * 1000)
        return true;
    char time[FORMAT_MAX];
    error_set(error, ERROR_NOT_BUILT,
              "the newest row of \"%s\" is from %s, which is older than query.max_age (%.10g s)", view->entry->name,
              clock_text(time, newest_instant_us(view), view_zone(view)), (double)max_age_ms / 1e3);
    return error_hint(error, "build the cube, or raise query.max_age");
}

bool run_begin(Run *run, CuboidfsRequest *request, const View *view, const char *text, Error *error)
{
    CuboidfsStore *store = run->store = request->store;
    run->settings = view->settings;
    run->writer.store = store;
    Task *task =
        task_new(&(TaskOptions){.parent_budget = store->budget, .timeout_ms = view->settings->query.timeout_ms});
    run->work = (Work){.kind = WORK_QUERY, .task = task, .request = request, .cube = view->entry->name, .text = text};
    run->is_begun = work_begin(store, &run->work, error);
    run->query =
        (Query){.task = task, .arena = arena_new(task), .zone = view_zone(view), .now_us = run->work.started_us};
    return run->is_begun;
}

void run_clear(Run *run)
{
    if (run->is_begun) {
        run->store->counters.query_us += (uint64_t)MAX(g_get_real_time() - run->work.started_us, 0);
        work_end(run->store, &run->work);
    }
    result_writer_clear(&run->writer);
    arena_free(run->query.arena);
    task_free(run->query.task);
}

Output run_output(Run *run)
{
    return (Output){result_write, &run->writer, run->settings->query.max_result_bytes};
}

void run_keep(CuboidfsStore *store, const Settings *settings, CacheKey key, const CuboidfsResult *result,
              int64_t expires_us)
{
    uint64_t limit_bytes = settings_cache_bytes(settings);
    if (!limit_bytes)
        return;
    cache_add(store->cache, key, result, expires_us, limit_bytes);
    /* The keeper lets go of an oversize result. */
    if (result->size_bytes > limit_bytes / 2)
        watcher_wake(store->watcher);
}

const CuboidfsResult *run_finish(Run *run, CacheKey key, int64_t changed_us, int64_t tick_us)
{
    int64_t ticked_us = run->query.uses_clock ? run->query.now_us - run->query.now_us % tick_us : 0;
    const CuboidfsResult *result = result_finish(&run->writer, MAX(changed_us, ticked_us));
    run->store->counters.queries++;
    run_keep(run->store, run->settings, key, result, ticked_us ? ticked_us + tick_us : 0);
    return result;
}

const CuboidfsResult *run_find_cached(CuboidfsStore *store, CacheKey key)
{
    const CuboidfsResult *result = cache_find(store->cache, key);
    store->counters.cache_hits += result != NULL;
    return result;
}
