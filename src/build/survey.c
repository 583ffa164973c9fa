#include "build/survey.h"

#include "base/lock.h"
#include "build/openings.h"
#include "source/prefix.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

/* File times move in steps of the kernel's tick, which is at most this long. */
enum { TICK_US = 10000 };

FileStamp file_stamp(const SourceFile *file)
{
    return (FileStamp){file->device, file->inode, file->bytes, file->modified_ns, file->changed_ns};
}

int64_t file_born_ns(const SourceFile *file)
{
    struct statx status;
    bool is_known = file->path && statx(AT_FDCWD, file->path, 0, STATX_BTIME | STATX_INO, &status) == 0 &&
                    (status.stx_mask & STATX_BTIME) && status.stx_ino == file->inode;
    return is_known ? status.stx_btime.tv_sec * 1000000000 + status.stx_btime.tv_nsec : 0;
}

SourcePrefix prefix_load(StoredPrefix prefix)
{
    return (SourcePrefix){prefix.bytes, prefix.lines, prefix.head_hash, prefix.hash};
}

StoredPrefix prefix_store(SourcePrefix prefix)
{
    return (StoredPrefix){prefix.bytes, prefix.lines, prefix.head_hash, prefix.hash};
}

bool survey_list(const Source *source, Arena *arena, SourceFile **files, size_t *count, Error *error)
{
    *count = 0;
    return (!source->spec->path && !source->spec->postgres) || source_list(source, arena, files, count, error);
}

bool survey_no_files(const Definition *definition, const SourceSpec *spec, Error *error)
{
    error_set(error, ERROR_INVALID, "no file matches \"%s\"", spec->path);
    error_hint(error, "check the path; a relative one starts at the store's folder");
    return error_place(error, definition->file, spec->path_line);
}

void survey_let_stamps_settle(const SourceFile *files, size_t count)
{
    int64_t now_us = g_get_real_time(), wait_us = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t age_us = now_us - files[i].changed_ns / 1000;
        if (age_us >= 0)
            wait_us = MAX(wait_us, TICK_US - age_us);
    }
    if (wait_us)
        g_usleep((unsigned long)wait_us);
}

/* As app.log.1 and app.log.gz do app.log. */
static bool extends_name(const char *longer, const char *name)
{
    return g_str_has_prefix(longer, name) && !g_ascii_isalnum(longer[strlen(name)]);
}

bool survey_may_be_chance(const CubeState *state, const SourceState *entry, const SourceFile *file, bool is_whole)
{
    const StoredColumn *time = build_time_column(state->columns, state->column_count);
    if (entry->whole.bytes >= PREFIX_BLOCK_BYTES || (time && (is_whole || time->type.kind == TYPE_TIMESTAMP)))
        return false;
    bool is_same_file = source_has_file(entry) && entry->stamp.inode == file->inode &&
                        (!entry->born_ns || entry->born_ns == file_born_ns(file));
    return !is_same_file && !extends_name(file->name, entry->name) && !extends_name(entry->name, file->name);
}

/* The entries that had a file at the last build. */
static GHashTable *index_by_name(const SourcesState *sources)
{
    GHashTable *by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < sources->entry_count; i++) {
        if (source_has_file(&sources->entries[i]))
            g_hash_table_insert(by_name, (char *)sources->entries[i].name, &sources->entries[i]);
    }
    return by_name;
}

static bool has_stamp(const SourceState *entry, const SourceFile *file)
{
    FileStamp stamp = file_stamp(file);
    return entry && memcmp(&entry->stamp, &stamp, sizeof stamp) == 0;
}

bool survey_is_quiet(const SourcesState *sources, const SourceFile *files, size_t count)
{
    g_autoptr(GHashTable) by_name = index_by_name(sources);
    for (size_t i = 0; i < count; i++) {
        const SourceState *entry = g_hash_table_lookup(by_name, files[i].name);
        if (!has_stamp(entry, &files[i]) || entry->is_partial)
            return false;
    }
    return count == g_hash_table_size(by_name);
}

/* A file that starts with an entry's content. */
typedef struct {
    const SourceFile *file;
    const SourceState *entry;
    bool is_whole;
} Hit;

typedef struct {
    Build *build;
    Survey *survey;
    SourcesState *sources;
    GHashTable *by_name;
    bool *is_taken; /* for each file */

    OpeningIndex sought; /* the entries whose files have to be found by content */
    pthread_mutex_t mutex;
    Hit *hits; /* under the mutex */
    size_t hit_count;
} Search;

static Finding *finding_of(const Search *search, const SourceState *entry)
{
    return &search->survey->findings[entry - search->sources->entries];
}

