#include "service/guest.h"

#include "base/file_lock.h"
#include "service/sealed.h"

#include <stdlib.h>

struct GuestEdit {
    Entry *entry;
    File *lock;
    char *texts_before[FILE_COUNT];
};

static char *record_path(const Document *document, const char *suffix)
{
    return g_strconcat(document->store->data_path, "/guests/", document->name, suffix, NULL);
}

/* While this exists, an edit is under way or could not be recorded, so any text may be a guest's. */
static char *flag_path(const Document *document)
{
    return record_path(document, ".editing");
}

static char *paths_path(const Entry *entry)
{
    return record_path(&entry->documents[FILE_DEFINITION], ".paths");
}

static File *lock_guests(const CuboidfsStore *store, int operation, Error *error)
{
    return file_open_locked(store->data_path, O_RDONLY | O_DIRECTORY, operation, error);
}

bool guests_hold_off(const CuboidfsStore *store, File **hold, Error *error)
{
    *hold = lock_guests(store, LOCK_SH, error);
    return *hold || cuboidfs_error_errno(error) == ENOENT;
}

/* A missing file counts as an empty one, as it does for a judge. NULL if it cannot be read. */
static char *current_text(const Document *document)
{
    Error ignored;
    char *text = NULL;
    return text_file_load(document->path, &text, &ignored) && !text ? g_strdup("") : text;
}

/* The flags must be on the disk before anything that the guest writes can be. */
static bool flag_documents(const Entry *entry, Error *error)
{
    g_autofree char *folder = g_build_filename(entry->store->data_path, "guests", "cubes", entry->name, NULL);
    if (!file_make_folders(folder, error))
        return false;
    for (EditableFile file = 0; file < FILE_COUNT; file++) {
        g_autofree char *flag = flag_path(&entry->documents[file]);
        g_autoptr(File) made = file_open(flag, O_WRONLY | O_CREAT, error);
        if (!made)
            return false;
    }
    return file_sync_folder(folder, error);
}

GuestEdit *guest_edit_begin(Entry *entry, Error *error)
{
    g_autoptr(File) lock = lock_guests(entry->store, LOCK_EX, error);
    if (!lock)
        return NULL;
    GuestEdit *edit = g_new0(GuestEdit, 1);
    edit->entry = entry;
    edit->lock = g_steal_pointer(&lock);
    for (EditableFile file = 0; file < FILE_COUNT; file++) {
        g_autofree char *flag = flag_path(&entry->documents[file]);
        if (!g_file_test(flag, G_FILE_TEST_EXISTS))
            edit->texts_before[file] = current_text(&entry->documents[file]);
    }
    if (!flag_documents(entry, error))
        g_clear_pointer(&edit, guest_edit_end);
    return edit;
}

static void record_text(const Document *document, const char *text_before)
{
    Error ignored;
    g_autofree char *text = current_text(document), *record = record_path(document, ""), *flag = flag_path(document);
    bool is_changed = g_strcmp0(text, text_before) != 0;
    if (is_changed)
        document_sync(document);
    if (text && (!is_changed || sealed_save(record, text, &ignored)))
        file_remove(flag, &ignored);
}

void guest_edit_end(GuestEdit *edit)
{
    for (EditableFile file = 0; file < FILE_COUNT; file++) {
        record_text(&edit->entry->documents[file], edit->texts_before[file]);
        g_free(edit->texts_before[file]);
    }
    file_close(edit->lock);
    g_free(edit);
}

/* What a guest last left in the file, or NULL. If that is not known, all of `text` is taken for theirs. */
static char *guest_text(const Document *document, const char *text)
{
    Error ignored;
    g_autofree char *record = record_path(document, ""), *flag = flag_path(document);
    char *recorded = NULL;
    if (!g_file_test(flag, G_FILE_TEST_EXISTS))
        return sealed_load(record, &recorded, &ignored) ? recorded : g_strdup(text);
    if (!document->store->options.read_only)
        record_text(document, NULL);
    return g_strdup(text);
}

bool guest_has_written(const Document *document)
{
    g_autofree char *theirs = guest_text(document, "");
    return theirs != NULL;
}

void guest_forget(const Document *document)
{
    Error ignored;
    g_autofree char *record = record_path(document, "");
    file_remove(record, &ignored);
}

bool guest_judge_settings(const Document *document, const char *text, Error *error)
{
    g_autofree char *theirs = guest_text(document, text);
    return !theirs || settings_keep_privileges(&(SettingsLayer){document->name, text},
                                               document->kept ? document->kept : "", theirs, error);
}

