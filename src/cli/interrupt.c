#include "cli/interrupt.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

static sem_t wake;
static atomic_int caught;
static pthread_t watcher;

static void on_signal(int number)
{
    caught = number;
    sem_post(&wake);
}

static void *cancel_when_caught(void *request)
{
    while (sem_wait(&wake) != 0)
        continue;
    if (caught)
        cuboidfs_request_cancel(request);
    return NULL;
}

void interrupt_watch(CuboidfsRequest *request)
{
    sem_init(&wake, 0, 0);
    errno = pthread_create(&watcher, NULL, cancel_when_caught, request);
    if (errno)
        err(EXIT_FAILURE, "cannot start a thread");
    /* A second signal kills at once. */
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

void interrupt_unwatch(void)
{
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    sem_post(&wake);
    pthread_join(watcher, NULL);
}

void interrupt_pass_on(void)
{
    if (caught)
        raise(caught);
}
