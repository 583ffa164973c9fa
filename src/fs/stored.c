#include "fs/stored.h"

#include "fs/handle.h"
#include "fs/process.h"

#include <dirent.h>
#include <errno.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OWNER_MODE_BITS = 0777, GUEST_MODE_BITS = 0755, COPIED_BYTES_MAX = 16 << 20 };

/* A name in an open folder of STORE. */
typedef struct {
    int folder;
    const char *name;
    CuboidfsRequest *editor; /* between cuboidfs_edit_begin and cuboidfs_edit_end */
} Spot;

typedef struct {
    Handle handle;
    int fd;
    uid_t opener;
} StoredFile;

static void spot_clear(Spot *spot)
{
    if (spot->folder >= 0)
        close(spot->folder);
    if (spot->editor)
        cuboidfs_edit_end(spot->editor);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Spot, spot_clear)
#define SPOT(name) g_auto(Spot) name = {.folder = -1}

static int outcome(long returned)
{
    return returned < 0 ? errno : 0;
}

/* The owner owns what others write. They must not run it as the owner, nor be able to change it unseen in STORE. */
static mode_t allowed_mode(const Call *call, mode_t mode)
{
    return mode & (call_is_by_owner(call) ? OWNER_MODE_BITS : GUEST_MODE_BITS);
}

static int permit(Call *call, const Place *place, CuboidfsRight right)
{
    if (place->kind != PLACE_STORED)
        return EPERM;
    if (right != CUBOIDFS_READ && !call_is_by_owner(call) &&
        (place_is_fixed_folder(place) || place_is_cube_folder(place)))
        return EPERM;
    return call_outcome(call, cuboidfs_permits_file(call->request, place->path, right, &call->error));
}

static int reach(Call *call, const Place *place, CuboidfsRight right, Spot *spot)
{
    int failure = permit(call, place, right);
    if (failure)
        return failure;
    g_autofree char *folder = g_path_get_dirname(place->path);
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    spot->name = *place->name ? place->name : ".";
    spot->folder = syscall(SYS_openat2, call->fs->store_fd, folder, &how, sizeof how);
    return outcome(spot->folder);
}

/* The edit lasts until the spot is cleared. */
static int reach_to_edit(Call *call, const Place *place, Spot *spot)
{
    int failure = reach(call, place, CUBOIDFS_EDIT, spot)
                      ?: call_outcome(call, cuboidfs_edit_begin(call->request, place->path, &call->error));
    spot->editor = failure ? NULL : call->request;
    return failure;
}

static int spot_stat(const Spot *spot, struct stat *attributes)
{
    return outcome(fstatat(spot->folder, spot->name, attributes, AT_SYMLINK_NOFOLLOW));
}

static int spot_open(const Spot *spot, int flags, mode_t mode)
{
    return openat(spot->folder, spot->name, flags | O_NOFOLLOW | O_CLOEXEC, mode);
}

void stored_make_fixed_folders(const Filesystem *fs)
{
    mkdirat(fs->store_fd, PLACE_CUBES_NAME, OWNER_MODE_BITS);
    mkdirat(fs->store_fd, PLACE_QUERIES_NAME, OWNER_MODE_BITS);
}

static void identify(Entry *entry)
{
    struct stat *attributes = &entry->reply.attr;
    if (S_ISDIR(attributes->st_mode))
        attributes->st_nlink = 1; /* the count of subfolders is not known */
    else
        entry->stored_inode = attributes->st_ino;
    entry->needs_own_inode = S_ISLNK(attributes->st_mode); /* the kernel keeps a link's target */
}

int stored_find(Call *call, Entry *entry)
{
    const Place *place = &call->place;
    SPOT(spot);
    int failure = reach(call, place, CUBOIDFS_READ, &spot) ?: spot_stat(&spot, &entry->reply.attr);
    if (failure == ENOENT && place_is_fixed_folder(place) && !call->fs->read_only) {
        stored_make_fixed_folders(call->fs); /* git removes empty folders */
        failure = spot_stat(&spot, &entry->reply.attr);
    }
    identify(entry);
    /* These lie on the way to every result. With other users about, each walk into a cube is checked instead. */
    bool on_the_way = place_is_fixed_folder(place) || (place_is_cube_folder(place) && !call->fs->shared);
    if (on_the_way && S_ISDIR(entry->reply.attr.st_mode))
        entry->reply.entry_timeout = ENTRY_TIMEOUT_LONG_S;
    return failure;
}

