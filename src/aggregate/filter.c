#include "aggregate/filter.h"

/* Ranges serve to skip blocks. More of them than this would skip few, and cost more than they save. */
enum { RANGES_ALWAYS = 1024, ROWS_A_RANGE = 512 };

typedef struct {
    const Expr **items;
    size_t count;
} Conditions;

static void add_test(Operands *operands, Filter *filter, Test test)
{
    filter->is_never_true |= !test.set.count && !test.set.has_null;
    for (size_t i = 0; i < filter->count; i++) {
        if (filter->tests[i].operand == test.operand && !filter->tests[i].set.is_loose && !test.set.is_loose) {
            filter->tests[i].set = code_set_intersect(operands->arena, filter->tests[i].set, test.set);
            filter->tests[i].passes = NULL;
            return;
        }
    }
    ARENA_PUSH(operands->arena, filter->tests, filter->count, test);
}

void filter_add(Operands *operands, Filter *filter, Operand *operand, CodeSet set)
{
    add_test(operands, filter, (Test){operand, set, NULL});
}

static bool compare_with_constants(Operands *operands, const Expr *condition, const Expr *column, Test *test)
{
    *test = (Test){.operand = operand_of(operands, column)};
    return code_set_of_condition(operands->arena, test->operand, condition, &test->set);
}

/* Those on one stored column are joined, so that its values are gone through once. */
static void defer(Operands *operands, Conditions *rest, const Expr *condition, const Expr *stored_column)
{
    const Expr **last = rest->count ? &rest->items[rest->count - 1] : NULL;
    const Expr *column = stored_column && last ? sole_column(*last) : NULL;
    if (column && column->column == stored_column->column)
        *last = expr_and(operands->arena, *last, condition);
    else
        ARENA_PUSH(operands->arena, rest->items, rest->count, condition);
}

/* Adds the parts that compare a stored column with constants, which cost nothing to plan, and lists the rest. */
static void add_direct(Operands *operands, Filter *filter, const Expr *condition, Conditions *rest)
{
    if (condition->kind == EXPR_CALL && condition->op == OP_AND) {
        for (size_t i = 0; i < condition->arg_count; i++)
            add_direct(operands, filter, condition->args[i], rest);
        return;
    }
    if (condition->kind == EXPR_CONSTANT) {
        filter->is_never_true |= condition->value.is_null || !condition->value.integer;
        return;
    }
    const Expr *column = sole_column(condition);
    Test test;
    if (column && relation_column(operands->relation, column->column) == SIZE_MAX)
        column = NULL;
    if (column && compare_with_constants(operands, condition, column, &test))
        add_test(operands, filter, test);
    else
        defer(operands, rest, condition, column);
}

typedef struct {
    const Test *test;
    uint8_t *passes;
} Lifting;

static bool lift_some(void *context, Frame *frame, size_t first)
{
    const Lifting *lifting = context;
    return test_apply(lifting->test, frame, memset(lifting->passes + first, 1, frame->count));
}

/* Turns a test of a derived operand into one of an ancestor, as far up as pays. A failure only ends the climb,
 * since it may be for a value that no row has. */
static void lift(Operands *operands, Test *test)
{
    Error ignored;
    for (Operand *source; (source = operand_small_ancestor(operands, test->operand));) {
        Lifting lifting = {test, arena_try_alloc(operands->arena, source->digit_count, &ignored)};
        CodeSet set;
        if (!lifting.passes || !test_prepare(operands, test, &ignored) ||
            !frames_of_digits(operands, source, (DigitVisitor){lift_some, &lifting, true}, &ignored) ||
            !code_set_of_digits(operands->arena, &source->bounds, lifting.passes,
                                RANGES_ALWAYS + operands->row_count / ROWS_A_RANGE, &set, &ignored))
            return;
        *test = (Test){source, set, lifting.passes};
    }
}

static void add_derived(Operands *operands, Filter *filter, const Expr *condition)
{
    const Expr *column = sole_column(condition);
    Test test;
    if (!column || !compare_with_constants(operands, condition, column, &test))
        test = (Test){operand_of_condition(operands, condition), code_set_of_range(operands->arena, 1, 1), NULL};
    lift(operands, &test);
    add_test(operands, filter, test);
}

static bool reroute(Operands *operands, const Filter *filter, Route *route, Error *error)
{
    if (!route)
        return true;
    if (!filter_route(operands, filter, route, error))
        return false;
    operands->row_count = route->row_count;
    return true;
}

bool filter_plan(Operands *operands, const Expr *condition, Filter *filter, Route *route, Error *error)
{
    *filter = (Filter){0};
    Conditions rest = {0};
    if (condition)
        add_direct(operands, filter, condition, &rest);
    if (!reroute(operands, filter, route, error))
        return false;
    for (size_t i = 0; i < rest.count; i++)
        add_derived(operands, filter, rest.items[i]);
    if (rest.count && !reroute(operands, filter, route, error))
        return false;
    for (size_t i = 0; i < filter->count; i++)
        if (!test_prepare(operands, &filter->tests[i], error))
            return false;
    return true;
}

bool filter_estimate(Operands *operands, const Expr *condition, Route *route, Error *error)
{
    Filter filter = {0};
    if (condition)
        add_direct(operands, &filter, condition, &(Conditions){0});
    return filter_route(operands, &filter, route, error);
}

bool filter_pins(const Filter *filter, const Operand *operand)
{
    for (size_t i = 0; i < filter->count; i++) {
        const CodeSet *set = &filter->tests[i].set;
        if (filter->tests[i].operand == operand && set->count + set->has_null == 1)
            return set->has_null || set->ranges[0].low == set->ranges[0].high;
    }
    return false;
}

static uint8_t *new_mask(Frame *frame, bool passes)
{
    return memset(arena_alloc(frame->scratch, frame->count), passes, frame->count);
}

Frame *filter_apply(const Filter *filter, uint32_t settled_tests, Frame *frame)
{
    uint8_t *mask = filter->is_never_true ? new_mask(frame, false) : NULL;
    for (size_t i = 0; i < filter->count && (!mask || memchr(mask, 1, frame->count)); i++) {
        if (filter->tests[i].operand->kind != OPERAND_STORED || (i < 32 && settled_tests >> i & 1))
            continue;
        mask = mask ? mask : new_mask(frame, true);
        if (!test_apply(&filter->tests[i], frame, mask))
            return NULL;
    }
    if (mask)
        frame = frame_select(frame, mask);

    /* These cost more, and may fail, so each sees only the rows that are left. */
    for (size_t i = 0; i < filter->count && frame->count; i++) {
        if (filter->tests[i].operand->kind == OPERAND_STORED)
            continue;
        mask = new_mask(frame, true);
        if (!test_apply(&filter->tests[i], frame, mask))
            return NULL;
        frame = frame_select(frame, mask);
    }
    return frame;
}
