/* The one reader of INI text. Nothing is cut or joined: a comment is a whole line, and indentation means nothing. */
#pragma once

#include "base/memory.h"

enum { INI_LINE_MAX_BYTES = 1 << 20, INI_FILE_MAX_BYTES = 16 << 20 };

/* A line that is neither empty nor a comment. Its texts are trimmed. */
typedef struct {
    const char *section; /* "" above the first heading */
    const char *key;     /* NULL for the heading itself */
    const char *value;   /* NULL for a heading, or a key with no "=" */
    uint64_t line;
} IniEntry;

typedef struct {
    const IniEntry *entries;
    size_t count;
} Ini;

/* Accepts a BOM and any line end. `file` is only for errors. */
bool ini_read(Arena *arena, const char *file, Slice text, Ini *ini, Error *error);

/* Every line, trimmed as ini_read does; g_strfreev them. */
char **ini_lines(const char *text);

/* true, yes, on or 1; false, no, off or 0; in any letter case. False if it is none of them. */
bool ini_parse_bool(const char *text, bool *value);
