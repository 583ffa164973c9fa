/* What a column's name means in a block.
 *
 * A table's own columns are those of its source. A cube also implies its dimensions, its time columns and its lookups'
 * columns, which a name means only if no table, here or in an outer query, has it as its own. */
#include "query/sql/lower.h"

static size_t own_count(const Range *range)
{
    if (!range->scan)
        return range->columns.count;
    return range->scan->lookup ? range->scan->variable_count : range->scan->cube->state->column_count;
}

static const char *stored_name(const Range *range, size_t index)
{
    const Node *scan = range->scan;
    if (!scan)
        return range->columns.items[index].name;
    return scan->lookup ? scan->lookup->relation.fields[index].name : scan->cube->state->columns[index].name;
}

static const char *own_name(const Range *range, size_t index)
{
    return index < range->renamed.count ? range->renamed.items[index] : stored_name(range, index);
}

typedef struct {
    Arena *arena;
    uint32_t shift;
} Shift;

static const Expr *shift_field(void *context, const Expr *tree)
{
    const Shift *shift = context;
    return tree->kind == EXPR_COLUMN ? expr_column(shift->arena, tree->column + shift->shift, tree->name, tree->type)
                                     : NULL;
}

static const Expr *cube_tree(Arena *arena, const Range *range, const CubeColumn *column)
{
    const Node *scan = range->scan;
    Shift shift = {arena, scan->first_variable - (scan->lookup ? scan->lookup->first_field : 0)};
    const Expr *tree = cube_column_expr(arena, scan->cube, column, range->zone);
    return shift.shift ? expr_rewrite(arena, tree, shift_field, &shift) : tree;
}

static const Expr *own_tree(Lowering *sql, const Range *range, size_t index)
{
    const Node *scan = range->scan;
    if (!scan)
        return range->columns.items[index].tree;
    const char *name = stored_name(range, index);
    if (scan->lookup && !(scan->cube->has_time && scan->cube->time_field == scan->lookup->first_field + index))
        return expr_column(sql->arena, scan->first_variable + (uint32_t)index, name,
                           scan->lookup->relation.fields[index].type);
    const CubeColumn *column = cube_find_column(scan->cube, scan->lookup ? scan->lookup->name : NULL, name, sql->error);
    return column ? cube_tree(sql->arena, range, column) : NULL;
}

static bool has_name(NameList names, const char *name)
{
    return names_find((Names){names.items, names.count}, name) != SIZE_MAX;
}

/* All of a cube's source columns, or those that a subquery left out. */
static NameList maybe_absent(const Range *range)
{
    if (!range->scan || range->scan->lookup)
        return range->absent;
    const char *const *header = range->scan->cube->state->sources.header;
    return (NameList){(const char **)header, header ? g_strv_length((char **)header) : 0};
}

static bool holds(const Range *range, const char *name)
{
    size_t index = 0;
    while (index < own_count(range) && !name_equal(own_name(range, index), name))
        index++;
    return index < own_count(range);
}

/* A dimension may take the name of a source column that is not held. */
static bool is_absent(const Range *range, const char *name)
{
    if (!has_name(maybe_absent(range), name))
        return false;
    const Definition *definition = range->scan ? range->scan->cube->definition : NULL;
    for (size_t i = 0; definition && i < definition->dimension_count; i++) {
        if (name_equal(definition->dimensions[i].name, name))
            return false;
    }
    return !range->scan || !holds(range, name);
}

static bool refuse_absent(Lowering *sql, const char *name, int position)
{
    lowering_fail(sql, position, ERROR_UNKNOWN_NAME, "the cube does not hold the source's column \"%s\"", name);
    return error_hint(sql->error, "name it under [dimensions] and build");
}

bool block_check_whole(const Block *block, int position)
{
    if (block->absent.count == 0)
        return true;
    refuse_absent(block->sql, block->absent.items[0], position);
    g_autoptr(GString) held = g_string_new(NULL);
    for (size_t i = 0; i < block->outputs.count; i++)
        g_string_append_printf(held, "%s%s", i ? ", " : "",
                               name_quote(block->sql->arena, block->outputs.items[i].name));
    return held->len &&
           error_hint(block->sql->error,
                      "name it under [dimensions] and build, or list what is held in place of the star: %s", held->str);
}

static bool answers_to(const Range *range, const char *qualifier)
{
    return !qualifier || (range->alias && name_equal(range->alias, qualifier));
}

static bool refuse_ambiguous(Lowering *sql, const Expr *name, const Range *range)
{
    lowering_fail(sql, name->position, ERROR_INVALID, "the column \"%s\" is ambiguous", name->name);
    if (name->qualifier || !range->alias)
        return error_hint(sql->error, "give the columns different names");
    return error_hint(sql->error, "say whose it is, as in %s.%s", range->alias, name->name);
}

