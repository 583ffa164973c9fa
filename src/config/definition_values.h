/* The kinds of value in cube.ini. Each reads an entry's value into the member at `target`; the caller says where a
 * failure lies. */
#pragma once

#include "config/definition.h"
#include "config/ini.h"

typedef bool ValueReader(Arena *arena, const IniEntry *entry, void *target, Error *error);

ValueReader read_text, read_unquoted, read_names, read_count, read_zone, read_formula;
ValueReader read_format, read_history, read_header, read_bad_rows, read_join, read_duplicates;
ValueReader read_delimiter, read_decimal_mark;
ValueReader read_column, read_columns, read_hierarchies, read_joints, read_bucket_key;
/* The target is a LookupSpec. */
ValueReader read_lookup_keys;
/* These two read the key as well, into a DeclaredColumn and an ExtendedSpec. */
ValueReader read_declared_column, read_extended;

bool column_name_parse(Arena *arena, const char *text, uint64_t line, ColumnName *column, Error *error);
