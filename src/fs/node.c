#include "fs/node.h"

enum { NODES_MAX = 32768, SLOW_SEARCH_US = 5000 };

static guint hash_name(gconstpointer key)
{
    const Node *node = key;
    return g_str_hash(node->name) ^ g_direct_hash(node->parent);
}

static gboolean equal_names(gconstpointer left, gconstpointer right)
{
    const Node *a = left, *b = right;
    return a->parent == b->parent && strcmp(a->name, b->name) == 0;
}

/* Nodes outlive requests, so new ones would come to fill the heap of every thread that ever served. */
static Node *node_new(Filesystem *fs, Node *parent, const char *name, mode_t type)
{
    GList *spare = g_queue_pop_head_link(&fs->spare_nodes);
    Node *node = spare ? spare->data : g_new0(Node, 1);
    size_t name_bytes = strlen(name) + 1;
    char *room = g_realloc(node->name, name_bytes);
    *node = (Node){.parent = parent,
                   .name = memcpy(room, name, name_bytes),
                   .named = true,
                   .type = type,
                   .link.data = node,
                   .stored_fd = -1,
                   .snapshot.unopened_link.data = node};
    return node;
}

static void node_free(Node *node)
{
    cuboidfs_result_unref(node->snapshot.result);
    g_free(node->name);
    g_free(node);
}

static void free_all(GQueue *nodes)
{
    for (GList *link; (link = g_queue_pop_head_link(nodes));)
        node_free(link->data);
}

void node_table_init(Filesystem *fs)
{
    fs->root = node_new(fs, NULL, "", S_IFDIR);
    fs->named_nodes = g_hash_table_new(hash_name, equal_names);
}

void node_table_clear(Filesystem *fs)
{
    g_hash_table_unref(fs->named_nodes);
    free_all(&fs->nodes);
    free_all(&fs->spare_nodes);
    node_free(fs->root);
}

Node *node_from_id(const Filesystem *fs, fuse_ino_t id)
{
    return id == FUSE_ROOT_ID ? fs->root : (Node *)(uintptr_t)id;
}

fuse_ino_t node_id(const Filesystem *fs, const Node *node)
{
    return node == fs->root ? FUSE_ROOT_ID : (uintptr_t)node;
}

Node *node_find(Filesystem *fs, Node *parent, const char *name)
{
    return g_hash_table_lookup(fs->named_nodes, &(Node){.parent = parent, .name = (char *)name});
}

void node_unname(Filesystem *fs, Node *node)
{
    if (node && node->named) {
        g_hash_table_remove(fs->named_nodes, node);
        node->named = false;
    }
}

Node *node_add(Filesystem *fs, Node *parent, const char *name, mode_t type)
{
    node_unname(fs, node_find(fs, parent, name));
    Node *node = node_new(fs, parent, name, type);
    parent->children++;
    g_hash_table_add(fs->named_nodes, node);
    g_queue_push_tail_link(&fs->nodes, &node->link);
    if (fs->nodes.length > NODES_MAX)
        chore_wake(fs->janitor);
    return node;
}

static void mark_used(Filesystem *fs, Node *node)
{
    g_queue_unlink(&fs->nodes, &node->link);
    g_queue_push_tail_link(&fs->nodes, &node->link);
}

void node_count_lookup(Filesystem *fs, Node *node)
{
    node->lookups++;
    /* The kernel walks through cached folders without a word, so they are used whenever their content is. */
    for (; node->parent; node = node->parent)
        mark_used(fs, node);
}

void node_move(Filesystem *fs, Node *node, Node *parent, const char *name)
{
    node_unname(fs, node);
    node_unname(fs, node_find(fs, parent, name));
    node->parent->children--;
    parent->children++;
    node->parent = parent;
    g_free(node->name);
    node->name = g_strdup(name);
    node->named = true;
    g_hash_table_add(fs->named_nodes, node);
}

/* Puts a step before `start`, and returns the new start; NULL if there is no room. */
static char *prepend_step(const char *buffer, char *start, const char *step)
{
    size_t length = strlen(step);
    if (!start || (size_t)(start - buffer) <= length)
        return NULL;
    if (*start)
        *--start = '/';
    return memcpy(start - length, step, length); /* NOLINT(bugprone-not-null-terminated-result) */
}

bool node_path(const Node *node, const char *name, char path[PATH_MAX])
{
    char *start = path + PATH_MAX - 1;
    *start = '\0';
    if (name)
        start = prepend_step(path, start, name);
    for (; node->parent; node = node->parent)
        start = prepend_step(path, start, node->name);
    if (start)
        memmove(path, start, path + PATH_MAX - start);
    return start != NULL;
}

const CuboidfsResult *node_expect_no_opens(Filesystem *fs, Node *node)
{
    if (node->snapshot.expected_opens > 0)
        g_queue_unlink(&fs->unopened, &node->snapshot.unopened_link);
    node->snapshot.expected_opens = 0;
    return node->opens == 0 ? g_steal_pointer(&node->snapshot.result) : NULL;
}

void node_forget(Filesystem *fs, Node *node, uint64_t lookups)
{
    g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func((GDestroyNotify)cuboidfs_result_unref);
    FILESYSTEM_LOCKED(fs);
    node->lookups -= lookups;
    for (; node->parent && node->lookups == 0 && node->children == 0; node = node->parent) {
        node_unname(fs, node);
        const CuboidfsResult *result = node_expect_no_opens(fs, node);
        if (result)
            g_ptr_array_add(results, (void *)result);
        node->parent->children--;
        g_queue_unlink(&fs->nodes, &node->link);
        g_queue_push_head_link(&fs->spare_nodes, &node->link);
    }
}

/* Dropping an entry waits for the lookups in its folder, and holds up new ones meanwhile. */
static bool can_drop(const Node *node)
{
    const Node *folder = node->parent;
    bool slow_search = folder->searches > 0 && g_get_monotonic_time() - folder->searching_since_us > SLOW_SEARCH_US;
    return node->named && node->opens == 0 && node->children == 0 && !slow_search;
}

/* Gives the oldest node a new turn. Returns its name if it should be dropped. */
static char *take_oldest(Filesystem *fs, fuse_ino_t *parent)
{
    FILESYSTEM_LOCKED(fs);
    if (fs->nodes.length <= NODES_MAX)
        return NULL;
    Node *node = fs->nodes.head->data;
    mark_used(fs, node);
    *parent = node_id(fs, node->parent);
    return can_drop(node) ? g_strdup(node->name) : NULL;
}

static bool is_past_cap(Filesystem *fs)
{
    FILESYSTEM_LOCKED(fs);
    return fs->nodes.length > NODES_MAX;
}

bool node_trim(Filesystem *fs)
{
    for (unsigned turns = 0; turns < NODES_MAX && !fs->stopping && is_past_cap(fs); turns++) {
        fuse_ino_t parent = 0;
        g_autofree char *name = take_oldest(fs, &parent);
        if (name)
            fuse_lowlevel_notify_inval_entry(fs->session, parent, name, strlen(name));
    }
    return is_past_cap(fs);
}
