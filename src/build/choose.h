/* Which cuboids a cube should have: those that cube.ini declares, the planner's, and those that queries wanted. */
#pragma once

#include "build/shape.h"

/* Adds the cuboids of every [cuboid] and [group]. */
bool choose_declared(const Stage *stage, Shapes *shapes, Error *error);

/* Adds cuboids for queries that nobody has asked yet, best first, within what `shapes` leave of the budget. */
bool choose_planned(const Stage *stage, Shapes *shapes, Error *error);
/* Changes when the planner should choose again, the number of rows aside. */
const char *planner_fingerprint(const Stage *stage);

/* Adds what the job's saved and recent queries lack, and removes what they have made useless. */
bool choose_learned(const Stage *stage, Shapes *shapes, Error *error);
