/* The one expression tree, for cube.ini, paths and SQL. Nodes live in an arena and never change once made.
 *
 * The parser gives a tree with names and no types. Binding turns names into numbered columns, checks types, and
 * adds casts, so that the operands of a comparison have one type and constant parts are folded. A comparison has its
 * constant on the right, converted where that is exact so that the other side needs no cast. */
#pragma once

#include "base/vector.h"
#include "base/zone.h"

typedef enum {
    EXPR_CONSTANT,
    EXPR_NAME, /* before binding only */
    EXPR_COLUMN,
    EXPR_CALL,
    EXPR_AGGREGATE,
} ExprKind;

/* Calls that other folders build or recognise. Every other function is OP_FUNCTION and goes by its name. */
typedef enum {
    OP_FUNCTION,
    OP_AND, /* two or more operands */
    OP_OR,
    OP_NOT,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_IN, /* the first operand is one of the others, which are constants of its type and not NULL */
    OP_IS_NULL,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE, /* gives a float, and NULL for a zero divisor */
    OP_CAST,
    OP_TO_LOCAL,   /* an instant as wall-clock time in `zone` */
    OP_TRUNCATE,   /* calendar_floor at `grain`; keeps its operand's type */
    OP_ZONE_FLOOR, /* zone_floor at `grain` in `zone` */
    OP_HOUR_OF_DAY,
    OP_DAY_OF_WEEK,
    OP_BUCKET, /* a stable hash of the first operand, NULL included, modulo the second */
    OP_CODE,   /* a number that is equal just for equal texts, or NULLs, within one scan; only a scan can give it */
} Operator;

/* Binding rewrites avg as sum over count, so it is not here. */
typedef enum {
    AGGREGATE_COUNT, /* no operand for count(*) */
    AGGREGATE_SUM,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_COUNT_DISTINCT,
    AGGREGATE_APPROX_DISTINCT,
    AGGREGATE_PERCENTILE, /* x as a float, a constant float */
    AGGREGATE_TOP_N,      /* x, weight, a constant int; gives JSON text */
    AGGREGATE_VAR_SAMP,   /* x as a float; stddev is the root of this */
    AGGREGATE_VAR_POP,
    AGGREGATE_CORR,      /* two floats */
    AGGREGATE_INTERSECT, /* x, a label from 0, the constant number of labels: how many x have every label */
    /* These sort a group's rows. Each has x, a constant, and for each sort key the key and a constant int, in which 1
     * stands for descending and 2 for NULL first. */
    AGGREGATE_QUANTILE, /* interpolates the float x at a fraction of the rows */
    AGGREGATE_PICK,     /* the x at a fraction of the rows */
    AGGREGATE_MODE,
    AGGREGATE_JOINED, /* the texts, with a separator */
} Aggregate;

typedef struct Function Function;
typedef struct Select Select;
typedef struct Window Window;

typedef struct Expr Expr;
struct Expr {
    ExprKind kind;
    Type type;
    Operator op;
    Aggregate aggregate;
    const Expr *const *args;
    size_t arg_count;
    const Expr *filter; /* an aggregate's FILTER (WHERE ...), or NULL */
    Value value;        /* of a constant */
    uint32_t column;
    const char *qualifier; /* of a name, or NULL */
    const char *name;      /* of a name, a column or a function */
    Grain grain;
    const Zone *zone;
    int position; /* byte offset in the text plus one; 0 if made by hand */

    bool is_distinct; /* f(DISTINCT x); once bound, only of a sum or joined texts, which then sort */

    /* Before binding only. */
    const Window *window;   /* f(x) OVER (...) */
    const Select *subquery; /* of the calls that statement.h lists */

    /* This folder's own. */
    const Function *function;
    const void *prepared; /* what the function worked out from its constant operands */
    uint32_t weight;      /* nodes below this one, with a shared one counted each time */
    uint32_t depth;
};

const Expr *expr_parse(Arena *arena, const char *text, Error *error);

