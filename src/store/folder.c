/* Beside the rules in folder.h:
 *
 * 4. A pin is a shared lock on generations/N. It holds only if N was still the newest once it was locked.
 * 5. While N is pinned, generations/N+1 is not removed. So a look at that one name tells whether N is outdated,
 *    and a writer, who pins the generation that it builds on, can never link a number a second time.
 * 6. A writer prepares its manifests in a folder of its own, which the next writer removes. That is the fence:
 *    a writer that has lost its lock unawares has nothing to link from.
 * 7. A deputy cannot know which unlisted files its writer is about to commit, so it tells its own by their names. */
#include "store/folder.h"

#include "base/file_lock.h"
#include "base/lock.h"
#include "store/datafile.h"
#include "store/manifest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_RETRY_US = 5000 };

static const char DESK_ENDING[] = ".writer", DEPUTY_PREFIX[] = "d-";

struct Generation {
    uint64_t number;
    File *file;
    char *successor_path;
    Manifest manifest;
};

struct Folder {
    atomic_uint references;
    char *path, *generations_path, *lock_path;
    Budget *budget;
    Folder *writer;         /* of a deputy; otherwise NULL */
    atomic_bool owes_sweep; /* one found the lock taken, perhaps by a thread whose own sweep had passed */

    pthread_mutex_t mutex; /* guards the rest */
    GHashTable *verified;  /* names of files that were found sound although they had been touched */
    GHashTable *synced;    /* names of files that folder_sync_files made durable */
    File *lock;            /* this and the next two are set while this Folder is the writer */
    char *desk_path;
    Generation *base; /* NULL before the first commit; its manifest is empty if it is damaged */
};

Folder *folder_new(const char *path, Budget *budget)
{
    Folder *folder = g_new0(Folder, 1);
    folder->references = 1;
    folder->path = g_strdup(path);
    folder->generations_path = g_build_filename(path, "generations", NULL);
    folder->lock_path = g_build_filename(path, "lock", NULL);
    folder->budget = budget;
    folder->verified = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    folder->synced = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pthread_mutex_init(&folder->mutex, NULL);
    return folder;
}

Folder *folder_new_deputy(Folder *writer)
{
    Folder *deputy = folder_new(writer->path, writer->budget);
    deputy->writer = writer;
    return deputy;
}

const char *folder_name_prefix(const Folder *folder)
{
    return folder->writer ? DEPUTY_PREFIX : "";
}

Folder *folder_ref(Folder *folder)
{
    folder->references++;
    return folder;
}

static void stop_writing(Folder *folder)
{
    g_clear_pointer(&folder->base, generation_free);
    g_hash_table_remove_all(folder->synced);
    g_clear_pointer(&folder->desk_path, g_free);
    g_clear_pointer(&folder->lock, file_close);
}

void folder_unref(Folder *folder)
{
    if (!folder || --folder->references > 0)
        return;
    stop_writing(folder);
    pthread_mutex_destroy(&folder->mutex);
    g_hash_table_unref(folder->verified);
    g_hash_table_unref(folder->synced);
    g_free(folder->lock_path);
    g_free(folder->generations_path);
    g_free(folder->path);
    g_free(folder);
}

const char *folder_path(const Folder *folder)
{
    return folder->path;
}

Budget *folder_budget(const Folder *folder)
{
    return folder->budget;
}

/* A folder that does not exist has no names. */
static GPtrArray *list_names(const char *path, Error *error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    DIR *listing = opendir(path);
    for (const struct dirent *entry; listing && (errno = 0, entry = readdir(listing));)
        g_ptr_array_add(names, g_strdup(entry->d_name));
    bool is_listed = errno == 0 || errno == ENOENT || error_set_errno(error, "cannot list \"%s\"", path);
    if (listing)
        closedir(listing);
    return is_listed ? g_steal_pointer(&names) : NULL;
}

