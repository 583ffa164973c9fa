#include "build/copies.h"

#include "build/cut.h"
#include "source/content.h"
#include "source/prefix.h"

#include <xxhash.h>

typedef struct {
    Build *build;
    const Survey *survey;
    SourcesState *sources;
    bool *is_read; /* for each entry */
    size_t *read;  /* the same as a list */
    size_t read_count;
    Cuts cuts;
} Comparison;

static bool has_content(const SourceState *entry)
{
    return !entry->is_blank && (entry->standing == STANDING_PRESENT || entry->standing == STANDING_VANISHED);
}

static bool hash_openings(void *context, size_t index, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Comparison *comparison = context;
    SourceState *entry = &comparison->sources->entries[comparison->read[index]];
    if (!has_content(entry))
        return true;
    const SourceFile *file = comparison->survey->findings[comparison->read[index]].file;
    g_autoptr(Content) content = content_open(&comparison->survey->source, file, error);
    char head[PREFIX_BLOCK_BYTES];
    size_t length = 0;
    if (!content || !content_read(content, head, sizeof head, &length, error))
        return error_place(error, file->name, 0);
    const char *at = head;
    for (size_t i = 0; i < G_N_ELEMENTS(entry->openings); i++) {
        const char *end = memchr(at, '\n', (size_t)(head + length - at));
        entry->openings[i] = end ? XXH3_64bits(at, (size_t)(end - at)) : 0;
        at = end ? end + 1 : at;
    }
    return true;
}

/* Of two equal files the one that was known first is the original. */
static bool may_start(const Comparison *comparison, size_t copy_index, size_t original_index)
{
    const SourceState *copy = &comparison->sources->entries[copy_index];
    const SourceState *original = &comparison->sources->entries[original_index];
    for (size_t i = 0; i < G_N_ELEMENTS(copy->openings); i++) {
        if (copy->openings[i] && copy->openings[i] != original->openings[i])
            return false;
    }
    if (copy == original || !has_content(copy) || comparison->survey->findings[copy_index].fate == FATE_REMOVED)
        return false;
    bool is_whole = copy->whole.bytes == original->whole.bytes;
    if (survey_may_be_chance(comparison->build->state, copy, comparison->survey->findings[original_index].file,
                             is_whole))
        return false;
    if (is_whole)
        return copy->whole.hash == original->whole.hash && (copy->id > original->id || !source_has_file(copy));
    return copy->whole.bytes < original->whole.bytes &&
           (copy->whole.bytes < PREFIX_BLOCK_BYTES || copy->whole.head_hash == original->whole.head_hash);
}

static void mark_copy(Comparison *comparison, SourceState *copy, const SourceState *original)
{
    build_log(comparison->build, "%s is contained in %s, so its rows count once", copy->name, original->name);
    cuts_add(&comparison->cuts, copy->id, (Cut){0});
    const SourcesState *sources = comparison->sources;
    for (SourceState *entry = sources->entries; entry < sources->entries + sources->entry_count; entry++) {
        if (entry->original == copy->id)
            entry->original = original->id;
    }
    if (copy->standing == STANDING_PRESENT) {
        copy->standing = STANDING_COPY;
        copy->original = original->id;
        copy->is_partial = false;
    } else {
        copy->is_blank = true;
    }
}

static bool find_copies_of(Comparison *comparison, size_t index, Arena *scratch, Error *error)
{
    const SourcesState *sources = comparison->sources;
    const SourceState *original = &sources->entries[index];
    size_t *suspects = NULL, suspect_count = 0;
    bool is_read = comparison->is_read[index];
    for (size_t i = 0; i < (is_read ? sources->entry_count : comparison->read_count); i++) {
        size_t other = is_read ? i : comparison->read[i];
        if (may_start(comparison, other, index))
            ARENA_PUSH(scratch, suspects, suspect_count, other);
    }
    if (!suspect_count)
        return true;
    SourcePrefix *prefixes = ARENA_ARRAY(scratch, SourcePrefix, suspect_count);
    SourceMatch *matches = ARENA_NEW(scratch, SourceMatch, suspect_count);
    for (size_t i = 0; i < suspect_count; i++)
        prefixes[i] = prefix_load(sources->entries[suspects[i]].whole);
    const Survey *survey = comparison->survey;
    if (!source_match(&survey->source, survey->findings[index].file, prefixes, suspect_count, matches, error))
        return false;
    for (size_t i = 0; i < suspect_count; i++) {
        SourceState *copy = &sources->entries[suspects[i]];
        if (!matches[i].is_prefix)
            continue;
        if (original->is_partial) {
            error_set(error, ERROR_INVALID, "\"%s\" now contains \"%s\"", original->name, copy->name);
            return error_hint(error, "run build before refreshing a range");
        }
        mark_copy(comparison, copy, original);
    }
    return true;
}

bool copies_remove(Build *build, const Survey *survey, const Load *load, Error *error)
{
    SourcesState *sources = &build->state->sources;
    Comparison comparison = {build, survey, sources, ARENA_NEW(build->arena, bool, sources->entry_count),
                             .cuts = cuts_new(build->arena)};
    for (size_t i = 0; i < load->part_count; i++) {
        size_t index = (size_t)(sources_find(sources, load->part_sources[i]) - sources->entries);
        comparison.is_read[index] = true;
        ARENA_PUSH(build->arena, comparison.read, comparison.read_count, index);
    }
    if (!task_parallel(build->task, comparison.read_count, hash_openings, &comparison, error))
        return false;
    g_autoptr(Arena) scratch = arena_new(build->task);
    for (size_t i = 0; i < sources->entry_count; i++) {
        if (!survey->findings[i].file || !has_content(&sources->entries[i]))
            continue;
        arena_reset(scratch);
        if (!task_check(build->task, error) || !find_copies_of(&comparison, i, scratch, error))
            return false;
    }
    return cuts_apply(&comparison.cuts, build, error);
}
