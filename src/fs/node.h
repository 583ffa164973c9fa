/* The inodes that the kernel holds. A node is a parent and a name, and its address is its number.
 * It lives while the kernel counts lookups of it, or it has children. */
#pragma once

#include "cuboidfs/result.h"
#include "fs/filesystem.h"

/* What a node knows that shows a result or a generated file. See snapshot.h. */
typedef struct {
    const CuboidfsResult *result; /* only while the file is open, or about to be */
    uint64_t result_call;         /* the latest call that found this content */
    uint64_t size_bytes;
    struct timespec mtime;
    uid_t reader;
    uint64_t kernel_result_id; /* whose content the kernel's pages hold */
    unsigned expected_opens;   /* not 0 exactly while in Filesystem.unopened */
    int64_t looked_up_us;
    GList unopened_link;
} NodeSnapshot;

struct Node {
    Node *parent;
    char *name;
    bool named; /* false once the name is gone, or means another node */
    bool is_snapshot;
    mode_t type;
    uint64_t lookups;
    unsigned children;
    unsigned opens;
    unsigned searches; /* lookups that are running in this folder */
    int64_t searching_since_us;
    GList link;
    ino_t stored_inode; /* of the file in STORE, else 0 */
    int stored_fd;      /* while that file is open, as it may lose its name; else -1 */
    NodeSnapshot snapshot;
};

void node_table_init(Filesystem *fs);
void node_table_clear(Filesystem *fs);

Node *node_from_id(const Filesystem *fs, fuse_ino_t id);
fuse_ino_t node_id(const Filesystem *fs, const Node *node);

/* The caller of these holds the lock. */

Node *node_find(Filesystem *fs, Node *parent, const char *name);
/* Takes the name from the node that had it. */
Node *node_add(Filesystem *fs, Node *parent, const char *name, mode_t type);
/* Counts a lookup that is about to be answered with `node`. */
void node_count_lookup(Filesystem *fs, Node *node);
/* Accepts NULL. */
void node_unname(Filesystem *fs, Node *node);
void node_move(Filesystem *fs, Node *node, Node *parent, const char *name);
/* The path from the root, with `name` added unless it is NULL. False if it does not fit. */
bool node_path(const Node *node, const char *name, char path[PATH_MAX]);
/* Returns the result that the node no longer needs, if any, to be released outside the lock. */
const CuboidfsResult *node_expect_no_opens(Filesystem *fs, Node *node);

/* These take the lock. */

void node_forget(Filesystem *fs, Node *node, uint64_t lookups);
/* The kernel forgets lazily. Asks it to drop the oldest entries past the cap; returns whether there were any. */
bool node_trim(Filesystem *fs);
