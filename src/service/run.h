/* One run of a query, a path's or SQL's: its task, its place among the running work, and its result. */
#pragma once

#include "query/query.h"
#include "service/cache.h"
#include "service/catalog.h"
#include "service/result.h"
#include "service/work.h"

/* Start from zeros. */
typedef struct {
    CuboidfsStore *store;
    const Settings *settings;
    Query query;
    Work work;
    ResultWriter writer;
    bool is_begun;
} Run;

/* `view` gives the limits and the zone, and must outlive the run. `text` names the query in running.csv. */
bool run_begin(Run *run, CuboidfsRequest *request, const View *view, const char *text, Error *error);
void run_clear(Run *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

Output run_output(Run *run);

/* Makes the result and caches it. If the query used the clock, it holds only until the next multiple of `tick_us`. */
const CuboidfsResult *run_finish(Run *run, CacheKey key, int64_t changed_us, int64_t tick_us);

/* Caches a result, if these settings have a cache. */
void run_keep(CuboidfsStore *store, const Settings *settings, CacheKey key, const CuboidfsResult *result,
              int64_t expires_us);

/* A new reference, or NULL. */
const CuboidfsResult *run_find_cached(CuboidfsStore *store, CacheKey key);

/* The zone of a query that names none. */
const Zone *view_zone(const View *view);

/* Fails if the cube is not built, or its newest row is older than query.max_age. */
bool view_check_answers(const View *view, Error *error);

/* query.cache, but no more than a quarter of server.memory. */
uint64_t settings_cache_bytes(const Settings *settings);
