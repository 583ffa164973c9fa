/* Reading streamed rows again, from the texts that the flat table keeps of them. */
#pragma once

#include "build/load.h"

/* Has `load` read every streamed row of the segments that the state has now. */
void replay_prepare(const Build *build, Load *load);
