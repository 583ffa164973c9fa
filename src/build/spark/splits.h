/* Sharing the files of a load among tasks: large files are cut at the ends of records, and small ones are bundled. */
#pragma once

#include "build/load.h"

/* All or some of one part of a load. */
typedef struct {
    SourceFile file;
    SourcePart part; /* without its file, and with no hash in `from`: its results have only what it adds */
    uint32_t source;
    size_t part_index;
} Stretch;

/* What one task reads. */
typedef struct {
    Stretch *stretches;
    size_t stretch_count;
} Split;

extern const RecordType split_record;

/* In the order of the rows. */
bool splits_plan(const Load *load, Arena *arena, Split **splits, size_t *count, Error *error);

/* On an executor: the stretch as source_read takes it. */
SourcePart stretch_part(Stretch *stretch);

/* Gives the load's parts the results of their stretches, once those are read. */
bool splits_record(const Load *load, const Split *splits, size_t count, Error *error);
