/* A PostgreSQL query's rows as CSV, through COPY, in a read-only session. */
#pragma once

#include "source/source.h"

typedef struct PostgresCopy PostgresCopy;

PostgresCopy *postgres_copy_open(const Source *source, Error *error);
void postgres_copy_close(PostgresCopy *copy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PostgresCopy, postgres_copy_close)

/* They last as long as `copy`. A type is TYPE_NULL where the values must show it. */
size_t postgres_copy_columns(const PostgresCopy *copy, const char ***names, const Type **types);
/* The first call starts the query. Reads nothing only at the end. */
bool postgres_copy_read(PostgresCopy *copy, char *data, size_t bytes, size_t *read_bytes, Error *error);
