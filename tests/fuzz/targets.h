/* The parsers that are fuzzed. A target aborts if its input shows a fault. */
#pragma once

#include "base/task.h"

typedef struct {
    Task *task;
    Arena *arena;
    const char *folder; /* the same for every input of a process */
} Bench;

typedef struct {
    const char *name;
    void (*run)(const Bench *bench, Slice input);
} Target;

/* Ended by one with no name. */
extern const Target targets[];

void target_run(const Target *target, const char *folder, Slice input);

void fuzz_block(const Bench *bench, Slice input);
void fuzz_state(const Bench *bench, Slice input);
