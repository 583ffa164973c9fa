/* The inside of a Cube, shared by the files that bind one. */
#pragma once

#include "cube/cube.h"
#include "cube/resolve.h"

typedef struct {
    Cube cube;
    atomic_int references;
    Arena *arena; /* owns all else but the folder and the generation */
    Folder *folder;
    Generation *generation;
    Budget *budget;
    Task *writer; /* NULL unless a builder bound it */

    Headers headers;
    Field *fields;
    CubeColumn *dimensions; /* one for each of the definition's */
    GHashTable *fields_by_name, *columns_by_name, *measures_by_name, *aggregates_by_text;
} BoundCube;

static inline const BoundCube *bound_of(const Cube *cube)
{
    return (const BoundCube *)cube;
}

/* In the order in which they are called. */
bool bind_tables(BoundCube *bound, Error *error);
bool bind_dimensions(BoundCube *bound, Error *error);
bool bind_extended_hosts(BoundCube *bound, Error *error);
bool bind_filter(BoundCube *bound, Error *error);
bool bind_measures(BoundCube *bound, Error *error);
void bind_columns(BoundCube *bound);

/* Each lives as long as the cube. */
Table *bound_open_table(BoundCube *bound, const char *const *files, Error *error);
Dictionary *bound_own_dictionary(BoundCube *bound, Dictionary *dictionary);
Dictionary *bound_open_dictionary(BoundCube *bound, const char *const *files, Error *error);

/* Changes the field's name if another has it. */
uint32_t bound_add_field(BoundCube *bound, Field field);

/* The column that a name in cube.ini stands for. */
bool bound_resolve(const BoundCube *bound, ColumnName name, Reach reach, CubeColumn *column, Error *error);
CubeColumn bound_column(const BoundCube *bound, Referent referent);
