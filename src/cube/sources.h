/* What a manifest records of the source rows: where they came from, and the flat tables that hold them. */
#pragma once

#include "cube/record.h"

/* Its first columns are CubeState.columns, in that order. */
typedef struct {
    const char *const *files;
} FlatState;

typedef struct {
    FlatState *flats;
    size_t flat_count;
} SourcesState;

extern const RecordType sources_record;
