#include "service/catalog.h"

#include "base/file.h"
#include "build/ingest.h"
#include "service/guest.h"
#include "service/view.h"
#include "service/watcher.h"

#define TRUST_US (SECOND_US * 2 / 5)
#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)
#define EDIT_EVENTS (NAME_EVENTS | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB)

enum { SAVE_POLL_US = 200 };

static bool judge_config(G_GNUC_UNUSED void *entry, const Document *document, const char *text, Error *error)
{
    AUTO_SETTINGS *settings = settings_new(&(SettingsLayer){document->name, text}, NULL, error);
    return settings != NULL;
}

static bool judge_override(G_GNUC_UNUSED void *entry, const Document *document, const char *text, Error *error)
{
    AUTO_SETTINGS *settings = settings_new(NULL, &(SettingsLayer){document->name, text}, error);
    return settings && guest_judge_settings(document, text, error);
}

static bool judge_definition(void *entry, const Document *document, const char *text, Error *error)
{
    g_autoptr(Arena) arena = arena_new(NULL);
    const Definition *definition = definition_parse(arena, document->name, slice_of(text), error);
    return definition && guest_judge_definition(entry, text, definition, error);
}

char *catalog_data_path(const CuboidfsStore *store, const char *name, const char *part)
{
    return g_build_filename(store->data_path, "cubes", name, part, NULL);
}

static Entry *entry_new(CuboidfsStore *store, const char *name)
{
    Entry *entry = g_new0(Entry, 1);
    entry->store = store;
    entry->name = g_strdup(name);
    pthread_mutex_init(&entry->refresh_lock, NULL);
    if (!name) {
        entry->path = g_strdup(store->path);
        document_open(&entry->documents[FILE_SETTINGS], store, "config.ini", judge_config, entry);
        return entry;
    }
    g_autofree char *override = g_build_filename("cubes", name, "override.ini", NULL);
    g_autofree char *definition = g_build_filename("cubes", name, "cube.ini", NULL);
    g_autofree char *data = catalog_data_path(store, name, "data");
    document_open(&entry->documents[FILE_SETTINGS], store, override, judge_override, entry);
    document_open(&entry->documents[FILE_DEFINITION], store, definition, judge_definition, entry);
    entry->path = g_build_filename(store->path, "cubes", name, NULL);
    entry->ingest_path = catalog_data_path(store, name, "ingest");
    entry->folder = folder_new(data, store->budget);
    entry->wanted = wanted_log_new();
    g_autofree char *wanted = catalog_data_path(store, name, "wanted");
    if (store->options.serve)
        wanted_log_load(entry->wanted, wanted);
    entry->has_backlog = ingest_is_pending(entry->ingest_path);
    return entry;
}

static void save_wanted(const Entry *entry)
{
    Error ignored; /* `optimize` then knows of fewer queries */
    g_autofree char *path = catalog_data_path(entry->store, entry->name, "wanted");
    wanted_log_save(entry->wanted, path, &ignored);
}

static void entry_free(void *pointer)
{
    Entry *entry = pointer;
    if (entry->name && entry->store->options.serve && !entry->store->options.read_only)
        save_wanted(entry);
    view_unref(entry->view);
    for (EditableFile file = 0; file < FILE_COUNT; file++)
        document_close(&entry->documents[file]);
    g_clear_pointer(&entry->wanted, wanted_log_free);
    g_clear_pointer(&entry->folder, folder_unref);
    pthread_mutex_destroy(&entry->refresh_lock);
    for (FollowerRole role = 0; role < FOLLOWER_ROLE_COUNT; role++)
        g_free(entry->followers[role].error);
    g_free(entry->ingest_path);
    g_free(entry->path);
    g_free(entry->name);
    g_free(entry);
}

void catalog_open(CuboidfsStore *store)
{
    store->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free);
    store->top = entry_new(store, NULL);
}

void catalog_close(CuboidfsStore *store)
{
    g_hash_table_unref(store->entries);
    entry_free(store->top);
}

static bool notice_change(void *context, G_GNUC_UNUSED const char *name, G_GNUC_UNUSED uint32_t mask)
{
    ((Entry *)context)->change_count++;
    return true;
}

static Entry *known_entry(CuboidfsStore *store, const char *name)
{
    LOCK_SCOPE(&store->lock);
    return g_hash_table_lookup(store->entries, name);
}

static bool notice_cube(void *context, const char *name, uint32_t mask)
{
    Entry *top = context, *entry = name ? known_entry(top->store, name) : top;
    top->listing_count++;
    return !entry || notice_change(entry, name, mask);
}

static bool notice_edit(void *context, const char *name, uint32_t mask)
{
    Entry *entry = context;
    bool matters = !entry->name && g_strcmp0(name, "cubes") == 0;
    for (EditableFile file = 0; file < FILE_COUNT; file++)
        matters |= document_notice(&entry->documents[file], name, mask);
    return matters && notice_change(entry, name, mask);
}

/* Done before each reading, since the folders may have been replaced. False if a change could go unheard. */
static bool watch_folders(Entry *entry)
{
    const CuboidfsStore *store = entry->store;
    if (!watcher_add(store->watcher, entry->path, EDIT_EVENTS, notice_edit, entry))
        return false;
    if (!entry->name) {
        g_autofree char *cubes = g_build_filename(store->path, "cubes", NULL);
        return watcher_add(store->watcher, cubes, NAME_EVENTS, notice_cube, entry);
    }
    Error ignored;
    const char *generations = folder_generations_path(entry->folder);
    if (!store->options.read_only && !g_file_test(generations, G_FILE_TEST_EXISTS))
        file_make_folders(generations, &ignored);
    return watcher_add(store->watcher, generations, IN_CREATE | IN_MOVED_TO, notice_change, entry);
}

