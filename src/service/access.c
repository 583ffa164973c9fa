#include "service/access.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

#define IDENTITY_LIFE_US (5 * SECOND_US)

enum { NSS_BUFFER_BYTES = 4096, NSS_BUFFER_MAX_BYTES = 16 << 20, IDENTITIES_MAX = 4096 };

typedef struct {
    char **names; /* as the settings may name the user: the login if there is one, the uid, and each @group */
    int64_t expires_us;
} Identity;

struct Identities {
    pthread_mutex_t lock;
    GHashTable *by_uid;
};

static void identity_free(void *identity)
{
    g_strfreev(((Identity *)identity)->names);
    g_free(identity);
}

Identities *identities_new(void)
{
    Identities *identities = g_new(Identities, 1);
    pthread_mutex_init(&identities->lock, NULL);
    identities->by_uid = g_hash_table_new_full(NULL, NULL, NULL, identity_free);
    return identities;
}

void identities_free(Identities *identities)
{
    g_hash_table_unref(identities->by_uid);
    pthread_mutex_destroy(&identities->lock);
    g_free(identities);
}

static void add_group(GStrvBuilder *names, gid_t gid)
{
    int failure = ERANGE;
    for (size_t bytes = NSS_BUFFER_BYTES; failure == ERANGE && bytes <= NSS_BUFFER_MAX_BYTES; bytes *= 4) {
        g_autofree char *buffer = g_malloc(bytes);
        struct group group, *found = NULL;
        failure = getgrgid_r(gid, &group, buffer, bytes, &found);
        g_autofree char *name = found ? g_strconcat("@", found->gr_name, NULL) : NULL;
        if (name)
            g_strv_builder_add(names, name);
    }
}

static void add_groups(GStrvBuilder *names, const struct passwd *user)
{
    g_autofree gid_t *groups = NULL;
    int count = 64;
    do
        groups = g_renew(gid_t, groups, count);
    while (getgrouplist(user->pw_name, user->pw_gid, groups, &count) < 0);
    for (int i = 0; i < count; i++)
        add_group(names, groups[i]);
}

static char **look_up_names(uid_t uid)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    char buffer[4 * NSS_BUFFER_BYTES];
    struct passwd user, *found = NULL;
    getpwuid_r(uid, &user, buffer, sizeof buffer, &found);
    g_autofree char *number = g_strdup_printf("%u", uid);
    g_strv_builder_add(names, found ? found->pw_name : number);
    g_strv_builder_add(names, number);
    if (found)
        add_groups(names, found);
    return g_strv_builder_end(names);
}

/* Returns with the lock held, which the name service is never asked under. */
static const Identity *lock_identity(Identities *identities, uid_t uid)
{
    pthread_mutex_lock(&identities->lock);
    Identity *identity = g_hash_table_lookup(identities->by_uid, GUINT_TO_POINTER(uid));
    if (identity && g_get_monotonic_time() < identity->expires_us)
        return identity;
    pthread_mutex_unlock(&identities->lock);
    identity = g_new(Identity, 1);
    identity->names = look_up_names(uid);
    identity->expires_us = g_get_monotonic_time() + IDENTITY_LIFE_US;
    pthread_mutex_lock(&identities->lock);
    if (g_hash_table_size(identities->by_uid) >= IDENTITIES_MAX)
        g_hash_table_remove_all(identities->by_uid);
    g_hash_table_insert(identities->by_uid, GUINT_TO_POINTER(uid), identity);
    return identity;
}

char *user_name(CuboidfsStore *store, uid_t uid)
{
    char *name = g_strdup(lock_identity(store->identities, uid)->names[0]);
    pthread_mutex_unlock(&store->identities->lock);
    return name;
}

bool access_allows(const CuboidfsRequest *request, const View *view, CuboidfsRight right)
{
    if (!request_is_guest(request))
        return true;
    const char *const *lists[] = {view->settings->access.read, view->settings->access.build,
                                  view->settings->access.edit};
    const Identity *identity = lock_identity(request->store->identities, request->uid);
    bool is_named = false;
    for (size_t i = right; i < G_N_ELEMENTS(lists); i++)
        for (const char *const *name = lists[i]; *name; name++)
            is_named |= g_strv_contains((const char *const *)identity->names, *name);
    pthread_mutex_unlock(&request->store->identities->lock);
    return is_named && view->admits_guests;
}

GPtrArray *access_views(CuboidfsRequest *request, ViewTiming timing)
{
    GPtrArray *views = catalog_views(request->store, timing);
    for (unsigned i = views->len; i-- > 0;)
        if (!access_allows(request, views->pdata[i], CUBOIDFS_READ))
            g_ptr_array_remove_index(views, i);
    return views;
}

static bool reads_any_cube(CuboidfsRequest *request)
{
    g_autoptr(GPtrArray) views = access_views(request, VIEW_NOW);
    return views->len > 0;
}

View *access_view(CuboidfsRequest *request, const char *cube, CuboidfsRight right, ViewTiming timing, Error *error)
{
    static const char *const keys[] = {"access.read", "access.build", "access.edit"};
    g_autoptr(View) view = catalog_view(request->store, cube, timing, error);
    if (!view) {
        g_autoptr(View) top = entry_view(request->store->top, VIEW_NOW);
        if (!request_is_guest(request))
            error_suggest(error, cube, (const char *const *)top->cube_names, g_strv_length(top->cube_names));
        return NULL;
    }
    if (access_allows(request, view, right) || (!cube && right == CUBOIDFS_READ && reads_any_cube(request)))
        return g_steal_pointer(&view);
    g_autofree char *user = user_name(request->store, request->uid);
    error_set(error, ERROR_DENIED, "%s of \"%s\" does not name the user \"%s\"", keys[right],
              cube ? cube : "config.ini", user);
    error_hint(error, "ask the mounting user for access");
    return NULL;
}

bool cuboidfs_permits(CuboidfsRequest *request, const char *cube, CuboidfsRight right, CuboidfsError *error)
{
    if (!cube && !request_is_guest(request))
        return true;
    g_autoptr(View) view = access_view(request, cube, right, VIEW_NOW, error);
    return view != NULL;
}

bool access_may_see(CuboidfsRequest *request, const char *cube, uid_t actor)
{
    Error ignored;
    if (!request_is_guest(request))
        return true;
    return cube ? cuboidfs_permits(request, cube, CUBOIDFS_READ, &ignored) : actor == request->uid;
}

bool access_check_owner(const CuboidfsRequest *request, const char *what, Error *error)
{
    return !request_is_guest(request) || error_set(error, ERROR_DENIED, "only the mounting user may %s", what);
}
