/* Numbers the distinct rows of some columns, from 0 in the order that they come. NULL equals NULL. */
#pragma once

#include "query/rows.h"

#define KEY_ABSENT UINT32_MAX

typedef struct KeySet KeySet;

KeySet *key_set_new(Task *task, const PlanColumn *columns, size_t column_count);
void key_set_free(KeySet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeySet, key_set_free)

/* Both take at most BATCH_ROWS. */
bool key_set_add(KeySet *set, const Vector *columns, size_t count, uint32_t *numbers, Error *error);
void key_set_find(KeySet *set, const Vector *columns, size_t count, uint32_t *numbers);

/* The keys, by number. */
const Rows *key_set_rows(const KeySet *set);