bool block_find_column(const Block *block, size_t first, size_t end, const Expr *name, const Expr **tree)
{
    *tree = NULL;
    for (const Range *range = block->ranges + first; range < block->ranges + end; range++) {
        if (!answers_to(range, name->qualifier) || (!name->qualifier && has_name(range->merged, name->name)))
            continue;
        if (is_absent(range, name->name))
            return refuse_absent(block->sql, name->name, name->position);
        for (size_t i = 0; i < own_count(range); i++) {
            if (!name_equal(own_name(range, i), name->name))
                continue;
            if (*tree)
                return refuse_ambiguous(block->sql, name, range);
            *tree = own_tree(block->sql, range, i);
            if (!*tree)
                return false;
        }
    }
    return true;
}

static const Range *find_range(const Block *block, const char *alias)
{
    for (size_t i = block->first_range; i < block->range_count; i++) {
        if (answers_to(&block->ranges[i], alias))
            return &block->ranges[i];
    }
    return NULL;
}

/* A qualifier that names no table may name a lookup. */
static bool find_implied(const Block *block, const Expr *name, const Expr **tree)
{
    const char *lookup = find_range(block, name->qualifier) ? NULL : name->qualifier;
    Error ignored;
    for (size_t i = block->first_range; i < block->range_count; i++) {
        const Range *range = &block->ranges[i];
        if (!range->scan || range->scan->lookup || (!lookup && !answers_to(range, name->qualifier)))
            continue;
        const CubeColumn *column = cube_find_column(range->scan->cube, lookup, name->name, &ignored);
        if (column && *tree)
            return refuse_ambiguous(block->sql, name, range);
        if (column)
            *tree = cube_tree(block->sql->arena, range, column);
    }
    return true;
}

const Expr *block_find_output(const Block *block, const Expr *name)
{
    for (size_t i = 0; name->kind == EXPR_NAME && !name->qualifier && i < block->outputs.count; i++) {
        if (name_equal(block->outputs.items[i].name, name->name))
            return block->outputs.items[i].tree;
    }
    return NULL;
}

static void add_candidates(Arena *arena, const Range *range, NameList *names)
{
    for (size_t i = 0; i < own_count(range); i++)
        ARENA_PUSH(arena, names->items, names->count, own_name(range, i));
    for (size_t i = 0; range->scan && !range->scan->lookup && i < range->scan->cube->column_count; i++)
        ARENA_PUSH(arena, names->items, names->count, range->scan->cube->columns[i].name);
}

static const Expr *refuse_unknown(const Block *block, const Expr *name)
{
    Lowering *sql = block->sql;
    bool has_table = !name->qualifier || find_range(block, name->qualifier);
    NameList names = {0};
    for (size_t i = block->first_range; i < block->range_count; i++) {
        const Range *range = &block->ranges[i];
        if (!has_table && range->alias)
            ARENA_PUSH(sql->arena, names.items, names.count, range->alias);
        else if (has_table && answers_to(range, name->qualifier))
            add_candidates(sql->arena, range, &names);
    }
    if (!has_table) {
        error_set(sql->error, ERROR_UNKNOWN_NAME, "there is no \"%s.%s\": FROM has no table \"%s\"", name->qualifier,
                  name->name, name->qualifier);
        error_suggest(sql->error, name->qualifier, names.items, names.count);
        return NULL;
    }
    error_set(sql->error, ERROR_UNKNOWN_NAME, "there is no column \"%s\"", name->name);
    error_hint(sql->error, "text goes in single quotes; columns.csv lists a cube's columns");
    if (names_find((Names){names.items, names.count}, name->name) != SIZE_MAX)
        error_hint(sql->error, "several lookups have it; write LOOKUP.%s", name->name);
    else
        error_suggest(sql->error, name->name, names.items, names.count);
    return NULL;
}

static bool note_aggregate(void *context, const Expr *tree)
{
    *(bool *)context |= tree->kind == EXPR_AGGREGATE;
    return true;
}

/* After `sum(v) AS v`, HAVING v > 0 can only mean the sum. */
static bool prefers_output(const Block *block, const Expr *output, const Expr *column, bool in_aggregate)
{
    bool has_aggregate = false;
    expr_walk(output, note_aggregate, &has_aggregate);
    if (has_aggregate && (in_aggregate || block->clause < CLAUSE_TARGET))
        return false;
    return !column || (has_aggregate && list_find(block->keys, column) == SIZE_MAX);
}

/* Looks outwards from the block, and stops at the first that has the column or the table. */
static bool find_outwards(const Block **scope, const Expr *name, bool is_implied, const Expr **tree)
{
    for (const Block *block = *scope; block; block = block->outer) {
        if (is_implied ? !find_implied(block, name, tree)
                       : !block_find_column(block, block->first_range, block->range_count, name, tree))
            return false;
        if (*tree || (name->qualifier && find_range(block, name->qualifier))) {
            *scope = block;
            break;
        }
    }
    return true;
}

