/* What the files of the Kylin import share. A JSON value may be NULL wherever one is taken. */
#pragma once

#include "config/names.h"

#include <yajl/yajl_tree.h>

typedef struct {
    yajl_val *items;
    size_t count;
} JsonList;

typedef struct {
    Arena *arena;
    const char *folder; /* absolute */
    JsonList cubes, models, tables;
    const char *properties; /* a path, or NULL */
    const char *subject;    /* what notes are about */
    void (*report)(void *context, const char *line);
    void *context;
} KylinImport;

/* Reports something that is not carried over as it was. */
void kylin_note(const KylinImport *import, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Finds and parses the files below the import's folder. */
bool kylin_read_folder(KylinImport *import, Error *error);

yajl_val json_get(yajl_val object, const char *key);
/* "" unless it is a string. */
const char *json_string(yajl_val value);
const char *json_text(yajl_val object, const char *key);
int64_t json_integer(yajl_val object, const char *key);
/* Empty unless it is an array. */
JsonList json_list(yajl_val value);

/* A fact or lookup table under its alias. */
typedef struct {
    const char *alias;
    const char *name;     /* DATABASE.TABLE */
    yajl_val table, join; /* the fact has no join */
} KylinTable;

/* One cube on its way to a cube.ini. */
typedef struct {
    const KylinImport *import;
    Arena *arena;
    yajl_val cube, model;
    KylinTable *tables; /* the fact first */
    size_t table_count;
    GString *out;
} KylinCube;

typedef struct {
    const KylinTable *table; /* NULL if there is no such column */
    const char *name, *datatype;
    const char *text; /* as cube.ini names it */
} KylinColumn;

/* From COLUMN, ALIAS.COLUMN or DATABASE.TABLE.COLUMN. */
KylinColumn kylin_column(const KylinCube *cube, const char *reference);

/* Adds one line, whatever line ends the values hold. A leading LF gives an empty line before it. */
void kylin_line(const KylinCube *cube, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* [source], [columns], [lookup] and [time]. */
bool kylin_write_model(KylinCube *cube, Error *error);
/* [dimensions], [extended], [measures], [cuboid] and [group]. */
void kylin_write_cube(const KylinCube *cube);
