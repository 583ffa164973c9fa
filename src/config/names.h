/* Names as cube.ini writes them: in any letter case, in lists, and in double quotes where they need them. */
#pragma once

#include "base/memory.h"

typedef struct {
    const char *const *items;
    size_t count;
} Names;

/* In any letter case, beyond ASCII too. */
bool name_equal(const char *a, const char *b);
/* A table whose keys are names, which it does not own. */
GHashTable *name_table_new(void);

/* The position of the name, preferring one that is spelled exactly so; SIZE_MAX if it is not there. */
size_t names_find(Names names, const char *name);

/* The trimmed parts between separators that stand outside double quotes. They keep their quotes. */
Names names_split(Arena *arena, const char *text, char separator);

/* Takes off a pair of double quotes, if it has one. */
const char *name_unquote(Arena *arena, const char *text);
/* In double quotes, unless an expression would take it for a column as it is. */
const char *name_quote(Arena *arena, const char *name);

/* Whether a query path takes this word for a step, so that it cannot name a dimension. */
bool name_is_step_word(const char *name);
