#include "service/presence.h"

#include "base/file_lock.h"
#include "service/ledger.h"

#include <fcntl.h>

struct Presence {
    File *file;
    char *path;
};

Presence *presence_announce(const CuboidfsStore *store)
{
    Error ignored;
    char time[FORMAT_MAX];
    g_autofree char *folder = g_build_filename(store->data_path, "servers", NULL), *unique = g_uuid_string_random();
    g_autofree char *draft = g_strdup_printf("%s/.%s", folder, unique), *path = g_build_filename(folder, unique, NULL);
    g_autofree char *line = g_strdup_printf("%s,%s,%s", store->server, store->options.read_only ? "ro" : "rw",
                                            clock_text(time, g_get_real_time(), zone_host()));
    g_autoptr(File) file = file_make_folders(folder, &ignored)
                               ? file_open_locked(draft, O_RDWR | O_CREAT, LOCK_EX | LOCK_NB, &ignored)
                               : NULL;
    if (!file || !ledger_append(file, line, &ignored) || !file_rename(draft, path, &ignored))
        return NULL;
    g_strfreev(presence_list(store));
    return g_memdup2(&(Presence){g_steal_pointer(&file), g_steal_pointer(&path)}, sizeof(Presence));
}

void presence_withdraw(Presence *presence)
{
    if (!presence)
        return;
    Error ignored;
    file_remove(presence->path, &ignored);
    file_close(presence->file);
    g_free(presence->path);
    g_free(presence);
}

/* It also removes the files of the dead. */
char **presence_list(const CuboidfsStore *store)
{
    g_autofree char *folder = g_build_filename(store->data_path, "servers", NULL);
    g_auto(GStrv) names = folder_names(folder);
    GPtrArray *lines = g_ptr_array_new();
    for (char **name = names; *name; name++) {
        Error ignored;
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        g_autoptr(File) unheld = file_open_locked(path, O_RDONLY, LOCK_SH | LOCK_NB, &ignored);
        if (unheld)
            file_remove(path, &ignored);
        g_auto(GStrv) own = unheld ? NULL : ledger_load(path, &ignored);
        if (own && own[0] && *own[0])
            g_ptr_array_add(lines, g_strdup(own[0]));
    }
    return names_finish(lines);
}

bool presence_has_others(const CuboidfsStore *store)
{
    g_auto(GStrv) lines = presence_list(store);
    unsigned writers = 0;
    for (char **line = lines; *line; line++)
        writers += strstr(*line, ",rw,") != NULL;
    return writers > (store->presence && !store->options.read_only);
}
