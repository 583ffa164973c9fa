/* Who may do what. Each right includes those before it: read, build, edit. */
#pragma once

#include "service/catalog.h"

/* Users' names and groups, from the host's name service, remembered for a few seconds. */
Identities *identities_new(void);
void identities_free(Identities *identities);

/* The number, if the user has no name. g_free it. */
char *user_name(CuboidfsStore *store, uid_t uid);

/* The view of a cube, or with NULL of the top level, if the user has this right there. Whoever may read any cube may
 * read the top level. */
View *access_view(CuboidfsRequest *request, const char *cube, CuboidfsRight right, ViewTiming timing, Error *error);

/* Of the cubes that the user may read. */
GPtrArray *access_views(CuboidfsRequest *request, ViewTiming timing);

/* Whether the settings of just this view give the right. */
bool access_allows(const CuboidfsRequest *request, const View *view, CuboidfsRight right);

/* Whether the user may hear of what `actor` did to `cube`. With no cube, only the actor and the owner may. */
bool access_may_see(CuboidfsRequest *request, const char *cube, uid_t actor);

/* Fails for a guest. `what` completes "only the mounting user may". */
bool access_check_owner(const CuboidfsRequest *request, const char *what, Error *error);
