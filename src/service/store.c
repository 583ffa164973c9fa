/* Opening and closing a store. */
#include "service/access.h"
#include "service/cache.h"
#include "service/job.h"
#include "service/journal.h"
#include "service/keeper.h"
#include "service/presence.h"
#include "service/saved.h"
#include "service/watcher.h"
#include "service/work.h"

#include <stdlib.h>
#include <unistd.h>

static bool make_file_if_missing(const char *folder, const char *name, const char *text, Error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS) || g_file_test(path, G_FILE_TEST_IS_SYMLINK) ||
           text_file_save(path, text, error);
}

/* So that `git add` takes no data, and `git clean` removes none. A folder without cubes/ is no store, and is left. */
static void hide_data_from_git(const CuboidfsStore *store)
{
    Error ignored;
    g_autofree char *cubes = g_build_filename(store->path, "cubes", NULL);
    if (!store->options.read_only && g_file_test(cubes, G_FILE_TEST_IS_DIR))
        make_file_if_missing(store->data_path, ".gitignore", "*\n", &ignored);
}

static bool lay_out(const CuboidfsStore *store, Error *error)
{
    static const char *const folders[] = {"cubes", "queries", ".cuboidfs/jobs"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(store->path, folders[i], NULL);
        if (!file_make_folders(path, error))
            return false;
    }
    g_autofree char *config = settings_template(true);
    return make_file_if_missing(store->path, "config.ini", config, error);
}

static CuboidfsStore *store_new(const char *path, const CuboidfsOptions *options)
{
    CuboidfsStore *store = g_new0(CuboidfsStore, 1);
    store->options = *options;
    if (options->before_threads)
        thread_set_hook(options->before_threads);
    store->path = g_strdup(path);
    store->data_path = g_build_filename(path, ".cuboidfs", NULL);
    store->server = g_strdup_printf("%s:%d", g_get_host_name(), getpid());
    store->owner = getuid();
    store->budget = budget_new(NULL, "server.memory", 0);
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->changed, NULL);
    store->cache = cache_new();
    store->pages = cache_new();
    store->identities = identities_new();
    store->jobs = jobs_new(store);
    store->journal = journal_new();
    store->statements = statements_new();
    catalog_open(store);
    return store;
}

static bool serve(CuboidfsStore *store, Error *error)
{
    if (!store->options.read_only && !lay_out(store, error))
        return false;
    store->watcher = watcher_new(error);
    if (!store->watcher)
        return false;
    store->presence = presence_announce(store);
    store->keeper = keeper_start(store, error);
    return store->keeper != NULL;
}

CuboidfsStore *cuboidfs_open(const char *path, const CuboidfsOptions *options, CuboidfsError *error)
{
    if (options->serve && !options->read_only && !file_make_folders(path, error))
        return NULL;
    g_autofree char *real_path = realpath(path, NULL);
    g_autofree char *inside = real_path ? g_strconcat(real_path, "/.", NULL) : NULL;
    if (!inside || access(inside, R_OK | X_OK) != 0) {
        error_set_errno(error, "cannot open the store \"%s\"", path);
        return NULL;
    }
    CuboidfsStore *store = store_new(real_path, options);
    if (options->serve && !serve(store, error))
        g_clear_pointer(&store, cuboidfs_close);
    else
        hide_data_from_git(store);
    return store;
}

const char *cuboidfs_path(const CuboidfsStore *store)
{
    return store->path;
}

void cuboidfs_close(CuboidfsStore *store)
{
    if (!store)
        return;
    cuboidfs_shutdown(store);
    keeper_stop(store->keeper);
    works_end_all(store);
    presence_withdraw(store->presence);
    jobs_free(store->jobs);
    catalog_close(store);
    watcher_free(store->watcher);
    g_hash_table_unref(store->statements);
    cache_free(store->cache);
    cache_free(store->pages);
    identities_free(store->identities);
    journal_free(store->journal);
    budget_free(store->budget);
    pthread_cond_destroy(&store->changed);
    pthread_mutex_destroy(&store->lock);
    g_free(store->server);
    g_free(store->data_path);
    g_free(store->path);
    g_free(store);
}
