/* Recent results. The least recently used go first. */
#pragma once

#include "service/service.h"

/* The version of a view stands for a generation and its settings. */
typedef struct {
    uint64_t version;
    const char *text;
} CacheKey;

Cache *cache_new(void);
void cache_free(Cache *cache);

/* Returns a new reference, or NULL. */
const CuboidfsResult *cache_find(Cache *cache, CacheKey key);

/* `expires_us` is an instant, or 0 for never. The cache has room for `limit_bytes`, or for as much as it was last
 * trimmed to. The last result that is larger than `limit_bytes` stays only for a few seconds after each use, because
 * programs look a file up several times before they read it. */
void cache_add(Cache *cache, CacheKey key, const CuboidfsResult *result, int64_t expires_us, uint64_t limit_bytes);

/* Drops what is past the limit or its time. True if that is worth doing again in a moment. */
bool cache_trim(Cache *cache, uint64_t limit_bytes);

uint64_t cache_used_bytes(Cache *cache);
