#include "service/follower.h"

#include "base/file_lock.h"
#include "build/feed.h"
#include "build/ingest.h"
#include "service/job_work.h"
#include "service/journal.h"
#include "service/presence.h"
#include "service/source_watch.h"
#include "service/work.h"

/* Several times slower than merging, so that a cube which changes often spends little of its time on it. */
#define QUIET_BYTES_A_US 32

typedef struct {
    Entry *entry;
    FollowerRole role;
    Work life;
    SourceWatch watch;
    File *topic_lock; /* one engine at a time reads a topic */
    Work listening;
    Feed *feed;
    int64_t failed_built_us; /* of the build that could not be tidied or compacted */
} Follower;

static bool absorb(const View *view, const Feed *feed, Error *error)
{
    Entry *entry = view->entry;
    g_autoptr(Task) task = build_task_new(view, false);
    Work work = {.kind = WORK_STREAM, .task = task};
    if (!work_begin(entry->store, &work, error))
        return false;
    BuildRequest build = {.verb = BUILD_ABSORB,
                          .is_hurried = true,
                          .site = view->site,
                          .settings = view->settings,
                          .feed = feed,
                          .task = task};
    bool is_done = build_for(entry, &build, error);
    work_end(entry->store, &work);
    if (is_done)
        entry->has_backlog = false;
    return is_done;
}

static void note_failure(Entry *entry, Error *error)
{
    g_autofree char *folder = g_build_filename("cubes", entry->name, NULL);
    error_place(error, folder, 0);
    if (error->code != ERROR_CANCELLED && error->code != ERROR_SHUTDOWN)
        journal_note(entry->store, entry->name, error);
}

View *follower_clear_backlog(View *view)
{
    Entry *entry = view->entry;
    CuboidfsStore *store = entry->store;
    if (!entry->has_backlog)
        return view;
    Error error;
    bool is_mine = view->cube && !store->options.read_only && !presence_has_others(store) &&
                   !jobs_are_active(store->jobs, entry->name);
    if (is_mine && !absorb(view, NULL, &error))
        note_failure(entry, &error);
    entry->has_backlog = false;
    view_unref(view);
    return entry_view(entry, VIEW_SAVED);
}

static bool has_ingested_rows(const View *view)
{
    return view->cube && ingest_is_pending(view->entry->ingest_path);
}

static bool follow_ingest(G_GNUC_UNUSED Follower *follower, const View *view, Error *error)
{
    return absorb(view, NULL, error);
}

static bool has_topic(const View *view)
{
    return view->cube && view->cube->definition->source.kafka;
}

static void leave_topic(Follower *follower)
{
    if (!follower->topic_lock)
        return;
    g_clear_pointer(&follower->feed, feed_free);
    g_clear_pointer(&follower->topic_lock, file_close);
    work_end_with_task(follower->entry->store, &follower->listening);
}

/* False if another engine reads it. */
static bool join_topic(Follower *follower, const View *view)
{
    Error ignored;
    CuboidfsStore *store = view->entry->store;
    g_autofree char *path = catalog_data_path(store, view->entry->name, "topic.lock");
    g_autoptr(File) lock = file_open_locked(path, O_RDWR | O_CREAT, LOCK_EX | LOCK_NB, &ignored);
    g_autoptr(Task) task = build_task_new(view, false);
    follower->listening = (Work){.kind = WORK_LISTENING, .task = task};
    if (!lock || !work_begin(store, &follower->listening, &ignored))
        return false;
    follower->topic_lock = g_steal_pointer(&lock);
    follower->feed = feed_new(g_steal_pointer(&task));
    return true;
}

static bool follow_topic(Follower *follower, const View *view, Error *error)
{
    bool has_news = false;
    if (!has_topic(view) || (!follower->feed && !join_topic(follower, view)))
        return true;
    if (feed_wait(follower->feed, view->cube, view->settings, STREAM_ROUND_US / 1000, &has_news, error))
        return !has_news || absorb(view, follower->feed, error);
    leave_topic(follower);
    return false;
}

static bool is_watched(const View *view)
{
    return view->exists && view->settings->build.watch;
}

static bool follow_files(Follower *follower, const View *view, G_GNUC_UNUSED Error *error)
{
    if (is_watched(view))
        source_watch_check(&follower->watch, follower->entry);
    return true;
}

static bool needs_upkeep(const View *view)
{
    return view->cube && (view->cube->state->has_chores || build_bytes_to_compact(view->cube) > 0);
}

static void set_compaction(Entry *entry, Task *task)
{
    LOCK_SCOPE(&entry->store->lock);
    entry->compaction = task;
}

