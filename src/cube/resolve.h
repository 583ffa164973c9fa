/* What a name in cube.ini stands for. It takes only names, so it gives the same before and after rows are read. */
#pragma once

#include "config/definition.h"

/* A column that the time column brings. */
typedef struct {
    const char *name;
    Operator op;
    Grain grain; /* the coarsest bucket over which it is constant */
} TimePart;

enum { TIME_PART_COUNT = 9 };
extern const TimePart time_parts[TIME_PART_COUNT];

typedef struct {
    const Definition *definition;
    const char *cube;
    Names fact;
    const Names *lookups; /* one for each of the definition's */
} Headers;

/* What a place in cube.ini can see. The fact's columns come first, then dimensions, time parts and lookups. */
typedef struct {
    size_t lookup_count, dimension_count; /* the first so many */
    bool sees_time_parts;
    bool dimensions_first;
} Reach;

/* From a measure or the filter; and with `dimensions_first`, from a list of dimensions. */
Reach reach_everything(const Definition *definition, bool dimensions_first);

typedef enum { REFERENT_FACT, REFERENT_LOOKUP, REFERENT_DIMENSION, REFERENT_TIME_PART } ReferentKind;

typedef struct {
    ReferentKind kind;
    size_t index;
    size_t lookup;
} Referent;

/* An error has the name's line and the nearest name. */
bool resolve_column(const Headers *headers, ColumnName name, Reach reach, Referent *referent, Error *error);
/* The right side of a key of that lookup. */
bool resolve_lookup_key(const Headers *headers, size_t lookup, const LookupKey *key, size_t *column, Error *error);
/* The measure's position, or SIZE_MAX. */
size_t resolve_measure(const Definition *definition, ColumnName name, Error *error);
