#include "fs/tree.h"

#include "cuboidfs/files.h"
#include "cuboidfs/query.h"
#include "fs/control.h"
#include "fs/handle.h"
#include "fs/process.h"
#include "fs/readme.h"
#include "fs/snapshot.h"
#include "fs/stored.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    int (*find)(Call *call, Entry *entry);
    int (*open)(Call *call, struct fuse_file_info *file);
    int (*list)(Call *call, Listing *listing);
    int (*read_link)(Call *call, char target[PATH_MAX]);
    bool takes_writes;
} Behaviour;

typedef struct {
    Handle handle;
    GByteArray *listing; /* the kernel sends one read at a time */
} Folder;

static int find_nothing(G_GNUC_UNUSED Call *call, G_GNUC_UNUSED Entry *entry)
{
    return ENOENT;
}

static int find_readme(Call *call, Entry *entry)
{
    entry_describe(entry, call, S_IFREG | 0444, strlen(readme_text));
    return 0;
}

static void read_readme(G_GNUC_UNUSED Handle *handle, fuse_req_t req, size_t bytes, off_t offset)
{
    handle_reply_memory(req, readme_text, strlen(readme_text), bytes, offset);
}

static int open_readme(Call *call, struct fuse_file_info *file)
{
    static const HandleClass class = {.bytes = sizeof(Handle), .read = read_readme};
    if (handle_is_for_writing(file))
        return EACCES;
    handle_new(call, &class, file);
    return 0;
}

static int find_report(Call *call, Entry *entry)
{
    const Place *place = &call->place;
    return snapshot_describe(entry, call, cuboidfs_report(call->request, place->cube, place->name, &call->error));
}

static int find_file_error(Call *call, Entry *entry)
{
    g_autofree char *file = g_strndup(call->place.path, strlen(call->place.path) - strlen(PLACE_ERROR_ENDING));
    return snapshot_describe(entry, call, cuboidfs_file_error(call->request, file, &call->error));
}

/* Whatever is done in such a folder is checked afresh, so the kernel may keep the way to it. */
static int find_folder(Call *call, Entry *entry)
{
    entry_describe(entry, call, S_IFDIR | 0555, 0);
    entry->reply.entry_timeout = ENTRY_TIMEOUT_LONG_S;
    return 0;
}

static int list_jobs(Call *call, Listing *listing)
{
    g_auto(GStrv) names = cuboidfs_job_logs(call->request, &call->error);
    for (char **name = names; name && *name; name++)
        listing_add(listing, *name, S_IFREG);
    return call_outcome(call, names);
}

static int find_job_log(Call *call, Entry *entry)
{
    return snapshot_describe(entry, call, cuboidfs_job_log(call->request, call->place.name, &call->error));
}

static int find_query(Call *call, Entry *entry)
{
    const CuboidfsResult *result;
    if (!cuboidfs_query_lookup(call->request, call->place.cube, call->place.rest, &result, &call->error))
        return call_outcome(call, false);
    return result ? snapshot_describe(entry, call, result) : find_folder(call, entry);
}

static void add_query_step(void *listing, const char *name, CuboidfsEntryKind kind)
{
    listing_add(listing, name, kind == CUBOIDFS_FOLDER ? S_IFDIR : S_IFREG);
}

static int list_query(Call *call, Listing *listing)
{
    const Place *place = &call->place;
    return call_outcome(
        call, cuboidfs_query_list(call->request, place->cube, place->rest, add_query_step, listing, &call->error));
}

static int find_saved(Call *call, Entry *entry)
{
    /* Most shells make `ls` mean `ls --color`, which must not run every query in the folder. */
    if (process_is_plain_ls(call->pid)) {
        entry_describe(entry, call, S_IFREG | 0444, 0);
        return cuboidfs_saved_exists(call->request, call->place.name) ? 0 : ENOENT;
    }
    return snapshot_describe(entry, call, cuboidfs_saved(call->request, call->place.name, &call->error));
}

static int read_own_link(Call *call, char target[PATH_MAX])
{
    if (call->place.kind == PLACE_QUERY_LINK)
        g_strlcpy(target, PLACE_QUERY_NAME, PATH_MAX);
    else
        g_snprintf(target, PATH_MAX, PLACE_RESULTS_NAME "/%s", call->place.name);
    return 0;
}

