#include "base/task.h"

enum { ALIGNMENT = 16 };

/* Under AddressSanitizer chunks stay tiny and are not reused, so that overruns and uses after a reset show. */
#ifdef __SANITIZE_ADDRESS__
enum { REUSES_CHUNKS = false, FIRST_CHUNK_BYTES = 1 << 10, CHUNK_BYTES_MAX = FIRST_CHUNK_BYTES };
#else
enum { REUSES_CHUNKS = true, FIRST_CHUNK_BYTES = 8 << 10, CHUNK_BYTES_MAX = 4 << 20 };
#endif

typedef struct Chunk {
    struct Chunk *older;
    size_t bytes;
    _Alignas(ALIGNMENT) char data[];
} Chunk;

typedef struct Owned {
    struct Owned *older;
    void *object;
    void (*destroy)(void *);
} Owned;

struct Arena {
    Task *task;
    Chunk *newest;
    size_t newest_used_bytes, used_bytes, next_chunk_bytes;
    Owned *owned;
};

Arena *arena_new(Task *task)
{
    Arena *arena = g_new(Arena, 1);
    *arena = (Arena){.task = task, .next_chunk_bytes = FIRST_CHUNK_BYTES};
    return arena;
}

static void destroy_owned(Arena *arena)
{
    for (; arena->owned; arena->owned = arena->owned->older)
        arena->owned->destroy(arena->owned->object);
}

static void free_chunks(Arena *arena)
{
    while (arena->newest) {
        Chunk *chunk = arena->newest;
        arena->newest = chunk->older;
        memory_free(chunk);
    }
}

void arena_free(Arena *arena)
{
    if (!arena)
        return;
    destroy_owned(arena);
    free_chunks(arena);
    g_free(arena);
}

static void free_adopted(void *arena)
{
    arena_free(arena);
}

Arena *arena_adopt(Arena *owner, Arena *arena)
{
    return arena_own(owner, arena, free_adopted);
}

Arena *arena_new_in(Arena *owner)
{
    return arena_adopt(owner, arena_new(owner->task));
}

void arena_reset(Arena *arena)
{
    destroy_owned(arena);
    if (arena->newest && (arena->newest->older || !REUSES_CHUNKS)) {
        /* The next round probably needs as much, and gets it in one chunk. */
        arena->next_chunk_bytes = MIN(arena->used_bytes + arena->used_bytes / 4, CHUNK_BYTES_MAX);
        free_chunks(arena);
    }
    arena->newest_used_bytes = arena->used_bytes = 0;
}

Task *arena_task(const Arena *arena)
{
    return arena->task;
}

size_t arena_used_bytes(const Arena *arena)
{
    return arena->used_bytes;
}

static bool add_chunk(Arena *arena, Budget *budget, size_t bytes, Error *error)
{
    bytes = MAX(bytes, arena->next_chunk_bytes);
    Chunk *chunk = memory_alloc_unzeroed(budget, sizeof(Chunk) + bytes, error);
    if (!chunk)
        return false;
    *chunk = (Chunk){arena->newest, bytes};
    arena->newest = chunk;
    arena->newest_used_bytes = 0;
    arena->next_chunk_bytes = MIN(MAX(arena->used_bytes / 2, 4 * FIRST_CHUNK_BYTES), CHUNK_BYTES_MAX);
    return true;
}

static size_t aligned(size_t bytes)
{
    return (MIN(bytes, SIZE_MAX / 4) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static bool has_room(const Arena *arena, size_t bytes)
{
    return arena->newest && bytes <= arena->newest->bytes - arena->newest_used_bytes;
}

static void *take(Arena *arena, size_t bytes)
{
    void *data = arena->newest->data + arena->newest_used_bytes;
    arena->newest_used_bytes += bytes;
    arena->used_bytes += bytes;
    return data;
}

void *arena_try_alloc(Arena *arena, size_t bytes, Error *error)
{
    bytes = aligned(bytes);
    if (!has_room(arena, bytes) && !add_chunk(arena, arena->task ? task_budget(arena->task) : NULL, bytes, error))
        return NULL;
    return take(arena, bytes);
}

G_GNUC_NO_INLINE static void add_chunk_regardless(Arena *arena, size_t bytes)
{
    Error error;
    if (arena->task) {
        if (add_chunk(arena, task_budget(arena->task), bytes, &error))
            return;
        task_fail(arena->task, &error);
    }
    if (!add_chunk(arena, NULL, bytes, &error))
        g_error("%s", error.message);
}

void *arena_alloc(Arena *arena, size_t bytes)
{
    bytes = aligned(bytes);
    if (!has_room(arena, bytes))
        add_chunk_regardless(arena, bytes);
    return take(arena, bytes);
}

void *arena_zalloc(Arena *arena, size_t bytes)
{
    return memset(arena_alloc(arena, bytes), 0, bytes);
}

void *arena_copy(Arena *arena, const void *data, size_t bytes)
{
    void *copy = arena_alloc(arena, bytes);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

char *arena_strdup(Arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_string(Arena *arena, Slice text)
{
    char *copy = arena_alloc(arena, text.length + 1);
    if (text.length)
        memcpy(copy, text.data, text.length);
    copy[text.length] = '\0';
    return copy;
}

char *arena_printf(Arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return arena_strdup(arena, text);
}

void *arena_own(Arena *arena, void *object, void (*destroy)(void *))
{
    if (object)
        arena->owned = arena_copy(arena, &(Owned){arena->owned, object, destroy}, sizeof(Owned));
    return object;
}

void *arena_grow_array(Arena *arena, void *items, size_t count, size_t item_bytes)
{
    /* The capacity is not kept: it is 4, and doubles whenever the count reaches a power of two. */
    if (count && (count < 4 || (count & (count - 1))))
        return items;
    void *grown = arena_alloc(arena, MAX(4, 2 * count) * item_bytes);
    return count ? memcpy(grown, items, count * item_bytes) : grown;
}
