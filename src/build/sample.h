/* A few rows from all over the flat table, which tell how many rows a cuboid would have. */
#pragma once

#include "build/shape.h"

/* A field, and for the time field the grain at which it is floored. */
typedef struct {
    uint32_t field;
    Grain grain;
} Attribute;

typedef struct Sample Sample;

/* It lives in the stage's arena. */
Sample *sample_take(const Stage *stage, const Attribute *attributes, size_t count, Error *error);
/* Of the keys of all these shapes. */
Sample *sample_take_keys(const Stage *stage, Shapes shapes, Error *error);

size_t sample_size(const Sample *sample);
/* An estimate of the flat table's rows that pass the cube's filter. */
double sample_source_rows(const Sample *sample);
/* An estimate of their groups, by the attributes at these positions. */
double sample_groups(Sample *sample, const size_t *positions, size_t count);
/* The same for a shape whose keys were sampled. */
double sample_shape_rows(Sample *sample, const Shape *shape);
/* Whether one attribute seems to follow from the other, as a nation does from a city. */
bool sample_determines(Sample *sample, size_t determinant, size_t dependent);

/* An estimate of what a shape with so many rows would store. */
double sample_shape_bytes(const Sample *sample, const Shape *shape, double rows);
