/* Choosing what to read for a group-by over a cube. */
#pragma once

#include "query/plan.h"

typedef struct {
    const Cuboid *cuboid; /* NULL for the flat table */
    const Relation *relation;
    const Expr *filter; /* for the scan of that relation */
} Route;

/* The cuboid that can serve with the fewest rows read, or else the flat table. */
bool route_choose(Query *query, const CubeRequest *request, Route *route, Error *error);

Route route_flat(Query *query, const Cube *cube, const Expr *filter);

uint64_t route_stored_bytes(const Relation *relation);

/* Why the cuboid cannot serve, or NULL if it can. */
const char *route_obstacle(Query *query, const CubeRequest *request, const Cuboid *cuboid);
