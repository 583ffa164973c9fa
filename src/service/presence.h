/* The engines that serve a store now. Each holds a lock on a file of its own in .cuboidfs/servers. */
#pragma once

#include "service/service.h"

/* NULL if the store cannot be written; the engine then serves unlisted. */
Presence *presence_announce(const CuboidfsStore *store);
void presence_withdraw(Presence *presence);

/* A line for each live engine: its name, its mode and when it started, between commas. */
char **presence_list(const CuboidfsStore *store);

bool presence_has_others(const CuboidfsStore *store);
