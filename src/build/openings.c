#include "build/openings.h"

#include "base/number.h"
#include "build/survey.h"
#include "source/prefix.h"

#include <stdlib.h>
#include <xxhash.h>

/* With more entries than this under one key, as where a title stands above the header, reading a file's head is
 * cheaper than trying each. */
enum { CROWD_MIN = 16 };

typedef struct {
    char bytes[PREFIX_BLOCK_BYTES];
    size_t length;
} Head;

static bool read_head(const Source *source, const SourceFile *file, Head *head, Error *error)
{
    g_autoptr(Content) content = content_open(source, file, error);
    head->length = 0;
    return (content && content_read(content, head->bytes, sizeof head->bytes, &head->length, error)) ||
           error_place(error, file->name, 0);
}

bool opening_read(const Source *source, const SourceFile *file, Opening *opening, Error *error)
{
    Head head;
    if (!read_head(source, file, &head, error))
        return false;
    const char *at = head.bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(opening->lines); i++) {
        const char *end = memchr(at, '\n', (size_t)(head.bytes + head.length - at));
        opening->lines[i] = end ? XXH3_64bits(at, (size_t)(end - at)) : 0;
        at = end ? end + 1 : at;
    }
    opening->head_hash = prefix_head_hash(prefix_seed(file), head.bytes, head.length);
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
    IndexedEntry item = {key, MIN(entry->whole.bytes, PREFIX_BLOCK_BYTES), entry->whole.head_hash, entry};
    ARENA_PUSH(arena, index->items, index->count, item);
}

static int compare_items(const void *left, const void *right)
{
    const IndexedEntry *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    if (a->head_bytes != b->head_bytes)
        return a->head_bytes < b->head_bytes ? -1 : 1;
    if (a->head_hash != b->head_hash)
        return a->head_hash < b->head_hash ? -1 : 1;
    return ((uintptr_t)a->entry > (uintptr_t)b->entry) - ((uintptr_t)a->entry < (uintptr_t)b->entry);
}

void opening_index_sort(OpeningIndex *index)
{
    if (index->count)
        qsort(index->items, index->count, sizeof *index->items, compare_items);
}

/* The first item of `items` that is not before `sought`. */
static size_t seek(OpeningIndex items, IndexedEntry sought)
{
    return PARTITION_POINT(items.count, compare_items(&items.items[at], &sought) < 0);
}

static OpeningIndex with_key(const OpeningIndex *index, uint64_t key)
{
    size_t first = seek(*index, (IndexedEntry){.key = key});
    size_t end = seek(*index, (IndexedEntry){.key = key, .head_bytes = UINT64_MAX});
    return (OpeningIndex){first < end ? index->items + first : NULL, end - first};
}

/* One search for each length in the crowd. */
static void pick_from_crowd(OpeningIndex crowd, const Head *head, uint64_t seed, Arena *arena, Candidates *found)
{
    for (size_t i = 0; i < crowd.count && crowd.items[i].head_bytes <= head->length;) {
        IndexedEntry sought = {.key = crowd.items[i].key, .head_bytes = crowd.items[i].head_bytes};
        sought.head_hash = prefix_head_hash(seed, head->bytes, sought.head_bytes);
        for (i = seek(crowd, sought); i < crowd.count && crowd.items[i].head_hash == sought.head_hash; i++)
            ARENA_PUSH(arena, found->entries, found->count, crowd.items[i].entry);
        i = seek(crowd, (IndexedEntry){.key = sought.key, .head_bytes = sought.head_bytes + 1});
    }
}

bool opening_index_find(const OpeningIndex *index, const Source *source, const SourceFile *file, Opening opening,
                        Arena *arena, Candidates *found, Error *error)
{
    uint64_t keys[] = {key_of_lines(0, 0), key_of_lines(opening.lines[0], 0),
                       key_of_lines(opening.lines[0], opening.lines[1]), opening.head_hash};
    *found = (Candidates){0};
    for (size_t k = 0; k < G_N_ELEMENTS(keys); k++) {
        if (k && keys[k] == keys[k - 1])
            continue;
        OpeningIndex alike = with_key(index, keys[k]);
        Head head;
        if (alike.count < CROWD_MIN) {
            for (size_t i = 0; i < alike.count; i++)
                ARENA_PUSH(arena, found->entries, found->count, alike.items[i].entry);
        } else if (read_head(source, file, &head, error)) {
            pick_from_crowd(alike, &head, prefix_seed(file), arena, found);
        } else {
            return false;
        }
    }
    return true;
}

bool candidates_match(const Source *source, const SourceFile *file, Arena *arena, Candidates *found, Error *error)
{
    SourcePrefix *prefixes = ARENA_ARRAY(arena, SourcePrefix, found->count);
    found->matches = ARENA_NEW(arena, SourceMatch, found->count);
    for (size_t i = 0; i < found->count; i++)
        prefixes[i] = prefix_load(found->entries[i]->whole);
    if (!source_match(source, file, prefixes, found->count, found->matches, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        if (found->matches[i].is_prefix) {
            found->entries[kept] = found->entries[i];
            found->matches[kept++] = found->matches[i];
        }
    }
    found->count = kept;
    return true;
}