bool stored_stat_open(const Call *call, Entry *entry)
{
    FILESYSTEM_LOCKED(call->fs);
    return call->node->stored_fd >= 0 && fstat(call->node->stored_fd, &entry->reply.attr) == 0;
}

int stored_access(Call *call, int mask)
{
    bool edits = (mask & W_OK) && call->node->type != S_IFDIR;
    SPOT(spot);
    return reach(call, &call->place, edits ? CUBOIDFS_EDIT : CUBOIDFS_READ, &spot)
               ?: outcome(faccessat(spot.folder, spot.name, mask, AT_EACCESS | AT_SYMLINK_NOFOLLOW));
}

/* What stands beside an editable file: its error, and a saved query's result. */
static void list_companions(Call *call, const Place *file, Listing *listing)
{
    const CuboidfsResult *fault = cuboidfs_file_error(call->request, file->path, &call->error);
    if (fault) {
        g_autofree char *name = g_strconcat(file->name, PLACE_ERROR_ENDING, NULL);
        listing_add(listing, name, S_IFREG);
        cuboidfs_result_unref(fault);
    }
    g_autofree char *result = g_strdup_printf("%.*s.csv", (int)(strrchr(file->name, '.') - file->name), file->name);
    Place place;
    if (g_str_has_suffix(file->name, ".sql") && call_locate(call, call->node, result, &place) == 0 &&
        place.kind == PLACE_SAVED_LINK)
        listing_add(listing, result, S_IFLNK);
}

static void list_item(Call *call, const struct dirent *item, Listing *listing)
{
    Place place;
    if (strcmp(item->d_name, ".") == 0 || strcmp(item->d_name, "..") == 0 ||
        call_locate(call, call->node, item->d_name, &place) != 0 || permit(call, &place, CUBOIDFS_READ) != 0)
        return;
    listing_add(listing, item->d_name, DTTOIF(item->d_type));
    if (place_is_validated(item->d_name))
        list_companions(call, &place, listing);
}

int stored_list(Call *call, Listing *listing)
{
    SPOT(spot);
    int failure = reach(call, &call->place, CUBOIDFS_READ, &spot);
    if (failure)
        return failure;
    int fd = spot_open(&spot, O_RDONLY | O_DIRECTORY, 0);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return errno;
    if (!call->place.cube || cuboidfs_permits(call->request, call->place.cube, CUBOIDFS_READ, &call->error))
        place_list_own(&call->place, listing_add, listing);
    for (const struct dirent *item; (item = readdir(folder));)
        list_item(call, item, listing);
    return outcome(closedir(folder));
}

int stored_read_link(Call *call, char target[PATH_MAX])
{
    memset(target, 0, PATH_MAX);
    SPOT(spot);
    return reach(call, &call->place, CUBOIDFS_READ, &spot)
               ?: outcome(readlinkat(spot.folder, spot.name, target, PATH_MAX - 1));
}

static void read_file(Handle *handle, fuse_req_t req, size_t bytes, off_t offset)
{
    handle_reply_file(req, ((StoredFile *)handle)->fd, bytes, offset);
}

static int write_all(int fd, const char *data, size_t bytes, off_t offset)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t written = pwrite(fd, data + done, bytes - done, offset + done);
        if (written < 0)
            return errno;
        done += written;
    }
    return 0;
}

static int write_file(Handle *handle, fuse_req_t req, const char *data, size_t bytes, off_t offset)
{
    const StoredFile *file = (StoredFile *)handle;
    Call call;
    int failure = call_begin_as(&call, file->opener, req, handle->node, NULL)
                      ?: call_outcome(&call, cuboidfs_edit_begin(call.request, call.place.path, &call.error));
    if (!failure) {
        failure = write_all(file->fd, data, bytes, offset);
        cuboidfs_edit_end(call.request);
    }
    /* Checking a query parses it, which its first reader would else wait for. Most are written in one piece. */
    if (!failure && offset == 0 && g_str_has_suffix(call.place.name, ".sql"))
        cuboidfs_result_unref(cuboidfs_file_error(call.request, call.place.path, &call.error));
    call_end(&call);
    return failure;
}

