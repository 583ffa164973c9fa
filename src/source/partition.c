#include "source/partition.h"

static const char *decode(Arena *arena, const char *start, const char *end)
{
    g_autofree char *decoded = g_uri_unescape_segment(start, end, NULL);
    return arena_string(arena, decoded ? slice_of(decoded) : (Slice){start, (size_t)(end - start)});
}

size_t partitions_find(Arena *arena, const SourceFile *file, Partition **partitions)
{
    size_t count = 0;
    *partitions = NULL;
    for (const char *step = file->name, *end; (end = strchr(step, '/')); step = end + 1) {
        const char *sign = memchr(step, '=', (size_t)(end - step));
        if (!sign || sign == step)
            continue;
        const char *value = decode(arena, sign + 1, end);
        ARENA_PUSH(arena, *partitions, count,
                   (Partition){decode(arena, step, sign), strcmp(value, "__HIVE_DEFAULT_PARTITION__") ? value : NULL});
    }
    return count;
}
