#include "aggregate/operand.h"

#include "aggregate/frame.h"

/* Arithmetic is cheaper than a cache miss, so only text is worth a larger map. */
enum { NUMBER_MAP_DIGITS_MAX = 1 << 18, MAP_DIGITS_MAX = 1 << 25, ALWAYS_SMALL_DIGITS = 64 };

Operands operands_new(const Relation *relation, Task *task, Arena *arena)
{
    return (Operands){
        .relation = relation,
        .task = task,
        .arena = arena,
        .row_count = relation_row_count(relation),
        .of_field = ARENA_NEW(arena, Operand *, relation->field_count),
    };
}

bool operands_check(const Operands *operands, const Expr *const *exprs, size_t count, Error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!relation_gives(operands->relation, exprs[i]))
            return error_set(error, ERROR_UNSUPPORTED, "%s cannot be read from this table",
                             expr_text(operands->arena, exprs[i]));
    return true;
}

static Operand *add(Operands *operands, OperandKind kind, Type type)
{
    Operand *operand = ARENA_NEW(operands->arena, Operand, 1);
    *operand = (Operand){.kind = kind, .id = (uint32_t)operands->count, .type = type};
    ARENA_PUSH(operands->arena, operands->all, operands->count, operand);
    return operand;
}

static void set_bounds(Operand *operand, Bounds bounds)
{
    /* With no value at all, every digit that can occur must be NULL's. */
    if (bounds.min > bounds.max)
        bounds = (Bounds){.stride = 1, .has_nulls = true};
    operand->bounds = bounds;
    operand->digit_count = bounds_digit_count(&bounds);
}

Operand *operand_of_column(Operands *operands, size_t column, Type type)
{
    for (size_t i = 0; i < operands->count; i++)
        if (operands->all[i]->kind == OPERAND_STORED && operands->all[i]->column == column)
            return operands->all[i];
    Operand *operand = add(operands, OPERAND_STORED, type);
    operand->column = column;
    Bounds bounds = {.min = INT64_MAX, .max = INT64_MIN, .stride = 1};
    for (size_t run = 0; run < operands->relation->run_count; run++)
        bounds = bounds_unite(bounds, table_bounds(operands->relation->runs[run], column));
    set_bounds(operand, bounds);
    return operand;
}

Operand *operand_of_classes(Operands *operands, Operand *parent, const uint16_t *classes, size_t class_count)
{
    Operand *operand = add(operands, OPERAND_CLASS, (Type){.kind = TYPE_INT});
    operand->parent = parent;
    operand->classes = classes;
    set_bounds(operand, (Bounds){.max = (int64_t)class_count - 1, .stride = 1});
    return operand;
}

void operand_remap(Operand *operand, Operand *parent, Codes map)
{
    operand->kind = OPERAND_MAPPED;
    operand->parent = parent;
    operand->map = (Codes){map.values, operand->bounds.has_nulls ? map.nulls : NULL};
}

bool operand_determines(const Operand *ancestor, const Operand *operand)
{
    while (operand && operand != ancestor)
        operand = operand->parent;
    return operand != NULL;
}

static void add_input(Operands *operands, Operand *operand, Operand *input)
{
    if (operand->input_count == 0)
        operand->parent = input;
    while (operand->parent && !operand_determines(operand->parent, input))
        operand->parent = operand->parent->parent;
    ARENA_PUSH(operands->arena, operand->inputs, operand->input_count, input);
}

static Operand *operand_of_field(Operands *operands, uint32_t field);

static Operand *row_of_join(Operands *operands, Join *join)
{
    for (size_t i = 0; i < operands->count; i++)
        if (operands->all[i]->join == join)
            return operands->all[i];
    const JoinOptions *options = join_options(join);
    Operand *row = add(operands, OPERAND_ROW, (Type){.kind = TYPE_INT});
    row->join = join;
    row->prober = prober_new(join, operands->relation->fields, operands->task, operands->arena);
    set_bounds(row, (Bounds){.max = (int64_t)table_row_count(options->table) - 1, .stride = 1, .has_nulls = true});
    for (size_t key = 0; key < options->key_count; key++)
        add_input(operands, row, operand_of_field(operands, options->keys[key].field));
    return row;
}

static Operand *attribute(Operands *operands, const Field *field)
{
    Operand *row = row_of_join(operands, field->join);
    Operand *operand = add(operands, OPERAND_ATTRIBUTE, field->type);
    operand->dictionary = field->dictionary;
    operand->column = field->join_column;
    operand->parent = row;
    Bounds bounds = {.min = 1, .max = 1, .stride = 1};
    if (field->join_column != JOIN_MATCHED)
        bounds = table_bounds(join_options(field->join)->table, field->join_column);
    bounds.has_nulls = true;
    set_bounds(operand, bounds);
    return operand;
}