static int compare_numbers(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* Their numbers, ascending. */
static GArray *list_generations(const Folder *folder, Error *error)
{
    g_autoptr(GPtrArray) names = list_names(folder->generations_path, error);
    if (!names)
        return NULL;
    GArray *numbers = g_array_new(false, false, sizeof(uint64_t));
    for (size_t i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        guint64 number;
        if (*name != '0' && g_ascii_string_to_unsigned(name, 10, 1, INT64_MAX, &number, NULL))
            g_array_append_val(numbers, number);
    }
    g_array_sort(numbers, compare_numbers);
    return numbers;
}

/* 0 if there is none. */
static bool find_newest(const Folder *folder, uint64_t *number, Error *error)
{
    g_autoptr(GArray) numbers = list_generations(folder, error);
    *number = numbers && numbers->len ? g_array_index(numbers, uint64_t, numbers->len - 1) : 0;
    return numbers;
}

static char *generation_path(const Folder *folder, uint64_t number)
{
    return g_strdup_printf("%s/%" PRIu64, folder->generations_path, number);
}

/* Takes `file`. Its manifest is still to be read. */
static Generation *generation_new(const Folder *folder, uint64_t number, File *file)
{
    Generation *generation = g_new(Generation, 1);
    *generation = (Generation){number, file, generation_path(folder, number + 1), {0}};
    return generation;
}

static bool pin_unread(const Folder *folder, Generation **generation, Error *error)
{
    uint64_t number, newest;
    *generation = NULL;
    if (!find_newest(folder, &number, error))
        return false;
    for (; number; number = newest) {
        g_autofree char *path = generation_path(folder, number);
        g_autoptr(File) file = file_open_locked(path, O_RDONLY, LOCK_SH, error);
        if (!find_newest(folder, &newest, error) || (newest == number && !file))
            return false;
        if (newest == number) {
            *generation = generation_new(folder, number, g_steal_pointer(&file));
            break;
        }
    }
    return true;
}

bool folder_pin(Folder *folder, Generation **generation, Error *error)
{
    if (!pin_unread(folder, generation, error))
        return false;
    if (!*generation || manifest_read((*generation)->file, &(*generation)->manifest, error))
        return true;
    g_clear_pointer(generation, generation_free);
    return false;
}

void generation_free(Generation *generation)
{
    if (!generation)
        return;
    manifest_clear(&generation->manifest);
    file_close(generation->file);
    g_free(generation->successor_path);
    g_free(generation);
}

Slice generation_content(const Generation *generation)
{
    return generation->manifest.content;
}

static bool is_unlinked(const File *file)
{
    struct stat status;
    return fstat(file->fd, &status) != 0 || status.st_nlink == 0;
}

/* It is unlinked only if the whole folder was removed. */
bool generation_is_outdated(const Generation *generation)
{
    return access(generation->successor_path, F_OK) == 0 || is_unlinked(generation->file);
}

static bool keep_files_of(const char *manifest_path, GHashTable *unused, Error *error)
{
    g_autoptr(File) file = file_open(manifest_path, O_RDONLY, error);
    g_auto(Manifest) manifest = {0};
    if (!file || !manifest_read(file, &manifest, error))
        return false;
    for (size_t i = 0; i < manifest.file_count; i++)
        g_hash_table_remove(unused, manifest.files[i].name);
    return true;
}

/* Removes old generations, and takes the files of those that stay out of `unused`. */
static bool sweep_generations(const Folder *folder, GHashTable *unused, Error *error)
{
    g_autoptr(GArray) numbers = list_generations(folder, error);
    /* The newest must be durable before the others go. */
    if (!numbers || (numbers->len > 1 && !file_sync_folder(folder->generations_path, error)))
        return false;
    uint64_t last_pinned = UINT64_MAX;
    for (size_t i = 0; i < numbers->len; i++) {
        uint64_t number = g_array_index(numbers, uint64_t, i);
        g_autofree char *path = generation_path(folder, number);
        g_autoptr(File) unpinned =
            i + 1 < numbers->len ? file_open_locked(path, O_RDWR, LOCK_EX | LOCK_NB, error) : NULL;
        if (unpinned ? number - 1 != last_pinned && !file_remove(path, error) : !keep_files_of(path, unused, error))
            return false;
        if (!unpinned)
            last_pinned = number;
    }
    return true;
}

/* If any manifest that matters cannot be read, no data file goes. */
static bool sweep(const Folder *folder, const File *lock, Error *error)
{
    g_autoptr(GPtrArray) names = list_names(folder->path, error);
    /* If the lock has not been taken over, then no later writer made any of those names. */
    if (!names || is_unlinked(lock))
        return false;
    g_autoptr(GHashTable) unused = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < names->len; i++)
        if (datafile_has_own_name(names->pdata[i]) && g_str_has_prefix(names->pdata[i], folder_name_prefix(folder)))
            g_hash_table_add(unused, names->pdata[i]);
    if (!sweep_generations(folder, unused, error))
        return false;
    for (size_t i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder->path, names->pdata[i], NULL);
        if (g_hash_table_contains(unused, names->pdata[i]) && !file_remove(path, error))
            return false;
    }
    return true;
}

