/* An open file or folder. Each kind starts its own structure with a Handle. */
#pragma once

#include "fs/call.h"

typedef struct Handle Handle;

typedef struct {
    size_t bytes;
    /* Replies itself. */
    void (*read)(Handle *handle, fuse_req_t req, size_t bytes, off_t offset);
    /* The rest may be NULL. */
    int (*write)(Handle *handle, fuse_req_t req, const char *data, size_t bytes, off_t offset);
    /* At each close(2), whose caller waits for it. */
    int (*flush)(Handle *handle);
    int (*sync)(Handle *handle);
    /* `abandoned`: the mount ends, or the caller never got the file. */
    void (*close)(Handle *handle, bool abandoned);
} HandleClass;

struct Handle {
    const HandleClass *class;
    Filesystem *fs;
    Node *node;
    GList link;
    pthread_rwlock_t replying; /* the kernel may release a file before the reply to its last read has returned */
};

/* Zeroed, counted in `node->opens`, and noted in `file`. The caller holds the lock. */
void *handle_add(Filesystem *fs, Node *node, const HandleClass *class, struct fuse_file_info *file);
/* The same, taking the lock. */
void *handle_new(const Call *call, const HandleClass *class, struct fuse_file_info *file);

Handle *handle_of(const struct fuse_file_info *file);
void handle_read(Handle *handle, fuse_req_t req, size_t bytes, off_t offset);
void handle_close(Handle *handle, bool abandoned);
void handle_abandon_all(Filesystem *fs);

bool handle_is_for_writing(const struct fuse_file_info *file);

/* Answers a read with a part of `data`, or of the file `fd`. */
void handle_reply_memory(fuse_req_t req, const void *data, size_t size_bytes, size_t bytes, off_t offset);
void handle_reply_file(fuse_req_t req, int fd, size_t bytes, off_t offset);
void handle_reply_result(fuse_req_t req, const CuboidfsResult *result, size_t bytes, off_t offset);
