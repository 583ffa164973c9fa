#include "fs/process.h"

#include <glib.h>
#include <signal.h>
#include <stdint.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

enum { NAME_FIELD = 2, PROCESSOR_FIELD = 39 }; /* of stat */

/* Any signal that kills shows as SIGKILL. The others are those that programs catch in order to stop. */
static const uint64_t stop_signals =
    SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGHUP);

static char *read_file(pid_t thread, const char *name, size_t *length)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", thread, thread, name);
    char *text;
    return g_file_get_contents(path, &text, length, NULL) ? text : NULL;
}

bool process_is_named(pid_t thread, const char *program)
{
    g_autofree char *name = read_file(thread, "comm", NULL);
    return name && strcmp(g_strchomp(name), program) == 0;
}

static bool asks_to_follow_links(const char *argument)
{
    return argument[0] == '-' &&
           (argument[1] == '-' ? g_str_has_prefix(argument, "--deref") : !!strpbrk(argument, "LH"));
}

bool process_is_plain_ls(pid_t thread)
{
    static _Atomic pid_t last_other; /* spares a reader of many results the look */
    if (thread == last_other || !process_is_named(thread, "ls")) {
        last_other = thread;
        return false;
    }
    size_t length = 0;
    g_autofree char *arguments = read_file(thread, "cmdline", &length);
    for (size_t at = 0; at < length; at += strlen(arguments + at) + 1)
        if (asks_to_follow_links(arguments + at))
            return false;
    return true;
}

static uint64_t signal_set(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? g_ascii_strtoull(line + strlen(key), NULL, 16) : 0;
}

bool process_wants_to_stop(pid_t thread)
{
    g_autofree char *status = read_file(thread, "status", NULL);
    if (!status)
        return true;
    uint64_t pending = signal_set(status, "\nSigPnd:") | signal_set(status, "\nShdPnd:");
    return pending & ~signal_set(status, "\nSigBlk:") & stop_signals;
}

int process_processor(pid_t thread)
{
    g_autofree char *fields = read_file(thread, "stat", NULL);
    const char *at = fields ? strrchr(fields, ')') : NULL; /* the name may hold spaces */
    for (int field = NAME_FIELD; at && field < PROCESSOR_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? (int)strtol(at, NULL, 10) : -1;
}
