#include "service/view.h"

#include "service/guest.h"
#include "service/journal.h"

View *view_ref(View *view)
{
    atomic_fetch_add(&view->references, 1);
    return view;
}

void view_unref(View *view)
{
    if (!view || atomic_fetch_sub(&view->references, 1) > 1)
        return;
    bool leaves_files = view->cube && cube_is_outdated(view->cube);
    cube_unref(view->cube);
    if (leaves_files && !view->entry->store->options.read_only)
        folder_sweep(view->entry->folder);
    settings_unref(view->settings);
    g_strfreev(view->cube_names);
    arena_free(view->arena);
}

static const Error *copy_error(Arena *arena, const Error *error)
{
    return error ? arena_copy(arena, error, sizeof *error) : NULL;
}

static void take_files(View *view, const View *old)
{
    for (EditableFile file = 0; file < FILE_COUNT; file++) {
        const Document *document = &view->entry->documents[file];
        const char *text = document_text(document);
        view->texts[file] = text ? arena_strdup(view->arena, text) : NULL;
        const Error *fault = view->faults[file] = copy_error(view->arena, document->fault);
        const Error *old_fault = old ? old->faults[file] : NULL;
        if (fault && (!old_fault || old_fault->line != fault->line || !g_str_equal(old_fault->message, fault->message)))
            journal_note(view->entry->store, view->entry->name, fault);
    }
}

static SettingsLayer settings_layer(const View *view)
{
    const char *text = view->texts[FILE_SETTINGS];
    return (SettingsLayer){view->entry->documents[FILE_SETTINGS].name, text ? text : ""};
}

static void take_settings(View *view, const View *top)
{
    Error error;
    SettingsLayer config = settings_layer(top ? top : view), override = settings_layer(view);
    view->settings = settings_new(&config, top ? &override : NULL, &error);
    view->admits_guests = view->settings && (view->texts[FILE_SETTINGS] || !view->faults[FILE_SETTINGS]);
    if (view->settings)
        return;
    /* What was valid when it was kept is no longer so: this host may lack its zone. */
    view->faults[FILE_SETTINGS] = copy_error(view->arena, &error);
    view->settings = top ? settings_ref(top->settings) : settings_new(NULL, NULL, &error);
}

static void carry_hits(const Cube *from, const Cube *to)
{
    g_autoptr(GHashTable) hits = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < from->cuboid_count; i++)
        g_hash_table_insert(hits, (char *)from->cuboids[i].state->name, (void *)from->cuboids[i].hits);
    for (size_t i = 0; i < to->cuboid_count; i++) {
        _Atomic uint64_t *earlier = g_hash_table_lookup(hits, to->cuboids[i].state->name);
        if (earlier)
            atomic_fetch_add(to->cuboids[i].hits, *earlier);
    }
}

static Cube *newest_cube(Entry *entry, const View *old, Error *error)
{
    Cube *earlier = old ? old->cube : NULL;
    if (earlier && !cube_is_outdated(earlier))
        return cube_ref(earlier);
    Cube *cube = cube_open(entry->folder, entry->name, entry->store->budget, error);
    if (cube && earlier)
        carry_hits(earlier, cube);
    if (!cube && error->code == ERROR_NOT_BUILT)
        error_hint(error, "write \"build\" to its control file, or run cuboidfs build");
    return cube;
}

static int64_t built_us(const View *view)
{
    return view->cube ? view->cube->state->built_us : 0;
}

/* It comes from the store where it can, so that it is the same after a remount. */
static int64_t changed_us(const View *view, const View *old, const View *top)
{
    int64_t latest_us = MAX(built_us(view), top ? top->changed_us : 0);
    if (!old) {
        int64_t saved_us = file_changed_us(view->entry->documents[FILE_SETTINGS].path);
        return MAX(latest_us, saved_us);
    }
    if (g_strcmp0(view->texts[FILE_SETTINGS], old->texts[FILE_SETTINGS]) != 0)
        return g_get_real_time();
    return MAX(latest_us, old->changed_us + (built_us(view) != built_us(old)));
}

static View *view_new(Entry *entry, const View *old, const View *top)
{
    static _Atomic uint64_t last_version;
    Arena *arena = arena_new(NULL);
    View *view = ARENA_NEW(arena, View, 1);
    view->arena = arena;
    view->references = 1;
    view->entry = entry;
    view->version = ++last_version;
    view->config_version = top ? top->config_version : view->version;
    take_files(view, old);
    take_settings(view, top);
    if (!top) {
        budget_set_limit(entry->store->budget, view->settings->server.memory_bytes);
        return view;
    }
    view->site = (BuildSite){.name = entry->name,
                             .store_path = entry->store->path,
                             .ingest_path = entry->ingest_path,
                             .folder = entry->folder};
    /* A job, which reads files and does not only list them, does this again and heeds a failure. */
    Error ignored;
    guest_confine(entry, view->settings, arena, &view->site, &ignored);
    return view;
}

View *view_renew(Entry *entry, const View *old, const View *top, bool files_changed)
{
    Error error;
    error_set(&error, ERROR_UNKNOWN_NAME, "the cube is gone");
    bool exists = g_file_test(entry->path, G_FILE_TEST_IS_DIR);
    g_autoptr(Cube) cube = top && exists ? newest_cube(entry, old, &error) : NULL;
    g_autofree char *cubes = top ? NULL : g_build_filename(entry->path, "cubes", NULL);
    g_auto(GStrv) names = top ? NULL : folder_names(cubes);
    if (old && !files_changed && old->exists == exists && old->cube == cube &&
        (cube || old->cube_error->code == error.code) &&
        (top ? old->config_version == top->config_version
             : g_strv_equal((const char **)names, (const char **)old->cube_names)))
        return NULL;
    View *view = view_new(entry, old, top);
    if (!top && old && !files_changed)
        view->config_version = old->config_version;
    view->cube_names = g_steal_pointer(&names);
    view->exists = exists;
    if (top && !exists)
        journal_forget_cube(entry->store, entry->name);
    view->cube = g_steal_pointer(&cube);
    view->cube_error = view->cube ? NULL : copy_error(view->arena, &error);
    if (view->cube)
        view->totals = report_totals(view->cube);
    view->changed_us = changed_us(view, old, top);
    return view;
}

const Definition *view_definition(const View *view, Arena *arena, Error *error)
{
    const char *file = view->entry->documents[FILE_DEFINITION].name;
    if (view->texts[FILE_DEFINITION])
        return definition_parse(arena, file, slice_of(view->texts[FILE_DEFINITION]), error);
    error_set(error, ERROR_INVALID, "the cube has no definition");
    error_hint(error, "write this file");
    error_place(error, file, 0);
    return NULL;
}

bool view_check_valid(const View *view, Error *error)
{
    g_autoptr(View) top = entry_view(view->entry->store->top, VIEW_NOW);
    const Error *faults[] = {top->faults[FILE_SETTINGS], view->faults[FILE_SETTINGS], view->faults[FILE_DEFINITION]};
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        if (faults[i]) {
            *error = *faults[i];
            return false;
        }
    }
    return true;
}
