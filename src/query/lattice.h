/* cuboids.svg: the flat table and the cuboids with their sizes and hits, each under the smallest that contains it. */
#pragma once

#include "cube/cube.h"

/* Appends the picture. */
bool lattice_draw(const Cube *cube, Buffer *buffer, Error *error);
