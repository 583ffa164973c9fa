/* Hive's layout: a folder named key=value gives its files a column. */
#pragma once

#include "source/source.h"

typedef struct {
    const char *key;
    const char *value; /* NULL for Hive's default partition */
} Partition;

size_t partitions_find(Arena *arena, const SourceFile *file, Partition **partitions);