static uint64_t change_count(const Entry *entry)
{
    return entry->change_count + (entry->name ? entry->store->top->change_count : entry->listing_count);
}

static View *cached_view(Entry *entry)
{
    int64_t now_us = g_get_monotonic_time();
    LOCK_SCOPE(&entry->store->lock);
    bool is_trusted = entry->seen_change_count == change_count(entry) && now_us < entry->trusted_until_us;
    return is_trusted ? view_ref(entry->view) : NULL;
}

static DocumentState refresh_documents(Entry *entry, bool *changed)
{
    DocumentState worst = DOCUMENT_SETTLED;
    for (EditableFile file = 0; file < (entry->name ? FILE_COUNT : FILE_DEFINITION); file++) {
        DocumentState state = document_refresh(&entry->documents[file], changed);
        worst = MAX(worst, state);
    }
    return worst;
}

/* Returns the view that `view`, if it is not NULL, replaces. */
static View *publish(Entry *entry, View *view, DocumentState state, uint64_t seen_change_count, int64_t until_us)
{
    LOCK_SCOPE(&entry->store->lock);
    View *replaced = view ? entry->view : NULL;
    entry->view = view ? view : entry->view;
    entry->state = state;
    entry->seen_change_count = seen_change_count;
    entry->trusted_until_us = until_us;
    return replaced;
}

/* Raises `worst` to the state of any file that it reads. */
static View *current_view(Entry *entry, DocumentState *worst)
{
    View *view = cached_view(entry);
    if (view)
        return view;
    g_autoptr(View) replaced = NULL;
    LOCK_SCOPE(&entry->refresh_lock);
    view = cached_view(entry);
    if (view)
        return view;
    uint64_t seen_change_count = change_count(entry);
    int64_t now_us = g_get_monotonic_time();
    g_autoptr(View) top = entry->name ? current_view(entry->store->top, worst) : NULL;
    bool is_watched = watch_folders(entry), changed = false;
    DocumentState state = refresh_documents(entry, &changed);
    *worst = MAX(*worst, state);
    view = view_renew(entry, entry->view, top, changed);
    replaced =
        publish(entry, view, state, seen_change_count, is_watched && *worst < DOCUMENT_AWAY ? now_us + TRUST_US : 0);
    if (view)
        watcher_wake(entry->store->watcher);
    return view_ref(entry->view);
}

View *entry_view(Entry *entry, ViewTiming timing)
{
    for (;;) {
        DocumentState worst = DOCUMENT_SETTLED;
        watcher_catch_up(entry->store->watcher);
        View *view = current_view(entry, &worst);
        if (timing == VIEW_NOW || worst < (timing == VIEW_SAVED ? DOCUMENT_AWAY : DOCUMENT_WRITING))
            return view;
        view_unref(view);
        g_usleep(SAVE_POLL_US);
    }
}

static View *settled_view(Entry *entry)
{
    LOCK_SCOPE(&entry->store->lock);
    bool is_settled =
        entry->view && entry->seen_change_count == change_count(entry) && entry->state == DOCUMENT_SETTLED;
    if (!is_settled)
        entry->trusted_until_us = 0;
    return is_settled ? view_ref(entry->view) : NULL;
}

View *entry_tend(Entry *entry, bool *is_unsettled)
{
    View *view = settled_view(entry);
    if (view)
        return view;
    view = entry_view(entry, VIEW_NOW);
    g_autoptr(View) settled = settled_view(entry);
    *is_unsettled |= !settled;
    return view;
}

static Entry *find_entry(CuboidfsStore *store, const char *name)
{
    Entry *entry = known_entry(store, name);
    if (entry || !*name || *name == '.' || strchr(name, '/'))
        return entry;
    g_autofree char *path = g_build_filename(store->path, "cubes", name, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return NULL;
    Entry *made = entry_new(store, name);
    LOCK_SCOPE(&store->lock);
    entry = g_hash_table_lookup(store->entries, name);
    if (entry)
        entry_free(made);
    else
        g_hash_table_insert(store->entries, made->name, made);
    return entry ? entry : made;
}

View *catalog_view(CuboidfsStore *store, const char *name, ViewTiming timing, Error *error)
{
    Entry *entry = name ? find_entry(store, name) : store->top;
    g_autoptr(View) view = entry ? entry_view(entry, timing) : NULL;
    if (view && (view->exists || !name))
        return g_steal_pointer(&view);
    error_set(error, ERROR_UNKNOWN_NAME, "there is no cube \"%s\"", name);
    return NULL;
}

GPtrArray *catalog_views(CuboidfsStore *store, ViewTiming timing)
{
    g_autoptr(View) top = entry_view(store->top, timing);
    GPtrArray *views = g_ptr_array_new_with_free_func((GDestroyNotify)view_unref);
    for (char **name = top->cube_names; *name; name++) {
        Error ignored;
        View *view = catalog_view(store, *name, timing, &ignored);
        if (view)
            g_ptr_array_add(views, view);
    }
    return views;
}

void catalog_discover(const View *top)
{
    for (char **name = top->cube_names; *name; name++)
        find_entry(top->entry->store, *name);
}

GPtrArray *catalog_entries(CuboidfsStore *store)
{
    GPtrArray *entries = g_ptr_array_new();
    LOCK_SCOPE(&store->lock);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, store->entries);
    for (void *entry; g_hash_table_iter_next(&iterator, NULL, &entry);)
        g_ptr_array_add(entries, entry);
    return entries;
}