/* The fact's source comes first, then each lookup's. */
static const SourceSpec *source_at(const Definition *definition, size_t index)
{
    if (index > definition->lookup_count)
        return NULL;
    return index ? &definition->lookups[index - 1].source : &definition->source;
}

/* The keys that say where a source is. */
static const size_t place_keys[] = {offsetof(SourceSpec, path), offsetof(SourceSpec, kafka),
                                    offsetof(SourceSpec, topic), offsetof(SourceSpec, postgres),
                                    offsetof(SourceSpec, query)};

static const char *place_value(const SourceSpec *source, size_t key)
{
    return G_STRUCT_MEMBER(const char *, source, place_keys[key]);
}

/* One bit for each key that differs. */
static unsigned differences(const SourceSpec *a, const SourceSpec *b)
{
    unsigned bits = 0;
    for (size_t key = 0; key < G_N_ELEMENTS(place_keys); key++)
        bits |= (unsigned)(g_strcmp0(place_value(a, key), place_value(b, key)) != 0) << key;
    return bits;
}

/* Whether it is a trusted source but for values that the guest did not write. It goes by the guest's bare text, which
 * need not parse, and in which quotes may be doubled. */
static bool is_owners(const SourceSpec *source, const Definition *trusted, const char *theirs)
{
    unsigned written = 0, missing = 0;
    for (size_t key = 0; key < G_N_ELEMENTS(place_keys); key++) {
        const char *value = place_value(source, key);
        written |= (unsigned)(value && (strstr(theirs, value) || strchr(value, '"'))) << key;
        missing |= (unsigned)!value << key;
    }
    bool is_found = !written;
    for (size_t i = 0; source_at(trusted, i); i++)
        is_found |= !(differences(source, source_at(trusted, i)) & (written | missing));
    return is_found;
}

static bool note_path(const Entry *entry, const char *path, Error *error)
{
    g_autofree char *file = paths_path(entry), *known = NULL;
    if (!sealed_load(file, &known, error))
        return false;
    g_auto(GStrv) paths = g_strsplit(known ? known : "", "\n", -1);
    g_autofree char *all = g_strconcat(path, "\n", known, NULL);
    return g_strv_contains((const char *const *)paths, path) || entry->store->options.read_only ||
           sealed_save(file, all, error);
}

static bool judge_new_source(const Entry *entry, const Definition *definition, const SourceSpec *source, Error *error)
{
    if (!source->kafka && !source->postgres)
        return !source->path || note_path(entry, source->path, error);
    error_set(error, ERROR_DENIED, "only the mounting user may add or change a source on a server");
    error_hint(error, "another user wrote this; undo it and save, and then the mounting user can make the change");
    return error_place(error, definition->file, source->line);
}

bool guest_judge_definition(Entry *entry, const char *text, const Definition *definition, Error *error)
{
    const Document *document = &entry->documents[FILE_DEFINITION];
    g_autofree char *theirs = guest_text(document, text);
    if (!theirs)
        return true;
    g_autoptr(Arena) arena = arena_new(NULL);
    const Definition *trusted =
        definition_parse(arena, document->name, slice_of(document->kept ? document->kept : ""), error);
    if (!trusted)
        return false;
    for (size_t i = 0; source_at(definition, i); i++)
        if (!is_owners(source_at(definition, i), trusted, theirs) &&
            !judge_new_source(entry, definition, source_at(definition, i), error))
            return false;
    return true;
}

const char *const *guest_roots(const CuboidfsStore *store, const Settings *settings, Arena *arena)
{
    const char **roots = NULL;
    size_t count = 0;
    for (const char *const *root = settings->server.source_roots; *root; root++) {
        const char *whole = g_path_is_absolute(*root) ? *root : arena_printf(arena, "%s/%s", store->path, *root);
        const char *real = arena_own(arena, realpath(whole, NULL), free);
        if (real)
            ARENA_PUSH(arena, roots, count, real);
    }
    ARENA_PUSH(arena, roots, count, NULL);
    return roots;
}

bool guest_confine(const Entry *entry, const Settings *settings, Arena *arena, BuildSite *site, Error *error)
{
    g_autofree char *file = paths_path(entry), *known = NULL;
    site->confined_paths = site->roots = NULL;
    if (!sealed_load(file, &known, error))
        return false;
    if (!known)
        return true;
    site->confined_paths = arena_own(arena, g_strsplit(known, "\n", -1), (void (*)(void *))g_strfreev);
    site->roots = guest_roots(entry->store, settings, arena);
    return true;
}
