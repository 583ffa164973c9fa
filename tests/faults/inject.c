#include "inject.h"

#include "power.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

void (*inject_meddler)(void);

static _Atomic FaultKind armed;
static atomic_int_fast64_t countdown;
static atomic_bool is_lasting;
static _Atomic(const char *) hooked_ending;
static void (*open_hook)(void);

void inject_at_open(const char *ending, void (*hook)(void))
{
    open_hook = hook;
    hooked_ending = ending;
}

void inject_start(FaultKind kind, int64_t skipped, bool lasts)
{
    countdown = skipped;
    is_lasting = lasts;
    armed = kind;
}

bool inject_stop(void)
{
    armed = FAULT_NONE;
    return countdown < 0;
}

static bool strikes(FaultKind kind)
{
    if (armed != kind)
        return false;
    int64_t left = countdown--;
    return left == 0 || (left < 0 && is_lasting);
}

static bool file_fails(bool needs_room)
{
    if (strikes(FAULT_MEDDLING))
        inject_meddler();
    int number = strikes(FAULT_FILE) ? EIO : needs_room && strikes(FAULT_FULL_DISK) ? ENOSPC : 0;
    if (number)
        errno = number;
    return number;
}

#define WRAP(Result, name, ...) \
    Result __real_##name(__VA_ARGS__); \
    Result __wrap_##name(__VA_ARGS__); \
    Result __wrap_##name(__VA_ARGS__)

WRAP(bool, budget_charge, Budget *budget, size_t bytes, Error *error)
{
    return budget && strikes(FAULT_MEMORY) ? error_set(error, ERROR_MEMORY, "injected: out of memory")
                                           : __real_budget_charge(budget, bytes, error);
}

WRAP(int, open, const char *path, int flags, mode_t mode)
{
    const char *ending = hooked_ending;
    if (ending && g_str_has_suffix(path, ending) && atomic_exchange(&hooked_ending, NULL))
        open_hook();
    return file_fails(flags & O_CREAT) ? -1 : __real_open(path, flags, mode);
}

WRAP(ssize_t, pread, int fd, void *data, size_t bytes, off_t offset)
{
    return file_fails(false) ? -1 : __real_pread(fd, data, bytes, offset);
}

WRAP(ssize_t, pwrite, int fd, const void *data, size_t bytes, off_t offset)
{
    if (!file_fails(true))
        return __real_pwrite(fd, data, bytes, offset);
    int number = errno;
    __real_pwrite(fd, data, bytes / 2, offset);
    errno = number;
    return -1;
}

WRAP(void *, mmap, void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    return fd >= 0 && file_fails(false) ? MAP_FAILED : __real_mmap(address, bytes, protection, flags, fd, offset);
}

WRAP(int, ftruncate, int fd, off_t bytes)
{
    return file_fails(false) ? -1 : __real_ftruncate(fd, bytes);
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    return file_fails(true) ? -1 : __real_mkdir(path, mode);
}

/* No test needs the real disk to sync. */
WRAP(int, fsync, int fd)
{
    if (file_fails(true))
        return -1;
    power_cut();
    power_note_sync(fd);
    return 0;
}

WRAP(int, sync_file_range, int fd G_GNUC_UNUSED, off_t offset G_GNUC_UNUSED, off_t bytes G_GNUC_UNUSED,
     unsigned flags G_GNUC_UNUSED)
{
    return 0;
}

/* A build waits for a fresh source's time to settle. No source here changes without growing. */
WRAP(void, g_usleep, unsigned long wait_us)
{
    __real_g_usleep(MIN(wait_us, 100));
}

WRAP(int, link, const char *from, const char *to)
{
    return file_fails(true) ? -1 : __real_link(from, to);
}

WRAP(int, rename, const char *from, const char *to)
{
    return file_fails(true) ? -1 : __real_rename(from, to);
}

WRAP(int, remove, const char *path)
{
    power_cut();
    return file_fails(false) ? -1 : __real_remove(path);
}
