/* Taking damaged files out of the state, so that the build makes them again. */
#pragma once

#include "build/survey.h"

/* Sets `reload_reason` if every source row has to be read again. Without `force` it fails if rows would be lost. */
bool mend_damage(Build *build, const Survey *survey, const char **reload_reason, Error *error);
