#include "fs/snapshot.h"

#include "fs/handle.h"

#include <errno.h>

enum {
    UNOPENED_LIFE_US = 1000000,
    PATIENCE_US = 30000000,
    RESULT_REPEAT_LIFE_US = 100000,
    FAILURE_REPEAT_LIFE_US = 5000000,
    OPEN_EXPECTED_US = 200000,   /* after a lookup */
    READ_EXPECTED_US = 1000000,  /* after an open or a read */
    PRELOADED_BYTES = 512 << 10, /* up to this size, the content goes to the page cache before it is asked for */
};

typedef struct {
    char *path;
    pid_t pid;
    uid_t uid;
    int64_t end_us;
    const CuboidfsResult *result;
    uint64_t result_call;
    int failure;
} Repeat;

typedef struct {
    Handle handle;
    const CuboidfsResult *result; /* the node's */
    bool of_query;
} Reader;

static void note_answer(const Call *call)
{
    if (place_is_of_query(&call->place))
        call->fs->result_found_us = g_get_monotonic_time();
    chore_wake(call->fs->janitor);
}

static void describe(Entry *entry, const Call *call, uint64_t size_bytes, struct timespec mtime)
{
    entry_describe(entry, call, S_IFREG | 0444, size_bytes);
    entry->reply.attr.st_mtim = entry->reply.attr.st_ctim = mtime;
    entry->reply.attr_timeout = ENTRY_TIMEOUT_LONG_S;
}

int snapshot_describe(Entry *entry, const Call *call, const CuboidfsResult *result)
{
    entry->result = result;
    entry->result_call = call->number;
    if (result)
        describe(entry, call, result->size_bytes, result->mtime);
    return call_outcome(call, result);
}

bool snapshot_stat(const Call *call, Entry *entry)
{
    FILESYSTEM_LOCKED(call->fs);
    const Node *node = call->node;
    if (node->is_snapshot)
        describe(entry, call, node->snapshot.size_bytes, node->snapshot.mtime);
    return node->is_snapshot;
}

static void repeat_free(void *data)
{
    Repeat *repeat = data;
    cuboidfs_result_unref(repeat->result);
    g_free(repeat->path);
    g_free(repeat);
}

static void add_repeat(const Call *call, const Entry *found, int failure)
{
    Repeat repeat = {.path = g_strdup(call->place.path),
                     .pid = call->pid,
                     .uid = call->uid,
                     .end_us = g_get_monotonic_time() + (found ? RESULT_REPEAT_LIFE_US : FAILURE_REPEAT_LIFE_US),
                     .result = found ? cuboidfs_result_ref(found->result) : NULL,
                     .result_call = found ? found->result_call : 0,
                     .failure = failure};
    g_queue_push_tail(&call->fs->repeats, g_memdup2(&repeat, sizeof repeat));
    note_answer(call);
}

static Repeat *remove_repeat(const Call *call)
{
    FILESYSTEM_LOCKED(call->fs);
    for (GList *link = call->fs->repeats.head; link; link = link->next) {
        Repeat *repeat = link->data;
        if (repeat->pid == call->pid && repeat->uid == call->uid && strcmp(repeat->path, call->place.path) == 0) {
            g_queue_delete_link(&call->fs->repeats, link);
            return repeat;
        }
    }
    return NULL;
}

/* After any other failure than ENOENT, some kernels ask again and some do not. So ENOENT is the first answer. */
int snapshot_note_failure(const Call *call, int failure)
{
    FILESYSTEM_LOCKED(call->fs);
    Node *node = node_find(call->fs, call->node, call->child);
    if (!node || !node->is_snapshot || (failure != ECANCELED && failure != ETIMEDOUT))
        return failure;
    node_unname(call->fs, node);
    add_repeat(call, NULL, failure);
    return ENOENT;
}

