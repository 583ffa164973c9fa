#include "base/mapping.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic uint64_t lost_pages;
static struct sigaction earlier_action;
static uintptr_t page_bytes;

/* Returning repeats the access. The count goes first, so that whoever sees the zeros sees it too. */
static void on_bus_error(int number, siginfo_t *info, __attribute__((unused)) void *context)
{
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_bytes;
    lost_pages++;
    if (info->si_code == BUS_ADRERR &&
        mmap(page, page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
        return;
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

static void install_handler(void)
{
    page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, &earlier_action);
}

void mapping_catch_faults(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
}

uint64_t mapping_lost_pages(void)
{
    return lost_pages;
}
