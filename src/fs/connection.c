#include "fs/connection.h"

#include "fs/escort.h"

#include <glib.h>
#include <linux/fuse.h>
#include <stdatomic.h>
#include <unistd.h>

#define FLAGS2_DIRECT_IO_ALLOW_MMAP (1u << 4)

/* While INIT is being answered, which is before any other thread uses the session. */
static const struct fuse_init_in *offer;

/* The kernel puts a reply before the requests that follow from it, whichever threads serve them. This says so to the
 * compiler and to ThreadSanitizer. */
static atomic_uint replies;

static uint32_t wanted_flags2(void)
{
    return offer->flags & FUSE_INIT_EXT ? offer->flags2 & FLAGS2_DIRECT_IO_ALLOW_MMAP : 0;
}

static ssize_t write_to_kernel(int fd, struct iovec *parts, int count, G_GNUC_UNUSED void *context)
{
    if (offer && count > 1) {
        struct fuse_init_out *reply = parts[1].iov_base;
        /* Without parallel lookups, one slow query blocks its whole folder. */
        reply->flags |= offer->flags & (FUSE_PARALLEL_DIROPS | FUSE_INIT_EXT);
        reply->flags2 |= wanted_flags2();
    }
    escort_join();
    replies++;
    return writev(fd, parts, count);
}

ssize_t connection_read(int fd, void *buffer, size_t bytes)
{
    ssize_t got = read(fd, buffer, bytes);
    (void)atomic_load(&replies);
    return got;
}

static ssize_t read_from_kernel(int fd, void *buffer, size_t bytes, G_GNUC_UNUSED void *context)
{
    return connection_read(fd, buffer, bytes);
}

static ssize_t splice_to_kernel(int from, off_t *from_offset, int to, off_t *to_offset, size_t bytes, unsigned flags,
                                G_GNUC_UNUSED void *context)
{
    replies++;
    return splice(from, from_offset, to, to_offset, bytes, flags);
}

bool connection_greet(struct fuse_session *session, bool *maps_direct_files)
{
    static const struct fuse_custom_io io = {
        .writev = write_to_kernel, .read = read_from_kernel, .splice_send = splice_to_kernel};
    struct fuse_buf request = {0};
    bool greeted = fuse_session_custom_io(session, &io, fuse_session_fd(session)) == 0 &&
                   fuse_session_receive_buf(session, &request) > 0;
    if (greeted) {
        offer = (const struct fuse_init_in *)((const struct fuse_in_header *)request.mem + 1);
        *maps_direct_files = wanted_flags2() != 0;
        fuse_session_process_buf(session, &request);
        offer = NULL;
    }
    free(request.mem);
    return greeted;
}
