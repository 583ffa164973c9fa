/* From the values of some fields to a row of a table whose keys are unique: a lookup, or an extended column. */
#pragma once

#include "store/dictionary.h"
#include "store/table.h"

typedef struct Field Field;
typedef struct Join Join;

/* As a Field's join_column: a bool that is true where the key has a row, and NULL elsewhere. */
#define JOIN_MATCHED SIZE_MAX

/* Both sides are text, or numbers, which join by value, or have the same type. */
typedef struct {
    uint32_t field;         /* the probing side; if it is text, it has a dictionary and no `expr` */
    size_t column;          /* of the table */
    Type type;              /* of that column */
    Dictionary *dictionary; /* of that column */
} JoinKey;

typedef struct {
    Table *table;
    const JoinKey *keys;
    size_t key_count;
    /* The table is a rollup by the one probing field: sorted, with the same codes, and its NULL matches NULL. */
    bool is_rollup;
    Budget *budget; /* for the index, which is made when first needed */
} JoinOptions;

/* Copies the keys. The table and dictionaries must outlive it. It may be shared by threads. */
Join *join_new(const JoinOptions *options);
void join_free(Join *join);
