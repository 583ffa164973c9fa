/* Finding rows by the values of some columns. NULL equals NULL. Batches have at most BATCH_ROWS. */
#pragma once

#include "query/rows.h"

#define KEY_ABSENT UINT32_MAX

/* Tables use the low bits first. */
void keys_hash(const Vector *columns, size_t column_count, size_t count, uint32_t *hashes);

/* Copies the distinct rows that it is given, and numbers them from 0 in the order that they come. */
typedef struct KeySet KeySet;

KeySet *key_set_new(Task *task, const PlanColumn *columns, size_t column_count);
void key_set_free(KeySet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeySet, key_set_free)

/* `hashes` are those of keys_hash, or NULL. */
bool key_set_add(KeySet *set, const Vector *columns, const uint32_t *hashes, size_t count, uint32_t *numbers,
                 Error *error);

/* The keys, by number. */
const Rows *key_set_rows(const KeySet *set);

/* Indexes rows that are held already, by all their columns. It is made by all threads, and any may search it. */
typedef struct KeyIndex KeyIndex;

/* It lives in the arena. The rows' values must outlive it. */
KeyIndex *key_index_new(Arena *arena, const Rows *keys, Error *error);

/* For each row, the first that has its key. */
const uint32_t *key_index_firsts(const KeyIndex *index);
bool key_index_has_repeats(const KeyIndex *index);

/* Gives the first row with each key, or KEY_ABSENT. */
void key_index_find(const KeyIndex *index, const Vector *columns, size_t count, uint32_t *rows);