static bool operand_is_small(const Operands *operands, const Operand *operand)
{
    uint64_t memory_limit = budget_free_bytes(task_budget(operands->task)) / 64;
    /* Texts are read far faster in the dictionary's order than in the rows'. */
    uint64_t worthwhile = operand->type.kind == TYPE_TEXT ? operands->row_count : operands->row_count / 2;
    uint64_t limit = MIN(MIN(worthwhile, memory_limit) + ALWAYS_SMALL_DIGITS, MAP_DIGITS_MAX);
    return operand->digit_count && operand->digit_count <= limit;
}

Operand *operand_small_ancestor(const Operands *operands, const Operand *operand)
{
    Operand *ancestor = operand->parent;
    while (ancestor && !operand_is_small(operands, ancestor))
        ancestor = ancestor->parent;
    return ancestor;
}

void operand_encode(Operands *operands, Operand *operand)
{
    if (operand->type.kind == TYPE_TEXT && !operand->dictionary)
        operand->dictionary =
            arena_own(operands->arena, dictionary_new(NULL, NULL, operands->task), (GDestroyNotify)dictionary_unref);
}

static bool fill_map(void *context, Frame *frame, size_t first)
{
    Operand *operand = context;
    const Codes *codes = frame_codes(frame, operand);
    if (codes)
        codes_copy(operand->map, first, *codes, frame->count);
    return codes != NULL;
}

Operand *operand_of_ranks(Operands *operands, Operand *texts)
{
    Error ignored;
    size_t count = dictionary_count(texts->dictionary), digit_count = texts->digit_count;
    if (dictionary_is_writable(texts->dictionary) || !operand_is_small(operands, texts) ||
        count > ALWAYS_SMALL_DIGITS + operands->row_count / ROWS_A_RANKED_TEXT)
        return NULL;
    const uint32_t *sorted = dictionary_sorted_codes(texts->dictionary, operands->task, &ignored);
    int64_t *ranks = sorted ? arena_try_alloc(operands->arena, digit_count * (sizeof *ranks + 1), &ignored) : NULL;
    if (!ranks)
        return NULL;
    uint8_t *nulls = memset(ranks + digit_count, 1, digit_count);
    const Bounds *bounds = &texts->bounds;
    ranks[digit_count - 1] = 0;
    for (size_t rank = 0; rank < count; rank++) {
        uint64_t digit;
        if (!task_check_at(operands->task, rank, &ignored))
            return NULL;
        if (bounds_find_digit(bounds, sorted[rank], &digit)) {
            ranks[digit] = (int64_t)rank;
            nulls[digit] = 0;
        }
    }
    Operand *operand = add(operands, OPERAND_MAPPED, (Type){.kind = TYPE_INT});
    operand->parent = texts;
    operand->map = (Codes){ranks, bounds->has_nulls ? nulls : NULL};
    set_bounds(operand, (Bounds){0, (int64_t)count - 1, 1, bounds->has_nulls});
    return operand;
}

static bool reads_text(const Operand *operand)
{
    for (size_t i = 0; i < operand->input_count; i++)
        if (operand->inputs[i]->type.kind == TYPE_TEXT)
            return true;
    return false;
}

/* A failure is no error here: it may be for a value that no row has. */
static void try_to_map(Operands *operands, Operand *operand)
{
    Operand *source = operand_small_ancestor(operands, operand);
    if (!source || (source->digit_count > NUMBER_MAP_DIGITS_MAX && !reads_text(operand)))
        return;
    Error ignored;
    size_t count = source->digit_count;
    int64_t *values = arena_try_alloc(operands->arena, count * (sizeof *values + 1), &ignored);
    if (!values)
        return;
    operand->map = (Codes){values, (uint8_t *)(values + count)};
    operand_encode(operands, operand);
    if (!frames_of_digits(operands, source, (DigitVisitor){fill_map, operand, true}, &ignored))
        return;
    set_bounds(operand, codes_bounds(operand->map, count));
    operand_remap(operand, source, operand->map);
}

typedef struct {
    const Expr *column;
    bool several;
} ColumnSearch;

static bool note_column(void *context, const Expr *node)
{
    ColumnSearch *search = context;
    if (node->kind == EXPR_COLUMN) {
        search->several |= search->column && search->column->column != node->column;
        search->column = node;
    }
    return !search->several;
}

const Expr *sole_column(const Expr *expr)
{
    ColumnSearch search = {0};
    expr_walk(expr, note_column, &search);
    return search.several ? NULL : search.column;
}

typedef struct {
    Operands *operands;
    Operand *operand;
    bool reads_one_column;
} Linking;

static bool reads_only_the_hour(const Expr *node)
{
    return node->kind == EXPR_CALL && node->arg_count == 1 && node->args[0]->type.kind == TYPE_TIMESTAMP &&
           (node->op == OP_HOUR_OF_DAY || node->op == OP_DAY_OF_WEEK ||
            (node->op == OP_TRUNCATE && node->grain > GRAIN_HOUR) ||
            (node->op == OP_CAST && node->type.kind == TYPE_DATE));
}