static bool *taken_flag(const Search *search, const SourceFile *file)
{
    return &search->is_taken[file - search->survey->files];
}

static void pair(const Search *search, const SourceState *entry, const SourceFile *file, Fate fate)
{
    *finding_of(search, entry) = (Finding){fate, file};
    *taken_flag(search, file) = true;
}

static void pair_by_stamp(const Search *search)
{
    for (size_t i = 0; i < search->sources->entry_count; i++) {
        bool is_stream = search->sources->entries[i].standing == STANDING_STREAM;
        search->survey->findings[i].fate = is_stream ? FATE_STREAM : FATE_VANISHED;
    }
    for (size_t i = 0; i < search->survey->file_count; i++) {
        const SourceFile *file = &search->survey->files[i];
        const SourceState *entry = g_hash_table_lookup(search->by_name, file->name);
        if (has_stamp(entry, file))
            pair(search, entry, file, file->path ? FATE_SAME : FATE_REWRITTEN);
    }
}

/* A copy that has grown is a new file, and so is one that took the place of a file with rows. */
static bool may_be(const Search *search, Hit hit)
{
    const SourceState *namesake = g_hash_table_lookup(search->by_name, hit.file->name);
    if (hit.entry->standing == STANDING_COPY)
        return hit.is_whole && (!namesake || namesake->standing == STANDING_COPY);
    return hit.is_whole || !survey_may_be_chance(search->build->old, hit.entry, hit.file, false);
}

static bool match_file(void *context, size_t index, unsigned worker G_GNUC_UNUSED, Error *error)
{
    Search *search = context;
    const SourceFile *file = &search->survey->files[index];
    if (search->is_taken[index] || !file->path)
        return true;
    const Source *source = &search->survey->source;
    Opening opening;
    if (!opening_read(source, file, &opening, error))
        return false;
    g_autoptr(Arena) arena = arena_new(source->task);
    Candidates found;
    if (!opening_index_find(&search->sought, source, file, opening, arena, &found, error) ||
        !candidates_match(source, file, arena, &found, error))
        return false;
    LOCK_SCOPE(&search->mutex);
    for (size_t i = 0; i < found.count; i++) {
        Hit hit = {file, found.entries[i], found.matches[i].is_whole};
        if (may_be(search, hit))
            ARENA_PUSH(search->build->arena, search->hits, search->hit_count, hit);
    }
    return true;
}

/* The best come first: entries with rows, the longest content, the same name. */
static int compare_hits(const void *a, const void *b)
{
    const Hit *hits[] = {a, b};
    uint64_t ranks[2][5];
    for (int i = 0; i < 2; i++) {
        const Hit *hit = hits[i];
        uint64_t rank[] = {hit->entry->standing == STANDING_COPY, ~hit->entry->whole.bytes,
                           strcmp(hit->entry->name, hit->file->name) != 0, hit->entry->id, (uintptr_t)hit->file};
        memcpy(ranks[i], rank, sizeof rank);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(ranks[0]); i++) {
        if (ranks[0][i] != ranks[1][i])
            return ranks[0][i] < ranks[1][i] ? -1 : 1;
    }
    return 0;
}

static bool pair_by_content(Search *search, Error *error)
{
    const SourcesState *sources = search->sources;
    for (SourceState *entry = sources->entries; entry < sources->entries + sources->entry_count; entry++) {
        if (finding_of(search, entry)->fate == FATE_VANISHED && !entry->is_blank && entry->standing != STANDING_QUERY)
            opening_index_add(&search->sought, search->build->arena, entry);
    }
    opening_index_sort(&search->sought);
    if (search->sought.count &&
        !task_parallel(search->build->task, search->survey->file_count, match_file, search, error))
        return false;
    if (search->hit_count)
        qsort(search->hits, search->hit_count, sizeof(Hit), compare_hits);
    for (const Hit *hit = search->hits; hit < search->hits + search->hit_count; hit++) {
        if (!finding_of(search, hit->entry)->file && !*taken_flag(search, hit->file))
            pair(search, hit->entry, hit->file, hit->is_whole ? FATE_SAME : FATE_GROWN);
    }
    return true;
}

/* Content whose file is gone lives on in a whole copy of it. */
static void promote_copies(const Search *search)
{
    const SourcesState *sources = search->sources;
    for (const SourceState *copy = sources->entries; copy < sources->entries + sources->entry_count; copy++) {
        Finding *finding = finding_of(search, copy);
        const SourceState *original = copy->standing == STANDING_COPY ? sources_find(sources, copy->original) : NULL;
        if (original && finding->file && !finding_of(search, original)->file &&
            original->whole.bytes == copy->whole.bytes) {
            pair(search, original, finding->file, FATE_SAME);
            *finding = (Finding){FATE_REMOVED, NULL};
        }
    }
}

