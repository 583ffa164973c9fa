/* Giving text columns new dictionaries that hold only the texts in use. */
#pragma once

#include "build/flat.h"

typedef enum {
    RECODE_UNUSED, /* only columns with texts that no row has; the others keep their order */
    RECODE_SORTED, /* every column, so that its codes sort as its texts do */
} Recoding;

/* Replaces the dictionaries of `columns` and rewrites `flats`, if there is need. */
bool recode_texts(const FlatFormat *format, Recoding recoding, Arena *arena, StoredColumn *columns, FlatState *flats,
                  size_t flat_count, Error *error);
