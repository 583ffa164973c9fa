/* Bytes that someone else owns. Not NUL-terminated. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct {
    const char *data;
    size_t length;
} Slice;

/* For "%.*s" in messages, which show only the start of a long value. */
#define SLICE_SHOWN(slice) (int)((slice).length < 200 ? (slice).length : 200), (slice).data

static inline Slice slice_of(const char *text)
{
    return (Slice){text, strlen(text)};
}

static inline bool slice_equal(Slice a, Slice b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

/* By bytes; a prefix comes first. */
static inline int slice_compare(Slice a, Slice b)
{
    size_t shared = a.length < b.length ? a.length : b.length;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}
