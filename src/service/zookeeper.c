#include "service/zookeeper.h"

#if __has_include(<zookeeper/zookeeper.h>)

#include "base/library.h"

#define THREADED
#include <zookeeper/zookeeper.h>

#define CONNECT_TIMEOUT_US (10 * SECOND_US)

enum { SESSION_TIMEOUT_MS = 4000, POLL_US = 20000 };

/* The library exports these as variables. */
enum { STATE_CONNECTED = 3, STATE_EXPIRED = -112, MODE_EPHEMERAL = 1, PERMIT_ALL = 0x1f };

#define ZOOKEEPER_FUNCTIONS(X) X(zookeeper_init2) X(zookeeper_close) X(zoo_create) X(zerror)
LIBRARY_DEFINE(client, "libzookeeper_mt.so.2", ZOOKEEPER_FUNCTIONS)

struct ZookeeperLock {
    zhandle_t *session;
    Task *task;
    _Atomic bool is_connected;
};

static void ignore_message(G_GNUC_UNUSED const char *message)
{
}

static void notice_state(G_GNUC_UNUSED zhandle_t *session, G_GNUC_UNUSED int type, int state,
                         G_GNUC_UNUSED const char *path, void *context)
{
    ZookeeperLock *lock = context;
    lock->is_connected = state == STATE_CONNECTED;
    if (state != STATE_EXPIRED)
        return;
    Error error;
    error_set(&error, ERROR_SYSTEM, "the ZooKeeper session expired, and the cube's lock with it");
    error_hint(&error, "run the job again");
    task_fail(lock->task, &error);
}

static bool connect_to(ZookeeperLock *lock, const char *servers, Error *error)
{
    int64_t until_us = g_get_monotonic_time() + CONNECT_TIMEOUT_US;
    lock->session = client.zookeeper_init2(servers, notice_state, SESSION_TIMEOUT_MS, NULL, lock, 0, ignore_message);
    while (lock->session && !lock->is_connected && g_get_monotonic_time() < until_us) {
        if (!task_check(lock->task, error))
            return false;
        g_usleep(POLL_US / 10);
    }
    if (lock->is_connected)
        return true;
    error_set(error, ERROR_SYSTEM, "cannot reach ZooKeeper at \"%s\"", servers);
    return error_hint(error, "start it, correct server.zookeeper, or set server.lock = file");
}

/* Hosts may see the store at different paths, so it has a name of its own. The first to link one wins. */
static char *store_id(const CuboidfsStore *store, Error *error)
{
    g_autofree char *path = g_build_filename(store->data_path, "id", NULL), *unique = g_uuid_string_random();
    g_autofree char *draft = g_strconcat(path, "-", unique, NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && text_file_save(draft, unique, error)) {
        file_link(draft, path, error);
        file_remove(draft, error);
    }
    return file_load(path, strlen(unique), NULL, error);
}

static bool make_node(ZookeeperLock *lock, const char *node, const char *holder, Error *error)
{
    struct ACL anyone = {PERMIT_ALL, {(char *)"world", (char *)"anyone"}};
    while (task_check(lock->task, error)) {
        int code = client.zoo_create(lock->session, node, holder, (int)strlen(holder), &(struct ACL_vector){1, &anyone},
                                     MODE_EPHEMERAL, NULL, 0);
        if (code != ZNODEEXISTS)
            return code == ZOK ||
                   error_set(error, ERROR_SYSTEM, "ZooKeeper refused the node \"%s\": %s", node, client.zerror(code));
        g_usleep(POLL_US);
    }
    return false;
}

ZookeeperLock *zookeeper_lock(const Entry *entry, const char *servers, Task *task, Error *error)
{
    g_autofree char *id = library_load(&client_library, error) ? store_id(entry->store, error) : NULL;
    if (!id)
        return NULL;
    g_autofree char *name = g_uri_escape_string(entry->name, NULL, false),
                    *node = g_strdup_printf("/cuboidfs-%s-%s", id, name);
    g_autoptr(ZookeeperLock) lock = g_new0(ZookeeperLock, 1);
    lock->task = task;
    bool is_held = connect_to(lock, servers, error) && make_node(lock, node, entry->store->server, error) &&
                   folder_break_lock(entry->folder, error);
    return is_held ? g_steal_pointer(&lock) : NULL;
}

void zookeeper_unlock(ZookeeperLock *lock)
{
    if (lock && lock->session)
        client.zookeeper_close(lock->session);
    g_free(lock);
}

#else

ZookeeperLock *zookeeper_lock(G_GNUC_UNUSED const Entry *entry, G_GNUC_UNUSED const char *servers,
                              G_GNUC_UNUSED Task *task, Error *error)
{
    error_set(error, ERROR_UNSUPPORTED, "cuboidfs was compiled without ZooKeeper's client");
    error_hint(error, "set server.lock = file, or install libzookeeper-mt-dev and compile it again");
    return NULL;
}

void zookeeper_unlock(G_GNUC_UNUSED ZookeeperLock *lock)
{
}

#endif
