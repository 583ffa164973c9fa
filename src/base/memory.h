/* Memory by lifetime, counted against a budget.
 *
 * What grows with the data comes from memory_alloc, arena_try_alloc or a Buffer, which fail past the budget.
 * Small things come from arena_alloc, which always succeeds: if it overdraws the budget, the task fails at its
 * next task_check. GLib's containers are for bookkeeping that does not grow with rows. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

typedef struct Task Task;

/* A counted allowance. Bytes charged to a budget also count against its parent. Thread-safe. */
typedef struct Budget Budget;

/* `setting` names the limit in errors and must outlive the budget. A limit of 0 means none. */
Budget *budget_new(Budget *parent, const char *setting, size_t limit_bytes);
void budget_free(Budget *budget);
void budget_set_limit(Budget *budget, size_t limit_bytes);
bool budget_charge(Budget *budget, size_t bytes, Error *error);
void budget_release(Budget *budget, size_t bytes);
size_t budget_used_bytes(const Budget *budget);
size_t budget_peak_bytes(const Budget *budget);
/* What can still be charged, here and in every parent. */
size_t budget_free_bytes(const Budget *budget);

/* Zeroed and aligned to 64 bytes, with at least 64 readable bytes after the end. Large blocks use huge pages.
 * `budget` may be NULL; otherwise it must outlive the block. */
void *memory_alloc(Budget *budget, size_t bytes, Error *error);
void *memory_alloc_unzeroed(Budget *budget, size_t bytes, Error *error);
/* Keeps the content; new bytes are zero. On failure the old block stays valid. `block` may be NULL. */
void *memory_resize(Budget *budget, void *block, size_t bytes, Error *error);
void memory_free(void *block);

/* Puts a block into an empty place, and returns it. If another thread was first, frees it and returns that one. */
void *memory_publish(_Atomic(void *) *place, void *block);

static inline void memory_free_at(void *pointer)
{
    memory_free(*(void **)pointer);
}
#define AUTO_MEMORY __attribute__((cleanup(memory_free_at)))

/* Many allocations that are freed together. One thread at a time. */
typedef struct Arena Arena;

/* Counts against the task, which must outlive it; with NULL it is not counted. */
Arena *arena_new(Task *task);
void arena_free(Arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* An arena, for another thread perhaps, that counts against the same task and is freed with `owner`. */
Arena *arena_new_in(Arena *owner);
Arena *arena_adopt(Arena *owner, Arena *arena);

/* Frees everything in it but keeps the memory, for scratch that is reused batch after batch. */
void arena_reset(Arena *arena);
size_t arena_used_bytes(const Arena *arena);

/* Not zeroed; aligned to 16 bytes, with at least 64 readable bytes after the end. */
void *arena_alloc(Arena *arena, size_t bytes) __attribute__((returns_nonnull));
void *arena_try_alloc(Arena *arena, size_t bytes, Error *error);
void *arena_zalloc(Arena *arena, size_t bytes) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *data, size_t bytes) __attribute__((returns_nonnull));
char *arena_strdup(Arena *arena, const char *text);
/* A NUL-terminated copy. */
char *arena_string(Arena *arena, Slice text);
char *arena_printf(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Calls `destroy(object)` when the arena is reset or freed, latest first. Returns `object`, which may be NULL. */
void *arena_own(Arena *arena, void *object, void (*destroy)(void *));

/* Zeroed. */
#define ARENA_NEW(arena, Type, count) ((Type *)arena_zalloc((arena), sizeof(Type) * (count)))
/* Not zeroed. */
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_alloc((arena), sizeof(Type) * (count)))

void *arena_grow_array(Arena *arena, void *items, size_t count, size_t item_bytes);
/* Appends to an array that only this macro has ever grown, starting from NULL and 0. */
#define ARENA_PUSH(arena, items, count, ...) \
    do { \
        (items) = arena_grow_array((arena), (void *)(items), (count), sizeof(__typeof__(*(items)))); \
        (items)[(count)] = (__VA_ARGS__); \
        (count)++; \
    } while (0)

/* Growing bytes. Start from `(Buffer){.budget = ...}`. */
typedef struct {
    Budget *budget;
    char *data;
    size_t length, capacity;
} Buffer;

/* Makes room for `bytes` after `length`. */
bool buffer_reserve(Buffer *buffer, size_t bytes, Error *error);
bool buffer_append(Buffer *buffer, const void *data, size_t bytes, Error *error);
void buffer_clear(Buffer *buffer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Buffer, buffer_clear)