static const Expr *resolve(void *context, const Expr *name, bool in_aggregate, Error *error G_GNUC_UNUSED)
{
    const Block *block = context;
    const Block *scope = block;
    const Expr *tree = NULL;
    if (!find_outwards(&scope, name, false, &tree) || (!tree && !find_outwards(&scope, name, true, &tree)))
        return NULL;
    bool sees_outputs = block->clause == CLAUSE_TARGET ? !tree : block->clause >= CLAUSE_GROUP;
    const Expr *output = sees_outputs ? block_find_output(block, name) : NULL;
    if (output && prefers_output(block, output, scope == block ? tree : NULL, in_aggregate))
        return output;
    if (!tree)
        return refuse_unknown(scope, name);
    block->sql->outer_name_count += scope != block;
    Expr *placed = arena_copy(block->sql->arena, tree, sizeof *tree);
    placed->position = name->position;
    return placed;
}

static bool claim(void *context, const Expr *call, const Expr **bound, Error *error G_GNUC_UNUSED)
{
    Block *block = context;
    *bound = grouping_find_constant(block, call);
    if (*bound)
        return true;
    if (call->subquery && block->clause >= CLAUSE_WHERE) {
        *bound = subquery_bind(block, call);
    } else if (call->window && block->clause >= CLAUSE_TARGET) {
        *bound = window_bind(block, call);
    } else if (strcmp(call->name, "grouping") == 0 || strcmp(call->name, "grouping_id") == 0) {
        *bound = grouping_bind_call(block, call);
    } else {
        block->has_aggregates = block->has_aggregates || expr_names_aggregate(call);
        return true;
    }
    return *bound && lowering_check(block->sql, call->position);
}

static Scope enter_clause(Block *block, Clause clause)
{
    const Lowering *sql = block->sql;
    Scope scope = {resolve,
                   claim,
                   block,
                   .allows_aggregates = clause >= CLAUSE_TARGET,
                   .allows_now = true,
                   .allows_sorting = true,
                   .text = sql->statement->text};
    scope.zone = sql->zone ? sql->zone : sql->query->zone;
    if (sql->statement->uses_clock)
        zone_to_local(scope.zone, &sql->query->now_us, 1, &scope.now_us);
    block->clause = clause;
    return scope;
}

const Expr *block_bind(Block *block, const Expr *parsed, Clause clause)
{
    Scope scope = enter_clause(block, clause);
    const Expr *key = grouping_find_constant(block, parsed);
    return key ? key : expr_bind(block->sql->arena, parsed, &scope, block->sql->error);
}

const Expr *block_bind_condition(Block *block, const Expr *parsed, Clause clause)
{
    Scope scope = enter_clause(block, clause);
    return expr_bind_condition(block->sql->arena, parsed, &scope, block->sql->error);
}

static bool add_all_columns(Block *block, const Range *range, bool skips_merged, Columns *columns)
{
    Arena *arena = block->sql->arena;
    for (size_t i = 0; i < own_count(range); i++) {
        Column column = {own_name(range, i), own_tree(block->sql, range, i)};
        if (!column.tree)
            return false;
        if (!skips_merged || !has_name(range->merged, column.name))
            ARENA_PUSH(arena, columns->items, columns->count, column);
    }
    NameList names = maybe_absent(range);
    for (size_t i = 0; i < names.count; i++) {
        if (!range->scan || !holds(range, names.items[i]))
            ARENA_PUSH(arena, block->absent.items, block->absent.count, names.items[i]);
    }
    return true;
}

bool block_add_star(Block *block, const Target *star, Columns *columns)
{
    Lowering *sql = block->sql;
    if (!find_range(block, star->qualifier))
        return lowering_fail(sql, star->position, ERROR_UNKNOWN_NAME, "FROM has no table for the star");
    for (const Range *range = block->ranges + block->first_range; range < block->ranges + block->range_count; range++) {
        if (answers_to(range, star->qualifier) && !add_all_columns(block, range, !star->qualifier, columns))
            return false;
    }
    return columns->count <= SQL_COLUMNS_MAX ||
           lowering_fail(sql, star->position, ERROR_LIMIT, "the result has more than %d columns", SQL_COLUMNS_MAX);
}

const NamedSelect *withs_find(const Withs **withs, const From *table)
{
    for (; *withs && !table->schema; *withs = (*withs)->outer) {
        for (size_t i = (*withs)->count; i-- > 0;) {
            if (name_equal((*withs)->items[i].name, table->table))
                return &(*withs)->items[i];
        }
    }
    return NULL;
}
