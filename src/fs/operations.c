/* libfuse's entry points: each begins a call, hands it on, and replies. */
#include "fs/handle.h"
#include "fs/loop.h"
#include "fs/process.h"
#include "fs/snapshot.h"
#include "fs/stored.h"
#include "fs/tree.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void on_init(G_GNUC_UNUSED void *context, struct fuse_conn_info *connection)
{
    connection->want = connection->capable & (FUSE_CAP_ASYNC_READ | FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_CACHE_SYMLINKS |
                                              FUSE_CAP_IOCTL_DIR | FUSE_CAP_SPLICE_WRITE);
    connection->max_write = MIN(connection->max_write, LOOP_WRITE_BYTES);
}

static void finish(Call *call, int failure)
{
    call_end(call);
    fuse_reply_err(call->req, failure);
}

/* Answers with what now has the call's name, unless there was a `failure` already. */
static void finish_with_entry(Call *call, int failure)
{
    Entry entry = {0};
    if (!failure && !snapshot_take_repeat(call, &entry, &failure)) {
        failure = tree_find(call, &entry);
        if (failure)
            failure = snapshot_note_failure(call, failure);
    }
    if (failure) {
        finish(call, failure);
        return;
    }
    Node *node = entry.result ? snapshot_attach(&entry, call) : entry_attach(&entry, call);
    call_end(call);
    if (fuse_reply_entry(call->req, &entry.reply) != 0)
        node_forget(call->fs, node, 1);
    cuboidfs_result_unref(entry.result);
}

static void finish_with_attributes(Call *call, int failure)
{
    Entry entry = {0};
    if (!failure && !snapshot_stat(call, &entry) && !stored_stat_open(call, &entry))
        failure = tree_find(call, &entry);
    cuboidfs_result_unref(entry.result);
    /* An inode whose type changes is dead to the kernel for good. */
    if (!failure && (entry.reply.attr.st_mode & S_IFMT) != call->node->type)
        failure = ESTALE;
    call_end(call);
    if (failure)
        fuse_reply_err(call->req, failure);
    else
        fuse_reply_attr(call->req, &entry.reply.attr, entry.reply.attr_timeout);
}

static void finish_with_file(Call *call, int failure, const struct fuse_file_info *file)
{
    call_end(call);
    if (failure)
        fuse_reply_err(call->req, failure);
    else if (fuse_reply_open(call->req, file) != 0)
        handle_close(handle_of(file), true);
}

static void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    Call call;
    finish_with_entry(&call, call_begin(&call, req, parent, name));
}

static void on_forget(fuse_req_t req, fuse_ino_t id, uint64_t lookups)
{
    Filesystem *fs = fuse_req_userdata(req);
    node_forget(fs, node_from_id(fs, id), lookups);
    fuse_reply_none(req);
}

static void on_forget_many(fuse_req_t req, size_t count, struct fuse_forget_data *forgotten)
{
    Filesystem *fs = fuse_req_userdata(req);
    for (size_t i = 0; i < count; i++)
        node_forget(fs, node_from_id(fs, forgotten[i].ino), forgotten[i].nlookup);
    fuse_reply_none(req);
}

static void on_getattr(fuse_req_t req, fuse_ino_t id, G_GNUC_UNUSED struct fuse_file_info *file)
{
    Call call;
    finish_with_attributes(&call, call_begin(&call, req, id, NULL));
}

static void on_setattr(fuse_req_t req, fuse_ino_t id, struct stat *attributes, int which, struct fuse_file_info *file)
{
    Call call;
    int failure = call_begin(&call, req, id, NULL);
    /* Programs that truncate or touch `control` or `ingest` on their way to writing lose nothing by it. */
    if (!failure && call.place.kind != PLACE_CONTROL && call.place.kind != PLACE_INGEST)
        failure = stored_set_attributes(&call, attributes, which, file);
    finish_with_attributes(&call, failure);
}

static void on_access(fuse_req_t req, fuse_ino_t id, int mask)
{
    Call call;
    finish(&call, call_begin(&call, req, id, NULL) ?: tree_access(&call, mask));
}

static void on_readlink(fuse_req_t req, fuse_ino_t id)
{
    Call call;
    char target[PATH_MAX];
    int failure = call_begin(&call, req, id, NULL) ?: tree_read_link(&call, target);
    call_end(&call);
    if (failure)
        fuse_reply_err(req, failure);
    else
        fuse_reply_readlink(req, target);
}

static void on_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
    Call call;
    finish_with_entry(&call, call_begin(&call, req, parent, name) ?: stored_make_folder(&call, mode));
}

static void on_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name)
{
    Call call;
    finish_with_entry(&call, call_begin(&call, req, parent, name) ?: stored_make_link(&call, target));
}

static void on_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    Call call;
    finish(&call, call_begin(&call, req, parent, name) ?: stored_remove(&call, 0));
}

