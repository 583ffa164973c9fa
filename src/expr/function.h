/* Inside this folder: the table of functions, and what binding and evaluation offer to its rows. */
#pragma once

#include "expr/expr.h"

enum { EXPR_WEIGHT_MAX = 500000, EXPR_DEPTH_MAX = 2000, FUNCTION_ROW_ARGS_MAX = 4, TEXT_RESULT_MAX = 16 << 20 };

#define NULL_TYPE ((Type){TYPE_NULL, 0})
#define BOOL_TYPE ((Type){TYPE_BOOL, 0})
#define INT_TYPE ((Type){TYPE_INT, 0})
#define FLOAT_TYPE ((Type){TYPE_FLOAT, 0})
#define TEXT_TYPE ((Type){TYPE_TEXT, 0})
#define DATE_TYPE ((Type){TYPE_DATE, 0})
#define TIMESTAMP_TYPE ((Type){TYPE_TIMESTAMP, 0})

typedef struct {
    Arena *arena;
    const Scope *scope; /* NULL for nodes made by hand */
    Error *error;
} Binder;

/* The rows for which CASE, COALESCE, AND or OR still needs an operand. Only those can make it fail. */
typedef struct Guard {
    const struct Guard *outer;
    const uint8_t *is_open;
} Guard;

typedef struct {
    const Vector *columns;
    size_t count;
    Arena *scratch;
    const Guard *guard;
    Error *error;
} Batch;

/* A constant is held once, not once for each row. */
typedef struct {
    Vector values;
    bool is_constant;
} Operand;

/* No operand is NULL. `result` has its type and is zero. */
typedef bool RowFunction(const Expr *call, const Batch *batch, const Value *args, Value *result);
/* Starts the definition of one. */
#define ROW(name) \
    static bool name(const Expr *call G_GNUC_UNUSED, const Batch *batch G_GNUC_UNUSED, const Value *args, Value *result)
/* `result` has its type and its NULLs, which are those of any operand. Values in NULL rows are zeroed afterwards. */
typedef bool Kernel(const Expr *call, const Batch *batch, const Operand *args, Vector *result);

struct Function {
    const char *name;
    /* A letter for each operand, which is converted to it: Any, Bool, Int, Float, Number, String, Time (a date or
     * a timestamp). Those after `?` are optional; `*` repeats the last. */
    const char *takes;
    /* One of the letters b, i, f, s, d (a date) and t (a timestamp); `=` for the type of the first operand; or 0 if
     * `bind` sets it. */
    char gives;
    /* Optional. Adjusts the call and returns it, or returns another tree for it. */
    const Expr *(*bind)(Binder *binder, Expr *call, const Expr **args);

    /* One of these, unless `bind` always gives another tree. Only `lazy` sees NULLs, and evaluates its own operands. */
    RowFunction *row;
    Kernel *kernel;
    bool (*lazy)(const Expr *call, const Batch *batch, Vector *result);

    Operator op;

    /* For rows that share their code. */
    Grain grain;
    double (*real)(double);
    int64_t (*part)(int64_t time_us);
    const char *formulas[2]; /* without and with the optional operand */
};

/* Each ends with a row that has no name. */
extern const Function logic_functions[], compare_functions[], arithmetic_functions[], cast_functions[],
    math_functions[], text_functions[], like_functions[], time_functions[], time_text_functions[], regex_functions[],
    macro_functions[];

const Function *function_find(const char *name);
const Function *function_of(Operator op);
/* Fails with an ERROR_UNSUPPORTED that suggests the nearest name. */
bool function_refuse(const char *name, Error *error);

/* A copy in the arena, with its weight and depth. The operands are not copied. */
Expr *expr_new(Arena *arena, const Expr *model);
const Expr *expr_null(Arena *arena, Type type);
const Expr *expr_integer(Arena *arena, Type type, Int128 integer);
const Expr *expr_string(Arena *arena, Slice text);

static inline bool expr_is_constant(const Expr *expr)
{
    return expr->kind == EXPR_CONSTANT;
}

static inline bool expr_is_null(const Expr *expr)
{
    return expr_is_constant(expr) && expr->value.is_null;
}

/* Like a NULL, it takes the type that its place asks for. */
static inline bool expr_is_text_literal(const Expr *expr)
{
    return expr_is_constant(expr) && expr->type.kind == TYPE_TEXT;
}

static inline bool type_is_time(Type type)
{
    return type.kind == TYPE_DATE || type.kind == TYPE_TIMESTAMP;
}

/* All that take a Binder give NULL on failure, and pass on a NULL operand, so that they can be nested. */

/* Checks and converts the operands of `model->function`, and folds the call if they are constant. */
const Expr *bind_call(Binder *binder, const Expr *model);