static int find_own_link(Call *call, Entry *entry)
{
    char target[PATH_MAX];
    read_own_link(call, target);
    entry_describe(entry, call, S_IFLNK | 0777, strlen(target));
    if (call->place.kind == PLACE_SAVED_LINK) {
        entry->reply.entry_timeout = call->fs->shared ? 0 : ENTRY_TIMEOUT_SHORT_S;
        return 0;
    }
    entry->reply.entry_timeout = ENTRY_TIMEOUT_LONG_S;
    return call_outcome(call, cuboidfs_permits(call->request, call->place.cube, CUBOIDFS_READ, &call->error));
}

static const Behaviour behaviours[] = {
    [PLACE_STORED] = {stored_find, stored_open, stored_list, stored_read_link},
    [PLACE_HIDDEN] = {find_nothing},
    [PLACE_README] = {find_readme, open_readme},
    [PLACE_CONTROL] = {control_file_find, control_file_open, .takes_writes = true},
    [PLACE_INGEST] = {ingest_file_find, ingest_file_open, .takes_writes = true},
    [PLACE_REPORT] = {find_report, snapshot_open},
    [PLACE_FILE_ERROR] = {find_file_error, snapshot_open},
    [PLACE_JOBS] = {find_folder, .list = list_jobs},
    [PLACE_JOB_LOG] = {find_job_log, snapshot_open},
    [PLACE_QUERY_LINK] = {find_own_link, .read_link = read_own_link},
    [PLACE_QUERY] = {find_query, snapshot_open, list_query},
    [PLACE_SAVED_LINK] = {find_own_link, .read_link = read_own_link},
    [PLACE_SAVED_FOLDER] = {.find = find_folder},
    [PLACE_SAVED] = {find_saved, snapshot_open},
};

static const Behaviour *behaviour_of(const Call *call)
{
    return &behaviours[call->place.kind];
}

int tree_find(Call *call, Entry *entry)
{
    return behaviour_of(call)->find(call, entry);
}

/* A place may have changed its kind since the lookup. At ESTALE the kernel looks it up again. */
int tree_open(Call *call, struct fuse_file_info *file)
{
    return behaviour_of(call)->open ? behaviour_of(call)->open(call, file) : ESTALE;
}

int tree_read_link(Call *call, char target[PATH_MAX])
{
    return behaviour_of(call)->read_link ? behaviour_of(call)->read_link(call, target) : ESTALE;
}

static int check_folder(Call *call)
{
    Entry entry = {0};
    int failure = tree_find(call, &entry);
    cuboidfs_result_unref(entry.result);
    return failure;
}

int tree_access(Call *call, int mask)
{
    if (call->place.kind == PLACE_STORED)
        return stored_access(call, mask);
    bool is_folder = call->node->type == S_IFDIR;
    if (((mask & W_OK) && !behaviour_of(call)->takes_writes) || ((mask & X_OK) && !is_folder))
        return EACCES;
    return is_folder ? check_folder(call) : 0;
}

/* Root asks for a shutdown through the open top folder, whoever has mounted. That gives it no right to list it. */
static bool is_root_at_top(const Call *call)
{
    return call->uid == 0 && node_id(call->fs, call->node) == FUSE_ROOT_ID;
}

static int fill_listing(Folder *folder, fuse_req_t req)
{
    Listing listing = {.req = req, .bytes = g_byte_array_set_size(folder->listing, 0)};
    listing_add(&listing, ".", S_IFDIR);
    listing_add(&listing, "..", S_IFDIR);
    Call call;
    int failure = call_begin(&call, req, node_id(folder->handle.fs, folder->handle.node), NULL);
    if (!failure && is_root_at_top(&call))
        failure = check_folder(&call);
    if (!failure && behaviour_of(&call)->list)
        failure = behaviour_of(&call)->list(&call, &listing);
    call_end(&call);
    return failure;
}

static void read_folder(Handle *handle, fuse_req_t req, size_t bytes, off_t offset)
{
    Folder *folder = (Folder *)handle;
    int failure = offset == 0 ? fill_listing(folder, req) : 0;
    if (failure)
        fuse_reply_err(req, failure);
    else
        handle_reply_memory(req, folder->listing->data, folder->listing->len, bytes, offset);
}

static void close_folder(Handle *handle, G_GNUC_UNUSED bool abandoned)
{
    g_byte_array_unref(((Folder *)handle)->listing);
}

int tree_open_folder(Call *call, struct fuse_file_info *file)
{
    static const HandleClass class = {.bytes = sizeof(Folder), .read = read_folder, .close = close_folder};
    int failure = is_root_at_top(call) ? 0 : check_folder(call);
    if (failure)
        return failure;
    Folder *folder = handle_new(call, &class, file);
    folder->listing = g_byte_array_new();
    return 0;
}
