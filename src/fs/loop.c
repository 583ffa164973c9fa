#include "fs/loop.h"

#include "fs/chore.h"
#include "fs/connection.h"
#include "fs/escort.h"

#include <err.h>
#include <errno.h>
#include <glib.h>
#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    THREADS_MAX = 1024,
    STACK_BYTES = 8 << 20,
    BUFFER_BYTES = LOOP_WRITE_BYTES + 4096,
    WARM_HEAP_BYTES = 3 << 19,
    WARM_HEAPS_MAX = 3, /* after a slow request, another thread is the receiver */
    HIGH_DESCRIPTOR = 128,
    WATCHDOG_PERIOD_US = 1000,
};

struct Loop {
    struct fuse_session *session;
    sem_t *ended;
    int fd;
    int stop_fd;
    atomic_bool stopping;
    atomic_bool has_receiver;
    atomic_uint started_threads;
    atomic_bool saw_request; /* since the watchdog's last round */
    Chore *watchdog;
    sem_t summons;
    pthread_mutex_t lock; /* guards what follows */
    unsigned parked;
    unsigned thread_count;
    pthread_t threads[THREADS_MAX];
};

static bool has_waiting_request(const Loop *loop)
{
    return poll(&(struct pollfd){.fd = loop->fd, .events = POLLIN}, 1, 0) > 0;
}

/* False when the session is over. */
static bool receive(Loop *loop, struct fuse_buf *request)
{
    while (!loop->stopping) {
        ssize_t bytes = connection_read(loop->fd, request->mem, BUFFER_BYTES);
        if (bytes > 0) {
            request->size = bytes;
            escort_note_request((pid_t)((const struct fuse_in_header *)request->mem)->pid);
            return true;
        }
        if (errno != EAGAIN && errno != EINTR && errno != ENOENT) {
            loop->stopping = true;
            sem_post(loop->ended);
            break;
        }
        escort_wait((struct pollfd[]){{.fd = loop->fd, .events = POLLIN}, {.fd = loop->stop_fd, .events = POLLIN}}, 2);
    }
    return false;
}

static void *serve(void *argument);

static void start_thread(Loop *loop)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&loop->threads[loop->thread_count], &attributes, serve, loop) == 0)
        loop->thread_count++;
    pthread_attr_destroy(&attributes);
}

static void summon(Loop *loop)
{
    escort_leave();
    pthread_mutex_lock(&loop->lock);
    if (loop->parked > 0) {
        loop->parked--;
        sem_post(&loop->summons);
    } else if (loop->thread_count < THREADS_MAX && !loop->stopping) {
        start_thread(loop);
    }
    pthread_mutex_unlock(&loop->lock);
}

static void park(Loop *loop)
{
    escort_leave();
    pthread_mutex_lock(&loop->lock);
    loop->parked++;
    pthread_mutex_unlock(&loop->lock);
    sem_wait(&loop->summons);
}

/* Returns when another thread is the receiver, or the session is over. */
static void serve_while_needed(Loop *loop, struct fuse_buf *request)
{
    for (bool just_summoned = true; !atomic_exchange(&loop->has_receiver, true); just_summoned = false) {
        if (!receive(loop, request))
            return;
        loop->has_receiver = false;
        loop->saw_request = true;
        chore_wake(loop->watchdog);
        /* A burst of slow requests must not take a round of the watchdog for each. */
        if (just_summoned && has_waiting_request(loop))
            summon(loop);
        fuse_session_process_buf(loop->session, request);
    }
}

/* Leaves malloc some pages that are already touched, which spares the first queries their page faults. */
static void warm_heap(void)
{
    g_autofree void *block = g_malloc(WARM_HEAP_BYTES);
    explicit_bzero(block, WARM_HEAP_BYTES);
}

static void *serve(void *argument)
{
    Loop *loop = argument;
    pthread_setname_np(pthread_self(), "fuse");
    g_autofree void *buffer = g_malloc(BUFFER_BYTES);
    if (loop->started_threads++ < WARM_HEAPS_MAX)
        warm_heap();
    while (!loop->stopping) {
        serve_while_needed(loop, &(struct fuse_buf){.mem = buffer});
        park(loop);
    }
    return NULL;
}

static bool watch(void *context)
{
    Loop *loop = context;
    bool moved = atomic_exchange(&loop->saw_request, false);
    EscortState escort = escort_watch();
    /* An active escort is away only while its caller has the processor. */
    if (loop->has_receiver || escort == ESCORT_ACTIVE)
        return moved || escort != ESCORT_NONE;
    if (!moved || has_waiting_request(loop))
        summon(loop);
    return true;
}

Loop *loop_start(struct fuse_session *session, sem_t *ended)
{
    Loop *loop = g_new0(Loop, 1);
    loop->session = session;
    loop->ended = ended;
    /* A killed process lets go of its highest descriptors first. Unless the device goes before the socket to
     * fusermount3, that finds the mount still alive, and leaves it. */
    loop->fd = fcntl(fuse_session_fd(session), F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    loop->stop_fd = eventfd(0, EFD_CLOEXEC);
    escort_start();
    if (loop->stop_fd < 0 || fcntl(loop->fd, F_SETFL, O_NONBLOCK) != 0)
        err(EXIT_FAILURE, "cannot set up the connection to the kernel");
    sem_init(&loop->summons, 0, 0);
    pthread_mutex_init(&loop->lock, NULL);
    loop->watchdog = chore_new("watchdog", WATCHDOG_PERIOD_US, watch, loop);
    summon(loop);
    return loop;
}

void loop_stop(Loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    loop->stopping = true;
    pthread_mutex_unlock(&loop->lock);
    eventfd_write(loop->stop_fd, 1);
    for (unsigned i = 0; i < loop->thread_count; i++)
        sem_post(&loop->summons);
    for (unsigned i = 0; i < loop->thread_count; i++)
        pthread_join(loop->threads[i], NULL);
    chore_free(loop->watchdog);
    close(loop->fd);
    close(loop->stop_fd);
    escort_stop();
    g_free(loop);
}
