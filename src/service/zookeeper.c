#include "service/zookeeper.h"

#if __has_include(<zookeeper/zookeeper.h>)

#include "base/errand.h"
#include "base/library.h"
#include "service/sealed.h"

#define THREADED
#include <zookeeper/zookeeper.h>

#define CONNECT_TIMEOUT_US (10 * SECOND_US)

enum { SESSION_TIMEOUT_MS = 4000, POLL_US = 10000 };

/* The library exports these as variables. */
enum { STATE_CONNECTED = 3, STATE_EXPIRED = -112, MODE_EPHEMERAL = 1, PERMIT_ALL = 0x1f };

#define ZOOKEEPER_FUNCTIONS(X) X(zookeeper_init2) X(zookeeper_close) X(zoo_create) X(zerror)
LIBRARY_DEFINE(client, "libzookeeper_mt.so.2", ZOOKEEPER_FUNCTIONS)

/* Each call that waits for a server is an errand. One that the task leaves behind keeps a reference. */
struct ZookeeperLock {
    atomic_uint references;
    char *servers, *node, *holder;
    zhandle_t *session;
    int code; /* of the latest try to make the node */
    _Atomic bool is_connected;
    pthread_mutex_t mutex;
    Task *task; /* changed under the mutex; NULL once it has unlocked */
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
    LOCK_SCOPE(&lock->mutex);
    if (lock->task)
        task_fail(lock->task, &error);
}

static void release(void *object)
{
    ZookeeperLock *lock = object;
    if (--lock->references > 0)
        return;
    if (lock->session)
        client.zookeeper_close(lock->session);
    pthread_mutex_destroy(&lock->mutex);
    g_free(lock->servers);
    g_free(lock->node);
    g_free(lock->holder);
    g_free(lock);
}

static bool run_errand(ZookeeperLock *lock, void (*call)(void *lock), Error *error)
{
    lock->references++;
    if (!errand_run(lock->task, call, release, lock, error))
        return false;
    lock->references--;
    return true;
}

static void open_session(void *object)
{
    ZookeeperLock *lock = object;
    lock->session =
        client.zookeeper_init2(lock->servers, notice_state, SESSION_TIMEOUT_MS, NULL, lock, 0, ignore_message);
}

static bool connect_to(ZookeeperLock *lock, Error *error)
{
    int64_t until_us = g_get_monotonic_time() + CONNECT_TIMEOUT_US;
    if (!run_errand(lock, open_session, error))
        return false;
    while (lock->session && !lock->is_connected && g_get_monotonic_time() < until_us) {
        if (!task_check(lock->task, error))
            return false;
        g_usleep(POLL_US / 10);
    }
    if (lock->is_connected)
        return true;
    error_set(error, ERROR_SYSTEM, "cannot reach ZooKeeper at \"%s\"", lock->servers);
    return error_hint(error, "start it, correct server.zookeeper, or set server.lock = file");
}

/* Hosts may see the store at different paths, so it has a name of its own. The first to link one wins. */
static char *store_id(const CuboidfsStore *store, Error *error)
{
    g_autofree char *path = g_build_filename(store->data_path, "id", NULL), *unique = g_uuid_string_random();
    g_autofree char *draft = g_strconcat(path, "-", unique, NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && sealed_save(draft, unique, error)) {
        file_link(draft, path, error);
        file_remove(draft, error);
    }
    char *id;
    return sealed_load(path, &id, error) ? id : NULL;
}

static void try_node(void *object)
{
    ZookeeperLock *lock = object;
    struct ACL anyone = {PERMIT_ALL, {(char *)"world", (char *)"anyone"}};
    lock->code = client.zoo_create(lock->session, lock->node, lock->holder, (int)strlen(lock->holder),
                                   &(struct ACL_vector){1, &anyone}, MODE_EPHEMERAL, NULL, 0);
}

static bool make_node(ZookeeperLock *lock, Error *error)
{
    while (task_check(lock->task, error) && run_errand(lock, try_node, error)) {
        if (lock->code != ZNODEEXISTS)
            return lock->code == ZOK || error_set(error, ERROR_SYSTEM, "ZooKeeper refused the node \"%s\": %s",
                                                  lock->node, client.zerror(lock->code));
        g_usleep(POLL_US);
    }
    return false;
}

ZookeeperLock *zookeeper_lock(const Entry *entry, const char *servers, Task *task, Error *error)
{
    g_autofree char *id = library_load(&client_library, error) ? store_id(entry->store, error) : NULL;
    if (!id)
        return NULL;
    g_autofree char *name = g_uri_escape_string(entry->name, NULL, false);
    g_autoptr(ZookeeperLock) lock = g_new(ZookeeperLock, 1);
    *lock = (ZookeeperLock){.references = 1,
                            .servers = g_strdup(servers),
                            .node = g_strdup_printf("/cuboidfs-%s-%s", id, name),
                            .holder = g_strdup(entry->store->server),
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .task = task};
    bool is_held = connect_to(lock, error) && make_node(lock, error) && folder_break_lock(entry->folder, error);
    return is_held ? g_steal_pointer(&lock) : NULL;
}

void zookeeper_unlock(ZookeeperLock *lock)
{
    if (!lock)
        return;
    Error ignored;
    pthread_mutex_lock(&lock->mutex);
    Task *task = g_steal_pointer(&lock->task);
    pthread_mutex_unlock(&lock->mutex);
    errand_run(task, release, NULL, lock, &ignored);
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
