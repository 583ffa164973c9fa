/* Values as users read them. Each function writes at `out`, which has FORMAT_MAX bytes, and returns the end. */
#pragma once

#include "base/vector.h"

enum { FORMAT_MAX = 64 };

char *format_integer(char *out, int64_t integer);
char *format_decimal(char *out, Int128 units, int scale);
/* The shortest form that reads back. */
char *format_float(char *out, double real);
char *format_date(char *out, int64_t days);
char *format_timestamp(char *out, int64_t time_us);
/* One row that is neither text nor NULL. */
char *format_cell(char *out, const Vector *vector, size_t row);

/* Any value; text is returned as it is, and NULL is empty. */
Slice format_value(char out[FORMAT_MAX], Value value);

/* Appends `text` as a JSON string, quotes included. */
bool format_json_string(Buffer *buffer, Slice text, Error *error);
