/* SQL, and the queries that are saved in queries/. */
#pragma once

#include "service/catalog.h"

/* For the store's `statements`. */
GHashTable *statements_new(void);

/* Whether the file, such as "queries/a.sql", is missing or could run for this user. Reads no rows. */
bool saved_check(CuboidfsRequest *request, const char *file, Error *error);

/* Notes what every valid saved query wants of this cube. */
void saved_note_wanted(const Entry *entry, WantedLog *log);
