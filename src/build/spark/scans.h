/* What the tasks that scan splits leave, and how their codes become the cube's. */
#pragma once

#include "build/spark/splits.h"

/* The columns have the split's own dictionaries. */
typedef struct {
    StoredColumn *columns;
    size_t column_count;
    FlatState rows;
} Scanned;

extern const RecordType scanned_record;

/* Adds the texts of `own`, from a code on, to `shared`; or, given room for them, finds their codes there. */
bool texts_match(Task *task, const Dictionary *own, size_t first_code, Dictionary *shared, uint32_t *new_codes,
                 Error *error);

/* Gives `columns` dictionaries with the texts of all scans, and each scan rows with those codes. */
bool scans_unite_texts(const Load *load, Arena *arena, StoredColumn *columns, Scanned *scans, size_t scan_count,
                       Error *error);
