#include "fs/entry.h"

enum { BLOCK_BYTES = 512, BEST_READ_BYTES = 128 << 10 };

/* The same for every version of a file, or cp and tar would skip one that changes between stat and open.
 * The top bit keeps it apart from the numbers in STORE. */
static ino_t inode_number(const char *path)
{
    uint64_t hash = 0xCBF29CE484222325; /* FNV-1a */
    for (; *path; path++)
        hash = (hash ^ (unsigned char)*path) * 0x100000001B3;
    return hash | UINT64_C(1) << 63;
}

void entry_describe(Entry *entry, const Call *call, mode_t mode, uint64_t size_bytes)
{
    const Filesystem *fs = call->fs;
    entry->reply.attr = (struct stat){.st_ino = inode_number(call->place.path),
                                      .st_mode = mode,
                                      .st_nlink = 1,
                                      .st_uid = fs->owner,
                                      .st_gid = fs->group,
                                      .st_size = size_bytes,
                                      .st_blksize = BEST_READ_BYTES,
                                      .st_blocks = (size_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES,
                                      .st_atim = fs->started,
                                      .st_mtim = fs->started,
                                      .st_ctim = fs->started};
}

Node *entry_attach(Entry *entry, const Call *call)
{
    FILESYSTEM_LOCKED(call->fs);
    mode_t type = entry->reply.attr.st_mode & S_IFMT;
    Node *node = node_find(call->fs, call->node, call->child);
    if (!node || entry->needs_own_inode || node->is_snapshot || node->type != type ||
        node->stored_inode != entry->stored_inode) {
        node = node_add(call->fs, call->node, call->child, type);
        node->stored_inode = entry->stored_inode;
    }
    node_count_lookup(call->fs, node);
    entry->reply.ino = node_id(call->fs, node);
    return node;
}

void listing_add(void *context, const char *name, mode_t type)
{
    Listing *listing = context;
    struct stat attributes = {.st_ino = UINT32_MAX, .st_mode = type}; /* readdir skips inode number 0 */
    size_t start = listing->bytes->len;
    size_t length = fuse_add_direntry(listing->req, NULL, 0, name, NULL, 0);
    g_byte_array_set_size(listing->bytes, start + length);
    fuse_add_direntry(listing->req, (char *)listing->bytes->data + start, length, name, &attributes, start + length);
}