/* Times are too many to map, but their hours are few. NULL unless `time` is a column of many times, in some zone. */
static Operand *hour_of(Operands *operands, const Expr *time)
{
    const Expr *column = time->kind == EXPR_CALL && time->op == OP_TO_LOCAL ? time->args[0] : time;
    const Operand *instant = column->kind == EXPR_COLUMN ? operand_of(operands, column) : NULL;
    if (!instant || !instant->digit_count || operand_is_small(operands, instant) ||
        instant->bounds.min < INT64_MIN / 2 || instant->bounds.max > INT64_MAX / 2)
        return NULL;
    Operand *hour = operand_of(operands, expr_time_call(operands->arena, OP_TRUNCATE, time, GRAIN_HOUR, NULL));
    /* No zone is a day away from UTC. */
    if (hour->kind == OPERAND_COMPUTED)
        set_bounds(hour, (Bounds){calendar_floor(instant->bounds.min - DAY_US, GRAIN_HOUR),
                                  calendar_floor(instant->bounds.max + DAY_US, GRAIN_HOUR), HOUR_US,
                                  instant->bounds.has_nulls});
    return hour;
}

static const Expr *link_to(Linking *linking, Operand *input, const char *name)
{
    add_input(linking->operands, linking->operand, input);
    return expr_column(linking->operands->arena, input->id, name ? name : "", input->type);
}

/* In a tree over several columns, a branch that reads just one may be mapped by itself. */
static const Expr *link_input(void *context, const Expr *node)
{
    Linking *linking = context;
    Arena *arena = linking->operands->arena;
    bool is_branch = node->kind == EXPR_CALL && !linking->reads_one_column && sole_column(node);
    Operand *input = node->kind == EXPR_COLUMN || is_branch ? operand_of(linking->operands, node) : NULL;
    if (input && (!is_branch || input->kind == OPERAND_MAPPED))
        return link_to(linking, input, node->name);
    if (!reads_only_the_hour(node) || !(input = hour_of(linking->operands, node->args[0])))
        return NULL;
    const Expr *hour = link_to(linking, input, NULL);
    Expr call = *node;
    call.args = arena_copy(arena, &hour, sizeof hour);
    return arena_copy(arena, &call, sizeof call);
}

static bool may_be_null(const Operands *operands, const Expr *linked)
{
    if (linked->kind == EXPR_COLUMN)
        return operands->all[linked->column]->bounds.has_nulls;
    if (linked->kind == EXPR_CONSTANT)
        return linked->value.is_null;
    bool may = linked->op != OP_ADD && linked->op != OP_SUBTRACT && linked->op != OP_MULTIPLY;
    for (size_t i = 0; i < linked->arg_count && !may; i++)
        may = may_be_null(operands, linked->args[i]);
    return may;
}

static Operand *link_tree(Operands *operands, const Expr *expr)
{
    Operand *operand = add(operands, OPERAND_COMPUTED, expr->type);
    Linking linking = {operands, operand, sole_column(expr) != NULL};
    operand->expr = expr_rewrite(operands->arena, expr, link_input, &linking);
    operand->bounds.has_nulls = may_be_null(operands, operand->expr);
    return operand;
}

static Operand *computed(Operands *operands, const Expr *expr, Dictionary *dictionary)
{
    Operand *operand = link_tree(operands, expr);
    operand->dictionary = dictionary;
    operand->written = expr;
    try_to_map(operands, operand);
    return operand;
}

Operand *operand_of_condition(Operands *operands, const Expr *condition)
{
    return condition->kind == EXPR_COLUMN ? operand_of(operands, condition) : link_tree(operands, condition);
}

static Operand *code_of(Operands *operands, Operand *text)
{
    Operand *operand = add(operands, OPERAND_CODE, (Type){.kind = TYPE_INT});
    operand_encode(operands, text);
    add_input(operands, operand, text);
    return operand;
}

Operand *operand_of(Operands *operands, const Expr *expr)
{
    if (expr->kind == EXPR_COLUMN)
        return operand_of_field(operands, expr->column);
    if (expr->kind == EXPR_CALL && expr->op == OP_CODE)
        return code_of(operands, operand_of(operands, expr->args[0]));
    for (size_t i = 0; i < operands->count; i++)
        if (operands->all[i]->written && expr_equal(operands->all[i]->written, expr))
            return operands->all[i];
    return computed(operands, expr, NULL);
}

static Operand *derive_field(Operands *operands, const Field *field)
{
    if (field->join)
        return attribute(operands, field);
    bool needs_own_codes = field->dictionary && dictionary_is_writable(field->dictionary);
    if (needs_own_codes && field->expr->kind == EXPR_COLUMN)
        needs_own_codes = operand_of(operands, field->expr)->dictionary != field->dictionary;
    return needs_own_codes ? computed(operands, field->expr, field->dictionary) : operand_of(operands, field->expr);
}

static Operand *operand_of_field(Operands *operands, uint32_t field)
{
    if (operands->of_field[field])
        return operands->of_field[field];
    const Field *described = &operands->relation->fields[field];
    size_t column = relation_column(operands->relation, field);
    if (column == SIZE_MAX)
        return operands->of_field[field] = derive_field(operands, described);
    Operand *operand = operand_of_column(operands, column, described->type);
    operand->dictionary = described->dictionary;
    return operands->of_field[field] = operand;
}
