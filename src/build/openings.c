#include "build/openings.h"

#include "build/survey.h"
#include "source/prefix.h"

#include <stdlib.h>
#include <xxhash.h>

bool opening_read(const Source *source, const SourceFile *file, Opening *opening, Error *error)
{
    g_autoptr(Content) content = content_open(source, file, error);
    char head[PREFIX_BLOCK_BYTES];
    size_t length = 0;
    if (!content || !content_read(content, head, sizeof head, &length, error))
        return error_place(error, file->name, 0);
    const char *at = head;
    for (size_t i = 0; i < G_N_ELEMENTS(opening->lines); i++) {
        const char *end = memchr(at, '\n', (size_t)(head + length - at));
        opening->lines[i] = end ? XXH3_64bits(at, (size_t)(end - at)) : 0;
        at = end ? end + 1 : at;
    }
    opening->head_hash = prefix_head_hash(prefix_seed(file), head, length);
    return true;
}

Opening opening_of(const SourceState *entry)
{
    return (Opening){{entry->openings[0], entry->openings[1]}, entry->whole.head_hash};
}

static uint64_t key_of_lines(uint64_t first, uint64_t second)
{
    return first + 3 * second;
}

/* The head of short content is not that of a longer file which starts with it, but its whole lines are. */
void opening_index_add(OpeningIndex *index, Arena *arena, SourceState *entry)
{
    bool is_short = entry->whole.bytes < PREFIX_BLOCK_BYTES;
    uint64_t key = is_short ? key_of_lines(entry->openings[0], entry->openings[1]) : entry->whole.head_hash;
    ARENA_PUSH(arena, index->items, index->count, (IndexedEntry){key, entry});
}

static int compare_items(const void *left, const void *right)
{
    const IndexedEntry *a = left, *b = right;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : (a->entry > b->entry) - (a->entry < b->entry);
}

void opening_index_sort(OpeningIndex *index)
{
    if (index->count)
        qsort(index->items, index->count, sizeof *index->items, compare_items);
}

static size_t first_with_key(const OpeningIndex *index, uint64_t key)
{
    size_t first = 0;
    for (size_t end = index->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (index->items[middle].key < key)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

size_t opening_index_find(const OpeningIndex *index, Opening opening, Arena *arena, SourceState ***entries)
{
    uint64_t keys[] = {key_of_lines(0, 0), key_of_lines(opening.lines[0], 0),
                       key_of_lines(opening.lines[0], opening.lines[1]), opening.head_hash};
    size_t count = 0;
    *entries = NULL;
    for (size_t k = 0; k < G_N_ELEMENTS(keys); k++) {
        if (k && keys[k] == keys[k - 1])
            continue;
        for (size_t i = first_with_key(index, keys[k]); i < index->count && index->items[i].key == keys[k]; i++)
            ARENA_PUSH(arena, *entries, count, index->items[i].entry);
    }
    return count;
}

bool entries_match(const Source *source, const SourceFile *file, Arena *arena, SourceState **entries, size_t *count,
                   SourceMatch **matches, Error *error)
{
    SourcePrefix *prefixes = ARENA_ARRAY(arena, SourcePrefix, *count);
    *matches = ARENA_NEW(arena, SourceMatch, *count);
    for (size_t i = 0; i < *count; i++)
        prefixes[i] = prefix_load(entries[i]->whole);
    if (!source_match(source, file, prefixes, *count, *matches, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if ((*matches)[i].is_prefix) {
            entries[kept] = entries[i];
            (*matches)[kept++] = (*matches)[i];
        }
    }
    *count = kept;
    return true;
}
