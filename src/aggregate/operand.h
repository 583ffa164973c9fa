/* The columns that one scan works with, and how each is got from the relation.
 *
 * An operand's parent, if it has one, determines it: a lookup's column follows from its row, and the row from the
 * key. So what is asked of an operand can be worked out once for each value of an ancestor that has few. */
#pragma once

#include "aggregate/prober.h"
#include "aggregate/relation.h"

typedef enum {
    OPERAND_STORED,
    OPERAND_ROW,       /* the row of a join that its inputs match */
    OPERAND_ATTRIBUTE, /* a column at its parent's row */
    OPERAND_COMPUTED,
    OPERAND_MAPPED, /* computed ahead for each digit of its parent */
    OPERAND_CLASS,  /* a number for its parent's digits that several groupings' keys cannot tell apart */
    OPERAND_CODE,   /* its one input's code, or -1 for NULL */
} OperandKind;

typedef struct Operand Operand;
struct Operand {
    OperandKind kind;
    uint32_t id;
    Type type;
    Dictionary *dictionary; /* of computed text, only after operand_encode */
    Bounds bounds;          /* if it is not bounded, only `has_nulls` holds */
    uint64_t digit_count;   /* 0 if it is not bounded */
    Operand *parent;
    Operand **inputs;
    size_t input_count;

    size_t column; /* of the runs, or of the join's table */
    Join *join;
    Prober *prober;
    const Expr *written; /* over fields */
    const Expr *expr;    /* over the ids of its inputs */
    Codes map;
    const uint16_t *classes;
};

typedef struct {
    const Relation *relation;
    Task *task;
    Arena *arena;
    uint64_t row_count; /* that the scan expects to read */
    Operand **all;
    size_t count;
    Operand **of_field;
} Operands;

Operands operands_new(const Relation *relation, Task *task, Arena *arena);

/* Fails unless the relation gives each tree, which may be NULL. */
bool operands_check(const Operands *operands, const Expr *const *exprs, size_t count, Error *error);

/* `expr` is one that the relation gives. */
Operand *operand_of(Operands *operands, const Expr *expr);
/* Not worked out ahead, since a test of it will be. */
Operand *operand_of_condition(Operands *operands, const Expr *condition);
Operand *operand_of_column(Operands *operands, size_t column, Type type);

Operand *operand_of_classes(Operands *operands, Operand *parent, const uint16_t *classes, size_t class_count);
/* From now on the operand is read from `map`, which has its code for each digit of `parent`. */
void operand_remap(Operand *operand, Operand *parent, Codes map);

/* Sorting a dictionary that nothing else needs sorted pays if a scan reads this many rows for each text. */
enum { ROWS_A_RANKED_TEXT = 16 };

/* Each text's place in dictionary_sorted_codes. NULL if that is not worth working out, or cannot be. */
Operand *operand_of_ranks(Operands *operands, Operand *texts);

/* Lets frames give its codes: computed text gets a dictionary that ends with the scan. */
void operand_encode(Operands *operands, Operand *operand);

static inline bool operand_has_digits(const Operand *operand)
{
    return operand->digit_count && operand->digit_count < UINT32_MAX;
}

/* The nearest for whose digits work is cheap beside work for each row, or NULL. */
Operand *operand_small_ancestor(const Operands *operands, const Operand *operand);
bool operand_determines(const Operand *ancestor, const Operand *operand);

/* The one column that the tree reads; NULL if it reads none or several. */
const Expr *sole_column(const Expr *expr);
