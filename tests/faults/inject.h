/* Makes the engine's allocations and file operations fail. The linker routes them here, so the engine has no hooks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    FAULT_NONE,
    FAULT_MEMORY,    /* any charge to a budget */
    FAULT_FILE,      /* any file operation gives EIO */
    FAULT_FULL_DISK, /* whatever needs room gives ENOSPC, a write after half its bytes */
    FAULT_MEDDLING,  /* nothing fails, but inject_meddler is called before a file operation */
} FaultKind;

extern void (*inject_meddler)(void);

/* Lets `skipped` operations of that kind pass, then fails one, or with `lasts` all. */
void inject_start(FaultKind kind, int64_t skipped, bool lasts);
/* Once, the next thread to open a path with this ending calls `hook` first. */
void inject_at_open(const char *ending, void (*hook)(void));
/* Returns whether anything was made to fail. */
bool inject_stop(void);