/* For a call whose operands are checked already, and are in the arena. */
const Expr *bind_fold(Binder *binder, const Expr *model);
/* SQL in which a, b, c, ... stand for the operands, none of which is NULL. */
const Expr *bind_formula(Binder *binder, const char *formula, const Expr **args);

#define FIFTH(a, b, c, d, e, ...) e
#define OPERANDS(...) .args = (const Expr *[]){__VA_ARGS__}, .arg_count = FIFTH(__VA_ARGS__, 4, 3, 2, 1, 0)
#define OPERATE(binder, op, ...) bind_call((binder), &(Expr){.function = function_of(op), OPERANDS(__VA_ARGS__)})
#define CALL(binder, name, ...) bind_call((binder), &(Expr){.function = function_find(name), OPERANDS(__VA_ARGS__)})

/* Checks the count of `args` and converts each in place, by letters as in Function.takes. */
bool bind_operands(Binder *binder, const char *name, const char *takes, const Expr **args, size_t count);
const Expr *bind_cast(Binder *binder, const Expr *operand, Type type);
const Expr *bind_truncated(Binder *binder, const Expr *time, Grain grain);
/* Fails unless the operand, which is the call's `noun`, is a text literal. */
const char *bind_constant_text(Binder *binder, const Expr *call, const Expr *operand, const char *noun);
/* A text literal as a value of the kind of `like`, at the scale or precision that it is written with. */
const Expr *bind_literal(Binder *binder, const Expr *operand, Type like);
/* Reads the text literals among `args` as the others' kind, in place, and finds the type that all can be cast to. */
bool bind_common_type(Binder *binder, const char *name, const Expr **args, size_t count, Type *common);
/* Casts `args` to their common type. */
bool bind_alike(Binder *binder, const char *name, const Expr **args, size_t count);

const Expr *bind_aggregate(Binder *binder, const Expr *parsed, const Expr **args, const Expr *filter);
/* The names of the aggregate functions in turn, and then NULL. */
const char *aggregate_function_name(size_t index);

/* False once the task of the scratch arena is stopped. */
bool batch_check(const Batch *batch);
bool batch_evaluate(const Batch *batch, const Expr *expr, Vector *result);
bool batch_operand(const Batch *batch, const Expr *expr, Operand *operand);
/* For loops over text: false if, when enough of it has passed, the task of the scratch arena turns out to be stopped.
 */
bool batch_count_text(const Batch *batch, size_t length, size_t *unchecked_bytes);
/* Whether the row's value will be used, so that a failure in it counts. */
bool batch_needs(const Batch *batch, const Vector *result, size_t row);
/* Calls `function` for each row that is needed, as the last resort of a kernel. */
bool batch_rows(const Expr *call, const Batch *batch, const Operand *args, RowFunction *function, Vector *result);

static inline size_t operand_index(const Operand *operand, size_t row)
{
    return operand->is_constant ? 0 : row;
}

static inline Int128 operand_integer(const Operand *operand, size_t row)
{
    size_t index = operand_index(operand, row);
    return operand->values.wide ? operand->values.wides[index] : operand->values.integers[index];
}

/* Runs the statement with `a` and `b` for each `row`, in a loop that the compiler can vectorise. */
#define FOR_EACH_PAIR(Item, left, right, count, ...) \
    do { \
        const Item *lefts = (left)->values.data; \
        const Item *rights = (right)->values.data; \
        if ((left)->is_constant) { \
            const Item a = lefts[0]; \
            for (size_t row = 0; row < (count); row++) { \
                const Item b = rights[row]; \
                __VA_ARGS__; \
            } \
        } else if ((right)->is_constant) { \
            const Item b = rights[0]; \
            for (size_t row = 0; row < (count); row++) { \
                const Item a = lefts[row]; \
                __VA_ARGS__; \
            } \
        } else { \
            for (size_t row = 0; row < (count); row++) { \
                const Item a = lefts[row]; \
                const Item b = rights[row]; \
                __VA_ARGS__; \
            } \
        } \
    } while (0)

/* Multiplies two exact operands, whatever the call is. */
Kernel arithmetic_multiply;
/* Turns a wide vector narrow if all its values allow. */
void arithmetic_narrow(const Batch *batch, Vector *vector);
/* Fails unless a float result is finite. */
bool arithmetic_check_real(const Expr *call, const Batch *batch, double real);
bool arithmetic_overflow(const Batch *batch);

/* Fails past TEXT_RESULT_MAX. */
bool text_copy(const Batch *batch, Slice text, Value *result);

static inline bool utf8_continues(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* The start of the character after the one at `at`. */
static inline const char *utf8_next(const char *at, const char *end)
{
    do
        at++;
    while (at < end && utf8_continues(*at));
    return at;
}