static bool fence_writers(const Folder *folder, Error *error)
{
    g_autoptr(GPtrArray) names = list_names(folder->path, error);
    for (size_t i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder->path, names->pdata[i], NULL);
        if (g_str_has_suffix(path, DESK_ENDING) && !file_remove_tree(path, error))
            return false;
    }
    return names;
}

static File *try_lock(const Folder *folder, Error *error)
{
    return file_open_locked(folder->lock_path, O_RDWR | O_CREAT, LOCK_EX | LOCK_NB, error);
}

static File *wait_for_lock(const Folder *folder, Task *task, Error *error)
{
    while (task_check(task, error) && file_make_folders(folder->generations_path, error)) {
        g_autoptr(File) lock = try_lock(folder, error);
        if (lock && !is_unlinked(lock))
            return g_steal_pointer(&lock);
        if (!lock && error->system_errno != EWOULDBLOCK)
            break;
        g_usleep(LOCK_RETRY_US);
    }
    return NULL;
}

/* A damaged manifest does not stop a writer, who may be about to replace it. */
static bool start_writing(Folder *folder, Error *error)
{
    g_autofree char *desk_name = store_new_name(DESK_ENDING);
    folder->desk_path = g_build_filename(folder->path, desk_name, NULL);
    if (!fence_writers(folder, error) || !pin_unread(folder, &folder->base, error))
        return false;
    if (folder->base && !manifest_read(folder->base->file, &folder->base->manifest, error) &&
        error->code != ERROR_DAMAGED)
        return false;
    Error ignored; /* leftovers only take room */
    sweep(folder, folder->lock, &ignored);
    return mkdir(folder->desk_path, S_IRWXU) == 0 || error_set_errno(error, "cannot make \"%s\"", folder->desk_path);
}

bool folder_lock(Folder *folder, Task *task, Error *error)
{
    File *lock = wait_for_lock(folder, task, error);
    if (!lock)
        return false;
    LOCK_SCOPE(&folder->mutex);
    stop_writing(folder);
    folder->lock = lock;
    if (start_writing(folder, error))
        return true;
    stop_writing(folder);
    return false;
}

bool folder_break_lock(Folder *folder, Error *error)
{
    return file_remove(folder->lock_path, error);
}

const char *folder_generations_path(const Folder *folder)
{
    return folder->generations_path;
}

const char *folder_desk_path(const Folder *folder)
{
    return folder->desk_path;
}

void folder_unlock(Folder *folder)
{
    LOCK_SCOPE(&folder->mutex);
    if (!folder->lock)
        return;
    Error ignored; /* the next writer tries again */
    g_clear_pointer(&folder->base, generation_free);
    folder->owes_sweep = false;
    sweep(folder, folder->lock, &ignored);
    file_remove_tree(folder->desk_path, &ignored);
    stop_writing(folder);
    if (folder->owes_sweep)
        folder_sweep(folder);
}

void folder_sweep(Folder *folder)
{
    Error ignored; /* the disk may be read-only */
    if (folder->writer) {
        LOCK_SCOPE(&folder->writer->mutex);
        sweep(folder, folder->writer->lock, &ignored);
        return;
    }
    for (folder->owes_sweep = true; folder->owes_sweep;) {
        g_autoptr(File) lock = try_lock(folder, &ignored);
        if (!lock)
            return;
        folder->owes_sweep = false;
        if (fence_writers(folder, &ignored))
            sweep(folder, lock, &ignored);
    }
}

static bool describe_file(const Folder *folder, const char *name, ListedFile *listed, Error *error)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    struct stat status;
    if (stat(path, &status) != 0)
        return error_set_errno(error, "cannot find \"%s\"", path);
    *listed = (ListedFile){"", (uint64_t)status.st_size, status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec};
    return g_strlcpy(listed->name, name, sizeof listed->name) < sizeof listed->name ||
           error_set(error, ERROR_INVALID, "\"%s\" is no data file", path);
}

static const ListedFile *find_committed(const Folder *folder, const char *name)
{
    return folder->base ? manifest_find(&folder->base->manifest, name) : NULL;
}

static bool sync_file(const Folder *folder, const char *name, Error *error)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    g_autoptr(File) file = file_open(path, O_RDONLY, error);
    return file && file_sync(file, error);
}

