/* WITH RECURSIVE: a union whose second side is run again and again over the rows that it last gave. */
#include "query/sql/keys.h"
#include "query/sql/lower.h"

/* A step may widen a type, as date + interval '1 hour' does, but not each time. */
enum { WIDENINGS_MAX = 2 };

static Branch branch_as(Lowering *sql, const Block *side, Columns columns)
{
    Branch branch = {side->node, {0}};
    for (size_t i = 0; i < columns.count; i++)
        list_add(sql->arena, &branch.trees,
                 expr_cast(sql->arena, side->outputs.items[i].tree, columns.items[i].tree->type, sql->error));
    return branch;
}

static Columns columns_of(Arena *arena, const Node *node, Columns like)
{
    Columns columns = {ARENA_ARRAY(arena, Column, like.count), like.count};
    for (uint32_t i = 0; i < like.count; i++) {
        Column column = like.items[i];
        columns.items[i] =
            (Column){column.name, expr_column(arena, node->first_variable + i, column.name, column.tree->type)};
    }
    return columns;
}

const Node *recursion_read(Lowering *sql, Recursion *recursion, int position, Columns *columns)
{
    if (recursion->use_count++) {
        lowering_fail(sql, position, ERROR_UNSUPPORTED, "a recursive WITH item may name itself only once");
        return NULL;
    }
    Node *node = lowering_node(sql, NODE_LAST_ROWS, NULL, recursion->columns.count);
    node->last_rows = recursion->last_rows;
    *columns = columns_of(sql->arena, node, recursion->columns);
    for (size_t i = 0; i < columns->count; i++)
        list_add(sql->arena, &node->trees, columns->items[i].tree);
    return node;
}

/* Makes each column's type hold the step's too. */
static bool widen(Lowering *sql, Columns columns, const Block *step, bool *has_changed, int position)
{
    if (step->outputs.count != columns.count)
        return lowering_fail(sql, position, ERROR_INVALID, "this SELECT has %zu columns, but the first has %zu",
                             step->outputs.count, columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        Type type = columns.items[i].tree->type, given = step->outputs.items[i].tree->type, common;
        if (!expr_common_type(type, given, &common))
            return lowering_fail(sql, position, ERROR_INVALID, "column %zu is %s in one SELECT and %s in another",
                                 i + 1, type_name(type), type_name(given));
        *has_changed |= !type_equal(type, common);
        columns.items[i].tree = expr_column(sql->arena, 0, NULL, common);
    }
    return true;
}

static bool lower_step(Block *block, const Select *select, Recursion *recursion, Block *step)
{
    Lowering *sql = block->sql;
    Withs *withs = ARENA_NEW(sql->arena, Withs, 1);
    *withs = (Withs){&block->withs, recursion->named, 1, block->outer, recursion};
    for (int widenings = 0; widenings <= WIDENINGS_MAX; widenings++) {
        bool has_changed = false;
        recursion->use_count = 0;
        *step = block_new(sql, block->outer, withs);
        if (!select_lower(step, select) || !widen(sql, recursion->columns, step, &has_changed, select->position))
            return false;
        if (!has_changed)
            return true;
    }
    return lowering_fail(sql, select->position, ERROR_UNSUPPORTED,
                         "a column's type grows at each step of the recursion; cast it");
}

static bool names_table(const Select *select, const char *name);

static bool from_names_table(const From *from, const char *name)
{
    if (from && from->kind == FROM_JOIN)
        return from_names_table(from->left, name) || from_names_table(from->right, name);
    return from &&
           (from->subquery ? names_table(from->subquery, name) : !from->schema && name_equal(from->table, name));
}

static bool names_table(const Select *select, const char *name)
{
    return select->kind == SELECT_PLAIN ? from_names_table(select->from, name)
                                        : names_table(select->left, name) || names_table(select->right, name);
}

bool recursion_is_needed(const NamedSelect *named)
{
    return named->may_recur && named->select->kind == SELECT_UNION && names_table(named->select->right, named->name);
}

bool recursion_lower(Block *block, const NamedSelect *named)
{
    Lowering *sql = block->sql;
    const Select *select = named->select;
    if (select->with_count || select->order.count || select->limit || select->offset)
        return lowering_fail(sql, select->position, ERROR_UNSUPPORTED,
                             "WITH, ORDER BY and LIMIT are not supported on the UNION of a recursive WITH item");
    sql->has_recursion = true;
    Block first = block_new(sql, block->outer, &block->withs), step;
    if (!select_lower(&first, select->left) ||
        !columns_rename(sql, first.outputs, named->column_names, select->position))
        return false;
    Recursion recursion = {named, first.outputs, ARENA_NEW(sql->arena, const Rows *, 1), 0};
    recursion.columns.items = arena_copy(sql->arena, first.outputs.items, first.outputs.count * sizeof(Column));
    if (!lower_step(block, select->right, &recursion, &step))
        return false;
    Node *node = lowering_node(sql, NODE_RECURSION, NULL, recursion.columns.count);
    Branch branches[] = {branch_as(sql, &first, recursion.columns), branch_as(sql, &step, recursion.columns)};
    node->branches = arena_copy(sql->arena, branches, sizeof branches);
    node->branch_count = 2;
    node->last_rows = recursion.last_rows;
    node->key_count = select->is_distinct ? node->variable_count : 0;
    block->node = node;
    block->outputs = columns_of(sql->arena, node, recursion.columns);
    if (list_find(branches[0].trees, NULL) != SIZE_MAX || list_find(branches[1].trees, NULL) != SIZE_MAX)
        return lowering_locate(sql, select->position);
    return recursion.use_count ||
           lowering_fail(sql, select->position, ERROR_UNSUPPORTED, "a WITH item hides \"%s\"", named->name);
}

typedef struct {
    Plan plan;
    Plan *first, *step;
    const Rows **last_rows;
    bool is_distinct;
} RecursionPlan;

typedef struct {
    Rows *rows;
    KeySet *seen; /* or NULL */
} Round;

static bool round_take(void *context, const Vector *columns, size_t count, Error *error)
{
    const Round *round = context;
    if (!round->seen)
        return rows_append(round->rows, columns, count, error);
    uint32_t numbers[BATCH_ROWS];
    size_t next = key_set_rows(round->seen)->count, kept = 0;
    if (!key_set_add(round->seen, columns, NULL, count, numbers, error))
        return false;
    while (next < key_set_rows(round->seen)->count)
        numbers[kept++] = (uint32_t)next++;
    return rows_send(key_set_rows(round->seen), numbers, kept, rows_sink(round->rows), error);
}

static bool recursion_run(Plan *base, Sink sink, Error *error)
{
    const RecursionPlan *plan = (const RecursionPlan *)base;
    Task *task = base->query->task;
    g_autoptr(KeySet) seen = plan->is_distinct ? key_set_new(task, base->columns, base->column_count) : NULL;
    g_autoptr(Rows) last = NULL;
    do {
        g_autoptr(Rows) before = last;
        *plan->last_rows = before;
        last = rows_new(task, base->columns, base->column_count);
        if (!plan_run(before ? plan->step : plan->first, (Sink){round_take, &(Round){last, seen}}, error) ||
            !rows_send(last, NULL, last->count, sink, error))
            return false;
    } while (last->count);
    return true;
}

Plan *plan_recursion(Plan *first, Plan *step, const Rows **last_rows, bool is_distinct)
{
    static const PlanKind kind = {recursion_run, NULL, NULL};
    RecursionPlan plan = {*first, first, step, last_rows, is_distinct};
    plan.plan.kind = &kind;
    return arena_copy(first->query->arena, &plan, sizeof plan);
}
