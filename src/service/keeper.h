/* A mount's housekeeping thread. It sleeps until something changes; then it keeps valid edits, lets go of replaced
 * generations, starts followers, and looks after other engines' jobs. */
#pragma once

#include "service/service.h"

Keeper *keeper_start(CuboidfsStore *store, Error *error);
/* Accepts NULL. */
void keeper_stop(Keeper *keeper);
