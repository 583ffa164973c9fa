#include "fs/handle.h"

#include <unistd.h>

void *handle_add(Filesystem *fs, Node *node, const HandleClass *class, struct fuse_file_info *file)
{
    Handle *handle = g_malloc0(class->bytes);
    *handle =
        (Handle){.class = class, .fs = fs, .node = node, .link.data = handle, .replying = PTHREAD_RWLOCK_INITIALIZER};
    node->opens++;
    g_queue_push_tail_link(&fs->handles, &handle->link);
    file->fh = (uintptr_t)handle;
    file->noflush = class->flush == NULL;
    return handle;
}

void *handle_new(const Call *call, const HandleClass *class, struct fuse_file_info *file)
{
    FILESYSTEM_LOCKED(call->fs);
    return handle_add(call->fs, call->node, class, file);
}

Handle *handle_of(const struct fuse_file_info *file)
{
    return (Handle *)(uintptr_t)file->fh;
}

void handle_read(Handle *handle, fuse_req_t req, size_t bytes, off_t offset)
{
    pthread_rwlock_rdlock(&handle->replying);
    handle->class->read(handle, req, bytes, offset);
    pthread_rwlock_unlock(&handle->replying);
}

void handle_close(Handle *handle, bool abandoned)
{
    Filesystem *fs = handle->fs;
    Node *node = handle->node;
    pthread_rwlock_wrlock(&handle->replying);
    pthread_rwlock_unlock(&handle->replying);
    pthread_rwlock_destroy(&handle->replying);
    if (handle->class->close)
        handle->class->close(handle, abandoned);
    const CuboidfsResult *unused = NULL;
    {
        FILESYSTEM_LOCKED(fs);
        g_queue_unlink(&fs->handles, &handle->link);
        if (--node->opens == 0 && node->stored_fd >= 0) {
            close(node->stored_fd);
            node->stored_fd = -1;
        }
        if (node->snapshot.expected_opens == 0)
            unused = node_expect_no_opens(fs, node);
    }
    cuboidfs_result_unref(unused);
    g_free(handle);
}

void handle_abandon_all(Filesystem *fs)
{
    while (fs->handles.head)
        handle_close(fs->handles.head->data, true);
}

bool handle_is_for_writing(const struct fuse_file_info *file)
{
    return (file->flags & O_ACCMODE) != O_RDONLY || (file->flags & O_TRUNC);
}

void handle_reply_memory(fuse_req_t req, const void *data, size_t size_bytes, size_t bytes, off_t offset)
{
    if ((size_t)offset < size_bytes)
        fuse_reply_buf(req, (const char *)data + offset, MIN(bytes, size_bytes - offset));
    else
        fuse_reply_buf(req, NULL, 0);
}

void handle_reply_file(fuse_req_t req, int fd, size_t bytes, off_t offset)
{
    struct fuse_bufvec part = FUSE_BUFVEC_INIT(bytes);
    part.buf[0].flags = FUSE_BUF_IS_FD | FUSE_BUF_FD_SEEK | FUSE_BUF_FD_RETRY;
    part.buf[0].fd = fd;
    part.buf[0].pos = offset;
    fuse_reply_data(req, &part, 0);
}

void handle_reply_result(fuse_req_t req, const CuboidfsResult *result, size_t bytes, off_t offset)
{
    if (result->fd >= 0)
        handle_reply_file(req, result->fd, bytes, offset);
    else
        handle_reply_memory(req, result->data, result->size_bytes, bytes, offset);
}