static void pair_by_name(const Search *search)
{
    for (size_t i = 0; i < search->survey->file_count; i++) {
        const SourceFile *file = &search->survey->files[i];
        const SourceState *entry = search->is_taken[i] ? NULL : g_hash_table_lookup(search->by_name, file->name);
        if (entry && entry->standing == STANDING_PRESENT && !entry->is_blank && !finding_of(search, entry)->file)
            pair(search, entry, file, FATE_REWRITTEN);
    }
}

static int compare_name(const void *name, const void *file)
{
    return strcmp(name, ((const SourceFile *)file)->name);
}

/* Whether its file is still there, and only the path in the definition no longer names it. */
static bool is_left_out(const Search *search, const SourceState *entry)
{
    const Survey *survey = search->survey;
    if (survey->file_count && bsearch(entry->name, survey->files, survey->file_count, sizeof(SourceFile), compare_name))
        return false;
    g_autofree char *path = g_canonicalize_filename(entry->name, search->survey->source.folder);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

static bool is_removed(const Search *search, const SourceState *entry, History history)
{
    if (entry->is_blank || entry->standing == STANDING_COPY || entry->standing == STANDING_QUERY)
        return true;
    if (history != HISTORY_UNSET)
        return history == HISTORY_MIRROR;
    return entry->standing == STANDING_PRESENT && is_left_out(search, entry);
}

static void judge_the_missing(const Search *search, History history)
{
    const SourcesState *sources = search->sources;
    for (const SourceState *entry = sources->entries; entry < sources->entries + sources->entry_count; entry++) {
        if (finding_of(search, entry)->fate == FATE_VANISHED && is_removed(search, entry, history))
            finding_of(search, entry)->fate = FATE_REMOVED;
    }
}

/* A copy of rows that go is a source in its own right. */
static void release_copies(const Search *search)
{
    const SourcesState *sources = search->sources;
    for (const SourceState *copy = sources->entries; copy < sources->entries + sources->entry_count; copy++) {
        Finding *finding = finding_of(search, copy);
        if (copy->standing != STANDING_COPY || !finding->file)
            continue;
        const SourceState *original = sources_find(sources, copy->original);
        Fate fate = original ? finding_of(search, original)->fate : FATE_REMOVED;
        if (fate == FATE_REMOVED || fate == FATE_REWRITTEN) {
            *taken_flag(search, finding->file) = false;
            *finding = (Finding){FATE_REMOVED, NULL};
        }
    }
}

static void add_new_files(const Search *search)
{
    for (size_t i = 0; i < search->survey->file_count; i++) {
        const SourceFile *file = &search->survey->files[i];
        SourceState entry = {.standing = file->path ? STANDING_PRESENT : STANDING_QUERY, .name = file->name};
        if (!search->is_taken[i])
            pair(search, sources_add(search->build->arena, search->sources, entry), file, FATE_NEW);
    }
}

bool survey_sources(Build *build, Survey *survey, Error *error)
{
    SourcesState *sources = &build->state->sources;
    *survey = (Survey){.source = build_source(build, &build->definition->source)};
    if (!survey_list(&survey->source, build->arena, &survey->files, &survey->file_count, error))
        return false;
    survey->findings = ARENA_NEW(build->arena, Finding, sources->entry_count + survey->file_count);
    survey->is_quiet = survey_is_quiet(sources, survey->files, survey->file_count);
    if (!survey->is_quiet)
        survey_let_stamps_settle(survey->files, survey->file_count);

    g_autoptr(GHashTable) by_name = index_by_name(sources);
    Search search = {build,
                     survey,
                     sources,
                     by_name,
                     ARENA_NEW(build->arena, bool, survey->file_count),
                     .mutex = PTHREAD_MUTEX_INITIALIZER};
    pair_by_stamp(&search);
    if (!pair_by_content(&search, error))
        return false;
    promote_copies(&search);
    History history = build->definition->source.history;
    if (history != HISTORY_KEEP)
        pair_by_name(&search);
    judge_the_missing(&search, history);
    release_copies(&search);
    add_new_files(&search);
    return true;
}

const SourceState *survey_find_lost(const Build *build, const Survey *survey, bool counts_streams)
{
    const SourcesState *sources = &build->state->sources;
    const Share *rows = sources_tally(build->arena, sources, sources->flats, sources->flat_count);
    for (size_t i = 0; i < sources->entry_count; i++) {
        Fate fate = survey->findings[i].fate;
        if (rows[i].row_count && (fate == FATE_VANISHED || (counts_streams && fate == FATE_STREAM)))
            return &sources->entries[i];
    }
    return NULL;
}
