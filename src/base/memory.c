#include "base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { PADDING_BYTES = 64, PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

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

static void *allocate(Budget *budget, size_t bytes, bool zeroed, Error *error)
{
    bytes = MIN(bytes, SIZE_MAX / 4);
    size_t whole = footprint(bytes);
    if (!budget_charge(budget, whole, error))
        return NULL;
    Header *header = bytes >= MAPPED_BYTES_MIN ? map_zeroed(whole) : aligned_alloc(sizeof(Header), whole);
    if (!header) {
        budget_release(budget, whole);
        error_set(error, ERROR_MEMORY, "the system has no memory for %zu more bytes", bytes);
        return NULL;
    }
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

void *memory_resize(Budget *budget, void *block, size_t bytes, Error *error)
{
    void *resized = memory_alloc(budget, bytes, error);
    if (resized && block) {
        memcpy(resized, block, MIN(bytes, ((Header *)block - 1)->bytes));
        memory_free(block);
    }
    return resized;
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

bool buffer_reserve(Buffer *buffer, size_t bytes, Error *error)
{
    if (buffer->data && bytes <= buffer->capacity - buffer->length)
        return true;
    size_t capacity = MAX(buffer->length + bytes, MAX(2 * buffer->capacity, 256));
    char *data = memory_alloc_unzeroed(buffer->budget, capacity, error);
    if (!data)
        return false;
    if (buffer->data)
        memcpy(data, buffer->data, buffer->length);
    memory_free(buffer->data);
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
