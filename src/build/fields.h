/* Small trees over a cube's fields, and stored codes as values for messages. */
#pragma once

#include "aggregate/relation.h"

const Expr *field_expr(Arena *arena, const Field *fields, uint32_t field);
/* IS NULL, or IS NOT NULL. */
const Expr *field_null_test(Arena *arena, const Field *fields, uint32_t field, bool is_null, Error *error);

/* `dictionary` is for text, which lives as long as it does. */
bool code_to_value(Type type, const Dictionary *dictionary, int64_t code, Value *value, Error *error);
/* In double quotes and cut to a length that fits a message; or NULL, spelled out. */
const char *value_shown(Arena *arena, Value value);
