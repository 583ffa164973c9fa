#include "cli/progress.h"

#include <glib.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

enum { DEFAULT_COLUMNS = 80 };

static int terminal_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS;
}

static void show(G_GNUC_UNUSED void *context, const CuboidfsProgress *progress)
{
    static const char bar[] = "##############################";
    int width = sizeof bar - 1;
    double fraction = CLAMP(progress->fraction, 0, 1);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "[%-*.*s] %3.0f%%", width, (int)(fraction * width), bar, fraction * 100);
    int64_t left_s = (progress->left_ms + 999) / 1000;
    if (progress->left_ms >= 0)
        g_string_append_printf(line, "  %" G_GINT64_FORMAT ":%02d left", left_s / 60, (int)(left_s % 60));
    fprintf(stderr, CLEAR_LINE "%.*s", terminal_columns() - 1,
            g_string_append(g_string_append(line, "  "), progress->step)->str);
}

void progress_attach(CuboidfsRequest *request)
{
    if (isatty(STDERR_FILENO))
        cuboidfs_request_on_progress(request, show, NULL);
}

void progress_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs(CLEAR_LINE, stderr);
}