static int sync_file(Handle *handle)
{
    return outcome(fsync(((StoredFile *)handle)->fd));
}

static void close_file(Handle *handle, G_GNUC_UNUSED bool abandoned)
{
    close(((StoredFile *)handle)->fd);
}

static const HandleClass file_class = {
    .bytes = sizeof(StoredFile), .read = read_file, .write = write_file, .sync = sync_file, .close = close_file};

static void add_handle(const Call *call, Node *node, const Spot *spot, int fd, struct fuse_file_info *file)
{
    FILESYSTEM_LOCKED(call->fs);
    StoredFile *handle = handle_add(call->fs, node, &file_class, file);
    handle->fd = fd;
    handle->opener = call->uid;
    file->direct_io = call->fs->shared; /* the page cache would show one user what another has read */
    if (node->stored_fd < 0)
        node->stored_fd = spot_open(spot, O_PATH, 0);
}

static int open_file(Call *call, int flags, mode_t mode, Spot *spot, int *fd, struct stat *attributes)
{
    bool edits = (flags & O_ACCMODE) != O_RDONLY || (flags & (O_TRUNC | O_CREAT));
    int failure = edits ? reach_to_edit(call, &call->place, spot) : reach(call, &call->place, CUBOIDFS_READ, spot);
    if (failure)
        return failure;
    *fd = spot_open(spot, (flags & (O_ACCMODE | O_APPEND | O_TRUNC | O_CREAT | O_EXCL)) | O_NONBLOCK, mode);
    return outcome(*fd) ?: outcome(fstat(*fd, attributes));
}

/* Whether readers may see a cube's file depends on its text, to which a password may be added while it is open. */
static int copy_for_reader(Call *call, int *fd)
{
    if (call_is_by_owner(call) || !call->place.cube ||
        cuboidfs_permits(call->request, call->place.cube, CUBOIDFS_EDIT, &call->error))
        return 0;
    int copy = memfd_create(call->place.name, MFD_CLOEXEC);
    int failure = outcome(copy) ?: outcome(sendfile(copy, *fd, NULL, COPIED_BYTES_MAX));
    close(*fd);
    *fd = copy;
    return failure ?: permit(call, &call->place, CUBOIDFS_READ);
}

int stored_open(Call *call, struct fuse_file_info *file)
{
    SPOT(spot);
    int fd;
    struct stat attributes;
    int failure = open_file(call, file->flags & ~(O_CREAT | O_EXCL), 0, &spot, &fd, &attributes);
    if (failure)
        return failure;
    /* If it was replaced since the lookup, the kernel repeats that. */
    if (attributes.st_ino != call->node->stored_inode)
        failure = ESTALE;
    else if (!spot.editor)
        failure = copy_for_reader(call, &fd);
    if (failure) {
        close(fd);
        return failure;
    }
    add_handle(call, call->node, &spot, fd, file);
    return 0;
}

int stored_create(Call *call, mode_t mode, struct fuse_file_info *file, Entry *entry)
{
    SPOT(spot);
    int fd;
    int failure = open_file(call, file->flags | O_CREAT, allowed_mode(call, mode), &spot, &fd, &entry->reply.attr);
    if (failure)
        return failure;
    identify(entry);
    add_handle(call, entry_attach(entry, call), &spot, fd, file);
    return 0;
}

