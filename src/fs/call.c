/* The kernel reports any signal to the caller as an interrupt, and only the first. Failing a call for a harmless
 * one, such as SIGCHLD or Ctrl-Z, would fail `cat`; ignoring it would make even SIGKILL wait. So from an interrupt on
 * the caller's pending signals are watched, and the call is cancelled once one of them means "stop". */
#include "fs/call.h"

#include <errno.h>
#include <signal.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* Any signal that kills shows as SIGKILL. The others are those that programs catch in order to stop. */
static const uint64_t stop_signals =
    SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGHUP);

static char *read_process_file(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

static uint64_t signal_set(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? g_ascii_strtoull(line + strlen(key), NULL, 16) : 0;
}

/* A caller that cannot be seen, as from another namespace, is taken at its word. */
static bool wants_to_stop(pid_t pid)
{
    g_autofree char *status = read_process_file(pid, "status");
    if (!status)
        return true;
    uint64_t pending = signal_set(status, "\nSigPnd:") | signal_set(status, "\nShdPnd:");
    return pending & ~signal_set(status, "\nSigBlk:") & stop_signals;
}

bool call_watch_signals(void *context)
{
    Filesystem *fs = context;
    FILESYSTEM_LOCKED(fs);
    for (GList *link = fs->interrupted_calls.head; link; link = link->next) {
        Call *call = link->data;
        if (wants_to_stop(call->pid))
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
    return call_locate(call, call->node, child, &call->place);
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

bool call_is_by_program(fuse_req_t req, const char *program)
{
    g_autofree char *name = read_process_file(fuse_req_ctx(req)->pid, "comm");
    return name && strcmp(g_strchomp(name), program) == 0;
}