bool snapshot_take_repeat(const Call *call, Entry *entry, int *failure)
{
    Repeat *repeat = remove_repeat(call);
    if (!repeat)
        return false;
    bool in_time = g_get_monotonic_time() < repeat->end_us;
    if (in_time)
        *failure = repeat->result ? snapshot_describe(entry, call, g_steal_pointer(&repeat->result)) : repeat->failure;
    entry->result_call = repeat->result_call;
    repeat_free(repeat);
    return in_time;
}

void snapshot_drop_repeats(Filesystem *fs)
{
    g_queue_clear_full(&fs->repeats, repeat_free);
}

/* For results of one size. Those in scratch files are not compared. */
static bool have_same_content(const CuboidfsResult *a, const CuboidfsResult *b)
{
    return a->id == b->id || (a->data && b->data && memcmp(a->data, b->data, a->size_bytes) == 0);
}

static bool can_show(const Node *node, const CuboidfsResult *result, uid_t reader)
{
    const NodeSnapshot *shown = &node->snapshot;
    return node->is_snapshot && shown->reader == reader && shown->size_bytes == result->size_bytes &&
           (node->opens == 0 || have_same_content(shown->result, result));
}

static Node *find_or_add_node(const Call *call, const Entry *entry)
{
    const CuboidfsResult *result = entry->result;
    Node *node = node_find(call->fs, call->node, call->child);
    if (node && can_show(node, result, call->uid))
        return node;
    if (node)
        add_repeat(call, entry, 0);
    node = node_add(call->fs, call->node, call->child, S_IFREG);
    node->is_snapshot = true;
    node->snapshot.reader = call->uid;
    node->snapshot.size_bytes = result->size_bytes;
    return node;
}

static void expect_open(Filesystem *fs, NodeSnapshot *snapshot)
{
    if (snapshot->expected_opens++ > 0)
        g_queue_unlink(&fs->unopened, &snapshot->unopened_link);
    g_queue_push_tail_link(&fs->unopened, &snapshot->unopened_link);
    snapshot->looked_up_us = g_get_monotonic_time();
}

/* Leaves the entry with whichever result the node does not keep. */
static void adopt_result(Node *node, Entry *entry, const Call *call)
{
    NodeSnapshot *snapshot = &node->snapshot;
    /* A generated file is made anew at each lookup, and tar fails if its time moves while it is read. */
    if (place_is_of_query(&call->place) || !snapshot->result || !have_same_content(snapshot->result, entry->result))
        snapshot->mtime = entry->result->mtime;
    snapshot->result_call = entry->result_call;
    if (node->opens == 0) {
        const CuboidfsResult *replaced = snapshot->result;
        snapshot->result = entry->result;
        entry->result = replaced;
    }
}

Node *snapshot_attach(Entry *entry, const Call *call)
{
    FILESYSTEM_LOCKED(call->fs);
    Node *node = find_or_add_node(call, entry);
    if (!node->snapshot.result || entry->result_call >= node->snapshot.result_call)
        adopt_result(node, entry, call);
    describe(entry, call, node->snapshot.size_bytes, node->snapshot.mtime);
    expect_open(call->fs, &node->snapshot);
    note_answer(call);
    node_count_lookup(call->fs, node);
    entry->reply.ino = node_id(call->fs, node);
    return node;
}

static void note_use(Filesystem *fs)
{
    FILESYSTEM_LOCKED(fs);
    fs->result_used_us = g_get_monotonic_time();
}

static void read_result(Handle *handle, fuse_req_t req, size_t bytes, off_t offset)
{
    const Reader *reader = (Reader *)handle;
    if (reader->of_query)
        note_use(handle->fs);
    if (reader->of_query && handle->fs->reads_cancelled)
        fuse_reply_err(req, ECANCELED);
    else
        handle_reply_result(req, reader->result, bytes, offset);
}

static void close_result(Handle *handle, bool abandoned)
{
    FILESYSTEM_LOCKED(handle->fs);
    handle->fs->open_results -= ((Reader *)handle)->of_query;
    /* Only now is it certain that the kernel has dropped the pages of an earlier result. */
    if (!abandoned)
        handle->node->snapshot.kernel_result_id = ((Reader *)handle)->result->id;
}

