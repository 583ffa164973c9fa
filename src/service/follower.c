#include "service/follower.h"

#include "build/feed.h"
#include "build/ingest.h"
#include "service/job_work.h"
#include "service/journal.h"
#include "service/presence.h"
#include "service/source_watch.h"
#include "service/work.h"

#include <fcntl.h>

/* Each commit costs some syncs, so rows gather for this long between two. */
#define ROUND_US (SECOND_US / 5)
#define RETRY_US (2 * SECOND_US)

typedef struct {
    Entry *entry;
    Work life;
    SourceWatch watch;
    File *stream_lock; /* one engine at a time reads a topic */
    Task *feed_task;
    Feed *feed;
} Follower;

static bool absorb(const View *view, const Feed *feed, CuboidfsRequest *request, Error *error)
{
    Entry *entry = view->entry;
    Work work = {.kind = WORK_STREAM, .task = build_task_new(view, false), .request = request};
    g_autoptr(Task) task = work.task;
    if (!work_begin(entry->store, &work, error))
        return false;
    BuildRequest build = {
        .verb = BUILD_ABSORB, .site = view->site, .settings = view->settings, .feed = feed, .task = task};
    bool is_done = build_for(entry, &build, error);
    work_end(entry->store, &work);
    if (is_done)
        entry->has_backlog = false;
    return is_done;
}

static void note_failure(Entry *entry, Error *error)
{
    g_autofree char *file = g_strdup_printf("cubes/%s/ingest", entry->name);
    error_place(error, file, 0);
    if (error->code != ERROR_CANCELLED && error->code != ERROR_SHUTDOWN)
        journal_note(entry->store, entry->name, error);
}

static void set_error(Entry *entry, const Error *error)
{
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    LOCK_SCOPE(&entry->store->lock);
    g_free(entry->stream_error);
    entry->stream_error = error ? g_strdup(cuboidfs_error_text(error, text)) : NULL;
}

char *follower_error(Entry *entry)
{
    LOCK_SCOPE(&entry->store->lock);
    return g_strdup(entry->stream_error);
}

View *follower_clear_backlog(CuboidfsRequest *request, View *view)
{
    Entry *entry = view->entry;
    CuboidfsStore *store = entry->store;
    if (!entry->has_backlog)
        return view;
    Error error;
    bool is_mine = view->cube && !store->options.read_only && !presence_has_others(store) &&
                   !jobs_are_active(store->jobs, entry->name);
    if (is_mine && !absorb(view, NULL, request, &error))
        note_failure(entry, &error);
    entry->has_backlog = false;
    view_unref(view);
    return entry_view(entry, VIEW_SAVED);
}

static bool has_topic(const View *view)
{
    return view->cube && view->cube->definition->source.kafka;
}

static bool is_followed(const View *view)
{
    return view->exists && !view->entry->store->stopping_since_us && (has_topic(view) || view->settings->build.watch);
}

static void drop_feed(Follower *follower)
{
    g_clear_pointer(&follower->feed, feed_free);
    g_clear_pointer(&follower->feed_task, task_free);
    g_clear_pointer(&follower->stream_lock, file_close);
}

static bool hold_feed(Follower *follower, const View *view)
{
    if (!has_topic(view) || !is_followed(view)) {
        drop_feed(follower);
    } else if (!follower->feed) {
        Error ignored;
        g_autofree char *path =
            g_build_filename(view->entry->store->data_path, "cubes", view->entry->name, "stream.lock", NULL);
        follower->stream_lock = file_open_locked(path, O_RDWR | O_CREAT, &ignored);
        follower->feed_task = follower->stream_lock ? build_task_new(view, false) : NULL;
        follower->feed = follower->feed_task ? feed_new(follower->feed_task) : NULL;
    }
    return follower->feed != NULL;
}

static bool take_new_rows(Entry *entry)
{
    LOCK_SCOPE(&entry->store->lock);
    bool has_new_rows = entry->has_new_rows;
    entry->has_new_rows = false;
    return has_new_rows;
}

static bool read_streams(Follower *follower, const View *view, Error *error)
{
    bool has_messages = false;
    bool is_fed = !hold_feed(follower, view) ||
                  feed_wait(follower->feed, view->cube, view->settings, ROUND_US / 1000, &has_messages, error);
    if (!is_fed)
        drop_feed(follower);
    if (!take_new_rows(view->entry) && !(is_fed && has_messages))
        return is_fed;
    if (absorb(view, is_fed && has_messages ? follower->feed : NULL, NULL, error))
        return is_fed;
    if (!view->entry->store->stopping_since_us)
        follower_notify(view->entry);
    return false;
}

/* Returns false, and lets another follower start, if there is nothing more to do. */
static bool pause_until(Entry *entry, int64_t until_us, bool is_needed)
{
    CuboidfsStore *store = entry->store;
    LOCK_SCOPE(&store->lock);
    while (!store->stopping_since_us && g_get_monotonic_time() < until_us)
        condition_wait_until(&store->changed, &store->lock, until_us);
    entry->has_follower = entry->has_new_rows || entry->wants_follower || (is_needed && !store->stopping_since_us);
    entry->wants_follower = false;
    return entry->has_follower;
}

static bool follow_once(Follower *follower)
{
    Entry *entry = follower->entry;
    int64_t started_us = g_get_monotonic_time();
    View *view = entry_view(entry, VIEW_NOW);
    Error error;
    bool is_read = read_streams(follower, view, &error), is_needed = is_followed(view);
    if (!is_read)
        note_failure(entry, &error);
    set_error(entry, is_read ? NULL : &error);
    if (is_needed && view->settings->build.watch)
        source_watch_check(&follower->watch, entry);
    view_unref(view);
    return pause_until(entry, is_read ? started_us + ROUND_US : g_get_monotonic_time() + RETRY_US, is_needed);
}

static void *run(void *argument)
{
    Follower *follower = argument;
    while (follow_once(follower))
        continue;
    drop_feed(follower);
    work_end(follower->entry->store, &follower->life);
    g_free(follower);
    return NULL;
}

static bool claim(Entry *entry, bool has_new_rows)
{
    LOCK_SCOPE(&entry->store->lock);
    bool is_free = !entry->has_follower;
    entry->has_new_rows |= has_new_rows;
    entry->wants_follower |= !has_new_rows;
    entry->has_follower = true;
    return is_free;
}

static void start(Entry *entry, bool has_new_rows)
{
    if (!claim(entry, has_new_rows))
        return;
    Error error;
    Follower *follower = g_new(Follower, 1);
    *follower = (Follower){.entry = entry, .life = {.kind = WORK_STREAM}};
    bool is_begun = work_begin(entry->store, &follower->life, &error);
    if (is_begun && thread_start(NULL, run, follower, &error))
        return;
    if (is_begun)
        work_end(entry->store, &follower->life);
    g_free(follower);
    note_failure(entry, &error);
    LOCK_SCOPE(&entry->store->lock);
    entry->has_follower = false;
}

void follower_notify(Entry *entry)
{
    start(entry, true);
}

void follower_start_if_needed(const View *view)
{
    if (view->entry->store->options.read_only)
        return;
    bool has_new_rows = view->cube && ingest_is_pending(view->entry->ingest_path);
    if (is_followed(view))
        start(view->entry, false);
    if (has_new_rows)
        start(view->entry, true);
}
