/* A result arranged for drawing: each row has a place on the axis and a series, and each measure gets a panel. */
#pragma once

#include "query/rows.h"

/* Distinct texts, in the order in which they first came. */
typedef struct {
    const char **names;
    size_t count;
    uint32_t *of_row;
} ChartLabels;

typedef struct {
    Arena *arena;
    const Rows *rows;
    const char *axis_name, *series_name; /* NULL without such a column */
    ChartLabels places, series;
    const Vector *times;        /* the axis, if it is one of time */
    const uint32_t *time_order; /* then the rows by series and time */
    const PlanColumn *columns;
    size_t *measures; /* among the columns */
    size_t measure_count;
} Chart;

/* Appends the picture. */
bool chart_draw(const Chart *chart, Buffer *buffer, Error *error);
