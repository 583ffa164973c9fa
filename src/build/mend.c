#include "build/mend.h"

#include "build/cuboids.h"
#include "build/cut.h"

#include <inttypes.h>

typedef struct {
    Build *build;
    const Survey *survey;
    GHashTable *damaged; /* names of files that nothing has claimed yet */
} Mending;

static void note_damage(void *context, const char *name, const Error *damage)
{
    const Mending *mending = context;
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    build_log(mending->build, "mending: %s", cuboidfs_error_text(damage, text));
    mending->build->has_damage = true;
    if (name)
        g_hash_table_add(mending->damaged, g_strdup(name));
}

static bool claim_files(const Mending *mending, const char *const *files)
{
    bool is_damaged = false;
    for (; files && *files; files++)
        is_damaged |= g_hash_table_remove(mending->damaged, *files);
    return is_damaged;
}

static bool claim_dictionaries(const Mending *mending, const StoredColumn *columns, size_t count)
{
    bool is_damaged = false;
    for (size_t i = 0; i < count; i++)
        is_damaged |= claim_files(mending, columns[i].dictionary);
    return is_damaged;
}

/* The table is dropped, and the files that had rows in it are read again. */
static bool mend_flat(const Mending *mending, FlatState *flat, bool holds_rows, Error *error)
{
    if (!claim_files(mending, flat->files))
        return true;
    Build *build = mending->build;
    for (const Share *share = flat->shares; share < flat->shares + flat->share_count; share++) {
        SourceState *entry = sources_find(&build->state->sources, share->source);
        const Finding *finding = &mending->survey->findings[entry - build->state->sources.entries];
        entry->is_partial = finding->file;
        if (holds_rows && !finding->file && finding->fate != FATE_REMOVED && !build->request->force) {
            error_set(error, ERROR_DAMAGED, "a damaged segment holds the only copy of %" PRIu64 " rows of \"%s\"",
                      share->row_count, entry->name);
            return error_hint(error, "restore the store or that source from a backup, or give up these rows with "
                                     "\"build force\"");
        }
    }
    flat->row_count = 0;
    build->has_lost_rows |= holds_rows;
    build->may_have_unused_texts |= holds_rows;
    return true;
}

static bool mend_flats(const Mending *mending, FlatState *flats, size_t *count, bool holds_rows, Error *error)
{
    for (size_t i = 0; i < *count; i++) {
        if (!mend_flat(mending, &flats[i], holds_rows, error))
            return false;
    }
    flats_drop_empty(flats, count);
    return true;
}

bool mend_damage(Build *build, const Survey *survey, const char **reload_reason, Error *error)
{
    g_autoptr(GHashTable) damaged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Mending mending = {build, survey, damaged};
    if (build->old_definition &&
        !folder_verify(build->folder, VERIFY_SUSPECTS, build->task, note_damage, &mending, error))
        return false;
    CubeState *state = build->state;
    if (!mend_flats(&mending, state->sources.flats, &state->sources.flat_count, true, error) ||
        !mend_flats(&mending, state->sources.rejects, &state->sources.reject_count, false, error))
        return false;
    if (claim_dictionaries(&mending, state->columns, state->column_count))
        *reload_reason = "a dictionary is damaged";
    for (LookupState *lookup = state->lookups; lookup < state->lookups + state->lookup_count; lookup++) {
        bool has_bad_texts = claim_dictionaries(&mending, lookup->columns, lookup->column_count);
        if (has_bad_texts || claim_files(&mending, lookup->files) || claim_files(&mending, lookup->rejects.files))
            lookup->recipe = "";
    }
    for (size_t i = 0; i < state->extended_count; i++)
        build->has_new_meaning |= claim_files(&mending, state->extended[i].files);
    if (g_hash_table_size(damaged))
        cuboids_invalidate(state);
    return true;
}
