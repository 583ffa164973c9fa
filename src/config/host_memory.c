#include "config/setting_table.h"

#include <pthread.h>
#include <unistd.h>

/* A group is bound by its ancestors too. A container sees only the last few of them, or only the top. */
static uint64_t group_limit_bytes(const char *hierarchy, char *group, const char *file)
{
    uint64_t least = UINT64_MAX;
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        *cut = '\0';
        g_autofree char *path = g_strdup_printf("%s%s/%s", hierarchy, group, file);
        g_autofree char *text = NULL;
        if (g_file_get_contents(path, &text, NULL, NULL) && g_ascii_isdigit(text[0]))
            least = MIN(least, g_ascii_strtoull(text, NULL, 10));
    }
    return least;
}

/* A line is "0::/group" for version 2, and "4:memory:/group" for version 1. */
static uint64_t line_limit_bytes(const char *root, const char *line)
{
    g_auto(GStrv) parts = g_strsplit(line, ":", 3);
    if (g_strv_length(parts) < 3 || (parts[1][0] && !g_str_equal(parts[1], "memory")))
        return UINT64_MAX;
    g_autofree char *hierarchy = g_strdup_printf("%s/sys/fs/cgroup/%s", root, parts[1]);
    return group_limit_bytes(hierarchy, parts[2], parts[1][0] ? "memory.limit_in_bytes" : "memory.max");
}

uint64_t host_memory_bytes_at(const char *root)
{
    uint64_t least = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    g_autofree char *path = g_strconcat(root, "/proc/self/cgroup", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return least;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        uint64_t limit = line_limit_bytes(root, *line);
        least = MIN(least, limit);
    }
    return least;
}

static uint64_t measured_bytes;

static void measure(void)
{
    measured_bytes = host_memory_bytes_at("");
}

uint64_t host_memory_bytes(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, measure);
    return measured_bytes;
}
