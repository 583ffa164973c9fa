/* One request of the kernel while it runs: who asks, about which place, and whether they still want the answer. */
#pragma once

#include "fs/node.h"
#include "fs/place.h"

typedef struct {
    Filesystem *fs;
    fuse_req_t req;
    uid_t uid;
    pid_t pid;
    uint64_t number; /* in the order that calls began */
    CuboidfsRequest *request;
    Node *node;        /* the folder, if there is a `child` */
    const char *child; /* may be NULL */
    GList interrupted_link;
    CuboidfsError error;
    Place place;
} Call;

/* Even if it fails, call_end must follow, and come before the reply. */
int call_begin(Call *call, fuse_req_t req, fuse_ino_t id, const char *child);
/* The same with another user's rights, as an open file has those of its opener. */
int call_begin_as(Call *call, uid_t uid, fuse_req_t req, Node *node, const char *child);
void call_end(Call *call);

/* Another place than the call's own. */
int call_locate(const Call *call, const Node *folder, const char *child, Place *place);

/* 0 if a function of the engine that was given `&call->error` succeeded, else its errno. */
int call_outcome(const Call *call, bool succeeded);

bool call_is_by_owner(const Call *call);

/* The work of Filesystem.signal_watch. */
bool call_watch_signals(void *fs);