static const HandleClass reader_class = {.bytes = sizeof(Reader), .read = read_result, .close = close_result};

static Reader *add_reader(const Call *call, struct fuse_file_info *file, bool *is_only_reader)
{
    Filesystem *fs = call->fs;
    FILESYSTEM_LOCKED(fs);
    NodeSnapshot *snapshot = &call->node->snapshot;
    /* The kernel tries only once more, and a host that is this busy may hold that open up as well. */
    if (!snapshot->result && snapshot->reader == call->uid)
        fs->patient_until_us = g_get_monotonic_time() + PATIENCE_US;
    if (!snapshot->result || snapshot->reader != call->uid)
        return NULL;
    Reader *reader = handle_add(fs, call->node, &reader_class, file);
    reader->result = snapshot->result;
    if (snapshot->expected_opens > 0 && --snapshot->expected_opens == 0)
        g_queue_unlink(&fs->unopened, &snapshot->unopened_link);
    reader->of_query = place_is_of_query(&call->place);
    if (reader->of_query) {
        fs->open_results++;
        fs->result_used_us = g_get_monotonic_time();
    }
    file->keep_cache = snapshot->kernel_result_id == reader->result->id;
    *is_only_reader = call->node->opens == 1;
    return reader;
}

/* Saves the round trip of the first read. */
static bool preload(const Call *call, const CuboidfsResult *result)
{
    struct fuse_bufvec content = FUSE_BUFVEC_INIT(result->size_bytes);
    content.buf[0].mem = (void *)result->data;
    return result->data && result->size_bytes <= PRELOADED_BYTES &&
           fuse_lowlevel_notify_store(call->fs->session, node_id(call->fs, call->node), 0, &content, 0) == 0;
}

int snapshot_open(Call *call, struct fuse_file_info *file)
{
    if (handle_is_for_writing(file))
        return EACCES;
    bool is_only_reader;
    Reader *reader = add_reader(call, file, &is_only_reader);
    if (!reader)
        return ESTALE;
    /* Another reader may hold a page locked while it waits for this daemon. */
    if (!file->keep_cache && is_only_reader)
        file->keep_cache = preload(call, reader->result);
    /* The page cache would cost a large result a second copy, and as much memory again. */
    file->direct_io = call->fs->maps_direct_files && reader->result->size_bytes > PRELOADED_BYTES;
    Repeat *unused = remove_repeat(call);
    if (unused)
        repeat_free(unused);
    return 0;
}

/* Moves what is past its time to `results` and `repeats`. Returns whether anything is left. */
static bool take_expired(Filesystem *fs, GPtrArray *results, GPtrArray *repeats)
{
    FILESYSTEM_LOCKED(fs);
    int64_t now_us = g_get_monotonic_time();
    for (Node *node; (node = g_queue_peek_head(&fs->unopened));) {
        if (now_us < node->snapshot.looked_up_us + (now_us < fs->patient_until_us ? PATIENCE_US : UNOPENED_LIFE_US))
            break;
        g_ptr_array_add(results, (void *)node_expect_no_opens(fs, node));
    }
    for (Repeat *repeat; (repeat = g_queue_peek_head(&fs->repeats)) && repeat->end_us <= now_us;)
        g_ptr_array_add(repeats, g_queue_pop_head(&fs->repeats));
    return fs->unopened.length > 0 || fs->repeats.length > 0;
}

bool snapshot_expire(Filesystem *fs)
{
    g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func((GDestroyNotify)cuboidfs_result_unref);
    g_autoptr(GPtrArray) repeats = g_ptr_array_new_with_free_func(repeat_free);
    return take_expired(fs, results, repeats);
}

bool snapshot_has_readers(Filesystem *fs)
{
    FILESYSTEM_LOCKED(fs);
    int64_t now_us = g_get_monotonic_time();
    bool answers_wait = fs->unopened.length > 0 || fs->repeats.length > 0;
    return (answers_wait && now_us < fs->result_found_us + OPEN_EXPECTED_US) ||
           (fs->open_results > 0 && now_us < fs->result_used_us + READ_EXPECTED_US);
}
