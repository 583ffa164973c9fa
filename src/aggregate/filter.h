/* A condition as a list of tests, each of which asks whether one operand's code is in a set. */
#pragma once

#include "aggregate/code_set.h"
#include "aggregate/frame.h"

typedef struct {
    Operand *operand;
    CodeSet set;
    const uint8_t *passes; /* the exact set as a byte for each digit, or NULL; a loose set has it */
} Test;

typedef struct {
    Test *tests;
    size_t count;
    bool is_never_true;
} Filter;

/* The blocks that a scan must read. */
typedef struct {
    const Table *table;
    uint32_t block;
    uint32_t settled_tests; /* a bit for each of the first tests that the block's bounds show all rows to pass */
} Visit;

typedef struct {
    Visit *visits;
    size_t count;
    uint64_t row_count;
} Route;

/* Where there is room for it, as there is while a route is thinned out in place. */
static inline void route_keep(Route *route, Visit visit)
{
    route->visits[route->count++] = visit;
    route->row_count += table_block_rows(visit.table, visit.block);
}

/* `condition` and `route` may be NULL. Lowers the `row_count` of the operands to that of the route. */
bool filter_plan(Operands *operands, const Expr *condition, Filter *filter, Route *route, Error *error);
/* The route that comparisons of stored columns with constants leave, which is quick to find. */
bool filter_estimate(Operands *operands, const Expr *condition, Route *route, Error *error);
bool filter_route(const Operands *operands, const Filter *filter, Route *route, Error *error);

void filter_add(Operands *operands, Filter *filter, Operand *operand, CodeSet set);

/* Whether rows that pass have only one value of this operand. */
bool filter_pins(const Filter *filter, const Operand *operand);

/* The rows of a block's frame that pass; NULL after an error. */
Frame *filter_apply(const Filter *filter, uint32_t settled_tests, Frame *frame);

/* Clears the byte of each row that fails. */
bool test_apply(const Test *test, Frame *frame, uint8_t *mask);
/* Makes `passes` if that pays. */
bool test_prepare(Operands *operands, Test *test, Error *error);
