#include "fs/process.h"

#include <glib.h>
#include <signal.h>
#include <stdint.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

enum { NAME_FIELD = 2, PROCESSOR_FIELD = 39 }; /* of stat */

/* Any signal that kills shows as SIGKILL. The others are those that programs catch in order to stop. */
static const uint64_t stop_signals =
    SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGHUP);

static char *read_file(pid_t thread, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", thread, thread, name);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

bool process_is_named(pid_t thread, const char *program)
{
    g_autofree char *name = read_file(thread, "comm");
    return name && strcmp(g_strchomp(name), program) == 0;
}

static uint64_t signal_set(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? g_ascii_strtoull(line + strlen(key), NULL, 16) : 0;
}

bool process_wants_to_stop(pid_t thread)
{
    g_autofree char *status = read_file(thread, "status");
    if (!status)
        return true;
    uint64_t pending = signal_set(status, "\nSigPnd:") | signal_set(status, "\nShdPnd:");
    return pending & ~signal_set(status, "\nSigBlk:") & stop_signals;
}

int process_processor(pid_t thread)
{
    g_autofree char *fields = read_file(thread, "stat");
    const char *at = fields ? strrchr(fields, ')') : NULL; /* the name may hold spaces */
    for (int field = NAME_FIELD; at && field < PROCESSOR_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? (int)strtol(at, NULL, 10) : -1;
}
