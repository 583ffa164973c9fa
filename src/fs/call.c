/* The kernel reports any signal to the caller as an interrupt, and only the first. Failing a call for a harmless
 * one, such as SIGCHLD or Ctrl-Z, would fail `cat`; ignoring it would make even SIGKILL wait. So from an interrupt on
 * the caller's pending signals are watched, and the call is cancelled once one of them means "stop". */
#include "fs/call.h"

#include "fs/escort.h"
#include "fs/process.h"

#include <errno.h>

bool call_watch_signals(void *context)
{
    Filesystem *fs = context;
    FILESYSTEM_LOCKED(fs);
    for (GList *link = fs->interrupted_calls.head; link; link = link->next) {
        Call *call = link->data;
        if (process_wants_to_stop(call->pid))
            cuboidfs_request_cancel(call->request);
    }
    return fs->interrupted_calls.length > 0;
}

static void on_interrupt(G_GNUC_UNUSED fuse_req_t req, void *context)
{
    Call *call = context;
    FILESYSTEM_LOCKED(call->fs);
    if (!call->interrupted_link.data) {
        call->interrupted_link = (GList){.data = call};
        g_queue_push_tail_link(&call->fs->interrupted_calls, &call->interrupted_link);
    }
    chore_wake(call->fs->signal_watch);
}

static bool find_path(Filesystem *fs, const Node *folder, const char *child, char path[PATH_MAX])
{
    FILESYSTEM_LOCKED(fs);
    return node_path(folder, child, path);
}

int call_locate(const Call *call, const Node *folder, const char *child, Place *place)
{
    if (!find_path(call->fs, folder, child, place->path))
        return ENAMETOOLONG;
    place_classify(place, call->request, call->fs->inner_mount);
    return 0;
}

static void note_search(Filesystem *fs, Node *folder)
{
    FILESYSTEM_LOCKED(fs);
    if (folder->searches++ == 0)
        folder->searching_since_us = g_get_monotonic_time();
}

int call_begin_as(Call *call, uid_t uid, fuse_req_t req, Node *node, const char *child)
{
    Filesystem *fs = fuse_req_userdata(req);
    static _Atomic uint64_t call_count;
    fs->running_calls++;
    call->number = ++call_count;
    call->fs = fs;
    call->req = req;
    call->uid = uid;
    call->pid = fuse_req_ctx(req)->pid;
    call->request = cuboidfs_request_new(fs->store, uid);
    call->node = node;
    call->child = child;
    call->interrupted_link.data = NULL;
    if (child)
        note_search(fs, call->node);
    fuse_req_interrupt_func(req, on_interrupt, call);
    int failure = call_locate(call, call->node, child, &call->place);
    /* For queries, the engine tells when work begins. */
    if (!failure && !place_is_of_query(&call->place))
        escort_leave();
    return failure;
}

int call_begin(Call *call, fuse_req_t req, fuse_ino_t id, const char *child)
{
    return call_begin_as(call, fuse_req_ctx(req)->uid, req, node_from_id(fuse_req_userdata(req), id), child);
}

void call_end(Call *call)
{
    fuse_req_interrupt_func(call->req, NULL, NULL);
    {
        FILESYSTEM_LOCKED(call->fs);
        if (call->child)
            call->node->searches--;
        if (call->interrupted_link.data)
            g_queue_unlink(&call->fs->interrupted_calls, &call->interrupted_link);
    }
    cuboidfs_request_free(call->request);
    call->fs->running_calls--;
}

int call_outcome(const Call *call, bool succeeded)
{
    return succeeded ? 0 : cuboidfs_error_errno(&call->error);
}

bool call_is_by_owner(const Call *call)
{
    return call->uid == call->fs->owner;
}
