/* errors.log, and what goes to syslog. */
#pragma once

#include "service/service.h"

Journal *journal_new(void);
void journal_free(Journal *journal);

/* A failure of the engine's own, which the readers of `cube` may see; with NULL, only the owner may. */
void journal_note(CuboidfsStore *store, const char *cube, const Error *error);

/* Leaves the lines about a cube that is gone to the owner alone. */
void journal_forget_cube(CuboidfsStore *store, const char *cube);

/* A failure of a request, which its user may see. Returns false. */
bool request_fail(const CuboidfsRequest *request, const Error *error);

/* To syslog, if the store is mounted. */
void journal_announce(const CuboidfsStore *store, int priority, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The lines that the request's user may see, oldest first. */
void journal_print(CuboidfsRequest *request, GString *text);
