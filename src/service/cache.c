#include "service/cache.h"

#include <xxhash.h>

#define OVERSIZE_STAY_US (3 * SECOND_US)

/* The item, the result's header and the table's slot. */
enum { ITEM_OVERHEAD_BYTES = 256 };

typedef struct {
    CacheKey key;
    const CuboidfsResult *result;
    int64_t expires_us;
    uint64_t bytes;
    GList link;
    char text[];
} Item;

struct Cache {
    pthread_mutex_t lock;
    GHashTable *items;
    GQueue order; /* latest first; without the oversize item */
    uint64_t used_bytes, trimmed_to_bytes;
    Item *oversize;
    int64_t oversize_until_us;
};

static unsigned key_hash(const void *pointer)
{
    const CacheKey *key = pointer;
    return (unsigned)XXH3_64bits_withSeed(key->text, strlen(key->text), key->version);
}

static gboolean key_equal(const void *a, const void *b)
{
    const CacheKey *first = a, *second = b;
    return first->version == second->version && g_str_equal(first->text, second->text);
}

static void item_free(void *item)
{
    cuboidfs_result_unref(((Item *)item)->result);
    g_free(item);
}

Cache *cache_new(void)
{
    Cache *cache = g_new0(Cache, 1);
    pthread_mutex_init(&cache->lock, NULL);
    cache->items = g_hash_table_new(key_hash, key_equal);
    return cache;
}

/* Closing a large scratch file takes long, so dropped items are freed once the lock is released. */
typedef GSList *Dropped;

static void dropped_free(Dropped *dropped)
{
    g_slist_free_full(*dropped, item_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dropped, dropped_free)

static void drop(Cache *cache, Item *item, Dropped *dropped)
{
    if (!item)
        return;
    if (item == cache->oversize) {
        cache->oversize = NULL;
    } else {
        g_queue_unlink(&cache->order, &item->link);
        cache->used_bytes -= item->bytes;
    }
    g_hash_table_remove(cache->items, item);
    *dropped = g_slist_prepend(*dropped, item);
}

static void shrink(Cache *cache, uint64_t limit_bytes, Dropped *dropped)
{
    while (cache->used_bytes > limit_bytes)
        drop(cache, cache->order.tail->data, dropped);
}

void cache_free(Cache *cache)
{
    g_auto(Dropped) dropped = NULL;
    shrink(cache, 0, &dropped);
    drop(cache, cache->oversize, &dropped);
    g_hash_table_unref(cache->items);
    pthread_mutex_destroy(&cache->lock);
    g_free(cache);
}

const CuboidfsResult *cache_find(Cache *cache, CacheKey key)
{
    LOCK_SCOPE(&cache->lock);
    Item *item = g_hash_table_lookup(cache->items, &key);
    if (!item || (item->expires_us && g_get_real_time() >= item->expires_us))
        return NULL;
    if (item == cache->oversize) {
        cache->oversize_until_us = g_get_monotonic_time() + OVERSIZE_STAY_US;
    } else {
        g_queue_unlink(&cache->order, &item->link);
        g_queue_push_head_link(&cache->order, &item->link);
    }
    return cuboidfs_result_ref(item->result);
}

void cache_add(Cache *cache, CacheKey key, const CuboidfsResult *result, int64_t expires_us, uint64_t limit_bytes)
{
    size_t text_bytes = strlen(key.text) + 1;
    Item *item = g_malloc(sizeof *item + text_bytes);
    *item = (Item){{key.version, item->text},
                   cuboidfs_result_ref(result),
                   expires_us,
                   result->size_bytes + text_bytes + ITEM_OVERHEAD_BYTES,
                   {.data = item}};
    memcpy(item->text, key.text, text_bytes);

    g_auto(Dropped) dropped = NULL;
    LOCK_SCOPE(&cache->lock);
    drop(cache, g_hash_table_lookup(cache->items, &key), &dropped);
    g_hash_table_add(cache->items, item);
    if (item->bytes > limit_bytes) {
        drop(cache, cache->oversize, &dropped);
        cache->oversize = item;
        cache->oversize_until_us = g_get_monotonic_time() + OVERSIZE_STAY_US;
        return;
    }
    g_queue_push_head_link(&cache->order, &item->link);
    cache->used_bytes += item->bytes;
    shrink(cache, MAX(limit_bytes, cache->trimmed_to_bytes), &dropped);
}

bool cache_trim(Cache *cache, uint64_t limit_bytes)
{
    g_auto(Dropped) dropped = NULL;
    LOCK_SCOPE(&cache->lock);
    cache->trimmed_to_bytes = limit_bytes;
    shrink(cache, limit_bytes, &dropped);
    if (g_get_monotonic_time() >= cache->oversize_until_us)
        drop(cache, cache->oversize, &dropped);
    return cache->oversize != NULL;
}

uint64_t cache_used_bytes(Cache *cache)
{
    LOCK_SCOPE(&cache->lock);
    return cache->used_bytes;
}