static bool is_durable(Folder *folder, const char *name)
{
    LOCK_SCOPE(&folder->mutex);
    return find_committed(folder, name) || g_hash_table_contains(folder->synced, name);
}

bool folder_sync_files(Folder *folder, const char *const *files, Error *error)
{
    for (; *files; files++) {
        if (!is_durable(folder, *files) && !sync_file(folder, *files, error))
            return false;
        LOCK_SCOPE(&folder->mutex);
        g_hash_table_add(folder->synced, g_strdup(*files));
    }
    return true;
}

/* Syncs the file if it is new. */
static bool list_file(const Folder *folder, const char *name, ListedFile *listed, Error *error)
{
    const ListedFile *earlier = find_committed(folder, name);
    if (earlier && !g_hash_table_contains(folder->verified, name)) {
        *listed = *earlier;
        return true;
    }
    return (g_hash_table_contains(folder->synced, name) || sync_file(folder, name, error)) &&
           describe_file(folder, name, listed, error);
}

static bool write_draft(const Folder *folder, const char *path, Slice content, const char *const *files, Error *error)
{
    size_t count = g_strv_length((char **)files);
    g_autofree ListedFile *listed = g_new(ListedFile, count + 1);
    for (size_t i = 0; i < count; i++)
        if (!list_file(folder, files[i], &listed[i], error))
            return false;
    return file_sync_folder(folder->path, error) && file_remove(path, error) &&
           manifest_write(path, listed, count, content, error);
}

/* Everything that may fail comes before the link, except the last sync. */
static bool commit(Folder *folder, Slice content, const char *const *files, Error *error)
{
    uint64_t number = folder->base ? folder->base->number + 1 : 1;
    g_autofree char *draft_path = g_build_filename(folder->desk_path, "manifest", NULL);
    g_autofree char *path = generation_path(folder, number);
    File *draft = write_draft(folder, draft_path, content, files, error)
                      ? file_open_locked(draft_path, O_RDONLY, LOCK_SH, error)
                      : NULL;
    g_autoptr(Generation) next = draft ? generation_new(folder, number, draft) : NULL;
    if (!next || !manifest_read(draft, &next->manifest, error) || !file_link(draft_path, path, error))
        return false;
    generation_free(folder->base);
    folder->base = g_steal_pointer(&next);
    g_hash_table_remove_all(folder->verified);
    return file_sync_folder(folder->generations_path, error);
}

bool folder_commit(Folder *folder, Slice content, const char *const *files, Error *error)
{
    folder = folder->writer ? folder->writer : folder;
    LOCK_SCOPE(&folder->mutex);
    g_assert(folder->lock);
    if (commit(folder, content, files, error))
        return true;
    if (error->code == ERROR_EXISTS || access(folder->desk_path, F_OK) != 0) {
        error_set(error, ERROR_EXISTS, "another builder has taken over \"%s\", so nothing was committed", folder->path);
        error_hint(error, "run the job again");
    }
    return false;
}

/* Sets `damage` to ERROR_NONE if the file is sound. */
static bool verify_file(Folder *folder, const ListedFile *listed, VerifyDepth depth, Task *task, Error *damage)
{
    ListedFile now = {0};
    bool is_touched = !describe_file(folder, listed->name, &now, damage) || now.bytes != listed->bytes ||
                      now.modified_ns != listed->modified_ns;
    if ((is_touched || depth == VERIFY_ALL) && !datafile_verify(folder, listed->name, task, damage))
        return damage->code == ERROR_DAMAGED;
    damage->code = ERROR_NONE;
    if (is_touched) {
        LOCK_SCOPE(&folder->mutex);
        g_hash_table_add(folder->verified, g_strdup(listed->name));
    }
    return true;
}

bool folder_verify(Folder *folder, VerifyDepth depth, Task *task, DamageReport *report, void *context, Error *error)
{
    g_autoptr(Generation) generation = NULL;
    if (!folder_pin(folder, &generation, error))
        return false;
    if (generation && generation->manifest.is_degraded) {
        store_fail_damaged(generation->file->path, "one of the manifest's two copies fails its checksum", error);
        report(context, NULL, error);
    }
    for (size_t i = 0; generation && i < generation->manifest.file_count; i++) {
        const ListedFile *listed = &generation->manifest.files[i];
        if (!verify_file(folder, listed, depth, task, error))
            return false;
        if (error->code == ERROR_DAMAGED)
            report(context, listed->name, error);
    }
    return true;
}
