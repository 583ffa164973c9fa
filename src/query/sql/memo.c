/* A statement's nodes, kept from one plan to the next. They point into cubes that may be gone, so they are looked at
 * only once each of those has been opened again and found to be the same. */
#include "base/lock.h"
#include "query/sql/lower.h"

typedef struct {
    Arena *arena; /* holds this too */
    _Atomic unsigned references;
    NameList names;
    const CatalogEntry *entries;
    const Zone *zone; /* the query's */
    Lowered lowered;
} Kept;

struct SqlMemo {
    pthread_mutex_t lock;
    Kept *kept; /* or NULL */
};

static void kept_unref(void *pointer)
{
    Kept *kept = pointer;
    if (kept && atomic_fetch_sub(&kept->references, 1) == 1)
        arena_free(kept->arena);
}

static void memo_clear(void *memo)
{
    kept_unref(((SqlMemo *)memo)->kept);
}

SqlMemo *sql_memo_new(Arena *arena)
{
    return arena_own(arena, arena_copy(arena, &(SqlMemo){PTHREAD_MUTEX_INITIALIZER, NULL}, sizeof(SqlMemo)),
                     memo_clear);
}

static Kept *take_kept(SqlMemo *memo)
{
    LOCK_SCOPE(&memo->lock);
    if (memo->kept)
        memo->kept->references++;
    return memo->kept;
}

static bool opens_alike(Lowering *sql, size_t index, const SqlCube *was)
{
    Error ignored;
    const SqlCube *now = &sql->entries[index].opened;
    /* One that fails is left to be tried again, by whoever reports why. */
    sql->entries[index].was_tried = catalog_open_cube(sql, index, &ignored);
    return now->cube == was->cube && (!now->cube || (now->version == was->version && now->zone == was->zone));
}

const Lowered *memo_recall(Lowering *sql)
{
    const SqlCatalog *catalog = sql->catalog;
    const Kept *kept = catalog->memo ? arena_own(sql->arena, take_kept(catalog->memo), kept_unref) : NULL;
    bool fits = kept && kept->zone == sql->query->zone && kept->names.count == catalog->count;
    for (size_t i = 0; fits && i < catalog->count; i++)
        fits = strcmp(kept->names.items[i], catalog->names[i]) == 0;
    for (size_t i = 0; fits && i < catalog->count; i++)
        fits = !kept->entries[i].was_tried || opens_alike(sql, i, &kept->entries[i].opened);
    return fits ? &kept->lowered : NULL;
}

/* The first lowering was counted against the task, and showed that it is small. This one is not counted. */
void memo_keep(const Lowering *done)
{
    const SqlCatalog *catalog = done->catalog;
    g_autoptr(Arena) arena = arena_new(NULL);
    Query query = *done->query;
    query.arena = arena;
    Lowering sql = lowering_new(&query, done->statement, catalog, &(Error){0});
    Kept *kept = ARENA_NEW(arena, Kept, 1);
    *kept = (Kept){arena, 1, .entries = sql.entries, .zone = query.zone};
    for (size_t i = 0; i < catalog->count; i++) {
        sql.entries[i] = (CatalogEntry){done->entries[i].was_tried, done->entries[i].opened, 0};
        ARENA_PUSH(arena, kept->names.items, kept->names.count, arena_strdup(arena, catalog->names[i]));
    }
    if (!lowering_run(&sql, &kept->lowered) || arena_used_bytes(arena) > SQL_MEMO_BYTES_MAX)
        return;
    arena = NULL;
    LOCK_SCOPE(&catalog->memo->lock);
    kept_unref(catalog->memo->kept);
    catalog->memo->kept = kept;
}
