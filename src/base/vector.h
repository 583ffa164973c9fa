/* Types, single values, and columns of values. */
#pragma once

#include "base/memory.h"

/* The most rows in a batch or a stored block. */
enum { BATCH_ROWS = 4096 };

typedef __int128 Int128;

typedef enum {
    TYPE_NULL, /* an untyped NULL */
    TYPE_BOOL, /* 0 or 1 */
    TYPE_INT,
    TYPE_DECIMAL,   /* units of 10^-scale */
    TYPE_FLOAT,     /* never -0 or NaN in a stored column */
    TYPE_TEXT,      /* UTF-8 */
    TYPE_DATE,      /* days since 1970-01-01 */
    TYPE_TIMESTAMP, /* microseconds since 1970-01-01 00:00:00 */
} TypeKind;

typedef struct {
    TypeKind kind;
    int scale; /* 0 unless a decimal */
} Type;

static inline bool type_equal(Type a, Type b)
{
    return a.kind == b.kind && a.scale == b.scale;
}

static inline bool type_is_exact(Type type)
{
    return type.kind == TYPE_INT || type.kind == TYPE_DECIMAL;
}

static inline bool type_is_number(Type type)
{
    return type_is_exact(type) || type.kind == TYPE_FLOAT;
}

/* As cube.ini spells it: "int", "decimal(2)". The text is static. */
const char *type_name(Type type);

typedef struct {
    Type type;
    bool is_null;
    union {
        Int128 integer; /* every kind but float and text */
        double real;
        Slice text;
    };
} Value;

/* Values of one type; whoever holds it knows how many. A NULL row holds zero, or empty text. */
typedef struct {
    Type type;
    bool wide; /* exact numbers only: `wides` is in use. It may differ from batch to batch */
    union {
        void *data;
        int64_t *integers; /* every kind but float and text */
        Int128 *wides;
        double *reals;
        Slice *texts;
    };
    uint8_t *nulls; /* 1 or 0 for each row; NULL if no row is NULL */
} Vector;

static inline bool vector_is_null(const Vector *vector, size_t row)
{
    return vector->nulls && vector->nulls[row];
}

static inline size_t vector_item_bytes(const Vector *vector)
{
    return vector->wide || vector->type.kind == TYPE_TEXT ? 16 : 8;
}

/* Room for `count` values, not zeroed, with no NULLs. */
Vector vector_new(Arena *arena, Type type, bool wide, size_t count);
Vector vector_repeat(Arena *arena, Value value, size_t count);
/* The listed rows, in that order. Text is not copied. */
Vector vector_gather(Arena *arena, const Vector *vector, const uint32_t *rows, size_t count);
/* The same values from row `first` on. Nothing is copied. */
Vector vector_from(const Vector *vector, size_t first);
/* The same exact numbers in `wides`. */
Vector vector_widen(Arena *arena, const Vector *vector, size_t count);

/* For a loop over rows: copying a whole Value just after it was made stalls the processor. */
static inline void vector_load(const Vector *vector, size_t row, Value *value)
{
    value->type = vector->type;
    value->is_null = vector_is_null(vector, row);
    if (vector->type.kind == TYPE_TEXT)
        value->text = vector->texts[row];
    else if (vector->type.kind == TYPE_FLOAT)
        value->real = vector->reals[row];
    else
        value->integer = vector->wide ? vector->wides[row] : vector->integers[row];
}

static inline Value vector_get(const Vector *vector, size_t row)
{
    Value value = {0};
    vector_load(vector, row, &value);
    return value;
}

/* The vector has `nulls` if the value is NULL, and is wide if it needs to be. */
static inline void vector_store(Vector *vector, size_t row, const Value *value)
{
    if (vector->nulls)
        vector->nulls[row] = value->is_null;
    if (vector->type.kind == TYPE_TEXT)
        vector->texts[row] = value->is_null ? slice_of("") : value->text;
    else if (vector->type.kind == TYPE_FLOAT)
        vector->reals[row] = value->is_null ? 0 : value->real;
    else if (vector->wide)
        vector->wides[row] = value->is_null ? 0 : value->integer;
    else
        vector->integers[row] = value->is_null ? 0 : (int64_t)value->integer;
}

static inline void vector_set(Vector *vector, size_t row, Value value)
{
    vector_store(vector, row, &value);
}

/* Both have the same type. NULL equals NULL and comes last. */
int value_compare(Value a, Value b);

/* Stored columns hold every value as a 64-bit code. A float's code sorts as the float does. */
static inline int64_t float_to_code(double real)
{
    int64_t bits;
    real += 0.0; /* turns -0 into 0 */
    memcpy(&bits, &real, sizeof bits);
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

static inline double float_from_code(int64_t code)
{
    int64_t bits = code < 0 ? code ^ INT64_MAX : code;
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

/* Receives rows, at most BATCH_ROWS at a time. Vectors and their text last only for the call. */
typedef struct {
    bool (*take)(void *context, const Vector *columns, size_t count, Error *error);
    void *context;
} Sink;