typedef struct {
    /* Gives the bound tree that a name stands for. */
    const Expr *(*resolve)(void *context, const Expr *name, bool in_aggregate, Error *error);
    /* Optional. May claim an unbound call, such as previous(M), by setting `bound`. */
    bool (*claim)(void *context, const Expr *call, const Expr **bound, Error *error);
    void *context;
    bool allows_aggregates;
    bool allows_now;
    bool allows_sorting; /* aggregates that sort, which no cuboid can hold and aggregate_run cannot compute */
    int64_t now_us;      /* wall-clock time */
    const Zone *zone;    /* optional: in which a literal time with an offset is seen */
    const char *text;    /* optional: what was parsed, so that errors give line and column */
} Scope;

const Expr *expr_bind(Arena *arena, const Expr *parsed, const Scope *scope, Error *error);

/* Binds a tree that must be true or false. */
const Expr *expr_bind_condition(Arena *arena, const Expr *parsed, const Scope *scope, Error *error);

/* Whether a parsed call is of an aggregate function, over a window or not. */
bool expr_names_aggregate(const Expr *parsed);

static inline bool aggregate_sorts(const Expr *aggregate)
{
    return aggregate->is_distinct || aggregate->aggregate >= AGGREGATE_QUANTILE;
}

/* Sets the error's line and column from an Expr.position, unless it has them or `text` is NULL. Returns false. */
bool expr_locate(Error *error, const char *text, int position);

/* The type to which values of both can be cast, as in CASE or UNION. */
bool expr_common_type(Type a, Type b, Type *common);

/* Bound nodes made by hand. expr_call and expr_aggregate check types and add casts as binding does. */
const Expr *expr_constant(Arena *arena, Value value);
const Expr *expr_column(Arena *arena, uint32_t column, const char *name, Type type);
const Expr *expr_call(Arena *arena, Operator op, const Expr *const *args, size_t count, Error *error);
/* Any function by its SQL name: "coalesce", "case" (condition, value, ..., otherwise), "sqrt". */
const Expr *expr_function(Arena *arena, const char *name, const Expr *const *args, size_t count, Error *error);
const Expr *expr_cast(Arena *arena, const Expr *operand, Type type, Error *error);
const Expr *expr_aggregate(Arena *arena, Aggregate aggregate, const Expr *const *args, size_t count, const Expr *filter,
                           Error *error);
/* One of the five time operators, over a date or a timestamp. */
const Expr *expr_time_call(Arena *arena, Operator op, const Expr *time, Grain grain, const Zone *zone);
/* Either may be NULL, which stands for true. */
const Expr *expr_and(Arena *arena, const Expr *left, const Expr *right);

/* Fails if rewriting has made a tree too large or too deep to work on. */
bool expr_check_size(const Expr *expr, Error *error);

/* Of bound trees; either may be NULL. */
bool expr_equal(const Expr *a, const Expr *b);
/* SQL text that is equal for equal trees, with columns by name. Stable, so it may be stored. */
const char *expr_text(Arena *arena, const Expr *expr);

/* Parents first, an aggregate's filter included. Children are visited only if `visit` returns true. */
void expr_walk(const Expr *expr, bool (*visit)(void *context, const Expr *node), void *context);
/* Parents first. `replace` gives a node's replacement, of the same type, or NULL to look inside it.
 * It is not asked about constants. */
const Expr *expr_rewrite(Arena *arena, const Expr *expr, const Expr *(*replace)(void *context, const Expr *node),
                         void *context);

/* Evaluates a bound tree with no aggregates over `count` rows, at most BATCH_ROWS. `columns` is indexed by
 * Expr.column; only those that the tree uses are read. The result is in `scratch` or is one of the inputs.
 * Exact arithmetic turns wide rather than wrap, and fails past 38 digits. */
bool expr_evaluate(const Expr *expr, const Vector *columns, size_t count, Arena *scratch, Vector *result, Error *error);