/* Cancellation is no failure: a later round tries again. */
static bool keep_up(const View *view, BuildVerb verb, Error *error)
{
    Entry *entry = view->entry;
    g_autoptr(Task) task = build_task_new(view, true);
    Work work = {.kind = WORK_LISTENING, .task = task};
    if (!work_begin(entry->store, &work, error))
        return true;
    set_compaction(entry, task);
    BuildRequest build = {.verb = verb, .site = view->site, .settings = view->settings, .task = task};
    bool is_busy = jobs_are_active(entry->store->jobs, entry->name);
    bool is_done = is_busy || build_for(entry, &build, error) || error->code == ERROR_CANCELLED;
    set_compaction(entry, NULL);
    work_end(entry->store, &work);
    return is_done;
}

static bool follow_runs(Follower *follower, const View *view, Error *error)
{
    if (!needs_upkeep(view))
        return true;
    int64_t built_us = view->cube->state->built_us;
    int64_t quiet_us = SECOND_US + (int64_t)(build_bytes_to_compact(view->cube) / QUIET_BYTES_A_US);
    bool is_quiet = g_get_real_time() >= built_us + quiet_us;
    if (!(is_quiet || view->cube->state->has_chores) || built_us == follower->failed_built_us ||
        keep_up(view, is_quiet ? BUILD_COMPACT : BUILD_TIDY, error))
        return true;
    follower->failed_built_us = built_us;
    return false;
}

static const struct {
    bool (*is_needed)(const View *view);
    bool (*follow)(Follower *follower, const View *view, Error *error);
    bool polls; /* otherwise it does one round for each call */
} roles[FOLLOWER_ROLE_COUNT] = {
    [FOLLOW_INGEST] = {has_ingested_rows, follow_ingest, false},
    [FOLLOW_TOPIC] = {has_topic, follow_topic, true},
    [FOLLOW_FILES] = {is_watched, follow_files, true},
    [FOLLOW_RUNS] = {needs_upkeep, follow_runs, true},
};

/* Returns false, and lets another follower start, if there is nothing more to do. */
static bool rest(Follower *follower, int64_t until_us, bool is_needed, const Error *failure)
{
    CuboidfsStore *store = follower->entry->store;
    FollowerState *state = &follower->entry->followers[follower->role];
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    LOCK_SCOPE(&store->lock);
    g_free(state->error);
    state->error = failure ? g_strdup(cuboidfs_error_text(failure, text)) : NULL;
    while (!store->stopping_since_us && g_get_monotonic_time() < until_us)
        condition_wait_until(&store->changed, &store->lock, until_us);
    state->is_running = state->is_called || (is_needed && !store->stopping_since_us);
    state->is_called = false;
    return state->is_running;
}

static bool do_round(Follower *follower)
{
    int64_t started_us = g_get_monotonic_time();
    View *view = entry_view(follower->entry, VIEW_NOW);
    Error error;
    bool is_done = roles[follower->role].follow(follower, view, &error);
    bool is_needed = roles[follower->role].polls && roles[follower->role].is_needed(view);
    view_unref(view);
    if (is_done)
        return rest(follower, started_us + STREAM_ROUND_US, is_needed, NULL);
    note_failure(follower->entry, &error);
    return rest(follower, g_get_monotonic_time() + STREAM_RETRY_US, true, &error);
}

static void *run(void *argument)
{
    Follower *follower = argument;
    while (do_round(follower))
        continue;
    leave_topic(follower);
    work_end(follower->entry->store, &follower->life);
    g_free(follower);
    return NULL;
}

/* False if one runs already, which will then do another round. */
static bool claim(Entry *entry, FollowerRole role)
{
    LOCK_SCOPE(&entry->store->lock);
    FollowerState *state = &entry->followers[role];
    state->is_called = state->is_running;
    state->is_running = true;
    return !state->is_called;
}

static void call(Entry *entry, FollowerRole role)
{
    if (!claim(entry, role))
        return;
    Error error;
    Follower *follower = g_new(Follower, 1);
    *follower = (Follower){.entry = entry, .role = role, .life = {.kind = WORK_STREAM}};
    if (work_start_thread(entry->store, &follower->life, run, follower, &error))
        return;
    g_free(follower);
    note_failure(entry, &error);
    LOCK_SCOPE(&entry->store->lock);
    entry->followers[role].is_running = false;
}

void follower_notify(Entry *entry)
{
    call(entry, FOLLOW_INGEST);
}

void followers_start(const View *view)
{
    Error ignored;
    for (FollowerRole role = 0; role < FOLLOWER_ROLE_COUNT; role++)
        if (store_check_writable(view->entry->store, &ignored) && roles[role].is_needed(view))
            call(view->entry, role);
}

char *follower_error(Entry *entry)
{
    LOCK_SCOPE(&entry->store->lock);
    const char *ingest_error = entry->followers[FOLLOW_INGEST].error;
    return g_strdup(ingest_error ? ingest_error : entry->followers[FOLLOW_TOPIC].error);
}
