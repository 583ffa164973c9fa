#include "service/document.h"

#include "base/file.h"
#include "config/ini.h"
#include "service/guest.h"
#include "service/sealed.h"
#include "service/watcher.h"

#include <errno.h>
#include <fcntl.h>

#define HOLD_US (SECOND_US / 4)
#define MISSING_SETTLES_US (2 * SECOND_US)
/* link(2) and truncate(2) look like a write, and no close follows them. */
#define WRITER_SILENCE_US (60 * SECOND_US)

bool text_file_load(const char *path, char **text, Error *error)
{
    size_t length;
    *text = file_load(path, INI_FILE_MAX_BYTES, &length, error);
    if (!*text)
        return cuboidfs_error_errno(error) == ENOENT || cuboidfs_error_errno(error) == ENOTDIR;
    if (strlen(*text) == length)
        return true;
    g_clear_pointer(text, g_free);
    error_set(error, ERROR_INVALID, "the file holds NUL bytes, as UTF-16 does");
    return error_hint(error, "save it as UTF-8");
}

bool text_file_save(const char *path, const char *text, Error *error)
{
    if (!text)
        return file_remove(path, error);
    g_autofree char *folder = g_path_get_dirname(path);
    return file_make_folders(folder, error) && file_save(path, text, strlen(text), error);
}

void document_open(Document *document, CuboidfsStore *store, const char *name, DocumentJudge *judge, void *context)
{
    *document = (Document){.store = store, .name = g_strdup(name), .judge = judge, .context = context};
    document->path = g_build_filename(store->path, name, NULL);
    document->kept_path = g_build_filename(store->data_path, "valid", name, NULL);
}

void document_close(Document *document)
{
    g_free(document->name);
    g_free(document->path);
    g_free(document->kept_path);
    g_free(document->seen);
    g_free(document->kept);
    g_free(document->fault);
}

const char *document_text(const Document *document)
{
    return document->fault ? document->kept : document->seen;
}

void document_sync(const Document *document)
{
    Error ignored;
    g_autofree char *folder = g_path_get_dirname(document->path);
    g_autoptr(File) file = file_open(document->path, O_RDONLY | O_NONBLOCK, &ignored);
    if (file)
        file_sync(file, &ignored);
    file_sync_folder(folder, &ignored);
}

bool document_notice(Document *document, const char *name, uint32_t mask)
{
    if (!document->path || (name && !g_str_equal(name, strrchr(document->path, '/') + 1)))
        return false;
    if (!(mask & IN_ATTRIB))
        document->written_us = mask & (IN_CREATE | IN_MODIFY) ? g_get_monotonic_time() : 0;
    document->event_count++;
    return true;
}

static bool is_being_written(const Document *document)
{
    int64_t written_us = document->written_us;
    return written_us && g_get_monotonic_time() - written_us < WRITER_SILENCE_US;
}

/* Dates the doubt from the change itself, so that a process that has just started does not wait for an old one. */
static void start_doubting(Document *document)
{
    g_autofree char *folder = g_path_get_dirname(document->path);
    int64_t changed_us = file_changed_us(document->path);
    int64_t age_us = g_get_real_time() - (changed_us ? changed_us : file_changed_us(folder));
    document->doubted_since_us = g_get_monotonic_time() - CLAMP(age_us, 0, MISSING_SETTLES_US);
}

static bool has_doubted_for(Document *document, int64_t period_us)
{
    if (!document->doubted_since_us)
        start_doubting(document);
    return g_get_monotonic_time() - document->doubted_since_us >= period_us;
}

static bool set_fault(Document *document, Error *fault)
{
    if (fault)
        error_place(fault, document->name, 0);
    bool is_new = fault && (!document->fault || !g_str_equal(fault->message, document->fault->message));
    g_free(document->fault);
    document->fault = fault ? g_memdup2(fault, sizeof *fault) : NULL;
    return is_new;
}

/* A damaged one is given up, unless it alone can say what a guest had to leave as it was. */
static bool read_kept(Document *document, Error *error)
{
    if (document->has_read_kept)
        return true;
    if (!sealed_load(document->kept_path, &document->kept, error)) {
        if (error->code != ERROR_DAMAGED || guest_has_written(document))
            return false;
        document->awaits_saving = !document->store->options.read_only;
    }
    document->seen = g_strdup(document->kept);
    document->has_read_kept = true;
    return true;
}

static bool save_kept(const Document *document)
{
    Error ignored;
    document_sync(document);
    if (!sealed_save(document->kept_path, document->kept, &ignored))
        return false;
    if (!document->fault && !document->awaits_keeping)
        guest_forget(document);
    return true;
}

static DocumentState keep_if_settled(Document *document, bool is_open)
{
    bool keeps = document->awaits_keeping && !document->fault;
    if (keeps && (is_open || (!document->seen && !has_doubted_for(document, MISSING_SETTLES_US))))
        return DOCUMENT_UNSETTLED;
    document->doubted_since_us = 0;
    if (keeps) {
        document->awaits_keeping = false;
        g_free(document->kept);
        document->kept = g_strdup(document->seen);
        document->awaits_saving = !document->store->options.read_only;
    }
    document->awaits_saving = document->awaits_saving && !save_kept(document);
    return document->awaits_saving ? DOCUMENT_UNSETTLED : DOCUMENT_SETTLED;
}

DocumentState document_refresh(Document *document, bool *changed)
{
    Error error;
    g_autoptr(File) hold = NULL;
    uint64_t event_count = document->event_count;
    g_autofree char *text = NULL;
    bool is_read = guests_hold_off(document->store, &hold, &error) && read_kept(document, &error) &&
                   text_file_load(document->path, &text, &error);
    watcher_catch_up(document->store->watcher);
    bool is_open = is_being_written(document) || document->event_count != event_count;
    if (!is_read) {
        *changed |= set_fault(document, &error);
        document->needs_retry = true;
    } else if (document->needs_retry || g_strcmp0(text, document->seen) != 0) {
        if ((is_open || !text || !*text) && !has_doubted_for(document, HOLD_US))
            return text ? DOCUMENT_WRITING : DOCUMENT_AWAY;
        set_fault(document, document->judge(document->context, document, text ? text : "", &error) ? NULL : &error);
        g_free(document->seen);
        document->seen = g_steal_pointer(&text);
        document->needs_retry = document->fault && document->fault->code == ERROR_SYSTEM;
        document->awaits_keeping = true;
        *changed = true;
    }
    return keep_if_settled(document, is_open);
}
