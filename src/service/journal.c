#include "service/journal.h"

#include "service/access.h"

#include <syslog.h>

enum { JOURNAL_LINES_MAX = 200 };

typedef struct {
    char *text;
    char *cube;
    uid_t uid;
    int64_t time_us;
} Line;

struct Journal {
    pthread_mutex_t lock;
    GQueue lines;
};

static void *line_copy(const void *original, G_GNUC_UNUSED void *unused)
{
    Line *line = g_memdup2(original, sizeof *line);
    line->text = g_strdup(line->text);
    line->cube = g_strdup(line->cube);
    return line;
}

static void line_free(void *pointer)
{
    Line *line = pointer;
    g_free(line->text);
    g_free(line->cube);
    g_free(line);
}

Journal *journal_new(void)
{
    Journal *journal = g_new0(Journal, 1);
    pthread_mutex_init(&journal->lock, NULL);
    return journal;
}

void journal_free(Journal *journal)
{
    g_queue_clear_full(&journal->lines, line_free);
    pthread_mutex_destroy(&journal->lock);
    g_free(journal);
}

/* Programs try a name several times, which is one failure to their user. False for such a repeat. */
static bool add_line(Journal *journal, const Line *line)
{
    LOCK_SCOPE(&journal->lock);
    const Line *last = g_queue_peek_tail(&journal->lines);
    bool is_repeat =
        last && last->uid == line->uid && g_str_equal(last->text, line->text) && g_strcmp0(last->cube, line->cube) == 0;
    if (is_repeat)
        line_free(g_queue_pop_tail(&journal->lines));
    g_queue_push_tail(&journal->lines, line_copy(line, NULL));
    if (journal->lines.length > JOURNAL_LINES_MAX)
        line_free(g_queue_pop_head(&journal->lines));
    return !is_repeat;
}

void journal_note(CuboidfsStore *store, const char *cube, const Error *error)
{
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    cuboidfs_error_text(error, text);
    if (add_line(store->journal, &(Line){text, (char *)cube, store->owner, g_get_real_time()}))
        journal_announce(store, LOG_ERR, "%s", text);
}

void journal_forget_cube(CuboidfsStore *store, const char *cube)
{
    LOCK_SCOPE(&store->journal->lock);
    for (const GList *link = store->journal->lines.head; link; link = link->next) {
        Line *line = link->data;
        if (g_strcmp0(line->cube, cube) == 0)
            g_clear_pointer(&line->cube, g_free);
    }
}

bool request_fail(const CuboidfsRequest *request, const Error *error)
{
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    cuboidfs_error_text(error, text);
    add_line(request->store->journal, &(Line){text, NULL, request->uid, g_get_real_time()});
    return false;
}

void journal_announce(const CuboidfsStore *store, int priority, const char *format, ...)
{
    if (!store->options.serve)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    syslog(LOG_DAEMON | priority, "%s: %s", store->path, text);
}

static GList *copy_lines(Journal *journal)
{
    LOCK_SCOPE(&journal->lock);
    return g_list_copy_deep(journal->lines.head, line_copy, NULL);
}

void journal_print(CuboidfsRequest *request, GString *text)
{
    GList *lines = copy_lines(request->store->journal);
    for (const GList *link = lines; link; link = link->next) {
        const Line *line = link->data;
        char time[FORMAT_MAX];
        if (access_may_see(request, line->cube, line->uid))
            g_string_append_printf(text, "%s [%s]\n", line->text, clock_text(time, line->time_us, zone_host()));
    }
    g_list_free_full(lines, line_free);
}
