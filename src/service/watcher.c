#include "service/watcher.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A source that grows beside config.ini makes an event for each write. After one, let the next ones gather. */
enum { IDLE_EVENT_PAUSE_MS = 5 };

typedef struct {
    WatchHandler *handler;
    void *context;
} Watch;

struct Watcher {
    int events_fd, wake_fd;
    _Atomic bool is_reading; /* events may have left the queue without being handled yet */
    pthread_mutex_t lock;
    GHashTable *watches; /* by descriptor */
};

Watcher *watcher_new(Error *error)
{
    Watcher *watcher = g_new0(Watcher, 1);
    pthread_mutex_init(&watcher->lock, NULL);
    watcher->watches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    watcher->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    watcher->events_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watcher->wake_fd >= 0 && watcher->events_fd >= 0)
        return watcher;
    error_set_errno(error, "cannot watch the store for changes");
    error_hint(error, "raise fs.inotify.max_user_instances with sysctl");
    watcher_free(watcher);
    return NULL;
}

void watcher_free(Watcher *watcher)
{
    if (!watcher)
        return;
    close(watcher->events_fd);
    close(watcher->wake_fd);
    g_hash_table_unref(watcher->watches);
    pthread_mutex_destroy(&watcher->lock);
    g_free(watcher);
}

bool watcher_add(Watcher *watcher, const char *folder, uint32_t mask, WatchHandler *handler, void *context)
{
    if (!watcher)
        return false;
    LOCK_SCOPE(&watcher->lock);
    int descriptor = inotify_add_watch(watcher->events_fd, folder, mask | IN_ONLYDIR | IN_EXCL_UNLINK | IN_MOVE_SELF);
    if (descriptor >= 0)
        g_hash_table_insert(watcher->watches, GINT_TO_POINTER(descriptor),
                            g_memdup2(&(Watch){handler, context}, sizeof(Watch)));
    return descriptor >= 0;
}

static void tell_of_loss(G_GNUC_UNUSED void *descriptor, void *value, G_GNUC_UNUSED void *unused)
{
    const Watch *watch = value;
    watch->handler(watch->context, NULL, IN_Q_OVERFLOW);
}

static bool handle(Watcher *watcher, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW) {
        g_hash_table_foreach(watcher->watches, tell_of_loss, NULL);
        return true;
    }
    const Watch *watch = g_hash_table_lookup(watcher->watches, GINT_TO_POINTER(event->wd));
    bool matters = watch && watch->handler(watch->context, event->len ? event->name : NULL, event->mask);
    if (event->mask & IN_IGNORED)
        g_hash_table_remove(watcher->watches, GINT_TO_POINTER(event->wd));
    return matters;
}

static int queued_bytes(const Watcher *watcher)
{
    int bytes = 0;
    ioctl(watcher->events_fd, FIONREAD, &bytes);
    return bytes;
}

static bool read_events(Watcher *watcher)
{
    _Alignas(struct inotify_event) char events[4096];
    bool matters = false;
    ssize_t length = 1;
    for (ssize_t left = queued_bytes(watcher); left > 0 && length > 0; left -= length) {
        length = read(watcher->events_fd, events, sizeof events);
        for (ssize_t at = 0; at < length;) {
            const struct inotify_event *event = (const void *)&events[at];
            matters |= handle(watcher, event);
            at += (ssize_t)(sizeof *event + event->len);
        }
    }
    return matters;
}

void watcher_catch_up(Watcher *watcher)
{
    if (!watcher || (!queued_bytes(watcher) && !watcher->is_reading))
        return;
    LOCK_SCOPE(&watcher->lock);
    watcher->is_reading = true;
    if (read_events(watcher))
        watcher_wake(watcher);
    watcher->is_reading = false;
}

void watcher_wait(Watcher *watcher, int timeout_ms)
{
    struct pollfd sources[] = {{watcher->wake_fd, POLLIN, 0}, {watcher->events_fd, POLLIN, 0}};
    int64_t until_us = g_get_monotonic_time() + timeout_ms * INT64_C(1000);
    for (eventfd_t count; eventfd_read(watcher->wake_fd, &count) != 0;) {
        int64_t left_ms = (until_us - g_get_monotonic_time()) / 1000;
        if (poll(sources, 2, timeout_ms < 0 ? -1 : (int)MAX(left_ms, 0)) == 0 || (timeout_ms >= 0 && left_ms <= 0))
            return;
        watcher_catch_up(watcher);
        poll(sources, 1, IDLE_EVENT_PAUSE_MS);
    }
}

void watcher_wake(Watcher *watcher)
{
    if (watcher)
        eventfd_write(watcher->wake_fd, 1);
}