static void on_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    Call call;
    finish(&call, call_begin(&call, req, parent, name) ?: stored_remove(&call, AT_REMOVEDIR));
}

static void on_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent, const char *new_name,
                      unsigned flags)
{
    Call call;
    int failure = call_begin(&call, req, parent, name);
    finish(&call, failure ?: stored_rename(&call, node_from_id(call.fs, new_parent), new_name, flags));
}

static void on_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, struct fuse_file_info *file)
{
    Call call;
    Entry entry = {0};
    int failure = call_begin(&call, req, parent, name) ?: stored_create(&call, mode, file, &entry);
    call_end(&call);
    if (failure) {
        fuse_reply_err(req, failure);
    } else if (fuse_reply_create(req, &entry.reply, file) != 0) {
        handle_close(handle_of(file), true);
        node_forget(call.fs, node_from_id(call.fs, entry.reply.ino), 1);
    }
}

static void on_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
    Call call;
    finish_with_file(&call, call_begin(&call, req, id, NULL) ?: tree_open(&call, file), file);
}

static void on_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
    Call call;
    finish_with_file(&call, call_begin(&call, req, id, NULL) ?: tree_open_folder(&call, file), file);
}

static void on_read(fuse_req_t req, G_GNUC_UNUSED fuse_ino_t id, size_t bytes, off_t offset,
                    struct fuse_file_info *file)
{
    handle_read(handle_of(file), req, bytes, offset);
}

static void on_write(fuse_req_t req, G_GNUC_UNUSED fuse_ino_t id, const char *data, size_t bytes, off_t offset,
                     struct fuse_file_info *file)
{
    Handle *handle = handle_of(file);
    int failure = handle->class->write ? handle->class->write(handle, req, data, bytes, offset) : EBADF;
    if (failure)
        fuse_reply_err(req, failure);
    else
        fuse_reply_write(req, bytes);
}

static void on_flush(fuse_req_t req, G_GNUC_UNUSED fuse_ino_t id, struct fuse_file_info *file)
{
    Handle *handle = handle_of(file);
    fuse_reply_err(req, handle->class->flush ? handle->class->flush(handle) : 0);
}

static void on_fsync(fuse_req_t req, G_GNUC_UNUSED fuse_ino_t id, G_GNUC_UNUSED int data_only,
                     struct fuse_file_info *file)
{
    Handle *handle = handle_of(file);
    fuse_reply_err(req, handle->class->sync ? handle->class->sync(handle) : 0);
}

static void on_release(fuse_req_t req, G_GNUC_UNUSED fuse_ino_t id, struct fuse_file_info *file)
{
    handle_close(handle_of(file), false);
    fuse_reply_err(req, 0);
}

static void on_statfs(fuse_req_t req, G_GNUC_UNUSED fuse_ino_t id)
{
    const Filesystem *fs = fuse_req_userdata(req);
    struct statvfs space;
    /* Only if this fails does umount(8) learn the subtype, and call the helper that shuts down in order. */
    if (process_is_named(fuse_req_ctx(req)->pid, "umount"))
        fuse_reply_err(req, EAGAIN);
    else if (fstatvfs(fs->store_fd, &space) != 0)
        fuse_reply_err(req, errno);
    else
        fuse_reply_statfs(req, &space);
}

static void on_ioctl(fuse_req_t req, fuse_ino_t id, unsigned command, G_GNUC_UNUSED void *argument,
                     G_GNUC_UNUSED struct fuse_file_info *file, G_GNUC_UNUSED unsigned flags,
                     G_GNUC_UNUSED const void *input, G_GNUC_UNUSED size_t input_bytes,
                     G_GNUC_UNUSED size_t output_bytes)
{
    const Filesystem *fs = fuse_req_userdata(req);
    uid_t caller = fuse_req_ctx(req)->uid;
    if (command != FILESYSTEM_IOCTL_SHUTDOWN || id != FUSE_ROOT_ID) {
        fuse_reply_err(req, ENOTTY);
    } else if (caller != fs->owner && caller != 0) {
        fuse_reply_err(req, EPERM);
    } else {
        fuse_reply_ioctl(req, 0, &(pid_t){getpid()}, sizeof(pid_t));
        sem_post(fs->stop);
    }
}

const struct fuse_lowlevel_ops filesystem_operations = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .forget_multi = on_forget_many,
    .getattr = on_getattr,
    .setattr = on_setattr,
    .access = on_access,
    .readlink = on_readlink,
    .mkdir = on_mkdir,
    .symlink = on_symlink,
    .unlink = on_unlink,
    .rmdir = on_rmdir,
    .rename = on_rename,
    .create = on_create,
    .open = on_open,
    .read = on_read,
    .write = on_write,
    .flush = on_flush,
    .fsync = on_fsync,
    .release = on_release,
    .opendir = on_opendir,
    .readdir = on_read,
    .releasedir = on_release,
    .statfs = on_statfs,
    .ioctl = on_ioctl,
};
