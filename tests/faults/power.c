#include "power.h"

#include "base/lock.h"

#include <check.h>
#include <glib/gstdio.h>
#include <stdbool.h>
#include <stdio.h>

/* A file or folder as of its last sync. */
typedef struct {
    FILE *held; /* so that its inode number is not used again */
    bool is_folder;
    GBytes *content;
    GHashTable *children; /* name to Node */
} Node;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the rest */
static GHashTable *nodes;                                /* by inode number */
static const char *cut_store, *cut_folder;
static GPtrArray *copies;

static void free_node(void *object)
{
    Node *node = object;
    fclose(node->held);
    g_bytes_unref(node->content);
    g_hash_table_unref(node->children);
    g_free(node);
}

static GHashTable *new_children(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* NULL if it has just been removed. */
static Node *node_at(const char *path)
{
    FILE *held = fopen(path, "re");
    struct stat status;
    if (!held)
        return NULL;
    ck_assert_int_eq(fstat(fileno(held), &status), 0);
    Node *node = g_hash_table_lookup(nodes, &status.st_ino);
    if (node) {
        fclose(held);
        return node;
    }
    node = g_new(Node, 1);
    *node = (Node){held, S_ISDIR(status.st_mode), g_bytes_new("", 0), new_children()};
    g_hash_table_insert(nodes, g_memdup2(&status.st_ino, sizeof status.st_ino), node);
    return node;
}

static char *path_of_fd(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

static GHashTable *list_children(const Node *folder)
{
    GHashTable *children = new_children();
    g_autofree char *path = path_of_fd(fileno(folder->held));
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *child_path = g_build_filename(path, name, NULL);
        Node *child = node_at(child_path);
        if (child)
            g_hash_table_insert(children, g_strdup(name), child);
    }
    return children;
}

static GBytes *read_content(const Node *file)
{
    g_autofree char *path = path_of_fd(fileno(file->held));
    char *data;
    size_t bytes;
    ck_assert(g_file_get_contents(path, &data, &bytes, NULL));
    return g_bytes_new_take(data, bytes);
}

void power_start(void)
{
    LOCK_SCOPE(&lock);
    nodes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, free_node);
}

void power_note_sync(int fd)
{
    LOCK_SCOPE(&lock);
    if (!nodes)
        return;
    g_autofree char *path = path_of_fd(fd);
    Node *node = node_at(path);
    if (node->is_folder) {
        g_hash_table_unref(node->children);
        node->children = list_children(node);
    } else {
        g_bytes_unref(node->content);
        node->content = read_content(node);
    }
}

typedef enum { KEEPS_SYNCED, KEEPS_NAMES, KEEPS_ALL } Keeps;

static void copy_node(const Node *node, const char *path, Keeps keeps, Keeps engine_keeps)
{
    if (!node->is_folder) {
        g_autoptr(GBytes) content = keeps == KEEPS_ALL ? read_content(node) : g_bytes_ref(node->content);
        size_t bytes;
        const char *data = g_bytes_get_data(content, &bytes);
        ck_assert(g_file_set_contents_full(path, data, (gssize)bytes, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
        return;
    }
    ck_assert_int_eq(g_mkdir_with_parents(path, 0700), 0);
    g_autoptr(GHashTable) children = keeps == KEEPS_SYNCED ? g_hash_table_ref(node->children) : list_children(node);
    GHashTableIter each;
    g_hash_table_iter_init(&each, children);
    for (void *name, *child; g_hash_table_iter_next(&each, &name, &child);) {
        g_autofree char *child_path = g_build_filename(path, name, NULL);
        bool is_engine = g_str_equal(name, ".cuboidfs");
        if (!is_engine || engine_keeps != KEEPS_SYNCED || g_hash_table_contains(node->children, name))
            copy_node(child, child_path, is_engine ? engine_keeps : keeps, engine_keeps);
    }
}

void power_start_cuts(const char *store, const char *folder)
{
    LOCK_SCOPE(&lock);
    cut_store = store;
    cut_folder = folder;
    copies = g_ptr_array_new_with_free_func(g_free);
}

void power_cut(void)
{
    LOCK_SCOPE(&lock);
    for (Keeps keeps = KEEPS_SYNCED; copies && keeps <= KEEPS_NAMES; keeps++) {
        char *path = g_strdup_printf("%s/%u", cut_folder, copies->len);
        copy_node(node_at(cut_store), path, KEEPS_ALL, keeps);
        g_ptr_array_add(copies, path);
    }
}

GPtrArray *power_stop(void)
{
    power_cut();
    LOCK_SCOPE(&lock);
    g_clear_pointer(&nodes, g_hash_table_unref);
    return g_steal_pointer(&copies);
}
