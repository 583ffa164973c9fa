/* What a query does with the time field, and whether a cuboid's floored times give the same. */
#pragma once

#include "cube/cube.h"

/* A use of time whose value changes only where a local bucket starts or, with GRAIN_NONE, only at one instant. */
typedef struct {
    Grain grain;
    const Zone *zone;
    int64_t instant_us;
} TimeUse;

typedef struct {
    const Expr *masked; /* the tree with a constant in place of each use */
    TimeUse *uses;
    size_t use_count;
} TimeUses;

/* Whether each bucket of `fine` lies within one of `coarse`. */
static inline bool grain_refines(Grain fine, Grain coarse)
{
    return fine == coarse || (fine < coarse && fine != GRAIN_WEEK);
}

/* The same condition, with comparisons of local or truncated time as ranges of the field itself, which rule out
 * blocks. `filter` may be NULL. */
const Expr *times_as_ranges(Arena *arena, const Cube *cube, const Expr *filter);

TimeUses times_find_uses(Arena *arena, const Cube *cube, const Expr *tree);

/* Whether the use is constant over each bucket of a cuboid that has a time grain. */
bool times_fit_cuboid(const Cube *cube, const Cuboid *cuboid, TimeUse use);