static int set_size(const Spot *spot, off_t bytes, const struct fuse_file_info *file)
{
    if (file)
        return outcome(ftruncate(((StoredFile *)handle_of(file))->fd, bytes));
    int fd = spot_open(spot, O_WRONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return errno;
    int failure = outcome(ftruncate(fd, bytes));
    close(fd);
    return failure;
}

static int set_owner(const Call *call, const Spot *spot, const struct stat *wanted, int which)
{
    struct stat now;
    int failure = spot_stat(spot, &now);
    if (failure)
        return failure;
    uid_t user = which & FUSE_SET_ATTR_UID ? wanted->st_uid : now.st_uid;
    gid_t group = which & FUSE_SET_ATTR_GID ? wanted->st_gid : now.st_gid;
    if (!call_is_by_owner(call) && (user != now.st_uid || group != now.st_gid))
        return EPERM;
    return outcome(fchownat(spot->folder, spot->name, user, group, AT_SYMLINK_NOFOLLOW));
}

static struct timespec time_to_set(struct timespec given, bool is_given, bool is_now)
{
    if (is_given && !is_now)
        return given;
    return (struct timespec){.tv_nsec = is_now ? UTIME_NOW : UTIME_OMIT};
}

static int set_times(const Spot *spot, const struct stat *wanted, int which)
{
    struct timespec times[] = {
        time_to_set(wanted->st_atim, which & FUSE_SET_ATTR_ATIME, which & FUSE_SET_ATTR_ATIME_NOW),
        time_to_set(wanted->st_mtim, which & FUSE_SET_ATTR_MTIME, which & FUSE_SET_ATTR_MTIME_NOW)};
    return outcome(utimensat(spot->folder, spot->name, times, AT_SYMLINK_NOFOLLOW));
}

int stored_set_attributes(Call *call, const struct stat *attributes, int which, const struct fuse_file_info *file)
{
    SPOT(spot);
    int failure = reach_to_edit(call, &call->place, &spot);
    if (!failure && (which & FUSE_SET_ATTR_MODE))
        failure =
            outcome(fchmodat(spot.folder, spot.name, allowed_mode(call, attributes->st_mode), AT_SYMLINK_NOFOLLOW));
    if (!failure && (which & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)))
        failure = set_owner(call, &spot, attributes, which);
    if (!failure && (which & FUSE_SET_ATTR_SIZE))
        failure = set_size(&spot, attributes->st_size, file);
    return failure ?: set_times(&spot, attributes, which);
}

static int reach_as_owner(Call *call, Spot *spot)
{
    return call_is_by_owner(call) ? reach(call, &call->place, CUBOIDFS_EDIT, spot) : EPERM;
}

int stored_make_folder(Call *call, mode_t mode)
{
    /* git would refuse to check out a cube.ini over the one that a new cube is given. */
    if (place_is_cube_folder(&call->place) && !(call_is_by_owner(call) && process_is_named(call->pid, "git")))
        return call_outcome(call, cuboidfs_cube_make(call->request, call->place.cube, &call->error));
    SPOT(spot);
    return reach_as_owner(call, &spot) ?: outcome(mkdirat(spot.folder, spot.name, allowed_mode(call, mode)));
}

int stored_make_link(Call *call, const char *target)
{
    SPOT(spot);
    return reach_as_owner(call, &spot) ?: outcome(symlinkat(target, spot.folder, spot.name));
}

/* Whether the caller may remove or replace what has this name. */
static int permit_unnaming(const Call *call, const Place *place, const Spot *spot)
{
    struct stat attributes;
    bool is_special = spot_stat(spot, &attributes) == 0 && !S_ISREG(attributes.st_mode);
    return place_is_fixed_folder(place) || (is_special && !call_is_by_owner(call)) ? EPERM : 0;
}

int stored_remove(Call *call, int flags)
{
    SPOT(spot);
    int failure = reach_to_edit(call, &call->place, &spot) ?: permit_unnaming(call, &call->place, &spot);
    failure = failure ?: outcome(unlinkat(spot.folder, spot.name, flags));
    if (!failure) {
        FILESYSTEM_LOCKED(call->fs);
        node_unname(call->fs, node_find(call->fs, call->node, call->child));
    }
    return failure;
}

int stored_rename(Call *call, Node *folder, const char *name, unsigned flags)
{
    if (flags & ~RENAME_NOREPLACE)
        return EINVAL;
    if (folder != call->node && !call_is_by_owner(call))
        return EXDEV; /* mv then copies */
    if (place_is_cube_folder(&call->place) && !cuboidfs_permits_rename(call->request, call->place.cube, &call->error))
        return call_outcome(call, false);
    Place target;
    SPOT(from);
    SPOT(to);
    int failure = call_locate(call, folder, name, &target) ?: reach(call, &call->place, CUBOIDFS_EDIT, &from);
    failure = failure ?: reach_to_edit(call, &target, &to);
    failure = failure ?: permit_unnaming(call, &call->place, &from) ?: permit_unnaming(call, &target, &to);
    failure = failure ?: outcome(renameat2(from.folder, from.name, to.folder, to.name, flags));
    if (failure)
        return failure;
    FILESYSTEM_LOCKED(call->fs);
    Node *node = node_find(call->fs, call->node, call->child);
    if (node)
        node_move(call->fs, node, folder, name);
    return 0;
}
