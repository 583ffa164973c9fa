/* What a lookup finds, and what a folder lists. */
#pragma once

#include "fs/call.h"

#define ENTRY_TIMEOUT_SHORT_S 1.0
#define ENTRY_TIMEOUT_LONG_S 86400.0

typedef struct {
    struct fuse_entry_param reply; /* a timeout of 0 has the kernel ask each time */
    const CuboidfsResult *result;  /* the content of a snapshot; owned */
    uint64_t result_call;          /* the number of the call that found it */
    ino_t stored_inode;
    bool needs_own_inode; /* no two lookups share one */
} Entry;

/* Gives the entry the attributes of a file that STORE does not hold. */
void entry_describe(Entry *entry, const Call *call, mode_t mode, uint64_t size_bytes);

/* Makes the entry that of a node below the call's folder, and counts the lookup. Not for a snapshot. */
Node *entry_attach(Entry *entry, const Call *call);

typedef struct {
    fuse_req_t req;
    GByteArray *bytes; /* as the kernel reads them */
} Listing;

/* `context` is the Listing. */
void listing_add(void *context, const char *name, mode_t type);
