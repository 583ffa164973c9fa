/* What each column of a source holds, for drafting a definition. */
#pragma once

#include "source/source.h"

typedef struct {
    const char *name;
    Type type;
    bool has_fractions;  /* in any row, if it is a decimal */
    int64_t least, most; /* of all rows, if it is an int */
    /* Of the first rows of each file. */
    uint64_t value_count, distinct_count, text_bytes;
} ColumnProfile;

typedef struct {
    ColumnProfile *columns;
    size_t column_count;
} Profile;

bool profile_source(Arena *arena, const Source *source, Profile *profile, Error *error);
