#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PADDING_BYTES = 64, PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

/* Any budget refuses this, and sums with it do not wrap. */
#define BLOCK_BYTES_MAX (SIZE_MAX / 4)

/* Smaller blocks come from malloc, as all do where AddressSanitizer should see their ends. */
#ifdef __SANITIZE_ADDRESS__
#define MAPPED_BYTES_MIN ((size_t)256 << 20)
#else
#define MAPPED_BYTES_MIN ((size_t)1 << 20)
#endif

typedef struct {
    _Alignas(64) Budget *budget;
    size_t bytes;
} Header;

static size_t footprint(size_t bytes)
{
    size_t unit = bytes >= MAPPED_BYTES_MIN ? PAGE_BYTES : sizeof(Header);
    return (sizeof(Header) + bytes + PADDING_BYTES + unit - 1) / unit * unit;
}

/* Starts on a huge page's boundary, or the kernel would use small pages at both ends. */
static void *map_zeroed(size_t bytes)
{
    char *area = mmap(NULL, bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    size_t skipped = -(uintptr_t)area % HUGE_PAGE_BYTES;
    if (skipped)
        munmap(area, skipped);
    munmap(area + skipped + bytes, HUGE_PAGE_BYTES - skipped);
    madvise(area + skipped, bytes, MADV_HUGEPAGE);
    return area + skipped;
}

static void *refuse(Budget *budget, size_t charged_bytes, Error *error)
{
    budget_release(budget, charged_bytes);
    error_set(error, ERROR_MEMORY, "the system has no memory for %zu more bytes", charged_bytes);
    return NULL;
}

static void *allocate(Budget *budget, size_t bytes, bool zeroed, Error *error)
{
    bytes = MIN(bytes, BLOCK_BYTES_MAX);
    size_t whole = footprint(bytes);
    if (!budget_charge(budget, whole, error))
        return NULL;
    Header *header = bytes >= MAPPED_BYTES_MIN ? map_zeroed(whole) : aligned_alloc(sizeof(Header), whole);
    if (!header)
        return refuse(budget, whole, error);
    if (zeroed && bytes < MAPPED_BYTES_MIN)
        memset(header, 0, whole);
    *header = (Header){budget, bytes};
    return header + 1;
}

void *memory_alloc(Budget *budget, size_t bytes, Error *error)
{
    return allocate(budget, bytes, true, error);
}

void *memory_alloc_unzeroed(Budget *budget, size_t bytes, Error *error)
{
    return allocate(budget, bytes, false, error);
}

/* Moving pages costs far less than copying them into fresh ones. */
static void *remap(Header *header, size_t bytes, Error *error)
{
    size_t old_whole = footprint(header->bytes), whole = footprint(bytes);
    if (!budget_charge(header->budget, whole - old_whole, error))
        return NULL;
    Header *moved = mremap(header, old_whole, whole, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED)
        return refuse(header->budget, whole - old_whole, error);
    memset((char *)(moved + 1) + moved->bytes, 0, PADDING_BYTES);
    moved->bytes = bytes;
    return moved + 1;
}

static void *resize(Budget *budget, void *block, size_t kept_bytes, size_t bytes, bool zeroed, Error *error)
{
    Header *header = block ? (Header *)block - 1 : NULL;
    if (header && header->bytes >= MAPPED_BYTES_MIN && bytes >= header->bytes)
        return remap(header, MIN(bytes, BLOCK_BYTES_MAX), error);
    void *resized = allocate(budget, bytes, zeroed, error);
    if (resized && header) {
        memcpy(resized, block, MIN(kept_bytes, header->bytes));
        memory_free(block);
    }
    return resized;
}

void *memory_resize(Budget *budget, void *block, size_t bytes, Error *error)
{
    return resize(budget, block, bytes, bytes, true, error);
}

void memory_free(void *block)
{
    if (!block)
        return;
    Header *header = (Header *)block - 1;
    size_t whole = footprint(header->bytes);
    budget_release(header->budget, whole);
    if (header->bytes >= MAPPED_BYTES_MIN)
        munmap(header, whole);
    else
        free(header);
}

void *memory_publish(_Atomic(void *) *place, void *block)
{
    void *earlier = NULL;
    if (atomic_compare_exchange_strong(place, &earlier, block))
        return block;
    memory_free(block);
    return earlier;
}

bool buffer_reserve(Buffer *buffer, size_t bytes, Error *error)
{
    if (buffer->data && bytes <= buffer->capacity - buffer->length)
        return true;
    size_t capacity = MAX(buffer->length + bytes, MAX(2 * buffer->capacity, 256));
    char *data = resize(buffer->budget, buffer->data, buffer->length, capacity, false, error);
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_append(Buffer *buffer, const void *data, size_t bytes, Error *error)
{
    if (!buffer_reserve(buffer, bytes, error))
        return false;
    if (bytes)
        memcpy(buffer->data + buffer->length, data, bytes);
    buffer->length += bytes;
    return true;
}

void buffer_clear(Buffer *buffer)
{
    memory_free(buffer->data);
    *buffer = (Buffer){.budget = buffer->budget};
}
