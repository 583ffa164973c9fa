#include "build/copies.h"

#include "build/cut.h"
#include "build/openings.h"
#include "source/prefix.h"

typedef struct {
    Build *build;
    const Survey *survey;
    SourcesState *sources;
    bool *is_read; /* for each entry */
    size_t *read;  /* the same as a list */
    size_t read_count;
    OpeningIndex of_all, of_read; /* two files that were not read have been compared before */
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
    Opening opening;
    if (!opening_read(&comparison->survey->source, file, &opening, error))
        return false;
    memcpy(entry->openings, opening.lines, sizeof entry->openings);
    return true;
}

/* Of two equal files the one that was known first is the original. */
static bool may_start(const Comparison *comparison, size_t copy_index, size_t original_index)
{
    const SourceState *copy = &comparison->sources->entries[copy_index];
    const SourceState *original = &comparison->sources->entries[original_index];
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
    const Source *source = &comparison->survey->source;
    const SourceFile *file = comparison->survey->findings[index].file;
    const OpeningIndex *others = comparison->is_read[index] ? &comparison->of_all : &comparison->of_read;
    Candidates found;
    if (!opening_index_find(others, source, file, opening_of(original), scratch, &found, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < found.count; i++) {
        if (may_start(comparison, (size_t)(found.entries[i] - sources->entries), index))
            found.entries[kept++] = found.entries[i];
    }
    found.count = kept;
    if (!candidates_match(source, file, scratch, &found, error))
        return false;
    for (size_t i = 0; i < found.count; i++) {
        SourceState *copy = found.entries[i];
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
    if (!load->part_count)
        return true;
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
    for (size_t i = 0; i < sources->entry_count; i++) {
        opening_index_add(&comparison.of_all, build->arena, &sources->entries[i]);
        if (comparison.is_read[i])
            opening_index_add(&comparison.of_read, build->arena, &sources->entries[i]);
    }
    opening_index_sort(&comparison.of_all);
    opening_index_sort(&comparison.of_read);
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
